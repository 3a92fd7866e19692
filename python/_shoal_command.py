"""The command `shoal` of a wheel. It is outside the package, which takes far longer to import."""

import os
import signal
import sys


def main() -> None:
    # Python ignores these, and the binary would inherit that.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    os.environ.setdefault("SHOAL_PYTHON", sys.executable)
    binary = __file__.removesuffix("_shoal_command.py") + "shoal/bin/shoal"
    os.execv(binary, [binary, *sys.argv[1:]])
