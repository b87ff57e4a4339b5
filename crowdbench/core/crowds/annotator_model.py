"""The default consensus's model of the annotators: Dawid-Skene's, with a hierarchical prior and a model of rules."""

import numpy as np
from scipy.sparse import csr_array

from crowdbench.core.crowds.annotations import Annotations, Bools, Floats, Ints, sums
from crowdbench.core.crowds.candidates import TIE, Candidates

PSEUDO_COUNT = 8
"""The weight of the prior, in labels, on an annotator's skill and on each row of their confusion matrix."""
_ERROR_PSEUDO_COUNT = 30
"""The same for the pattern of errors that the whole crowd makes on a class."""
_LEAST_SKILL = 0.02
_RULE_LEVEL = 1e-3


def find_rules(annotations: Annotations) -> Bools:
    """(annotators,) whether each only ever names one class, too often for that to be chance."""
    size, workloads = annotations.num_annotators, annotations.workloads()
    named = np.zeros(size, dtype=np.int64)
    named[annotations.annotators] = annotations.labels
    varied = np.bincount(annotations.annotators, annotations.labels != named[annotations.annotators], size)
    common = np.bincount(annotations.labels, minlength=annotations.num_classes) / max(len(annotations), 1)
    rules: Bools = (varied == 0) & (common[named] ** workloads < _RULE_LEVEL)
    return rules


class AnnotatorModel:
    """The two steps of EM. Beliefs about the items are arrays of the shape (items, slots); see `Candidates`.

    Each annotator has a confusion matrix. Its prior is the crowd's typical matrix, made as much better or worse
    as the annotator is overall. Only the cells that some item's labels and candidates touch are stored.

    A rule names one class or stays silent, so its confusion matrix says nothing. It is modelled by how often it
    fires on the items of each class, of which its silences are the rest.
    """

    def __init__(
        self,
        annotations: Annotations,
        candidates: Candidates,
        groups: list[Ints],
        prior: Floats | None = None,
    ) -> None:
        self.annotations, self.candidates, self.rules = annotations, candidates, find_rules(annotations)
        items, annotators, labels = annotations.items, annotations.annotators, annotations.labels
        classes = annotations.num_classes

        source = np.arange(annotations.num_annotators)
        for group in groups:
            source[group] = group[0]
        voices = _renumber(items * len(source) + source[annotators])[1]
        self.weights: Floats = 1 / np.bincount(voices)[voices]
        """(labels,) the labels that one group or one annotator gave an item share the weight 1."""
        self.sources: Floats = sums(items, self.weights, annotations.num_items).round(6)
        """(items,) how many independent labels each has."""
        self.checked: Bools = self.sources > 1
        self.slots = candidates.slots_of(items, labels)
        """(labels,) the slot of each label's class."""
        ends = np.r_[0, annotations.labels_per_item().cumsum()]
        self._by_item = csr_array((self.weights, np.arange(len(items)), ends), (len(ends) - 1, len(items)))

        voters = np.bincount(labels, self.weights / self.sources[items], classes) + 1
        self._shares: Floats = voters / voters.sum()
        self.prior = self._winners_prior() if prior is None else prior
        """(classes,) It stays fixed: left to EM, it can grow until one class holds every item."""

        answers, answer_of = _renumber(annotators * classes + labels)
        cells, self._cell_of = _renumber(answer_of[:, None] * (classes + 1) + candidates.classes[items])
        self._annotator, self._given = np.divmod(answers[cells // (classes + 1)], classes)
        self._true = cells % (classes + 1)
        self._row_of = _renumber(self._annotator * (classes + 1) + self._true)[1]
        self._recall, self._errors = self._typical_annotator()

    def votes(self, weights: Floats | float = 1.0) -> Floats:
        """(items, slots) the independent labels for each candidate, with a further weight for each label."""
        shape = self.candidates.classes.shape
        cells = self.annotations.items * shape[1] + self.slots
        return sums(cells, self.weights * weights, shape[0] * shape[1]).reshape(shape)

    def vote_shares(self) -> Floats:
        return self.votes() / np.maximum(self.sources, 1)[:, None]

    def _winners_prior(self) -> Floats:
        """How often each class wins the vote. The votes themselves would overstate a rare class, since slips add
        to it. How often rules fire depends on who wrote them, so each rule only pulls toward equal classes."""
        votes = self.votes(np.where(self.rules, 0.0, 1.0)[self.annotations.annotators]) * (
            self.candidates.widths == 1
        )
        winners = (votes > 0) & (votes >= votes.max(axis=1, keepdims=True) - TIE)
        sizes = self._class_sizes(winners / np.maximum(winners.sum(axis=1, keepdims=True), 1))[:-1]
        sizes += 1 + self.rules.sum()
        return sizes / float(sizes.sum())

    def _class_sizes(self, beliefs: Floats) -> Floats:
        """(classes + 1,)"""
        return sums(self.candidates.classes.ravel(), beliefs.ravel(), len(self._shares) + 1)

    def _count(self, beliefs: Floats) -> Floats:
        """(cells,) the expected number of labels in each cell of the confusion matrices."""
        return sums(self._cell_of.ravel(), beliefs[self.annotations.items].ravel(), len(self._true))

    def _typical_annotator(self) -> tuple[Floats, Floats]:
        """(classes + 1,) the recall on each class, and (classes + 1, classes) where the errors on each go.

        Both are read from the votes once. Refitted in each round, they could drift until classes had merged.
        """
        classes, shares = len(self._shares), self._shares
        counts = self._count(self.vote_shares() * self.checked[:, None])
        pooled = np.bincount(self._true * classes + self._given, counts, (classes + 1) * classes)
        pooled = pooled.reshape(-1, classes)[:-1]
        # Without evidence, half of the answers are known and half are guessed.
        chance = pooled.sum(axis=0) @ shares
        skill = (pooled.trace() - chance + PSEUDO_COUNT / 2) / (pooled.sum() - chance + PSEUDO_COUNT)
        recall = shares + (1 - shares) * max(skill, _LEAST_SKILL)
        errors = pooled + _ERROR_PSEUDO_COUNT * shares / np.maximum(1 - shares, TIE)[:, None]
        np.fill_diagonal(errors, 0)
        errors /= np.maximum(errors.sum(axis=1, keepdims=True), TIE)
        return np.r_[recall, shares @ recall].clip(max=1 - 1e-6), np.vstack([errors, shares])

    def _skill_factors(self, beliefs: Floats, gold: Ints) -> Floats:
        """(annotators,) the factor by which each one's odds of being right exceed the typical annotator's.

        Lone labels are left out, since they cannot show whether they are right. On known items, annotators are
        compared only with each other: those items may have been chosen for being hard, easy or wrong.
        """
        annotations, size, recall = self.annotations, len(self.rules), self._recall
        counts = self._count(beliefs * (self.checked & (gold < 0))[:, None])
        total, right, expected = (
            np.bincount(self._annotator, counts * part, size)
            for part in (1, self._true == self._given, recall[self._true])
        )
        if (known := gold[annotations.items] >= 0).any():
            who, correct = (
                annotations.annotators[known],
                (gold[annotations.items] == annotations.labels)[known],
            )
            tested = np.bincount(who, minlength=size)
            total, expected = total + tested, expected + tested * correct.mean()
            right = right + np.bincount(who, correct, size)
        hits, misses = PSEUDO_COUNT * recall[-1], PSEUDO_COUNT * (1 - recall[-1])
        factors: Floats = (
            (right + hits) / (total - right + misses) * (total - expected + misses) / (expected + hits)
        )
        return factors

    def log_likelihood(self, beliefs: Floats, gold: Ints, *, matrices: bool = True) -> Floats:
        """Fit the annotators to the beliefs, and give (items, slots) the log-likelihood of each item's labels.

        The matrices are counted on all items. Had the second labels gone to items of one class, those items alone
        would make everybody look biased toward it. Each label is left out of the counts by which it is judged, or
        it would vouch for itself. Without `matrices`, their priors stand in for them.
        """
        true, given, cells = self._true, self._given, self._cell_of
        odds = self._skill_factors(beliefs, gold)[self._annotator] * (self._recall / (1 - self._recall))[true]
        rates = (np.where(true == given, odds, self._errors[true, given]) / (1 + odds))[cells]
        if matrices:
            own = (beliefs * (self.candidates.widths == 1))[self.annotations.items]
            counts, rule = np.bincount(cells.ravel(), own.ravel(), len(true)), self.rules[self._annotator]
            seen = np.bincount(self._row_of, counts)[self._row_of]
            # A rule's firings count per item of the class, on the scale at which the prior's rates are given.
            exposure = self._shares[given] * len(beliefs) / (self._class_sizes(beliefs) + PSEUDO_COUNT)[true]
            rates *= PSEUDO_COUNT
            rates += (counts[cells] - own) * np.where(rule, exposure, 1)[cells]
            rates /= (seen[cells] - own) * ~rule[cells] + PSEUDO_COUNT
        scores: Floats = self._by_item @ np.log(rates.clip(min=1e-300, out=rates), out=rates)
        return scores

    def reliability(self, beliefs: Floats, gold: Ints) -> Floats:
        """(annotators,) weights for a vote, from 0 to 1. A rule's is its precision. For others it is the square
        root of their mean recall corrected for chance, so that always naming the common class earns nothing."""
        classes, size = len(self._shares), len(self.rules)
        counts = self._count(beliefs) * (self._true < classes)
        hits = counts * (self._true == self._given)
        odds = self._skill_factors(beliefs, gold) * self._recall[-1] / (1 - self._recall[-1])
        expected = odds / (1 + odds)
        # Each class's recall starts from the annotator's overall one, and the classes that they met move it.
        seen = np.bincount(self._row_of, counts)[self._row_of]
        moves = (hits - counts * expected[self._annotator]) / (seen + PSEUDO_COUNT)
        recall = expected + np.bincount(self._annotator, moves, size) / classes
        skill = ((recall * classes - 1) / max(classes - 1, 1)).clip(_LEAST_SKILL)
        right = np.bincount(self._annotator, hits, size)
        precision = (right + PSEUDO_COUNT / 2) / (self.annotations.workloads() + PSEUDO_COUNT)
        return np.where(self.rules, precision, np.sqrt(skill))


def _renumber(keys: Ints) -> tuple[Ints, Ints]:
    """The distinct keys, and the index of each key among them. Small keys need no sorting."""
    if keys.max(initial=0) > 4 * keys.size:
        distinct, indices = np.unique(keys, return_inverse=True)
        return distinct, indices.reshape(keys.shape)
    used = np.bincount(keys.ravel()) > 0
    return np.flatnonzero(used), (used.cumsum() - 1)[keys]
