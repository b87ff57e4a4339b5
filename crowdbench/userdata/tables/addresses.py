"""E-mail and IP addresses, which identify people and must not reach a result or a model unasked."""

import ipaddress
import re
from collections.abc import Iterable

_EMAIL = re.compile(r"[\w.+'-]@[\w-]+(\.[\w-]+)*\.[^\W\d_]{2,}")
_FILE = re.compile(r"(?i)@[0-9]x\.(png|jpe?g|gif|webp)$")


def is_address(text: str) -> bool:
    """Whether the text is an IP address, or an e-mail address with at most a name beside it."""
    text = text.strip()
    if "@" in text:
        return (
            len(text) < 320 and len(text.split()) < 5 and bool(_EMAIL.search(text)) > bool(_FILE.search(text))
        )
    if text.count(".") != 3 and text.count(":") < 2:
        return False
    try:
        ipaddress.ip_address(text)
    except ValueError:
        return False
    # `1.2.1.3` is far more often a code in a taxonomy.
    return ":" in text or any(not 0 < int(part) <= 20 for part in text.split("."))


def holds_addresses(values: Iterable[object]) -> bool:
    """Whether a third or more of a column's distinct values are addresses. Others may be `anonymous`."""
    distinct = [text for text in dict.fromkeys(map(str, values)) if text]
    sample = distinct[:: len(distinct) // 1000 + 1]
    return 3 * sum(map(is_address, sample)) >= len(sample) > 0
