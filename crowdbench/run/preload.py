"""Imported once by the fork server, so that no run pays for these imports."""

import gc

import sklearn.cluster  # noqa: F401
import torch._dynamo  # noqa: F401  (torch's optimisers import it on first use)

import crowdbench.run.worker  # noqa: F401

# Collections in a run would otherwise walk, and so copy, every page inherited from the server.
gc.freeze()
