"""Imported once by the fork server, so that no run pays for these imports."""

import gc
import signal

# The imports take seconds, during which the server would not notice that Ctrl-C has ended its parent.
# A command started in the background ignores the signal, and so must its server.
_handler = signal.getsignal(signal.SIGINT)
if _handler is signal.default_int_handler:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
_mask = signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})
try:
    import scipy.stats  # noqa: F401
    import sklearn.cluster  # noqa: F401
    import torch._dynamo  # noqa: F401  (torch's optimisers import it on first use)

    from crowdbench.benchmark.runs.launch.worker import thread_pools
    from crowdbench.engine.plugins.registry import METHODS, built_in
    from crowdbench.engine.training.devices import library_versions

    for _point in built_in(METHODS).values():
        _point.load()
    thread_pools()
    library_versions()
finally:
    signal.pthread_sigmask(signal.SIG_SETMASK, _mask)
    signal.signal(signal.SIGINT, _handler)

# Collections in a run would otherwise walk, and so copy, every page inherited from the server.
gc.freeze()
