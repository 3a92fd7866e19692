"""A PyTorch model's source is stored with it."""

import importlib
import json
import shutil
import sys
import traceback
from pathlib import Path

import numpy as np
import pytest

import shoal
from shoal.torch import make_model
from tests.e2e.helpers import assert_fails, merged, predictions
from tests.python.pytorch.helpers import BATCH, FEATURES

MODEL = """
import importlib
import torch

from parts import gain

class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.bias = torch.nn.Parameter(torch.zeros(1))
        self.shift = importlib.import_module("by_" + "name").SHIFT

    def forward(self, batch):
        scores = self.bias + gain.GAIN * batch.numerics[:, 0] + self.shift
        if len(batch) != 4:  # Shoal tries the module out on four records.
            from loose.late import finish
            return finish(scores)
        return scores

def build(inputs):
    return Net(), torch.nn.MSELoss()
"""
FILES = {
    "model.py": MODEL,
    "by_name.py": "SHIFT = 0.5",
    "parts/__init__.py": "",
    "parts/gain.py": "from .base import BASE\nGAIN = 2 * BASE",
    "parts/base.py": "BASE = 1",
    "loose/late.py": "def finish(scores):\n    return -scores",
    "unused.py": "",
}
SCORES = [-2.5, -6.5]  # Of BATCH.


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def make(folder, source=(), name="model.py:build"):
    entry = shoal.EntryPoint(name, folder=str(folder), source=source)
    return make_model(
        shoal.ModelSettings(ids=FEATURES, numeric_names=["a", "b"], entry_point=entry)
    )


def zeros():
    return shoal.Parameters([], np.zeros(1, np.float32), [], {})


def scores_of(model):
    return model.score(BATCH, zeros()).tolist()


@pytest.mark.parametrize("name", ["model.py:build", "model:build"])
def test_what_is_imported_in_any_way_is_stored_and_nothing_else(tmp_path, name):
    folder = write(tmp_path / "code", FILES)
    source = make(folder, name=name).declare().source
    stored = {str(Path(file.path).relative_to(folder)) for file in source}
    assert stored == {*FILES, "loose"} - {"unused.py"}

    # Another path makes it a source that this process has yet to run.
    shutil.rmtree(folder)
    moved = [shoal.SourceFile(file.module, "/gone" + file.path, file.text) for file in source]
    model = make(folder, moved, name)
    assert scores_of(model) == SCORES
    assert model.differentiate(BATCH, zeros(), 1, zeros()) == 3.5**2 + 6.5**2


def test_models_and_their_program_may_have_modules_of_one_name(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(write(tmp_path / "program", {"by_name.py": "SHIFT = 100"}))
    monkeypatch.delitem(sys.modules, "by_name", raising=False)
    first = write(tmp_path / "first", FILES)
    second = write(tmp_path / "second", FILES | {"loose/late.py": "finish = abs"})
    sources = [make(folder).declare().source for folder in (first, second)]
    own = importlib.import_module("by_name")
    try:
        models = [make(tmp_path, source) for source in sources]
        assert [scores_of(model) for model in 2 * models] == 2 * [SCORES, [2.5, 6.5]]
        assert sys.modules["by_name"] is own and own.SHIFT == 100
        assert "parts" not in sys.modules
    finally:
        del sys.modules["by_name"]


def test_without_a_stored_source_the_files_are_read_as_they_now_are(tmp_path):
    before = make(write(tmp_path, FILES))
    after = make(write(tmp_path, {"parts/base.py": "BASE = 0"}))
    assert (scores_of(before), scores_of(after)) == (SCORES, [-0.5, -0.5])


def test_a_folder_that_the_code_adds_is_local_but_not_what_pip_put_there(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    opening = f"import sys\nsys.path.append({str(tmp_path / 'more')!r})\nimport ours, pips\n"
    write(tmp_path / "more", {"ours.py": "", "pips.py": "", "pips-1.dist-info/RECORD": "pips.py,,"})
    model = make(write(tmp_path / "code", FILES | {"model.py": opening + MODEL}))
    del sys.modules["pips"]
    assert {"ours", "pips"} & {file.module for file in model.declare().source} == {"ours"}


def test_a_traceback_shows_the_stored_line(tmp_path):
    write(tmp_path, FILES | {"loose/late.py": "def finish(scores):\n    return 1 / 0  # Stored."})
    source = make(tmp_path).declare().source
    write(tmp_path, {"loose/late.py": "# Edited.\n# Edited."})
    with pytest.raises(ZeroDivisionError) as caught:
        scores_of(make(tmp_path, source))
    assert "# Stored." in "".join(traceback.format_exception(caught.value))


def fail_after_a_checkpoint(work, **changes):
    data = work.write("data.csv", "x,label\n" + "".join(f"{i % 3},1\n" for i in range(50)))
    spec = {
        "data": {
            "train": ["data.csv"],
            "label": {"columns": ["label"]},
            "features": [{"type": "numeric", "columns": ["x"], "transform": "none"}],
        },
        "model": {
            "type": "torch",
            "task": "regression",
            "torch": {"entrypoint": "code/model.py:build"},
        },
        "training": {"batchSize": 8},
        "worker": {"replicas": 1},
        "ps": {"partitions": 8},
    }
    # Only the epoch's last batch has two records, so there is a checkpoint by then.
    fragile = "def finish(scores):\n    assert len(scores) > 2, 'too few'\n    return -scores"
    code = write(work.folder / "code", FILES | {"loose/late.py": fragile})
    spec = merged(spec, changes)
    assert_fails(work.attempt(spec), 1, "ModelError", "too few")
    return spec, code, data


def first_sources_predictions(saved):
    [bias] = saved.weights("bias")
    return pytest.approx([-(bias + 2 * (i % 3) + 0.5) for i in range(50)], abs=1e-5)


def test_the_best_model_keeps_the_source_that_it_was_evaluated_with(work):
    training = {"evalEverySteps": 3, "earlyStopping": {}}
    spec, code, data = fail_after_a_checkpoint(work, data={"eval": ["data.csv"]}, training=training)
    write(code, FILES | {"parts/base.py": "BASE = 50"})
    assert work.train(spec)["bestModelVersion"] < 7
    best = shoal.load(work.output)
    assert best.predict(data).tolist() == first_sources_predictions(best)
    assert shoal.load(work.output, "latest").predict(data).min() < -100


def test_a_job_takes_up_mended_source_until_it_has_finished(work):
    spec, code, data = fail_after_a_checkpoint(work)
    write(code, FILES)
    done = work.attempt(spec)
    assert done.returncode == 0 and "source has changed" in done.stderr, done.stderr
    wanted = first_sources_predictions(shoal.load(work.output))

    write(code, {"parts/base.py": "BASE = 50"})
    assert work.attempt(spec).returncode == 0
    assert [float(row["prediction"]) for row in predictions(work.output, data)] == wanted

    shutil.rmtree(code)
    assert shoal.load(work.output).predict(data).tolist() == wanted
    longer = work.attempt(merged(spec, {"training": {"epochs": 2}}), "--json")
    assert json.loads(longer.stdout)["phase"] == "Succeeded"
