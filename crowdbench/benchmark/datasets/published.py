"""What the built-in data sets share."""

from crowdbench.engine.features.dataset import DatasetSource


class Published(DatasetSource):
    """A public data set, read from its publisher's files."""

    offered_inputs: tuple[str, ...] = ("raw", "encoded")
