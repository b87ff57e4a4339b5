"""Which weights an encoder's name stands for: a commit on the Hugging Face Hub, or a checksum of a folder."""

from pathlib import Path

from crowdbench.core.util.errors import InputError
from crowdbench.core.util.files import hash_json
from crowdbench.engine.features.cache import file_checksum
from crowdbench.engine.features.encoder import loading

PINNED = {
    "facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    "sentence-transformers/all-mpnet-base-v2": "e8c3b32edf5434bc2275fc9bab85f82640a19130",
    "timm/resnet18.a1_in1k": "491b427b45c94c7fb0e78b5474cc919aff584bbf",
}
"""The encoders of the suites and the defaults. A run's identity holds the name alone, so these never change."""

OF_FOLDER = "files-"


def resolve_revision(name: str, wanted: str = "") -> str:
    """The revision of a hub repository or a folder. `wanted` is the one that a saved model was trained with."""
    if (folder := Path(name)).is_dir():
        found = OF_FOLDER + _folder_checksum(folder)
        if wanted and found != wanted:
            raise InputError(
                f"The encoder in the folder {name} has changed since this model was trained, so its features "
                "no longer suit the model. Put the earlier encoder back, or fit the model again."
            )
        return found
    if wanted.startswith(OF_FOLDER):
        raise InputError(f"This model was trained with the encoder in the folder {name}, which is not there.")
    return wanted or PINNED.get(name) or _latest_commit(name)


def _folder_checksum(folder: Path) -> str:
    """Hidden files and the model card have no part in the features."""
    files = (
        path.relative_to(folder) for path in folder.rglob("*") if path.is_file() and path.suffix != ".md"
    )
    shown = (path for path in files if not any(part.startswith(".") for part in path.parts))
    return hash_json({path.as_posix(): file_checksum(folder / path) for path in shown})


def _latest_commit(repository: str) -> str:
    """Without a network, the hub's client answers with the commit that it last downloaded."""
    from huggingface_hub import snapshot_download

    with loading(repository):
        return Path(snapshot_download(repository, allow_patterns=["config.json", "modules.json"])).name
