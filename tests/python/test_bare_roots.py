"""The wheel, in Debian roots that have nothing but Python. `make try-wheel` runs this."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest

from tests.e2e.helpers import printed_by
from tools.job import ROOT

pytestmark = pytest.mark.soak

PYTHONS = {"bookworm": "3.11", "trixie": "3.13"}
NEIGHBOURS = "grpc, pyarrow.parquet, torch"
TOGETHER = """
import {imports}
from concurrent.futures import ThreadPoolExecutor

server = grpc.server(ThreadPoolExecutor())
echo = {{"Say": grpc.unary_unary_rpc_method_handler(lambda request, _: request)}}
server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("Echo", echo)])
channel = grpc.insecure_channel(f"127.0.0.1:{{server.add_insecure_port('127.0.0.1:0')}}")
server.start()

columns = {{"id": ["a", "b"] * 500, "y": [0, 1] * 500}}
pyarrow.parquet.write_table(pyarrow.table(columns), "t.parquet")
table = pyarrow.parquet.read_table("t.parquet")
predictions = torch.tensor(shoal.fit(table, label="y").predict(table))
with shoal.TestCluster() as cluster, cluster.connect() as client:
    summed = client.all_reduce(torch.ones(2).numpy())
print(bool(predictions[0] < predictions[1]), summed, channel.unary_unary("/Echo/Say")(b"hi"))
"""


@pytest.fixture(scope="module")
def wheel():
    [found] = ROOT.glob("build/dist/shoal-*.whl")
    return found


@pytest.fixture(scope="module", params=PYTHONS)
def in_root(request, wheel):
    """Runs a shell command in the root, with an environment into which the wheel is installed."""
    root = ROOT / "build/roots" / request.param
    if not (root / "usr/bin/python3").exists():
        options = ("--variant=minbase", "--include=python3-venv")
        printed_by("debootstrap", *options, request.param, root, cwd=ROOT)
    for folder in "wheels", "env", "work":
        shutil.rmtree(root / folder, ignore_errors=True)
    shutil.copytree(
        ROOT / "examples", root / "work/examples", ignore=shutil.ignore_patterns("runs", "data")
    )
    # The root needs no network, since its packages are fetched for it.
    target = ("--python-version", PYTHONS[request.param], "--only-binary=:all:")
    download = (sys.executable, "-m", "pip", "download", *target, "--dest", root / "wheels")
    printed_by(*download, f"{wheel}[torch]", "grpcio", "pandas", cwd=ROOT)

    def run(command):
        enter = 'mount -t proc proc proc && mount --rbind /dev dev && exec chroot . "$@"'
        inside = ("env", "-i", "-C", "/work", "PATH=/env/bin:/usr/bin", "sh", "-ec", command)
        return printed_by("unshare", "--mount", "sh", "-c", enter, "sh", *inside, cwd=root)

    run("python3 -m venv /env")
    run("pip install --no-compile --no-index --find-links /wheels shoal[torch] grpcio pandas")
    yield run
    for folder in "wheels", "env":
        shutil.rmtree(root / folder)


def test_auditwheel_agrees_with_its_tag(wheel):
    tag = re.fullmatch(r"shoal-.*-cp311-abi3-(manylinux_2_\d+_x86_64).whl", wheel.name)[1]
    shown = printed_by(Path(sys.executable).with_name("auditwheel"), "show", wheel, cwd=ROOT)
    assert f'consistent with the following platform tag: "{tag}"' in " ".join(shown.split())


def test_the_command_trains_a_built_in_model_and_a_pytorch_one(in_root):
    in_root("shoal generate examples/data --rows 20000")
    for manifest in "clicks.yaml", "torch/deepfm.yaml":
        assert json.loads(in_root(f"shoal run examples/{manifest} --json"))["phase"] == "Succeeded"


def test_the_readmes_first_model_is_trained(in_root):
    first = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.S)[1]
    lines = "".join(f"u{i % 8},{i % 2}\n" for i in range(2000))
    in_root(f"cat > clicks.csv <<'END'\nuser,clicked\n{lines}END")
    auc = "print(model.evaluate('clicks.csv')['metrics']['auc'])"
    assert float(in_root(f"python - <<'END'\n{first}\n{auc}\nEND").split()[-1]) > 0.99


@pytest.mark.parametrize("imports", [f"shoal, {NEIGHBOURS}", f"{NEIGHBOURS}, shoal"])
def test_it_shares_a_process_with_pytorch_pyarrow_and_grpcio(in_root, imports):
    printed = in_root(f"python - <<'END'\n{TOGETHER.format(imports=imports)}\nEND")
    assert printed.endswith("True [array([1., 1.], dtype=float32)] b'hi'\n")
