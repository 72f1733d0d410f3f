"""`cosim sweep`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cosim.errors import SettingError
from cosim_cli.options import AsJson
from cosim_cli.terminal import print_json, progress_bar

_ERRORS_SHOWN = 5


def sweep(
    study: Annotated[Path, Argument(help="A TOML file with a [grid] of settings.")],
    out: Annotated[Path, Option(help="The folder for the results; name it again to go on.")],
    workers: Annotated[
        int | None, Option(help="How many local processes. [default: one per core]")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
    ] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Discard the results at --out and run every point.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Run every combination of a study's settings."""
    from cosim_replay.sweeps import driver

    with progress_bar("Sweeping") as progress:
        done = driver.sweep(
            study, out, workers=workers, scheduler=scheduler, overwrite=overwrite, progress=progress
        )
    summary = out / "summary.parquet"
    counts = {"points": done.points, "reused": done.reused, "failed": done.failed}
    if as_json:
        print_json(counts | {"summary": str(summary)})
    else:
        print(f"wrote {summary}: " + ", ".join(f"{n:,} {what}" for what, n in counts.items()))
    for error, count in list(done.errors.items())[:_ERRORS_SHOWN]:
        print(f"{count:,} failed: {error}", file=sys.stderr)
    if done.failed == done.points:
        raise SettingError("every point failed")
