"""What a million samples cost, beside TensorFlow, PyTorch, TorchRec and Vowpal Wabbit.

A peer that is not here is left out.
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bench import cost_to_auc, peers, workloads
from bench.chart import bar_chart
from bench.measure import MIB, WORK, measure, print_head, print_row, scratch_folder
from bench.peers import Result
from bench.relus import shares_on
from bench.workloads import spec_for
from tools.job import Json

Programs = dict[str, Callable[[], Result]]
Results = dict[str, Result]
LIBRARIES = {"MKL": "torch", "OpenBLAS": "tf", "oneDNN": "onednn"}
PARTS = ("peers", "relus", "auc", "precision")
SYNC, TCP, TCP_16_PS = "Shoal, sync", "Shoal, TCP", "Shoal, TCP, 16 ps"
HALF_ON, DEFAULTS = "Shoal, half on", "Shoal, defaults"
TRAINERS = {
    "deepfm": ("TensorFlow", "PyTorch", "TorchRec"),
    "fm": ("TensorFlow", "PyTorch"),
    "dlrm": ("TorchRec",),
    "linear": (),
}


def run_shoal(data: Path, spec: Json, over_tcp: bool = False) -> Result:
    run = measure(spec, evaluate_on=data / "eval.tsv", over_tcp=over_tcp)
    return Result(run.cpu_seconds, run.wall_seconds, run.peak_bytes(), run.auc)


def deepfm_specs(data: Path) -> dict[str, Json]:
    """Its cost depends on how many of its ReLUs are on, and the peers' does not."""
    defaults = spec_for(data, "deepfm")
    del defaults["data"]["features"][0]["transform"]
    gentle = {"optimizer": {"overrides": {"dense": {"learningRate": 0.002}}}}
    return {
        "Shoal": spec_for(data, "deepfm"),
        DEFAULTS: defaults,
        HALF_ON: spec_for(data, "deepfm", training=gentle),
    }


def is_here(name: str, environment: str, is_possible: bool = True) -> bool:
    if is_possible and peers.is_here(environment):
        return True
    print(f"{name} is not here, and is left out.", file=sys.stderr)
    return False


def trainers_for(model: str) -> list[str]:
    has_scripts = workloads.PEER_SCRIPTS.exists()
    return [name for name in TRAINERS[model] if is_here(name, peers.TRAINERS[name][0], has_scripts)]


def programs_for(data: Path, model: str) -> Programs:
    specs = deepfm_specs(data) if model == "deepfm" else {"Shoal": spec_for(data, model)}
    if model in ("deepfm", "fm"):
        specs[SYNC] = spec_for(data, model, training={"mode": "sync"})
    programs: Programs = {name: partial(run_shoal, data, spec) for name, spec in specs.items()}
    if model == "fm":
        for name, ps in ((TCP, 1), (TCP_16_PS, 16)):
            spec = spec_for(data, model, ps={"replicas": ps})
            programs[name] = partial(run_shoal, data, spec, over_tcp=True)
    for name in trainers_for(model):
        programs[name] = partial(peers.run_trainer, name, model, data)
    if model == "linear" and is_here("Vowpal Wabbit", "vw"):
        programs["Vowpal Wabbit"] = partial(peers.run_vowpal_wabbit, data)
    for name, place in LIBRARIES.items() if model == "deepfm" else ():
        if is_here(name, place):
            programs[f"products in {name}"] = partial(peers.run_products, place)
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
    for model, peer, own, figure, target in (
        ("fm", "TensorFlow", "Shoal", "cpu_seconds", 6),
        ("fm", "PyTorch", "Shoal", "cpu_seconds", 3),
        ("fm", "TensorFlow", TCP, "cpu_seconds", 5),
        ("deepfm", "TensorFlow", "Shoal", "cpu_seconds", 3),
        ("deepfm", "PyTorch", "Shoal", "cpu_seconds", 2.2),
        ("deepfm", "TorchRec", "Shoal", "cpu_seconds", 1.5),
        ("dlrm", "TorchRec", "Shoal", "cpu_seconds", 1.5),
        ("linear", "Vowpal Wabbit", "Shoal", "cpu_seconds", 3),
        ("deepfm", "TensorFlow", "Shoal", "wall_seconds", 2.5),
        ("deepfm", "TensorFlow", "Shoal", "peak_bytes", 4),
        ("fm", "TensorFlow", "Shoal", "peak_bytes", 4),
    ):
        if peer in best[model]:
            ratio = getattr(best[model][peer], figure) / getattr(best[model][own], figure)
            report(f"{model}, {figure}: {peer} over {own}", ratio, target, is_floor=True)
    deepfm, fm = ({n: r.cpu_seconds for n, r in best[model].items()} for model in ("deepfm", "fm"))
    if products := [seconds for name, seconds in deepfm.items() if "products" in name]:
        report("deepfm: Shoal over the fastest products", deepfm["Shoal"] / min(products), 1.45)
    report("deepfm: sync over async", deepfm[SYNC] / deepfm["Shoal"], 1.15)
    report("fm: sync over async", fm[SYNC] / fm["Shoal"], 1.1)
    report("fm, TCP: 16 ps over 1 ps", fm[TCP_16_PS] / fm[TCP], 1.4)
    report("ps memory over its rows' contents", memory_per_row(), 1.3)


def print_relus(data: Path) -> None:
    print_head("DeepFM", "percent of each layer's ReLUs that are on in the end")
    for name, spec in deepfm_specs(data).items():
        with scratch_folder() as folder:
            measure(spec, folder / "out")
            shares = shares_on(folder / "out", data / "eval.tsv")
        print_row(name, ", ".join(f"{100 * share:.0f}" for share in shares))


def print_costs_to_auc(data: Path) -> None:
    def shoal_on(model: str, folder: Path, _: float) -> Result:
        return run_shoal(folder, spec_for(folder, model))

    print_head("model", "program", f"CPU-seconds to an AUC of {cost_to_auc.AUC}")
    for model in ("deepfm", "fm", "dlrm"):
        programs = {"Shoal": partial(shoal_on, model)}
        programs |= {name: partial(peers.run_trainer, name, model) for name in trainers_for(model)}
        for name, program in programs.items():
            cost = cost_to_auc.cost_to_auc(program, data)
            print_row(model, name, "not reached" if cost is None else f"{cost:.2f}")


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
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    arguments = parser.parse_args()
    data = workloads.reference()

    if "peers" in arguments.only:
        print_head("model", "program", "CPU-seconds", "wall seconds", "peak MiB", "AUC")
        best = {}
        for model in TRAINERS:
            best[model] = best_of(arguments.rounds, programs_for(data, model))
            print_results(model, best[model])
        print_ratios(best)
        bars = {model: {n: r.cpu_seconds for n, r in best[model].items()} for model in best}
        (WORK / "cost.svg").write_text(bar_chart("CPU-seconds for a million samples", bars))
    if "relus" in arguments.only:
        print_relus(data)
    if "auc" in arguments.only:
        print_costs_to_auc(data)
    if "precision" in arguments.only:
        print_head("model", "precision", "CPU-seconds", "wall seconds", "the ps's MiB", "AUC")
        for model in ("deepfm", "fm"):
            print_results(model, best_of(arguments.rounds, precision_programs(data, model)))


if __name__ == "__main__":
    main()
