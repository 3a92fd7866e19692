"""A job's master and ps as threads of this process, on loopback, for testing a program."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any, Self

from shoal import _native
from shoal._arguments import Count, Int32, checked
from shoal._errors import InvalidError
from shoal._json import as_json
from shoal._program.client import Client, Identity


@checked
class TestCluster:
    """It starts no workers: the test plays them, each with `connect()` or an identity.

    `spec` is more of the manifest's. The model is custom unless it says otherwise, and without an
    output there is a temporary one, which goes at `close()`.
    """

    __test__ = False  # It is none of pytest's.

    output: str

    def __init__(
        self, *, workers: Int32 = 1, ps: Int32 = 1, spec: Mapping[str, Any] | None = None
    ) -> None:
        self._cluster: _native.TestCluster | None
        self._cluster = _native.TestCluster.start(workers, ps, as_json("spec", spec))
        self.output = self._cluster.output()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._cluster = None

    def worker(self, index: Count = 0) -> Identity:
        return Identity(*self._open().worker(index))

    def connect(self, index: Count = 0) -> Client:
        return Client.connect(self.worker(index))

    def kill_ps(self, index: Count = 0) -> None:
        """It loses all that it holds, and another takes its place."""
        try:
            self._open().kill_ps(index)
        except IndexError:
            raise InvalidError(f"the cluster has no ps {index}") from None

    def kill_master(self) -> None:
        self._open().kill_master()

    def add_ps(self) -> None:
        """Partitions move to it while the job goes on."""
        self._open().add_ps()

    def finish(self) -> dict[str, Any]:
        """The final status, or an Error if the job fails. A job without `data` ends now."""
        status: dict[str, Any] = json.loads(self._open().finish())
        return status

    def _open(self) -> _native.TestCluster:
        if self._cluster is None:
            raise InvalidError("the cluster is closed")
        return self._cluster
