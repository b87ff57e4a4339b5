import os
import stat
import threading
from pathlib import Path

import pytest
from PIL import Image

from crowdbench.core.util.errors import InputError
from crowdbench.core.util.files import write_atomically
from crowdbench.core.util.outputs import check_output

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs links, modes and pipes")

LABELS = "item,annotator,label\nx,a,cat\ny,a,dog\n"
CONSENSUS = "item,label,confidence\nx,cat,1.0\ny,dog,1.0\n"


@pytest.fixture(autouse=True)
def labels(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("labels.csv").write_text(LABELS)


def aggregate_to(cli, target):
    done = cli("aggregate", "labels.csv", "--out", target)
    assert done.status == 0, done.err


def test_a_link_stays_and_its_target_keeps_its_mode(cli):
    Path("private.csv").write_text("old")
    Path("private.csv").chmod(0o600)
    for link, target in (("latest.csv", "private.csv"), ("next.csv", "new/one.csv")):
        Path(link).symlink_to(target)
        aggregate_to(cli, link)
        assert Path(link).is_symlink() and Path(target).read_text() == CONSENSUS
    assert stat.S_IMODE(Path("private.csv").stat().st_mode) == 0o600


def test_a_pipe_is_written_into(cli):
    os.mkfifo("pipe")
    received = []
    reader = threading.Thread(target=lambda: received.append(Path("pipe").read_text()), daemon=True)
    reader.start()
    aggregate_to(cli, "pipe")
    assert Path("pipe").is_fifo()
    reader.join(60)
    assert received == [CONSENSUS]


def test_a_device_is_written_into(cli):
    screen, terminal = os.openpty()
    with os.fdopen(screen, "rb", buffering=0) as shown, os.fdopen(terminal, "rb"):
        aggregate_to(cli, os.ttyname(terminal))
        assert shown.readline().startswith(b"item,label,confidence")


def test_an_open_file_is_appended_to_as_the_shell_asked(cli):
    Path("log").write_text("before\n")
    with Path("log").open("a") as file:
        Path("stdout").symlink_to(f"/dev/fd/{file.fileno()}")
        aggregate_to(cli, "stdout")
    assert Path("log").read_text() == "before\n" + CONSENSUS


def test_the_longest_name_can_be_written(cli):
    aggregate_to(cli, "n" * 255)
    assert Path("n" * 255).read_text() == CONSENSUS


def test_a_failed_write_leaves_the_old_file_and_nothing_else():
    with pytest.raises(KeyboardInterrupt), write_atomically(Path("labels.csv")) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert [*map(str, Path().iterdir())] == ["labels.csv"] and Path("labels.csv").read_text() == LABELS


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("labels.csv", "would overwrite"),
        ("soft", "also uses as labels.csv"),
        ("hard", "also uses as labels.csv"),
        ("images/a.png", "would overwrite"),
        ("images", "is a folder"),
        ("labels.csv/below/out.csv", "Not a directory"),
        ("loop", "symbolic links"),
        ("n" * 256, "too long"),
    ],
    ids=lambda value: value[:24],
)
@pytest.mark.parametrize(
    "command",
    [
        "fit --annotations labels.csv --inputs images --out",
        "fit --annotations labels.csv --inputs images --corrected",
        "predict labels.csv --inputs images --out",
    ],
)
def test_a_bad_target_is_refused_before_anything_is_read(cli, command, target, message):
    Path("images").mkdir()
    Image.new("RGB", (2, 2)).save("images/a.png")
    Path("soft").symlink_to("labels.csv")
    Path("hard").hardlink_to("labels.csv")
    Path("loop").symlink_to("loop")
    done = cli(*command.split(), target)
    assert done.status == 2 and message in done.err


def test_two_outputs_need_two_names(cli):
    done = cli("fit", "--out", "new/x", "--corrected", "new/../new/x")
    assert done.status == 2 and "would overwrite" in done.err


def test_a_folder_stands_for_all_that_it_holds():
    Path("votes").mkdir()
    Path("votes/ann.csv").symlink_to("../labels.csv")
    for target in ("votes/new.csv", "labels.csv"):
        with pytest.raises(InputError, match="among the files in votes"):
            check_output("--out", Path(target), reads=["votes"])
    check_output("--out", Path("votes-2/new.csv"), reads=[None, "votes"])
    assert sorted(map(str, Path().iterdir())) == ["labels.csv", "votes"]


def test_only_a_strangers_content_is_protected():
    def ours(path):
        return int(path.read_text()) == 1

    os.mkfifo("pipe")
    for name, content in (("ours", "1"), ("theirs", "2"), ("empty", "")):
        Path(name).write_text(content)
    for name in ("ours", "empty", "new", "pipe"):
        check_output("--out", Path(name), reads=["pipe"], ours=ours)
    for name in ("theirs", "labels.csv"):
        with pytest.raises(InputError, match="is not a one, so it is left alone"):
            check_output("--out", Path(name), ours=ours, kind="a one")


def test_read_only_places_are_refused():
    Path("locked").mkdir(0o555)
    Path("labels.csv").chmod(0o444)
    if os.access("labels.csv", os.W_OK):
        pytest.skip("modes do not bind this user")
    for target in ("locked/new/out.csv", "labels.csv"):
        with pytest.raises(InputError, match="Permission denied"):
            check_output("--out", Path(target))
