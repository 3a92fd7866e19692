"""Shows that the tests have teeth: takes out each rule of docs/design.md, and expects a failure."""

from __future__ import annotations

import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
COPY = ROOT / "build/mutants"


@dataclass(frozen=True)
class Mutant:
    rule: str
    path: str
    original: str
    broken: str


MUTANTS = (
    Mutant(
        "1: an epoch ends by the live ledgers, not by the snapshots' own",
        "master/coordinator_commits.cc",
        "= std::move(checkpoint);",
        "= std::move(checkpoint); next.mutable_checkpoint()->set_version(shown_version_);"
        "*next.mutable_checkpoint()->mutable_ledger() = shown_ledger_;",
    ),
    Mutant(
        "2: a ps ignores ownership numbers",
        "ps/host.h",
        "held.ownership == ownership &&",
        "ownership != 0 &&",
    ),
    Mutant(
        "2: a new number does not thaw a partition",
        "ps/host.cc",
        "held.state = Reported::SERVING;\n    held.partition->Unpin();",
        "held.partition->Unpin();",
    ),
    Mutant(
        "3: a sync job restores only what it lost",
        "master/placement.cc",
        "if (rolls_back) {",
        "if (false) {",
    ),
    Mutant(
        "4: staged lanes stay behind",
        "lib/store/partition.cc",
        "kind == SnapshotKind::kMove",
        "false",
    ),
    Mutant(
        "5: an increment builds on any parent",
        "ps/host.cc",
        " || parent->second != held.last_snapshot",
        "",
    ),
    Mutant(
        "6: steps do not wait for pins",
        "master/coordinator.cc",
        "!save_ || save_->AllPinned(members_.ps())",
        "true",
    ),
    Mutant(
        "7: a manifest may replace another",
        "lib/checkpoint/record_file.cc",
        "IfExists::kFail",
        "IfExists::kReplace",
    ),
)


def run(*command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, cwd=COPY, capture_output=True, text=True)


def failing_tests() -> list[str]:
    built = run("cmake", "--build", "--preset", "release", "--target", "shoal_tests", "shoal_sim")
    if built.returncode != 0:
        sys.exit(built.stdout)
    scripted = run("build/release/shoal_tests")
    failures = sorted(set(re.findall(r"\[  FAILED  \] (\w+\.\w+)", scripted.stdout)))
    if scripted.returncode < 0:
        failures.append("the unit tests crash")
    simulated = run("build/release/shoal_sim", "--seeds", "2000")
    return failures + [
        f"simulator, seed {seed}" for seed in re.findall(r"--first (\d+)", simulated.stdout)
    ]


def main() -> int:
    for name in subprocess.check_output(["git", "ls-files"], cwd=ROOT, text=True).splitlines():
        (COPY / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, COPY / name)
    run("cmake", "--preset", "release").check_returncode()
    if failures := failing_tests():
        sys.exit(f"These fail with no rule taken out: {failures}")

    survivors = 0
    for mutant in MUTANTS:
        source = (ROOT / mutant.path).read_text()
        if source.count(mutant.original) != 1:
            sys.exit(f"{mutant.path} no longer has exactly one {mutant.original!r}")
        (COPY / mutant.path).write_text(source.replace(mutant.original, mutant.broken))
        failures = failing_tests()
        (COPY / mutant.path).write_text(source)
        print(f"rule {mutant.rule}", *(failures or ["NOTHING FAILS"]), sep="\n    ", flush=True)
        survivors += not failures
    return survivors


if __name__ == "__main__":
    sys.exit(main())
