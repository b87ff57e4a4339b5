"""All tables' numbers as one CSV table."""

import csv
import io
from collections.abc import Sequence

from crowdbench.benchmark.report.tables.layout import Table
from crowdbench.core.util.wording import defuse_formula, printable


def as_csv(tables: Sequence[Table]) -> str:
    records = [record for table in tables for record in table.records]
    output = io.StringIO()
    names = dict.fromkeys(name for record in records for name in record)
    writer = csv.DictWriter(output, list(names), lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: _field(value) for name, value in record.items()} for record in records)
    return output.getvalue()


def _field(value: bool | int | float | str | None) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:z.10g}"
    return printable(defuse_formula(value)) if isinstance(value, str) else value
