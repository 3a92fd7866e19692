"""Completes what a user has said of a job with what `shoal init` infers.

init is told of the overrides that bear on its trials, so that what it tunes is the model that will
be trained. It makes every guess, and this only asks and merges.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, TypeAlias

from shoal._errors import InvalidError
from shoal._init import Draft, init

Spec: TypeAlias = dict[str, Any]

# init cannot try these types, so it tunes one that is like them.
_STAND_INS = {"din": "mlp", "mmoe": "mlp", "torch": "mlp", "custom": "mlp"}
_OWN_CODE = ("torch", "custom")
_IMPLIED_TYPES = {
    **dict.fromkeys(["crossLayers", "crossRank"], "dcnV2"),
    **dict.fromkeys(["embeddingDim", "hidden", "dropout", "layerNorm", "tables"], "wideDeep"),
}


def with_labels(given: Spec, labels: Sequence[str]) -> Spec:
    """One label is the data's, and several are a head each."""
    if not labels:
        return given
    if len(set(labels)) < len(labels):
        raise InvalidError("label must name columns of the table, each once, and not hold values")
    for field in ("data.label.columns", "model.heads"):
        if _at(given, field):
            raise InvalidError(f"label cannot go with {field}; give one of them")
    if _is_retrieval(given):
        raise InvalidError("retrieval has no label; name the item's column in model.candidate")
    if len(labels) == 1:
        return merged(given, {"data": {"label": {"columns": [*labels]}}})
    heads = [{"name": re.sub(r"\W", "_", one, flags=re.A)[:60], "label": one} for one in labels]
    return merged(given, {"model": {"heads": heads}})


def infer(
    paths: Sequence[str], given: Spec, features: Sequence[str], ignore: Sequence[str]
) -> Draft:
    """If there are any `features`, they are the only columns to learn from."""
    targets = _targets(given)
    roles = [*(target["label"] for target in targets), _at(given, "data.weightColumn")]
    options = {
        "use": _columns_listed(given) or features,
        "ignore": [*ignore, *filter(None, roles)],
        "columns": _at(given, "data.columns"),
        "format": _at(given, "data.format"),
        "separator": _at(given, "data.separator"),
        "decimal-mark": _at(given, "data.decimalMark"),
        "encoding": _at(given, "data.encoding"),
    }

    def ask(target: Spec, model: str | None) -> Draft:
        # With `positive` a binary label may have any number of values, which init would refuse.
        task = None if target.get("positive") else target.get("task")
        return init(paths, {**options, "label": target["label"], "task": task, "model": model})

    draft = ask(targets[0], _type_to_try(given))
    inferred = draft.manifest["spec"]
    if _at(given, "model.heads"):
        specs = [inferred, *(ask(head, "linear").manifest["spec"] for head in targets[1:])]
        heads = [_head(head, spec) for head, spec in zip(targets, specs, strict=True)]
        given = merged(given, {"model": {"heads": heads}})
    spec = _without_none(merged(merged(inferred, _overruled(inferred, given)), given))
    return Draft({**draft.manifest, "spec": spec}, draft.notes)


def merged(spec: Spec, changes: Spec) -> Spec:
    """Dicts are merged, and anything else replaces what was there."""
    result = dict(spec)
    for field, value in changes.items():
        if isinstance(value, dict):
            result[field] = merged(result.get(field) or {}, value)
        else:
            result[field] = value
    return result


def _without_none(spec: Spec) -> Spec:
    """A torch model's `args` are its own business."""
    return {
        field: _without_none(value) if isinstance(value, dict) and field != "args" else value
        for field, value in spec.items()
        if value is not None
    }


def _at(spec: Spec, path: str) -> Any:
    found: Any = spec
    for field in path.split("."):
        found = (found or {}).get(field)
    return found


def _is_retrieval(given: Spec) -> bool:
    return bool(_at(given, "model.type") == "twoTower" or _at(given, "model.task") == "retrieval")


def _type_to_try(given: Spec) -> str | None:
    """None lets init choose. It may choose `linear`, which would make layers' settings useless."""
    if _is_retrieval(given):
        return "twoTower"
    if named := _at(given, "model.type"):
        return _STAND_INS.get(named) or str(named)
    implied = (kind for field, kind in _IMPLIED_TYPES.items() if _at(given, f"model.{field}"))
    return next(implied, None)


def _columns_listed(given: Spec) -> list[str]:
    """Those to learn from, if the fields settle that."""
    if features := _at(given, "data.features"):
        return [name for feature in features for name in feature["columns"]]
    query = _at(given, "model.query")
    return [*query, *(_at(given, "model.candidate") or ())] if query else []


def _targets(given: Spec) -> list[Spec]:
    """The columns to predict, each described as a head is. The first decides the trials."""
    if heads := _at(given, "model.heads"):
        return list(heads)
    if _is_retrieval(given):
        if not _at(given, "model.candidate"):
            raise InvalidError("model.candidate must name the column of the items to retrieve")
        return [{"label": _at(given, "model.candidate")[0]}]
    columns = _at(given, "data.label.columns") or [None]  # libsvm and libffm name none.
    task = _at(given, "model.task")
    if task is None and _at(given, "model.classes"):
        task = "multiclass"
    elif task is None and len(columns) > 1:
        task = "regression"
    positive = _at(given, "data.label.positive")
    return [{"label": column, "task": task, "positive": positive} for column in columns]


def _head(given: Spec, inferred: Spec) -> Spec:
    """`inferred` is a job that has the head's label for its only one."""
    guesses = {
        "task": _at(inferred, "model.task"),
        "positive": _at(inferred, "data.label.positive"),
    }
    return _without_none(given if given.get("positive") else guesses | _without_none(given))


def _overruled(inferred: Spec, given: Spec) -> Spec:
    """Changes to the inferred fields that the given ones would contradict. None removes one."""
    data: Spec = {}
    model: Spec = {}
    training: Spec = {}
    if _at(given, "model.heads"):
        data["label"] = model["task"] = None
    if _at(given, "data.label.positive"):
        model["task"] = "binary"
    if _at(given, "model.type") in _OWN_CODE:
        model["hidden"] = model["embeddingDim"] = training["optimizer"] = None
    # The rates were tuned for Adagrad on a summed loss.
    is_adagrad = _at(given, "training.optimizer.type") in (None, "adagrad")
    if not is_adagrad or _at(given, "training.lossReduction") == "mean":
        training["optimizer"] = None
    has_own_holdout = _at(given, "data.eval") or _at(given, "data.holdout")
    if has_own_holdout:
        data["evalFraction"] = None
    holds_none_out = _removes(given, "data", "evalFraction") and not has_own_holdout
    if _at(inferred, "training.earlyStopping") and (
        holds_none_out or _removes(given, "training", "earlyStopping")
    ):
        # init allows twice the epochs that its trial needed, for early stopping to choose among.
        training |= {"earlyStopping": None, "epochs": inferred["training"]["epochs"] // 2}
    changes = {"data": data, "model": model, "training": training}
    # Its few partitions would bound the number of ps.
    return {**changes, "ps": None} if given.get("ps") else changes


def _removes(given: Spec, section: str, field: str) -> bool:
    fields = given.get(section) or {}
    return field in fields and fields[field] is None
