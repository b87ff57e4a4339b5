"""The `crowdbench` command. Each command's file imports its work lazily, to keep `--help` quick."""

import logging
import sys
from importlib import import_module
from typing import Annotated

import typer

from crowdbench import __version__
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.wording import printable

COMMANDS = (
    "run",
    "leaderboard",
    "table",
    "sweep",
    "report",
    "list",
    "check",
    "pack",
    "verify",
    "tune",
    "inspect",
    "aggregate",
    "fit",
    "predict",
)

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for _name in COMMANDS:
    # A submodule named `list` would hide the built-in here.
    app.command(_name)(import_module(f"crowdbench.cli.{'listing' if _name == 'list' else _name}").command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(__version__)
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Which method trains the best classifier from sparse, noisy crowd labels?"""


def _say(text: str) -> None:
    """Any notice may quote a user's names, so control codes are spelt out here."""
    # Looked up on each call: a progress display swaps standard error while it is live.
    print(*map(printable, text.split("\n")), sep="\n", file=sys.stderr)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _say(record.getMessage())


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Exits with 2 for bad input, 1 if a run failed and 130 on Ctrl-C."""
    log, notices = logging.getLogger("crowdbench"), _Notices()
    log.setLevel(logging.INFO)
    log.addHandler(notices)
    try:
        app(arguments, prog_name="crowdbench")
    except (InputError, OSError) as error:
        _say(f"Error: {error}")
        sys.exit(2)
    finally:
        log.removeHandler(notices)
