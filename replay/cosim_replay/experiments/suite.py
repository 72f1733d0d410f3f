"""Run the experiments, and write a table and a figure for each."""

import logging
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from matplotlib.figure import Figure

from cosim.errors import SettingError, unknown_name
from cosim_adapters.parquet import Format
from cosim_adapters.result_files import result_folder
from cosim_replay.experiments import learners, rivals, settings
from cosim_replay.experiments.scope import Scope, find_recordings

TABLE = Format("experiment", 1)

EXPERIMENTS: dict[str, tuple[Callable[[Scope], pd.DataFrame], Callable[..., None]]] = {
    "motivation": (settings.motivation, settings.draw_motivation),
    "single-bank": (settings.single_bank, settings.draw_single_bank),
    "managers": (rivals.managers, rivals.draw_managers),
    "arrivals": (rivals.arrivals, rivals.draw_arrivals),
    "epoch-length": (rivals.epoch_length, rivals.draw_epoch_length),
    "mlm": (learners.mlm, learners.draw_mlm),
    "embedding-width": (learners.embedding_width, learners.draw_embedding_width),
    "duplicates": (learners.duplicates, learners.draw_duplicates),
}


def run_experiments(
    out: str | os.PathLike[str],
    only: Sequence[str] = (),
    *,
    recordings: Sequence[str | os.PathLike[str]] = (),
    workloads: Sequence[str] = (),
    seeds: int = Scope.seeds,
    training: Mapping[str, Any] | None = None,
    jobs: int = 1,
    overwrite: bool = False,
) -> dict[str, pd.DataFrame]:
    """Each experiment, or those in `only`, into a folder of its own under `out`.

    `recordings` are searched for result folders, on which all managers are compared as well.
    """
    for name in set(only) - set(EXPERIMENTS):
        raise SettingError(unknown_name("experiment", name, EXPERIMENTS))
    if min(seeds, jobs) < 1:
        raise SettingError("seeds and jobs must be 1 or more")
    changes = tuple((training or {}).items())
    scope = Scope(tuple(workloads), find_recordings(recordings), seeds, changes, jobs)
    tables = {}
    for name in only or EXPERIMENTS:
        logging.getLogger("cosim").info(f"running {name}")
        compute, _ = EXPERIMENTS[name]
        with result_folder(Path(out, name), overwrite=overwrite) as folder:
            tables[name] = table = compute(scope)
            stored = pa.Table.from_pandas(table, preserve_index=False)
            TABLE.write(folder / "summary.parquet", stored, asdict(scope))
            draw_experiment(name, table).savefig(folder / "figure.png")
    return tables


def draw_experiment(name: str, table: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(10, 4.5), dpi=100, layout="constrained")
    _, draw = EXPERIMENTS[name]
    draw(table, figure)
    return figure
