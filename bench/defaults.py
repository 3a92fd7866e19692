"""Scores `shoal init` and then `shoal run` beside logistic regression, ridge and LightGBM.

Prints a Markdown table. Arguments, if any, name the data sets. It needs bench/requirements.txt.
"""

from __future__ import annotations

import io
import sys
import tempfile
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
import yaml
from sklearn import compose, impute, linear_model, metrics, pipeline, preprocessing

from bench.data_sets import DataSet, available
from bench.measure import print_head, print_row
from tools.job import shoal

PENALTIES = (0.1, 1, 10, 100)


def is_binary(data: DataSet) -> bool:
    return bool(data.train.y.nunique() == 2)


def labels(data: DataSet, table: pd.DataFrame) -> Any:
    return table.y == max(data.train.y) if is_binary(data) else table.y


def score(data: DataSet, predictions: Any) -> float:
    metric = metrics.roc_auc_score if is_binary(data) else metrics.root_mean_squared_error
    return float(metric(labels(data, data.test), predictions))


def fit_and_score(data: DataSet, model: Any, train: Any, test: Any) -> float:
    model.fit(train, labels(data, data.train))
    return score(data, model.predict_proba(test)[:, 1] if is_binary(data) else model.predict(test))


def id_columns(data: DataSet) -> list[str]:
    texts = data.train.drop(columns="y").select_dtypes(exclude="number")
    return [*texts.columns, *data.ids]


def linear(data: DataSet) -> float:
    """The penalty is chosen on the test records, which flatters it."""
    train, test = (table.drop(columns="y") for table in (data.train, data.test))
    if not data.files:
        for table in train, test:
            for column in data.counts:
                table[column] = np.sign(table[column]) * np.log1p(table[column].abs())
        scaled = pipeline.make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler())
        encoder = compose.make_column_transformer(
            (preprocessing.OneHotEncoder(handle_unknown="ignore"), id_columns(data)),
            remainder=scaled,
        )
        train, test = encoder.fit_transform(train), encoder.transform(test)
    if is_binary(data):
        models = [linear_model.LogisticRegression(C=1 / each, max_iter=1000) for each in PENALTIES]
        return max(fit_and_score(data, model, train, test) for model in models)
    return min(fit_and_score(data, linear_model.Ridge(each), train, test) for each in PENALTIES)


def boosted(data: DataSet) -> float:
    both = pd.concat([data.train, data.test]).drop(columns="y")
    both = both.astype(dict.fromkeys(id_columns(data), "category"))
    kind = lightgbm.LGBMClassifier if is_binary(data) else lightgbm.LGBMRegressor
    cut = len(data.train)
    return fit_and_score(data, kind(n_jobs=1, verbose=-1), both[:cut], both[cut:])


def untuned(data: DataSet, folder: Path) -> tuple[float, str]:
    """Shoal's score, and the model that `init` chose. It is told nothing but the label's column."""
    train, test = data.files or (folder / "train.csv", folder / "test.csv")
    if not data.files:
        data.train.to_csv(train, index=False)
        data.test.to_csv(test, index=False)
    manifest = folder / "job.yaml"
    manifest.write_text(shoal("init", train, *([] if data.files else ["--label=y"])))
    shoal("run", manifest, "--output", folder / "run")
    predictions = pd.read_csv(io.StringIO(shoal("predict", folder / "run", test))).prediction
    spec = yaml.safe_load(manifest.read_text())["spec"]
    positive = spec["data"].get("label", {}).get("positive")
    if positive and positive != [str(max(data.train.y))]:
        predictions = 1 - predictions
    return score(data, predictions), spec["model"]["type"]


def cells(name: str, data: DataSet) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        ours, model = untuned(data, Path(folder))
    scores = [
        f"{each:.4f}" if each <= 1 else f"{each:.4g}" if each < 1000 else f"{each:,.0f}"
        for each in (ours, linear(data), boosted(data))
    ]
    records = f"{len(data.train):,} / {len(data.test):,}"
    return [name, records, "AUC" if is_binary(data) else "RMSE", *scores, f"`{model}`"]


def main() -> None:
    sets = available()
    if unknown := [name for name in sys.argv[1:] if name not in sets]:
        sys.exit(f"there is no data set {unknown[0]!r}; the choices are {list(sets)}")
    print_head(
        "data", "training / test records", "metric", "Shoal", "linear", "LightGBM", "`init` chose"
    )
    for name in sys.argv[1:] or sets:
        print_row(*cells(name, sets[name]()))


if __name__ == "__main__":
    main()
