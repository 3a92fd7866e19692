"""From what a module returns to a batch's loss: with one label, with heads, or for retrieval."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Mapping
from typing import TypeAlias

import torch
from torch import Tensor, nn

from shoal import _model
from shoal._errors import InvalidError

Loss: TypeAlias = Callable[[Tensor, Tensor], Tensor]


class BatchLoss:
    def __init__(
        self, objective: _model.Objective, loss: Loss | Mapping[str, Loss], device: torch.device
    ) -> None:
        """With heads, `loss` is for all of them, or has one for each by its name."""
        self._objective = objective
        self._device = device
        names = [head.name for head in objective.heads]
        if isinstance(loss, Mapping):
            if sorted(loss) != sorted(names) or not all(map(callable, loss.values())):
                raise InvalidError(
                    f"the entry point has losses for {list(loss)}, but needs a function for each "
                    f"of spec.model.heads, which are {names}"
                )
            self._losses = [loss[name] for name in names]
        elif len({head.task for head in objective.heads}) > 1:
            raise InvalidError(
                "the heads have different tasks, so the entry point must return a dict with a "
                f"loss for each of {names}"
            )
        else:
            self._losses = [loss] * max(1, len(names))
        for one in self._losses:
            if isinstance(one, nn.Module):
                one.to(device)

    def scores_of(self, returned: object, records: int) -> Tensor:
        """[records], or [records, outputs] for several, or the two vectors side by side."""
        objective = self._objective
        if objective.task == "retrieval":
            return _side_by_side(returned, records)
        if isinstance(returned, Mapping) and set(returned) == {h.name for h in objective.heads}:
            own = (_shaped(returned[h.name], records, h) for h in objective.heads)
            returned = torch.cat([scores.reshape(records, -1) for scores in own], 1)
        return _shaped(returned, records, objective)

    def __call__(self, scores: Tensor, batch: _model.Batch) -> Tensor:
        """The weighted sum."""
        labels = torch.tensor(batch.labels, device=self._device)
        weights = torch.tensor(batch.weights, device=self._device)
        if self._objective.task == "retrieval":
            own = torch.arange(len(batch), device=self._device)
            return _summed(self._losses[0], _in_batch_logits(scores, labels), own, weights)
        if self._objective.heads:
            return self._of_heads(scores.reshape(len(batch), -1), labels, weights)
        is_class = self._objective.task == "multiclass"
        targets = labels.flatten().long() if is_class else labels.view(scores.shape)
        return _summed(self._losses[0], scores, targets, weights)

    def _of_heads(self, scores: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
        """Each head's loss sees only the records that it learns from."""
        heads = self._objective.heads
        total = scores.sum() * 0  # It has a gradient even if no record counts.
        for place, own in enumerate(scores.split([head.outputs for head in heads], 1)):  # type: ignore[no-untyped-call]
            head = heads[place]
            given = torch.ones_like(weights) if head.given is None else labels[:, head.given]
            counts = ~labels[:, place].isnan() & (given > 0)
            if not counts.any():
                continue
            targets = (labels[:, place] / given)[counts]
            total = total + head.weight * _summed(
                self._losses[place],
                own[counts] if head.task == "multiclass" else own[counts, 0],
                targets.long() if head.task == "multiclass" else targets,
                (weights * given)[counts],
            )
        return total


def _shaped(scores: object, records: int, owner: _model.Objective | _model.Head) -> Tensor:
    wanted = (records,) if owner.outputs == 1 else (records, owner.outputs)
    if isinstance(scores, Tensor) and scores.shape in (wanted, (records, owner.outputs)):
        return scores.reshape(wanted)
    given = list(scores.shape) if isinstance(scores, Tensor) else type(scores).__name__
    needs = f"this {owner.task} task needs a tensor of scores shaped {list(wanted)}"
    if isinstance(owner, _model.Head):
        needs = f"the head {owner.name!r} needs {list(wanted)}"
    elif owner.heads:
        needs = f"the heads need {list(wanted)}, or a dict of {[h.name for h in owner.heads]}"
    raise InvalidError(f"the module returned {given} for {records} records, but {needs}")


def _side_by_side(returned: object, records: int) -> Tensor:
    match returned:
        case (Tensor() as query, Tensor() as candidate) if (
            query.shape == candidate.shape and query.shape[:-1] == (records,)
        ):
            return torch.cat([query, candidate], 1)
    raise InvalidError(
        "for retrieval the module must return (query, candidate), two tensors of one shape "
        "[records, width]"
    )


def _in_batch_logits(vectors: Tensor, labels: Tensor) -> Tensor:
    """As a built-in model has them: corrected for popularity, and without accidental hits."""
    query, candidate = vectors.chunk(2, 1)
    first_alike, log_share = labels.T
    is_hit = (first_alike[:, None] == first_alike).fill_diagonal_(False)
    logits: Tensor = query @ candidate.T - log_share
    return logits.masked_fill(is_hit, torch.finfo(logits.dtype).min)


def _summed(loss: Loss, scores: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    is_weighted = bool((weights != 1).any())
    if is_weighted and isinstance(getattr(loss, "reduction", None), str):
        loss = copy.copy(loss)
        loss.reduction = "none"  # type: ignore[attr-defined]
    value = loss(scores, targets)
    if not isinstance(value, Tensor) or value.shape[:1] not in ((), (len(scores),)):
        raise InvalidError(
            "the loss must return one number, or a tensor with a row for each record"
        )
    if value.ndim > 0:
        return (value.reshape(len(scores), -1).sum(1) * weights).sum()
    if is_weighted:
        raise InvalidError(
            "spec.data.weightColumn and negativeSampling need a loss for each record; give the "
            "loss reduction='none'"
        )
    settings = loss.keywords if isinstance(loss, functools.partial) else {}
    reduction = settings.get("reduction", getattr(loss, "reduction", "mean"))
    return value if reduction == "sum" else value * len(scores)
