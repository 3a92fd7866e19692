"""What a million samples cost, beside TensorFlow, PyTorch, Vowpal Wabbit and the bare arithmetic.

A peer that is not here is left out.
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bench import peers, workloads
from bench.chart import bar_chart
from bench.measure import MIB, WORK, measure, print_head, print_row
from bench.peers import Result
from bench.workloads import spec_for
from tools.job import Json

Programs = dict[str, Callable[[], Result]]
Results = dict[str, Result]
LIBRARIES = {"MKL": "torch", "OpenBLAS": "tf", "oneDNN": "onednn"}
SYNC = "Shoal, sync"


def run_shoal(data: Path, model: str, **training: object) -> Result:
    run = measure(spec_for(data, model, training=training), evaluate_on=data / "eval.tsv")
    return Result(run.cpu_seconds, run.wall_seconds, run.peak_bytes(), run.auc)


def programs_for(data: Path, model: str) -> Programs:
    programs: Programs = {"Shoal": partial(run_shoal, data, model)}

    def add(name: str, environment: str, run: Callable[[], Result], possible: bool = True) -> None:
        if possible and peers.is_here(environment):
            programs[name] = run
        else:
            print(f"{name} is not here, and is left out.", file=sys.stderr)

    if model == "linear":
        add("Vowpal Wabbit", "vw", partial(peers.run_vowpal_wabbit, data))
        return programs
    programs[SYNC] = partial(run_shoal, data, model, mode="sync")
    for name, place, script in (
        ("TensorFlow", "tf", "tf_ps.py"),
        ("PyTorch", "torch", "torch_single.py"),
    ):
        add(
            name,
            place,
            partial(peers.run_script, place, script, data, model),
            workloads.PEER_SCRIPTS.exists(),
        )
    for name, place in LIBRARIES.items() if model == "deepfm" else ():
        add(f"products in {name}", place, partial(peers.run_products, place))
    return programs


def best_of(rounds: int, programs: Programs) -> Results:
    """The programs take turns, and each one's cheapest round counts."""
    results = [{name: run() for name, run in programs.items()} for _ in range(rounds)]
    return {name: min((r[name] for r in results), key=lambda r: r.cpu_seconds) for name in programs}


def print_results(model: str, results: Results) -> None:
    for name, r in results.items():
        memory = r.peak_bytes and r.peak_bytes / MIB
        figures = ((r.cpu_seconds, 2), (r.wall_seconds, 1), (memory, 0), (r.auc, 4))
        print_row(model, name, *("" if x is None else f"{x:.{digits}f}" for x, digits in figures))


def memory_per_row() -> float:
    """Against a key, 17 weights and their 17 slots, with a checkpoint nearly always under way."""
    rows = 10_000_000
    data = workloads.spread(rows, rows // workloads.RARE_COLUMNS)
    run = measure(spec_for(data, "fm", training={"epochs": 3}, checkpoint={"everySeconds": 2}))
    return run.peak_bytes("ps") / (rows * (8 + 2 * 17 * 4))


def print_ratios(best: dict[str, Results]) -> None:
    def report(what: str, ratio: float, target: float, is_floor: bool = False) -> None:
        met = ratio >= target if is_floor else ratio <= target
        wanted = f"at {'least' if is_floor else 'most'} {target}"
        print_row(what, f"{ratio:.2f}", wanted, "met" if met else "MISSED")

    print_head("ratio", "measured", "target", "")
    for model, peer, figure, target in (
        ("deepfm", "TensorFlow", "cpu_seconds", 2),
        ("deepfm", "PyTorch", "cpu_seconds", 1.4),
        ("fm", "TensorFlow", "cpu_seconds", 6),
        ("fm", "PyTorch", "cpu_seconds", 2.5),
        ("linear", "Vowpal Wabbit", "cpu_seconds", 2),
        ("deepfm", "TensorFlow", "wall_seconds", 2.5),
        ("deepfm", "TensorFlow", "peak_bytes", 3.5),
    ):
        if peer in best[model]:
            ratio = getattr(best[model][peer], figure) / getattr(best[model]["Shoal"], figure)
            report(f"{model}, {figure}: {peer} over Shoal", ratio, target, is_floor=True)
    own = {model: results["Shoal"].cpu_seconds for model, results in best.items()}
    if products := [r.cpu_seconds for name, r in best["deepfm"].items() if "products" in name]:
        report("deepfm: Shoal over the fastest products", own["deepfm"] / min(products), 1.45)
    for model in ("deepfm", "fm"):
        report(f"{model}: sync over async", best[model][SYNC].cpu_seconds / own[model], 1.15)
    report("ps memory over its rows' contents", memory_per_row(), 1.3)


def precision_programs(data: Path, model: str) -> Programs:
    """With one worker, so that the AUC is repeatable."""
    options: list[Json] = [{"wire": "bfloat16"}, {"rows": "bfloat16"}, {"rows": "float16"}]
    if model == "deepfm":
        options.append({"arithmetic": "bfloat16"})

    def run(precision: Json) -> Result:
        spec = spec_for(data, model, training={"precision": precision}, worker={"replicas": 1})
        done = measure(spec, evaluate_on=data / "eval.tsv")
        return Result(done.cpu_seconds, done.wall_seconds, done.peak_bytes("ps"), done.auc)

    named = {": ".join(*option.items()): partial(run, option) for option in options}
    return {"float32": partial(run, {}), **named}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="the best of this many counts")
    parser.add_argument("--only", choices=("peers", "precision"))
    arguments = parser.parse_args()
    data = workloads.reference()

    if arguments.only != "precision":
        print_head("model", "program", "CPU-seconds", "wall seconds", "peak MiB", "AUC")
        best = {}
        for model in ("deepfm", "fm", "linear"):
            best[model] = best_of(arguments.rounds, programs_for(data, model))
            print_results(model, best[model])
        print_ratios(best)
        bars = {model: {n: r.cpu_seconds for n, r in best[model].items()} for model in best}
        (WORK / "cost.svg").write_text(bar_chart("CPU-seconds for a million samples", bars))
    if arguments.only != "peers":
        print_head("model", "precision", "CPU-seconds", "wall seconds", "the ps's MiB", "AUC")
        for model in ("deepfm", "fm"):
            print_results(model, best_of(arguments.rounds, precision_programs(data, model)))


if __name__ == "__main__":
    main()
