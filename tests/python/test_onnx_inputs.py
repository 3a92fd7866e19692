"""`shoal.onnx.inputs`, against `shoal predict`."""

import onnxruntime
import pandas as pd
import pyarrow as pa
import pytest

import shoal
import shoal.onnx
from tests.e2e.trained import MODELS, trained
from tools import job


def exported(model, folder):
    job.shoal("export", model.output, "--format=onnx", "--to", folder)
    return onnxruntime.InferenceSession(folder / "model.onnx")


@pytest.mark.parametrize("name", MODELS)
def test_a_table_gives_the_predictions_of_the_command(name, tmp_path, tmp_path_factory):
    model = trained(name, tmp_path_factory)
    session = exported(model, tmp_path)
    arrow = pa.Table.from_pylist(model.records)
    in_slices = pa.concat_tables([arrow.slice(0, 7), arrow.slice(7)])
    for table in (in_slices, pd.DataFrame(model.records).rename(columns=str.upper)):
        model.assert_predicts(session.run(None, shoal.onnx.inputs(tmp_path, table))[0])
    assert len(session.run(None, shoal.onnx.inputs(tmp_path, arrow.slice(0, 0)))[0]) == 0


def test_a_bad_table_is_told_which_column(tmp_path, tmp_path_factory):
    model = trained("fm-binary-all", tmp_path_factory)
    exported(model, tmp_path)
    frame = pd.DataFrame(model.records)
    for table, complaint in (
        (frame.drop(columns="item"), 'no column "item"'),
        (frame.assign(age="old"), 'row 1, column "age": "old" is not a finite number'),
        (frame.assign(seen="1|2", seconds="1"), 'column "seconds": has 1 weight for the 2 ids'),
    ):
        with pytest.raises(shoal.InvalidError, match=complaint):
            shoal.onnx.inputs(tmp_path, table)
