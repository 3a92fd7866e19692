"""Names for arrays, and their checks."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shoal._errors import InvalidError

Floats: TypeAlias = NDArray[np.float32]
Integers: TypeAlias = NDArray[np.int64]


def _array(what: str, values: ArrayLike) -> NDArray[Any]:
    try:
        array = np.asarray(values)
        # pandas holds numbers as objects where their types are mixed.
        return np.asarray(array.tolist()) if array.dtype == object else array
    except (TypeError, ValueError) as error:
        raise InvalidError(f"{what} must be an array of numbers: {error}") from None


def numbers(what: str, values: ArrayLike) -> NDArray[Any]:
    """In the type that they have."""
    array = _array(what, values)
    if array.size and array.dtype.kind not in "biuf":
        raise InvalidError(f"{what} must be numbers, not {array.dtype}")
    return array


def floats(what: str, values: ArrayLike) -> Floats:
    return numbers(what, values).astype(np.float32, copy=False)


def integers(what: str, values: ArrayLike) -> Integers:
    """Refuses floats, which cannot tell large keys apart. A uint64 keeps its bits."""
    array = _array(what, values)
    if array.size and array.dtype.kind not in "iu":
        raise InvalidError(
            f"{what} must be 64-bit integers, not {array.dtype}; shoal.keys() makes them from ids"
        )
    return array.astype(np.int64, copy=False)


def converted(what: str, values: ArrayLike, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Floats may be rounded, but integers must fit."""
    array = _array(what, values)
    if array.size and not np.can_cast(array.dtype, dtype, "same_kind"):
        raise InvalidError(f"{what} are {array.dtype}, and must be {dtype}")
    result = array.astype(dtype, copy=False)
    if dtype.kind == "i" and result is not array and not np.array_equal(result, array):
        raise InvalidError(f"{what} do not all fit {dtype}")
    return result
