"""What the author of an aggregator sees."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from crowdbench.core.crowds.annotations import Annotations, Floats, Ints
from crowdbench.core.util.progress import Report, unreported

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False)
class Evidence:
    """All that an aggregator may use. Every item has a vote or a gold label."""

    annotations: Annotations
    gold: Ints
    """(items,) known classes, and -1 elsewhere."""
    class_shares: Floats | None = None
    """(classes,) how common each class is, if the user knows. They are positive and sum to 1."""
    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))
    """The only source of randomness, so that the user's seed decides the result."""
    progress: Report = unreported
    """Call `progress(done, total)` in each round, and a slow fit shows a bar."""

    def pin(self, beliefs: Floats) -> Floats:
        """Make `beliefs`, (items, classes), certain of the gold labels, in place, and return them."""
        return pin(beliefs, self.gold)


def pin(beliefs: Floats, gold: Ints) -> Floats:
    known = np.flatnonzero(gold >= 0)
    beliefs[known] = 0
    beliefs[known, gold[known]] = 1
    return beliefs


class Aggregator(ABC):
    """Infers the items' classes from their votes alone. `crowdbench list` shows the docstring's first line."""

    title: ClassVar[str] = ""
    """Its name in messages; the class's name if empty."""
    uses_class_shares: ClassVar[bool] = False
    """Whether it reads `Evidence.class_shares`. If not, a user who gives shares gets an error."""
    judges_annotators: ClassVar[bool] = True
    """If so, the user is warned when the labels cannot tell annotators apart, or the result strays from the votes."""
    max_cells: ClassVar[float] = 20_000_000
    """A crowd with more items × classes is refused. A fit holds several such tables, each of up to 160 MB."""

    @abstractmethod
    def infer(self, evidence: Evidence) -> "Floats | csr_array":
        """(items, classes) the probability of each class, as a dense or sparse array; every row sums to 1.

        The caller breaks ties, and gives gold items their known class whatever is returned for them.
        """
