"""CSV and its relatives: finding the separator and splitting the rows."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice

import clevercsv

from crowdbench.core.util.errors import InputError
from crowdbench.userdata.tables.cells import Grid, collect_rows

_SPELLED = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


def read_delimited(content: bytes, name: str, separator: str | None) -> Grid:
    """Split UTF-8 text into cells. A space as the separator stands for any run of spaces."""
    if hint := re.match(rb'"?sep=([\t -~])"?[,;\t ]*(?=[\r\n])', content):
        content, separator = content[hint.end() :], separator or hint[1].decode()
    sample = list(islice((line for line in _lines(content[:4_000_000]) if line.strip()), 100))
    sample = sample[: max(4, 20_000 // max(map(len, sample), default=1))]
    # The limit is global to the process, and its default is less than a long document in one cell.
    previous_limit = csv.field_size_limit(2**30)
    try:
        separator = _SPELLED.get(separator.lower(), separator) if separator else _find_separator(sample)
        if len(separator) != 1 or separator in '"\r\n':
            raise InputError(f"--separator must be one character, 'tab' or 'space', not {separator!r}.")
        padded = separator == " " or any(f'{separator} "' in line for line in sample)
        rows = partial(_rows, content, name, separator, padded)
        try:
            return collect_rows(islice(rows(strict=True), bool(hint), None), name, separator)
        except csv.Error:
            return collect_rows(islice(rows(strict=False), bool(hint), None), name, separator)
    finally:
        csv.field_size_limit(previous_limit)


def _lines(content: bytes) -> Iterable[str]:
    return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", errors="replace", newline="")


def _find_separator(sample: list[str]) -> str:
    # Spaces occur within cells too, so they are offered only where no line goes without.
    offered = [*"\t;,|", *([" "] if all(" " in line.strip() for line in sample) else [])]
    # The library's time grows with the square of a word's length, and a cell may hold an image in Base64.
    text = re.sub(r'([^\s,;|"]{40})[^\s,;|"]+', r"\1", "".join(sample))[:100_000]
    if not any(separator in text for separator in offered if separator != ","):
        return ","
    dialect = clevercsv.Detector().detect(text, delimiters=offered)
    return (dialect and dialect.delimiter) or ","


def _rows(
    content: bytes, name: str, separator: str, padded: bool, *, strict: bool
) -> Iterator[tuple[int, list[str]]]:
    lines = _lines(content)
    if separator == " ":
        lines = (line.strip().replace("\t", " ") + "\n" for line in lines)
    # Many writers of TSV never quote, so there a quotation mark that breaks the rules is just text.
    literal = separator == "\t" and not strict
    reader = csv.reader(
        lines,
        delimiter=separator,
        skipinitialspace=padded,
        strict=strict,
        quoting=csv.QUOTE_NONE if literal else csv.QUOTE_MINIMAL,
    )
    line = 1
    for row in reader:
        if reader.line_num > line and (not strict or _swallowed_rows(row, separator)):
            if separator == "\t":
                raise csv.Error
            raise InputError(
                f"{name}, line {line}: a quotation mark here or further down is not closed properly, so "
                'several rows may run together. Close it, or write a mark inside a quoted cell as "".'
            )
        yield line, row if len(row) > 1 or (row and row[0].strip()) else []
        line = reader.line_num + 1


def _swallowed_rows(row: list[str], separator: str) -> bool:
    """Whether each line of this row is a whole row itself, as between two stray quotation marks."""
    # In prose a space follows each comma.
    parted = separator.join(cell.replace(f"{separator} ", "") for cell in row)
    counts = [line.count(separator) for line in re.split("[\r\n]+", parted)]
    return len(row) > 2 and sum(count == len(row) - 1 for count in counts) >= max(2, 0.7 * len(counts))
