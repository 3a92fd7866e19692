"""Runs clang-tidy on each unit of a build, except those that have passed exactly as they are.

usage: tidy.py BUILD [PATH...]

With paths, it checks only the units that have a source at or below one of them.
"""

from __future__ import annotations

import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TIDY = "clang-tidy-22"
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "shoal/tidy"


@dataclass(frozen=True)
class Unit:
    """One run of the compiler. Its paths are relative, so that all checkouts share the cache."""

    file: str
    flags: list[str]
    sources: list[str]  # Those of a folder that `file` includes, or else `file` itself.

    def size(self) -> int:
        return sum((ROOT / source).stat().st_size for source in self.sources)


def flags_of(command: str) -> list[str]:
    """The compiler's flags without files, and without GCC's precompiled header."""
    words = shlex.split(re.sub(r" -Winvalid-pch -include \S+| -o \S+ -c \S+", "", command))
    return [word.replace(str(ROOT), ".") for word in words[1:]]


def units_of(build: Path) -> Iterator[Unit]:
    """All but generated code."""
    for entry in json.loads((build / "compile_commands.json").read_text()):
        path = Path(entry["file"])
        file, flags = str(path.relative_to(ROOT)), flags_of(entry["command"])
        if path.is_relative_to(build / "units"):
            yield Unit(file, flags, re.findall(r"^#include <(.+?)>", path.read_text(), re.M))
        elif not path.is_relative_to(build):
            yield Unit(file, flags, [file])


def left_out(units: list[Unit]) -> list[str]:
    """Tracked sources that no unit has. Those named *_absent.cc are for builds without Arrow."""
    listing = ["git", "ls-files", "*.cc", ":!*_absent.cc"]
    tracked = subprocess.check_output(listing, cwd=ROOT, text=True).splitlines()
    return sorted(set(tracked).difference(*(unit.sources for unit in units)))


@functools.cache
def digest(path: str) -> bytes:
    return hashlib.sha256((ROOT / path).read_bytes()).digest()


def fingerprint(unit: Unit, version: str) -> str:
    rule = subprocess.check_output(["g++", "-M", *unit.flags, unit.file], cwd=ROOT, text=True)
    inputs = [".clang-tidy", *rule.replace("\\\n", " ").split()[1:]]
    described = repr((version, unit)).encode()
    return hashlib.sha256(described + b"".join(map(digest, inputs))).hexdigest()


def check(unit: Unit, version: str) -> bool:
    stamp = PASSED / fingerprint(unit, version)
    if not stamp.exists():
        command = [TIDY, "--quiet", "--config-file=.clang-tidy", unit.file, "--", *unit.flags]
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
        if done.returncode != 0:
            print(f"{unit.file}:\n{done.stdout or done.stderr}", flush=True)
            return False
        stamp.touch()
    return True


def main(build: str, *paths: str) -> int:
    # The largest go first, so that no core is left to work alone at the end.
    units = sorted(units_of(Path(build).resolve()), key=Unit.size, reverse=True)
    missing = [] if paths else left_out(units)
    for source in missing:
        print(f"{source} is in no unit of {build}, so nothing compiles or checks it")
    if paths:
        units = [
            unit
            for unit in units
            if any(Path(source).is_relative_to(path) for source in unit.sources for path in paths)
        ]
    version = subprocess.check_output([TIDY, "--version"], text=True).splitlines()[0]
    PASSED.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda unit: check(unit, version), units))
    print(f"clang-tidy: {sum(results)} of {len(results)} units are clean")
    return 0 if results and all(results) and not missing else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
