"""What a column's name and words show it to be: an id, a text, a category, or none of them."""

import re
from collections.abc import Sequence

import pandas as pd

from crowdbench.userdata.tables import names
from crowdbench.userdata.tables.values import Texts

TEXT, CATEGORY, NUMBER = "text", "category", "number"
CONSTANT = "the same for every item"

_TEXT_NAMES = ("text", "texts", "fulltext", "sentence", "tweet", "tweettext", "review", "body", "content")
# Sentences that recur are the answers to a closed question, unless there are more than this.
_MOST_SENTENCES = 50
_SAMPLE = 1000
_FILE = re.compile(
    r"(?i)\w+://\S+|data:\w+/\S+|(?=\S*[/\\]|(\S+ ){0,4}\S+$).{1,200}\.(jpe?g|png|gif|webp|wav|mp[34]|pdf|txt)"
)
_RECORD = re.compile(r"""(?s)(\[\s*[\[{"'\d-]|\{\s*["']).*[]}]""")
_DATE = re.compile(r"(?=.{1,40}$).*(\d:\d\d|\d[-/.](\d\d?|[A-Za-z]{3})[-/.]\d|(19|20)\d\d$).*")
_WORD = re.compile(r"[^\W\d_]\S*(?:\s|$)")
# Thai to Burmese, Khmer, kana and Chinese characters: scripts that put no spaces between words.
_UNSPACED = re.compile("[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")


def is_row_counter(column: str) -> bool:
    """The names under which programs write their own numbering of the rows."""
    return bool(re.fullmatch(r"unnamed[0-9]+|index|idx|row|rownumber|level0|", names.fold(column)))


def is_id_name(column: str) -> bool:
    return names.bare(column) in names.ITEM or bool(re.search(r"[\W_](?i:id)$|[a-z](Id|ID)$", column))


def is_text_name(column: str) -> bool:
    return names.bare(column) in _TEXT_NAMES


def is_explanation(column: str) -> bool:
    """Whether the name says that the column gives the grounds for a label, and so gives the label away."""
    return bool(re.search("(reason|reasoning|explanation|justification|rationale)s?$", names.bare(column)))


def is_sentence(cell: str) -> bool:
    start = cell[:300]
    return len(_WORD.findall(start)) >= 3 or len(_UNSPACED.findall(start)) >= 6


def use_of(column: str, cells: Texts) -> str:
    """`TEXT`, `CATEGORY`, or why the column is neither. `cells` has one value for each item."""
    filled = cells[cells != ""]
    distinct = filled.drop_duplicates().sort_values()
    sample = distinct.iloc[:: len(distinct) // _SAMPLE + 1].tolist()
    if len(distinct) < 2 and not 0 < len(filled) < len(cells):
        return CONSTANT
    for pattern, reason in ((_FILE, "files or links"), (_RECORD, "lists or records"), (_DATE, "dates")):
        if sum(bool(pattern.fullmatch(cell)) for cell in sample) > 0.9 * len(sample):
            return reason
    recurring = len(distinct) <= len(filled) / 2
    sentences = sum(map(is_sentence, sample)) >= len(sample) / 2
    if (sentences or is_text_name(column)) and (not recurring or len(distinct) > _MOST_SENTENCES):
        return TEXT
    return CATEGORY if recurring else "short values that seldom recur, like ids, names or numbers with a unit"


def count_conflicts(ids: Sequence[str], cells: Texts) -> tuple[int, int]:
    """How many ids have different filled cells, and how many have several at all."""
    filled = (cells != "").to_numpy(dtype=bool)
    pairs = pd.DataFrame({"id": pd.Series(ids)[filled].array, "cell": cells[filled].array})
    several, different = (
        int((rows["id"].value_counts() > 1).sum()) for rows in (pairs, pairs.drop_duplicates())
    )
    return different, several
