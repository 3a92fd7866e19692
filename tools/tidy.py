"""Runs clang-tidy on every source of a build, except those that have passed exactly as they are."""

from __future__ import annotations

import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TIDY = "clang-tidy-22"
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "shoal/tidy"


def flags_of(command: str) -> list[str]:
    """The compiler's flags without files, and without GCC's precompiled header."""
    words = shlex.split(re.sub(r" -Winvalid-pch -include \S+| -o \S+ -c \S+", "", command))
    return [word.replace(str(ROOT), ".") for word in words[1:]]


@functools.cache
def digest(path: str) -> bytes:
    return hashlib.sha256((ROOT / path).read_bytes()).digest()


def fingerprint(source: str, flags: list[str], version: str) -> str:
    rule = subprocess.check_output(["g++", "-M", *flags, source], cwd=ROOT, text=True)
    configs = [str(folder / ".clang-tidy") for folder in Path(source).parents]
    inputs = [*rule.replace("\\\n", " ").split()[1:], *(c for c in configs if (ROOT / c).exists())]
    described = repr((version, source, flags)).encode()
    return hashlib.sha256(described + b"".join(map(digest, inputs))).hexdigest()


def check(source: str, flags: list[str], version: str) -> bool:
    stamp = PASSED / fingerprint(source, flags, version)
    if not stamp.exists():
        done = subprocess.run(
            [TIDY, "--quiet", source, "--", *flags], cwd=ROOT, capture_output=True, text=True
        )
        if done.returncode != 0:
            print(f"{source}:\n{done.stdout or done.stderr}", flush=True)
            return False
        stamp.touch()
    return True


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    jobs = [
        (str(Path(entry["file"]).relative_to(ROOT)), flags_of(entry["command"]))
        for entry in json.loads((build / "compile_commands.json").read_text())
        if not Path(entry["file"]).is_relative_to(build)
    ]
    version = subprocess.check_output([TIDY, "--version"], text=True).splitlines()[0]
    PASSED.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda job: check(job[0], job[1], version), jobs))
    print(f"clang-tidy: {sum(results)} of {len(results)} sources are clean")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
