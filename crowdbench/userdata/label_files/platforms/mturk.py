"""Amazon Mechanical Turk's batch results: `WorkerId`, and `Input.` and `Answer.` columns."""

import logging
import re
from collections import Counter
from dataclasses import replace

import pandas as pd

from crowdbench.core.util.errors import InputError
from crowdbench.core.util.wording import listed
from crowdbench.userdata.label_files.columns import named, prefixed, varies_within
from crowdbench.userdata.label_files.long import Export
from crowdbench.userdata.label_files.nested import members
from crowdbench.userdata.label_files.platforms.assignments import find_items, withdrawn
from crowdbench.userdata.label_files.reading import holds_ticks, ticked
from crowdbench.userdata.tables.documents import records_frame
from crowdbench.userdata.tables.names import fold, is_remark
from crowdbench.userdata.tables.options import ReadOptions, as_list
from crowdbench.userdata.tables.table import TextTable

log = logging.getLogger(__name__)


def recognise(table: TextTable, options: ReadOptions) -> Export | None:
    workers = named(table, "workerid")
    if not workers or not prefixed(table, "answer."):
        return None
    table, answers = _radio_buttons(_crowd_form(table))
    tasks = named(table, "hitid")
    if stacked := _several_items(table, answers, tasks, options):
        table, answers, tasks = stacked
    table, items = find_items(table, tasks, "input.", workers, options)
    return Export(table, items, workers, answers, left_out=withdrawn(table))


def _crowd_form(table: TextTable) -> TextTable:
    """A crowd form sends all its fields as JSON in one column."""
    for column in named(table, "answertaskanswers"):
        forms = [(members(text) or [{}])[0] for text in table[column]]
        if broken := [
            line for line, form in zip(table.cells.index, forms, strict=True) if not isinstance(form, dict)
        ]:
            raise InputError(f"{table.where(broken[0])}: {column!r} is not the JSON of a crowd form.")
        fields = records_frame(forms, table.name, "Answer.")
        table = table.without([column]).with_columns({str(name): values for name, values in fields.items()})
    return table


def _radio_buttons(table: TextTable) -> tuple[TextTable, list[str]]:
    """The table with a column for each group of buttons, and its columns of answers.

    A button is `Answer.NAME.VALUE`, true or false. Those of a group share a name, or each has its own;
    one without a value has `on`.
    """
    answers = prefixed(table, "answer.")
    parts = {one: one.split(".", 2)[1:] for one in answers if one.count(".") > 1 and holds_ticks(table, one)}
    buttons = {column: pair for column, pair in parts.items() if pair[1].lower() != "label"}
    sizes = Counter(name for name, _ in buttons.values())
    groups: dict[str, dict[str, str]] = {}
    for column, (name, value) in buttons.items():
        group = groups.setdefault(f"Answer.{name}" if sizes[name] > 1 else "Answer", {})
        group[column] = name if value.lower() == "on" else value
    groups = {name: group for name, group in groups.items() if len(group) > 1}
    rest = [column for column in answers if not any(column in group for group in groups.values())]
    return table.with_columns({name: ticked(table, group) for name, group in groups.items()}), [
        *groups,
        *rest,
    ]


def _numbered(columns: list[str]) -> dict[str, dict[str, str]]:
    """The columns that differ only in their last number, under their name without it."""
    stems: dict[str, dict[str, str]] = {}
    for column in columns:
        if found := re.fullmatch(r"(.*?)[ _-]?([0-9]+)([^0-9]*)", column):
            stems.setdefault(found[1] + found[3], {})[found[2]] = column
    return {stem: group for stem, group in stems.items() if len(group) > 1}


def _several_items(
    table: TextTable, answers: list[str], tasks: list[str], options: ReadOptions
) -> tuple[TextTable, list[str], list[str]] | None:
    """A row per item, where a HIT has `Input.text1`, `Input.text2`, `Answer.q1` and `Answer.q2`."""
    questions, inputs = _numbered(answers), _numbered(prefixed(table, "input."))
    numbers = next((list(one) for one in questions.values() if set(one) in map(set, inputs.values())), None)
    if numbers is None:
        return None
    questions, inputs = (
        {k: v for k, v in one.items() if set(v) == set(numbers)} for one in (questions, inputs)
    )
    columns = [column for group in questions.values() for column in group.values()]
    if {*map(fold, as_list(options.get("label")))} & {*map(fold, columns)}:
        log.warning(
            f"{table.name}: each HIT seems to hold several items, and --label-column reads only one of them. "
            "Without that flag, all are read."
        )
        return None
    log.warning(
        f"{table.name}: read {listed(columns)} as the answers to {len(numbers)} items in each HIT. "
        "If they are different questions on one item, choose one with --label-column."
    )
    groups, parts = questions | inputs, []
    for number in numbers:
        part = table.cells.drop(columns=[column for group in groups.values() for column in group.values()])
        part = part.assign(**{stem: table.cells[group[number]] for stem, group in groups.items()})
        part = part.assign(**{task: part[task] + f"/{number}" for task in tasks})
        parts.append(part[part[list(groups)].ne("").any(axis=1)])  # the last HIT may not be full
    labels = [stem for stem in questions if not is_remark(stem)]
    table = replace(table, cells=pd.concat(parts))
    # A numbered input names the items, unless the same one comes with different other inputs.
    alone = len(inputs) == 1 and not any(
        varies_within(table, one, [*inputs]) for one in prefixed(table, "input.")
    )
    return table, labels, list(inputs) if alone else tasks
