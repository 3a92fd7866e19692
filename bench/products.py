"""Prints the CPU-seconds that DeepFM's matrix products alone take for a million samples.

It uses the oneDNN that it is given, or else the BLAS of this Python's NumPy.
"""

from __future__ import annotations

import ctypes
import sys
import time
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

BATCH = 512
Matrix = NDArray[np.float32]
Multiply = Callable[[Matrix, Matrix, Matrix], object]


def with_onednn(path: str) -> Multiply:
    sgemm = ctypes.CDLL(path).dnnl_sgemm
    size, number = ctypes.c_int64, ctypes.c_float
    operand = (ctypes.c_void_p, size)
    sgemm.argtypes = [*[ctypes.c_char] * 2, *[size] * 3, number, *operand * 2, number, *operand]

    def multiply(a: Matrix, b: Matrix, c: Matrix) -> None:
        turns = [b"N" if matrix.flags.c_contiguous else b"T" for matrix in (a, b)]
        left, right, out = [(m.ctypes.data, max(m.strides) // m.itemsize) for m in (a, b, c)]
        if sgemm(*turns, *c.shape, a.shape[1], 1, *left, *right, 0, *out) != 0:
            sys.exit("oneDNN refused a product")

    return multiply


def main() -> None:
    multiply: Multiply = with_onednn(sys.argv[1]) if sys.argv[1:] else np.matmul
    random = np.random.default_rng(1)
    products = []
    # The numbers among the first layer's inputs need no gradient.
    for inputs, with_gradient, outputs in ((429, 416, 256), (256, 256, 128)):
        x = random.random((BATCH, inputs), np.float32)
        w = random.random((inputs, outputs), np.float32)
        y = random.random((BATCH, outputs), np.float32)
        for a, b in ((x, w), (y, w[:with_gradient].T), (x.T, y)):
            products.append((a, b, np.empty((a.shape[0], b.shape[1]), np.float32)))
    batches = 400
    for _ in range(2):  # The first is to warm up.
        began = time.process_time()
        for a, b, c in products * batches:
            multiply(a, b, c)
    print((time.process_time() - began) / (batches * BATCH) * 1e6)


if __name__ == "__main__":
    main()
