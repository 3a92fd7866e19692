"""The notebook, the example that tunes, and their manual, all run as a user would."""

import re
import sys

import nbformat
from nbclient import NotebookClient

import shoal
from tests.e2e.helpers import printed_by
from tests.python.helpers import finished, python
from tools.job import ROOT


def test_the_notebook_runs_and_shows_progress_and_the_report(tmp_path, monkeypatch):
    for variable in ("IPYTHONDIR", "JUPYTER_DATA_DIR"):  # Not the developer's own kernels.
        monkeypatch.setenv(variable, str(tmp_path))
    notebook = nbformat.read(ROOT / "examples/notebook.ipynb", as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    NotebookClient(notebook, startup_timeout=300).execute(cwd=tmp_path)
    [outputs] = (cell.outputs for cell in notebook.cells if "shoal.fit(" in cell.source)
    *printed, result = outputs
    assert {output.name for output in printed} == {"stdout"}
    assert re.search(r"(?s)\rReading.*Trained to epoch", "".join(one.text for one in printed))
    assert "<iframe" in result.data["text/html"]


def test_the_tuned_model_is_saved(tmp_path):
    script = ROOT / "examples/python/tune_with_optuna.py"
    printed = printed_by(sys.executable, script, "--trials=2", cwd=tmp_path)
    best = re.search(r"is (\S+), with \{'embeddingDim': (\d+)", printed)
    assert float(best[1]) < 0.6
    assert shoal.load(tmp_path / "runs/tuned").spec["model"]["embeddingDim"] == int(best[2])


def test_the_manuals_examples_run(tmp_path):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/notebooks.md").read_text(), re.S)
    assert len(examples) > 2
    status, printed = finished(python("\n".join(examples), cwd=tmp_path))
    assert status == 0, printed
