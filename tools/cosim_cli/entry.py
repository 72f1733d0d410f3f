"""The entry point: which code a command line reaches, and how errors reach the user."""

import logging
import sys

from cosim.errors import CosimError


def main() -> None:
    notes = logging.getLogger("cosim")
    notes.addHandler(logging.StreamHandler())
    notes.setLevel(logging.INFO)
    try:
        if sys.argv[1:2] == ["hotspot"]:  # called in loops, so it must not wait for Typer
            from cosim_cli.hotspot import hotspot

            hotspot(sys.argv[2:])
        else:
            from cosim_cli.main import app

            app()
    except CosimError as error:
        sys.exit(f"error: {error}")
