"""One run with its history, or a batch of runs with their summaries."""

import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any, NoReturn, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from cosim.errors import SettingError
from cosim.managers.api import Manager
from cosim_replay import starts
from cosim_replay.experiment import Experiment, Sources, prepare
from cosim_replay.history import Chunk, History
from cosim_replay.managers import NamedManager, resolve_manager
from cosim_replay.options import Options
from cosim_replay.result import Result, TaskTimes, read_epochs
from cosim_replay.simulation import Point, Simulation
from cosim_replay.sinks import FolderSink, Spool
from cosim_replay.summary import Summary, summarise

Progress: TypeAlias = Callable[[float], None]  # is told the share done, now and then

_EPOCHS_PER_REPORT = 256


def run(
    workload: Sources = None,
    manager: str | Manager = "ondemand",
    *,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    comet_traces: bool = False,
    history: bool = True,
    progress: Progress | None = None,
    **options: Any,
) -> Result:
    """Replay `workload` under `manager`. `options` are the fields of `Options`.

    `out` is a new folder for the results. Without it, `history=False` keeps no epochs.
    """
    if comet_traces and out is None:
        raise SettingError("CoMeT's traces need a folder to go to; pass --out")
    experiment = prepare(workload, Options(**options))
    named = resolve_manager(manager, experiment)
    if out is None:
        result = run_experiment(experiment, named, history=history, progress=progress)
    else:
        from cosim_adapters.result_files import EPOCHS_FILE, result_folder

        with result_folder(Path(out), overwrite=overwrite) as draft:
            result = run_into(draft, experiment, named, comet_traces, progress)
        epochs = partial(read_epochs, Path(out).absolute() / EPOCHS_FILE)
        result = replace(result, read_epochs=epochs)
    if result.summary.epochs_over_limit:
        warn_if_out_of_reach(experiment)
    return result


def run_batch(
    workload: Sources = None,
    manager: str | Manager = "ondemand",
    *,
    limit_c: ArrayLike = Options.limit_c,
    seed: ArrayLike = Options.seed,
    **options: Any,
) -> list[Summary]:
    """A run for each limit and seed, which broadcast together, stepped as one batch."""
    limits_c, seeds = (array.ravel().tolist() for array in np.broadcast_arrays(limit_c, seed))
    each = [Options(limit_c=c, seed=s, **options) for c, s in zip(limits_c, seeds, strict=True)]
    experiment = prepare(workload, each[0])
    name, built = resolve_manager(manager, experiment)
    simulation = simulate(experiment, built, list(map(experiment.point, limits_c, seeds)))
    simulation.finish(built, name)
    return [summarise(simulation, index, name) for index in range(len(each))]


def simulate(experiment: Experiment, manager: Manager, points: Sequence[Point]) -> Simulation:
    duration_s, decision_us = experiment.options.duration_s, manager.decision_us
    return Simulation(experiment.chip, points, duration_s=duration_s, decision_us=decision_us)


def run_experiment(
    experiment: Experiment,
    manager: NamedManager,
    *,
    history: bool = True,
    progress: Progress | None = None,
) -> Result:
    spool = Spool(experiment.chip.platform)
    result = _run(experiment, manager, spool.add if history else None, progress)
    return replace(result, read_epochs=spool.read) if history else result


def run_into(
    folder: Path,
    experiment: Experiment,
    manager: NamedManager,
    comet_traces: bool = False,
    progress: Progress | None = None,
) -> Result:
    """Run, and write all of the result's files into the existing `folder`."""
    from importlib.metadata import version

    import pyarrow as pa

    from cosim_adapters import result_files as files

    platform = experiment.chip.platform
    settings = settings_of(experiment, manager)
    header = {"cosim": version("thermal-cosim"), "settings": settings, "platform": platform}
    sink = FolderSink(folder, platform, header, comet_traces)
    result = _run(experiment, manager, sink.add, progress)
    result = replace(result, read_epochs=partial(read_epochs, sink.path))
    summary = pa.Table.from_pylist([asdict(result.summary)])
    files.SUMMARY.write(folder / files.SUMMARY_FILE, summary, header)
    files.TASKS.write(folder / files.TASKS_FILE, pa.Table.from_pandas(result.tasks), {})
    result.plot().savefig(folder / "run.png")
    return result


def settings_of(experiment: Experiment, manager: NamedManager) -> dict[str, Any]:
    return {
        "workload": list(experiment.sources),
        "manager": manager.name,
        **vars(experiment.options),
    }


def warn_if_out_of_reach(experiment: Experiment) -> None:
    coolest_c, _ = starts.steady_peak_range_c(experiment.chip, experiment.workload)
    if coolest_c > experiment.options.limit_c:
        logging.getLogger("cosim").warning(
            f"no fixed setting keeps {experiment.options.limit_c:g} °C:"
            f" the coolest settles at {coolest_c:.1f} °C"
        )


def _run(
    experiment: Experiment,
    manager: NamedManager,
    sink: Callable[[Chunk, bool], None] | None,
    progress: Progress | None,
) -> Result:
    name, built = manager
    simulation = simulate(experiment, built, [experiment.point()])
    log = History(simulation.state) if sink else None
    for epoch, _ in enumerate(simulation.epochs(built, name), start=1):
        if sink and log and log.note():
            sink(log.take(), False)
        if progress and epoch % _EPOCHS_PER_REPORT == 0:
            progress(_share_done(simulation, experiment.options.duration_s))
    simulation.raise_faults(name)
    if sink and log:
        sink(log.take(), True)
    settings = settings_of(experiment, manager)
    summary, platform = summarise(simulation, 0, name), experiment.chip.platform
    return Result(summary, settings, platform, _task_times(simulation), _no_history)


def _share_done(simulation: Simulation, duration_s: float | None) -> float:
    state = simulation.state.runs[0]
    if duration_s is not None:
        return float(state["time_s"] / duration_s)
    return float(state["instructions"] / max(simulation.points[0].workload.instructions, 1))


def _task_times(simulation: Simulation) -> tuple[TaskTimes, ...]:
    times_s = simulation.queue.tasks[0][["start_s", "exit_s"]].tolist()
    return tuple(
        TaskTimes(task.program.name, task.arrival_s, *(None if np.isnan(t) else t for t in pair))
        for task, pair in zip(simulation.points[0].workload.tasks, times_s, strict=True)
    )


def _no_history(_: object) -> NoReturn:
    raise SettingError("this run kept no epochs; repeat it with history=True")
