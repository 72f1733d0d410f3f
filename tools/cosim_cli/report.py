"""`cosim report`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cosim_cli.options import Overwrite


def report(
    result: Annotated[
        Path,
        Argument(
            help="The folder of a run, comparison or sweep, or another tool's folder or trace."
        ),
    ],
    out: Annotated[
        Path,
        Option(
            help="A page (.html), figures (.pdf), one (.png, .svg), a film (.gif, .mp4) or .csv."
        ),
    ],
    point: Annotated[
        list[int] | None, Option(help="A point of a sweep to show in detail; repeatable.")
    ] = None,
    platform: Annotated[
        str | None, Option(help="The chip of a trace: a name or a TOML file.")
    ] = None,
    floorplans: Annotated[
        Path | None, Option(help="Or its HotSpot files: an .flp, an .lcf or their folder.")
    ] = None,
    epoch_ms: Annotated[
        float | None, Option(help="The time between a trace's rows. [default: 1]")
    ] = None,
    limit_c: Annotated[float | None, Option(help="A limit to draw on another tool's run.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Show a result as one page with plots and heat maps."""
    from cosim_replay.reports import api

    with redirect_stdout(sys.stderr):
        written = api.report(
            result,
            out,
            overwrite=overwrite,
            points=point or (),
            platform=platform,
            floorplans=floorplans,
            epoch_ms=epoch_ms,
            limit_c=limit_c,
        )
    for note in written.notes:
        print(note, file=sys.stderr)
    print(f"wrote {out}: {written.title}")
