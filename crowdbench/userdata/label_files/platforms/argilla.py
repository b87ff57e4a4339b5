"""Argilla's records, flat (`QUESTION.responses`, `QUESTION.responses.users`) or nested (`responses`)."""

from crowdbench.core.util.errors import InputError
from crowdbench.core.util.wording import listed
from crowdbench.userdata.label_files.columns import likely_columns, named, prefixed
from crowdbench.userdata.label_files.export import Export
from crowdbench.userdata.label_files.lists import members, spread, spread_records
from crowdbench.userdata.tables.cells import structure
from crowdbench.userdata.tables.names import fold, is_remark
from crowdbench.userdata.tables.options import ReadOptions
from crowdbench.userdata.tables.table import TextTable


def recognise(table: TextTable, options: ReadOptions) -> Export | None:
    flat = [one.removesuffix(".users") for one in table.columns if one.endswith(".responses.users")]
    nested = [
        one for one in prefixed(table, "responses.") if table.cells[one].str.contains('"user_id"').any()
    ]
    questions = {one.removesuffix(".responses").removeprefix("responses."): one for one in (*flat, *nested)}
    questions = {name: column for name, column in questions.items() if column in table.columns}
    if not questions:
        return None
    found = [name for name in questions if not is_remark(name)]
    if (wanted := options.get("label")) is not None:
        found = [name for name, column in questions.items() if fold(wanted) in (fold(name), fold(column))]
    if len(found) != 1:
        raise InputError(
            f"{table.name} has answers to {listed(questions, 30)}. Choose one with --label-column."
        )

    column, items = questions[found[0]], named(table, "id") or likely_columns(table, "item", ())
    if column in flat:
        users, status = f"{column}.users", f"{column}.status"
        lists = {
            name: [*map(members, table.cells[name])] for name in (users, status) if name in table.columns
        }
        # The one answer of a record is no longer in a list, and may hold a comma or several choices.
        lists[column] = [
            members(text) if len(people) > 1 else [structure(text)] * len(people)
            for text, people in zip(table.cells[column], lists[users], strict=True)
        ]
        table = spread(table, lists)
    else:
        table, column, users, status = spread_records(table, column), "value", "user_id", "status"
    left_out = None
    if status in table.columns:
        state = table.cells[status].str.lower()
        left_out = (state + " response").where(state.isin(("draft", "discarded")), "")
    label = wanted or found[0]
    return Export(table.with_columns({label: table.cells[column]}), items, [users], [label], {}, left_out)
