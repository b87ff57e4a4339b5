"""Features of images from a frozen pretrained model."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from crowdbench.core.util.errors import InputError
from crowdbench.core.util.files import hash_arrays
from crowdbench.engine.features.encoder import Encode, Encoder, loading
from crowdbench.engine.features.revisions import PINNED, resolve_revision

if TYPE_CHECKING:
    from torch import Tensor

# Bounds the memory of a batch whatever the image size: 256 images at 64 px, 20 at 224 px.
PIXELS_PER_BATCH = 256 * 64 * 64
# Past this side, one image takes gigabytes, and a transformer takes minutes over it.
LARGEST_SIDE = 2048


@dataclass(frozen=True)
class _Model:
    features: "Callable[[Tensor], Tensor]"
    mean: Sequence[float]
    std: Sequence[float]
    size: int | None
    """The side to which images are resized; None keeps theirs."""


def image_encoder(
    name: str, image_size: int | None, device: str, crop_size: int | None = None, revision: str = ""
) -> Encoder:
    """For uint8 images of shape (images, 1 or 3, height, width).

    `name` is a timm model, with or without `timm/` in front, or a hub model in the transformers format
    such as `facebook/dinov2-small`. Without `image_size`, a model that was built for one size gets that
    size, and any other gets the images as they are. With `crop_size`, the model sees only a central square
    of the resized image.
    """
    if image_size and image_size > LARGEST_SIDE:
        raise InputError(
            f"An encoder takes images of at most {LARGEST_SIDE:,} pixels a side. Lower data.image_size."
        )
    bare = name.removeprefix("timm/")
    is_timm = "/" not in bare
    revision = resolve_revision(_timm_repository(bare) if is_timm else bare, revision)

    def load() -> Encode:
        model = (_load_timm if is_timm else _load_transformers)(
            bare, revision, crop_size or image_size, device
        )
        return partial(encode_images, model, device, crop_from=image_size if crop_size else None)

    sizes = image_size, crop_size
    return Encoder(name, revision, "image", device, load, lambda images: [hash_arrays(images), *sizes])


def encode_images(
    model: _Model, device: str, images: NDArray[np.uint8], crop_from: int | None = None
) -> NDArray[np.float32]:
    """Images are resized to `crop_from`, if given, and then cropped to the size of the model."""
    import torch

    if images.dtype != np.uint8 or images.ndim != 4 or images.shape[1] not in (1, 3) or not len(images):
        raise InputError(
            "An encoder needs uint8 images of shape (images, 1 or 3, height, width), "
            f"not {images.dtype} of shape {images.shape}."
        )
    resize = partial(torch.nn.functional.interpolate, mode="bicubic", antialias=True)
    mean, std = (torch.tensor(values).view(-1, 1, 1) for values in (model.mean, model.std))
    shape = (model.size, model.size) if model.size else images.shape[2:]
    batch_size = max(1, PIXELS_PER_BATCH // (shape[0] * shape[1]))
    features = []
    with torch.inference_mode():
        for start in range(0, len(images), batch_size):
            # Resized on the CPU, because MPS lacks this filter.
            batch = torch.tensor(images[start : start + batch_size])
            if crop_from:
                # In whole numbers, as the models' own preprocessing does: they react to the rounding.
                margin = (crop_from - shape[0]) // 2
                batch = resize(batch, crop_from)[:, :, margin : margin + shape[0], margin : margin + shape[1]]
            batch = batch / 255
            if batch.shape[2:] != shape:
                batch = resize(batch, shape)
            batch = (batch.clamp(0, 1).expand(-1, 3, -1, -1) - mean) / std
            batch = batch.to(device, memory_format=torch.channels_last)
            features.append(model.features(batch).flatten(1).float().cpu().numpy())
    return np.concatenate(features)


def _timm_repository(name: str) -> str:
    """Where on the hub timm keeps a model's weights."""
    if f"timm/{name}" in PINNED:
        return f"timm/{name}"
    import difflib

    import timm

    known = timm.list_pretrained()
    if name not in known and not any(model.startswith(f"{name}.") for model in known):
        nearest = difflib.get_close_matches(name, known, n=1)
        hint = f" Did you mean 'timm/{nearest[0]}'?" if nearest else ""
        raise InputError(f"Unknown encoder '{name}': timm has no pretrained model of that name.{hint}")
    published: Any = timm.models.get_pretrained_cfg(name)
    if not published.hf_hub_id:
        raise InputError(
            f"The weights of '{name}' are not on the Hugging Face Hub, so they have no revision."
        )
    return str(published.hf_hub_id)


def _load_timm(name: str, revision: str, size: int | None, device: str) -> _Model:
    import timm

    published: Any = timm.models.get_pretrained_cfg(name)
    source = {"hf_hub_id": f"{published.hf_hub_id}@{revision}"}
    options: dict[str, Any] = {}
    if published.fixed_input_size:
        size = options["img_size"] = size or published.input_size[-1]
    with loading(f"timm/{name}"):
        model: Any = timm.create_model(
            name, pretrained=True, num_classes=0, pretrained_cfg_overlay=source, **options
        )
    if published.fixed_input_size:
        _check_patches(name, size, getattr(getattr(model, "patch_embed", None), "patch_size", None))
    return _Model(model.eval().to(device), published.mean, published.std, size)


@lru_cache(maxsize=1)  # One model serves all the data sets of a command.
def _load_transformers(name: str, revision: str, size: int | None, device: str) -> _Model:
    try:
        import transformers
    except ImportError as error:
        raise InputError(
            f"The encoder '{name}' is not a timm model, so it needs the transformers package: "
            "pip install transformers"
        ) from error
    library: Any = transformers
    with loading(name):
        processor = library.AutoImageProcessor.from_pretrained(
            name, revision=revision, trust_remote_code=False
        )
        model, report = library.AutoModel.from_pretrained(
            name, revision=revision, output_loading_info=True, trust_remote_code=False
        )
    # transformers fills missing weights at random. Classifiers such as ViT are published without a pooler.
    missing = report["missing_keys"]
    arguments = inspect.signature(model.forward).parameters
    if next(iter(arguments)) != "pixel_values" or any(not key.startswith("pooler.") for key in missing):
        raise InputError(f"'{name}' is not a complete model of images alone, so it cannot be the encoder.")
    if patch := getattr(model.config, "patch_size", None):
        size = size or (getattr(processor, "crop_size", None) or processor.size)["height"]
        _check_patches(name, size, patch)
    options = {"interpolate_pos_encoding": True} if "interpolate_pos_encoding" in arguments else {}
    model = model.eval().float().to(device)

    def features(batch: "Tensor") -> "Tensor":
        output = model(batch, **options)
        pooled: Tensor | None = output.last_hidden_state[:, 0] if missing else output.get("pooler_output")
        if pooled is None:
            raise InputError(f"'{name}' has no pooled output, so it cannot be the encoder.")
        return pooled

    return _Model(features, processor.image_mean, processor.image_std, size)


def _check_patches(name: str, size: int | None, patch: int | Sequence[int] | None) -> None:
    """Refuse a size at which the model would silently ignore the right and bottom edges."""
    side = patch[0] if isinstance(patch, Sequence) else patch
    if size and side and size % side:
        raise InputError(
            f"'{name}' cuts images into patches of {side} pixels, and {size} is not a multiple of that. "
            f"Set data.image_size to one, such as {size + side - size % side}."
        )
