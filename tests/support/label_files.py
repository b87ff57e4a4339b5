"""The small crowd that the invented exports hold, and ways to look at a crowd that was read."""

import csv
import io
import shlex

import pytest
import typer

from crowdbench.cli.options import with_option_groups
from crowdbench.cli.reader_options import ReaderOptions
from crowdbench.core.util.errors import InputError
from crowdbench.userdata.label_files.reader import read_crowd

TEXTS = {"a": "Win a prize now", "b": "Lunch at noon?", "c": "Cheap watches here", "d": "Minutes attached"}
PEOPLE = ("ann", "bo", "cy")
VOTES = {
    "a": ["spam", "spam", "ham"],
    "b": ["ham", "ham", "ham"],
    "c": ["ham", "spam", "spam"],
    "d": ["ham", "ham", "spam"],
}
STANDARD = [(item, *vote) for item, votes in VOTES.items() for vote in zip(PEOPLE, votes, strict=True)]


def triples(crowd):
    found = crowd.annotations
    return sorted(
        (crowd.item_ids[item], crowd.annotator_ids[annotator], crowd.class_names[label])
        for item, annotator, label in zip(found.items, found.annotators, found.labels, strict=True)
    )


def gold(crowd):
    known = [] if crowd.gold is None else zip(crowd.item_ids, crowd.gold, strict=True)
    return {item: crowd.class_names[label] for item, label in known if label >= 0}


def pattern(crowd):
    """The sizes and each item's votes in the annotators' order, whatever the ids."""
    votes = {item: [] for item in crowd.item_ids}
    for item, _, label in triples(crowd):
        votes[item].append(label)
    return len(crowd.annotator_ids), sorted(votes.values())


STANDARD_PATTERN = 3, sorted(VOTES.values())


def as_csv(rows):
    """Records, or lists of cells."""
    if isinstance(rows[0], dict):
        header = list(dict.fromkeys(key for row in rows for key in row))
        rows = [header, *([row.get(key, "") for key in header] for row in rows)]
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
    return text.getvalue()


def keywords(flags):
    """What the command line makes of these flags, pasted into a shell."""
    found, app = {}, typer.Typer()

    @app.command()
    @with_option_groups
    def command(reading: ReaderOptions):
        found.update(reading.given())

    app(shlex.split(flags), standalone_mode=False)
    return found


def offered(error):
    """The flags of each answer to a question."""
    return [line.strip() for line in str(error).splitlines() if line.startswith("  --")]


def answered(source, choice=0, **options):
    """The crowd after the reader has asked, and its user has pasted one of the answers."""
    with pytest.raises(InputError) as asked:
        read_crowd(source, **options)
    return read_crowd(source, **options | keywords(offered(asked.value)[choice]))
