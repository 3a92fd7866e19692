"""Parts of manifests as JSON."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping

import numpy as np

from shoal._errors import InvalidError


def as_json(value: object) -> str:
    return json.dumps(value, default=_plain, ensure_ascii=False)


def _plain(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    raise InvalidError(f"a manifest holds text, numbers, lists and dicts, but not {value!r}")
