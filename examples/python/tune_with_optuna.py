"""Tunes a model with Optuna, on made-up clicks: python tune_with_optuna.py [--trials N]

It needs `pip install optuna pandas`, and saves the best model for `shoal.load` or `shoal serve`.
"""

from __future__ import annotations

import argparse

import numpy as np
import optuna
import pandas as pd

import shoal


def made_up_clicks(rows: int) -> pd.DataFrame:
    """A click is likely where the user's taste agrees with the item's."""
    rng = np.random.default_rng(0)
    users, items = rng.integers(40, size=rows), rng.integers(30, size=rows)
    log_odds = 3 * rng.normal(size=40)[users] * rng.normal(size=30)[items]
    clicked = rng.random(rows) < 1 / (1 + np.exp(-log_odds))
    return pd.DataFrame({"user_id": users, "item_id": items, "clicked": clicked})


def train(table: pd.DataFrame, trial: optuna.trial.BaseTrial) -> shoal.SavedModel:
    return shoal.fit(
        table,
        label="clicked",
        model={"type": "fm", "embeddingDim": trial.suggest_int("embeddingDim", 2, 32, log=True)},
        training={
            "epochs": trial.suggest_int("epochs", 2, 8),
            "optimizer": {"learningRate": trial.suggest_float("learningRate", 0.03, 1, log=True)},
        },
        progress=False,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--to", default="runs/tuned", help="a new folder for the best model")
    arguments = parser.parse_args()
    clicks = made_up_clicks(3000)
    training, validation = clicks[:2400], clicks[2400:]

    def objective(trial: optuna.Trial) -> float:
        return float(train(training, trial).evaluate(validation)["metrics"]["logLoss"])

    study = optuna.create_study(direction="minimize", sampler=optuna.samplers.TPESampler(seed=0))
    # A job fails if its model is worse than a constant, which is no reason to end the search.
    study.optimize(objective, n_trials=arguments.trials, catch=shoal.JobFailedError)
    print(f"The best log loss is {study.best_value:.4f}, with {study.best_params}")
    train(clicks, optuna.trial.FixedTrial(study.best_params)).save(arguments.to)


if __name__ == "__main__":
    main()
