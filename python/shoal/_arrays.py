"""Names for arrays, and their checks."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shoal._errors import InvalidError

Floats: TypeAlias = NDArray[np.float32]
Integers: TypeAlias = NDArray[np.int64]


def integers(what: str, values: ArrayLike) -> Integers:
    """Refuses floats, which cannot tell large keys apart. A uint64 keeps its bits."""
    array = np.asarray(values)
    if array.size and array.dtype.kind not in "iu":
        raise InvalidError(
            f"{what} must be 64-bit integers, not {array.dtype}; shoal.keys() makes them from ids"
        )
    return array.astype(np.int64, copy=False)


def converted(what: str, values: ArrayLike, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Floats may be rounded, but integers must fit."""
    array = np.asarray(values)
    if array.size and not np.can_cast(array.dtype, dtype, "same_kind"):
        raise InvalidError(f"{what} are {array.dtype}, and must be {dtype}")
    result = array.astype(dtype, copy=False)
    if dtype.kind == "i" and result is not array and not np.array_equal(result, array):
        raise InvalidError(f"{what} do not all fit {dtype}")
    return result
