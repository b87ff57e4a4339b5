"""The size of this machine's memory, for refusing work that cannot fit before it starts."""

import math
import os


def physical_memory() -> float:
    """In bytes. Windows gets no limit: it does not promise memory that it lacks, so it fails at once."""
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else math.inf
