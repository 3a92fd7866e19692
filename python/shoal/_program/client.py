"""A program's connection to its job, and the record of what a batch has read through it."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NoReturn, Self, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from shoal import _native
from shoal._arguments import Count, Int32, checked, shown
from shoal._arrays import Integers, converted, integers, numbers
from shoal._errors import Error, InvalidError, returned
from shoal._program.gradients import Gradients, Optimizer
from shoal._program.variable import KINDS, Kind, TruncatedNormal, Uniform, Variable

_MOST_ATTEMPTS = 64

Combiner: TypeAlias = Literal["sum", "mean", "sqrtn"]
_COMBINERS = get_args(Combiner)  # In the order of their numbers in C++.

_Rows: TypeAlias = tuple[Variable, ArrayLike, ArrayLike]


@checked
@dataclass(frozen=True)
class Identity:
    """Who a process is, and how it finds its job."""

    name: str
    master: str
    token: str = field(repr=False)
    uid: str = ""
    threads: Count = 0

    @classmethod
    def from_environment(cls) -> Self:
        """As `shoal run` and the operator give it to `worker.command`."""
        return cls(*_native.identity_from_environment())


@checked
class Client:
    """For one thread at a time; `fork()` gives another thread its own.

    A call waits out moves of partitions and absences of the master, and other threads run
    meanwhile. If Ctrl-C has to cut such a wait short, the client and its forks leave the job.
    """

    def __init__(self, native: _native.Client, *, is_member: bool = False) -> None:
        self._native = native
        self._is_member = is_member  # Rather than a fork, or lent to a program or a hook.

    @classmethod
    def connect(cls, identity: Identity | None = None, *, patience: float = 600) -> Self:
        """To a job whose model.type is custom. `patience` is in seconds."""
        native = _native.Client.connect(identity or Identity.from_environment(), patience)
        return cls(native, is_member=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        """Closes, or after an exception only leaves the job."""
        try:
            if error is None:
                self.close()
        finally:
            if self._is_member:
                self._native.leave()

    def fork(self) -> Client:
        return Client(self._native.fork())

    def reconnect(self) -> None:
        """After a RestoredError. Variables that the checkpoint lacks are declared again."""
        self._native.reconnect()

    def close(self) -> None:
        """Finishes, and waits until a checkpoint has every write of this client."""
        self._native.close()

    @property
    def worker_index(self) -> int:
        """From 0, and the same for a worker's replacement."""
        return self._native.standing()[0]

    # These three are as of the last call that reached the master, which any write or wait does.

    @property
    def workers(self) -> int:
        return self._native.standing()[1]

    @property
    def finished_workers(self) -> int:
        return self._native.standing()[2]

    @property
    def version(self) -> int:
        """The steps that reported gradients have made."""
        return self._native.standing()[3]

    def refresh(self) -> None:
        self._native.refresh()

    @property
    def output(self) -> str:
        return self._native.standing()[4]

    # Variables

    def declare(
        self,
        name: str,
        shape: int | Sequence[int],
        dtype: DTypeLike = np.float32,
        *,
        kind: Kind = "indexed",
        initializer: Uniform | TruncatedNormal | ArrayLike = 0,
        trainable: bool = True,
        saved: bool = True,
        admission: float = 1,
        initialize: bool = True,
    ) -> Variable:
        """A name that is taken is the same variable, and must have the same kind, dtype and rows.

        `initializer` is a draw, a constant, or all of an indexed variable. Checkpoints leave out
        one that is not `saved`. `admission` is the chance that a gradient, `add()` or `create()`
        gives an absent key its row.
        """
        try:
            dtype = np.dtype(dtype)
        except TypeError:
            raise InvalidError(f"dtype must be one of NumPy's, but is {shown(dtype)}") from None
        spec = {
            "name": name,
            "type": dtype.name,
            "shape": [shape] if isinstance(shape, int) else shape,
            "kind": KINDS.index(kind),
            "trainable": trainable,
            "saved": saved,
            "admission": admission,
            **_first_values(name, initializer, dtype),
        }
        variable = Variable(self._native, self._native.register(spec))
        if initialize:
            variable.initialize()
        return variable

    def find(self, name: str) -> Variable:
        """One that anyone has declared."""
        return Variable(self._native, self._native.find(name))

    def pull(
        self, *wanted: Variable | tuple[Variable, ArrayLike]
    ) -> tuple[list[NDArray[Any]], int]:
        """Variables, or (variable, ids), in one call to each ps; and the oldest version read."""
        pairs = [(one, None) if isinstance(one, Variable) else one for one in wanted]
        return self._native.pull([(one.name, one._ids_or_all(ids)) for one, ids in pairs])

    def assign(self, *rows: _Rows) -> None:
        """Each is (variable, values, ids), and together they are one write."""
        self._change(False, rows)

    def add(self, *rows: _Rows) -> None:
        """As `assign()`."""
        self._change(True, rows)

    # Gradients

    def report(self, gradients: Gradients, optimizer: Optimizer, version: int) -> bool:
        """Whether they were accepted, which they are not if `version` is too old.

        In async mode each report is a step, and in sync mode each batchesPerStep accepted ones.
        """
        return self._native.report(gradients._entries, optimizer, version)

    def minimize(self, optimizer: Optimizer, compute: Callable[[Tape], Gradients]) -> int:
        """Computes a batch's gradients until they are accepted. Returns the version afterwards."""
        for _ in range(_MOST_ATTEMPTS):
            tape = Tape(self)
            gradients = returned("the function to minimize", compute(tape), Gradients)
            if self.report(gradients, optimizer, tape.version):
                return self.version
        raise Error(
            f"the gradients were too old {_MOST_ATTEMPTS} times in a row; raise "
            "spec.training.batchesPerStep or maxStaleness"
        )

    # Checkpoints

    def save(self, name: str = "") -> None:
        """Saves all variables, with their slots. The newest 5 names are kept."""
        self._native.save(name)

    def restore(self, name: str = "") -> None:
        """Takes the whole job back, and reconnects. "" is the newest that `save()` made."""
        self._native.restore(name)

    # Keeping step. None of these waits for a worker that has finished, left or died.

    def enter_step(self, staleness: Int32) -> None:
        """Counts a step, and waits while this is more than `staleness` ahead of the slowest."""
        self._native.enter_step(staleness)

    @contextlib.contextmanager
    def round(self) -> Iterator[None]:
        """Holds a ticket. A round's reports are averaged into one step when its last is back."""
        self._native.enter_round()
        try:
            yield
        except Exception:
            with contextlib.suppress(Error):  # After a restore there is no ticket to give back.
                self._native.leave_round()
            raise
        self._native.leave_round()

    def barrier(self, name: str = "") -> None:
        self._native.barrier(name)

    def all_reduce(self, *arrays: ArrayLike, name: str = "") -> list[NDArray[Any]]:
        """A barrier that sums each array over the workers, in their order."""
        return self._native.all_reduce([numbers("arrays", one) for one in arrays], name)

    def all_reduce_rows(
        self, rows: ArrayLike, indices: ArrayLike, dense_shape: Sequence[int], *, name: str = ""
    ) -> tuple[NDArray[Any], Integers]:
        """The rows and indices of all workers, end to end and unmerged."""
        return self._native.all_reduce_rows(
            numbers("rows", rows), integers("indices", indices), dense_shape, name
        )

    def finish(self) -> None:
        """Nobody waits for this worker any more."""
        self._native.finish()

    def await_finished(self, percent: Int32 = 100) -> None:
        """Until that many of the workers have finished, or no other is at work."""
        self._native.await_finished(percent)

    def _change(self, adds: bool, rows: Sequence[_Rows]) -> None:
        self._native.change_rows(
            adds,
            [variable._native for variable, _, _ in rows],
            [variable._ids(ids) for variable, _, ids in rows],
            [variable._values(values) for variable, values, _ in rows],
        )


@checked
class Tape:
    """What one batch has read. Each key is pulled once, however many look-ups name it."""

    def __init__(self, client: Client) -> None:
        self._client = client._native
        self._native = _native.Tape.open(self._client)
        self._looked_up: list[Variable] = []

    @property
    def version(self) -> int:
        """To report with: nothing that has been read is older."""
        return self._native.version(self._client)

    def pull(self, variable: Variable) -> NDArray[Any]:
        return self._native.pull(self._client, variable._native)

    def look_up(
        self,
        variable: Variable,
        ids: ArrayLike,
        ends: ArrayLike | None = None,
        *,
        weights: ArrayLike | None = None,
        combiner: Combiner = "sum",
    ) -> NDArray[Any]:
        """A row for each id, or with `ends` for each bag of ids. An empty bag gives zeros."""
        if ends is None and weights is not None:
            raise InvalidError("weights are for bags of ids, so they need ends")
        rows = self._native.look_up(
            self._client,
            variable._native,
            variable._ids(ids),
            None if ends is None else integers("the ends of bags", ends),
            numbers("weights", () if weights is None else weights).astype(np.float64),
            _COMBINERS.index(combiner),
        )
        self._looked_up.append(variable)
        return rows

    def backward(self, *of_look_ups: ArrayLike) -> Gradients:
        """The variables' gradients, given that of each look-up's result, in order."""
        dtypes = [variable.dtype for variable in self._looked_up]
        if len(of_look_ups) != len(dtypes):
            raise InvalidError(f"there are {len(of_look_ups)} gradients for {len(dtypes)} look-ups")
        given = [
            converted("the gradients of a look-up", values, dtype)
            for values, dtype in zip(of_look_ups, dtypes, strict=True)
        ]
        gradients = Gradients()
        for name, ids, values in self._native.backward(self._client, given):
            gradients._entries.append((name, ids, values, None))
        return gradients


def _first_values(
    name: str, initializer: Uniform | TruncatedNormal | ArrayLike, dtype: np.dtype[Any]
) -> dict[str, object]:
    given = None
    if isinstance(initializer, Uniform):
        draw, center, spread = 1, initializer.center, initializer.radius
    elif isinstance(initializer, TruncatedNormal):
        draw, center, spread = 2, initializer.mean, initializer.deviation
    elif np.asarray(initializer).dtype.kind not in "biuf":
        raise InvalidError(
            f"the initializer of {name!r} must be a number, an array, a Uniform or a "
            f"TruncatedNormal, but is {initializer!r}"
        )
    elif np.ndim(initializer) == 0:
        draw, center, spread = 0, np.asarray(initializer).item(), 0
    else:
        draw, center, spread = 0, 0, 0
        given = converted(f"the first values of {name!r}", initializer, dtype)
    return {"draw": draw, "center": float(center), "spread": float(spread), "given": given}


@checked
def run_program(program: Callable[[Client], object]) -> NoReturn:
    """A worker's main, in a job without `data`: connects, runs `program`, closes, and exits.

    After a restore it reconnects and runs `program` again. SIGTERM ends it at once, and the job
    replaces it.
    """
    raised: list[BaseException] = []

    def run(client: _native.Client) -> None:
        try:
            program(Client(client))
        except Error:
            raise
        except BaseException as error:
            if not (isinstance(error, SystemExit) and error.code in (0, None)):
                raised.append(error)
                raise Error(f"the program raised {error!r}") from None

    status = _native.run_program(run)
    if raised:
        raise raised[0]
    sys.exit(status)
