"""The entry point: the table of commands, and how errors reach the user."""

import logging
import sys

import typer

from cosim.errors import CosimError
from cosim_cli import listing, run

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None)


@app.callback()
def cosim() -> None:
    """Replay recorded workloads on 3D-stacked chips, in closed loop with heat."""


app.command()(run.run)
app.command()(run.compare)
app.command("list")(listing.list_names)


def main() -> None:
    notes = logging.getLogger("cosim")
    notes.addHandler(logging.StreamHandler())
    notes.setLevel(logging.INFO)
    try:
        app()
    except CosimError as error:
        sys.exit(f"error: {error}")
