"""A model and a job's progress, each in a line for people."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

_LEADING_METRICS = ("auc", "rmse", "accuracy", "recallAt")


def describe_model(spec: Mapping[str, Any]) -> str:
    """It names the positive class, since that may have been a guess."""
    model = spec["model"]
    label = spec.get("data", {}).get("label", {})
    if heads := model.get("heads"):
        aims = [_aim([head["label"]], head.get("task"), head.get("positive")) for head in heads]
    elif model.get("candidate") and model.get("task") == "retrieval":
        aims = [f"the retrieval of {model['candidate'][0]}"]
    elif "data" in spec:
        aims = [
            _aim(label.get("columns") or ["the label"], model.get("task"), label.get("positive"))
        ]
    else:
        return str(model["type"])
    return f"{model['type']}, for {' and '.join(aims)}"


def _aim(columns: list[str], task: str | None, positive: list[str] | None) -> str:
    names = " and ".join(columns)
    if positive:
        return f"the chance that {names} is {' or '.join(map(repr, positive))}"
    kinds = {"regression": "value", "multiclass": "class"}
    return f"the {kinds.get(task or '', 'chance')} of {names}"


def describe_progress(status: Mapping[str, Any]) -> str:
    records = status.get("records", {})
    if not records.get("total"):
        return str(status.get("activity", "starting"))
    done = records["trained"] + records.get("skipped", 0)
    parts = [f"epoch {status['epoch']}/{status['epochs']}", f"{done / records['total']:.0%}"]
    if "loss" in status:
        parts.append(f"loss {status['loss']:.4g}")
    if evaluations := status.get("evaluations"):
        parts.append(_held_out(evaluations[-1]))
    return "  ".join(parts)


def describe_result(status: Mapping[str, Any]) -> str:
    """Of the model that is kept, which after early stopping is not the last."""
    evaluations = status.get("evaluations")
    if not evaluations:
        return f"Trained to epoch {status['epoch']}"
    best = (one for one in evaluations if one["modelVersion"] == status.get("bestModelVersion"))
    kept = next(best, evaluations[-1])
    return f"Trained to epoch {kept['epoch']}: {_held_out(kept)} on {kept['records']:,} records"


def _held_out(evaluation: Mapping[str, Any]) -> str:
    figures = []
    for head, metrics in (evaluation.get("heads") or {"": evaluation.get("metrics", {})}).items():
        leading = (name for kind in _LEADING_METRICS for name in metrics if name.startswith(kind))
        if name := next(leading, None):
            figures.append(f"{head} {name} {metrics[name]:.4g}".lstrip())
    return f"held-out {', '.join(figures) or 'evaluation'}"
