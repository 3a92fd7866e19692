"""`shoal completion`, with Tab pressed in real shells."""

import os
import pty
import re
import subprocess

import pytest

from tests.e2e.helpers import assert_fails, attempt
from tests.e2e.monitoring import running
from tools.job import SHOAL, shoal

# What is typed, and what Tab makes of it.
CASES = {
    "sta": "status",
    "--log-format json sca": "--log-format json scale",
    "status x --wa": "status x --watch",
    "export x --format o": "export x --format onnx",
    "export x --format=sa": "export x --format=safetensors",
    "completion z": "completion zsh",
    "run man": "run manifest.yaml",
    "run x --output man": "run x --output manifest.yaml",
    "scale x --wa": "scale x --wa",
}
SHELLS = {
    "bash": (["--norc", "--noprofile"], ""),
    "zsh": (["--no-rcs"], "autoload -U compinit; compinit -uD;"),
}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab(work, shell):
    options, prelude = SHELLS[shell]
    work.write("manifest.yaml", "")
    ours, theirs = pty.openpty()
    env = {"PATH": os.environ["PATH"], "HOME": str(work.folder), "TERM": "xterm"}
    terminal = work.enter_context(os.fdopen(ours, "r+b", buffering=0))
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    work.enter_context(
        running("setsid", "--ctty", shell, *options, cwd=work.folder, env=env, **streams)
    )
    os.close(theirs)

    def run(line):
        """Types a command, which here only says its arguments, and waits for the next prompt."""
        terminal.write(line.encode() + b"\n")
        shown = b""
        while not (said := re.search(rb"said<([^$]*?)>.*ready>", shown, re.S)):
            shown += terminal.read(4096)
        return said[1].decode()

    stand_in = """shoal() { echo "said<$*>"; }; PS1=ready'>'"""
    run(f"{prelude} source <({SHOAL} completion {shell}); {stand_in}; shoal")
    assert {typed: run(f"shoal {typed}\t") for typed in CASES} == CASES


def test_fish(work):
    work.write("manifest.yaml", "")
    script = shoal("completion", "fish")
    for typed, completed in CASES.items():
        command = ["fish", "--no-config", "-c", f"{script}\ncomplete -C 'shoal {typed}'"]
        env = {"PATH": os.environ["PATH"], "HOME": str(work.folder)}
        offered = subprocess.check_output(command, cwd=work.folder, env=env, text=True).split()
        assert offered[:1] == ([] if typed == completed else completed.split()[-1:])


def test_another_shell_is_refused():
    assert_fails(attempt("completion", "csh"), 2, "bash,zsh,fish")
