import os
import stat
import threading
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

from crowdbench.core.util.errors import InputError
from crowdbench.core.util.files import write_atomically
from crowdbench.core.util.outputs import Output
from crowdbench.core.util.spreadsheet import write_csv

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs links, modes and pipes")

LABELS = "item,annotator,label\nx,a,cat\ny,a,dog\n"
CONSENSUS = "item,label,confidence\nx,cat,1.0\ny,dog,1.0\n"


@pytest.fixture(autouse=True)
def labels(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("labels.csv").write_text(LABELS)


def aggregate_to(cli, target):
    done = cli("aggregate", "labels.csv", "--method", "major-vote", "--out", target)
    assert done.status == 0, done.err


def test_a_link_stays_and_its_target_keeps_its_mode(cli):
    Path("private.csv").touch()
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
            Output("--out", Path(target), "a table", reads=["votes"]).check()
    Output("--out", Path("votes-2/new.csv"), "a table", reads=[None, "votes"]).check()
    assert sorted(map(str, Path().iterdir())) == ["labels.csv", "votes"]


def write(name, content, kind="a table", **options):
    with Output("--out", Path(name), kind, **options).write() as file:
        file.write(content.encode())


def test_only_an_empty_file_or_an_unedited_output_of_the_same_kind_is_replaced():
    Path("empty").touch()
    for content in ("first", "second"):
        for name in ("empty", "new"):
            write(name, content)
    assert Path("empty").read_text() == Path("new").read_text() == "second"

    write("model", "weights", kind="a model")
    Path("new").write_text("second, corrected")
    for name in ("labels.csv", "model", "new"):
        before = Path(name).read_text()
        with pytest.raises(InputError, match="--force"):
            write(name, "third")
        assert Path(name).read_text() == before
        write(name, "third", force=True)
        assert Path(name).read_text() == "third"


def test_an_input_is_never_replaced():
    write("own.csv", "first")
    with pytest.raises(InputError, match="would overwrite"):
        write("own.csv", "second", reads=["own.csv"], force=True)


def test_an_edit_during_the_work_is_kept():
    write("own.csv", "first")
    output = Output("--out", Path("own.csv"), "a table")
    output.check()
    Path("own.csv").write_text("edited meanwhile")
    with pytest.raises(InputError, match="--force"), output.write():
        pass


def test_an_output_is_written_though_the_cache_cannot_be(monkeypatch):
    monkeypatch.setenv("CROWDBENCH_CACHE", "labels.csv/cache")
    write("own.csv", "first")
    assert Path("own.csv").read_text() == "first"


def test_control_codes_reach_a_file_but_not_a_terminal():
    frame = pd.DataFrame({"label": ["\x1b[2Jcat"]})
    write_csv(frame, Output("--out", Path("own.csv"), "a table"))
    assert Path("own.csv").read_text() == "label\n\x1b[2Jcat\n"
    screen, terminal = os.openpty()
    with os.fdopen(screen, "rb", buffering=0) as shown, os.fdopen(terminal, "rb"):
        write_csv(frame, Output("--out", Path(os.ttyname(terminal)), "a table"))
        assert [shown.readline().strip() for _ in range(2)] == [b"label", rb"\x1b[2Jcat"]


def test_read_only_places_are_refused():
    Path("locked").mkdir(0o555)
    Path("labels.csv").chmod(0o444)
    if os.access("labels.csv", os.W_OK):
        pytest.skip("modes do not bind this user")
    for target in ("locked/new/out.csv", "labels.csv"):
        with pytest.raises(InputError, match="Permission denied"):
            Output("--out", Path(target), "a table").check()
