"""Image files as square RGB arrays."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from crowdbench.core.util.errors import InputError
from crowdbench.core.util.memory import physical_memory
from crowdbench.core.util.wording import counted


def check_images_fit(shape: tuple[int, ...], bytes_each: int = 1) -> None:
    """Refuse (images, channels, height, width) past half of the memory, since preparing them takes a copy."""
    if (needed := 2 * math.prod(shape) * bytes_each) > physical_memory():
        raise InputError(
            f"Preparing {counted(shape[0], 'image')} of {shape[2]:,} × {shape[3]:,} pixels needs "
            f"{needed / 1e9:,.0f} GB of memory, and this machine has {physical_memory() / 1e9:,.0f} GB. "
            "Lower data.image_size."
        )


def read_images(paths: Sequence[Path], size: int) -> NDArray[np.uint8]:
    """(images, 3, size, size): each upright, its shorter side resized to `size`, cropped at the centre."""
    check_images_fit(shape := (len(paths), 3, size, size))
    images = np.empty(shape, dtype=np.uint8)
    for index, path in enumerate(paths):
        try:
            with Image.open(path) as image:
                ImageOps.exif_transpose(image, in_place=True)
                square = ImageOps.fit(_as_rgb(image), (size, size), Image.Resampling.BICUBIC)
        except UnidentifiedImageError as error:
            raise InputError(f"Cannot read the image {path}: its format is not recognised.") from error
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            reason = getattr(error, "strerror", None) or str(error).rstrip(".")
            raise InputError(f"Cannot read the image {path}: {reason}.") from error
        images[index] = np.asarray(square).transpose(2, 0, 1)
    return images


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode == "F" or image.mode.startswith("I"):
        # Pillow's own conversion clips at 255, which turns 16-bit images white and float images black.
        white = 1 if image.mode == "F" else 65535
        values = np.asarray(image, dtype=np.float64)
        if not 0 <= values.min() <= values.max() <= white:
            raise ValueError(f"its values lie outside 0 to {white}; save it with 8 or 16 bits per channel")
        image = Image.fromarray(np.rint(values * (255 / white)).astype(np.uint8))
    elif image.mode in ("RGBA", "LA", "PA") or "transparency" in image.info:
        # The colour under a transparent pixel is arbitrary; viewers show a white page there.
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
