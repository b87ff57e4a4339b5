"""Argilla's records, flat (`QUESTION.responses`, `QUESTION.responses.users`) or nested (`responses`)."""

from crowdbench.userdata.label_files.columns import item_ids, matching
from crowdbench.userdata.label_files.long import Export
from crowdbench.userdata.label_files.nested import members, spread, unpack
from crowdbench.userdata.label_files.questions import flag, question
from crowdbench.userdata.tables.cells import structure
from crowdbench.userdata.tables.names import is_remark
from crowdbench.userdata.tables.options import ReadOptions, as_list
from crowdbench.userdata.tables.table import TextTable


def recognise(table: TextTable, options: ReadOptions) -> Export | None:
    flat = [one.removesuffix(".users") for one in table.columns if one.endswith(".responses.users")]
    nested = [one for one in table.columns if one.startswith("responses") and _are_responses(table, one)]
    if not (columns := [column for column in (*flat, *nested) if column in table.columns]):
        return None
    titles = {one.removesuffix(".responses").removeprefix("responses."): one for one in columns}
    wanted = as_list(options.get("label"))
    found = [
        one
        for title, one in titles.items()
        if any(matching(name, [title, one, f"{one}.value"]) for name in wanted)
    ]
    found = found or [one for title, one in titles.items() if not is_remark(title)]
    if len(found) != 1:
        choices = {flag("label-column", title): "this question" for title in titles}
        raise question(f"{table.name} has answers to several questions", choices)

    column, items = found[0], item_ids(table, ())
    if column in flat:
        users, status, labels = f"{column}.users", f"{column}.status", [column]
        lists = {name: [*map(members, table[name])] for name in (users, status) if name in table.columns}
        # The one answer of a record is no longer in a list, and may hold a comma or several choices.
        lists[column] = [
            members(text) if len(people) > 1 else [structure(text)] * len(people)
            for text, people in zip(table[column], lists[users], strict=True)
        ]
        table = spread(table, lists)
    else:
        table, users, status = unpack(table, column), f"{column}.user_id", f"{column}.status"
        labels = [one for one in table.columns if one.startswith(f"{column}.") and one.endswith(".value")]
        if status not in table.columns and not {*labels} & {*wanted}:
            raise question(
                f"{table.name}: Argilla's nested export does not say which responses are drafts or discarded. "
                "Export dataset.records.to_list(flatten=True), which does, or let all responses vote",
                {flag("label-column", label): "all responses vote" for label in labels},
            )
    title = next(title for title in titles if titles[title] == column)
    if any(matching(name, [title]) for name in wanted) and column in flat:
        table = table.with_columns({title: table[column]})
    left_out = None
    if status in table.columns:
        state = table[status].str.lower()
        left_out = (state + " response").where(state.isin(("draft", "discarded")), "")
    return Export(table, items, [users], labels, {}, left_out)


def _are_responses(table: TextTable, column: str) -> bool:
    cells = table[column].head(1000)
    return bool((cells.str.contains("user_id") & cells.str.contains("values?['\"]")).any())
