"""Jobs on this machine. Each is a `shoal run`, so it behaves as on the command line."""

from __future__ import annotations

import atexit
import contextlib
import json
import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self, TypeAlias

from shoal import _command, _native
from shoal._arguments import Location, checked
from shoal._errors import Error, InvalidError, JobFailedError
from shoal._json import as_json
from shoal._log import Log, LogWriter

Manifest: TypeAlias = Location | Mapping[str, Any]
Status: TypeAlias = dict[str, Any]

_PAUSE_SECONDS = 0.02
_BAD_USAGE = 2
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


@checked
def run(
    manifest: Manifest,
    *,
    output: Location | None = None,
    overrides: Mapping[str, Any] | None = None,
    log: Log | None = None,
) -> Job:
    """`start()`, and then `wait()`. Ctrl-C stops the job, with a checkpoint."""
    with start(manifest, output=output, overrides=overrides, log=log) as job:
        job.wait()
    return job


@checked
def start(
    manifest: Manifest,
    *,
    output: Location | None = None,
    overrides: Mapping[str, Any] | None = None,
    log: Log | None = None,
) -> Job:
    """Starts a job, which is stopped if it outlasts its `with` block or this program.

    `manifest` is a file, or a dict of a whole manifest or of its `spec`, whose paths start at the
    current folder. `overrides` is like {"spec.training.epochs": 3}. `log` takes the place of
    standard error: a path to append to, or an open file.
    """
    changes = [f"{path}={as_json(path, value)}" for path, value in (overrides or {}).items()]
    if isinstance(manifest, Mapping):
        is_whole = "spec" in manifest or "apiVersion" in manifest
        text = as_json("", manifest if is_whole else around(manifest)).encode()
        path, folder = Path("/dev/stdin"), Path.cwd()
        own_output = _native.output_of(text, False, changes)
    else:
        text, path = b"", Path(manifest).absolute()
        folder = path.parent
        own_output = _native.output_of(os.fsencode(path), True, changes)
    place = _located(own_output, folder) if output is None else _located(output, Path.cwd())
    if not place.startswith(("/", "s3://")) or _UNPRINTABLE.search(place):
        raise InvalidError(f"the output {place!r} must be printable, and a path or an s3:// URL")
    arguments = [str(path), f"--output={place}", *(f"--set={change}" for change in changes)]
    return _OwnJob(place, arguments, text, log)


@checked
def attach(run: Location, *, token: str | None = None) -> Job:
    """A job that something else has started, by its output or its URL.

    By its URL, a change takes its token, and so does reading under `security.tokenForReading`.
    Without `token` it is read from SHOAL_TOKEN.
    """
    job = Job(_located(run, Path.cwd()), token)
    job.status()
    return job


def around(spec: Mapping[str, Any]) -> dict[str, Any]:
    """A whole manifest."""
    header = {"apiVersion": "shoal.dev/v1", "kind": "ShoalJob", "metadata": {"name": "job"}}
    return {**header, "spec": spec}


def _located(place: Location, folder: Path) -> str:
    text = os.fspath(place)
    return text if "://" in text else str((folder / text).resolve())


def _has_ended(status: Status) -> bool:
    return status["phase"] in ("Succeeded", "Failed", "Suspended")


@checked
class Job:
    """From `start()`, `run()` or `attach()`. A status is what `shoal status --json` prints."""

    output: str
    """Its absolute path or S3 URL, for `load()`; or the URL that it was attached by."""

    def __init__(self, output: str, token: str | None = None) -> None:
        self.output = output
        self._token = token
        self._is_remote = output.startswith(("http://", "https://"))
        self._folder = _native.run_folder(os.fsencode(output))

    def __repr__(self) -> str:
        return f"<shoal.Job {self.output}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Stops the job if it was started here."""

    def status(self) -> Status:
        status: Status = json.loads(self._ask("status", "--json"))
        return status

    def watch(self, every: float = 1) -> Iterator[Status]:
        """The status every so many seconds, and last of all the final one."""
        while not _has_ended(status := self.status()):
            yield status
            self._await_end(every)
        yield status

    def scale(
        self, *, workers: int | None = None, ps: int | None = None, copies: int | None = None
    ) -> None:
        """Returns before the job has got there. 0 workers pauses it."""
        counts = {"workers": workers, "ps": ps, "copies": copies}
        if all(count is None for count in counts.values()):
            raise InvalidError("give workers, ps or copies")
        self._ask("scale", *(f"--{role}={n}" for role, n in counts.items() if n is not None))

    def rollback(
        self,
        to: int | str | None = None,
        *,
        skip: bool = False,
        skip_until: datetime | str | None = None,
    ) -> None:
        """Takes a stream and its servers back to a kept checkpoint. The job may have stopped.

        `to` is a checkpoint's number or "latest", and otherwise the published one. What came after
        it is trained on again, unless `skip` passes over all that has been read, or `skip_until`
        over all that arrived before a time. A datetime without a time zone is local.
        """
        if isinstance(skip_until, datetime):
            skip_until = skip_until.astimezone(UTC).isoformat()
        given = {"to": to, "skip-until": skip_until}
        options = [f"--{name}={value}" for name, value in given.items() if value is not None]
        self._ask("rollback", *options, *(["--skip"] if skip else []))

    def wait(self, timeout: float | None = None) -> Status:
        """The final status, whose phase is Succeeded or Suspended; or else a JobFailedError."""
        if not self._await_end(timeout):
            raise TimeoutError(f"the job in {self.output} is still running after {timeout} s")
        status = self.status()
        if status["phase"] == "Failed":
            raise JobFailedError(status)
        return status

    def stop(self) -> Status:
        """Saves a checkpoint, from which the same manifest resumes. Returns the final status."""
        self._interrupt()
        self._await_end(None)
        return self.status()

    def _ask(self, command: str, *options: str) -> str:
        token = {} if self._token is None else {"SHOAL_TOKEN": self._token}
        done = subprocess.run(
            [_command.binary(), command, self.output, *options],
            env={**os.environ, **token},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="backslashreplace",
        )
        if done.returncode == 0:
            return done.stdout
        kind = InvalidError if done.returncode == _BAD_USAGE else Error
        raise kind(done.stderr.strip().removeprefix("error: "))

    def _is_running(self) -> bool:
        if self._is_remote or (self.output.startswith("s3://") and not self._is_held()):
            time.sleep(10 * _PAUSE_SECONDS)  # It is a process and a request each time.
            return not _has_ended(self.status())
        return self._is_held()

    def _is_held(self) -> bool:
        return _native.url_of_running(self._folder) is not None

    def _await_end(self, timeout: float | None) -> bool:
        began = time.monotonic()
        while self._is_running():
            if timeout is not None and time.monotonic() - began >= timeout:
                return False
            time.sleep(_PAUSE_SECONDS)
        return True

    def _interrupt(self) -> None:
        holder = None if self._is_remote else _holder_of(Path(os.fsdecode(self._folder)))
        if holder is not None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(holder, signal.SIGINT)
        elif self._is_running():
            raise InvalidError(
                f"the `shoal run` of {self.output} is not to be found on this machine; attach to "
                "its output where it runs, or on Kubernetes set spec.suspend"
            )


def _holder_of(folder: Path) -> int | None:
    """The process that has locked a folder."""
    for line in Path("/proc/locks").read_text().splitlines():
        _, kind, _, access, pid, *_ = line.split()
        if (kind, access) == ("FLOCK", "WRITE"):
            with contextlib.suppress(OSError):
                if any(file.readlink() == folder for file in Path(f"/proc/{pid}/fd").iterdir()):
                    return int(pid)
    return None


class _OwnJob(Job):
    def __init__(self, output: str, arguments: list[str], text: bytes, log: Log | None) -> None:
        super().__init__(output)
        if self._is_held():
            raise InvalidError(f"{output} is in use by a running job; attach to it, or stop it")
        self._printed = tempfile.TemporaryFile()  # noqa: SIM115
        self._final: Status = {}
        self._log = LogWriter(log)
        with tempfile.TemporaryFile() as manifest, self._log.descriptor() as stderr:
            manifest.write(text)
            manifest.seek(0)
            self._process = subprocess.Popen(
                [_command.binary(), "run", *arguments, "--json"],
                env=_command.environment(),
                stdin=manifest,
                stdout=self._printed,
                stderr=stderr,
                start_new_session=True,  # Ctrl-C may be meant for something else.
            )
        atexit.register(self._end)
        try:
            while self._is_running() and not _native.url_of_running(self._folder):
                time.sleep(_PAUSE_SECONDS)
        except KeyboardInterrupt:
            self._end()
            raise

    def __exit__(self, *_: object) -> None:
        self._end()

    def status(self) -> Status:
        if self._is_held() and self._is_running():
            status = super().status()
            if not _has_ended(status):
                return status
        self._process.wait()  # It has the last word, and a job that has ended has no more to do.
        self._log.finish()
        if not self._final:
            with self._printed:
                self._printed.seek(0)
                self._final = json.loads(self._printed.read() or self._status_of_the_lost())
        return self._final

    def rollback(
        self,
        to: int | str | None = None,
        *,
        skip: bool = False,
        skip_until: datetime | str | None = None,
    ) -> None:
        super().rollback(to, skip=skip, skip_until=skip_until)
        if not self._is_running():  # What `shoal run` printed at its end no longer holds.
            self._printed.close()
            self._final = super().status()

    def _status_of_the_lost(self) -> str:
        message = f"`shoal run` ended with {self._process.returncode}; its log may say why"
        return json.dumps({"phase": "Failed", "reason": "Lost", "message": message})

    def _is_running(self) -> bool:
        return self._process.poll() is None

    def _interrupt(self) -> None:
        self._process.send_signal(signal.SIGINT)

    def _end(self) -> None:
        atexit.unregister(self._end)
        self._interrupt()
        try:
            self._process.wait()
        finally:  # A second Ctrl-C does not wait for the checkpoint.
            self._process.kill()
        self._log.finish()
