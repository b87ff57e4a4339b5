"""Groups of annotators who err together, as language models and copiers do, found without true labels.

Cohen's kappa between two independent annotators is close to the product of their skills (Jaffe et al.,
"Unsupervised Ensemble Learning with Dependent Classifiers", AISTATS 2016). So how often two annotators agree
with outsiders, and the outsiders with each other, tells how often the two should disagree.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from crowdbench.core.crowds.annotations import Annotations, Floats, Ints

MAX_COMPARED = 300
"""Only the busiest annotators are compared, which keeps the cost linear in the number of labels."""
SHARED_ERRORS = 0.5
"""A group's members disagree less than this fraction as often as independent annotators of their skill would."""
_MARGIN = 2
"""Standard errors, by which every estimate is moved in favour of independence."""


@dataclass(frozen=True, eq=False)
class Pairs:
    """How pairs of annotators compare on the items that they share. The matrices are square and symmetric."""

    annotators: Ints
    """The annotator of each row."""
    disagreements: Floats
    expected: Floats
    """The disagreements that chance would give, with each annotator's own mix of labels."""

    @cached_property
    def kappa(self) -> Floats:
        """Cohen's kappa, and 0 for a pair that had no chance to disagree."""
        ratio = np.divide(
            self.disagreements, self.expected, out=np.ones(self.expected.shape), where=self.expected > 0
        )
        return 1 - ratio


def compare_pairs(annotations: Annotations, chosen: Ints) -> Pairs:
    """Of an annotator's repeated labels for an item, one counts."""
    row = np.full(annotations.num_annotators, -1)
    row[chosen] = np.arange(len(chosen))
    first = np.diff(annotations.items * annotations.num_annotators + annotations.annotators, prepend=-1) > 0
    kept = first & (row[annotations.annotators] >= 0)
    rows, items, labels = row[annotations.annotators[kept]], annotations.items[kept], annotations.labels[kept]

    def shared(columns: Ints, weights: Floats) -> Floats:
        table = csr_array((weights, (rows, columns)), shape=(len(chosen), columns.max(initial=0) + 1))
        products: Floats = (table @ table.T).toarray()
        return products

    ones = np.ones(len(rows))
    overlap = shared(items, ones)
    agreements = shared(np.unique(items * annotations.num_classes + labels, return_inverse=True)[1], ones)
    expected = overlap * (1 - shared(labels, 1 / np.bincount(rows)[rows])).round(9)
    np.fill_diagonal(expected, 0)
    return Pairs(chosen, overlap - agreements, expected)


def find_groups(annotations: Annotations, audit: Ints | None = None) -> list[Ints]:
    """Each group's annotators. Finding one takes at least two annotators outside it who share items.

    Annotators are clustered by their agreement, the closest first, and each merger is tested in turn.
    An `audit`, (items,) with -1 for no label, serves as one more outsider.
    """
    if audit is not None and len(items := np.flatnonzero(audit >= 0)):
        expert = annotations.num_annotators
        joined = replace(
            annotations,
            items=np.r_[annotations.items, items],
            annotators=np.r_[annotations.annotators, np.full(len(items), expert)],
            labels=np.r_[annotations.labels, audit[items]],
            num_annotators=expert + 1,
        )
        return [group for group in find_groups(joined) if expert not in group]

    from scipy.cluster.hierarchy import linkage
    from scipy.spatial.distance import squareform

    workloads = annotations.workloads()
    busiest = np.argsort(-workloads, kind="stable")[: min(MAX_COMPARED, np.count_nonzero(workloads))]
    if len(busiest) < 4:
        return []
    pairs = compare_pairs(annotations, np.sort(busiest))
    kappa, weight = pairs.kappa, pairs.expected.copy()
    # At most 1 - kappa, allowing for the luck of a small overlap.
    distance = np.minimum(_upper(pairs.disagreements) / np.maximum(weight, 1e-9), 1)
    clusters = [np.array([row]) for row in range(len(busiest))]
    mergers, skill = [], _skills(kappa, weight)
    for left, right, height, _ in linkage(squareform(distance, checks=False), "average"):
        if height >= SHARED_ERRORS:
            break
        first, second = clusters[int(left)], clusters[int(right)]
        clusters.append(members := np.r_[first, second])
        if _err_together(first, second, pairs, weight, skill):
            mergers.append((first, second))
            weight[np.ix_(members, members)] = 0  # Their agreement says nothing about skill.
            skill = _skills(kappa, weight)
    # Two experts look like copies beside a group that has not been found yet, so all are tested once more.
    group_of = np.arange(len(busiest))
    for first, second in mergers:
        if _err_together(first, second, pairs, weight, skill):
            group_of[np.r_[first, second]] = min(first.min(), second.min())
    leaders, sizes = np.unique(group_of, return_counts=True)
    return [pairs.annotators[group_of == leader] for leader in leaders[sizes > 1]]


def _upper(count: Floats) -> Floats:
    """The upper end of the score interval for a Poisson count."""
    return (np.sqrt(count + _MARGIN**2 / 4) + _MARGIN / 2) ** 2


def _skills(kappa: Floats, weight: Floats) -> Floats:
    """The vector whose outer product is closest to `kappa`, by weighted least squares."""
    skill, weighted = np.full(len(kappa), 0.5), weight * kappa
    for _ in range(30):
        skill = (skill + ((weighted @ skill + 0.5) / (weight @ skill**2 + 1)).clip(0.01, 1)) / 2
    return skill


def _err_together(first: Ints, second: Ints, pairs: Pairs, weight: Floats, skill: Floats) -> bool:
    """`weight` is each pair's weight in the estimate of the skills, which is 0 within a known group."""
    kappa = pairs.kappa
    outside = np.setdiff1d(np.arange(len(kappa)), np.r_[first, second])

    def fit(rows: Ints, columns: Ints) -> tuple[float, float]:
        """The factor by which these pairs' kappas exceed their products of skills, and its variance."""
        block = np.ix_(rows, columns)
        products = np.outer(skill[rows], skill[columns])
        information = float((weight[block] * products**2).sum()) + 1e-9
        return float((weight[block] * products * kappa[block]).sum()) / information, 0.5 / information

    factors, variances = np.array([fit(first, outside), fit(second, outside), fit(outside, outside)]).T
    if (factors <= _MARGIN * np.sqrt(variances)).any():
        return False
    # The two sides' own agreement has inflated their skills, and that cancels in this ratio.
    correction = factors[0] * factors[1] / factors[2] * (1 + _MARGIN * np.sqrt(variances @ factors**-2))
    between = np.ix_(first, second)
    independent = pairs.expected[between] * (1 - correction * np.outer(skill[first], skill[second]))
    return bool(_upper(pairs.disagreements[between].mean()) < SHARED_ERRORS * independent.mean())
