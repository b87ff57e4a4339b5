"""The flags that name a user's own data."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from crowdbench.cli.options import panel_flag
from crowdbench.cli.reader_options import ReaderOptions
from crowdbench.core.util.errors import InputError

if TYPE_CHECKING:
    from crowdbench.userdata.item_files.dataset import FileDataset
    from crowdbench.userdata.tables.options import CrowdSource

_flag = partial(panel_flag, "Your own data")

Inputs = Annotated[
    list[Path] | None,
    _flag(
        "--inputs", "PATH", "A table of features or texts, a .npy array or a folder of images. Repeatable."
    ),
]
RowIds = Annotated[
    list[str] | None,
    _flag("--row-ids", "FILE=IDS", "For a FILE without ids, a file with its rows' ids. Repeatable."),
]
IdColumn = Annotated[str | None, _flag("--id-column", "NAME", "The feature tables' column of ids.")]
TextColumns = Annotated[
    list[str] | None,
    _flag(
        "--text-column", "NAME", "A column of texts, in the inputs or else in the labels' file. Repeatable."
    ),
]
CategoryColumns = Annotated[
    list[str] | None, _flag("--category-column", "NAME", "A column of categories, such as codes. Repeatable.")
]
IgnoreFeatures = Annotated[
    list[str] | None, _flag("--ignore-feature", "NAME", "A column that is no feature. Repeatable.")
]
KeepFeatures = Annotated[
    list[str] | None, _flag("--keep-feature", "NAME", "A feature that would be left out. Repeatable.")
]


def parse_row_ids(pairs: list[str] | None) -> dict[str, str]:
    files: dict[str, str] = {}
    for pair in pairs or []:
        # Paths may hold an equals sign too: the right one has a file after it.
        cuts = [place for place, character in enumerate(pair) if character == "="]
        if not cuts:
            raise InputError(f"--row-ids takes FILE=IDS, as in answers.txt=filenames.txt, not '{pair}'.")
        cut = next((place for place in cuts if Path(pair[place + 1 :]).expanduser().exists()), cuts[0])
        if files.setdefault(pair[:cut], pair[cut + 1 :]) != pair[cut + 1 :]:
            raise InputError(f"--row-ids gives {pair[:cut]} two files of ids, and it takes one.")
    return files


def label_source(paths: Sequence[str | Path], others: Sequence[Path | None]) -> "CrowdSource":
    """What the readers take for these files or folders of labels. `others` are the command's other inputs."""
    from crowdbench.userdata.label_files.several import label_files

    for folder in (path for path in paths if Path(path).expanduser().is_dir()):
        for other in filter(None, others):
            if any(file.resolve() == other.expanduser().resolve() for file in label_files(folder)):
                raise InputError(
                    f"{other} lies in {folder}, so it would be read as crowd labels too. "
                    "Move it, or name the files of labels one by one."
                )
    return paths[0] if len(paths) == 1 else paths


def input_paths(inputs: list[Path] | None, row_ids: list[str] | None) -> list[Path]:
    """The files behind `--inputs` and `--row-ids`. Of a folder only the images are read."""
    from crowdbench.userdata.item_files.images import image_files

    found = [*map(Path, parse_row_ids(row_ids).values())]
    for path in map(Path.expanduser, inputs or ()):
        found += image_files(path) if path.is_dir() else [path]
    return found


@dataclass(frozen=True)
class InputOptions:
    """Where the items' inputs are, and how to read them. The fields are keywords of `FileDataset`."""

    inputs: Inputs = None
    row_ids: RowIds = None
    id_column: IdColumn = None
    text_columns: TextColumns = None
    category_columns: CategoryColumns = None
    ignore_features: IgnoreFeatures = None
    keep_features: KeepFeatures = None

    def given(self) -> dict[str, Any]:
        values = vars(self) | {"row_ids": parse_row_ids(self.row_ids)}
        return {name: value for name, value in values.items() if value}

    def paths(self) -> list[Path]:
        return input_paths(self.inputs, self.row_ids)


@dataclass(frozen=True)
class FileOptions:
    annotations: Annotated[
        list[Path] | None, _flag("--annotations", "PATH", "A file or folder of crowd labels. Repeatable.")
    ] = None
    items: InputOptions = field(default_factory=InputOptions)
    truth: Annotated[list[Path] | None, _flag("--truth", "FILE", "Ids and true labels. Repeatable.")] = None
    audit: Annotated[
        list[Path] | None,
        _flag("--audit", "FILE", "True labels of a random sample, as in audit.csv. Repeatable."),
    ] = None
    allow_unmatched: Annotated[
        bool, _flag("--allow-unmatched", None, "Go on without the labelled items whose ids the inputs lack.")
    ] = False
    reading: ReaderOptions = field(default_factory=ReaderOptions)

    def source(self) -> "FileDataset | None":
        return self._source

    def paths(self) -> list[Path]:
        """Every file that is read."""
        return [*(self.annotations or ()), *(self.truth or ()), *(self.audit or ()), *self.items.paths()]

    @cached_property
    def _source(self) -> "FileDataset | None":
        own = {
            name: getattr(self, name) for name in ("truth", "audit", "allow_unmatched") if getattr(self, name)
        }
        given = own | self.items.given() | self.reading.given()
        if not self.annotations:
            if given:
                raise InputError("Your own data needs --annotations too.")
            return None

        from crowdbench.userdata.item_files.dataset import FileDataset

        others = [*(self.items.inputs or ()), *(self.truth or ()), *(self.audit or ())]
        return FileDataset(label_source(self.annotations, others), **given)
