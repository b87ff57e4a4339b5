from typing import Annotated

import typer


def command(
    name: Annotated[
        str | None, typer.Argument(help="A method, or train, data or crowd: show its settings instead.")
    ] = None,
) -> None:
    """List the methods, aggregators, data sets and cases, or the settings of a method."""
    from crowdbench.cli.catalogue import describe_all, describe_settings

    print(describe_settings(name) if name else describe_all())
