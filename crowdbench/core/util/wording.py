"""Phrases shared by notices and errors, and the guards that keep a user's text from acting as a command."""

import re
from collections.abc import Iterable


def counted(number: int, noun: str) -> str:
    """`1 row`, `2,000 rows`, `3 classes`."""
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"


def listed(values: Iterable[object], limit: int = 5) -> str:
    """The first few values, quoted and cut short, and how many more there are."""
    texts = [str(value) for value in values]
    shown = ", ".join(repr(text if len(text) <= 60 else text[:57] + "...") for text in texts[:limit])
    return shown + (f" and {len(texts) - limit:,} more" if len(texts) > limit else "")


def split_commas(given: Iterable[str] | None) -> list[str]:
    """The values in one text or in several, as a repeated flag gives them. Each may have commas."""
    texts = [given] if isinstance(given, str) else given or ()
    return [part.strip() for text in texts for part in text.split(",") if part.strip()]


def printable(text: str) -> str:
    r"""One line with its control codes spelt out, as `\n` or `\x1b`, so that it cannot steer a terminal."""
    controls = r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]"
    return re.sub(controls, lambda found: ascii(found[0])[1:-1], text)


def defuse_formula(text: str) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    return f"'{text}" if re.match(r"\s*[=+\-@].|[\t\r]", text, re.DOTALL) else text
