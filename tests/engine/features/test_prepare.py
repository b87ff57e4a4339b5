from dataclasses import replace

import numpy as np
import pytest

from crowdbench.core.crowds.annotations import Annotations
from crowdbench.core.settings.shared import DataSettings
from crowdbench.core.util.errors import InputError
from crowdbench.engine.features import image_encoder, text_encoder
from crowdbench.engine.features.dataset import Dataset
from crowdbench.engine.features.kinds import KINDS
from crowdbench.engine.features.prepare import item_signatures, load_prepared, prepare

RAW = DataSettings()
rng = np.random.default_rng(0)
FEATURES = Dataset(
    class_names=("no", "yes"),
    train_inputs=rng.normal(size=(40, 3)),
    train_labels=np.arange(40) % 2,
    annotations=Annotations(np.arange(40), np.arange(40) % 3, np.arange(40) % 2, 40, 3, 2),
    test_inputs=rng.normal(size=(10, 3)),
    test_labels=np.arange(10) % 2,
)


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CROWDBENCH_CACHE", str(tmp_path))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != ".lock"}


def test_damage_to_any_prepared_file_is_named_and_mended(caplog):
    folder = prepare(FEATURES, RAW, flat=True)
    whole = contents(folder)
    assert len(whole) == 10
    for name, content in whole.items():
        caplog.clear()
        # Both leave a file that loads.
        zeroed = content.replace(b"std", b"stt") if name == "checksums.json" else content[:-16] + bytes(16)
        (folder / name).write_bytes(zeroed)
        assert prepare(FEATURES, RAW, flat=True) == folder
        assert contents(folder) == whole
        assert f"{folder} is damaged" in caplog.text
    (folder / "mean.npy").unlink()
    assert contents(prepare(FEATURES, RAW, flat=True)) == whole


def test_an_intact_folder_is_not_made_again(monkeypatch, caplog):
    folder = prepare(FEATURES, RAW, flat=True)
    monkeypatch.setattr(
        "crowdbench.engine.features.prepare._prepare_inputs", lambda *_, **__: pytest.fail("made again")
    )
    assert prepare(FEATURES, RAW, flat=True) == folder
    assert not caplog.text


def test_unlabelled_inputs_are_scaled_like_the_rest_and_change_nothing_else():
    dataset = replace(FEATURES, unlabelled_inputs=FEATURES.test_inputs[:4])
    assert prepare(dataset, RAW, flat=True) == prepare(FEATURES, RAW, flat=True)
    without = load_prepared(prepare(dataset, RAW, flat=True))
    data = load_prepared(prepare(dataset, RAW, flat=True, unlabelled=True))
    assert without.unlabelled_inputs is None
    assert np.array_equal(data.unlabelled_inputs, without.test_inputs[:4])
    assert np.array_equal(data.train_inputs, without.train_inputs)
    assert data.fingerprint == without.fingerprint


@pytest.mark.parametrize("inputs", [np.zeros((2, 3, 8, 8), np.uint8), np.array(["a", "b"])])
def test_the_encoder_runs_on_the_given_device(monkeypatch, inputs):
    def refuse(*arguments):
        raise InputError(f"asked for {arguments[-1]}")

    monkeypatch.setattr(image_encoder, "_load_timm", refuse)
    monkeypatch.setattr(text_encoder, "_load", refuse)
    dataset = Dataset(class_names=("no", "yes"), train_inputs=inputs)
    with pytest.raises(InputError, match="asked for cuda:3"):
        prepare(dataset, DataSettings(inputs="encoded"), flat=True, device="cuda:3")


def test_a_flat_array_must_hold_texts():
    for inputs in (np.arange(3.0), np.array(["a", None], dtype=object)):
        with pytest.raises(InputError, match="must hold texts"):
            Dataset(class_names=("no", "yes"), train_inputs=inputs)


def test_texts_are_always_encoded_and_have_no_size():
    effective = KINDS["texts"].effective
    assert effective("set", RAW) == DataSettings(inputs="encoded", encoder=text_encoder.DEFAULT_TEXT_ENCODER)
    assert effective("set", DataSettings(encoder="a/b", image_size=64)) == DataSettings(
        inputs="encoded", encoder="a/b"
    )
    with pytest.raises(InputError, match=r"Leave out data\.inputs=raw"):
        effective("set", DataSettings(inputs="raw"))


def test_texts_with_the_same_words_have_the_same_signature():
    signatures = item_signatures(np.array(["Rain today", "today rain", "sun tomorrow"], dtype=object))
    assert np.array_equal(signatures[0], signatures[1])
    assert not np.allclose(signatures[0], signatures[2])


@pytest.mark.parametrize(
    ("settings", "flat"),
    [
        (DataSettings(image_size=512), False),
        (DataSettings(image_size=256), True),
        (DataSettings(inputs="encoded", encoder="absent", image_size=4096), True),
    ],
)
def test_an_image_size_that_cannot_fit_is_refused(monkeypatch, settings, flat):
    monkeypatch.setattr("crowdbench.engine.features.images.physical_memory", lambda: 10**7)
    dataset = Dataset(class_names=("no", "yes"), train_inputs=np.zeros((10, 3, 8, 8), np.uint8))
    with pytest.raises(InputError, match=r"Lower data\.image_size"):
        prepare(dataset, settings, flat=flat)


def test_a_run_on_texts_encodes_once_on_the_device_that_was_asked_for(cli, real_data, tmp_path, monkeypatch):
    loaded = []

    def load(name, revision, device):
        loaded.append((name, device))
        return KINDS["texts"].sketch

    monkeypatch.setattr(text_encoder, "_load", load)
    monkeypatch.setattr("crowdbench.benchmark.runs.runner.available_devices", lambda: ["cuda:0"])
    options = (
        "--data-dir",
        real_data,
        "--out",
        tmp_path / "out",
        "--devices",
        "cpu",
        "--debug",
        "--epochs",
        1,
        "--force",
    )
    for _ in range(2):
        done = cli("run", "--methods", "major-vote", "--datasets", "weather", "--seeds", 1, *options)
        assert done.status == 0, done.err
    assert loaded == [(text_encoder.DEFAULT_TEXT_ENCODER, "cpu")]
