"""A model of your own, in NumPy, on Shoal's tasks. Shoal reads the data, and keeps both promises.

The score is a weight for each id, plus the dot product of the first feature's embedding with the
sum of the others'. To predict: shoal.load(OUTPUT, make_model=DotProduct).predict(DATA)
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

import shoal


class DotProduct(shoal.Model):
    def __init__(self, settings: shoal.ModelSettings) -> None:
        if settings.objective.outputs != 1:
            raise shoal.Error("this model has one output")
        self.settings = settings

    def declare(self) -> shoal.Layout:
        row = [
            shoal.Weights("embedding", [self.settings.embedding_dim], "embeddings", radius=0.05),
            shoal.Weights("weight", [1], "wide"),
        ]
        return shoal.Layout(tables=[shoal.Table("ids", row)])

    def score(self, batch: shoal.Batch, weights: shoal.Parameters) -> NDArray[np.float32]:
        rows = rows_of(batch, weights)
        embeddings = weights["ids/embedding"][rows]
        products = embeddings[:, :1] * embeddings[:, 1:]
        return np.asarray(weights["ids/weight"][rows].sum(axis=(1, 2)) + products.sum(axis=(1, 2)))

    def differentiate(
        self,
        batch: shoal.Batch,
        weights: shoal.Parameters,
        scale: float,
        gradient: shoal.Parameters,
    ) -> float:
        scores = self.score(batch, weights)
        loss, slopes = self.settings.objective.differentiate(batch, scores, scale)
        slopes = slopes.reshape(-1, 1, 1)
        rows = rows_of(batch, weights)
        pushed = slopes * weights["ids/embedding"][rows]
        np.add.at(gradient["ids/weight"], rows, slopes)
        np.add.at(gradient["ids/embedding"], rows[:, 0], pushed[:, 1:].sum(axis=1))
        np.add.at(gradient["ids/embedding"], rows[:, 1:], pushed[:, :1])
        return loss


def rows_of(batch: shoal.Batch, weights: shoal.Parameters) -> NDArray[np.int64]:
    """[records, features]: which of the pulled rows each id has."""
    if batch.ends is not None:
        raise shoal.Error("this model takes no lists of ids")
    return weights.rows_used[0].reshape(len(batch), -1)


if __name__ == "__main__":
    log = shoal.hooks.logger(["version", "loss"], "version {0}: loss {1}", every=1000)
    shoal.run_worker(DotProduct, [log])
