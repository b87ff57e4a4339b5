import logging
from pathlib import Path
from typing import Annotated

import typer

FORCE_HELP = "Replace any file at --out, even an entry with runs that this one lacks."
log = logging.getLogger(__name__)


def command(
    results: Annotated[
        Path, typer.Argument(metavar="[DIR]", help="The folder that runs were written to.")
    ] = Path("results"),
    *,
    method: Annotated[str, typer.Option(metavar="NAME", help="A name or path.py:Class, as given to `run`.")],
    track: Annotated[str, typer.Option(metavar="NAME", help="default or tuned.")] = "default",
    suite: Annotated[
        str | None, typer.Option(metavar="NAME", help="Needed only if the method has runs in two suites.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="By default, named after method, suite and track.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help=FORCE_HELP)] = False,
) -> None:
    """Put a method's runs on a suite, its chosen settings and its source into one file."""
    from crowdbench import pack_entry

    print(path := pack_entry(method, results, out, suite=suite, track=track, force=force))
    log.info("Next: crowdbench verify %s", path)
