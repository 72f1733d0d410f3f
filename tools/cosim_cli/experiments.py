"""`cosim experiments`."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cosim_cli.options import Overwrite


def experiments(
    out: Annotated[Path, Option(help="Gets a folder with a table and a figure for each.")],
    recordings: Annotated[
        list[Path] | None, Argument(help="Folders to search for result folders to compare on too.")
    ] = None,
    only: Annotated[
        list[str] | None,
        Option(
            help="motivation, single-bank, managers, arrivals, epoch-length, mlm,"
            " embedding-width or duplicates. [default: all]"
        ),
    ] = None,
    workload: Annotated[list[str] | None, Option(help="In place of the bundled ones.")] = None,
    seeds: Annotated[int, Option(help="For arrivals and learners.")] = 3,
    jobs: Annotated[int | None, Option(help="Processes. [default: one per core]")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Rerun the experiments of the 3QUTM and MLM papers, and draw their figures."""
    from cosim_replay.experiments.suite import run_experiments

    run_experiments(
        out,
        only or (),
        recordings=recordings or (),
        workloads=workload or (),
        seeds=seeds,
        jobs=(os.cpu_count() or 1) if jobs is None else jobs,
        overwrite=overwrite,
    )
