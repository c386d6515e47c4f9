"""The sprat command."""

import os
import signal
import sys

from ._native import run_program


def main() -> None:
    # Python's own handlers would wait for the program to return.
    for number in (signal.SIGINT, signal.SIGPIPE):
        signal.signal(number, signal.SIG_DFL)
    sys.exit(run_program([os.fsencode(word) for word in sys.argv]))


if __name__ == "__main__":
    main()
