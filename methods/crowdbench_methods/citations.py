"""The BibTeX entries of the methods' papers, from the files in `bibliography`."""

from pathlib import Path


def _entry(name: str) -> str:
    return (
        Path(__file__).with_name("bibliography").joinpath(f"{name}.bib").read_text(encoding="utf-8").strip()
    )


AGG_NET = _entry("agg-net")
ANNOT_MIX = _entry("annot-mix")
CCC = _entry("ccc")
COIN_NET = _entry("coin-net")
CONAL = _entry("conal")
CROWD_AR = _entry("crowd-ar")
CROWD_LAYER = _entry("crowd-layer")
CROWDLAB = _entry("crowdlab")
DAWID_SKENE = _entry("dawid-skene")
DOCTOR_NET = _entry("doctor-net")
GEO_CROWD_NET = _entry("geo-crowd-net")
MADL = _entry("madl")
MAX_MIG = _entry("max-mig")
MIXUP = _entry("mixup")
TRACE_REG = _entry("trace-reg")
UNION_NET = _entry("union-net")
