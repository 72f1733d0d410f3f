"""A run's summary with its tasks and epochs, fresh or read back from a folder."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from cosim.platform import Platform
from cosim_replay.summary import Summary

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class TaskTimes:
    """In the first round of the workload. None if the run ended before then."""

    name: str
    arrival_s: float
    start_s: float | None
    exit_s: float | None


@dataclass(frozen=True, eq=False)
class Result:
    summary: Summary
    settings: dict[str, Any] = field(repr=False)  # `run(**settings)` repeats the run
    platform: Platform = field(repr=False)
    task_times: tuple[TaskTimes, ...] = field(repr=False)
    # Reads the named columns, or all; they stay on disk until then if there are many.
    read_epochs: Callable[[Sequence[str] | None], pd.DataFrame] = field(repr=False)

    @cached_property
    def epochs(self) -> pd.DataFrame:
        """A row per epoch."""
        return self.read_epochs(None)

    @cached_property
    def tasks(self) -> pd.DataFrame:
        """A row per task, with its response time."""
        import pandas as pd

        times = dict.fromkeys(["start_s", "exit_s"], float)
        table = pd.DataFrame(self.task_times).astype(times)
        return table.assign(response_s=table["exit_s"] - table["arrival_s"])

    def plot(self) -> Figure:
        """Temperature, frequency and sleeping banks over time."""
        from cosim_replay.plots import plot_run

        return plot_run(self)


def read_epochs(path: Path, columns: Sequence[str] | None) -> pd.DataFrame:
    from cosim_adapters.result_files import EPOCHS

    with EPOCHS.open(path) as (file, _):
        table: pd.DataFrame = file.read(columns).to_pandas()
        return table


def load_result(folder: str | os.PathLike[str]) -> Result:
    """What `run(out=folder)` wrote."""
    from cosim_adapters import result_files as files

    folder = Path(folder).absolute()
    with files.SUMMARY.open(folder / files.SUMMARY_FILE) as (file, header):
        summary = msgspec.convert(file.read().to_pylist()[0], Summary)
        settings, platform = header["settings"], msgspec.convert(header["platform"], Platform)
    with files.TASKS.open(folder / files.TASKS_FILE) as (file, _):
        tasks = msgspec.convert(file.read().to_pylist(), tuple[TaskTimes, ...])
    if isinstance(settings["platform"], dict):
        settings["platform"] = msgspec.convert(settings["platform"], Platform)
    epochs = partial(read_epochs, folder / files.EPOCHS_FILE)
    return Result(summary, settings, platform, tasks, epochs)
