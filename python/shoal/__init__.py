"""Shoal trains models with huge embedding tables, on processes that come and go."""

from shoal import _native, hooks
from shoal._errors import (
    CancelledError,
    EndOfData,
    Error,
    InvalidError,
    JobFailedError,
    NotFoundError,
    RestoredError,
    UnavailableError,
)
from shoal._fit import fit
from shoal._job import Job, attach, run, start
from shoal._keys import keys
from shoal._model import (
    Batch,
    EntryPoint,
    Head,
    IdFeature,
    Layout,
    Model,
    ModelFactory,
    ModelSettings,
    Objective,
    Parameters,
    Part,
    SourceFile,
    Table,
    Weights,
)
from shoal._program.client import Client, Identity, Tape, run_program
from shoal._program.cluster import TestCluster
from shoal._program.estimator import Estimator, Evaluation
from shoal._program.gradients import Gradients, Optimizer, Schedule
from shoal._program.loop import Hook, Loop
from shoal._program.variable import TruncatedNormal, Uniform, Variable
from shoal._saved import SavedModel, load
from shoal._worker import run_worker, work_on_tasks

__version__ = _native.VERSION

__all__ = [
    "Batch",
    "CancelledError",
    "Client",
    "EndOfData",
    "EntryPoint",
    "Error",
    "Estimator",
    "Evaluation",
    "Gradients",
    "Head",
    "Hook",
    "IdFeature",
    "Identity",
    "InvalidError",
    "Job",
    "JobFailedError",
    "Layout",
    "Loop",
    "Model",
    "ModelFactory",
    "ModelSettings",
    "NotFoundError",
    "Objective",
    "Optimizer",
    "Parameters",
    "Part",
    "RestoredError",
    "SavedModel",
    "Schedule",
    "SourceFile",
    "Table",
    "Tape",
    "TestCluster",
    "TruncatedNormal",
    "UnavailableError",
    "Uniform",
    "Variable",
    "Weights",
    "attach",
    "fit",
    "hooks",
    "keys",
    "load",
    "run",
    "run_program",
    "run_worker",
    "start",
    "work_on_tasks",
]
