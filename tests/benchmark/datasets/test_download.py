import gzip
import hashlib
import io
import random
import socket
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
import requests

from crowdbench.benchmark.datasets import cifar10, cifar10n, fmnist, labelme, music, transfer, weather
from crowdbench.benchmark.datasets.content_checks import expect, reading
from crowdbench.benchmark.datasets.download import Remote, obtain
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
    monkeypatch.setattr(transfer, "BACKOFF_SECONDS", 0)


@pytest.fixture
def server():
    """Serves `files`. It announces `missing` more bytes than it sends, or no length if that is None."""
    site = SimpleNamespace(files={}, agents=[], missing=0)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            site.agents.append(self.headers["User-Agent"])
            if (body := site.files.get(self.path[1:])) is None:
                self.send_error(404)
                return
            self.send_response(200)
            if site.missing is not None:
                self.send_header("Content-Length", str(len(body) + site.missing))
            self.end_headers()
            self.wfile.write(body)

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
def test_downloads_once_with_progress_on_stderr(server, tmp_path, capsys, name, missing):
    server.files, server.missing = {"a.bin": CONTENT, "set.tar.gz": ARCHIVE}, missing
    for _ in range(2):
        assert obtain(read, tmp_path / "set", [remote(server.url, name)]) == CONTENT
    assert [agent.partition("/")[0] for agent in server.agents] == ["crowdbench"]
    assert files_in(tmp_path) == ["set/a.bin"]
    printed = capsys.readouterr()
    assert name in printed.err
    assert not printed.out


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


@pytest.fixture
def flaky():
    """Serves `body`. Each request takes the next of `troubles`: a status, or the bytes sent before it drops."""
    site = SimpleNamespace(body=CONTENT, troubles=[], next_body=None, starts=[], ranges=True, if_range=True)
    site.header, site.longest = "ETag", 10**9

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body, trouble = site.body, site.troubles.pop(0) if site.troubles else 10**9
            if trouble < 600:
                return self.send_error(trouble)
            edition, start, end = f'"{hashlib.md5(body).hexdigest()}"', 0, len(body)
            if (
                site.ranges
                and self.headers["Range"]
                and (self.headers["If-Range"] == edition or not site.if_range)
            ):
                start = int(self.headers["Range"].removeprefix("bytes=").rstrip("-"))
                end = min(end, start + site.longest)
            site.starts.append(start)
            self.send_response(206 if start else 200)
            if start:
                self.send_header("Content-Range", f"bytes {start}-{end - 1}/{len(body)}")
            self.send_header(site.header, edition)
            self.send_header("Content-Length", str(end - start))
            self.end_headers()
            site.body = site.next_body or body
            with suppress(ConnectionError):
                self.wfile.write(body[start:end][:trouble])

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        site.url = f"http://127.0.0.1:{http.server_port}"
        threading.Thread(target=http.serve_forever, args=(0.005,), daemon=True).start()
        yield site
        http.shutdown()


def unchecked(site, folder, name="a.bin"):
    """No checksum stands between a spliced file and the caller."""
    return obtain(lambda place: (place / "a.bin").read_bytes(), folder, [remote(site.url, name)])


@pytest.mark.parametrize("header", ["ETag", "Last-Modified"])
@pytest.mark.parametrize(
    ("name", "body"), [("a.bin", CONTENT), ("set.tar.gz", ARCHIVE)], ids=["file", "archive"]
)
def test_a_download_outlasts_a_busy_server_and_resumes_after_each_break(flaky, tmp_path, name, body, header):
    flaky.body, flaky.header, flaky.troubles = body, header, [503, 429, 65_536, 502, 65_536]
    assert unchecked(flaky, tmp_path, name) == CONTENT
    assert flaky.starts == [0, 65_536, 131_072]
    assert files_in(tmp_path) == ["a.bin"]


@pytest.mark.parametrize("changed", [False, True])
@pytest.mark.parametrize(
    "quirk",
    [{}, {"ranges": False}, {"if_range": False}, {"header": "X-None", "if_range": False}, {"longest": 1000}],
)
def test_no_server_gives_a_spliced_or_short_file(flaky, tmp_path, quirk, changed):
    vars(flaky).update(quirk, troubles=[100_000], next_body=CONTENT[::-1] if changed else CONTENT)
    assert unchecked(flaky, tmp_path) == flaky.next_body
    assert files_in(tmp_path) == ["a.bin"]


def test_an_archive_that_changes_on_the_way_keeps_no_member_of_its_last_edition(flaky, tmp_path):
    flaky.body, flaky.troubles = tar({"old.bin": b"x", "a.bin": CONTENT}), [100_000]
    flaky.next_body = tar({"new.bin": b"y", "a.bin": CONTENT})
    obtain(read, tmp_path, [Remote(f"{flaky.url}/set.tar.gz", members=r"\w+\.bin", count=2)])
    assert files_in(tmp_path) == ["a.bin", "new.bin"]


@pytest.mark.parametrize("changed", [False, True])
def test_the_next_command_resumes_what_was_given_up(flaky, tmp_path, changed):
    flaky.troubles = [65_536, *[503] * 20]
    with pytest.raises(InputError, match=r"answered 503.*The same command resumes it"):
        unchecked(flaky, tmp_path)
    flaky.troubles, flaky.body = [], CONTENT[::-1] if changed else CONTENT
    assert unchecked(flaky, tmp_path) == flaky.body
    assert flaky.starts[-1] == (0 if changed else 65_536)
    assert files_in(tmp_path) == ["a.bin"]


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


def test_weather_comes_from_two_repositories(server, real_data, tmp_path, monkeypatch):
    server.files = {
        file: (real_data / "weather" / file.rpartition("/")[2]).read_bytes() for file in weather.FILES
    }
    monkeypatch.setattr(weather, "ADDRESS", server.url)
    for _ in range(2):
        assert len(weather.Weather().load(tmp_path, DataSettings()).annotations) == 14_000
    assert files_in(tmp_path) == ["weather/CF.csv", "weather/weatherTweets.tsv.gz"]
    assert len(server.agents) == 2
