"""Parts of manifests as JSON."""

from __future__ import annotations

import datetime
import json
import math
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from shoal._arguments import items_of, shown
from shoal._errors import InvalidError


def as_json(field: str, value: object) -> str:
    """`field` is where the value stands in a manifest, or "" for a whole one."""
    return json.dumps(plain(field, value), ensure_ascii=False)


def plain(field: str, value: object) -> Any:
    """A copy that has only what JSON has."""
    if isinstance(value, datetime.date | np.datetime64):
        return str(value)
    if isinstance(value, np.generic | np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        raise InvalidError(f"{field}: must be a finite number, but is {value}")
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, Mapping):
        return {str(key): plain(f"{field}.{key}".lstrip("."), one) for key, one in value.items()}
    if (items := items_of(value)) is not None:
        return [plain(f"{field}[{place}]", one) for place, one in enumerate(items)]
    raise InvalidError(
        f"{field}: a manifest holds text, numbers, lists and dicts, but this is {shown(value)}"
    )
