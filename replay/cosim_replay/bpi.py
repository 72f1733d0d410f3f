"""Blind power identification on files and on replay results: the public API."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from cosim.arrays import Floats
from cosim.bpi import methods
from cosim.bpi.log import Log
from cosim.bpi.methods import METHODS, AnyModel
from cosim.bpi.model import Estimate, Model
from cosim.bpi.schedule import Schedule, calibration_schedule
from cosim.bpi.score import Score, score
from cosim.bpi.streaming import Estimator
from cosim.errors import InputError
from cosim_adapters.bpi import authors, logs, models
from cosim_adapters.tables import write_table

if TYPE_CHECKING:
    from cosim_replay.result import Result

__all__ = [
    "METHODS",
    "Estimate",
    "Estimator",
    "Log",
    "Model",
    "Schedule",
    "Score",
    "calibration_schedule",
    "estimate",
    "fit",
    "load_model",
    "read_log",
    "read_log_for",
    "save_estimate",
    "save_model",
    "save_schedule",
    "score",
]

PathLike: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = "PathLike | Log | Result"


def read_log(source: Source, *, truth: PathLike | None = None, **options: Any) -> Log:
    """A log from a table, a HotSpot trace, a replay result or the original authors' layout.

    `options` are the fields of `cosim_adapters.bpi.logs.Reading`; `truth` holds true powers.
    """
    log = _read(source, logs.Reading(**options))
    return log if truth is None else replace(log, true_w=logs.read_true_powers(Path(truth), log))


def read_log_for(model: AnyModel, source: Source, **options: Any) -> Log:
    """`read_log` of the model's sensors, in its order and under its names."""
    if isinstance(source, Log):
        return source.of_sensors(model.sensors)
    if isinstance(source, str | os.PathLike) and authors.is_authors_layout(Path(source)):
        source = authors.read_evaluation(Path(source), options.get("step_s"))
    options["sensors"] = options.get("sensors") or model.sensors
    log = read_log(source, **options)
    if len(log.sensors) != len(model.sensors):
        raise InputError(f"the model has {len(model.sensors)} sensors, the log {len(log.sensors)}")
    return replace(log, sensors=model.sensors)


def fit(source: Source, method: str = "simplex", **options: Any) -> AnyModel:
    """Identify a chip from a log, or refuse with the cause and the cure."""
    return methods.fit(read_log(source, **options), method)


def estimate(
    model: AnyModel, source: Source, *, hindsight: bool = True, **options: Any
) -> Estimate:
    """Each core's power and its uncertainty in every row of a log."""
    return methods.estimate(model, read_log_for(model, source, **options), hindsight=hindsight)


def save_model(model: AnyModel, path: PathLike, *, overwrite: bool = False) -> None:
    models.write_model(Path(path), model, overwrite=overwrite)


def load_model(path: PathLike) -> AnyModel:
    return models.read_model(Path(path))


def save_estimate(found: Estimate, log: Log, path: PathLike, *, overwrite: bool = False) -> None:
    """A table of `time_s`, watts under each sensor's name, and then `sigma_w.SENSOR`."""
    columns = {
        "time_s": log.time_s,
        **dict(zip(log.sensors, found.power_w.T.round(9), strict=True)),
    }
    for name, sigma_w in zip(log.sensors, found.sigma_w.T, strict=True):
        columns[f"sigma_w.{name}"] = sigma_w.round(6)
    write_table(Path(path), columns, overwrite=overwrite)


def save_schedule(schedule: Schedule, path: PathLike, *, overwrite: bool = False) -> None:
    columns = {"start_s": schedule.start_s.round(9), "duration_s": schedule.duration_s}
    columns |= {f"load.{core}": load for core, load in enumerate(schedule.load.T)}
    write_table(Path(path), columns, overwrite=overwrite)


def _read(source: Source, reading: logs.Reading) -> Log:
    if isinstance(source, Log):
        return source
    if not isinstance(source, str | os.PathLike):
        return _log_of_run(source, reading, Path("the result"))
    path = Path(source)
    if authors.is_authors_layout(path):
        read = authors.read_training if path.is_dir() else authors.read_evaluation
        return read(path, reading.step_s)
    if any(path.glob("sim.cfg*")):
        raise InputError("a recording is no log; replay it with `cosim run --out` first", path)
    if path.is_dir() or path.name == "epochs.parquet":
        from cosim_replay.result import load_result

        return _log_of_run(load_result(path if path.is_dir() else path.parent), reading, path)
    if reading.power is not None:
        return logs.read_log_trace(path, Path(reading.power), reading)
    if ".ttrace" in path.name.lower():
        raise InputError("a HotSpot trace holds no power; give its power trace with --power", path)
    return logs.read_log_table(path, reading)


def _log_of_run(result: Result, reading: logs.Reading, path: Path) -> Log:
    """What a chip's own instruments would give: a sensor per core, and a meter on their supply."""
    cores = result.platform.cores.blocks
    parts = {
        blocks[0] if len(blocks) == 1 else f"core{core}": blocks
        for core, blocks in enumerate(cores)
    }
    sensors = logs.choose_sensors(list(parts), reading.sensors or ["*"], path)

    def per_part(quantity: str, name: str) -> Floats:
        return np.asarray(
            result.read_epochs([f"{quantity}.{block}" for block in parts[name]]), float
        )

    power_w = {name: per_part("power_w", name).sum(axis=1) for name in parts}
    log = Log(
        np.asarray(result.read_epochs(["time_s"]), float)[:, 0],
        np.sum(list(power_w.values()), axis=0),
        np.column_stack([per_part("temperature_c", name).max(axis=1) for name in sensors]),
        tuple(sensors),
        np.column_stack([power_w[name] for name in sensors]),
    )
    # A run that ends within an epoch is charged only until then, so that row lies below idle.
    epoch_s = 1e-3 * result.summary.epoch_ms
    return log[:-1] if len(log) > 1 and log.time_s[-1] < (len(log) - 1e-3) * epoch_s else log
