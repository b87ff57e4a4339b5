"""A repeated flag never drops a value."""

import pytest
import typer

from crowdbench import InputError
from crowdbench.cli import app
from crowdbench.cli.file_options import parse_row_ids
from crowdbench.cli.options import parse_assignments, parse_values
from crowdbench.core.util.wording import split_commas
from crowdbench.userdata.item_files.row_ids import id_files

COMMANDS = typer.main.get_command(app).commands


@pytest.mark.parametrize("name", COMMANDS)
def test_a_flag_with_one_value_refuses_a_second(name):
    command = COMMANDS[name]
    for flag in command.params:
        if flag.opts[0].startswith("--") and not flag.multiple:
            once = [flag.opts[0]] if flag.is_flag else [flag.opts[0], "1"]
            with pytest.raises(InputError, match=flag.opts[0]):
                command.make_context(name, once * 2)


def test_a_repeat_is_bad_input(cli):
    done = cli("aggregate", "labels.csv", "--out", "a.csv", "--out=b.csv")
    assert done.status == 2 and "--out" in done.err


def test_lists_accumulate():
    assert split_commas(["a, b", "c,"]) == ["a", "b", "c"]
    given = ["ccc.groups=1,2", "train.lr=0.1", "CCC.groups=3"]
    assert parse_assignments("--cross", given, parse_values) == {"ccc.groups": [1, 2, 3], "train.lr": [0.1]}
    with pytest.raises(InputError, match=r"--set gives ccc\.groups twice"):
        parse_assignments("--set", given)


def test_a_file_has_one_file_of_ids():
    with pytest.raises(InputError, match="--row-ids"):
        parse_row_ids(["x.npy=first", "x.npy=second"])
    with pytest.raises(InputError, match="--row-ids"):
        id_files({"x.npy": "first", "./x.npy": "second"}, ["x.npy"])
