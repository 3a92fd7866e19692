"""A PyTorch module as a `shoal.Model`, which the worker's own loop trains."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from shoal import _model
from shoal._arguments import checked
from shoal._errors import InvalidError
from shoal.torch.batch import Batch, Inputs, KeyedFeatures, KeyLists
from shoal.torch.dense import DenseState
from shoal.torch.embedding import RowLayer
from shoal.torch.entry_point import call_entry_point, import_entry_point, source_of
from shoal.torch.losses import BatchLoss
from shoal.torch.surroundings import TURN, no_fast_path, running_statistics, seed_all, seeded
from shoal.torch.tables import PulledRows, Tables
from shoal.torch.trial import Trial


@checked
def make_model(settings: _model.ModelSettings) -> _model.Model:
    """The model that the settings' entry point builds, on a GPU if there is one."""
    return TorchModel(settings, _choose_device())


def _choose_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda")
    given = os.environ.get("SHOAL_GPU")
    if given and os.environ.get("CUDA_VISIBLE_DEVICES") != "":
        raise InvalidError(
            f"this worker was given a GPU ({given}), but PyTorch {torch.__version__} cannot use it."
            " The image needs a build of PyTorch for that GPU, and its driver on LD_LIBRARY_PATH,"
            " which on GKE is /usr/local/nvidia/lib64"
        )
    return torch.device("cpu")


class TorchModel(_model.Model):
    def __init__(self, settings: _model.ModelSettings, device: torch.device) -> None:
        super().__init__()
        self._device = device
        self._objective = settings.objective
        self._features = features = KeyedFeatures(settings)
        self._inputs = inputs = Inputs(
            numerics=tuple(settings.numeric_names),
            ids=tuple(features.names[place] for place in features.ids),
            sequences={features.names[p]: features.lengths[p] for p in features.sequences},
            task=settings.objective.task,
            outputs=settings.objective.outputs,
            mean_scores=tuple(settings.mean_scores),
            heads=settings.objective.heads,
            candidate=(
                *(feature.name for feature in settings.ids if feature.is_candidate),
                *(settings.numeric_names[place] for place in settings.candidate_numerics),
            ),
        )
        trial = Trial(inputs, features, device)
        with TURN:
            self._source = source_of(settings.entry_point)
        with seeded(settings.seed, device), self._source.importable():
            build = import_entry_point(settings.entry_point, self._source)
            seed_all(settings.seed, device)  # Only a process's first import draws or seeds.
            self._module, loss = call_entry_point(build, settings.entry_point, inputs)
            self._module.to(device)
            self._loss = BatchLoss(settings.objective, loss, device)
            parts = self._module.named_modules()
            self._layers = {name: part for name, part in parts if isinstance(part, RowLayer)}
            self._dense, is_random = self._try_out(trial)
            self._source.complete()
        # A backward pass may draw again what its forward pass drew.
        is_sync = bool(settings.instruction_set)
        self._turn = TURN if is_random or is_sync else contextlib.nullcontext()
        self._tables = Tables((*named, trial.features_of(*named)) for named in self._layers.items())

    def declare(self) -> _model.Layout:
        return _model.Layout(self._tables.declare(), self._dense.weights, self._source.files)

    def uses(self, batch: _model.Batch, table: int) -> NDArray[np.int64]:
        return KeyLists(batch, self._features).keys_of(self._tables.features[table])

    def score(self, batch: _model.Batch, weights: _model.Parameters) -> NDArray[np.float32]:
        if len(batch) == 0:
            return np.empty(0, np.float32)
        with self._step(batch, weights, None) as records, torch.no_grad():
            with seeded(batch.seed, self._device), self._source.importable():
                scores = self._scores(records, training=False)
            return scores.float().cpu().contiguous().numpy()

    def differentiate(
        self,
        batch: _model.Batch,
        weights: _model.Parameters,
        scale: float,
        gradient: _model.Parameters,
    ) -> float:
        if len(batch) == 0:
            return 0
        stack = contextlib.ExitStack()
        with self._step(batch, weights, gradient) as records, self._turn, stack:
            with TURN:
                stack.enter_context(self._source.importable())  # For the backward pass too.
                seed_all(batch.seed, self._device)
                scores = self._scores(records, training=True)
                if batch.lag > 0 and scores.requires_grad and self._inputs.task != "retrieval":
                    self._centre_gradient(scores, batch)
                loss = self._loss(scores, batch)
            loss.backward(torch.full_like(loss, scale))  # type: ignore[no-untyped-call]
        self._dense.write_gradient(weights.dense, gradient.dense)
        return loss.item()

    @torch.no_grad()
    def _try_out(self, trial: Trial) -> tuple[DenseState, bool]:
        """Returns the module's first state, and whether it draws random numbers in training."""
        tensors = [*self._module.named_parameters(), *self._module.named_buffers()]
        first = {name: t.clone() for name, t in tensors if not nn.parameter.is_lazy(t)}
        look_ups = [functools.partial(trial.look_up, *named) for named in self._layers.items()]
        with self._rows_from(look_ups), trial.explaining_errors():
            self._scores(trial.new_batch(), training=False)
            # Lazy layers now have their shapes. Nothing else is to learn from made-up records.
            self._module.load_state_dict(first, strict=False)
            dense, before = DenseState(self._module), torch.get_rng_state()
            self._scores(trial.new_batch(), training=True)
        return dense, self._device.type != "cpu" or not torch.equal(before, torch.get_rng_state())

    @contextlib.contextmanager
    def _step(
        self, batch: _model.Batch, weights: _model.Parameters, gradient: _model.Parameters | None
    ) -> Iterator[Batch]:
        lists = KeyLists(batch, self._features)
        self._dense.load(weights.dense)
        uses = [lists.keys_of(features) for features in self._tables.features]
        look_ups = [
            PulledRows(
                columns,
                uses[columns.table],
                weights.rows_used[columns.table],
                weights.tables[columns.table],
                gradient.tables[columns.table] if gradient else None,
            ).look_up
            for columns in self._tables.layers
        ]
        with self._rows_from(look_ups):
            yield Batch(batch.numerics, lists, self._inputs, self._device)

    @contextlib.contextmanager
    def _rows_from(self, look_ups: Sequence[Callable[[Tensor], Tensor]]) -> Iterator[None]:
        for layer, look_up in zip(self._layers.values(), look_ups, strict=True):
            layer._look_up = look_up
        try:
            yield
        finally:
            for layer in self._layers.values():
                layer._look_up = None

    def _scores(self, batch: Batch, training: bool) -> Tensor:
        if self._module.training != training:
            self._module.train(training)
        with no_fast_path(), running_statistics(self._module if len(batch) == 1 else None):
            return self._loss.scores_of(self._module(batch), len(batch))

    def _centre_gradient(self, scores: Tensor, batch: _model.Batch) -> None:
        """A hook sees the derivatives of whatever loss the entry point has chosen."""
        values = scores.detach().to("cpu", torch.float32, copy=True).numpy()

        def centred(slopes: Tensor) -> Tensor:
            given = slopes.detach().float().cpu().numpy()
            return torch.from_numpy(self._objective.centre(batch, values, given)).to(slopes)

        scores.register_hook(centred)  # type: ignore[no-untyped-call]
