"""Signs in the votes, whatever their layout, that a file was read in the wrong way."""

import logging
import re
from collections.abc import Collection, Sequence

import numpy as np

from crowdbench.core.crowds.crowd import Crowd
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.wording import counted, listed
from crowdbench.userdata.tables.cells import structure
from crowdbench.userdata.tables.values import is_number_or_missing, label_key

log = logging.getLogger(__name__)


def check_answers(origin: str, answers: Collection[str]) -> None:
    """Refuse answers, as the file spells them, that are more than one class."""
    keys = {label_key(answer) for answer in answers}
    places: dict[str, set[int]] = {}
    for answer in answers:
        value = structure(answer)
        if isinstance(value, dict) or re.match(r"""\[\s*[\[{]|\{\s*["']""", answer):
            raise InputError(
                f"{origin} has the answer {listed([answer])}, which is a record and not a class. Name the "
                "column of classes with --label-column, or put the field that holds them in a column."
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
                "answers cannot be read: each must be one class. Keep one choice of each answer, or make a "
                "yes/no column for one choice and name it with --label-column."
            )


def check_classes(origin: str, class_names: Sequence[str], labels: int) -> None:
    words = [label for label in class_names if not is_number_or_missing(label)]
    if 0 < len(words) < len(class_names) - len(words):
        log.warning(
            f"{origin} holds numbers, but also {listed(words)}, kept as "
            f"{counted(len(words), 'class')}. --missing names what stands for no label."
        )
    if len(class_names) > max(20, labels / 3):
        log.warning(
            f"{origin} has {len(class_names):,} different values among {labels:,} labels. "
            "If it is free text or a measurement, name the right column with --label-column."
        )


def check_gold(name: str, crowd: Crowd, guess: str | None) -> None:
    """`guess` is the column, if the user did not name it. One called `gold` may only mark control items."""
    assert crowd.gold is not None
    votes, known = crowd.annotations, np.unique(crowd.gold[crowd.gold >= 0])
    classes = [crowd.class_names[place] for place in known]
    advice = "Name the column of known labels with --gold-column"
    advice += f", or leave {guess!r} out with --ignore-column." if guess else ", or leave that flag out."
    if not np.isin(known, votes.labels).any() and (guess or len(known) > 1):
        voted = [crowd.class_names[place] for place in np.unique(votes.labels)]
        raise InputError(
            f"{name}: the gold labels ({listed(classes)}) share no class with the votes ({listed(voted)}). "
            + advice
        )
    truth = crowd.gold[votes.items]
    given, truth = votes.labels[truth >= 0], truth[truth >= 0]
    if guess and len(given) >= 30 and {*map(label_key, classes)} <= {"true", "false", "0", "1", "yes", "no"}:
        chance = (np.bincount(given, minlength=votes.num_classes) / len(given))[truth].mean()
        if (given == truth).mean() < chance + 0.1 * (1 - chance):
            raise InputError(
                f"{name}: the votes agree with {guess!r} little more than by chance, so it may only mark "
                f"the control items. {advice}"
            )
