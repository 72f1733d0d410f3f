"""Replay's error: one run's programs under another run's decisions, against that run."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cosim.arrays import Floats
from cosim.errors import InputError, SettingError
from cosim.managers.recorded import Recorded
from cosim.recording import Recording
from cosim.workload.energy import INSTRUCTION_NJ
from cosim.workload.fitting import counterpart
from cosim.workload.library import lacks_miss_curve
from cosim.workload.program import Program, Task, Workload
from cosim.workload.slicing import slice_tasks
from cosim_adapters.sniper.folder import read_recording
from cosim_replay import calibration
from cosim_replay.catalog import load_workload
from cosim_replay.chip import build_chip
from cosim_replay.experiment import Experiment, Source, resolve_start
from cosim_replay.logged_power import is_logged_as_comet, recorded_power_w
from cosim_replay.managers import NamedManager
from cosim_replay.options import Options
from cosim_replay.result import Result
from cosim_replay.runs import run_experiment

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Two recordings of one program whose work differs by more in energy cannot both be right.
_TWIN_TOLERANCE = 0.1


@dataclass(frozen=True)
class Check:
    predicted: float
    recorded: float

    @property
    def error(self) -> float:
        """Relative to the recorded value."""
        return self.predicted / self.recorded - 1

    @property
    def difference(self) -> float:
        return self.predicted - self.recorded

    def as_dict(self) -> dict[str, float]:
        return {**asdict(self), "difference": self.difference, "error": self.error}


@dataclass(frozen=True, eq=False)
class Validation:
    """Energy and peak are None where the target did not record them."""

    source: str
    makespan_s: Check
    exits_s: tuple[Check, ...]  # in the order of `result.task_times`
    energy_j: Check | None
    peak_c: Check | None
    notes: tuple[str, ...]
    result: Result = field(repr=False)
    target: Recording = field(repr=False)

    def as_dict(self) -> dict[str, Any]:
        checks = {"makespan_s": self.makespan_s, "energy_j": self.energy_j, "peak_c": self.peak_c}
        tasks = zip(self.result.task_times, self.exits_s, strict=True)
        return {
            "recording": self.source,
            "target": self.target.name,
            "match": self.result.settings["match"],
            **{name: check and check.as_dict() for name, check in checks.items()},
            "tasks": [{"name": task.name, "exit_s": check.as_dict()} for task, check in tasks],
            "notes": list(self.notes),
        }

    def plot(self) -> Figure:
        """Progress, power and temperature over time, predicted against recorded."""
        from cosim_replay.validation_plot import plot_validation

        return plot_validation(self)

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write `validation.json` and `validation.png` into a new folder."""
        import json

        from cosim_adapters.files import write_atomically

        path = Path(folder)
        if overwrite and path.exists() and not (path / "validation.json").is_file():
            raise SettingError(f"{path} holds no earlier validation, so it is not overwritten")
        with write_atomically(path, overwrite=overwrite) as draft:
            draft.mkdir()
            content = {"format": "a validation", "version": 1, **self.as_dict()}
            (draft / "validation.json").write_text(json.dumps(content, indent=2) + "\n")
            self.plot().savefig(draft / "validation.png")


def validate(
    recording: Source,
    target: str | os.PathLike[str],
    *,
    fit: Sequence[str | os.PathLike[str]] = (),
    match: str | None = "auto",
    start: str | None = None,
    floorplans: Path | None = None,
) -> Validation:
    """Predict the result folder `target` from `recording`, which is first fitted to `fit`.

    The chip, start, tasks and decisions are the target's, and all work is the recording's. By
    default `match` is "comet" if the target's logs have that simulator's faults in them.
    """
    if not Path(target).is_dir():
        raise InputError("the target must be a result folder", target)
    if any(Path(folder).resolve() == Path(target).resolve() for folder in fit):
        raise SettingError("the target is among the runs to fit to, so it would not be predicted")
    if isinstance(recording, Workload):
        if fit:
            raise SettingError("only a result folder can be fitted to other runs")
        workload = recording
    elif fit:
        workload = calibration.fit(recording, fit, floorplans)
    else:
        workload, _ = load_workload(os.fspath(recording), None, floorplans)
    return validate_workload(workload, read_recording(Path(target), floorplans), match, start)


def validate_workload(
    workload: Workload, target: Recording, match: str | None = "auto", start: str | None = None
) -> Validation:
    """As `validate`, for what is loaded already."""
    notes, own = [], slice_tasks(target)
    if match == "auto":
        match = "comet" if is_logged_as_comet(target) else None
        if match is None and target.temperature_c is not None:
            notes.append(
                f"{target.name} logged wrong power, so energy is compared with its corrected"
                " power, and temperatures are left out"
            )
    compares_peak = not notes and target.temperature_c is not None
    if compares_peak and start is None and target.start_k is None:
        notes.append(
            f"the state that {target.name} began in is estimated from its first temperatures;"
            " for exact ones, give its init file with --start"
        )
    chip, first = resolve_start(build_chip(target.platform, target.epoch_s, match), start, target)
    tasks = _cast(workload, [sliced.task for sliced in own], target)
    cast = replace(workload, tasks=tasks, platform=target.platform)
    options = Options(match=match, start=start)
    experiment = Experiment((workload.name,), options, chip, cast, target, first)
    result = run_experiment(experiment, NamedManager("recorded", Recorded(target.decisions)))
    programs = [
        (task.program, sliced.task.program) for task, sliced in zip(tasks, own, strict=True)
    ]
    return Validation(
        source=workload.name,
        makespan_s=Check(result.summary.makespan_s, max(sliced.exit_s for sliced in own)),
        exits_s=tuple(
            Check(float(times.exit_s or np.nan), float(sliced.exit_s))
            for times, sliced in zip(result.task_times, own, strict=True)
        ),
        energy_j=_energy(result, target),
        peak_c=_peak(result, target) if compares_peak else None,
        notes=(*notes, *_twin_notes(programs, workload.name, target.name)),
        result=result,
        target=target,
    )


def _cast(source: Workload, tasks: list[Task], target: Recording) -> tuple[Task, ...]:
    """The target's tasks, each played by the source's recording of the same program."""
    programs, cast = [task.program for task in source.tasks], []
    cache_kib = target.platform.uncore.cache_kib
    for place, task in enumerate(tasks):
        if (index := counterpart(task.program, programs, place)) is None:
            raise InputError(
                f"{source.name} has no task with the threads and the instruction count of task"
                f" {place} ({task.program.name}) of {target.name}, so it cannot predict that run"
            )
        twin = programs[index]
        if lacks_miss_curve(twin) and twin.cache_kib[0] != cache_kib:
            raise SettingError(
                f"{target.name} has {cache_kib:g} KiB of cache and {source.name}"
                f" {twin.cache_kib[0]:g} KiB, with no miss curve; add other sizes with --fit"
            )
        cast.append(replace(task, program=twin))
    return tuple(cast)


def predicted_blocks(result: Result, quantity: str, recorded: Floats) -> Floats:
    """(epochs, blocks) of "power_w" or "temperature_c", for the blocks that `recorded` has."""
    blocks = np.compress(np.isfinite(recorded).any(0), result.platform.blocks)
    return np.asarray(result.read_epochs([f"{quantity}.{block}" for block in blocks]), float)


def _energy(result: Result, target: Recording) -> Check | None:
    """Intervals that the simulator did not log draw the power of the nearest that it did."""
    power_w = recorded_power_w(target, result.settings["match"])
    if power_w is None:
        return None
    logged = np.flatnonzero(np.isfinite(power_w).any(1))
    chip_w = np.interp(range(len(power_w)), logged, np.nansum(power_w[logged], 1))
    predicted_j = predicted_blocks(result, "power_w", power_w).sum() * target.epoch_s
    return Check(float(predicted_j), float(chip_w @ np.diff(target.decisions.edges_s)))


def _peak(result: Result, target: Recording) -> Check | None:
    if target.temperature_c is None:
        return None
    predicted_c = predicted_blocks(result, "temperature_c", target.temperature_c)
    return Check(float(predicted_c.max()), float(np.nanmax(target.temperature_c)))


def _twin_notes(pairs: list[tuple[Program, Program]], source: str, target: str) -> list[str]:
    """Flag a recording whose work costs another energy than the same work in its twin."""
    if any(twin.modelled_power for _, twin in pairs):
        return []
    if any(own.modelled_power for own, _ in pairs):
        return [f"{source} has no recorded core power; the activity model stands in for it"]
    source_j, target_j = (sum(p.energy_j.sum() for p in side) for side in zip(*pairs, strict=True))
    if abs(source_j - target_j) <= _TWIN_TOLERANCE * target_j:
        return []
    usual_j = sum(twin.work["instructions"].sum() for _, twin in pairs) * INSTRUCTION_NJ * 1e-9
    suspect = source if abs(source_j - usual_j) > abs(target_j - usual_j) else target
    return [
        f"the same work costs {source_j * 1e3:.4g} mJ at 1 V in {source} and {target_j * 1e3:.4g}"
        f" mJ in {target}; the power of {suspect} is suspect, being further from the activity model"
    ]
