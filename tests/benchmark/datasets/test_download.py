import gzip
import hashlib
import io
import random
import socket
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
import requests

from crowdbench.benchmark.datasets import cifar10, cifar10n, fmnist, labelme, music, transfer, weather
from crowdbench.benchmark.datasets.appendicitis import Appendicitis
from crowdbench.benchmark.datasets.content_checks import expect, reading
from crowdbench.benchmark.datasets.download import GITHUB, Remote, obtain
from crowdbench.benchmark.datasets.llmjudge import LLMJudge
from crowdbench.core.settings.shared import DataSettings
from crowdbench.core.util.errors import InputError

# Incompressible and larger than one chunk, so that half an archive is half the content.
CONTENT = random.Random(0).randbytes(200_000)
PAGE = b"\n<!DOCTYPE html><html>Sign in</html>"


@pytest.fixture(autouse=True)
def only_this_machine(monkeypatch):
    send = requests.Session.send

    def checked(session, request, **options):
        if not request.url.startswith("http://127.0.0.1:"):
            pytest.fail(f"tried to contact {request.url}")
        return send(session, request, **{**options, "proxies": {}})

    monkeypatch.setattr(requests.Session, "send", checked)
    monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=lambda seconds: None))


@pytest.fixture
def server():
    """Serves `files`. It announces `missing` more bytes than it sends, or no length if that is None.

    Each request takes the next of `troubles`: a status, or the number of bytes sent before the line drops.
    """
    site = SimpleNamespace(files={}, agents=[], missing=0, troubles=[])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            site.agents.append(self.headers["User-Agent"])
            if (body := site.files.get(self.path[1:])) is None:
                self.send_error(404)
                return
            if (trouble := site.troubles.pop(0) if site.troubles else 10**9) < 600:
                self.send_error(trouble)
                return
            self.send_response(200)
            if site.missing is not None:
                self.send_header("Content-Length", str(len(body) + site.missing))
            self.end_headers()
            self.wfile.write(body[:trouble])

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        site.url = f"http://127.0.0.1:{http.server_port}"
        threading.Thread(target=http.serve_forever, args=(0.005,), daemon=True).start()
        yield site
        http.shutdown()


def tar(members, mode="w:gz"):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode=mode) as archive:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            if isinstance(content, str):
                info.type, info.linkname, content = tarfile.SYMTYPE, content, b""
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return file.getvalue()


def read(folder):
    with reading(path := folder / "a.bin"):
        content = path.read_bytes()
        expect("content", content == CONTENT, True)
    return content


def remote(url, name):
    return Remote(f"{url}/{name}", members=r"a\.bin" if ".tar" in name else "", count=1)


def files_in(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    return sorted(path.relative_to(folder).as_posix() for path in files)


ARCHIVE = tar({"top/a.bin": CONTENT})


@pytest.mark.parametrize("missing", [0, None])
@pytest.mark.parametrize("name", ["a.bin", "set.tar.gz"])
def test_downloads_once_under_its_own_user_agent(server, tmp_path, capsys, name, missing):
    server.files, server.missing = {"a.bin": CONTENT, "set.tar.gz": ARCHIVE}, missing
    for _ in range(2):
        assert obtain(read, tmp_path / "set", [remote(server.url, name)]) == CONTENT
    assert [agent.partition("/")[0] for agent in server.agents] == ["crowdbench"]
    assert files_in(tmp_path) == ["set/a.bin"]
    assert not capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "body", "missing", "problem"),
    [
        pytest.param("a.bin", None, 0, "answered 404", id="absent"),
        pytest.param("a.bin", b"", 0, "is empty", id="empty"),
        pytest.param("a.bin", PAGE, 0, "a web page", id="page"),
        pytest.param("a.bin", CONTENT[:100_000], 100_000, "cut off", id="dropped"),
        pytest.param("a.bin", CONTENT[:100_000], None, "not right: a.bin is damaged", id="short"),
        pytest.param("set.tar.gz", b"", 0, "is empty", id="empty archive"),
        pytest.param("set.tar.gz", PAGE, 0, "a web page", id="page for archive"),
        pytest.param("set.tar.gz", CONTENT, 0, "not a tar archive", id="no archive"),
        pytest.param("set.tar.gz", ARCHIVE[:100_000], 0, "cut off", id="short archive"),
        pytest.param("set.tar.gz", ARCHIVE[:100_000], 100_000, "cut off", id="dropped archive"),
        pytest.param("set.tar.gz", tar({"b.bin": CONTENT}), 0, "only 0 of the 1", id="other archive"),
        pytest.param("set.tar.gz", tar({"a.bin": b"other"}), 0, "a.bin is damaged", id="wrong member"),
        pytest.param("set.tar.gz", tar({"a.bin": "../../b.bin"}), 0, "only 0 of the 1", id="link"),
    ],
)
def test_a_bad_download_says_what_to_do_and_leaves_nothing(server, tmp_path, name, body, missing, problem):
    server.files, server.missing = {name: body}, missing
    with pytest.raises(InputError, match=problem) as error:
        obtain(read, tmp_path / "set", [remote(server.url, name)])
    assert f"Download {server.url}/{name} into {tmp_path / 'set'}" in str(error.value)
    assert files_in(tmp_path) == []


@pytest.mark.parametrize(
    ("name", "body"), [("a.bin", CONTENT), ("set.tar.gz", ARCHIVE)], ids=["file", "archive"]
)
def test_a_download_outlasts_a_busy_server_and_a_break(server, tmp_path, name, body):
    server.files, server.troubles = {name: body}, [503, 100_000]
    assert obtain(read, tmp_path, [remote(server.url, name)]) == CONTENT
    assert len(server.agents) == 3
    assert files_in(tmp_path) == ["a.bin"]


def test_a_file_can_take_another_name(server, tmp_path):
    remotes = [Remote(f"{server.url}/A.BIN", saved_as="a.bin")]
    with pytest.raises(InputError, match=r"A\.BIN as a\.bin into"):
        obtain(read, tmp_path, remotes)
    server.files["A.BIN"] = CONTENT
    assert obtain(read, tmp_path, remotes) == CONTENT


@pytest.mark.parametrize("answer", [None, PAGE])
def test_music_comes_from_its_second_address_if_the_first_fails(
    server, real_data, tmp_path, monkeypatch, answer
):
    server.files = {f"copy/{path.name}": path.read_bytes() for path in real_data.glob("music/*/*.csv")}
    server.files["mturk-datasets.tar.gz"] = answer
    monkeypatch.setattr(music, "ADDRESS", server.url)
    monkeypatch.setattr(music, "MIRROR", f"{server.url}/copy")
    assert len(music.Music().load(tmp_path, DataSettings()).annotations) == 2945
    assert len(list((tmp_path / "music" / music.ROOT).iterdir())) == len(files_in(tmp_path)) == 3


@pytest.mark.parametrize("silent", [False, True])
def test_a_refusing_or_silent_host(tmp_path, monkeypatch, silent):
    monkeypatch.setattr(transfer, "TIMEOUT_SECONDS", 0.1)
    with socket.socket() as host:
        host.bind(("127.0.0.1", 0))
        if silent:
            host.listen()
        url = f"http://127.0.0.1:{host.getsockname()[1]}"
        with pytest.raises(InputError, match=f"Cannot download .* Download {url}/a.bin into"):
            obtain(read, tmp_path / "set", [remote(url, "a.bin")])
    assert files_in(tmp_path) == []


def test_no_member_is_written_outside_the_sets_folder(server, tmp_path):
    members = {"../../note.txt": b"x", str(tmp_path / "absolute.txt"): b"x", "../../a.bin": CONTENT}
    server.files["set.tar.gz"] = tar(members)
    obtain(read, tmp_path / "data" / "set", [remote(server.url, "set.tar.gz")])
    assert files_in(tmp_path) == ["data/set/a.bin"]


@pytest.mark.parametrize("place", ["set", "."])
def test_an_archive_placed_by_hand_is_used_and_kept(server, tmp_path, place):
    (tmp_path / "set").mkdir()
    path = tmp_path / place / "set.tar.gz"
    path.write_bytes(ARCHIVE[:1000])
    with pytest.raises(InputError, match="cut off") as error:
        obtain(read, tmp_path / "set", [remote(server.url, path.name)])
    assert str(error.value).startswith(str(path))
    assert path.exists()
    path.write_bytes(ARCHIVE)
    assert obtain(read, tmp_path / "set", [remote(server.url, path.name)]) == CONTENT
    assert path.exists()
    assert not server.agents


def test_a_users_wrong_file_is_named_and_left_alone(server, tmp_path):
    server.files["a.bin"] = CONTENT
    (tmp_path / "a.bin").write_bytes(b"mine")
    with pytest.raises(InputError, match=r"a\.bin is damaged.*delete it"):
        obtain(read, tmp_path, [remote(server.url, "a.bin")])
    assert (tmp_path / "a.bin").read_bytes() == b"mine"


def test_files_found_elsewhere_need_no_writing(server, tmp_path):
    (tmp_path / "a.bin").write_bytes(CONTENT)
    assert obtain(read, tmp_path / "set", [remote(server.url, "a.bin")], [tmp_path]) == CONTENT
    assert not (tmp_path / "set").exists()


def test_a_data_folder_that_cannot_be_made(server, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=r"Cannot write to .*--data-dir"):
        obtain(read, tmp_path / "file" / "set", [remote(server.url, "a.bin")])


def test_parallel_runs_share_one_download_and_clear_an_abandoned_one(server, tmp_path):
    server.files["a.bin"] = CONTENT
    (tmp_path / ".incoming-old").mkdir()
    (tmp_path / ".incoming-old" / "a.bin").write_bytes(b"half")
    with ThreadPoolExecutor(4) as pool:
        runs = [pool.submit(obtain, read, tmp_path, [remote(server.url, "a.bin")]) for _ in range(4)]
    assert [run.result() for run in runs] == [CONTENT] * 4
    assert len(server.agents) == 1
    assert files_in(tmp_path) == ["a.bin"]


@pytest.mark.parametrize("missing", [0, 50_000])
def test_music_survives_a_last_member_that_is_cut_short(server, real_data, tmp_path, monkeypatch, missing):
    members = {f"{music.ROOT}/{path.name}": path.read_bytes() for path in real_data.glob("music/*/*.csv")}
    whole = gzip.compress(tar({**members, "sentiment_polarity/last.csv": CONTENT}, "w"), 1)
    server.files["mturk-datasets.tar.gz"], server.missing = whole[:-50_000], missing
    monkeypatch.setattr(music, "ADDRESS", server.url)
    assert len(music.Music().load(tmp_path, DataSettings()).annotations) == 2945
    assert len(files_in(tmp_path)) == 3


@pytest.mark.slow
def test_labelme_takes_only_the_members_it_needs(server, real_data, tmp_path, monkeypatch):
    root = real_data / "labelme"
    # The crowd is read without opening an image, so empty ones will do.
    members = {
        path.relative_to(root).as_posix(): path.read_bytes() if path.suffix == ".txt" else b""
        for path in root.rglob("*.*")
    }
    extras = {"LabelMe/train/coast/._coast_art294.jpg": b"", "LabelMe/prepared/answers.npy": b""}
    server.files["deep_LabelMe.tar.gz"] = tar({**extras, **members})
    monkeypatch.setattr(labelme, "ADDRESS", server.url)
    assert len(labelme.LabelMe().load_crowd(tmp_path)[0]) == 2547
    images = [name for name in files_in(tmp_path / "labelme") if not name.endswith(".txt")]
    assert images == sorted(name for name in members if "/train/" in name or "/test/" in name)


def test_cifar10n_fetches_only_the_file_that_is_absent(server, real_data, tmp_path, monkeypatch):
    source, home = real_data / "cifar10n", tmp_path / "cifar10n"
    home.mkdir()
    windows = "\r\n".join((source / cifar10n.WORKERS_FILE).read_text().splitlines())
    (home / cifar10n.WORKERS_FILE).write_bytes(windows.encode())
    server.files["data/CIFAR-10_human.pt"] = (source / cifar10n.LABELS_FILE).read_bytes()
    monkeypatch.setattr(cifar10n, "ADDRESS", server.url)
    assert cifar10n.CIFAR10N().load_crowd(tmp_path)[0].num_annotators == 747
    assert len(server.agents) == 1


def test_cifar10_downloads_the_binary_edition(server, tmp_path, monkeypatch):
    records = {name: bytes([label]) * 3073 for label, name in enumerate(cifar10.MD5)}
    monkeypatch.setattr(cifar10, "MD5", {name: hashlib.md5(raw).hexdigest() for name, raw in records.items()})
    monkeypatch.setattr(cifar10, "ADDRESS", server.url)
    members = {f"cifar-10-batches-bin/{name}.bin": raw for name, raw in reversed(records.items())}
    server.files["cifar-10-binary.tar.gz"] = tar(members)
    data = cifar10.CIFAR10().load(tmp_path, DataSettings())
    assert (data.train_labels.tolist(), data.test_labels.tolist()) == ([0, 1, 2, 3, 4], [5])
    assert files_in(tmp_path / "cifar10") == sorted(members)


def test_fashion_mnist_downloads_its_four_files(server, tmp_path, monkeypatch):
    for name in fmnist.MD5:
        content = b"\0\0\x08\3" + bytes(12 + 784) if "images" in name else b"\0\0\x08\1\0\0\0\1\7"
        monkeypatch.setitem(fmnist.MD5, name, hashlib.md5(content).hexdigest())
        server.files[f"{name}.gz"] = gzip.compress(content)
    monkeypatch.setattr(fmnist, "ADDRESS", server.url)
    monkeypatch.setattr(fmnist, "DEBIAN_FOLDER", tmp_path / "absent")
    assert fmnist.FashionMNIST().load(tmp_path, DataSettings()).test_labels.tolist() == [7]
    assert files_in(tmp_path / "fmnist") == sorted(server.files)


@pytest.mark.parametrize(
    "source", [Appendicitis(), LLMJudge(), weather.Weather()], ids=lambda source: source.name
)
@pytest.mark.slow
def test_a_crowd_on_texts_downloads_every_file_that_it_reads(server, real_data, tmp_path, source):
    server.files = {
        file.url.removeprefix(f"{GITHUB}/"): (real_data / source.name / file.name).read_bytes()
        for file in source.remotes
    }
    source.remotes = [replace(file, url=file.url.replace(GITHUB, server.url)) for file in source.remotes]
    for _ in range(2):
        assert source.load(tmp_path, DataSettings()).annotations
    assert len(server.agents) == len(files_in(tmp_path)) == len(source.remotes)
