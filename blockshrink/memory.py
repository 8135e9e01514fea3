"""Spare NumPy's many short-lived arrays the cost of fresh pages of memory."""

import numpy as np

RESERVE = 30 * 2**20
"""Bytes. Just under 32 MiB, the largest block from which glibc learns to keep freed memory."""


def prepare_heap() -> None:
    """Make the calling thread's heap keep what is freed, and grow by huge pages.

    Otherwise page faults take a tenth of a run on Linux. Neither block is touched, so they take no
    memory, and on other systems they do nothing.
    """
    # Once glibc has unmapped a block this large, it serves smaller ones from the heap instead.
    np.empty(RESERVE, np.uint8)
    # So this one lies in the heap. NumPy asks for huge pages there, and the request outlasts it.
    np.empty(RESERVE - 2**20, np.uint8)
