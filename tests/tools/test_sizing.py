import subprocess
import sys

import pytest

from tools import sizing
from tools.job import ROOT


def run(*arguments):
    command = [sys.executable, "-m", "tools.sizing", *arguments]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


def test_the_manuals_example_prints_what_the_manual_shows():
    example = (ROOT / "docs/sizing.md").read_text().split("$ python3 -m tools.sizing ")[1]
    arguments, shown = example.split("```")[0].split("\n", 1)
    assert run(*arguments.split()).stdout == shown


def test_a_plan_has_the_fewest_ps_that_hold_the_model():
    load, machines = sizing.Workload(rows=1e9), sizing.Machines(ps_gib=16)
    found = sizing.plan(load, machines, 1000)
    assert found.ps * 16 * sizing.GIB > 1e9 * 144
    assert sizing.plan_with(found.ps - 1, load, machines, 1000).ps_bytes > 16 * sizing.GIB


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["1e9"], "Raise --batch-size"),
        (["nan"], "samples_per_second: must be more than 0"),
        (["1", "--batch-size=0"], "--batch-size: must be more than 0"),
    ],
)
def test_what_cannot_be_planned_says_why(arguments, complaint):
    done = run(*arguments)
    assert done.returncode != 0
    assert complaint in done.stderr


def test_two_copies_take_two_ps_and_nearly_twice_the_memory():
    machines = sizing.Machines(ps_gib=16)
    assert sizing.plan(sizing.Workload(copies=2), machines, 1000).ps == 2
    one, two = (sizing.plan(sizing.Workload(rows=1e9, copies=n), machines, 1000) for n in (1, 2))
    assert two.ps / one.ps == pytest.approx(1.9, abs=0.1)
