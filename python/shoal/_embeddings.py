"""A table's rows as a data frame."""

from __future__ import annotations

import re
from typing import Any

import pandas as pd
from numpy.typing import NDArray

_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,18}")


def by_id(table: str, ids: list[str], rows: NDArray[Any]) -> Any:
    """The empty id is the row for missing values."""
    present = list(filter(None, ids))
    if all(_WHOLE.fullmatch(one) and abs(int(one)) < 2**63 for one in present):
        dtype = "int64" if len(present) == len(ids) else "Int64"
        index = pd.Index([int(one) if one else None for one in ids], dtype=dtype, name=table)
    else:
        index = pd.Index([one or None for one in ids], name=table)
    return pd.DataFrame(rows.reshape(len(ids), -1), index=index).sort_index()
