"""The full report of Appen, once Figure Eight and CrowdFlower: `_unit_id` and `_worker_id`."""

from crowdbench.core.util.errors import InputError
from crowdbench.userdata.label_files.columns import named
from crowdbench.userdata.label_files.long import Export
from crowdbench.userdata.tables.names import fold
from crowdbench.userdata.tables.options import ReadOptions
from crowdbench.userdata.tables.table import TextTable


def recognise(table: TextTable, options: ReadOptions) -> Export | None:
    units = [column for column in named(table, "unitid") if not column[0].isalpha()]
    if not units:
        return None
    if named(table, "trustedjudgments") and not named(table, "workerid"):
        raise InputError(
            f"{table.name} is Appen's aggregated report, which does not say who voted. Download the full one."
        )
    if not (workers := named(table, "workerid")):
        return None

    # The job's questions and the items' own data both go without the platform's underscore.
    free = [column for column in table.columns if not column.startswith("_")]
    labels = [column for column in free if not fold(column).endswith(("gold", "goldreason"))]
    gold = {label: column for label in labels for column in named(table, fold(label) + "gold")}
    for column in gold.values():
        # A test question may accept several answers, a line each, and is then no known label.
        known = ~table[column].str.contains("\n")
        for flag in named(table, "golden"):
            known &= table[flag].str.lower() != "false"
        table = table.with_columns({column: table[column].where(known, "")})
    left_out = None
    for flag in named(table, "tainted"):
        left_out = (table[flag].str.lower() == "true").map({True: "tainted answer", False: ""})
    return Export(table, units, workers, labels, gold, left_out, mixed=True)
