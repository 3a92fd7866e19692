"""Says how many ps and workers a job needs, and how much memory and network.

docs/sizing.md explains the model, and says what of it is measured.
"""

from __future__ import annotations

import argparse
import dataclasses
import itertools
import math
import sys
from dataclasses import dataclass
from typing import Any

MIB, GIB = 1 << 20, 1 << 30

# Nanoseconds of one core, fitted to the measurements of `make bench-scale`.
WORKER_PER_CELL = 26
WORKER_PER_VALUE_USED = 0.75
WORKER_PER_FLOP = 1 / 65
WORKER_PER_BYTE = 0.2
WORKER_PER_CALL = 50_000
PS_PER_ID = 39
PS_PER_COLD_ID = 160  # More, in a ps that holds COLD_ROWS or more.
PS_PER_BYTE = 0.64
PS_PER_CALL = 117_000
FOLLOWERS_SHARE = 1.0  # What a second copy adds to the CPU time of the ps.

COLD_ROWS = 50e6
SPARSE_TERM_COST = 4  # Against a term of a dense product, with finding it.
PROCESS_BYTES = 58 * MIB
INDEX_BYTES_PER_ROW = 14.2  # Just after it has doubled.
MASTER_TASKS = 780  # A second, in `make bench-scale`.
UTILISATION = 0.7  # Beyond it, requests queue.
MOST_PS = 4096


def described(default: Any, meaning: str) -> Any:
    return dataclasses.field(default=default, metadata={"help": meaning})


@dataclass(frozen=True)
class Workload:
    """The defaults are those of the reference DeepFM."""

    rows: float = described(1.4e6, "distinct ids in the whole table")
    records: float = described(1e6, "in an epoch")
    numbers: int = described(13, "numeric features")
    ids: int = described(26, "ids in a record")
    distinct: float = described(0.3, "the share of a batch's ids that are distinct")
    dim: int = described(16, "embeddingDim; 0 for a linear model")
    hidden: tuple[int, ...] = described((256, 128), "widths of the MLP; none for linear and fm")
    active: float = described(0.06, "the share of its ReLUs that are on; 1 is the safe side")
    slots: int = described(1, "of the optimizer: 0 for sgd, 2 for adam, rmsprop and ftrl")
    batch_size: int = described(512, "as in the manifest")
    batches_per_call: int = described(1, "as in the manifest")
    copies: int = described(1, "of each partition, as in the manifest")
    row_bits: int = described(32, "16 with precision.rows")
    wire_bits: int = described(32, "16 with precision.wire")
    rewritten: float = described(0.15, "the share of rows trained while a checkpoint waits on them")

    @property
    def layers(self) -> list[int]:
        """The weights of each."""
        widths = (self.ids * self.dim + self.numbers, *self.hidden)
        return [inputs * outputs for inputs, outputs in itertools.pairwise(widths)]

    @property
    def records_in_task(self) -> float:
        """As lib/spec/epoch_shape.cc has it, for records without lists."""
        room = (1 << 23) / (1 + self.numbers + self.ids)
        return max(self.batch_size, 1 << 14, min(self.records / (1 << 14), room, 1 << 17))

    @property
    def keys(self) -> float:
        return self.distinct * self.ids * self.batch_size

    @property
    def flops(self) -> float:
        """For one batch. Only the first product has no ReLU's zeros to pass over."""
        first = sum(self.layers[:1])
        rest = (3 * sum(self.layers) - first) * min(1, SPARSE_TERM_COST * self.active)
        return 2 * self.batch_size * (first + rest)

    @property
    def bytes_per_batch(self) -> float:
        values = 2 * self.keys * (self.dim + 1) + (1 + 1 / self.batches_per_call) * sum(self.layers)
        return values * self.wire_bits / 8 + 8 * self.keys

    @property
    def copied_bytes_per_batch(self) -> float:
        """Owners pass the gradients on in full width, with their keys."""
        return (self.copies - 1) * (self.keys * (8 + 4 * (self.dim + 1)) + 4 * sum(self.layers))

    @property
    def model_bytes(self) -> float:
        return self.rows * (8 + (self.dim + 1) * (1 + self.slots) * self.row_bits / 8)


@dataclass(frozen=True)
class Machines:
    worker_threads: int = described(1, "cores of each worker")
    ps_cores: int = described(4, "cores of each ps")
    ps_gib: float = described(32, "memory of each ps")
    ps_gbit: float = described(10, "network of each ps, each way")
    round_trip_ms: float = described(0.3, "between a worker and a ps")


def partitions_for(ps: int) -> int:
    return max(64, 1 << (4 * ps - 1).bit_length())


def worker_seconds(load: Workload, ps: int) -> float:
    """CPU time for one batch."""
    return 1e-9 * (
        WORKER_PER_CELL * load.batch_size * (1 + load.numbers + load.ids)
        + WORKER_PER_VALUE_USED * load.batch_size * load.ids * (load.dim + 1)
        + WORKER_PER_FLOP * load.flops
        + WORKER_PER_BYTE * load.bytes_per_batch
        + WORKER_PER_CALL * ps / load.batches_per_call
    )


def ps_seconds(load: Workload, ps: int) -> float:
    """CPU time for one batch, in all ps together."""
    return 1e-9 * (
        (PS_PER_ID + PS_PER_COLD_ID * min(1, load.rows / ps / COLD_ROWS)) * load.keys
        + PS_PER_BYTE * load.bytes_per_batch
        + PS_PER_CALL * ps / load.batches_per_call
    )


def ps_bytes(load: Workload, ps: int, threads: int) -> float:
    """The peak of each, where all workers together have so many threads."""
    table = load.model_bytes * (load.copies + load.rewritten)
    table += load.copies * load.rows * INDEX_BYTES_PER_ROW
    in_flight = load.batches_per_call * load.bytes_per_batch / ps
    return PROCESS_BYTES + table / ps + threads * (MIB / 8 + 2 * in_flight)


def worker_bytes(load: Workload, ps: int, threads: int) -> float:
    task = load.records_in_task * (4 * load.numbers + 8 * load.ids)
    in_flight = load.batches_per_call * load.bytes_per_batch
    return PROCESS_BYTES + threads * (task + 4 * in_flight + ps * MIB / 8)


@dataclass(frozen=True)
class Plan:
    workers: int
    ps: int
    ps_cores: float
    ps_gbit: float
    ps_bytes: float
    tasks_per_second: float


def plan_with(ps: int, load: Workload, machines: Machines, samples_per_second: float) -> Plan:
    batches = samples_per_second / load.batch_size
    # A thread waits for its call, in which the ps work side by side.
    waiting = ps_seconds(load, ps) / ps + machines.round_trip_ms / 1e3 / load.batches_per_call
    workers = math.ceil(batches * (worker_seconds(load, ps) + waiting) / machines.worker_threads)
    return Plan(
        workers=workers,
        ps=ps,
        ps_cores=batches * ps_seconds(load, ps) * (1 + FOLLOWERS_SHARE * (load.copies - 1)) / ps,
        ps_gbit=batches * (load.bytes_per_batch / 2 + load.copied_bytes_per_batch) * 8 / ps / 1e9,
        ps_bytes=ps_bytes(load, ps, workers * machines.worker_threads),
        tasks_per_second=samples_per_second / load.records_in_task,
    )


def plan(load: Workload, machines: Machines, samples_per_second: float) -> Plan | None:
    """With the fewest ps that will do."""
    for ps in range(load.copies, MOST_PS + 1):
        found = plan_with(ps, load, machines, samples_per_second)
        if (
            found.ps_cores <= UTILISATION * machines.ps_cores
            and found.ps_gbit <= UTILISATION * machines.ps_gbit
            and found.ps_bytes <= machines.ps_gib * GIB
        ):
            return found
    return None


def describe(found: Plan, load: Workload, machines: Machines) -> str:
    each_worker = worker_bytes(load, found.ps, machines.worker_threads)
    measured = found.workers * machines.worker_threads <= 2 and found.ps <= 16 and load.rows <= 5e7
    return "\n".join(
        [
            f"model    {load.model_bytes / GIB:,.1f} GiB, {partitions_for(found.ps):,} partitions",
            f"workers  {found.workers:,}, each with {each_worker / MIB:,.0f} MiB",
            f"ps       {found.ps:,}, each using {found.ps_cores:.1f} cores, "
            f"{found.ps_bytes / GIB:,.1f} GiB and {found.ps_gbit:.1f} Gbit/s each way",
            f"master   {found.tasks_per_second:,.0f} tasks a second, "
            f"where {MASTER_TASKS} are measured",
            f"This size is {'within what was measured' if measured else 'a projection'}.",
        ]
    )


def amount(kind: type[int] | type[float], may_be_zero: bool) -> Any:
    def number(text: str) -> float:
        value = kind(text)
        if not 0 <= value < 1e18 or (value == 0 and not may_be_zero):
            least = "0 or more" if may_be_zero else "more than 0"
            raise argparse.ArgumentTypeError(f"must be {least}, and below 1e18")
        return value

    return number


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("samples_per_second", type=amount(float, False), help="the rate wanted")
    for field in (*dataclasses.fields(Workload), *dataclasses.fields(Machines)):
        may_be_zero = field.name in ("numbers", "dim", "slots", "rewritten", "round_trip_ms")
        parser.add_argument(
            "--" + field.name.replace("_", "-"),
            type=amount(float if field.type == "float" else int, may_be_zero),
            nargs="*" if field.name == "hidden" else None,
            choices=(1, 2) if field.name == "copies" else None,
            default=field.default,
            help=field.metadata["help"],
        )
    given = vars(parser.parse_args())
    load = Workload(**{field.name: given[field.name] for field in dataclasses.fields(Workload)})
    machines = Machines(**{field.name: given[field.name] for field in dataclasses.fields(Machines)})
    found = plan(load, machines, given["samples_per_second"])
    if found is None:
        sys.exit(
            "No number of such ps will do, since every one hears of every batch. "
            "Raise --batch-size or --batches-per-call, or give each ps more."
        )
    print(describe(found, load, machines))


if __name__ == "__main__":
    main()
