"""From a user's files to the review's folder."""

import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import numpy as np

from crowdbench.core.crowds.crowd import Crowd
from crowdbench.core.crowds.drift import doubts_about
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.outputs import Output
from crowdbench.core.util.progress import waiting
from crowdbench.core.util.seeds import stream
from crowdbench.core.util.spreadsheet import write_csv
from crowdbench.userdata.crowd_sources import names_a_dataset
from crowdbench.userdata.review.inspection import examine, open_crowd
from crowdbench.userdata.review.page import review_page
from crowdbench.userdata.review.posteriors import item_beliefs
from crowdbench.userdata.review.tables import annotator_table, item_table
from crowdbench.userdata.tables.options import CrowdSource, ReadOptions, Source

log = logging.getLogger(__name__)

_FILES = ("index.html", "items.csv", "annotators.csv")


def write_review(
    source: CrowdSource | Crowd,
    out: str | Path,
    *,
    inputs: Source | Sequence[Source] | None = None,
    truth: Source | Sequence[Source] | None = None,
    seed: int = 0,
    permutations: int = 999,
    case: str | None = None,
    data_dir: str | Path | None = None,
    class_order: Sequence[object] | str | None = None,
    device: str | None = None,
    force: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Write `index.html`, `items.csv` and `annotators.csv` in the folder `out`. Gives what `inspect_crowd` does.

    With `inputs`, or with the `text_columns` of the label file, a model is cross-validated on `device`. Its
    predictions then count toward each item's consensus, and the texts are shown. `options` are the keywords of
    `read_crowd`, and with inputs those of `FileDataset`. The other arguments are those of `inspect_crowd`.

    Raises:
        InputError: Also if the review would replace an input, or a file that is not an earlier review's.
    """
    out, named = Path(out).expanduser(), names_a_dataset(source)
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file, and a review is a folder. Give --out a folder.")
    reads = _paths([None if named else source, truth, inputs, list((options.get("row_ids") or {}).values())])
    outputs = {name: Output("--out", out / name, f"a review's {name}", reads, force) for name in _FILES}
    for output in outputs.values():
        output.check()

    with _noting() as notices:
        if inputs is None and not options.get("text_columns"):
            if others := sorted(options.keys() - ReadOptions.__annotations__.keys()):
                raise InputError(f"Without --inputs, these options do not apply: {', '.join(others)}.")
            crowd = open_crowd(source, truth, case, seed, data_dir, cast(ReadOptions, options))
            inspection, predicted, texts = examine(crowd, seed, permutations, class_order), None, None
        else:
            if named or case is not None or isinstance(source, Crowd):
                raise InputError("--inputs goes with files of labels, not with a data set or a Crowd.")
            from crowdbench.userdata.review.predictions import ItemInputs

            given = ItemInputs(source, inputs, truth, options)
            inspection = examine(crowd := given.crowd, seed, permutations, class_order)
            predicted, texts = given.predict(seed, device), given.texts

    with waiting("Weighing the votes"):
        beliefs = item_beliefs(crowd.annotations, crowd.gold, inspection.accuracies.estimate, predicted)
        items = item_table(crowd, beliefs, stream(seed, "ties"), predicted, texts)
    decided = np.asarray(items["consensus"].mask(items["gold"]).sort_index().cat.codes, dtype=np.int64)
    warnings = list(inspection.found["warnings"])
    notices = [notice for notice in notices if notice not in warnings]
    # The page may be passed on, and its readers have no use for this machine's folders.
    for path in filter(Path.is_absolute, reads):
        notices = [notice.replace(str(path), path.name) for notice in notices]
    for doubt in doubts_about("The consensus in items.csv", decided, crowd.annotations, crowd.class_names):
        warnings.append(f"{doubt} Look at the items that it marks as changed before you use it.")
        log.warning(warnings[-1])

    files = _paths([source])
    title = files[0].name + " and more" * (len(files) > 1) if files else ""
    with waiting("Writing the review"):
        page = review_page(title, inspection, items, warnings, notices)
        write_csv(items, outputs["items.csv"])
        write_csv(annotator_table(inspection), outputs["annotators.csv"])
        with outputs["index.html"].write() as file:
            file.write(page)
    log.info(f"Wrote the review: open {out / 'index.html'}. Beside it are items.csv and annotators.csv.")
    return inspection.found | {"warnings": warnings}


def _paths(sources: Sequence[object]) -> list[Path]:
    listing = (one for part in sources for one in (part if isinstance(part, list | tuple) else [part]))
    return [Path(one) for one in listing if isinstance(one, str | Path)]


@contextmanager
def _noting() -> Iterator[list[str]]:
    """Collects this thread's warnings, since the page's reader never sees the terminal."""
    notices: list[str] = []
    logger, thread = logging.getLogger("crowdbench"), threading.get_ident()
    # Python prints a warning by itself only while there is no handler.
    unheard = None if logger.hasHandlers() else logging.lastResort

    class Noting(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.thread == thread:
                notices.append(record.getMessage())
            if unheard:
                unheard.handle(record)

    logger.addHandler(handler := Noting(logging.WARNING))
    try:
        yield notices
    finally:
        logger.removeHandler(handler)
