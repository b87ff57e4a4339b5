"""A user's own files as a data set."""

import logging
import math
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Unpack

import numpy as np

from crowdbench.core.crowds.annotations import Annotations, Ints
from crowdbench.core.settings.shared import DataSettings
from crowdbench.core.util.files import hash_arrays, hash_json
from crowdbench.core.util.seeds import derive
from crowdbench.core.util.wording import counted
from crowdbench.engine.features.dataset import Dataset, DatasetSource, Origin
from crowdbench.userdata.item_files.columns import ColumnOverrides
from crowdbench.userdata.item_files.features import Features
from crowdbench.userdata.item_files.images import Images
from crowdbench.userdata.item_files.join import Joined, join
from crowdbench.userdata.item_files.row_ids import RowIds
from crowdbench.userdata.tables.options import CrowdSource, ReadOptions, Source, as_list

NAME = "own-data"
TEST_SHARE = 0.25
FEWEST_TEST_ITEMS = 20
log = logging.getLogger(__name__)


class FileDataset(DatasetSource):
    """Crowd labels with their items' features, texts or images, for `Grid(datasets=...)` and `CrowdClassifier.fit`.

    `fit` learns from all true labels. In a grid, items with a true label and no crowd label are the test set.
    If there are fewer than 20,
    a quarter of the annotated items with a true label join them, and their crowd labels are withheld.
    If that still makes fewer than 20, there is no test set, and runs are cross-validated.

    Args:
        annotations: crowd labels as files, a folder or a DataFrame. `reading` takes the keywords of `read_crowd`.
        inputs: tables of numbers, categories and texts with a column of ids, `.npy` arrays, or folders of
            images. Without them, the texts in `annotations` are the inputs.
        truth: files or DataFrames of true labels.
        audit: likewise, for true labels that are known to be a random sample, as the review's `audit.csv` is.
        row_ids: for each file whose rows have no ids, a file that lists them.
        id_column: the feature tables' column of ids, where it is unclear.
        ignore_features: columns of the feature tables to leave out.
        keep_features: columns that are features although they look like ids or labels.
        text_columns: columns for the sentence encoder, where their values do not show it.
        category_columns: likewise, columns of categories, such as numeric codes.
        allow_unmatched: go on although most annotated items have no inputs, or some ids nearly match.
        name: its folder among the results, and its key in a grid's `settings_for`.
    """

    real_crowd = True
    offered_inputs = ("raw", "encoded")

    def __init__(
        self,
        annotations: CrowdSource,
        inputs: Source | Sequence[Source] | None = None,
        truth: Source | Sequence[Source] | None = None,
        *,
        audit: Source | Sequence[Source] | None = None,
        row_ids: RowIds | None = None,
        id_column: str | None = None,
        ignore_features: Sequence[str] = (),
        keep_features: Sequence[str] = (),
        text_columns: Sequence[str] = (),
        category_columns: Sequence[str] = (),
        allow_unmatched: bool = False,
        name: str = NAME,
        **reading: Unpack[ReadOptions],
    ) -> None:
        self._joined = joined = join(
            annotations,
            as_list(inputs),
            as_list(truth),
            as_list(audit),
            row_ids=row_ids,
            id_column=id_column,
            overrides=ColumnOverrides(
                *map(as_list, (ignore_features, keep_features, text_columns, category_columns))
            ),
            allow_unmatched=allow_unmatched,
            reading=reading,
        )
        self._test = _choose_test_items(joined)
        self._train = np.setdiff1d(joined.annotated, self._test)
        self.name = name
        self.title = (name == NAME and isinstance(annotations, str | Path) and Path(annotations).stem) or name
        found = joined.inputs
        self.input_kind = (
            "images" if isinstance(found, Images) else "texts" if found.columns.texts else "features"
        )
        self.has_test_set = len(self._test) > 0
        self.has_true_labels = bool((joined.truth[self._train] >= 0).all())
        self.note = _describe_test_set(joined, self._test)

    def identity(self) -> str:
        return self._identity

    @cached_property
    def _identity(self) -> str:
        # Said here, since planning asks for the identity, and a fit, which withholds nothing, does not.
        log.warning(self.note or "Without true labels, methods are ranked by cross-validated agreement.")
        return hash_json([self._joined.fingerprint(), hash_arrays(self._test)])

    def load(self, folder: Path, settings: DataSettings) -> Dataset:
        return self._joined.dataset(self._train, self._test, settings)

    def unlabelled_identity(self) -> str:
        """Text that changes with the items that have no label at all; empty if there are none."""
        return self._joined.spare.fingerprint() if self._joined.spare.ids else ""

    def load_with_unlabelled(self, folder: Path, settings: DataSettings) -> Dataset:
        """As `load`, with the items that have no label at all."""
        return self._joined.dataset(self._train, self._test, settings, unlabelled=True)

    def load_crowd(self, folder: Path) -> tuple[Annotations, tuple[str, ...], Ints | None]:
        crowd, truth = self._joined.crowd, self._joined.truth
        known = truth[self._train] if (truth >= 0).any() else None
        return crowd.annotations.select(self._train), crowd.class_names, known

    def origin(self, dataset: Dataset) -> Origin:
        joined, ids = self._joined, self._joined.crowd.item_ids
        return Origin(
            raw_shape=dataset.train_inputs.shape[1:],
            columns=joined.inputs.columns if isinstance(joined.inputs, Features) else None,
            train_ids=[ids[item] for item in self._train],
            test_ids=[ids[item] for item in self._test],
            annotator_ids=list(joined.crowd.annotator_ids),
        )


def joined_data(source: FileDataset) -> Joined:
    """All that the files hold, before any item is withheld."""
    return source._joined


def item_texts(source: FileDataset) -> dict[str, str]:
    """Each item's texts by its id, a line apart if it has several. Empty if the inputs have none."""
    joined, texts = source._joined, dict[str, str]()
    for inputs, ids in ((joined.spare, joined.spare.ids), (joined.inputs, joined.crowd.item_ids)):
        if not isinstance(inputs, Images) and inputs.columns.texts:
            rows = zip(*(inputs.words[name] for name in inputs.columns.texts), strict=True)
            texts |= zip(ids, map("\n".join, rows), strict=True)
    return texts


def _choose_test_items(joined: Joined) -> Ints:
    test = joined.unannotated
    if len(test) < FEWEST_TEST_ITEMS:
        known = joined.annotated[joined.truth[joined.annotated] >= 0]
        # Drawn by id, so that neither the seed nor the order of the rows moves the test set.
        drawn = sorted(known, key=lambda item: derive(0, "test items", joined.crowd.item_ids[item]))
        test = np.sort(np.array([*test, *drawn[: int(len(known) * TEST_SHARE)]], dtype=np.int64))
    return test if len(test) >= FEWEST_TEST_ITEMS else test[:0]


def _describe_test_set(joined: Joined, test: Ints) -> str:
    known, withheld = int((joined.truth >= 0).sum()), len(test) - len(joined.unannotated)
    if not known:
        return ""
    if not len(test):
        return (
            f"The truth covers {counted(known, 'item')}, too few for a test set of {FEWEST_TEST_ITEMS}, "
            "so methods are ranked by cross-validated agreement."
        )
    origin = f"; the crowd labels of {withheld:,} were withheld" if withheld else " without crowd labels"
    return (
        f"The test set has {counted(len(test), 'item')}{origin}. Its size leaves an accuracy uncertain by "
        f"up to {98 / math.sqrt(len(test)):.1f} points (95%)."
    )
