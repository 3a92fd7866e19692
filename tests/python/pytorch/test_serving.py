"""`shoal serve` and `shoal export` with a PyTorch model."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import shoal
from tests.e2e.helpers import assert_fails, attempt
from tests.e2e.serving import Server, values_of
from tests.e2e.without_shoal import Export
from tests.python.pytorch.helpers import spec_of_everything, write_records
from tools.job import shoal as command


def test_a_waiting_server_takes_up_a_torch_model_and_its_weights_are_exported(work):
    records = write_records(work, 100)
    with Server(work.output, "--follow") as server, ThreadPoolExecutor(4) as pool:
        server.says("waiting for a model")
        work.train(spec_of_everything())
        saved = shoal.load(work.output)
        expected = saved.predict(work.folder / "records.jsonl")
        assert expected.std() > 0.01
        served = [values_of(one)[0][0] for one in pool.map(server.ready().predict, records)]
        assert served == pytest.approx(expected, abs=1e-5)
        server.process.terminate()
        assert server.process.wait(timeout=30) == 0

    command("export", work.output, "--to", work.folder / "export")
    exported = Export(work.folder / "export")
    np.testing.assert_equal(exported.values, {name: saved.weights(name) for name in saved.shapes})
    assert len(exported.keys) > 1
    np.testing.assert_equal(exported.keys, {name: saved.keys(name) for name in exported.keys})
    assert exported.about["ids"][1]["maxLength"] == 3
    done = attempt("export", work.output, "--format=onnx", "--to", work.folder / "onnx")
    assert_fails(done, 1, "only a built-in model", "torch")
