"""What a module is given: the features' names once, and then their values batch by batch."""

from __future__ import annotations

import difflib
import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from shoal import _model
from shoal._native import rows as native

PAD = native.PAD
"""Stands where there is no id. Its embedding is zeros, and is never trained."""


@dataclass(frozen=True)
class Inputs:
    """What the manifest and the data say of the model's inputs and outputs."""

    numerics: tuple[str, ...]
    """The columns of `Batch.numerics`."""
    ids: tuple[str, ...]
    """The columns of `Batch.ids`: categorical features and crosses, and then buckets."""
    sequences: Mapping[str, int]
    """Each sequence's `maxLength`."""
    task: _model.Task
    """With heads, the first one's."""
    outputs: int
    """Scores for each record: its log-odds, a logit for each class, or its values."""
    mean_scores: tuple[float, ...]
    """The scores that predict the labels' mean, at which a last layer's bias may start."""
    heads: tuple[_model.Head, ...] = ()
    """Each has the outputs that follow those of the one before."""
    candidate: tuple[str, ...] = ()
    """For retrieval: those of the ids, sequences and numerics that describe the candidate."""


class Bag(NamedTuple):
    """Lists of any length, end to end, as `EmbeddingBag` takes them."""

    keys: Tensor
    offsets: Tensor
    weights: Tensor
    """Their sum under these weights is what the feature's `combiner` asks for."""


def position_of(name: str, names: Sequence[str], kind: str) -> int:
    if names.count(name) == 1:
        return names.index(name)
    if name in names:
        raise KeyError(f"several {kind}s are named {name!r}; keep one in spec.data.features")
    close = difflib.get_close_matches(name, names, 1)
    advice = f"did you mean {close[0]!r}?" if close else f"it has {', '.join(names) or 'none'}"
    raise KeyError(f"the manifest has no {kind} {name!r}; {advice}")


class KeyedFeatures:
    """Where each id feature and each sequence stands among a record's lists of keys."""

    def __init__(self, settings: _model.ModelSettings) -> None:
        self.names = [feature.name for feature in settings.ids]
        self.lengths = [feature.max_length for feature in settings.ids]
        self.ids = [place for place, length in enumerate(self.lengths) if not length]
        self.sequences = [place for place, length in enumerate(self.lengths) if length]

    def find(self, name: str, among: Sequence[int], kind: str) -> int:
        return among[position_of(name, [self.names[place] for place in among], kind)]

    def all_named(self, name: str) -> list[int]:
        position_of(name, list(dict.fromkeys(self.names)), "id feature or sequence")
        return [place for place, own in enumerate(self.names) if own == name]


class KeyLists:
    """A batch's keys, record by record and then feature by feature."""

    def __init__(self, batch: _model.Batch, features: KeyedFeatures) -> None:
        self.features = features
        self.shape = (len(batch), len(features.names))
        self.keys = batch.keys
        self.has_one_key_each = batch.ends is None
        self._ends = batch.ends
        self._weights = batch.key_weights

    @functools.cached_property
    def counts(self) -> NDArray[np.int64]:
        if self._ends is None:
            return np.ones(self.shape, np.int64)
        return np.diff(self._ends, prepend=0).reshape(self.shape)

    def keys_of(self, places: Sequence[int]) -> NDArray[np.int64]:
        """`places` must rise. The result may be a view."""
        if len(places) == self.shape[1]:
            return self.keys
        if self.has_one_key_each:
            return self.keys.reshape(self.shape)[:, places].ravel()
        return self.keys[self._chosen(places)]

    def weights_of(self, place: int) -> NDArray[np.float32]:
        if self._weights is None:
            return np.ones(self.shape[0], np.float32)
        return self._weights[self._chosen([place])]

    def _chosen(self, places: Sequence[int]) -> NDArray[np.bool_]:
        lists = np.zeros(self.shape, np.bool_)
        lists[:, places] = True
        return np.repeat(lists.ravel(), self.counts.ravel())


class Batch:
    """Records as tensors on the module's device. An id is its int64 key."""

    def __init__(
        self, numerics: NDArray[np.float32], lists: KeyLists, inputs: Inputs, device: torch.device
    ) -> None:
        self._inputs = inputs
        self._features = lists.features
        self._lists = lists
        self._device = device
        self.numerics = self._tensor(numerics)
        """[records, numeric features], after their transforms."""

    def __len__(self) -> int:
        return self._lists.shape[0]

    @functools.cached_property
    def ids(self) -> Tensor:
        """[records, id features], if none of them is a list."""
        return self._single_ids(self._features.ids)

    def numeric(self, name: str) -> Tensor:
        """[records]."""
        return self.numerics[:, position_of(name, self._inputs.numerics, "numeric feature")]

    def id(self, name: str) -> Tensor:
        """[records], with `PAD` for an empty list or a missing number's bucket."""
        return self._single_ids([self._features.find(name, self._features.ids, "id feature")])[:, 0]

    def bag(self, name: str) -> Bag:
        """An id feature whose cells are lists."""
        place = self._features.find(name, self._features.ids, "id feature")
        counts = self._lists.counts[:, place]
        keys, weights = self._lists.keys_of([place]), self._lists.weights_of(place)
        return Bag(*map(self._tensor, (keys, counts.cumsum() - counts, weights)))

    def sequence(self, name: str) -> Tensor:
        """[records, maxLength]: each list in its own order, and then `PAD`."""
        place = self._features.find(name, self._features.sequences, "sequence")
        filled = np.arange(self._features.lengths[place]) < self._lists.counts[:, place, None]
        return self._padded(filled, self._lists.keys_of([place]))

    def _single_ids(self, places: Sequence[int]) -> Tensor:
        keys = self._lists.keys_of(places)
        if self._lists.has_one_key_each:
            return self._tensor(keys.reshape(len(self), len(places)))
        counts = self._lists.counts[:, places]
        if (counts > 1).any():
            name = self._features.names[places[counts.max(0).argmax()]]
            raise ValueError(
                f"the feature {name!r} has lists of ids; pool them with batch.bag({name!r}), and "
                "take the others one by one with batch.id()"
            )
        return self._padded(counts == 1, keys)

    def _padded(self, filled: NDArray[np.bool_], keys: NDArray[np.int64]) -> Tensor:
        padded = np.full(filled.shape, PAD, np.int64)
        padded[filled] = keys
        return self._tensor(padded)

    def _tensor(self, array: NDArray[np.generic]) -> Tensor:
        # A copy: the module may keep or change it, and a kernel's bits may depend on alignment.
        return torch.tensor(array, device=self._device)
