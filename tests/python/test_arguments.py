"""Ordinary arguments work, and a wrong one is refused by its name, all over the package."""

import gzip
import inspect
import io
import json
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import shoal
import shoal.onnx
from shoal._json import as_json

# Users implement these, or are given them.
NOT_CALLED = {"Evaluation", "Hook", "Model", "Parameters", "Position", "Reader"}
# Their functions check these, as the other tests of those show.
TABLES_AND_ARRAYS = ("Any", "ArrayLike", "DTypeLike")


def entry_points():
    for module in (shoal, shoal.hooks, shoal.onnx):
        for name in sorted(set(module.__all__) - NOT_CALLED):
            member = getattr(module, name)
            if inspect.isfunction(member):
                yield member
            elif inspect.isclass(member) and not issubclass(member, Exception):
                for own, method in vars(member).items():
                    method = getattr(method, "__func__", method)
                    if inspect.isfunction(method) and (own == "__init__" or own[0] != "_"):
                        yield method


def test_every_argument_of_every_entry_point_is_refused_by_its_name():
    tried = 0
    for function in entry_points():
        for name, parameter in inspect.signature(function).parameters.items():
            kind = str(parameter.annotation)
            if name in ("self", "cls") or any(
                one in kind.split(" | ") for one in TABLES_AND_ARRAYS
            ):
                continue
            wrong = object()
            is_variadic = parameter.kind is parameter.VAR_POSITIONAL
            with pytest.raises(shoal.InvalidError, match=f"^{name} must be .*of the type object"):
                function(None, wrong) if is_variadic else function(**{name: wrong})
            tried += 1
    assert tried > 200


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("shoal.load('')", "output must be a path, but is ''"),
        ("shoal.load('out', 1.5)", "checkpoint must be text or a whole number or None, but is 1.5"),
        ("shoal.attach('a\\0b')", "run must be a path"),
        ("shoal.TestCluster(ps=2**40)", "ps must be from .* but is 1099511627776"),
        ("shoal.TestCluster(workers=True)", "workers must be a whole number, but is True"),
        ("shoal.ModelSettings(hidden=[8, -1])", r"hidden\[1\] must be from 0"),
        ("shoal.ModelSettings(hidden={8, 4})", "hidden must be a list, but is of the type set"),
        ("shoal.Optimizer('adam', float('nan'))", "learning_rate must be a number"),
        ("shoal.Table('t', [16])", r"row\[0\] must be of the type Weights, but is 16"),
        ("shoal.Batch(labels=['yes'])", "labels must be numbers"),
        ("shoal.Batch(numerics=[[1], [2, 3]])", "numerics must be an array of numbers"),
        ("shoal.Objective().predict(None)", "scores must be numbers"),
        ("shoal.start({}, overrides={1: 2})", "a key of overrides must be text"),
        ("shoal.start({'data': {'evalFraction': np.nan}})", "spec.data.evalFraction: must be a fi"),
        ("shoal.start({'data': {'train': [pd.DataFrame()]}})", r"spec.data.train\[0\]: .*DataFra"),
        ("shoal.onnx.inputs('absent', {})", "export: cannot read absent/model.json"),
    ],
)
def test_a_wrong_value_is_named(call, message):
    with pytest.raises(shoal.Error, match=message):
        eval(call)


@pytest.mark.parametrize(
    "sequence",
    [
        pd.Index,
        pd.Series,
        pl.Series,
        pa.array,
        np.array,
        tuple,
        iter,
        lambda x: dict.fromkeys(x).keys(),
    ],
)
def test_whatever_has_an_order_is_a_list(sequence):
    assert json.loads(as_json("spec", {"columns": sequence(["a", "b"])})) == {"columns": ["a", "b"]}
    assert shoal.ModelSettings(hidden=sequence([8, 4])).hidden == (8, 4)


def test_numbers_and_dates_are_taken_as_they_come():
    settings = shoal.ModelSettings(numerics=np.int8(3), seed=1e6, bias=np.False_)
    assert repr((settings.numerics, settings.seed, settings.bias)) == "(3, 1000000, False)"
    assert shoal.Batch(labels=pd.Series([1, 0.5], dtype=object)).labels.tolist() == [[1], [0.5]]
    assert as_json("spec", [date(2024, 3, 1), np.float32(0.5)]) == '["2024-03-01", 0.5]'


def test_a_log_is_a_path_or_any_open_file(work, monkeypatch):
    monkeypatch.chdir(work.folder)
    monkeypatch.setenv("HOME", str(work.folder))
    spec, text = work.proof(4), io.StringIO()
    shoal.run(spec, log="~/logs/job.log")
    assert "joined" in (work.folder / "logs/job.log").read_text()
    shoal.run(spec, log=text)
    assert "master" in text.getvalue()
    with gzip.open("log.gz", "wb") as packed:  # Its fileno() is no place for text.
        shoal.run(spec, log=packed)
    assert b"master" in gzip.decompress((work.folder / "log.gz").read_bytes())
    for unusable in (work.folder, packed):
        with pytest.raises(shoal.InvalidError, match=r"^log"):
            shoal.run(spec, log=unusable)
