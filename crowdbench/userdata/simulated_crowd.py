"""The simulated crowd that a data set's runs get at default settings."""

from pathlib import Path

from crowdbench.core.crowds.annotations import Annotations, Ints
from crowdbench.core.crowds.simulation.cases import builtin_cases
from crowdbench.core.crowds.simulation.sizing import simulate_sized
from crowdbench.core.settings.presets import preset_settings
from crowdbench.core.settings.shared import CrowdSettings, DataSettings
from crowdbench.core.util.errors import match_name
from crowdbench.engine.features.dataset import load_checked
from crowdbench.engine.features.prepare import item_signatures
from crowdbench.engine.plugins.registry import load_dataset_source


def simulated_crowd(
    name: str, case: str, seed: int, folder: Path
) -> tuple[Annotations, tuple[str, ...], Ints]:
    """With the class names and the truth."""
    source = load_dataset_source(name)
    dataset, cases = load_checked(source, folder, DataSettings()), builtin_cases()
    truth, signatures = dataset.train_labels, item_signatures(dataset.train_inputs)
    assert truth is not None
    crowd = CrowdSettings(**preset_settings("cpu", source.name or name, dataset.kind.name).get("crowd", {}))
    groups = cases[match_name(case, cases, "case")]
    return (
        simulate_sized(truth, len(dataset.class_names), signatures, groups, crowd, seed),
        dataset.class_names,
        truth,
    )
