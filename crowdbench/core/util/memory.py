"""How much memory this process may use, for refusing work that cannot fit before it starts."""

import math
import os
import sys


def physical_memory() -> float:
    """In bytes: the machine's, or less under `ulimit -v`. Windows gets no limit, since it fails at once."""
    if sys.platform == "win32":
        return math.inf
    import resource

    size, (limit, _) = (
        os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"),
        resource.getrlimit(resource.RLIMIT_AS),
    )
    return size if limit == resource.RLIM_INFINITY else min(size, limit)
