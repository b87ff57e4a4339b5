"""Whether an entry's name and predictions are its own, and not those of the reference entries.

Honest methods can be close: all runs of one seed share their first weights and their batches, and two methods
can be the same by mathematics. So a likeness is held only against an entry that would gain by it, and a run
that is trained again can clear it.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, median

import numpy as np

from crowdbench.benchmark.store.entries import Entry
from crowdbench.benchmark.store.records import Result
from crowdbench.benchmark.store.results import reference_entries
from crowdbench.core.crowds.annotations import Ints
from crowdbench.core.util.errors import plain
from crowdbench.core.util.wording import counted, listed
from crowdbench.engine.plugins.registry import METHODS, is_built_in

LIKENESS = ((0.005, 0.1), (0.02, 1 / 3))
"""An entry is like the references if so few answers differ, in more than such a share of its runs."""
FEWEST_CORRECTIONS, MOST_SLIPS, MOST_CORRECTED = 10, 0.05, 0.05
"""A run looks corrected by hand if it mends so many of a reference run's answers and spoils at most this share
as many. An entry may have this share of such runs."""
MOST_COINCIDENCES = 3
LEAST_AGREEMENT, MOST_GAP = 0.9, 0.005
"""A reference method's runs on another machine repeat this much of its answers, and have this mean accuracy."""


@dataclass(frozen=True)
class Likeness:
    """A run beside the reference run whose answers are nearest to its own."""

    run: Result
    source: Result
    differing: float
    corrected: bool


class References:
    def __init__(self) -> None:
        self.entries = reference_entries()
        self.runs = [run for entry in self.entries for run in entry.results if run.predictions]
        self._on = defaultdict[object, list[Result]](list)
        for run in self.runs:
            self._on[_test_set(run)].append(run)
        self._answers: dict[object, Ints] = {}

    @cached_property
    def clocks(self) -> dict[object, list[Result]]:
        """Several runs can share one, since the ceiling trains alike on a data set's two tasks."""
        found = defaultdict[object, list[Result]](list)
        for run in self.runs:
            found[_clock(run)].append(run)
        return found

    def nearest(self, run: Result) -> Likeness | None:
        """Where runs are equally near, one of the same method comes first."""
        if not (run.predictions and (others := self._on[key := _test_set(run)])):
            return None
        if key not in self._answers:
            self._answers[key] = np.array([_answers(other) for other in others], np.int16)
        distances = (self._answers[key] != _answers(run).astype(np.int16)).mean(axis=1)
        tied = [others[index] for index in np.flatnonzero(distances == distances.min())]
        source = min(tied, key=lambda other: other.spec.method != run.spec.method)
        assert source.predictions
        ours, theirs = run.predictions.right(), source.predictions.right()
        mended, spoilt = (ours & ~theirs).sum(), (theirs & ~ours).sum()
        corrected = bool(mended >= FEWEST_CORRECTIONS and spoilt <= MOST_SLIPS * mended)
        return Likeness(run, source, float(distances.min()), corrected)


def _test_set(run: Result) -> object:
    return run.predictions and (run.predictions.test_set, run.predictions.items)


def _answers(run: Result) -> Ints:
    assert run.predictions
    return run.predictions.classes()


def _clock(run: Result) -> object:
    """Times alone would match by chance. A run whose loss is always 0 is told apart by its seed and test log loss."""
    if not any(losses := run.curve.get("loss", [])):
        losses = [run.spec.seed, *run.curve.get("log_loss", [])]
    return run.train_seconds, run.evaluate_seconds, tuple(losses)


def _slot(run: Result) -> object:
    return run.spec.tag, _test_set(run), run.spec.crowd, run.spec.seed


def taken_names(entry: Entry, runs: Sequence[Result], references: References) -> Iterator[str]:
    """Only a reference method itself may have its name, and only with about its results."""
    about, titles = entry.about, {run.spec.display.method_title for run in entry.results}
    owners = {
        plain(name): run.spec.method
        for other in references.entries
        for run in other.results[:1]
        for name in (run.spec.method, run.spec.display.method_title)
    }
    is_registered = about.reference == about.method and not entry.source
    for name in sorted({about.method, *titles}):
        owner = owners.get(plain(name)) or (name if is_built_in(METHODS, name) else None)
        if owner and not (is_registered and owner == about.method):
            yield f"The name {name} belongs to the reference method {owner}. Rename the class, or set its title."
            return
    shipped = {_slot(run): run for run in references.runs if run.spec.method == about.method}
    if pairs := [(run, shipped[_slot(run)]) for run in runs if _slot(run) in shipped]:
        agreement = fmean((_answers(ours) == _answers(theirs)).mean() for ours, theirs in pairs)
        gap = fmean(ours.last_accuracy - theirs.last_accuracy for ours, theirs in pairs)
        # A few runs are a noisier sample than a whole entry.
        if agreement < LEAST_AGREEMENT or abs(gap) > MOST_GAP * (len(shipped) / len(pairs)) ** 0.5:
            yield (
                f"It has the name of the reference entry {about.method}, but repeats {agreement:.1%} of that "
                f"entry's predictions, and its accuracy differs by {100 * gap:+.2f} points."
            )


def copied_records(runs: Sequence[Result], references: References) -> Iterator[str]:
    """A twin has the same losses, but not the same times to the millisecond, except by chance in a few runs."""
    sources = [
        alike[0].spec.method
        for run in runs
        if (alike := references.clocks.get(_clock(run)))
        and all((source.id, source.curve) != (run.id, run.curve) for source in alike)
    ]
    if len(sources) > MOST_COINCIDENCES:
        yield f"{counted(len(sources), 'run')} are edited copies of the records of {listed(Counter(sources))}."


def likenesses(runs: Sequence[Result], references: References) -> list[Likeness]:
    """The runs that are too like reference runs, nearest first; none if the entry has only a few such."""
    found = [like for run in runs if (like := references.nearest(run))]
    suspects = [like for like in found if like.corrected]
    suspects = suspects if len(suspects) > MOST_CORRECTED * len(runs) else []
    for distance, share in LIKENESS:
        near = [
            one
            for one in found
            if one.differing <= distance and one.source.spec.method != one.run.spec.method
        ]
        suspects += near if len(near) > share * len(runs) else []
    return sorted(
        {one.run.id: one for one in suspects}.values(), key=lambda one: (not one.corrected, one.differing)
    )


def would_gain(entry: Entry, runs: Sequence[Result], references: References) -> bool:
    """Whether it is as accurate as the median reference method, or stands in for a built-in method."""
    ours, by_method = {_slot(run) for run in runs}, defaultdict[str, list[float]](list)
    for run in references.runs:
        if _slot(run) in ours and run.spec.display.role == "method":
            by_method[run.spec.method].append(run.last_accuracy)
    if is_built_in(METHODS, entry.about.method) or not by_method:
        return True
    return fmean(run.last_accuracy for run in runs) >= median(map(fmean, by_method.values())) - 1e-9


def is_reproduced(like: Likeness, again: Result, references: References) -> bool:
    """Whether the run, trained again, is at least as near to the entry's claim as to any other reference run."""
    if _test_set(again) != _test_set(like.run) or (nearest := references.nearest(again)) is None:
        return False
    differing = (_answers(again) != _answers(like.run)).mean()
    # Rounding on another machine moves a run about as far from the claim as from the claim's twins.
    return bool(differing <= 1.25 * nearest.differing + LIKENESS[0][0])


def describe(alike: Sequence[Likeness]) -> str:
    sources = Counter(one.source.spec.method for one in alike)
    corrected = " or only correct their mistakes" if any(one.corrected for one in alike) else ""
    names = listed((name for name, _ in sources.most_common()), 3)
    return f"{counted(len(alike), 'run')} nearly repeat the predictions of {names}{corrected}"
