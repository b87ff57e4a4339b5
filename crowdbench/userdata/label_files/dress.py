"""The markup, quotation marks and headings in which language models wrap an answer."""

import re

_HEADING = "(?:(?:the|my|final|predicted|correct) )*(?:label|answer|class|classification|category|prediction"
_HEADING += "|sentiment|output|response|rating|score|verdict|result|relevance)"
_DRESSES = [
    re.compile(pattern, re.DOTALL | re.IGNORECASE)
    for pattern in (
        r"```\w*\n(.+)```|`+(.+?)`+|\*+(.+?)\*+|__(.+)__|#+ (.+)",
        r""""([^"]+)"|'([^']+)'|[“‘](.+)[”’]""",
        r"""\[+([^][]+)\]+|\{([^{}]+)\}|\$?\\boxed\{(.+)\}\$?|<\w+>([^<]+)</\w+>""",
        rf"""<think>.*</think>(.+)|[*"']*{_HEADING}[*"']*(?: is\b:?|\s*[:=])(?:\*\* )?(.+)""",
        r"(.+)[.!]",
    )
]


def undressed(answer: str) -> str:
    """`ham` for `**ham**`, `"ham".` or `Label: ham`. A full stop alone is no dress."""
    text = answer
    for _ in range(8):
        if not (found := next(filter(None, (dress.fullmatch(text) for dress in _DRESSES)), None)):
            break
        text = found[found.lastindex or 0].strip()
    return text if re.search(r"\w", text) and text + "." != answer else answer
