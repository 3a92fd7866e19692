"""Runs `shoal init`, and gives its answer and its errors in Python's terms."""

from __future__ import annotations

import json
import re
import subprocess
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from shoal import _command, _native
from shoal._errors import Error, InvalidError, NotFoundError

# What takes the place of each flag that a message may name.
_ARGUMENTS = {
    "--label": "label",
    "--task": "model.task",
    "--use": "features",
    "--ignore": "ignore",
    "--columns": "data.columns",
    "--format": "data.format",
    "--separator": "data.separator",
    "--decimal-mark": "data.decimalMark",
    "--encoding": "data.encoding",
}
_FLAG = re.compile(rf"(?<!\S)({'|'.join(_ARGUMENTS)})\b")
# Those of its comments that tell of a guess which the fields do not show. Long ones are wrapped.
_NOTE = re.compile(r"^ *# ((?:Left out, since|The encoding is a guess).*(?:\n *#   .*)*)", re.M)


class Draft(NamedTuple):
    manifest: dict[str, Any]
    notes: list[str]


def init(paths: Sequence[str], options: Mapping[str, str | Sequence[str] | None]) -> Draft:
    """`options` are by flag. A list repeats its flag, and None leaves it out."""
    flags = [
        f"--{flag}={value}"
        for flag, given in options.items()
        for value in ([given] if isinstance(given, str) else given or ())
    ]
    done = subprocess.run(  # It kills its child at a Ctrl-C.
        [_command.binary(), "init", "--log-format=text", *flags, "--", *paths],
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    if done.returncode != 0:
        raise _error_of(done.returncode, done.stderr.decode(errors="backslashreplace"))
    notes = [re.sub(r"\n *# +", " ", note) for note in _NOTE.findall(done.stdout.decode())]
    return Draft(json.loads(_native.yaml_as_json(done.stdout)), notes)


def _error_of(exit_status: int, log: str) -> Error:
    found = re.search(r"^error: (.*)", log, re.M | re.S)
    if found is None:
        return Error(f"`shoal init` ended with {exit_status}. {log}".strip())
    message = _FLAG.sub(lambda flag: _ARGUMENTS[flag[0]], found[1].strip())
    return (NotFoundError if message.startswith("no file matches") else InvalidError)(message)
