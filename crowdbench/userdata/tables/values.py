"""The spellings under which ids and labels are compared."""

import logging
import re
import unicodedata
from collections.abc import Iterable, Sequence
from decimal import Decimal
from functools import lru_cache
from typing import TypeAlias

import numpy as np
import pandas as pd

from crowdbench.core.crowds.annotations import Ints
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.wording import counted, listed

log = logging.getLogger(__name__)

Texts: TypeAlias = "pd.Series[str]"

SPACES = " \t\r\n\v\f\x1a\u00a0\u2002\u2003\u2007\u2009\u200b\u200e\u200f\u202f\u2060\u3000\ufeff"
MISSING = (
    "nan",
    "na",
    "n/a",
    "<na>",
    "null",
    "\\n",
    "-",
    "–",
    "—",
    "#n/a",
    "#value!",
    "#ref!",
    "#div/0!",
    "#name?",
)
"""What stands for no value, in lower case. `None` is not among them: it is a common class."""
GAPS = frozenset(("", "-1", *MISSING))
"""What may stand for no label in a matrix."""

_HALF_WIDTH = {
    code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F) if chr(code).isalnum() or code in (0xFF0D, 0xFF0E)
}
_WIDE_DIGITS = str.maketrans("０１２３４５６７８９", "0123456789")
_PLAIN_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_NUMBER = re.compile(r"[+-]?(0|[1-9][0-9]{0,30})(\.[0-9]{1,30})?([eE][+-][0-9]{1,2})?")


def is_number_or_missing(text: str) -> bool:
    return not text or text.lower() in MISSING or bool(_NUMBER.fullmatch(text.replace(",", ".")))


def _tidy(text: str) -> str:
    text = unicodedata.normalize("NFC", text).strip(SPACES)
    # Exports, ours among them, put an apostrophe before what a spreadsheet would take for a formula.
    if text.startswith(("'=", "'+", "'-", "'@")):
        return text[1:]
    # Others write ="007" to keep a spreadsheet from dropping the zeros.
    return text[2:-1] if text.startswith('="') and text.endswith('"') and text.count('"') == 2 else text


def _tidy_label(text: str) -> str:
    text = " ".join(_tidy(text).translate(_HALF_WIDTH).split())
    if text.lower() in ("true", "false"):
        return text.lower()
    number = text.replace("−", "-")
    if not re.search(",[0-9]{3}$", number):
        number = number.replace(",", ".")
    if not _NUMBER.fullmatch(number):
        return text
    # Only whole numbers are respelled: 1.1 and 1.10 may be two codes of a taxonomy.
    value = Decimal(number)
    return str(int(value)) if value == int(value) else number


@lru_cache(2**12)
def label_key(text: str) -> str:
    """Equal for spellings of one label: `CAT ` and `cat`, `2.0` and `2`."""
    return _tidy_label(text).casefold()


def _sorted(names: Iterable[str]) -> list[str]:
    """Numbers by value and before any text, so that class 10 follows class 9."""

    def order(name: str) -> tuple[bool, Decimal | int, str, str]:
        numeric = _PLAIN_NUMBER.fullmatch(name)
        return not numeric, Decimal(name) if numeric else 0, name.casefold(), name

    return sorted(names, key=order)


def _merge(texts: Texts, tidied: list[str], codes: Ints, keep_case: bool, what: str) -> Texts:
    """Give the spellings of one value its commonest spelling, and report those that were changed."""
    originals, counts = texts.unique().tolist(), np.bincount(codes, minlength=len(tidied))
    if keep_case and tidied == originals:
        return texts.astype(pd.StringDtype("pyarrow"))
    uses: dict[str, dict[str, int]] = {}
    for text, count in zip(tidied, counts, strict=True):
        group = uses.setdefault(text if keep_case else text.casefold(), {})
        group[text] = group.get(text, 0) + count
    chosen = {key: max((count, text) for text, count in group.items())[1] for key, group in uses.items()}
    spellings = [chosen[text if keep_case else text.casefold()] for text in tidied]
    changed = [place for place, text in enumerate(spellings) if text and text != originals[place]]
    if changed:
        examples = ", ".join(f"{listed([originals[at]])} as {listed([spellings[at]])}" for at in changed[:3])
        by_case = any(spellings[place] != tidied[place] for place in changed)
        log.warning(
            f"{what}: unified the spelling in {counted(counts[changed].sum(), 'cell')}, reading {examples}."
            + (" If letter case matters, pass --keep-case." if by_case else "")
        )
    return pd.Series(pd.array(spellings, dtype=pd.StringDtype("pyarrow"))[codes], index=texts.index)


def clean_ids(texts: Texts, what: str, *, keep_case: bool = True) -> Texts:
    """Ids in the form in which they are joined. They stay text: `007` is not `7`. `what` opens messages."""
    codes, originals = pd.factorize(texts)
    tidied = [_tidy(text) for text in originals.tolist()]
    for text in tidied:
        if "+" in text and re.fullmatch(r"[0-9]([.,][0-9]{1,16})?[eE]\+(1[1-9]|[2-9][0-9])", text):
            raise InputError(
                f"{what}: the id {text!r} was rounded by a program that took it for a number, so different "
                "ids may have become one. Export the column as text."
            )
    # A program that held whole-number ids as floats wrote every one of them that way.
    if all(re.fullmatch(r"(0|[1-9][0-9]*)[.,]0|[0-9]\.[0-9]{18}e\+[0-9]{2}|", text) for text in tidied):
        tidied = [_tidy_label(text) for text in tidied]
    # Full-width digits are mended only where the id also occurs without them.
    if wide := {text: text.translate(_WIDE_DIGITS) for text in tidied if not text.isascii()}:
        known = set(tidied)
        tidied = [wide[text] if wide.get(text) in known else text for text in tidied]
    return _merge(texts, tidied, codes, keep_case, what)


def clean_labels(
    texts: Texts, what: str, *, missing: Sequence[str] | None = None, keep_case: bool = False
) -> Texts:
    """Labels with one spelling per class, and `""` where there is none. `what` opens notices."""
    codes, originals = pd.factorize(texts)
    tidied = [_tidy_label(text) for text in originals.tolist()]
    # A typed full stop is mended only where the class also occurs without it.
    keys = {text.casefold() for text in tidied}
    tidied = [
        text[:-1] if re.fullmatch(r"[^.]+\.", text) and text[:-1].casefold() in keys else text
        for text in tidied
    ]
    if missing is None:
        absent = set(MISSING) - ({"-"} if "+" in tidied else set())
    else:
        absent = {"nan", *map(label_key, missing)}
    dropped = [place for place, text in enumerate(tidied) if text and text.casefold() in absent]
    if dropped:
        names = sorted({tidied[place] for place in dropped})
        doubtful = missing is None and any(name.casefold() != "nan" for name in names)
        log.warning(
            f"{what}: read {listed(names)} as no label in {counted(np.isin(codes, dropped).sum(), 'cell')}."
            + (" If that is a class, pass --missing=''." if doubtful else "")
        )
    tidied = ["" if text.casefold() in absent else text for text in tidied]
    return _merge(texts, tidied, codes, keep_case, what)


def encode(texts: Texts) -> tuple[Ints, tuple[str, ...]]:
    """Number the values in an order that depends on the values alone; `""` is -1."""
    codes, values = pd.factorize(texts)
    names = _sorted(value for value in values.tolist() if value)
    return pd.Index(names, dtype=values.dtype).get_indexer(values)[codes].astype(np.int64), tuple(names)


def match_classes(labels: Iterable[str], class_names: Sequence[str]) -> tuple[Ints, tuple[str, ...]]:
    """Each label's class (-1 for `""`), and the class names with any new ones added at the end."""
    labels = list(labels)
    exact = {name: place for place, name in enumerate(class_names)}
    loose = {label_key(name): place for name, place in exact.items()}
    if len(loose) < len(exact):  # the classes were read with their letter case kept
        loose = {}
    names, places = list(class_names), {"": -1}
    for label in _sorted(set(labels) - {""}):
        places[label] = exact.get(label, loose.get(label_key(label), len(names)))
        if places[label] == len(names):
            names.append(label)
    return np.array([places[label] for label in labels], dtype=np.int64), tuple(names)
