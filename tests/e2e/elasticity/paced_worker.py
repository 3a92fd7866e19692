"""A worker that takes a set time for a batch, and shares something that serves eight at most.

The first to take the file `straggler`, if there is one, is four times as slow.
"""

import fcntl
import os
import struct
import time

import numpy as np

import shoal

BEST_COUNT = 8
SHARED_SECONDS = 0.008  # For each batch.
CATCH_UP_SECONDS = 0.1  # Makes up for a busy machine.


class Paced(shoal.Model):
    def __init__(self, settings):
        self.turns = os.open("turns", os.O_RDWR | os.O_CREAT)
        self.due = 0

    def declare(self):
        return shoal.Layout(tables=[shoal.Table("ids", [shoal.Weights("weight", [1], "wide")])])

    def score(self, batch, weights):
        return np.zeros(len(batch), np.float32)

    def differentiate(self, batch, weights, scale, gradient):
        earliest = time.monotonic() - CATCH_UP_SECONDS
        self.due = max(self.due + SECONDS, earliest)
        time.sleep(max(0, self.due - time.monotonic()))
        fcntl.flock(self.turns, fcntl.LOCK_EX)
        (last,) = struct.unpack("d", os.pread(self.turns, 8, 0) or bytes(8))
        turn = max(last + SHARED_SECONDS, earliest)
        os.pwrite(self.turns, struct.pack("d", turn), 0)
        fcntl.flock(self.turns, fcntl.LOCK_UN)
        time.sleep(max(0, turn - time.monotonic()))
        return 0.0


SECONDS = BEST_COUNT * SHARED_SECONDS

if __name__ == "__main__":
    try:
        os.rename("straggler", os.environ["SHOAL_NAME"])  # noqa: PTH104
        SECONDS *= 4
    except FileNotFoundError:
        pass
    shoal.run_worker(Paced, [])
