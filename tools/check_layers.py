"""Checks what depends on what.

Each C++ folder includes only what its CMakeLists.txt declares, the Python package has no import
cycle, and nothing imports a test module.
"""

from __future__ import annotations

import ast
import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROLES = ("master", "ps", "worker", "serve", "operator")
ABOVE_ROLES = ("cli", "sdk")

# These are slow to compile, and are to be replaceable.
CONFINED = {"grpc": "lib/net", "boost/": "lib/net", "cpprest/": "lib/net", "CLI/": "cli"}


def declared_uses(folder: Path) -> set[str]:
    found = re.search(r"\bUSES\s+([a-z\s]+)", (folder / "CMakeLists.txt").read_text())
    uses = found[1].split() if found else []
    return {use if use in ROLES + ABOVE_ROLES else f"lib/{use}" for use in uses}


def forbidden_includes(root: Path) -> Iterator[str]:
    for header in sorted((root / "include/shoal").glob("*.h")):
        for path in re.findall(r'^#include "(.+?)"', header.read_text(), re.M):
            if not path.startswith(("shoal/", "absl/status/")):
                yield f"{header.relative_to(root)}: includes {path}, which is not installed"
    for folder in [
        *sorted((root / "lib").iterdir()),
        *(root / name for name in (*ROLES, *ABOVE_ROLES)),
    ]:
        name = folder.relative_to(root).as_posix()
        uses = declared_uses(folder)
        if name not in ABOVE_ROLES:
            for role in sorted(uses.intersection(ROLES + ABOVE_ROLES)):
                yield f"{name}/CMakeLists.txt: uses {role}, which only cli/ and sdk/ may"
        allowed = tuple(f"{other}/" for other in (name, "proto", "absl", "shoal", *uses))
        for source in sorted([*folder.rglob("*.h"), *folder.rglob("*.cc")]):
            place = source.relative_to(root)
            for quote, path in re.findall(r'^#include ([<"])(.+?)[>"]', source.read_text(), re.M):
                if quote == '"' and not path.startswith(allowed):
                    yield f"{place}: includes {path}, which {name}/CMakeLists.txt does not declare"
                for library, home in CONFINED.items():
                    if path.startswith(library) and name != home:
                        yield f"{place}: includes {path}, which only {home} may"


def imports(root: Path, folder: str) -> dict[str, set[str]]:
    """For each module in `root / folder`, those of the others that it imports, wherever it does."""
    paths = {
        ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__"): path
        for path in sorted((root / folder).rglob("*.py*"))
        if path.suffix in (".py", ".pyi")
    }

    def imported_by(path: Path) -> Iterator[str]:
        # A compiled module's stub names the Python classes that it takes, and is never run.
        for node in ast.walk(ast.parse(path.read_text() if path.suffix == ".py" else "")):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                module = node.module or ""  # Ruff forbids relative imports.
                for alias in node.names:
                    yield inner if (inner := f"{module}.{alias.name}") in paths else module

    return {name: set(imported_by(path)) & set(paths) for name, path in paths.items()}


def import_cycles(root: Path) -> Iterator[str]:
    try:
        graphlib.TopologicalSorter(imports(root / "python", "shoal")).prepare()
    except graphlib.CycleError as error:
        yield f"python/shoal has an import cycle: {' -> '.join(reversed(error.args[1]))}"


def imported_tests(root: Path) -> Iterator[str]:
    for name, imported in imports(root, "tests").items():
        for other in sorted(imported):
            if other.rpartition(".")[2].startswith(("test_", "conftest")):
                yield f"{name} imports {other}; move what they share to a support module"


def violations(root: Path) -> list[str]:
    return [*forbidden_includes(root), *import_cycles(root), *imported_tests(root)]


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path(__file__).resolve().parent.parent)) or 0)
