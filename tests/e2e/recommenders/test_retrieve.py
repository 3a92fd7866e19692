"""/v1/retrieve, and the candidates' vectors in an export."""

import json

import numpy as np
import pyarrow.parquet as pq
import pytest

from tests.e2e.helpers import Workspace, eventually, merged
from tests.e2e.recommenders.shop import read, shop_spec
from tests.e2e.serving import Server, values_of
from tools.job import shoal

OF_CANDIDATE = ["item", "category", "price"]


def records_of(table):
    return json.loads(table.to_json(orient="records"))


@pytest.fixture(scope="module")
def output(tmp_path_factory, shop):
    with Workspace(tmp_path_factory.mktemp("retrieval")) as work:
        work.train(shop_spec(shop, "twoTower"))
        return work.output


@pytest.fixture(scope="module")
def server(output):
    with Server(output) as started:
        yield started.ready()


@pytest.fixture(scope="module")
def catalog(shop):
    return records_of(read(*sorted(shop.glob("train-*"))).drop_duplicates("item")[OF_CANDIDATE])


@pytest.fixture(scope="module")
def queries(shop):
    return records_of(read(shop / "eval.tsv")[["history", "user"]][:10])


def ranking(server, query, catalog):
    """All candidates, by the scores that /v1/rank gives them."""
    scores = values_of(server.post("/v1/rank", {"context": query, "candidates": catalog}))
    pairs = [(str(one["item"]), score) for one, [score] in zip(catalog, scores, strict=True)]
    return sorted(pairs, key=lambda pair: -pair[1])


def retrieved(server, query, **request):
    found = server.post("/v1/retrieve", {"query": query, **request})["candidates"]
    return [(one["id"], pytest.approx(one["score"], abs=1e-5)) for one in found]


def test_it_finds_the_best_of_all_candidates(server, catalog, queries):
    for query in queries:
        best = ranking(server, query, catalog)
        assert retrieved(server, query) == best[:10]
        assert retrieved(server, query, k=1) == best[:1]
    assert len(retrieved(server, query, k=10_000)) == len(catalog) > 1000


def test_ids_are_left_out_however_they_are_spelt(server, catalog, queries):
    best = ranking(server, queries[0], catalog)
    exclude = [*(f" {name}" for name, _ in best[:100]), "never met", 2**70]
    assert retrieved(server, queries[0], k=5, exclude=exclude) == best[100:105]
    assert retrieved(server, queries[0], exclude=[name for name, _ in best]) == []


def test_an_export_retrieves_the_same_and_gives_the_vectors(output, server, queries, tmp_path):
    shoal("export", output, "--to", tmp_path / "tensors")
    with Server(tmp_path / "tensors") as exported:
        request = {"query": queries[0], "k": 10_000}
        answer = server.post("/v1/retrieve", request)
        assert exported.ready().post("/v1/retrieve", request) == answer

    shoal("export", output, "--to", tmp_path / "parquet", "--format=parquet")
    table = pq.read_table(tmp_path / "parquet/candidates.parquet")
    scores = {one["id"]: one["score"] for one in answer["candidates"]}
    wanted = [scores[name] for name in table["id"].to_pylist()]
    vectors = np.stack(table["vector"].to_numpy())
    # One vector gives every score, so these are what the query is compared with.
    np.testing.assert_allclose(vectors @ np.linalg.lstsq(vectors, wanted)[0], wanted, atol=1e-4)


def test_it_follows_a_job_whose_data_is_copied_and_whose_ids_are_numbers(work, shop, queries):
    table = read(*sorted(shop.glob("train-*")))
    table["item"] = table.item.factorize()[0] + 2**60
    table.to_parquet(work.folder / "train.parquet")
    spec = merged(shop_spec(shop, "twoTower"), {"data": {"train": ["train.parquet"], "eval": []}})
    catalog = records_of(table.drop_duplicates("item")[OF_CANDIDATE])
    with Server(work.output, "--follow") as server:
        found = []
        for epochs in 1, 3:
            version = work.train(merged(spec, {"training": {"epochs": epochs}}))["modelVersion"]
            eventually(lambda v=version: server.metrics()["model_version"] == v)
            found.append(best := ranking(server, queries[0], catalog))
            eventually(lambda best=best: retrieved(server, queries[0]) == best[:10])
        assert dict(found[1][:10]).keys() - dict(found[0][:20]).keys(), "the old vectors would do"
        assert retrieved(server, queries[0], exclude=[int(best[0][0])]) == best[1:11]


@pytest.mark.parametrize(
    ("request_", "phrase"),
    [
        ({"k": 3}, 'needs "query"'),
        ({"query": [{}]}, 'needs "query"'),
        ({"query": {}, "top": 3}, 'has the field "top"'),
        *(({"query": {}, "k": k}, "from 1 to 10,000") for k in (0, -1, 1.5, "3", 10_001)),
        *(({"query": {}, "exclude": ids}, "list of ids") for ids in ("a", [[1]], [None])),
        ({"query": {}, "k": 1, "exclude": [], "more": []}, "list of ids"),
        ({"query": {"user": [1, 2]}}, '"user" is a list'),
        ({"query": {"users": 1, "history": ""}}, 'did you mean "user"?'),
    ],
)
def test_a_request_that_cannot_be_meant_is_refused(server, request_, phrase):
    assert phrase in server.refusal("/v1/retrieve", request_)


def test_a_whole_query_may_have_other_fields(server, queries):
    assert retrieved(server, queries[0] | {"session": 1}, exclude=None) != []
