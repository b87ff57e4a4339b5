import sys

import numpy as np
import pytest
import timm
import torch
from PIL import Image

from crowdbench.core.util.errors import InputError
from crowdbench.engine.features import image_encoder as encoder
from crowdbench.engine.features.feature_cache import fresh_features

pytestmark = pytest.mark.slow
RESNET = "timm/resnet18.a1_in1k"
DINO = "facebook/dinov2-small"
# Smooth, because resizing filters agree on pictures but not on noise.
COARSE = np.random.default_rng(0).integers(40, 216, (3, 4, 4, 3), dtype=np.uint8)
PICTURES = [Image.fromarray(pixels).resize((32, 32), Image.Resampling.BICUBIC) for pixels in COARSE]
IMAGES = np.stack(PICTURES).transpose(0, 3, 1, 2)


def encode(images, name, size, crop=None):
    return fresh_features(images, encoder.image_encoder(name, size, "cpu", crop))


def encode_or_skip(images, name, size, crop=None):
    try:
        return encode(images, name, size, crop)
    except InputError as error:
        if "Cannot load the encoder" in str(error):
            pytest.skip(str(error))
        raise


def relative_error(features, expected):
    return np.linalg.norm(features - expected.numpy()) / np.linalg.norm(features)


@pytest.fixture
def untrained(monkeypatch):
    """Gives timm models seeded random weights, so that nothing is downloaded."""
    create = timm.create_model

    def seeded(name, pretrained, **options):
        torch.manual_seed(0)
        return create(name, **options)

    monkeypatch.setattr(timm, "create_model", seeded)
    monkeypatch.setattr(encoder, "resolve_revision", lambda *_: "untrained")


def test_resnet_agrees_with_timms_own_preprocessing():
    features = encode_or_skip(IMAGES, RESNET, 64)
    assert (features.shape, features.dtype) == ((3, 512), np.float32)
    model = timm.create_model(RESNET.removeprefix("timm/"), pretrained=True, num_classes=0).eval()
    config = timm.data.resolve_data_config({"input_size": (3, 64, 64), "crop_pct": 1.0}, model=model)
    transform = timm.data.create_transform(**config)
    with torch.no_grad():
        expected = model(torch.stack([transform(picture) for picture in PICTURES]))
    assert relative_error(features, expected) < 0.05


def test_dinov2_agrees_with_its_own_preprocessing():
    transformers = pytest.importorskip("transformers")
    features = encode_or_skip(IMAGES, DINO, 256, 224)
    processor = transformers.AutoImageProcessor.from_pretrained(DINO)
    inputs = processor(PICTURES, return_tensors="pt")
    with torch.no_grad():
        expected = transformers.AutoModel.from_pretrained(DINO)(**inputs).pooler_output
    assert features.shape == (3, 384)
    assert relative_error(features, expected) < 1e-4


def test_a_model_published_without_a_pooler_gives_its_class_token(tmp_path):
    transformers = pytest.importorskip("transformers")
    config = transformers.ViTConfig(
        hidden_size=8, num_hidden_layers=1, num_attention_heads=1, intermediate_size=8, image_size=32
    )
    model = transformers.ViTModel(config, add_pooling_layer=False).eval()
    model.save_pretrained(tmp_path)
    transformers.ViTImageProcessor(size={"height": 32, "width": 32}).save_pretrained(tmp_path)
    with torch.no_grad():
        expected = model(torch.tensor(IMAGES) / 127.5 - 1).last_hidden_state[:, 0]
    assert relative_error(encode(IMAGES, tmp_path.as_posix(), None), expected) < 1e-3
    with pytest.raises(InputError, match=r"patches of 16 pixels.*such as 48"):
        encode(IMAGES, tmp_path.as_posix(), 40)


def test_grey_images_bare_names_and_batches_change_nothing(untrained, monkeypatch, capsys):
    grey = IMAGES[:, :1]
    torch.manual_seed(1)
    state = torch.get_rng_state()
    together = encode(grey.repeat(3, axis=1), "timm/test_resnet.r160_in1k", None)
    assert torch.equal(torch.get_rng_state(), state)
    monkeypatch.setattr(encoder, "PIXELS_PER_BATCH", 2 * 32 * 32)
    assert encode(grey, "test_resnet", None) == pytest.approx(together, abs=1e-4)
    assert not np.allclose(together[0], together[1], atol=1e-3)
    assert not capsys.readouterr().out


def test_a_timm_transformer_is_built_for_the_image_size(untrained):
    assert encode(IMAGES, "test_vit", 48).shape == encode(IMAGES, "test_vit", None).shape == (3, 64)
    with pytest.raises(InputError, match="patches of 16 pixels"):
        encode(IMAGES, "test_vit", 40)


def test_an_unknown_model_gets_the_nearest_name():
    with pytest.raises(InputError, match=f"Did you mean '{RESNET}'"):
        encode(IMAGES, "timm/resnet18.a1_in1", 64)


def test_a_model_that_cannot_be_fetched(monkeypatch):
    def offline(*arguments, **options):
        raise ConnectionError("no route")

    monkeypatch.setattr(timm, "create_model", offline)
    with pytest.raises(InputError, match=f"Cannot load the encoder '{RESNET}'.*no route"):
        encode(IMAGES, RESNET, 64)


def test_other_hub_models_name_the_extra_they_need(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(InputError, match=r"pip install transformers"):
        encode(IMAGES, DINO, None)


@pytest.mark.parametrize("images", [IMAGES / 255, IMAGES.transpose(0, 2, 3, 1), IMAGES[0], IMAGES[:0]])
def test_only_uint8_images_are_encoded(images, untrained):
    with pytest.raises(InputError, match="needs uint8 images"):
        encode(images, "test_resnet", 64)
