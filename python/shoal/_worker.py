"""Training a Model on Shoal's tasks, with both promises: exactly once, and the same bits."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import NoReturn

from shoal import _native
from shoal._arguments import checked
from shoal._model import ModelFactory
from shoal._program.client import Identity
from shoal._program.loop import Hook, bridges


@checked
def work_on_tasks(identity: Identity, make_model: ModelFactory, hooks: Iterable[Hook] = ()) -> None:
    """Indexes, trains and evaluates until the master dismisses this worker, or Ctrl-C.

    Each thread makes a model of its own. An exception in it fails the job. For hooks a step is a
    batch that has been pushed, with the values "loss", "records", "epoch" and "version".
    """
    _native.work_on_tasks(identity, make_model, bridges(hooks))


@checked
def run_worker(make_model: ModelFactory, hooks: Iterable[Hook] = ()) -> NoReturn:
    """The same as a worker's main, which exits. On SIGTERM it first hands its tasks back."""
    sys.exit(_native.run_worker(make_model, bridges(hooks)))
