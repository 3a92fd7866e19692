"""`shoal serve` as Triton's client of the Open Inference Protocol sees it."""

import json

import numpy as np
import pytest
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from tests.e2e.serving import Server, values_of
from tests.e2e.trained import trained


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return trained("deepfm-multiclass-all", tmp_path_factory)


@pytest.fixture(scope="module")
def server(model):
    with Server(model.output, "--name=shop") as started:
        yield started.ready()


@pytest.fixture
def client(server):
    with triton.InferenceServerClient(f"127.0.0.1:{server.port}") as made:
        yield made


def tensor(name, values, binary=True):
    made = triton.InferInput(name, values.shape, np_to_triton_dtype(values.dtype))
    return made.set_data_from_numpy(values, binary_data=binary)


def padded(lists, filling):
    longest = max(map(len, lists))
    return [one + [filling] * (longest - len(one)) for one in lists]


def test_it_describes_itself(server, client):
    version = str(server.get("/v1/model")["modelVersion"])
    assert client.is_server_live() and client.is_server_ready()
    assert client.is_model_ready("shop") and client.is_model_ready("shop", version)
    assert not client.is_model_ready("other") and not client.is_model_ready("shop", "0")
    assert client.get_server_metadata()["name"] == "shoal"
    about = client.get_model_metadata("shop")
    inputs = {one["name"]: (one["datatype"], one["shape"]) for one in about["inputs"]}
    assert list(inputs) == server.get("/v1/model")["columns"]
    assert [inputs[name] for name in ("age", "item", "tags")] == [
        ("FP64", [-1, 1]),
        ("BYTES", [-1, 1]),
        ("BYTES", [-1, -1]),
    ]
    assert about["outputs"] == [{"name": "predictions", "datatype": "FP32", "shape": [-1, 3]}]


@pytest.mark.parametrize("binary", [True, False], ids=["bytes", "json"])
def test_it_predicts_as_the_other_route_does(model, server, client, binary):
    # JSON has no NaN.
    numbers = ("age", "debt", "share")
    records = [
        r for r in model.records if r["tags"] and (binary or None not in map(r.get, numbers))
    ]

    def column(name):
        return [record[name] for record in records]

    arrays = {name: np.array(column(name), float) for name in numbers}
    arrays |= {name: np.array(padded(column(name), ""), object) for name in ("tags", "langs")}
    arrays |= {name: np.array(column(name), object) for name in ("seen", "seconds")}
    arrays["città"] = np.array([[(one or "").encode()] for one in column("città")], object)
    arrays["user.id"] = np.array([user["id"] for user in column("user")], np.uint64)
    arrays["item"] = np.array(column("item"), np.int32)
    inputs = [tensor(name, values, binary) for name, values in arrays.items()]
    result = client.infer("shop", inputs, request_id='a "b"')
    assert result.get_response()["id"] == 'a "b"'
    wanted = np.array(values_of(server.predict(records)), np.float32)
    assert len(wanted) > 50
    np.testing.assert_array_equal(result.as_numpy("predictions"), wanted)


def test_libsvm_has_lists_however_short(tmp_path_factory):
    with Server(trained("fm-binary-libsvm", tmp_path_factory).output) as server:
        wanted = values_of(server.ready().predict([{"index": [3]}, {"index": [4]}]))
        index = {"name": "index", "datatype": "INT64", "shape": [2, 1], "data": [[3], [4]]}
        name = server.get("/v1/model")["name"]
        [output] = server.post(f"/v2/models/{name}/infer", {"inputs": [index]})["outputs"]
    assert output["data"] == [one for [one] in wanted]


def test_a_client_is_told_what_is_wrong(client):
    ages = tensor("age", np.zeros(2))
    for name, inputs, phrase in [
        ("other", [ages], "only the model shop"),
        ("shop", [ages, tensor("item", np.zeros(3))], "has 3 records, and the first input has 2"),
        ("shop", [ages, ages], "twice"),
        ("shop", [tensor("ages", np.zeros(2))], 'did you mean "age"?'),
        ("shop", [tensor("age", np.array([np.inf]))], 'column "age"'),
        ("shop", [tensor("age", np.zeros(2, np.float16))], "its datatype must be"),
        ("shop", [tensor("item", np.ones((2, 3), int))], '"item" is a list'),
        ("shop", [tensor("item", np.ones((2, 2, 2), int))], "its shape must be"),
        ("shop", [tensor("item", np.ones(10_001, int))], "more than 10,000 records"),
    ]:
        with pytest.raises(InferenceServerException) as raised:
            client.infer(name, inputs)
        assert phrase in raised.value.message()


@pytest.mark.parametrize(
    ("changes", "phrase"),
    [
        ({"shape": [3]}, "do not fit its shape"),
        ({"shape": [2, 2**63]}, "do not fit its shape"),
        ({"shape": [-1]}, "its shape must be"),
        ({"data": None}, 'needs "data"'),
        ({"name": 3}, 'needs a "name"'),
        ({"parameters": {"binary_data_size": 16}}, "binary_data_size does not fit"),
    ],
)
def test_a_tensor_that_contradicts_itself_is_refused(server, changes, phrase):
    age = {"name": "age", "datatype": "FP64", "shape": [2], "data": [1, 2]}
    body = json.dumps({"inputs": [age | changes]})
    status, answer = server.call("POST", "/v2/models/shop/infer", body)
    assert status == 400 and phrase in answer["error"]
