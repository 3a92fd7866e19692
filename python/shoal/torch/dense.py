"""A module's parameters and buffers, as the ps hold them: float32, end to end."""

from __future__ import annotations

import warnings

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from shoal import _model
from shoal._errors import InvalidError

# The pulled values are only read.
warnings.filterwarnings("ignore", "The given NumPy array is not writable", module=__name__)


def stored_name(name: str) -> str:
    """The same with torch.compile and without."""
    return name.replace("_orig_mod.", "")


class DenseState:
    """What is in the module's `state_dict`. A frozen parameter is kept as a buffer is."""

    def __init__(self, module: nn.Module) -> None:
        saved = module.state_dict(keep_vars=True)
        tensors = [*module.named_parameters(), *module.named_buffers()]
        kept = [(name, tensor) for name, tensor in tensors if name in saved and tensor.numel()]
        self.weights = [_declare(name, tensor) for name, tensor in kept]
        self._sizes = [tensor.numel() for _, tensor in kept]
        # By owner and name, since a module may replace a buffer rather than change it.
        paths = [name.rpartition(".") for name, _ in kept]
        self._places = [(module.get_submodule(owner), name) for owner, _, name in paths]

    @torch.no_grad()
    def load(self, values: NDArray[np.float32]) -> None:
        for tensor, piece in zip(self._tensors(), self._pieces(values), strict=True):
            tensor.copy_(_as_held_by(tensor, piece))
            tensor.grad = None

    @torch.no_grad()
    def write_gradient(self, values: NDArray[np.float32], gradient: NDArray[np.float32]) -> None:
        """`values` are those that were loaded."""
        for declared, tensor, was, into in zip(
            self.weights, self._tensors(), self._pieces(values), self._pieces(gradient), strict=True
        ):
            if declared.part == "buffer":
                into.copy_(_retreat(declared.name, _as_held_by(tensor, was), tensor).flatten())
            elif tensor.grad is not None:
                into.copy_(tensor.grad.to_dense().flatten())

    def _tensors(self) -> list[Tensor]:
        return [getattr(owner, name) for owner, name in self._places]

    def _pieces(self, values: NDArray[np.float32]) -> tuple[Tensor, ...]:
        return torch.from_numpy(values).split_with_sizes(self._sizes)


def _as_held_by(tensor: Tensor, values: Tensor) -> Tensor:
    values = values if tensor.is_floating_point() else values.round()
    return values.view(tensor.shape).to(tensor.dtype)


def _retreat(name: str, before: Tensor, after: Tensor) -> Tensor:
    before, after = before.float(), after.float().cpu()
    moved = before != after  # A mask may hold infinities, whose difference is no number.
    if (moved & before.isinf()).any():
        raise InvalidError(f"the buffer {name} cannot move from infinity; start it finite")
    return torch.where(moved, before - after, 0)


def _declare(name: str, tensor: Tensor) -> _model.Weights:
    values = tensor.detach().cpu().float().flatten() if not tensor.is_complex() else None
    if values is None or not (
        tensor.is_floating_point() or torch.equal(_as_held_by(tensor, values), tensor.cpu())
    ):
        raise InvalidError(
            f"the module's {name} is {tensor.dtype} with values that float32 cannot hold; if it is "
            "a constant, register it as a buffer with persistent=False"
        )
    return _model.Weights(
        stored_name(name),
        list(tensor.shape),
        part="dense" if tensor.requires_grad else "buffer",
        is_bias="bias" in name.rpartition(".")[2],
        values=values.numpy().copy(),
    )
