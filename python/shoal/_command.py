"""The `shoal` binary that came with this package."""

from __future__ import annotations

import functools
import os
import sys
from pathlib import Path

from shoal._errors import NotFoundError


@functools.cache
def binary() -> Path:
    package = Path(__file__).resolve().parent
    in_the_checkout = package.parent.parent / "build/release/shoal"
    for path in package / "bin/shoal", in_the_checkout:
        if path.is_file():
            return path.resolve()
    raise NotFoundError(f"the package {package} has lost its command `shoal`; install it again")


def environment() -> dict[str, str]:
    """In it, a torch model and a `python3` in worker.command get the Python that runs this."""
    path = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    return {"SHOAL_PYTHON": sys.executable, **os.environ, "PATH": path}
