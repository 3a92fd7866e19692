"""Your own PyTorch model, for `spec.model.type: torch`.

The manifest's entry point is called as `build(inputs, **args)`, and returns a module and its loss:

    def build(inputs: shoal.torch.Inputs, dim: int = 16):
        return Net(inputs, dim), nn.BCEWithLogitsLoss()

The module takes a `Batch` and gives each record's scores. Its `Embedding` and `EmbeddingBag` layers
keep their rows on the ps, and its parameters and buffers live there too.
"""

import importlib.util

if importlib.util.find_spec("torch") is None:
    raise ModuleNotFoundError(
        "a torch model needs PyTorch, which this Python lacks; pip install torch", name="torch"
    )

from shoal.torch.batch import PAD, Bag, Batch, Inputs
from shoal.torch.embedding import Embedding, EmbeddingBag
from shoal.torch.model import make_model

__all__ = ["PAD", "Bag", "Batch", "Embedding", "EmbeddingBag", "Inputs", "make_model"]
