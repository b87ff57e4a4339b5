"""The base of all stored records, and the records that training itself makes."""

from pydantic import BaseModel, ConfigDict

RESULT = "result.json"


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class CrowdSummary(Record):
    fingerprint: str
    """Of the annotations and the held-out split. Runs are paired only where it is equal."""
    items: int
    annotators: int
    labels: int
    """These three count the training part, so `labels / annotators` is the mean workload."""
    gini: float
    workload_edges: list[float]
    workload_counts: list[int]
    """A histogram of labels per annotator over the whole crowd, held-out items included."""
    label_accuracy: float | None = None
    vote_accuracy: float | None = None


class TF32(Record):
    """Where a CUDA GPU was allowed to round float32 factors to 10 bits."""

    matrix_products: bool
    convolutions: bool


class Environment(Record):
    hardware: str
    threads: int
    versions: dict[str, str]
    tf32: TF32 | None = None
    """None on other devices, and in results that did not record it."""
