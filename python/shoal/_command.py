"""The `shoal` binary that came with this package."""

from __future__ import annotations

import functools
import os
import sys
from pathlib import Path

from shoal._errors import NotFoundError


@functools.cache
def binary() -> Path:
    import importlib.metadata  # It is slow to import.

    site = Path(__file__).resolve().parent.parent
    installed = [
        site / file
        for distribution in importlib.metadata.distributions(name="shoal", path=[str(site)])
        for file in distribution.files or ()
        if file.parts[-2:] == ("bin", "shoal")
    ]
    in_a_target_folder = site / "bin/shoal"
    in_the_checkout = site.parent / "build/release/shoal"
    for path in (*installed, in_a_target_folder, in_the_checkout):
        if path.is_file():
            return path.resolve()
    raise NotFoundError(f"the package in {site} has lost its command `shoal`; install it again")


def environment() -> dict[str, str]:
    """In it, a torch model and a `python3` in worker.command get the Python that runs this."""
    path = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    return {"SHOAL_PYTHON": sys.executable, **os.environ, "PATH": path}
