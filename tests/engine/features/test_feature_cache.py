import io
import itertools
import logging
import os
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from crowdbench.core.settings.shared import DataSettings
from crowdbench.core.util.errors import InputError
from crowdbench.engine.features import feature_cache, progress
from crowdbench.engine.features.feature_cache import cached_features, fresh_features
from crowdbench.engine.features.image_encoder import image_encoder
from crowdbench.engine.features.kinds import KINDS
from crowdbench.engine.features.revisions import PINNED
from crowdbench.engine.features.text_encoder import text_encoder

TEXTS = np.array([f"text {number}" for number in range(600)], dtype=object)
FEATURES = np.arange(600, dtype=np.float32)[:, None].repeat(50, axis=1)


@pytest.fixture
def model(tmp_path, monkeypatch):
    """Stands in for a model: a text's features are its number. It is interrupted after `limit` texts."""
    monkeypatch.setenv("CROWDBENCH_CACHE", str(tmp_path))

    def encode(texts):
        if len(state.seen) >= state.limit:
            raise KeyboardInterrupt
        state.seen += texts.tolist()
        return FEATURES[[int(text.split()[1]) for text in texts]]

    encoder = replace(text_encoder("owner/model", "cpu", "r1"), load=lambda: encode)
    state = SimpleNamespace(seen=[], limit=10**6, encoder=encoder, folder=tmp_path / "features")
    return state


def test_cached_features_need_no_model_on_any_device(model):
    train, test = cached_features([TEXTS[:500], TEXTS[500:]], model.encoder)
    assert np.array_equal(np.vstack([train, test]), FEATURES)
    elsewhere = replace(
        text_encoder("owner/model", "cuda:1", "r1"), load=lambda: pytest.fail("loaded the model")
    )
    assert np.array_equal(cached_features([TEXTS[500:]], elsewhere)[0], test)


def test_an_interrupted_encoding_resumes(model, caplog):
    caplog.set_level(logging.INFO, "crowdbench")
    model.limit = 512
    with pytest.raises(KeyboardInterrupt):
        cached_features([TEXTS], model.encoder)
    model.seen = []
    assert np.array_equal(cached_features([TEXTS], model.encoder)[0], FEATURES)
    assert model.seen == TEXTS[512:].tolist()
    assert "512 texts already" in caplog.text
    assert "Encoding 88 texts" in caplog.text


@pytest.mark.parametrize(
    "spoil",
    [
        lambda content, other: content[:5000] + bytes(40_000) + content[45_000:],
        lambda content, other: content[:-1],
        lambda content, other: b"",
        lambda content, other: other,
    ],
    ids=["zeros", "cut", "empty", "another piece"],
)
def test_a_damaged_piece_is_named_and_made_again(model, caplog, spoil):
    cached_features([TEXTS[:512]], model.encoder)
    piece, other = model.folder.glob("*/features.npy")
    whole = piece.read_bytes()
    piece.write_bytes(spoil(whole, other.read_bytes()))
    model.seen = []
    assert np.array_equal(cached_features([TEXTS[:512]], model.encoder)[0], FEATURES[:512])
    assert len(model.seen) == 256
    assert f"{piece.parent} is damaged" in caplog.text
    assert piece.read_bytes() == whole


def test_a_piece_is_named_by_its_inputs_model_weights_and_size():
    images = np.zeros((2, 3, 8, 8), np.uint8)
    cases = [
        (images, image_encoder("o/a", 32, "cpu", revision="r1")),
        (images, image_encoder("o/a", 32, "cpu", revision="r2")),
        (images, image_encoder("o/a", 32, "cpu", 16, revision="r1")),
        (images, image_encoder("o/a", 64, "cpu", revision="r1")),
        (images, image_encoder("o/b", 32, "cpu", revision="r1")),
        (images + 1, image_encoder("o/a", 32, "cpu", revision="r1")),
        (np.array(["ab", "c"], dtype=object), text_encoder("o/a", "cpu", "r1")),
        (np.array(["a", "bc"], dtype=object), text_encoder("o/a", "cpu", "r1")),
    ]
    assert len({feature_cache._entry(*case) for case in cases}) == len(cases)


def test_new_weights_in_a_folder_give_new_features_and_stop_an_older_model(model, tmp_path, monkeypatch):
    (weights := tmp_path / "encoder" / "model.safetensors").parent.mkdir()
    monkeypatch.setattr(
        "crowdbench.engine.features.text_encoder._load",
        lambda *_: lambda texts: np.full((len(texts), 1), float(weights.read_text()), np.float32),
    )
    texts, settings = KINDS["texts"], DataSettings(encoder=str(weights.parent))
    weights.write_text("1")
    first = texts.encoder_revision(settings)
    assert texts.represent_once([TEXTS[:1]], settings, "cpu")[0] == 1
    weights.with_name("README.md").write_text("A model card.")
    assert texts.represent(TEXTS[:1], settings, revision=first) == 1
    weights.write_text("2")
    assert texts.represent_once([TEXTS[:1]], settings, "cpu")[0] == 2
    with pytest.raises(InputError, match="has changed"):
        texts.represent(TEXTS[:1], settings, revision=first)
    weights.parent.rename(tmp_path / "moved")
    with pytest.raises(InputError, match="not there"):
        texts.represent(TEXTS[:1], settings, revision=first)


def test_the_encoders_of_every_suite_are_pinned():
    from crowdbench.core.settings.suites import SUITES, load_suite

    assert {data["encoder"] for suite in SUITES for data in load_suite(suite).data.values()} <= set(PINNED)


def test_a_repeated_text_is_encoded_once(model, monkeypatch):
    monkeypatch.setattr("crowdbench.engine.features.text_encoder._load", lambda *_: model.encoder.load())
    rows = [3, 1, 3, 3, 2, 1]
    assert np.array_equal(
        KINDS["texts"].represent_once([TEXTS[rows]], DataSettings(), "cpu")[0], FEATURES[rows]
    )
    assert model.seen == ["text 3", "text 1", "text 2"]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no modes")
@pytest.mark.parametrize("left_open", [False, True])
def test_only_the_user_can_enter_the_cache(model, left_open):
    if left_open:
        model.folder.mkdir(mode=0o755)
    cached_features([TEXTS], model.encoder)
    assert model.folder.stat().st_mode & 0o777 == 0o700


def test_fresh_features_leave_nothing_behind(model):
    assert np.array_equal(fresh_features(TEXTS, model.encoder), FEATURES)
    assert not model.folder.exists()


@pytest.mark.parametrize(("terminal", "lines"), [(False, [100, 400, 700]), (True, [100])])
def test_a_forecast_and_then_a_bar_or_occasional_lines(monkeypatch, caplog, terminal, lines):
    caplog.set_level(logging.INFO, "crowdbench")
    screen = io.StringIO()
    screen.isatty = lambda: terminal
    monkeypatch.setattr("sys.stderr", screen)
    monkeypatch.setenv("TERM", "xterm")
    for forcing in ("FORCE_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE"):
        monkeypatch.delenv(forcing, raising=False)
    monkeypatch.setattr("crowdbench.core.util.progress.QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "monotonic", itertools.count(step=20).__next__)
    with progress.encoding_progress(1000, text_encoder("a/b", "cpu", "r1")) as advance:
        for _ in range(10):
            advance(100)
    assert caplog.messages[1] == "Encoded 100 of 1,000 texts; about 3 minutes to go."
    assert [int(message.split()[1]) for message in caplog.messages[1:]] == lines
    assert ("Encoding" in screen.getvalue()) if terminal else not screen.getvalue().strip()
