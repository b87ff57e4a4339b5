"""What people and platforms call their columns, in the form that `fold` gives."""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache
from itertools import islice

from crowdbench.core.util.errors import InputError
from crowdbench.core.util.wording import listed


@lru_cache(2**16)
def fold(name: str) -> str:
    """`Worker ID`, `worker_id` and `WorkerId` are one name."""
    return re.sub(r"[\W_]+", "", name.casefold())


@lru_cache(2**16)
def bare(name: str) -> str:
    """The folded name without a platform's prefix."""
    return fold(re.sub(r"(?i)^(input|output|answer|data|fields|result)[.:]", "", name))


def columns_like(name: object, columns: Collection[str]) -> list[str]:
    """The column of this name; or else those in another case, another spacing, or with a platform's prefix."""
    if (name := str(name)) in columns:
        return [name]
    for form in (str.casefold, fold, bare):
        if form(name) and (found := [column for column in columns if form(column) == form(name)]):
            return found
    return []


def find_column(name: object, columns: Collection[str], flag: str, owner: str) -> str:
    """The one column that a user named with `flag`. `owner` is what messages call the table."""
    if len(found := columns_like(name, columns)) != 1:
        raise InputError(
            f"{owner} has {'several columns like' if found else 'no column'} {str(name)!r} ({flag}). "
            f"Its columns are {listed(columns, 30)}."
        )
    return found[0]


@lru_cache(2**16)
def _words(name: str) -> list[str]:
    return [word.casefold() for word in re.findall(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*|\d+", name)]


def _names(words: str, *endings: str) -> tuple[str, ...]:
    return tuple(word + ending for word in words.split() for ending in ("", *endings))


# Each role lists its usual names first. They win over the other names, which have other uses too.
USUAL_ITEM = _names("item task", "id", "s", "name")
ITEM = (
    *USUAL_ITEM,
    *_names("image img sample example instance object question document doc unit subject", "id", "name"),
    *_names("file photo picture song audio video clip tweet", "id", "name"),
    *_names("textid sentenceid sentid messageid postid commentid reviewid pairid uuid"),
    *_names("id uid key path filepath imagepath url imageurl text sentence"),
)
USUAL_ANNOTATOR = _names("annotator worker rater labeler labeller coder", "id", "s", "name")
ANNOTATOR = (
    *USUAL_ANNOTATOR,
    *_names(
        "user judge performer contributor reviewer observer participant respondent turker expert",
        "id",
        "name",
    ),
    *_names("completedby createdby annotatedby labeledby labelledby"),
)
USUAL_LABEL = _names("label", "s")
LABEL = (
    *USUAL_LABEL,
    *_names("class category", "id", "name"),
    *_names(
        "answer annotation choice response vote rating judgment judgement tag sentiment labelid labelname"
    ),
)
ANNOTATOR_LISTS = _names(
    "annotators workers raters labelers labellers coders users judges annotatorids workerids"
)
LABEL_LISTS = _names(
    "labels annotations votes ratings answers responses judgments judgements annotatorlabels"
)
SHOWN = _names("text sentence tweet message post prompt question review body content image url audio")
"""What the annotators were shown, which is the same wherever an item occurs."""
COUNTERS = _names("unnamed0 index idx row")
OUTER_KEY = "_outer_key"
"""The column that is made of a JSON mapping's keys, where nothing says whether they are items."""
LINE = "_line"
"""As the column of items, this numbers each file's lines from 0."""
FROM_FILE = "_from_file"
"""The column that names each row's file, where there are several."""
RESPONDENT = _names("responseid emailaddress email prolificpid prolificid")
ABOUT_RESPONDENT = (
    *RESPONDENT,
    *ANNOTATOR,
    *_names("id name yourname fullname score totalscore age gender unnamed0"),
)
GOLD = _names("gold golden", "label", "answer", "class", "standard")
TRUTH = (*_names("truth groundtruth gt", "label"), *_names("truelabel trueclass correctlabel correctanswer"))
CONSENSUS = _names("majority consensus final aggregated", "label", "vote")
REMARKS = _names(
    "comment comments note notes remark remarks description date time timestamp createdat updatedat duration "
    "seconds batch split status index row agreement confidence total count"
)
"""Columns that stand beside the annotators' in wide tables."""

KNOWN = frozenset((*ITEM, *ANNOTATOR, *LABEL, *GOLD, *TRUTH, "responseid"))

_REMARK_WORDS = frozenset(
    _names("comment note remark feedback reason explanation justification rationale second duration", "s")
) | {"confidence", "timestamp", "time"}
_SUMMARY = frozenset(_names("gold golden truth groundtruth majority consensus aggregated adjudicated"))
_SHORT_SUMMARY = frozenset(_names("true correct final gt maj mv agg aggregate mode mean average avg median"))
_FILLER = frozenset(_names("label vote annot annotation answer class rating standard ground hard voted", "s"))
_MODEL = frozenset(_names("model pred prediction predicted gpt chatgpt llm bert roberta classifier", "s"))


_PEOPLE = frozenset(
    _names("ann annotator rater worker coder judge labeler labeller reviewer expert turker", "s")
)
_RESPONDENTS = frozenset(_names("participant respondent subject user mturk prolific model llm author by"))


def is_person(name: str) -> bool:
    """Whether this reads like one annotator's name: `rater_a`, `w3` or an e-mail address."""
    words = _words(name)
    several = len(words) > 1 and not (_PEOPLE | {"participant"}).isdisjoint(words)
    return several or bool(re.fullmatch(r"w[0-9]+|\S+@\S+\.[a-z]+", name))


def mostly_people(texts: Iterable[str]) -> bool:
    found = [is_person(text) for text in islice(texts, 200) if text]
    return sum(found) > len(found) / 2


def hints_at_annotators(name: str) -> bool:
    return not (_PEOPLE | _RESPONDENTS).isdisjoint(_words(name))


def numbered_family(name: str) -> str | None:
    """The pattern that a voter's name such as `annotator1`, `rater_b` or `label_2` shares with the others'."""
    found = re.fullmatch(r"(.*?)([0-9]+|(?<=[ _-])[A-Za-z](?![A-Za-z]))([^0-9]*)", name)
    words = {*_words(found[1] + " " + found[3])} if found else set()
    voting = words & _PEOPLE or (words and words <= {"label", "annotation", "annot", "vote", "rating"})
    return f"{found[1]}*{found[3]}" if found and voting and not is_remark(f"{found[1]} {found[3]}") else None


def is_id(name: str) -> bool:
    return _words(name)[-1:] == ["id"]


def is_remark(name: str) -> bool:
    """Whether a column of this name says something about an answer, and is not the answer."""
    return bare(name) in REMARKS or not _REMARK_WORDS.isdisjoint(_words(name)[-1:])


def is_summary(name: str) -> bool:
    """Whether the name means the truth or a consensus, as `label_gold` does and `Anna Gold` need not."""
    words = set(_words(name))
    telling = words & _SUMMARY or (words & _SHORT_SUMMARY and words & _FILLER)
    return bool(telling) and words <= _SUMMARY | _SHORT_SUMMARY | _FILLER


def may_be_summary(name: str) -> bool:
    """Whether the name hints at the truth, a consensus or a model."""
    words = set(_words(name))
    return bool(words & (_SUMMARY | _MODEL) or (words & _SHORT_SUMMARY and not re.search("[0-9]", name)))


def count_known(cells: list[str]) -> int:
    """How many different cells of a row read like column names."""
    return len(
        {
            fold(cell)
            for cell in set(cells)
            if cell.lower() != cell.upper()  # spares the many numbers of a wide table
            if fold(cell) in KNOWN or re.match(r"\s*((Input|Answer)\.|(INPUT|OUTPUT|ASSIGNMENT):)", cell)
        }
    )
