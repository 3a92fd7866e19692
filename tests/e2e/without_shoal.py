"""Predicts from an export by what its model.json says, and with nothing of Shoal's."""

import itertools
import json
import math

import numpy as np
import safetensors.numpy
import xxhash


def key_of(table, *ids):
    key = xxhash.xxh3_64_intdigest(table.encode())
    for one in ids:
        key = xxhash.xxh3_64_intdigest(("" if one is None else str(one)).encode(), seed=key)
    return key - 2**64 * (key >= 2**63)


def cell(record, column):
    for part in column.split("."):
        record = record[part]
    return record


def items(value, feature):
    if isinstance(value, list):
        return value
    if "separator" not in feature:
        return [value]
    return [piece for piece in (value or "").split(feature["separator"]) if piece.strip()]


def bounded(x, scale):
    bounds = scale.get("bounds")
    if bounds and x < bounds["lowFence"]:
        return bounds["lowest"]
    return bounds["highest"] if bounds and x > bounds["highFence"] else x


def read_text(path, variable):
    """Its keys, if it has any, and its values."""
    halves = variable.get("keyBits", 0) // 64
    lines = [line.split(",") for line in path.read_text().splitlines()]
    keys = np.array([line[:halves] for line in lines], np.int64)
    values = np.array([line[halves:] for line in lines], variable["type"])
    return keys.ravel() if halves < 2 else keys, values.reshape(variable["shape"])


class Export:
    def __init__(self, folder):
        self.about = json.loads((folder / "model.json").read_text())
        self.keys, self.values = {}, {}
        if self.about["format"] == "safetensors":
            tensors = safetensors.numpy.load_file(folder / "model.safetensors")
        for variable in self.about.get("variables", []):
            if self.about["format"] == "text":
                keys, values = read_text(folder / variable["file"], variable)
            else:
                keys, values = tensors.get(variable.get("keys")), tensors[variable["tensor"]]
            assert list(values.shape) == variable["shape"]
            self.values[variable["name"]] = values
            if "keyBits" in variable:
                self.keys[variable["name"]] = keys

    def lists(self, record):
        """For each of the ids or fields: its keys, each with its weight."""
        for field in range(self.about.get("fields", 0)):
            given = zip(record["field"], record["index"], record["value"], strict=True)
            yield [(key_of(str(f), index), value) for f, index, value in given if f == field]
        for feature in self.about["ids"]:
            columns = [items(cell(record, column), feature) for column in feature["columns"]]
            keys = [key_of(feature["table"], *ids) for ids in itertools.product(*columns)]
            weights = [1] * len(keys)
            if "weightColumn" in feature:
                weights = map(float, items(record[feature["weightColumn"]], feature))
            yield list(zip(keys, weights, strict=True))

    def numerics(self, record):
        given = [cell(record, numeric["column"]) for numeric in self.about["numerics"]]
        return np.array(given, np.float32)

    def onnx_inputs(self, records):
        lists = [list(self.lists(record)) for record in records]
        longest = max((len(one) for each in lists for one in each), default=0)
        slots = [
            [p for one in each for p in one + [(0, 0)] * (longest - len(one))] for each in lists
        ]
        return {
            "numerics": np.array([self.numerics(record) for record in records]),
            "keys": np.array([[key for key, _ in each] for each in slots], np.int64),
            "weights": np.array([[weight for _, weight in each] for each in slots], np.float32),
        }

    def scaled(self, field, key, value):
        scales = self.about["valueScales"]
        own = [scale for scale in scales["byKey"] if int(scale["key"]) == key]
        if value == 1 and not own:
            return value
        scale = own[0] if own else scales["byField"][field]
        return (bounded(float(np.float32(value)), scale) - scale["center"]) / scale["scale"]

    def features(self, record):
        """Its numbers, and each feature's keys with what their rows are multiplied by."""
        numbers, lists = [], list(self.lists(record))
        if "valueScales" in self.about:
            lists = [[(key, value) for key, value in pairs if value != 0] for pairs in lists]
            present = {key for pairs in lists for key, _ in pairs}
            centred = {int(s["key"]) for s in self.about["valueScales"]["byKey"] if s["center"]}
            lists[0] += [(key, 0) for key in centred - present]
            for field, pairs in enumerate(lists):
                pairs[:] = [(key, self.scaled(field, key, value)) for key, value in pairs]
        for feature, pairs in zip(self.about["ids"], lists, strict=False):
            power = {"sum": 0, "mean": 1, "sqrtn": 0.5}[feature["combiner"]]
            pairs[:] = [(key, weight / len(pairs) ** power) for key, weight in pairs]
        for numeric, x in zip(self.about["numerics"], self.numerics(record).tolist(), strict=True):
            if numeric["transform"] == "bucketize":
                bucket = sum(boundary <= x for boundary in numeric["boundaries"])
                lists.append([] if math.isnan(x) else [(key_of(numeric["table"], bucket), 1)])
                continue
            transformed = {
                "standardize": (bounded(x, numeric) - numeric["mean"]) / numeric["deviation"],
                "log1p": math.copysign(math.log1p(abs(x)), x),
                "none": x,
            }
            numbers.append(0 if math.isnan(x) else transformed[numeric["transform"]])
        return np.array(numbers), lists

    def rows(self, name, pairs):
        keys, values = self.keys[name], self.values[name]
        rows = np.zeros((len(pairs), values.shape[1]))
        for row, (key, weight) in zip(rows, pairs, strict=True):
            at = np.searchsorted(keys, key)
            if at < len(keys) and keys[at] == key:
                row += weight * values[at]
        return rows

    def score(self, record):
        numbers, lists = self.features(record)
        every_key = [pair for one in lists for pair in one]
        terms, w = self.about["scoreIsTheSumOf"], self.values
        score = np.zeros(max(1, len(self.about["outputs"])))
        if "bias" in terms:
            score += w["bias"] if "bias" in w else [w[f"bias/{k}"][0] for k in range(len(score))]
        if "firstOrder" in terms:
            score += self.rows("ids/weights", every_key).sum(axis=0)
        if "numbers" in terms:
            score += numbers @ w["numeric/weights"]
        if "pairs" in terms or "deep" in terms:
            pooled = np.array([self.rows("ids/embeddings", one).sum(axis=0) for one in lists])
            x0 = np.concatenate([pooled.ravel(), numbers])
        if "pairs" in terms:
            e = self.rows("ids/embeddings", every_key) if "fields" in self.about else pooled
            p = (e.sum(axis=0) ** 2 - (e**2).sum(axis=0)) / 2
            score += p @ w["pairs/weights"] if len(score) > 1 else p.sum()
        if "deep" in terms:
            x, layers = x0, len(self.about["model"]["hidden"])
            for layer in range(layers):
                x = np.maximum(x @ w[f"deep/{layer}/weights"] + w[f"deep/{layer}/bias"], 0)
            score += x @ w[f"deep/{layers}/weights"]
        if "cross" in terms:
            x, layer = x0, 0
            while f"cross/{layer}/weights" in w:
                x = x0 * (x @ w[f"cross/{layer}/weights"]) + w[f"cross/{layer}/bias"] + x
                layer += 1
            score += x @ w["cross/output/weights"]
        return score

    def predict(self, records):
        scores = np.array([self.score(record) for record in records])
        if labels := self.about.get("labelScales"):
            return [one["mean"] for one in labels] + scores * [one["scale"] for one in labels]
        if self.about["link"] == "softmax":
            return np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)
        return 1 / (1 + np.exp(-scores)) if self.about["link"] == "sigmoid" else scores
