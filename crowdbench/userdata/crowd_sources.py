"""From what a user points at to a crowd."""

import logging
from collections.abc import Sequence
from pathlib import Path

from crowdbench.core.crowds.crowd import Crowd
from crowdbench.core.util.errors import InputError, plain
from crowdbench.core.util.files import data_folder
from crowdbench.engine.plugins.registry import dataset_names, load_dataset_source
from crowdbench.userdata.label_files.exclusion import without_annotators
from crowdbench.userdata.label_files.reader import read_crowd
from crowdbench.userdata.label_files.truth import add_truth
from crowdbench.userdata.tables.options import CrowdSource, ReadOptions, Source

log = logging.getLogger(__name__)


def as_crowd(
    source: CrowdSource | Crowd, truth: Source | Sequence[Source] | None, options: ReadOptions
) -> Crowd:
    if isinstance(source, Crowd):
        given = [key for key, value in options.items() if value is not None and value is not False]
        if given := [key for key in given if key not in ("for_truth", "trust_truth", "exclude_annotators")]:
            raise InputError(
                f"The options for reading a file ({', '.join(given)}) do not apply to this crowd."
            )
        crowd = without_annotators(source, options.get("exclude_annotators"))
    else:
        crowd = read_crowd(source, **options)
    return crowd if truth is None else add_truth(crowd, truth, options)


def names_a_dataset(source: CrowdSource | Crowd) -> bool:
    """A file of the same name comes first; a folder does not, since data folders have such names."""
    if not isinstance(source, str) or Path(source).expanduser().is_file():
        return False
    if ".py:" in source or plain(source) in map(plain, dataset_names()):
        return True
    if source.replace("-", "").isalnum() and not Path(source).exists():
        raise InputError(f"There is no file or data set '{source}'. Data sets: {', '.join(dataset_names())}.")
    return False


def plugin_file(reference: object) -> Path | None:
    """The file behind `path.py:Class`, which is an input like any other."""
    file, colon, _ = reference.rpartition(":") if isinstance(reference, str) else ("", "", "")
    return Path(file) if colon and file.endswith(".py") else None


def dataset_crowd(name: str, case: str | None, seed: int, data_dir: str | Path | None) -> Crowd:
    """A data set's real or simulated crowd, with its true labels as gold."""
    # The simulator brings in the loaders, which a user's own file has no need to wait for.
    from crowdbench.userdata.simulated_crowd import simulated_crowd

    source, folder = load_dataset_source(name), data_folder(data_dir)
    if source.real_crowd:
        if case is not None and plain(case) != "real":
            raise InputError(f"{source.title} has a real crowd, so --case does not apply.")
        annotations, class_names, truth = source.load_crowd(folder)
    else:
        if case is None:
            log.info(f"{source.title} has no real crowd: simulating the case IND-I. --case chooses another.")
        annotations, class_names, truth = simulated_crowd(name, case or "IND-I", seed, folder)
    if source.note:
        log.info(f"{source.title}: {source.note}")
    items, annotators = range(annotations.num_items), range(annotations.num_annotators)
    return Crowd(annotations, tuple(map(str, items)), tuple(map(str, annotators)), class_names, truth)
