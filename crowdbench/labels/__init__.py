"""What can be learnt from crowd labels alone, without inputs or training."""

from crowdbench.labels.aggregation import aggregate
from crowdbench.labels.inspection import inspect_crowd

__all__ = ["aggregate", "inspect_crowd"]
