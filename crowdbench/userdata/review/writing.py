"""From a user's files to the review's folder."""

import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any, cast

import pandas as pd

from crowdbench.core.crowds.crowd import Crowd
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.outputs import Output
from crowdbench.core.util.progress import waiting
from crowdbench.core.util.seeds import stream
from crowdbench.core.util.spreadsheet import write_csv
from crowdbench.userdata.audit import add_audit
from crowdbench.userdata.crowd_sources import names_a_dataset, plugin_file
from crowdbench.userdata.review.inspection import examine, open_crowd
from crowdbench.userdata.review.names import page_names
from crowdbench.userdata.review.page import review_page
from crowdbench.userdata.review.tables import annotator_table, audit_table, item_table
from crowdbench.userdata.tables.options import CrowdSource, ReadOptions, Source, as_list

log = logging.getLogger(__name__)

_FILES = ("index.html", "items.csv", "annotators.csv")


def write_review(
    source: CrowdSource | Crowd,
    out: str | Path,
    *,
    inputs: Source | Sequence[Source] | None = None,
    truth: Source | Sequence[Source] | None = None,
    audit: Source | Sequence[Source] | None = None,
    audit_size: int = 200,
    seed: int = 0,
    permutations: int = 999,
    case: str | None = None,
    data_dir: str | Path | None = None,
    class_order: Sequence[object] | str | None = None,
    device: str | None = None,
    force: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Write `index.html`, `items.csv`, `annotators.csv` and `audit.csv` in `out`. Gives what `inspect_crowd` does.

    With `inputs`, or with the `text_columns` of the label file, a model is cross-validated on `device`. Its
    predictions then count toward each item's consensus, and the texts are shown. `options` are the keywords of
    `read_crowd`, and with inputs those of `FileDataset`. The other arguments are those of `inspect_crowd`.

    `audit.csv` gets `audit_size` random items. Once it has been edited it is kept, even with `force`.

    Raises:
        InputError: Also if the review would replace an input or, without `force`, a file that was edited.
    """
    out, named = Path(out).expanduser(), names_a_dataset(source)
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file, and a review is a folder. Give --out a folder.")
    if audit_size < 1:
        raise InputError(f"--audit-size must be at least 1, not {audit_size}.")
    row_ids = list((options.get("row_ids") or {}).values())
    reads = _paths(plugin_file(source) if named else source, truth, audit, inputs, row_ids)
    outputs = {name: Output("--out", out / name, f"a review's {name}", reads, force) for name in _FILES}
    for output in outputs.values():
        output.check()
    reading = cast(
        ReadOptions, {key: options[key] for key in options.keys() & ReadOptions.__annotations__.keys()}
    )

    with _noting() as notices:
        if inputs is None and not options.get("text_columns"):
            if others := sorted(options.keys() - reading.keys()):
                raise InputError(f"Without --inputs, these options do not apply: {', '.join(others)}.")
            given, crowd = None, open_crowd(source, truth, case, seed, data_dir, reading)
        else:
            if named or case is not None or isinstance(source, Crowd):
                raise InputError("--inputs goes with files of labels, not with a data set or a Crowd.")
            from crowdbench.userdata.review.predictions import ItemInputs

            crowd = (given := ItemInputs(source, inputs, truth, options)).crowd
        crowd, audited = add_audit(crowd, audit, reading)
        predict = cache(partial(given.predict, len(crowd.class_names), seed, device)) if given else None
        inspection = examine(crowd, audited, seed, permutations, class_order, predict)

    texts, names, files = given.texts if given else {}, page_names(crowd.annotator_ids), _paths(source)
    notices = [notice for notice in notices if notice not in inspection.found["warnings"]]
    # The page may be passed on, and its readers have no use for this machine's folders.
    for path in filter(Path.is_absolute, reads):
        notices = [notice.replace(str(path), path.name) for notice in notices]
    with waiting("Writing the review"):
        items = item_table(inspection, stream(seed, "order"), predict() if predict else None, texts)
        title = files[0].name + " and more" * (len(files) > 1) if files else ""
        page = review_page(title, inspection, items, names, notices)
        write_csv(items, outputs["items.csv"])
        write_csv(annotator_table(inspection, names), outputs["annotators.csv"])
        with outputs["index.html"].write() as file:
            file.write(page)
    _write_audit(
        audit_table(crowd, audit_size, seed, texts),
        Output("--out", out / "audit.csv", "an empty audit", reads),
    )
    log.info(
        f"Wrote the review: open {out / 'index.html'}. Beside it are items.csv, annotators.csv and audit.csv."
    )
    return inspection.found


def _write_audit(table: pd.DataFrame, output: Output) -> None:
    """An audit is filled in where it lies, and the next review goes to the same folder."""
    try:
        write_csv(table, output)
    except InputError:
        if not output.path.is_file():
            raise
        if not any(
            Path(read).expanduser().resolve() == output.path.resolve() for read in output.reads if read
        ):
            log.warning(f"{output.path} was edited, so it is kept. To use it, add --audit {output.path}.")


def _paths(*sources: object) -> list[Path]:
    return [Path(one) for part in sources for one in as_list(part) if isinstance(one, str | Path)]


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
