"""A user's names and texts as the page shows them. The page may be sent on, so it holds no e-mail or IP address."""

import re
from collections.abc import Sequence

from crowdbench.core.util.wording import printable
from crowdbench.userdata.tables.addresses import is_address

_MAYBE_ADDRESS = re.compile(
    r"[\w.+%-][\w.+%'-]{0,63}@[\w.-]+|\d{1,3}(\.\d{1,3}){3}|(?<!\w)[0-9a-fA-F]{0,4}(:[0-9a-fA-F]{0,4}){2,7}(?!\w)"
)


def _is_address(found: re.Match[str]) -> bool:
    return bool(found[0].strip(":")) and is_address(found[0].rstrip("."))


def page_names(annotator_ids: Sequence[str]) -> list[str]:
    """An id that holds an address becomes `annotator 7`. annotators.csv says who that is."""
    names, taken = list(annotator_ids), set(annotator_ids)
    for index, name in enumerate(annotator_ids):
        # As an annotator's id, four small numbers are no code in a taxonomy.
        if any(found[1] or _is_address(found) for found in _MAYBE_ADDRESS.finditer(name)):
            names[index] = f"annotator {index + 1}"
            while names[index] in taken:
                names[index] += "*"
    return names


def shown(text: str, limit: int = 40) -> str:
    """Without addresses or control codes, and cut to the limit. The middle goes, since ids differ at either end."""
    text = _MAYBE_ADDRESS.sub(lambda found: "[address]" if _is_address(found) else found[0], text)
    return printable(text if len(text) <= limit else f"{text[: limit // 2]}…{text[1 - limit // 2 :]}")


def percent(share: float) -> str:
    """Never 0% or 100% for what is not quite."""
    return (
        "under 1%" if 1e-9 < share <= 0.005 else "over 99%" if 0.995 <= share < 1 - 1e-9 else f"{share:.0%}"
    )


def fine_percent(share: float) -> str:
    return f"{share:.1%}"
