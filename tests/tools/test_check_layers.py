import shutil

import pytest

from tools.check_layers import ABOVE_ROLES, ROLES, forbidden_includes, import_cycles, imported_tests
from tools.job import ROOT


@pytest.mark.parametrize(
    ("path", "line", "phrase"),
    [
        ("ps/host.cc", '#include "master/coordinator.h"', "does not declare"),
        ("lib/store/table.h", '#include "lib/net/rpc.h"', "does not declare"),
        ("lib/base/log.cc", "#include <grpcpp/server.h>", "only lib/net may"),
        ("lib/base/CMakeLists.txt", "shoal_library(x USES worker)", "only cli/ and sdk/ may"),
        ("include/shoal/client.h", '#include "lib/base/log.h"', "not installed"),
    ],
)
def test_a_forbidden_dependency_is_found(tmp_path, path, line, phrase):
    for folder in ("include", "lib", *ROLES, *ABOVE_ROLES):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    assert not list(forbidden_includes(tmp_path))
    with (tmp_path / path).open("a") as file:
        file.write(line + "\n")
    [violation] = forbidden_includes(tmp_path)
    assert path in violation
    assert phrase in violation


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


@pytest.mark.parametrize(
    "closing",
    [
        "import shoal",
        "from shoal import A",
        "from shoal import a",
        "def f():\n    from shoal.a import A",
        "if TYPE_CHECKING:\n    import shoal.a",
    ],
)
def test_an_import_cycle_is_found(tmp_path, closing):
    package = {
        "__init__.py": "from shoal.a import A",
        "a.py": "from shoal.inner import b",
        "inner/b.py": "from shoal import _native",
        "_native/__init__.pyi": "from shoal.a import A",
    }
    write(tmp_path / "python/shoal", package)
    assert not list(import_cycles(tmp_path))

    write(tmp_path / "python/shoal", {"inner/b.py": closing})
    [cycle] = import_cycles(tmp_path)
    assert "shoal.a -> shoal.inner.b" in cycle


@pytest.mark.parametrize(
    "line",
    ["from tests.a.test_a import f", "from tests.a import test_a", "import tests.a.conftest"],
)
def test_an_import_of_a_test_module_is_found(tmp_path, line):
    modules = dict.fromkeys(["a/test_a.py", "a/conftest.py", "a/helpers.py"], "")
    write(tmp_path / "tests", modules | {"test_b.py": "from tests.a.helpers import f"})
    assert not list(imported_tests(tmp_path))

    write(tmp_path / "tests", {"test_b.py": line})
    [violation] = imported_tests(tmp_path)
    assert violation.startswith("tests.test_b imports tests.a.")
