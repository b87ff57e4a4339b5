import io
import itertools
import logging
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from crowdbench.engine.features import feature_cache, progress
from crowdbench.engine.features.feature_cache import cached_features, fresh_features
from crowdbench.engine.features.image_encoder import image_encoder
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

    encoder = replace(text_encoder("model", "cpu"), load=lambda: encode)
    state = SimpleNamespace(seen=[], limit=10**6, encoder=encoder, folder=tmp_path / "features")
    return state


def test_cached_features_need_no_model_on_any_device(model):
    train, test = cached_features([TEXTS[:500], TEXTS[500:]], model.encoder)
    assert np.array_equal(np.vstack([train, test]), FEATURES)
    elsewhere = replace(text_encoder("model", "cuda:1"), load=lambda: pytest.fail("loaded the model"))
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
    piece, other = model.folder.iterdir()
    whole = piece.read_bytes()
    piece.write_bytes(spoil(whole, other.read_bytes()))
    model.seen = []
    assert np.array_equal(cached_features([TEXTS[:512]], model.encoder)[0], FEATURES[:512])
    assert len(model.seen) == 256
    assert f"{piece} are damaged" in caplog.text
    assert piece.read_bytes() == whole


def test_a_piece_is_named_by_its_inputs_model_and_size():
    images = np.zeros((2, 3, 8, 8), np.uint8)
    cases = [
        (images, image_encoder("a", 32, "cpu")),
        (images, image_encoder("a", 64, "cpu")),
        (images, image_encoder("b", 32, "cpu")),
        (images + 1, image_encoder("a", 32, "cpu")),
        (np.array(["ab", "c"], dtype=object), text_encoder("a", "cpu")),
        (np.array(["a", "bc"], dtype=object), text_encoder("a", "cpu")),
    ]
    assert len({feature_cache._path(*case) for case in cases}) == len(cases)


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
    monkeypatch.setattr(progress, "monotonic", itertools.count(step=20).__next__)
    with progress.encoding_progress(1000, "text") as advance:
        for _ in range(10):
            advance(100)
    assert caplog.messages[0] == "Encoded 100 of 1,000 texts; about 3 minutes to go."
    assert [int(message.split()[1]) for message in caplog.messages] == lines
    assert ("Encoding" in screen.getvalue()) if terminal else not screen.getvalue().strip()
