"""All tables' numbers as one CSV table."""

from collections.abc import Sequence

import pandas as pd

from crowdbench.benchmark.report.tables.layout import Table
from crowdbench.core.util.spreadsheet import csv_text
from crowdbench.core.util.wording import printable


def as_csv(tables: Sequence[Table]) -> str:
    records = [record for table in tables for record in table.records]
    return csv_text(pd.DataFrame(records, dtype=object).map(_field, na_action="ignore"))


def _field(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:z.10g}" if isinstance(value, float) else printable(str(value))
