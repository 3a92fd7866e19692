"""How many of a trained model's ReLUs are on, which decides what its products cost."""

from __future__ import annotations

from pathlib import Path

import onnx
import onnxruntime
import pyarrow.csv

from bench.measure import scratch_folder
from shoal.onnx import inputs
from tools.job import shoal

COLUMNS = ["label", *(f"I{i}" for i in range(1, 14)), *(f"C{i}" for i in range(1, 27))]
RECORDS = 2000


def shares_on(output: Path, clicks: Path) -> list[float]:
    """For each hidden layer, on the first records of a file."""
    table = pyarrow.csv.read_csv(
        clicks,
        pyarrow.csv.ReadOptions(column_names=COLUMNS),
        pyarrow.csv.ParseOptions(delimiter="\t"),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(COLUMNS[14:], "string")),
    )
    with scratch_folder() as folder:
        shoal("export", output, "--to", folder / "export", "--format", "onnx")
        path = folder / "export/model.onnx"
        model = onnx.load(path, load_external_data=False)
        layers = [node.output[0] for node in model.graph.node if node.op_type == "Relu"]
        model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in layers)
        onnx.save(model, path)
        feeds = inputs(path.parent, table.slice(0, RECORDS))
        values = onnxruntime.InferenceSession(path).run(layers, feeds)
    return [float((layer > 0).mean()) for layer in values]
