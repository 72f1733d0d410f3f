"""`cosim comet`: a manager inside the real simulator."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from cosim_cli.terminal import print_table

app = typer.Typer(
    help="Put a manager into a live CoMeT or HotSniper run.",
    no_args_is_help=True,
    rich_markup_mode=None,
)


@app.command()
def install(
    root: Annotated[Path, Argument(help="The folder that holds run-sniper.")],
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace the files of an earlier installation.")
    ] = False,
) -> None:
    """Add the bridge and a faster HotSpot to a tree, and print the options for run-sniper."""
    from cosim_adapters.live.install import install as add_files

    installed = add_files(root, overwrite=overwrite)
    for path in installed.files:
        print(f"Installed {path}")
    print("\nOptions to add to run-sniper:")
    print_table([("", f"{use}:", options) for use, options in installed.options.items()], "<<<")
