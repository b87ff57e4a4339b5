"""The bibliography of the methods and data sets in a report."""

import re
from collections.abc import Iterable

from crowdbench.benchmark.datasets import citations
from crowdbench.benchmark.store.records import Result
from crowdbench.engine.plugins.lineup import METHOD_CITATIONS

HEADER = "% The methods and data sets of a crowdbench report. The next report replaces this file."
_ENTRY = re.compile(r"^[ \t]*(?=@\w+\s*\{\s*([^,\s]+)\s*,)", re.MULTILINE)


def bibliography(results: Iterable[Result]) -> str:
    """BibTeX with each entry once, under comments that give the keys for each name."""
    methods, datasets = {}, {}
    for result in sorted(results, key=lambda result: (result.ended or 0, result.id)):
        spec, display = result.spec, result.spec.display
        methods[spec.method], datasets[spec.dataset] = display.method_citation, display.dataset_citation
        if result.ended is None:
            # Such a run was stored before runs carried their citations.
            methods[spec.method] = display.method_citation or METHOD_CITATIONS.get(spec.method, "")
            datasets[spec.dataset] = citations.BY_DATASET.get(spec.dataset, "")
    comments, entries = [HEADER], dict[str, str]()
    for name, citation in [*sorted(methods.items()), *sorted(datasets.items())]:
        _, *parts = _ENTRY.split(citation)
        own = dict(zip(parts[::2], map(str.strip, parts[1::2]), strict=True))
        entries = own | entries
        # BibTeX reads an at sign even in a comment.
        comments.append("% " + re.sub(r"[^\w .,:/+-]", "_", f"{name}: {', '.join(own) or 'none declared'}"))
    return "\n\n".join(["\n".join(comments), *(entries[key] for key in sorted(entries))]) + "\n"
