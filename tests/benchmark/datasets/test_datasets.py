import csv
import gzip
import hashlib
import io
import os
import pickle
import shutil
import struct
import subprocess
import sys
import tarfile

import numpy as np
import pytest

from crowdbench.benchmark.datasets import cifar10, download, fmnist
from crowdbench.benchmark.datasets.cifar10 import CIFAR10
from crowdbench.benchmark.datasets.cifar10n import CIFAR10N
from crowdbench.benchmark.datasets.digits import Digits
from crowdbench.benchmark.datasets.fmnist import FashionMNIST
from crowdbench.benchmark.datasets.labelme import LabelMe
from crowdbench.benchmark.datasets.music import Music
from crowdbench.core.settings.shared import DataSettings
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.files import hash_arrays
from crowdbench.engine.features.images import read_images

RAW = DataSettings()
MUSIC = "music/music_genre_classification"
LABELME = "labelme/LabelMe"


@pytest.fixture(autouse=True)
def no_downloads(monkeypatch):
    monkeypatch.setattr(download, "_download", lambda remote: pytest.fail(f"asked for {remote.name}"))


def crowd_facts(annotations, truth):
    """Percent of right labels, tied votes, and the majority vote's expected accuracy."""
    counts = annotations.vote_counts()
    winners = counts == counts.max(axis=1, keepdims=True)
    majority = (winners[np.arange(len(truth)), truth] / winners.sum(axis=1)).mean()
    right = (annotations.labels == truth[annotations.items]).mean()
    return round(100 * right, 2), (winners.sum(axis=1) > 1).sum(), 100 * majority


def copy_tables(real_data, part, folder):
    shutil.copytree(real_data / part, folder / part, ignore=shutil.ignore_patterns("train", "valid", "test"))
    return folder / part


def test_digits_have_a_fixed_stratified_split(tmp_path):
    from sklearn.datasets import load_digits

    data = Digits().load(tmp_path, RAW)
    assert data.train_inputs.shape == (1297, 64)
    assert data.train_inputs.dtype == np.float32
    assert np.bincount(data.test_labels).tolist() == [50] * 10
    inputs, labels = load_digits(return_X_y=True)
    ours = np.column_stack(
        [np.vstack([data.train_inputs, data.test_inputs]), np.hstack([data.train_labels, data.test_labels])]
    )
    assert sorted(ours.tolist()) == sorted(np.column_stack([inputs, labels]).tolist())
    # If this changes, so must the identity.
    assert (Digits().identity(), hash_arrays(data.test_inputs, data.test_labels)) == (
        "digits-1",
        "e37bc2fd6d31",
    )


@pytest.mark.slow
def test_fashion_mnist_counts(real_data, monkeypatch):
    reason = "needs Fashion-MNIST, in the data folder or as Debian's dataset-fashion-mnist"
    monkeypatch.setattr(download, "_download", lambda remote: pytest.skip(reason))
    data = FashionMNIST().load(real_data, RAW)
    assert (data.train_inputs.shape, data.test_inputs.shape) == ((60_000, 1, 28, 28), (10_000, 1, 28, 28))
    assert np.bincount(data.train_labels).tolist() == [6000] * 10
    assert np.bincount(data.test_labels).tolist() == [1000] * 10
    assert data.train_inputs.mean() / 255 == pytest.approx(0.2860, abs=1e-4)
    # Trousers are tall and sneakers wide, which checks both the labels' join and the axes.
    for name, tall in (("Trouser", True), ("Sneaker", False)):
        ink = data.test_inputs[data.test_labels == data.class_names.index(name)].mean(axis=(0, 1)) > 50
        assert (ink.any(axis=1).sum() > ink.any(axis=0).sum()) == tall


@pytest.mark.parametrize(("suffix", "pack"), [(".gz", gzip.compress), ("", bytes), (".gz", bytes)])
def test_fashion_mnist_in_torchvisions_layout(tmp_path, monkeypatch, suffix, pack):
    raw = tmp_path / "FashionMNIST" / "raw"
    raw.mkdir(parents=True)
    for name in fmnist.MD5:
        content = struct.pack(">II", 2049, 1) + b"\7"
        if "images" in name:
            content = struct.pack(">IIII", 2051, 1, 28, 28) + bytes(range(28)) * 28
        monkeypatch.setitem(fmnist.MD5, name, hashlib.md5(content).hexdigest())
        (raw / f"{name}{suffix}").write_bytes(pack(content))
    data = FashionMNIST().load(tmp_path, RAW)
    assert data.train_labels.tolist() == [7]
    assert data.test_inputs[0, 0, 5].tolist() == list(range(28))
    (raw / f"{name}{suffix}").write_bytes(pack(content)[:-9])
    with pytest.raises(InputError, match=f"{name}{suffix} is damaged"):
        FashionMNIST().load(tmp_path, RAW)


@pytest.mark.slow
def test_cifar10_and_its_crowd(real_data):
    data = CIFAR10N().load(real_data, RAW)
    assert (data.train_inputs.shape, data.test_inputs.shape) == ((50_000, 3, 32, 32), (10_000, 3, 32, 32))
    assert data.train_inputs.dtype == np.uint8
    assert data.train_inputs.mean(axis=(0, 2, 3)) / 255 == pytest.approx([0.4914, 0.4822, 0.4465], abs=1e-4)
    assert np.bincount(data.test_labels).tolist() == [1000] * 10
    crowd, names, truth = CIFAR10N().load_crowd(real_data)
    assert names == data.class_names
    assert np.array_equal(truth, data.train_labels)
    assert crowd.fingerprint() == data.annotations.fingerprint()
    assert (len(crowd), crowd.num_annotators) == (150_000, 747)
    assert np.percentile(crowd.workloads(), [0, 50, 100]).tolist() == [10, 80, 3070]


def test_cifar10n_joins_each_round_to_its_worker(real_data):
    from crowdbench.benchmark.datasets.cifar10n import _read_label_sets

    crowd, _, truth = CIFAR10N().load_crowd(real_data)
    sets = _read_label_sets(real_data / "cifar10n" / "CIFAR-10_human.pt")
    wrong = [round(100 * (sets[f"random_label{k}"] != truth).mean(), 2) for k in (1, 2, 3)]
    assert wrong == [17.23, 18.12, 17.64]
    expected = []
    with (real_data / "cifar10n" / "side_info_cifar10N.csv").open() as file:
        for row in csv.DictReader(file):
            first, last = map(int, row["Image-batch"].split("--"))
            for k in (1, 2, 3):
                labels, worker = sets[f"random_label{k}"], int(row[f"Worker{k}-id"])
                expected += [(image, worker, labels[image]) for image in range(first, last + 1)]
    workers = np.array(sorted({worker for _, worker, _ in expected}))
    assert np.array_equal(
        sorted(expected), np.column_stack([crowd.items, workers[crowd.annotators], crowd.labels])
    )


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("CIFAR-10_human.pt", lambda content: content[:-100]),
        ("side_info_cifar10N.csv", lambda content: content.replace(b"0--9,198", b"0--9,199")),
    ],
)
def test_cifar10n_refuses_altered_files(real_data, tmp_path, name, spoil):
    path = copy_tables(real_data, "cifar10n", tmp_path) / name
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(InputError, match=f"{name} is damaged"):
        CIFAR10N().load_crowd(tmp_path)


def python2_pickle(value):
    """As the publisher wrote them: text and array data both as 8-bit strings, and NumPy's old module name."""

    def save_string(pickler, text):
        raw = text.encode() if isinstance(text, str) else text
        pickler.write(pickle.BINSTRING + struct.pack("<i", len(raw)) + raw)

    pickler = pickle._Pickler(file := io.BytesIO(), protocol=2)
    pickler.dispatch = {**pickler.dispatch, bytes: save_string, str: save_string}
    pickler.dump(value)
    return file.getvalue().replace(b"numpy._core.", b"numpy.core.")


@pytest.fixture
def small_cifar(tmp_path, monkeypatch):
    """Six batches of two images in the Python edition, with checksums to match; gives their records."""
    records = np.random.default_rng(0).integers(0, 256, (6, 2, 3073), dtype=np.uint8)
    records[..., 0] %= 10
    (tmp_path / "cifar-10-batches-py").mkdir()
    for name, batch in zip(cifar10.MD5, records, strict=True):
        monkeypatch.setitem(cifar10.MD5, name, hashlib.md5(batch.tobytes()).hexdigest())
        content = python2_pickle({"labels": batch[:, 0].tolist(), "data": batch[:, 1:].copy()})
        (tmp_path / "cifar-10-batches-py" / name).write_bytes(content)
    return records.reshape(12, 3073)


@pytest.mark.parametrize("archived", [False, True])
def test_cifar10_in_the_python_edition(small_cifar, tmp_path, archived):
    if archived:
        with tarfile.open(tmp_path / "cifar-10-python.tar.gz", "w:gz") as archive:
            archive.add(tmp_path / "cifar-10-batches-py", "cifar-10-batches-py")
        shutil.rmtree(tmp_path / "cifar-10-batches-py")
    data = CIFAR10().load(tmp_path, RAW)
    assert np.array_equal(data.train_inputs.reshape(10, -1), small_cifar[:10, 1:])
    assert np.array_equal(data.test_labels, small_cifar[10:, 0])


def test_cifar10_runs_no_code_from_a_pickle(small_cifar, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    (tmp_path / "cifar-10-batches-py" / "data_batch_2").write_bytes(pickle.dumps(MakesAFolder()))
    with pytest.raises(InputError, match=r"data_batch_2 is damaged.*mkdir"):
        CIFAR10().load(tmp_path, RAW)
    assert not (tmp_path / "made").exists()


def test_cifar10_refuses_batches_in_another_order(small_cifar, tmp_path):
    batches = tmp_path / "cifar-10-batches-py"
    shutil.copy(batches / "test_batch", batches / "data_batch_3")
    with pytest.raises(InputError, match=r"data_batch_3 is damaged.*MD5"):
        CIFAR10().load(tmp_path, RAW)


def test_music_counts(real_data):
    data = Music().load(real_data, RAW)
    assert (data.train_inputs.shape, data.test_inputs.shape) == ((700, 124), (300, 124))
    assert (len(data.class_names), data.annotations.num_annotators, len(data.annotations)) == (10, 44, 2945)
    assert crowd_facts(data.annotations, data.train_labels) == (56.03, 188, pytest.approx(70.42, abs=0.005))
    assert data.class_names[data.train_labels[0]] == "hiphop"
    assert data.train_inputs[0, [0, 4, 123]] == pytest.approx([0.055598, -50.612322, 0.691380])


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("music_genre_gold.csv", lambda text: ""),
        ("music_genre_gold.csv", lambda text: text.rstrip()[:-2]),
        ("music_genre_gold.csv", lambda text: text.replace("0.055598", "nan")),
        ("music_genre_test.csv", lambda text: text.replace(",classical\n", ",rock\n", 1)),
        ("music_genre_test.csv", lambda text: text.replace(",", ";")),
        ("music_genre_mturk.csv", lambda text: text[: text.rindex("\n", 0, -1)]),
        ("music_genre_mturk.csv", lambda text: text.replace(",pop\n", ",hiphop\n", 1)),
    ],
)
def test_music_refuses_altered_files(real_data, tmp_path, name, spoil):
    path = copy_tables(real_data, MUSIC, tmp_path) / name
    path.write_text(spoil(path.read_text()))
    with pytest.raises(InputError, match=f"{name} is damaged"):
        Music().load(tmp_path, RAW)


@pytest.mark.slow
def test_labelme_counts(real_data):
    data = LabelMe().load(real_data, DataSettings(image_size=8))
    assert (data.train_inputs.shape, data.test_inputs.shape) == ((1000, 3, 8, 8), (1188, 3, 8, 8))
    assert (len(data.class_names), data.annotations.num_annotators, len(data.annotations)) == (8, 59, 2547)
    assert crowd_facts(data.annotations, data.train_labels) == (74.05, 129, pytest.approx(76.6, abs=0.05))
    root = real_data / LABELME
    for split, inputs, labels in (
        ("train", data.train_inputs, data.train_labels),
        ("test", data.test_inputs, data.test_labels),
    ):
        names = (root / f"labels_{split}_names.txt").read_text().split()
        assert [data.class_names[label] for label in labels] == names
        last = (root / f"filenames_{split}.txt").read_text().split()[-1]
        assert np.array_equal(inputs[-1:], read_images([root / split / names[-1] / last], 8))


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("answers.txt", lambda lines: lines[:-1]),
        ("answers.txt", lambda lines: lines[::-1]),
        ("answers.txt", lambda lines: []),
        ("labels_train.txt", sorted),
        ("filenames_train.txt", lambda lines: [*lines[:-1], lines[-1][:-3]]),
    ],
)
def test_labelme_refuses_altered_files(real_data, tmp_path, name, spoil):
    path = copy_tables(real_data, LABELME, tmp_path) / name
    path.write_text("\n".join(spoil(path.read_text().splitlines())))
    with pytest.raises(InputError, match=f"{name} is damaged"):
        LabelMe().load_crowd(tmp_path)


@pytest.mark.slow
def test_labelme_prepared_features_on_a_stand_in(real_data, tmp_path, caplog):
    root, prepared = real_data / LABELME, tmp_path / LABELME / "prepared"
    prepared.mkdir(parents=True)
    np.save(prepared / "answers.npy", np.tile(np.loadtxt(root / "answers.txt"), (10, 1)))
    for split, copies in (("train", 10), ("test", 1)):
        labels = np.tile(np.loadtxt(root / f"labels_{split}.txt"), copies)
        np.save(prepared / f"labels_{split}.npy", labels)
        # A sparse file, so that the full shape costs no disk.
        shape = (len(labels), 4, 4, 512)
        features = np.lib.format.open_memmap(prepared / f"data_{split}_vgg16.npy", "w+", np.float32, shape)
        features[3, 1, 2, 5] = 7
        del features
    data = LabelMe().load(tmp_path, DataSettings(inputs="prepared"))
    assert (data.train_inputs.shape, data.test_inputs.shape) == ((10_000, 8192), (1188, 8192))
    assert data.train_inputs[3, 6 * 512 + 5] == 7
    assert (data.annotations.num_annotators, len(data.annotations)) == (59, 25_470)
    del data
    (prepared / "data_train_vgg16.npy").write_bytes(b"")
    with pytest.raises(InputError, match=r"data_train_vgg16\.npy is damaged"):
        LabelMe().load(tmp_path, DataSettings(inputs="prepared"))


@pytest.mark.parametrize(
    ("dataset", "more", "message"),
    [
        *[(name, [], "offers no prepared") for name in ("digits", "fmnist", "cifar10", "cifar10n", "music")],
        ("labelme", ["--set", "train.holdout=0.1"], "held-out rows would leak"),
    ],
)
def test_only_labelme_has_prepared_features_and_none_is_held_out(cli, dataset, more, message):
    done = cli("run", "--datasets", dataset, "--set", "data.inputs=prepared", "--dry-run", *more)
    assert (done.status, message in done.err) == (2, True)


@pytest.mark.slow
def test_listing_the_data_sets_imports_nothing_heavy():
    code = (
        "import sys; from importlib.metadata import entry_points\n"
        "assert [entry.load() for entry in entry_points(group='crowdbench.datasets')]\n"
        "print(sorted({'torch', 'timm', 'sklearn'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_too_large_an_image_size_is_not_blamed_on_labelmes_files(real_data, monkeypatch):
    monkeypatch.setattr("crowdbench.engine.features.images.physical_memory", lambda: 10**9)
    with pytest.raises(InputError, match=r"Lower data\.image_size\.$"):
        LabelMe().load(real_data, DataSettings(image_size=8000))
