"""A table's embeddings by id."""

import pickle

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import shoal

VISITS = pd.DataFrame(
    {
        "user": ["ann", "007", "Zoë", None] * 10,
        "item": pd.array([2**60 + 1, -3, 5, 8, None] * 8, "Int64"),
        "shop": [1, 2] * 20,
        "bought": [0, 1, 1, 0, 1] * 8,
    }
)


@pytest.fixture(scope="module")
def model():
    features = [{"type": "categorical", "columns": ["user", "item", "shop"]}]
    return shoal.fit(
        VISITS,
        label="bought",
        data={"features": features, "evalFraction": None},
        model={"type": "fm", "embeddingDim": 3, "tables": [{"name": "shop", "width": 2}]},
        progress=False,
    )


@pytest.mark.parametrize("column", ["user", "item", "shop"])
def test_they_join_the_table_that_was_trained_on(model, column):
    embeddings = model.embeddings(column)
    assert len(embeddings) == VISITS[column].nunique(dropna=False)
    variable = "table/shop/embeddings" if column == "shop" else "ids/embeddings"
    rows = np.searchsorted(model.keys(variable), shoal.keys(column, VISITS[column]))
    joined = VISITS[[column]].join(embeddings, on=column).drop(columns=column)
    np.testing.assert_array_equal(joined, model.weights(variable)[rows])


def test_data_takes_the_place_of_the_jobs_own(model, tmp_path):
    some = model.embeddings("user", {"user": ["Zoë", "never met"]})
    pd.testing.assert_frame_equal(some, model.embeddings("user").loc[["Zoë"]])
    assert model.embeddings("user", variable="ids/weights").shape == (4, 1)

    VISITS[["item"]][:2].to_parquet(tmp_path / "items.parquet")
    pickle.loads(pickle.dumps(model)).export(
        tmp_path / "a", "parquet", ids=tmp_path / "items.parquet"
    )
    assert set(pq.read_table(tmp_path / "a/item.parquet")["id"].to_pylist()) == {
        str(2**60 + 1),
        "-3",
    }


def test_a_wrong_argument_is_named(model, tmp_path):
    with pytest.raises(shoal.NotFoundError, match=r"'users'.*\['item', 'shop', 'user'\]"):
        model.embeddings("users")
    with pytest.raises(shoal.InvalidError, match="variable must be one of"):
        model.embeddings("user", variable="bias")
    with pytest.raises(shoal.InvalidError, match="bits"):
        model.export(tmp_path, bits=4)
    with pytest.raises(shoal.InvalidError, match="ids must be"):
        model.export(tmp_path, "text", ids=VISITS)
