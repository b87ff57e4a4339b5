"""From answers as people and language models give them to classes, and the answers that are none."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Sequence

import pandas as pd

from crowdbench.core.util.errors import InputError
from crowdbench.core.util.wording import counted, listed
from crowdbench.userdata.label_files.questions import flag, question
from crowdbench.userdata.tables.cells import cell_text, structure
from crowdbench.userdata.tables.values import Texts, is_number_or_missing, label_key

log = logging.getLogger(__name__)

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
_REFUSAL = re.compile(
    r"(?i)(I(['’]m| am) (sorry|unable|not able)|I (cannot|can['’]t|apologi)|sorry\b|as an AI\b|error:)"
)


def undressed(answer: str) -> str:
    """`ham` for `**ham**`, `"ham".` or `Label: ham`. A full stop alone is no dress."""
    text = answer
    for _ in range(8):
        if not (found := next(filter(None, (dress.fullmatch(text) for dress in _DRESSES)), None)):
            break
        text = found[found.lastindex or 0].strip()
    return text if re.search(r"\w", text) and text + "." != answer else answer


def plain_answers(answers: Texts, origin: str, classes: Sequence[str]) -> Texts:
    """The answers without their dress, and with `classes` given, without those that are none of them."""
    counts = answers.value_counts(sort=False).drop("", errors="ignore")
    # Platforms wrap a single choice in a list.
    plain = {text: cell_text(structure(text)) if text[0] == "[" else text for text in counts.index.tolist()}
    bare = {text: undressed(one) for text, one in plain.items()}
    # Commas part the classes, unless an answer shows that they belong to the name.
    keys = {*map(label_key, bare.values())}
    valid = {
        label_key(one) for text in classes for one in ([text] if label_key(text) in keys else text.split(","))
    }
    bare |= {text: one for text, one in plain.items() if label_key(one) in valid}
    # Where no two spellings meet, a dress such as `Class: A` is the name of the class.
    if valid or len(keys) < len({*map(label_key, plain.values())}):
        if dressed := [text for text in plain if bare[text] != plain[text]]:
            examples = ", ".join(f"{listed([text])} as {listed([bare[text]])}" for text in dressed[:3])
            number = counted(counts[dressed].sum(), "answer")
            log.warning(f"{origin}: took the class out of {number}, reading {examples}.")
        plain = bare
    if valid:
        for text, one in plain.items():
            plain[text] = next((form for form in (one, _first_phrase(one)) if label_key(form) in valid), "")
        if others := [text for text in plain if not plain[text]]:
            number = counted(counts[others].sum(), "answer")
            log.warning(f"{origin}: left out {number} outside --classes: {listed(others)}.")
    changed = {text: one for text, one in plain.items() if one != text}
    return answers.map(lambda text: changed.get(text, text)).astype(answers.dtype) if changed else answers


def _first_phrase(answer: str) -> str:
    """What stands before an explanation, as in `ham (it is about lunch)`."""
    return undressed(re.split(r"\n|[.:!] | [-–—] | \(|,? because ", answer, maxsplit=1)[0].strip())


def check_single(origin: str, answers: Collection[str]) -> None:
    """Refuse answers, as the file spells them, that are more than one class."""
    keys = {label_key(answer) for answer in answers}
    places: dict[str, set[int]] = {}
    for answer in answers:
        value = structure(answer)
        if isinstance(value, dict) or re.match(r"""\[\s*[\[{]|\{\s*["']""", answer):
            raise InputError(
                f"{origin} has the answer {listed([answer])}, which is a record and not a class. Name the "
                "field that holds the class with --label-column COLUMN.FIELD."
            )
        parts = [label_key(part) for part in re.split(r"[;|,#\n]|(?<=\]) (?=\[)", answer) if part.strip()]
        several = isinstance(value, list)
        # `2,5` is a rating. The parts of `Yes, often` or `animal|cat` keep their places and are no classes.
        if len(set(parts)) > 1 and not re.fullmatch(r"-?[0-9]+,([05]|[0-9]{2,})", answer):
            for place, part in enumerate(parts):
                places.setdefault(part, set()).add(min(place, 1))
            several |= (
                keys.issuperset(parts)
                or (";" in answer and not keys.isdisjoint(parts))
                or (any(len(places[part]) > 1 for part in parts) and not is_number_or_missing(answer))
            )
        if several:
            raise InputError(
                f"{origin} has the answer {listed([answer])}, which holds several choices. Multi-label "
                "answers cannot be read: each must be one class. Keep one choice of each answer, make a "
                "yes/no column for one choice and name it with --label-column, or name the single classes "
                "with --classes to leave such answers out."
            )


def check_strays(origin: str, labels: Texts, annotators: Texts, minus_one: bool) -> None:
    """Ask about answers that may stand for no label. `minus_one` says whether -1 may be among them."""
    votes = pd.DataFrame({"label": labels.array, "annotator": annotators.array}).groupby("label")["annotator"]
    uses, users = Counter(votes.size().to_dict()), votes.nunique().to_dict()
    numbers = [str(one) for one in uses if is_number_or_missing(str(one))]
    words = [str(one) for one in uses if one not in numbers]
    few = len(words) < len(numbers) or sum(map(uses.__getitem__, words)) < uses.total() / 20
    strays = {*words} if few and numbers[1:] else set()
    if minus_one and [one for one in numbers if one[0] == "-"] == ["-1"] and {*uses} - {"-1", "0", "1"}:
        strays.add("-1")
    common = {label_key(str(one)) for one in uses if users[one] > 1 and uses[one] > 2}
    longest = max((len(one.split()) for one in common), default=100)
    for one in words:
        key, head = label_key(one), label_key(_first_phrase(one))
        explained = head in common or (head != key and not common and len(uses) > 20)
        around = key.count(" ") > 1 and not common.isdisjoint(re.findall(r"\w+", key))
        if _REFUSAL.match(one) or (
            key not in common and (explained or around or key.count(" ") > longest + 1)
        ):
            strays.add(one)
    if len(common) <= 12:  # a slip of the hand, or a grade beyond the scale
        strays |= {str(one) for one in uses if uses[one] <= uses.total() / 5000 and users[one] < 3}
    if strays:
        heads = Counter(map(_first_phrase, strays))
        classes = [str(one) for one in uses if one not in strays]
        classes += [] if common else sorted(one for one in heads if heads[one] > 2)
        parts = classes if any("," in one for one in classes) else [",".join(classes)]
        # --missing replaces the usual marks, which would then pass for classes unless all others are numbers.
        few = len(strays) < 4 and len(classes) > 12 and {*classes} <= {*numbers}
        named = " ".join(
            flag("missing" if few else "classes", one) for one in (sorted(strays) if few else parts)
        )
        raise question(
            f"{origin} has answers that may be no classes: {listed(sorted(strays))}",
            {named: f"the classes are {listed(classes)}", "--missing=''": "every answer is a class"},
        )
    if len(uses) > max(20, uses.total() / 3) and max(users.values()) == 1:
        raise question(
            f"{origin} has {len(uses):,} different answers and no two annotators share one, as in free text",
            {"--missing=''": "every answer is a class; otherwise name the right column with --label-column"},
        )
