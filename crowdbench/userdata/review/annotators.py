"""Each annotator's record against the consensus or against true labels, and who does no better than guessing."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from crowdbench.core.crowds.annotations import Annotations, Bools, Floats, Ints, sums
from crowdbench.core.crowds.consensus import Consensus
from crowdbench.userdata.review.estimates import Z, wilson

ENOUGH_LABELS = 10
"""Nobody is ranked, or called a spammer, on fewer labels that can be checked."""
_SPAM_SKILL = 0.25


@dataclass(frozen=True, eq=False)
class Records:
    """Arrays with a row per annotator. Rates are NaN for someone with no label that could be checked."""

    checked: Ints
    rate: Floats
    """How often the checked labels equal the reference, with a 95% interval from `low` to `high`."""
    low: Floats
    high: Floats
    chance: Floats
    """The rate for giving the same mix of labels without looking at the items."""
    guessing: Bools
    """The whole interval of the gain over chance lies within a quarter of the way to perfection."""
    met: Floats
    """(annotators, classes) how many checked items of each class they labelled."""
    found: Floats
    """(annotators, classes) how many of those they gave that class."""

    def ranked(self) -> Ints:
        """Those with enough labels to be compared, worst first."""
        enough = np.flatnonzero(self.checked >= ENOUGH_LABELS)
        return enough[np.argsort(self.rate[enough], kind="stable")]

    def recall(self) -> Floats:
        """(annotators, classes) NaN for a class of which they met less than one item."""
        recall: Floats = np.divide(
            self.found, self.met, out=np.full(self.met.shape, np.nan), where=self.met > 0.999
        )
        return recall


def against_truth(annotations: Annotations, truth: Ints) -> Records:
    """`truth`, (items,), has -1 for an item that does not count."""
    return _records(annotations, _one_hot(truth, annotations.num_classes), truth >= 0)


def against_consensus(consensus: Consensus) -> Records:
    """A label counts by the probability that the annotator model gives it. Counting wins and losses would let the
    slightly better of two annotators win every tie. An item counts if it has independent labels or a known one."""
    model, known = consensus.model, consensus.known
    posteriors = softmax(consensus.scores + np.log(model.candidates.gather(model.prior)), axis=1)
    reference = model.candidates.sparse(posteriors * (known < 0)[:, None]) + _one_hot(known, len(model.prior))
    return _records(model.annotations, reference, model.checked | (known >= 0))


def _one_hot(classes: Ints, count: int) -> csr_array:
    rows = np.flatnonzero(classes >= 0)
    return csr_array((np.ones(len(rows)), (rows, classes[rows])), (len(classes), count))


def _records(annotations: Annotations, reference: csr_array, counted: Bools) -> Records:
    """`reference`, (items, classes), holds each class's probability."""
    crowd, reference = annotations.select(np.flatnonzero(counted)), reference[counted]
    who, checked, shape = crowd.annotators, crowd.workloads(), (crowd.num_annotators, crowd.num_classes)
    sizes, by_label = np.maximum(checked, 1), reference[crowd.items].tocoo()

    def total(values: Floats) -> Floats:
        return sums(who, values, shape[0])

    def tally(classes: Ints, values: Floats, rows: Ints | slice = slice(None)) -> Floats:
        return sums(who[rows] * shape[1] + classes, values, shape[0] * shape[1]).reshape(shape)

    right = sums(by_label.row, by_label.data * (by_label.col == crowd.labels[by_label.row]), len(crowd))
    met, given = (
        tally(by_label.col, by_label.data, by_label.row),
        tally(crowd.labels, np.ones(len(crowd))) / sizes[:, None],
    )
    rate, chance = (total(right) / sizes).clip(0, 1), (met * given).sum(axis=1) / sizes
    # Doubt about the reference leaves fewer labels' worth of information.
    doubt, smoothed = total(right * (1 - right)), (total(right) + 1) / (checked + 2)
    low, high = wilson(rate, (checked - doubt / (smoothed * (1 - smoothed))).clip(min=0))

    # Each label's influence on the gain over chance. It is 0 for one who always gives the same answer.
    luck = sums(by_label.row, by_label.data * given[who[by_label.row], by_label.col], len(crowd))
    influence = right - luck - (met[who, crowd.labels] / sizes[who] - chance[who]) - (rate - chance)[who]
    error = np.sqrt(total(influence**2) + 0.5) / sizes
    guessing = (checked >= ENOUGH_LABELS) & (rate - chance + Z * error < _SPAM_SKILL * (1 - chance))

    # A rule names one class too, but it picks its items. It is compared with how common that class is.
    common = (reference.sum(axis=0) / max(reference.shape[0], 1))[given.argmax(axis=1)]
    picks = (given.max(axis=1) == 1) & (wilson(rate, checked / 2)[0] > common)
    rates = np.where(checked > 0, [rate, low, high, np.where(picks, common, chance)], np.nan)
    return Records(
        checked, rates[0], rates[1], rates[2], rates[3], guessing & ~picks, met, tally(crowd.labels, right)
    )
