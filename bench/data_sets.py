"""Public data sets, each split into training and test records, with their label as `y`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets

from tools.job import SHARED

DATA = SHARED / "data"


@dataclass(frozen=True)
class DataSet:
    train: pd.DataFrame
    test: pd.DataFrame
    # What a person would tell the linear model: which numbers are ids, and which need a logarithm.
    ids: tuple[str, ...] = ()
    counts: tuple[str, ...] = ()
    # For libsvm and libffm, which Shoal reads as they are. Anything else it reads as CSV.
    files: tuple[Path, Path] | None = None


def every_fifth(table: pd.DataFrame, label: str, counts: tuple[str, ...] = ()) -> DataSet:
    table = table.rename(columns={label: "y"})
    is_test = np.arange(len(table)) % 5 == 4
    return DataSet(table[~is_test], table[is_test], counts=counts)


def headless(folder: str, train: str, test: str, title_lines: int = 0) -> list[pd.DataFrame]:
    """The label is last, and may end in a full stop."""
    tables = []
    for name, skipped in (train, 0), (test, title_lines):
        table = pd.read_csv(
            DATA / folder / name,
            header=None,
            skiprows=skipped,
            skipinitialspace=True,
            keep_default_na=False,
        ).add_prefix("x")
        tables.append(table.iloc[:, :-1].assign(y=table.iloc[:, -1].str.rstrip(".")))
    return tables


def adult() -> DataSet:
    train, test = headless("adult", "adult.data", "adult.test", title_lines=1)
    return DataSet(train, test)


def census() -> DataSet:
    train, test = headless("census", "train.csv.gz", "test.csv.gz")
    return DataSet(train, test, ids=("x2", "x3", "x36", "x38"), counts=("x5", "x16", "x17", "x18"))


COUNTS = tuple(f"I{i}" for i in range(1, 14))


def criteo() -> DataSet:
    names = ["y", *COUNTS, *(f"C{i}" for i in range(1, 27))]
    table = pd.read_csv(DATA / "criteo/train-10k.txt", sep="\t", names=names)
    return DataSet(table[:8000], table[8000:], counts=COUNTS)


def sparse(train: str, test: str) -> DataSet:
    def records(name: str) -> Iterator[dict[str, float]]:
        for line in (DATA / name).read_text().splitlines():
            label, *pairs = line.split()
            values = (pair.rpartition(":") for pair in pairs)
            own = {index.replace(":", "_"): float(value) for index, _, value in values}
            yield own | {"y": float(label)}

    first = list(records(train))
    table = pd.DataFrame([*first, *records(test)]).fillna(0)
    return DataSet(table[: len(first)], table[len(first) :], files=(DATA / train, DATA / test))


def energy(label: str, other: str) -> DataSet:
    table = pd.read_csv(DATA / "energy/ENB2012_data.csv", usecols=range(10)).dropna(how="all")
    return every_fifth(table.drop(columns=other), label)


def housing() -> DataSet:
    table = pd.read_parquet(DATA / "parquet/housing.parquet")
    return every_fifth(table.drop(columns="above_median_price"), "price")


def available() -> dict[str, Callable[[], DataSet]]:
    """scikit-learn brings its own. The rest are left out where their folder is absent."""
    bundled: dict[str, Callable[[], DataSet]] = {
        "Breast cancer": lambda: every_fifth(
            datasets.load_breast_cancer(as_frame=True).frame, "target"
        ),
        "Diabetes": lambda: every_fifth(datasets.load_diabetes(as_frame=True).frame, "target"),
    }
    public: dict[str, Callable[[], DataSet]] = {
        "Adult": adult,
        "Adult, in Parquet": lambda: every_fifth(
            pd.read_parquet(DATA / "parquet/adult.parquet"), "y"
        ),
        "a9a": lambda: sparse("a9a/a9a", "a9a/a9a.t"),
        "Bank": lambda: every_fifth(pd.read_csv(DATA / "bank/bank.csv", sep=";"), "y"),
        "Census": census,
        "Criteo": criteo,
        "Criteo, 200 records": lambda: every_fifth(
            pd.read_csv(DATA / "criteo/criteo_sample.txt"), "label", COUNTS
        ),
        "Criteo, in libffm": lambda: sparse("libffm/small_train.txt", "libffm/small_test.txt"),
        "Energy, heating": lambda: energy("Y1", other="Y2"),
        "Energy, cooling": lambda: energy("Y2", other="Y1"),
        "House prices": housing,
        "White wine": lambda: every_fifth(
            pd.read_csv(DATA / "wine/winequality-white.csv", sep=";"), "quality"
        ),
    }
    return (public if DATA.exists() else {}) | bundled
