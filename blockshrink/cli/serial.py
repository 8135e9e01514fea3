"""Serial ports, which the system takes for terminals until it is told otherwise."""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from blockshrink.cli.interruption import afterwards


def is_port(descriptor: int) -> bool:
    """Whether it is a terminal device, and not the one at which the user types."""
    if sys.platform == "win32" or not os.isatty(descriptor):
        return False
    try:
        os.tcgetpgrp(descriptor)  # which only the process's own terminal answers
    except OSError:
        return not (os.isatty(2) and os.path.sameopenfile(descriptor, 2))
    return False


def open_device(path: Path) -> int | None:
    """A descriptor for reading, if the path names a device. This does not wait for a carrier."""
    if sys.platform == "win32" or not stat.S_ISCHR(path.stat().st_mode):
        return None
    descriptor = os.open(path, os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK)
    os.set_blocking(descriptor, True)
    return descriptor


@contextmanager
def raw_mode(port: int) -> Iterator[None]:
    """Have a port pass every byte on as it came, and send none back. Its speed and parity stay."""
    assert sys.platform != "win32"
    import termios
    from tty import CC, CFLAG, IFLAG, LFLAG

    def restore() -> None:
        with suppress(termios.error):  # the port may be gone
            termios.tcsetattr(port, termios.TCSANOW, before)

    before, raw = termios.tcgetattr(port), termios.tcgetattr(port)
    raw[IFLAG] &= ~(termios.ICRNL | termios.INLCR | termios.IGNCR | termios.BRKINT | termios.PARMRK)
    raw[IFLAG] &= ~(termios.IXON | termios.IXOFF)
    raw[LFLAG] &= ~(termios.ECHO | termios.ECHONL | termios.ICANON | termios.ISIG | termios.IEXTEN)
    raw[CFLAG] |= termios.CLOCAL | termios.CREAD
    # pyserial leaves these so that a read returns at once, which would look like the end.
    raw[CC][termios.VMIN], raw[CC][termios.VTIME] = 1, 0
    with afterwards(restore):
        termios.tcsetattr(port, termios.TCSANOW, raw)
        yield
