"""Tables of their own width, which start from a file of vectors."""

import numpy as np
import pandas as pd
import pytest

import shoal
from tests.e2e.helpers import assert_fails, attempt
from tests.e2e.recommenders.shop import shop_spec

IDS = ["c0", "c3", "café", "7"]
VECTORS = np.arange(12, dtype="f").reshape(4, 3) / 16
EMBEDDINGS = "table/category/embeddings"


def spec_with(shop, path, kind="deepfm", **table):
    own = {"name": "category", "width": 3, "from": str(path), **table}
    return shop_spec(shop, kind, model={"tables": [own]})


def rows_of(output, ids, variable=EMBEDDINGS):
    model = shoal.load(output)
    places = np.searchsorted(model.keys(variable), shoal.keys("category", ids))
    return model.weights(variable)[places]


SAVERS = {
    "v.parquet": lambda path: pd.DataFrame({"id": IDS, "vector": list(VECTORS)}).to_parquet(path),
    "v.npz": lambda path: np.savez(path, names=IDS, embeddings=VECTORS),
    "odd.npz": lambda path: np.savez_compressed(path, np.asfortranarray(VECTORS, "f2"), IDS),
}


@pytest.mark.parametrize("name", SAVERS)
def test_a_frozen_table_keeps_its_vectors_and_no_longer_needs_their_file(work, shop, name):
    SAVERS[name](work.folder / name)
    spec = spec_with(shop, name, frozen=True)
    spec["model"]["eviction"] = {"idleVersions": 5}
    work.train(spec)
    (work.folder / name).unlink()
    spec["training"] |= {"epochs": 2}
    work.train(spec)
    np.testing.assert_array_equal(rows_of(work.output, IDS), VECTORS)
    assert len(shoal.load(work.output).keys(EMBEDDINGS)) == len(IDS)


def test_a_frozen_table_has_its_new_file_s_vectors_after_a_warm_start(work, shop):
    SAVERS["v.npz"](work.folder / "v.npz")
    work.train(spec_with(shop, "v.npz", frozen=True), first := work.folder / "first")
    np.savez(work.folder / "new.npz", ids := ["c3", "c5"], VECTORS[2:])
    spec = spec_with(shop, "new.npz", frozen=True)
    still = {"maxSteps": 1, "optimizer": {"type": "sgd", "learningRate": 1e-20}}
    spec["training"] = still | {"warmStart": {"from": str(first)}}
    work.train(spec)
    np.testing.assert_array_equal(rows_of(work.output, ids), VECTORS[2:])
    assert len(shoal.load(work.output).keys(EMBEDDINGS)) == 2
    before, after = (rows_of(run, ["c3"], "table/category/weights") for run in (first, work.output))
    assert before == after != 0

    spec["model"]["tables"] = [{"name": "user", "frozen": True}]
    work.output = work.folder / "empty"
    assert_fails(work.attempt(spec), 1, 'the frozen table "user" would stay empty')


def test_ftrl_goes_on_from_the_vectors(work, shop):
    SAVERS["v.npz"](work.folder / "v.npz")
    spec = spec_with(shop, "v.npz")
    spec["training"] = {"maxSteps": 1, "optimizer": {"type": "ftrl", "learningRate": 1e-4}}
    work.train(spec)
    np.testing.assert_allclose(rows_of(work.output, IDS), VECTORS, atol=2e-4)


def test_a_table_that_is_not_frozen_trains_on_and_a_bare_matrix_is_by_row(work, shop):
    SAVERS["v.npz"](work.folder / "v.npz")
    work.train(spec_with(shop, "v.npz", "dlrm"))
    moved = np.abs(rows_of(work.output, IDS) - VECTORS).max(1)
    assert (moved > 0).tolist() == [True, True, False, False]

    np.save(work.folder / "v.npy", VECTORS.astype("d"))
    work.train(spec_with(shop, "v.npy"), work.folder / "by-row")
    np.testing.assert_array_equal(rows_of(work.folder / "by-row", [0, 1, 2, 3]), VECTORS)


@pytest.mark.parametrize(
    ("arrays", "complaint"),
    [
        ((IDS, VECTORS[:, :2]), "its vectors have 2 values, but the table's width is 3"),
        ((IDS[:3], VECTORS), "has 3 ids for 4 vectors"),
        ((np.array(IDS, object), VECTORS), "astype(str)"),
        ((["a", "b", "a", "c"], VECTORS), "row 2: an earlier row has the same id"),
        ((IDS, np.where(VECTORS > 0.6, np.nan, 0)), "row 3: the vector is missing"),
        ((IDS, VECTORS, VECTORS), "name one in vectorColumn"),
    ],
)
def test_a_bad_file_of_vectors_is_named_with_its_fault(work, shop, arrays, complaint):
    np.savez(work.folder / "v.npz", *arrays)
    assert_fails(work.attempt(spec_with(shop, "v.npz")), 1, "tables[0].from: v.npz", complaint)


def test_validate_looks_at_the_file_of_vectors(work, shop):
    SAVERS["v.parquet"](work.folder / "v.parquet")
    for table, complaint in ({"width": 4}, "width is 4"), ({"idColumn": "sku"}, '"sku"'):
        manifest = work.manifest(spec_with(shop, "v.parquet", **table))
        assert_fails(attempt("validate", manifest), 1, "tables[0].from", complaint)
