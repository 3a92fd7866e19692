"""Finds which features each layer looks up, by running the module on made-up records."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from shoal import _model
from shoal._errors import InvalidError
from shoal.torch.batch import PAD, Batch, Inputs, KeyedFeatures, KeyLists
from shoal.torch.embedding import RowLayer
from shoal.torch.tables import foreign_keys

RECORDS = 4


class Trial:
    """In its batch each feature has a key of its own, which gives it away wherever it goes."""

    def __init__(self, inputs: Inputs, features: KeyedFeatures, device: torch.device) -> None:
        random = np.random.default_rng(0)
        keys = random.integers(1 << 40, 1 << 62, len(features.names))
        counts = np.tile(np.maximum(features.lengths, 1), RECORDS).astype(np.int64)
        batch = _model.Batch(
            numerics=random.random((RECORDS, len(inputs.numerics)), np.float32),
            keys=np.repeat(np.tile(keys, RECORDS), counts),
            ends=counts.cumsum(),
        )
        lists = KeyLists(batch, features)
        self.new_batch = functools.partial(Batch, batch.numerics, lists, inputs, device)
        self._features = features
        self._place_of = {int(key): place for place, key in enumerate(keys)}
        self._seen: dict[str, set[int]] = {}

    def look_up(self, name: str, layer: RowLayer, keys: Tensor) -> Tensor:
        self._seen.setdefault(name, set()).update(keys.flatten().tolist())
        return torch.zeros(*keys.shape, layer.dim, device=keys.device)

    @contextlib.contextmanager
    def explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except IndexError as error:
            error.add_note("An id is a 64-bit key, to be looked up in a shoal.torch.Embedding.")
            raise

    def features_of(self, name: str, layer: RowLayer) -> list[int]:
        """Their places, rising."""
        seen = self._seen.get(name, set()) - {PAD}
        if not seen <= self._place_of.keys():
            raise InvalidError(foreign_keys(name))
        named = (place for own in layer.features or () for place in self._features.all_named(own))
        return sorted({*named, *(self._place_of[key] for key in seen)})
