"""The CCC paper's numbers."""

import csv
from functools import cache
from importlib.resources import files

from crowdbench.benchmark.store.spec import RunSpec

SOURCE = "Zhang et al., AAAI 2024, arXiv 2312.07331"


@cache
def _numbers() -> dict[tuple[str, str, str], dict[str, tuple[float, float]]]:
    numbers: dict[tuple[str, str, str], dict[str, tuple[float, float]]] = {}
    for line in csv.DictReader(files(__package__).joinpath("published.csv").read_text("utf-8").splitlines()):
        methods = numbers.setdefault((line["dataset"], line["case"], line["metric"]), {})
        methods[line["method"]] = float(line["mean"]), float(line["std"])
    return numbers


def paper_datasets() -> list[str]:
    return list(dict.fromkeys(dataset for dataset, _, _ in _numbers()))


def published_scores(spec: RunSpec, metric: str) -> dict[str, tuple[float, float]]:
    """Each method's mean and standard deviation in percent; empty if the paper has no such column."""
    return _numbers().get((spec.dataset, spec.case, metric), {})
