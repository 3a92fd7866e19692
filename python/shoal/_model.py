"""A model as arithmetic alone: batches and weights go in, and scores or gradients come out."""

from __future__ import annotations

import abc
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike

from shoal import _native
from shoal._arguments import Count, Int32, Seed, checked
from shoal._arrays import Floats, Integers, floats, integers
from shoal._errors import InvalidError, NotFoundError, check_choice, returned

Task: TypeAlias = Literal["binary", "regression", "multiclass", "retrieval"]

# Each may have an optimizer of its own, except buffers: dense values that the model moves itself.
# A buffer's gradient is its value less the one that the batch wants, whatever the scale.
# Frozen weights keep their first values.
Part: TypeAlias = Literal["wide", "embeddings", "dense", "buffer", "frozen"]

# In the order of their numbers in C++.
TASKS = get_args(Task)
PARTS = get_args(Part)


def _by_record(what: str, values: Floats | None, records: int) -> Floats:
    array = np.empty(0, np.float32) if values is None else values
    if array.size and (array.ndim == 0 or len(array) != records):
        raise InvalidError(f"a batch of {records} records has {what} of the shape {array.shape}")
    return array.reshape(records, array.size // max(records, 1))


@checked
class Batch:
    """Records as a model takes them. The arrays are the batch's own, and may be kept."""

    labels: Floats
    """[records, 1]: 0 or 1, or a class's number. In a regression, [records, outputs].

    With heads, [records, heads], with NaN for a label that a record lacks. In training for
    retrieval, [records, 2]: the first record of the batch that has the same candidate, and the
    logarithm of that candidate's share of all training records.
    """
    numerics: Floats
    """[records, numerics], after their transforms."""
    keys: Integers
    """Flat: record by record, and feature by feature."""
    ends: Integers | None
    """[records * id features]: where each feature's keys end. None if each has one key."""
    key_weights: Floats | None
    """One for each key, with the combiner's share in it. None exactly if `ends` is."""
    weights: Floats
    """[records]"""
    seed: int
    """For dropout and the like. On tasks it is the same whoever computes the batch."""
    lag: int
    """How many other batches are trained at the same time, for `Objective.centre()`."""

    def __init__(
        self,
        *,
        labels: ArrayLike | None = None,
        numerics: ArrayLike | None = None,
        keys: ArrayLike = (),
        ends: ArrayLike | None = None,
        key_weights: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        seed: Seed = 0,
        lag: Int32 = 0,
    ) -> None:
        """The first axis counts records, but for `keys` and `key_weights` beside `ends`."""
        labels = None if labels is None else floats("a batch's labels", labels)
        numerics = None if numerics is None else floats("a batch's numerics", numerics)
        weights = None if weights is None else floats("a batch's weights", weights)
        keys = integers("a batch's keys", keys)
        ends = None if ends is None else integers("a batch's ends", ends)
        given = (weights, labels, numerics, keys if ends is None else ends)
        records = len(np.atleast_1d(next(array for array in given if array is not None)))
        self.labels = _by_record("labels", labels, records)
        self.numerics = _by_record("numerics", numerics, records)
        self.keys = keys.ravel()
        self.ends = None if ends is None else ends.ravel()
        self.key_weights = None
        if key_weights is not None:
            self.key_weights = floats("a batch's key_weights", key_weights).ravel()
        elif ends is not None:
            self.key_weights = np.ones(len(self.keys), np.float32)
        self.weights = np.ones(records, np.float32) if weights is None else weights.ravel()
        self.seed = seed
        self.lag = lag

    def __len__(self) -> int:
        return len(self.weights)


@checked
@dataclass(frozen=True)
class Head:
    """One of several labels. It has the outputs that follow those of the head before."""

    name: str
    task: Task = "binary"
    outputs: int = 1
    weight: float = 1
    """Of its loss."""
    given: Int32 | None = None
    """An earlier head. This one's score counts only where that one's label is 1."""

    def __post_init__(self) -> None:
        check_choice("a head's task", self.task, TASKS[:-1])
        if self.outputs < 1 or (self.task != "multiclass" and self.outputs > 1):
            raise InvalidError(f"a {self.task} head cannot have {self.outputs} outputs")


@checked
@dataclass(frozen=True)
class Objective:
    """What scores mean. A record has `outputs` of them: log-odds, values, or logits by class.

    For retrieval a model gives each record's query and then its candidate, as vectors of one
    length. Their dot product is the one output.
    """

    task: Task = "binary"
    """With heads, the first one's."""
    outputs: int = 1
    heads: tuple[Head, ...] = ()

    def __post_init__(self) -> None:
        if self.heads and self.outputs != sum(head.outputs for head in self.heads):
            raise InvalidError(f"the heads do not have {self.outputs} outputs in all")
        if self.outputs < 1 or (self.task == "binary" and self.outputs > 1 and not self.heads):
            raise InvalidError(f"a {self.task} task cannot have {self.outputs} outputs")
        for place, head in enumerate(self.heads):
            if head.given is not None and head.given not in range(place):
                raise InvalidError(f"the head {head.name!r} must be given an earlier one")

    @property
    def labels_each(self) -> int:
        return len(self.heads) or {"regression": self.outputs, "retrieval": 2}.get(self.task, 1)

    def predict(self, scores: ArrayLike) -> Floats:
        """Probabilities or values, shaped like the scores."""
        scores = floats("the scores", scores)
        self._check(scores, len(np.atleast_1d(scores)))
        return _native.predictions(self, scores).reshape(scores.shape)

    def differentiate(
        self, batch: Batch, scores: ArrayLike, scale: float = 1
    ) -> tuple[float, Floats]:
        """The batch's weighted, summed loss, and by score the derivative of `scale` times that.

        The derivatives have been through `centre()`.
        """
        scores = floats("the scores", scores)
        self._check_batch(batch, scores)
        loss, slopes = _native.slopes(self, scores, batch.labels, batch.weights, batch.lag, scale)
        return loss, slopes.reshape(scores.shape)

    def centre(self, batch: Batch, scores: ArrayLike, slopes: ArrayLike) -> Floats:
        """The derivatives of any loss by `scores`, made fit for the batch's `lag`.

        Much of a batch's error is one offset that every batch in flight sees, and together they
        would overshoot it. This leaves in `slopes` only the batch's own share of that offset.
        """
        scores, slopes = floats("the scores", scores), floats("the slopes", slopes)
        self._check_batch(batch, scores)
        if slopes.shape != scores.shape:
            raise InvalidError(f"the slopes have the shape {slopes.shape}, and need {scores.shape}")
        centred = _native.centred(self, scores, batch.labels, batch.weights, batch.lag, slopes)
        return centred.reshape(scores.shape)

    def _check_batch(self, batch: Batch, scores: Floats) -> None:
        self._check(scores, len(batch))
        if batch.lag < 0:
            raise InvalidError(f"a batch's lag must be at least 0, but is {batch.lag}")
        if batch.labels.size != len(batch) * self.labels_each:
            raise InvalidError(
                f"the labels have the shape {batch.labels.shape}, and each record needs "
                f"{self.labels_each}"
            )
        if self.task == "retrieval":
            raise InvalidError("retrieval's loss is over a whole batch, and not an objective's")
        owners: Sequence[Head | Objective] = self.heads or [self]
        for own, labels in zip(owners, batch.labels.T, strict=False):
            present = labels[~np.isnan(labels)] if self.heads else labels
            if own.task == "multiclass" and not np.isin(present, range(own.outputs)).all():
                raise InvalidError(f"each label must be the number of one of {own.outputs} classes")

    def _check(self, scores: Floats, records: int) -> None:
        shape = (records, self.outputs)
        if scores.shape != shape and (scores.shape, 1) != ((records,), self.outputs):
            raise InvalidError(f"the scores have the shape {scores.shape}, and need {shape}")


@checked
@dataclass(frozen=True, eq=False)
class Weights:
    """Each value starts at `center`, plus a seeded draw from [-radius, radius)."""

    name: str
    shape: Sequence[int]
    """In a table, of one row."""
    part: Part = "dense"
    radius: float = 0
    center: float = 0
    is_bias: bool = False
    """L2 passes it over."""
    values: ArrayLike | None = None
    """For dense weights, instead of the draw: every first value."""

    def __post_init__(self) -> None:
        if self.values is not None:
            floats(f"the values of the weights {self.name!r}", self.values)

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@checked
@dataclass(frozen=True)
class Table:
    """Has a row for each key, which is these weights side by side."""

    name: str
    row: Sequence[Weights]


@checked
@dataclass(frozen=True)
class SourceFile:
    """A Python module of a torch model, which is stored with its weights."""

    module: str
    """As it is imported, such as "layers.cross"."""
    path: str
    """Where it was found. Nothing is ever written there."""
    text: bytes = field(repr=False)


@checked
@dataclass(frozen=True)
class Layout:
    tables: Sequence[Table] = ()
    dense: Sequence[Weights] = ()
    source: Sequence[SourceFile] = ()
    """It comes back in `EntryPoint` whenever the job's model is made again."""


# Which table, or -1 for the dense weights; which columns of it; and their shape.
_Place: TypeAlias = tuple[int, slice, tuple[int, ...]]


@dataclass(frozen=True, eq=False)
class Parameters:
    """The part of a model that one batch uses, or the gradient of that part.

    The arrays are views of Shoal's own memory, and only a gradient's can be written. One that is
    kept after the call stays as it was then, at the cost of a copy.
    """

    tables: Sequence[Floats]
    """By table, [rows, width]: a row for each of the batch's distinct keys."""
    dense: Floats
    """The layout's dense weights, end to end."""
    rows_used: Sequence[Integers]
    """By table: for each of Model.uses(), which of the rows it is."""
    _places: Mapping[str, _Place] = field(repr=False)

    def __getitem__(self, name: str) -> Floats:
        """A view of the dense weights NAME in their shape, or of TABLE/NAME as [rows, *shape]."""
        if name not in self._places:
            raise NotFoundError(f"the layout has no weights {name!r}, only {list(self._places)}")
        table, columns, shape = self._places[name]
        if table < 0:
            return self.dense[columns].reshape(shape)
        return self.tables[table][:, columns].reshape(len(self.tables[table]), *shape)

    def __setitem__(self, name: str, values: ArrayLike) -> None:
        self[name][...] = values


class Model(abc.ABC):
    """One instance serves one thread.

    For the same bits in sync mode, its results must depend on its arguments alone.
    """

    @abc.abstractmethod
    def declare(self) -> Layout: ...

    def uses(self, batch: Batch, table: int) -> ArrayLike:
        """The keys that a batch looks up in a table. Asked twice, it must answer alike."""
        return batch.keys

    @abc.abstractmethod
    def score(self, batch: Batch, weights: Parameters) -> ArrayLike:
        """[records, outputs], or [records] for one output."""

    @abc.abstractmethod
    def differentiate(
        self, batch: Batch, weights: Parameters, scale: float, gradient: Parameters
    ) -> float:
        """Adds the gradient of the batch's summed loss, times `scale`, and returns that loss.

        `gradient` is shaped like `weights`, and comes full of zeros.
        """


@checked
@dataclass(frozen=True)
class IdFeature:
    name: str
    """Its column; "a x b" for a cross, and "a bucket" for a bucket."""
    max_length: Count = 0
    """Of a sequence, whose keys keep their order and weigh 1."""
    table: str = ""
    """Features with the same one share rows."""
    is_candidate: bool = False
    """It is in `spec.model.candidate`."""


@checked
@dataclass(frozen=True)
class EntryPoint:
    """`spec.model.torch`."""

    name: str = ""
    args: Mapping[str, Any] = field(default_factory=dict)
    folder: str = ""
    """For a saved model: where its job ran."""
    source: Sequence[SourceFile] = ()
    """As the model declared it. Empty until then, and in outputs that store none."""


@checked
@dataclass(frozen=True, kw_only=True)
class ModelSettings:
    """The manifest's `spec.model`, and what the data has shown."""

    type: str = "wideDeep"
    objective: Objective = field(default_factory=Objective)
    numerics: Count = 0
    """In each record."""
    id_features: Count = 0
    embedding_dim: Count = 16
    hidden: Sequence[Count] = ()
    cross_layers: Count = 2
    bias: bool = True
    mean_scores: Sequence[float] = ()
    """By output: the score that predicts the labels' mean. Empty for zeros."""
    sparse_format: bool = False
    """libsvm and libffm, in which the keys of one feature interact too."""
    instruction_set: str = ""
    """What a sync job's arithmetic must use. Empty for the fastest here."""
    bfloat16_arithmetic: bool = False
    numeric_names: Sequence[str] = ()
    ids: Sequence[IdFeature] = ()
    seed: Seed = 0
    entry_point: EntryPoint = field(default_factory=EntryPoint)
    dropout: float = 0
    layer_norm: bool = False
    cross_rank: Count = 32
    experts: Count = 4
    head_hidden: Sequence[Count] = ()
    temperature: float = 0.1
    candidate_numerics: Sequence[Count] = ()
    """The positions of the numbers that are in `spec.model.candidate`."""


ModelFactory: TypeAlias = Callable[[ModelSettings], Model]

_Arrays: TypeAlias = tuple[Floats, Floats, Integers, Integers, Floats, Floats, int, int]


class Bridge:
    """What C++ calls in place of a Model. It shapes the arrays, and checks what comes back."""

    def __init__(self, make_model: ModelFactory, settings: ModelSettings) -> None:
        self._model = returned("the model's factory", make_model(settings), Model)
        self._settings = settings
        self.layout = returned("the model's declare()", self._model.declare(), Layout)
        self.chooses_keys = type(self._model).uses is not Model.uses
        self._widths = [sum(weights.size for weights in table.row) for table in self.layout.tables]
        self._places: dict[str, _Place] = {}
        for index, table in enumerate(self.layout.tables):
            self._place(index, f"{table.name}/", table.row)
        self._place(-1, "", self.layout.dense)

    def uses(self, arrays: _Arrays, table: int) -> Integers:
        return integers("the model's uses()", self._model.uses(self._batch(arrays), table))

    def score(self, arrays: _Arrays, weights: list[Floats], rows_used: list[Integers]) -> Floats:
        batch = self._batch(arrays)
        scores = self._model.score(batch, self._parameters(weights, rows_used))
        scores = floats("the result of the model's score()", scores)
        if self._settings.objective.task != "retrieval":
            self._settings.objective._check(scores, len(batch))
        return scores

    def differentiate(
        self,
        arrays: _Arrays,
        weights: list[Floats],
        rows_used: list[Integers],
        scale: float,
        gradient: list[Floats],
    ) -> float:
        loss = self._model.differentiate(
            self._batch(arrays),
            self._parameters(weights, rows_used),
            scale,
            self._parameters(gradient, rows_used),
        )
        if not hasattr(loss, "__float__"):
            raise InvalidError(f"the model's differentiate() must return the loss, not {loss!r}")
        return float(loss)

    def _place(self, table: int, prefix: str, row: Sequence[Weights]) -> None:
        end = 0
        for weights in row:
            start, end = end, end + weights.size
            self._places[prefix + weights.name] = (table, slice(start, end), tuple(weights.shape))

    def _batch(self, arrays: _Arrays) -> Batch:
        labels, numerics, keys, ends, key_weights, weights, seed, lag = arrays
        return Batch(
            labels=labels.reshape(-1, self._settings.objective.labels_each),
            numerics=numerics.reshape(len(weights), self._settings.numerics),
            keys=keys,
            ends=ends if ends.size else None,
            key_weights=key_weights if ends.size else None,
            weights=weights,
            seed=seed,
            lag=lag,
        )

    def _parameters(self, views: list[Floats], rows_used: list[Integers]) -> Parameters:
        *tables, dense = views
        shaped = [rows.reshape(-1, width) for rows, width in zip(tables, self._widths, strict=True)]
        return Parameters(shaped, dense, rows_used, self._places)
