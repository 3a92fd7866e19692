"""The `shoal` command with PyTorch's models. The binary turns into this when it meets one."""

from __future__ import annotations

import os
import signal
import sys

import shoal
from shoal import _native

# By a sync job's instruction set: what holds PyTorch's own kernels, MKL and oneDNN to it.
CEILINGS = {
    "baseline": ("default", "COMPATIBLE", "SSE41"),
    "avx2": ("avx2", "AVX2", "AVX2"),
    "avx512": ("avx512", "AVX512", "AVX512_CORE"),
}
VARIABLES = ("ATEN_CPU_CAPABILITY", "MKL_CBWR", "ONEDNN_MAX_CPU_ISA")


def make_model(settings: shoal.ModelSettings) -> shoal.Model:
    """Imports PyTorch only now, since it reads these variables once."""
    if settings.instruction_set:
        os.environ.update(zip(VARIABLES, CEILINGS[settings.instruction_set], strict=True))
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    try:
        from shoal import torch as shoal_torch
    except ModuleNotFoundError as error:
        if error.name != "torch":
            raise
        raise shoal.Error(f"{error.msg} ({sys.executable})") from None
    import torch

    # One thread computes one batch. Both settings are the calling thread's.
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    if settings.instruction_set and torch.cuda.is_available():
        torch.use_deterministic_algorithms(True)
    return shoal_torch.make_model(settings)


if __name__ == "__main__":
    for number in (signal.SIGINT, signal.SIGPIPE):  # Python's handlers never run within C++.
        signal.signal(number, signal.SIG_DFL)
    sys.stdout = sys.stderr  # What a model prints must not end up among its predictions.
    sys.exit(_native.main(sys.argv[1:], make_model))
