import shutil

import pytest

from tools.check_layers import ABOVE_ROLES, ROLES, violations
from tools.job import ROOT


@pytest.mark.parametrize(
    ("path", "line", "phrase"),
    [
        ("ps/host.cc", '#include "master/stage.h"', "does not declare"),
        ("lib/store/table.h", '#include "lib/net/rpc.h"', "does not declare"),
        ("lib/base/log.cc", "#include <grpcpp/server.h>", "only lib/net may"),
        ("lib/base/CMakeLists.txt", "shoal_library(x USES worker)", "only cli/ and sdk/ may"),
        ("include/shoal/client.h", '#include "lib/base/log.h"', "not installed"),
    ],
)
def test_a_forbidden_dependency_is_found(tmp_path, path, line, phrase):
    for folder in ("include", "lib", *ROLES, *ABOVE_ROLES):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    assert not list(violations(tmp_path))
    with (tmp_path / path).open("a") as file:
        file.write(line + "\n")
    [violation] = violations(tmp_path)
    assert path in violation
    assert phrase in violation
