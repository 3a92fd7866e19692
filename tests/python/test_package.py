"""The package as users get it: installed, typed and documented."""

import ast
import functools
import json
import os
import re
import shutil
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from shoal import _native
from tests.e2e import helpers
from tests.python.helpers import finished, python
from tools.job import ROOT

STUBS = sorted((ROOT / "python/shoal/_native").glob("*.pyi"))
ELSEWHERE = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "SHOAL_PYTHON")}

printed_by = functools.partial(helpers.printed_by, env=ELSEWHERE)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The `bin` of a clean environment. Its wheel came from a git URL, of which nothing is left."""
    folder = tmp_path_factory.mktemp("installed")
    source = folder / "source"
    for name in printed_by("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).is_file():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, source / name)
    author = ("-c", "user.name=test", "-c", "user.email=test@localhost")
    for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Copy"]):
        printed_by("git", *author, *command, cwd=source)
    printed_by(sys.executable, "-m", "venv", "--without-pip", "env", cwd=folder)
    pip = (sys.executable, "-m", "pip", "--python", folder / "env")
    printed_by(*pip, "wheel", "--no-deps", f"git+{source.as_uri()}", cwd=folder)
    shutil.rmtree(source)
    printed_by(
        *pip, "install", "--no-compile", *folder.glob("shoal-*-cp311-abi3-*.whl"), cwd=folder
    )
    return folder / "env/bin"


@pytest.fixture
def manifest(work):
    pq.write_table(pa.table({"id": ["a", "b"], "label": [1, 1]}), work.folder / "ids.parquet")
    return work.manifest(helpers.merged(work.proof(0), {"data": {"train": ["ids.parquet"]}}))


def test_the_installed_command_trains_on_parquet(installed, work, manifest):
    status = printed_by(installed / "shoal", "run", manifest, "--json", cwd=work.folder)
    assert json.loads(status)["records"]["trained"] == 2
    [module] = installed.parent.glob("lib/*/site-packages/shoal/_native*.so")
    for binary in (module.parent / "bin/shoal", module):
        libraries = printed_by("ldd", binary, cwd=work.folder)
        assert str(ROOT) not in libraries
        assert "not found" not in libraries


@pytest.mark.parametrize("imports", ["shoal, pyarrow.parquet", "pyarrow.parquet, shoal"])
def test_the_installed_package_works_beside_pyarrow(installed, work, manifest, imports):
    script = (
        f"import {imports}; model = shoal.load(shoal.run('{manifest}').output);"
        "print(model.predict(pyarrow.parquet.read_table('ids.parquet')))"
    )
    assert printed_by(installed / "python", "-c", script, cwd=work.folder) == "[0.25 0.25]\n"


def test_the_installed_package_is_typed(installed, work):
    script = work.write("typed.py", "import shoal\nreveal_type(shoal.load('out').digest)\n")
    mypy = (sys.executable, "-m", "mypy", "--python-executable", installed / "python")
    assert re.search(r'type is "(builtins\.)?str"', printed_by(*mypy, script, cwd=work.folder))


def declared(body):
    """By name: a function's number of parameters, a class's members, or None."""
    for node in body:
        if isinstance(node, ast.FunctionDef):
            yield node.name, len(node.args.posonlyargs + node.args.args + node.args.kwonlyargs)
        elif isinstance(node, ast.ClassDef):
            yield node.name, dict(declared(node.body))
        elif isinstance(node, ast.AnnAssign) and node.value is None:
            yield node.target.id, None


def bound(scope):
    """The same, where only a docstring has the signature."""
    for name, member in vars(scope).items():
        if name.startswith("_") or isinstance(member, type(_native)):
            continue
        if isinstance(member, type):
            yield name, dict(bound(member))
        elif callable(member):
            yield (
                name,
                len(re.findall(r"\w: |\(self\b", getattr(scope, name).__doc__.splitlines()[0])),
            )
        else:
            yield name, None


@pytest.mark.parametrize("stub", STUBS, ids=lambda p: p.name)
def test_the_stubs_match_the_module(stub):
    module = getattr(_native, stub.stem) if stub.stem != "__init__" else _native
    stubs = dict(declared(ast.parse(stub.read_text()).body))
    for members in stubs.values():
        if isinstance(members, dict):
            members.pop("__init__", None)
    assert dict(bound(module)) == stubs


def test_the_wheel_is_built_with_the_versions_that_are_tested():
    pins = re.findall(r'"(\S+==\S+)"', (ROOT / "pyproject.toml").read_text())
    assert pins
    assert set(pins) <= set((ROOT / "tools/requirements.txt").read_text().split())


def test_importing_it_leaves_the_large_libraries_alone():
    script = (
        "import shoal, sys; print({'torch', 'pandas', 'pyarrow', 'sklearn'} & set(sys.modules))"
    )
    assert finished(python(script)) == (0, "set()\n")


def test_the_manuals_examples_run(tmp_path):
    manual = (ROOT / "docs/python.md").read_text()
    examples = re.findall(r"```python\n(.*?)```", manual, re.S)
    assert len(examples) > 3
    status, printed = finished(python("\n".join(examples), cwd=tmp_path))
    assert status == 0, printed
