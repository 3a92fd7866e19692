"""The global settings under which a module runs."""

from __future__ import annotations

import contextlib
import random
import threading
from collections.abc import Iterator

import numpy as np
import torch
from torch import nn

TURN = threading.RLock()
"""The generators and the settings are the whole process's, so threads take turns with them."""


def seed_all(seed: int, device: torch.device) -> None:
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.manual_seed(seed)
    np.random.seed(seed % 2**32)
    random.seed(seed)


@contextlib.contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Restores the generators afterwards, since a user's own program may be the caller."""
    with TURN, torch.random.fork_rng([device] if device.type == "cuda" else []):
        numpys, pythons = np.random.get_state(), random.getstate()
        seed_all(seed, device)
        try:
            yield
        finally:
            np.random.set_state(numpys)
            random.setstate(pythons)


@contextlib.contextmanager
def no_fast_path() -> Iterator[None]:
    """Attention's path for inference cannot take a sequence that is all padding."""
    was = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        yield
    finally:
        torch.backends.mha.set_fastpath_enabled(was)


@contextlib.contextmanager
def running_statistics(module: nn.Module | None) -> Iterator[None]:
    """No record is dropped, and a batch of one has no statistics of its own to be normalized by."""
    parts = module.modules() if module is not None else ()
    norms = [p for p in parts if isinstance(p, nn.modules.batchnorm._BatchNorm) and p.training]
    for norm in norms:
        norm.eval()
    try:
        yield
    finally:
        for norm in norms:
            norm.train()
