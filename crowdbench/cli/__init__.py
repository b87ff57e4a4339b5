"""The `crowdbench` command. Each command's file imports its work lazily, to keep `--help` quick."""

import logging
import os
import sys
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from crowdbench import __version__
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.wording import printable

COMMANDS = {
    "Compare methods": ("run", "sweep", "tune", "list"),
    "Read the results": ("leaderboard", "table", "report"),
    "Enter a method": ("check", "pack", "verify"),
    "Work with your own labels": ("inspect", "aggregate", "fit", "predict"),
}


class _Command(TyperCommand):
    """Refuses a second use of a flag that takes one value. The parser alone would drop the first."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        *_, used = self.make_parser(ctx).parse_args(list(args))
        for flag in used:
            if not flag.multiple and used.count(flag) > 1:
                raise InputError(f"{flag.opts[0]} is given more than once, and it takes one value.")
        return super().parse_args(ctx, args)


app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for _group, _names in COMMANDS.items():
    for _name in _names:
        # A submodule named `list` would hide the built-in here.
        _module = import_module(f"crowdbench.cli.{'listing' if _name == 'list' else _name}")
        app.command(_name, cls=_Command, rich_help_panel=_group)(_module.command)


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
    # Arrow's own allocator reserves over 1 GB of addresses, which leaves torch no room under `ulimit -v`.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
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
