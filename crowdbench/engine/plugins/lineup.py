"""Which methods are the paper's, the baseline, the focus and `auto`'s. The built-in methods' package says."""

from importlib.metadata import distribution

_declared = distribution("crowdbench").entry_points.select(group="crowdbench.lineup")["built-in"].load()

PAPER_METHODS: tuple[str, ...] = _declared.PAPER
BASELINE: str = _declared.BASELINE
FOCUS: str = _declared.FOCUS
SHORT_LIST: tuple[str, ...] = _declared.SHORT_LIST
METHOD_CITATIONS: dict[str, str] = _declared.CITATIONS
DEFAULT_METHOD: str = _declared.DEFAULT
