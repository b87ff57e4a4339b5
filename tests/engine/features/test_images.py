import numpy as np
import pytest
from PIL import Image

from crowdbench.core.util.errors import InputError
from crowdbench.engine.features.images import read_images


@pytest.mark.parametrize(
    ("name", "image", "colour"),
    [
        ("grey.png", Image.new("L", (9, 9), 70), [70] * 3),
        ("deep.png", Image.fromarray(np.full((9, 9), 70 * 257, np.uint16)), [70] * 3),
        ("float.tiff", Image.new("F", (9, 9), 0.2), [51] * 3),
        ("opaque.png", Image.new("RGBA", (9, 9), (10, 20, 30, 255)), [10, 20, 30]),
        ("clear.png", Image.new("RGBA", (9, 9), (10, 20, 30, 0)), [255] * 3),
        ("palette.gif", Image.new("RGB", (9, 9), (255, 0, 0)), [255, 0, 0]),
        ("print.tiff", Image.new("CMYK", (9, 9), (255, 0, 0, 0)), [0, 255, 255]),
    ],
)
def test_images_of_any_mode_become_rgb(tmp_path, name, image, colour):
    image.save(tmp_path / name)
    pixels = read_images([tmp_path / name], 4)
    assert (pixels.shape, pixels.dtype) == ((1, 3, 4, 4), np.uint8)
    assert pixels[0, :, 2, 2].tolist() == colour


@pytest.mark.parametrize("name", ["turned.png", "turned.tiff"])
def test_images_are_turned_upright_and_cropped_at_the_centre(tmp_path, name):
    upright = np.random.default_rng(0).integers(0, 256, (4, 8, 3), dtype=np.uint8)
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(upright)).save(tmp_path / name, exif=exif)
    assert np.array_equal(read_images([tmp_path / name], 4)[0], upright[:, 2:6].transpose(2, 0, 1))


def test_an_unreadable_image_is_named(tmp_path):
    Image.effect_noise((64, 64), 50).save(tmp_path / "whole.jpg")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "whole.jpg").read_bytes()[:900])
    (tmp_path / "text.png").write_text("not an image")
    Image.new("F", (4, 4), 300.0).save(tmp_path / "unscaled.tiff")
    for name in ("cut.jpg", "text.png", "absent.png", "unscaled.tiff"):
        with pytest.raises(InputError, match=f"Cannot read the image .*{name}"):
            read_images([tmp_path / "whole.jpg", tmp_path / name], 8)


def test_more_images_than_fit_in_memory_are_refused_before_any_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr("crowdbench.engine.features.images.physical_memory", lambda: 8e9)
    with pytest.raises(InputError, match=r"1,000 images of 2,000 × 2,000 pixels needs 24 GB .* has 8 GB"):
        read_images([tmp_path / "absent.png"] * 1000, 2000)
