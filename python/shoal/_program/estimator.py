"""Training, evaluating and predicting with a model and a reader of your own."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from shoal import _native
from shoal._arguments import Location, checked
from shoal._arrays import Floats
from shoal._errors import EndOfData, InvalidError, check_choice, returned
from shoal._model import PARTS, Batch, ModelFactory, ModelSettings, Part
from shoal._program.client import Client
from shoal._program.gradients import Optimizer
from shoal._program.loop import Hook, bridges


class Evaluation(NamedTuple):
    version: int
    records: int
    loss: float
    """For each record. Like the AUC, it goes by the records' weights."""
    auc: float | None
    """For a binary task with both classes."""


@checked
class Estimator:
    """Declares a model's weights as variables: TABLE/NAME for a table's, and NAME for dense ones.

    Without `make_model` it is the built-in one of `settings.type`. `steps` counts this worker's
    own. With `checkpoint`, all workers restore it first.
    """

    def __init__(
        self,
        client: Client,
        settings: ModelSettings,
        make_model: ModelFactory | None = None,
        *,
        optimizer: Optimizer | None = None,
        overrides: Mapping[Part, Optimizer] | None = None,
        mean_loss: bool = False,
    ) -> None:
        for part in overrides or ():
            check_choice("the part to override", part, [one for one in PARTS if one != "buffer"])
        if make_model is None:
            _check_built_in(settings)
        self._client = client._native
        self._native = _native.Estimator.create(
            self._client,
            make_model,
            settings,
            optimizer or Optimizer(),
            dict(overrides or {}),
            bool(mean_loss),
        )

    def train(
        self,
        batches: Iterable[Batch],
        *,
        steps: int | None = None,
        checkpoint_every: int | None = None,
        log_every: int = 100,
        hooks: Iterable[Hook] = (),
    ) -> None:
        """Saves every so many versions, and at the end. Hooks can ask for "loss" and "version"."""
        self._native.train(
            self._client, _input(batches), steps, checkpoint_every, log_every, bridges(hooks)
        )

    def evaluate(
        self, batches: Iterable[Batch], *, checkpoint: str | None = None, steps: int | None = None
    ) -> Evaluation:
        """Over the batches of all workers, so each must call it."""
        return Evaluation(*self._native.evaluate(self._client, _input(batches), checkpoint, steps))

    def predict(
        self, batches: Iterable[Batch], *, checkpoint: str | None = None, steps: int | None = None
    ) -> Floats:
        """[records], or [records, outputs]. The batches need no labels."""
        predictions = self._native.predict(self._client, _input(batches), checkpoint, steps)
        return predictions[:, 0] if predictions.shape[1] == 1 else predictions

    def export(self, folder: Location) -> None:
        """Saves the checkpoint "export", and writes its weights as text, with schema.json."""
        self._native.export(self._client, os.fsencode(folder))


def _input(batches: Iterable[Batch]) -> Callable[[], Batch]:
    remaining = iter(batches)

    def take() -> Batch:
        for batch in remaining:
            return returned("the batches", batch, Batch)
        raise EndOfData("the data has ended")

    return take


def _check_built_in(settings: ModelSettings) -> None:
    """The built-in models trust their settings, which otherwise come from a checked manifest."""
    bounds = [
        ("numerics", settings.numerics, 0, 100_000),
        ("id_features", settings.id_features, 0 if settings.numerics else 1, 100_000),
        ("embedding_dim", settings.embedding_dim, 1, 1024),
        ("cross_layers", settings.cross_layers, 1, 64),
        *(("hidden", width, 1, 16_384) for width in settings.hidden),
    ]
    for name, value, least, most in bounds:
        if not least <= value <= most:
            raise InvalidError(f"settings.{name} must be from {least} to {most}, but is {value}")
    if len(settings.mean_scores) not in (0, settings.objective.outputs):
        raise InvalidError("settings.mean_scores must be empty, or have one for each output")
