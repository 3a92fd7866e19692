"""Checks that each folder includes only what its CMakeLists.txt declares, and the layering."""

from __future__ import annotations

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


def violations(root: Path) -> Iterator[str]:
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


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path(__file__).resolve().parent.parent)) or 0)
