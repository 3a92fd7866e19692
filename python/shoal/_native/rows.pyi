import numpy as np
from numpy.typing import NDArray

PAD: int

def find(
    uses: NDArray[np.int64], rows_used: NDArray[np.int64], keys: NDArray[np.int64]
) -> NDArray[np.uint32] | None:
    """Each key's position among the rows. None if one is neither among the uses nor PAD."""

def gather(
    table: NDArray[np.float32],
    column: int,
    positions: NDArray[np.uint32],
    looked_up: NDArray[np.float32],
) -> None:
    """Fills `looked_up` with the row at each position, from `column` on. PAD gets zeros."""

def add(
    looked_up: NDArray[np.float32],
    positions: NDArray[np.uint32],
    table: NDArray[np.float32],
    column: int,
) -> None:
    """The reverse: adds to the row at each position, in order."""
