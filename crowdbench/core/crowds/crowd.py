"""A crowd's annotations with the names of its items, annotators and classes."""

from dataclasses import dataclass

from crowdbench.core.crowds.annotations import Annotations, Ints, checked_gold
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.wording import counted


@dataclass(frozen=True, eq=False)
class Crowd:
    """Annotations with the names that their numbers stand for."""

    annotations: Annotations
    item_ids: tuple[str, ...]
    """Sorted, numbers by value. Items that the file lists without a label are included."""
    annotator_ids: tuple[str, ...]
    class_names: tuple[str, ...]
    gold: Ints | None = None
    """(items,) known classes, -1 where unknown; None if none is known."""

    def __post_init__(self) -> None:
        crowd = self.annotations
        names = len(self.item_ids), len(self.annotator_ids), len(self.class_names)
        if names != (crowd.num_items, crowd.num_annotators, crowd.num_classes):
            raise InputError("A crowd needs one name for each item, annotator and class.")
        checked_gold(self.gold, crowd)

    def __repr__(self) -> str:
        sizes = len(self.annotations), len(self.item_ids), len(self.annotator_ids), len(self.class_names)
        return f"Crowd({', '.join(map(counted, sizes, ('label', 'item', 'annotator', 'class')))})"
