"""Trains DeepFM on generated clicks, scaling up to 8 workers and killing one on the way."""

from __future__ import annotations

import shutil
import signal
import sys

from tools.job import ROOT, Job, pids, progress, shoal


def say(text: str) -> None:
    erase = "\r\033[K" if sys.stderr.isatty() else ""
    print(f"{erase}>>> {text}", file=sys.stderr, flush=True)


def main() -> None:
    examples = ROOT / "examples"
    output = ROOT / "build/demo"
    shutil.rmtree(output, ignore_errors=True)
    say("making a million clicks")
    shoal("generate", examples / "data")

    with Job(examples / "clicks.yaml", output) as job:
        job.wait_for(lambda status: progress(status) > 0.1, timeout=3600, pause=0.05)
        say("scaling from 2 workers to 8")
        job.scale(workers=8)
        status = job.wait_for(lambda status: progress(status) > 0.4, timeout=3600, pause=0.05)
        victim = pids(status, "workers")[0]
        say(f"killing worker-0 (pid {victim}) with SIGKILL")
        job.signal(victim, signal.SIGKILL)
        final = job.finish(timeout=3600)

    records = final["records"]
    print(f"Trained on {records['trained']:,} of {records['total']:,} records, each exactly once.")
    print(f"AUC {final['evaluations'][-1]['metrics']['auc']:.4f}")
    print(f"The model is in {output.relative_to(ROOT)}.")


if __name__ == "__main__":
    main()
