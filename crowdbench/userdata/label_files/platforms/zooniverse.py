"""Zooniverse's classification export: `subject_ids`, and a JSON list of tasks in `annotations`."""

from typing import Any

import pandas as pd

from crowdbench.core.util.errors import InputError
from crowdbench.userdata.label_files.columns import named
from crowdbench.userdata.label_files.long import Export
from crowdbench.userdata.label_files.nested import members
from crowdbench.userdata.tables.options import ReadOptions
from crowdbench.userdata.tables.table import TextTable


def recognise(table: TextTable, options: ReadOptions) -> Export | None:
    subjects, tasks = named(table, "subjectids"), named(table, "annotations")
    if not subjects or not tasks or not named(table, "classificationid"):
        return None
    # Every workflow calls its first task T0, and a task's wording changes between versions.
    prefixes = [""] * len(table.cells)
    for column in named(table, "workflowid"):
        if table[column].nunique() > 1:
            prefixes = list(table[column] + ".")
    records = []
    for line, prefix, text in zip(table.cells.index, prefixes, table[tasks[0]], strict=True):
        if not all(isinstance(task, dict) for task in members(text)):
            raise InputError(f"{table.where(line)}: {tasks[0]!r} is not a JSON list of tasks.")
        records.append({f"{prefix}{task.get('task')}": _choice(task.get("value")) for task in members(text)})
    answers = pd.DataFrame(records, dtype=object)
    table = table.with_columns({str(name): values for name, values in answers.items()})
    # A volunteer who is not logged in has a name but no id.
    people = named(table, "username", "userid")[:1]
    official = next((table[column] for column in named(table, "goldstandard")), None)
    left_out = None
    for column in named(table, "metadata"):
        # Zooniverse counts a volunteer's first look at a subject, and marks the later ones.
        again = table[column].str.contains(r'"(?:seen_before|already_seen)":\s*true')
        keys = [table[one].array for one in (*subjects, *people, *named(table, "workflowid"))]
        left_out = (again & ~again.groupby(keys).transform("all")).map({True: "second look", False: ""})
    return Export(table, subjects, people, list(answers.columns), {}, left_out, official)


def _choice(value: Any) -> Any:
    """Survey tasks and dropdowns wrap each choice in a record."""
    if isinstance(value, list):
        return [one.get("choice", one.get("label", one)) if isinstance(one, dict) else one for one in value]
    return value
