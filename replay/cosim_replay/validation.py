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
from cosim.workload.fitting import same_program
from cosim.workload.library import lacks_miss_curve
from cosim.workload.program import Task, Workload
from cosim_replay import catalog
from cosim_replay.chip import build_chip
from cosim_replay.experiment import Experiment, Source, resolve_start
from cosim_replay.options import Options
from cosim_replay.result import Result
from cosim_replay.runs import resolve_manager, run_experiment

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
    floorplans: Path | None = None,
) -> Validation:
    """Predict the result folder `target` from `recording`, which is first fitted to `fit`.

    The chip, start, tasks and decisions are the target's, and all work is the recording's. By
    default `match` is "comet" for a run of CoMeT, whose logs have that simulator's faults in them.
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
        workload = catalog.fit(recording, fit, floorplans)
    else:
        workload, _ = catalog.load_workload(os.fspath(recording), None, floorplans)
    own, recorded = catalog.load_folder(Path(target), floorplans)
    if match == "auto":
        match = "comet" if recorded.tool == "comet" else None
    chip = build_chip(recorded.platform, recorded.epoch_s, match)
    chip, start = resolve_start(chip, None, recorded)
    predicted = replace(workload, tasks=_cast(workload, own), platform=recorded.platform)
    options = Options(match=match, floorplans=floorplans)
    experiment = Experiment((workload.name,), options, chip, predicted, recorded, start)
    result = run_experiment(experiment, resolve_manager(Recorded(recorded.decisions), experiment))

    exits_s = {(*task.cores, task.arrival_s): task.exit_s for task in recorded.tasks}
    return Validation(
        source=workload.name,
        makespan_s=Check(result.summary.makespan_s, max(exits_s.values())),
        exits_s=tuple(
            Check(times.exit_s or np.nan, exits_s[*task.cores, task.arrival_s])
            for times, task in zip(result.task_times, own.tasks, strict=True)
        ),
        energy_j=_energy(result, recorded),
        peak_c=_peak(result, recorded),
        notes=tuple(_twin_notes(predicted, own)),
        result=result,
        target=recorded,
    )


def _cast(source: Workload, target: Workload) -> tuple[Task, ...]:
    """The target's tasks, each played by the source's recording of the same program."""
    tasks, cache_kib = [], target.platform.uncore.cache_kib
    for place, task in enumerate(target.tasks):
        # Among copies of one program, prefer the one in the same place.
        candidates = (*source.tasks[place : place + 1], *source.tasks)
        twins = (other.program for other in candidates if same_program(other.program, task.program))
        if (twin := next(twins, None)) is None:
            raise InputError(
                f"{source.name} has no task with the threads and the instruction count of task"
                f" {place} ({task.program.name}) of {target.name}, so it cannot predict that run"
            )
        if lacks_miss_curve(twin) and twin.cache_kib[0] != cache_kib:
            raise SettingError(
                f"{target.name} has {cache_kib:g} KiB of cache and {source.name}"
                f" {twin.cache_kib[0]:g} KiB, with no miss curve; add other sizes with --fit"
            )
        tasks.append(replace(task, program=twin))
    return tuple(tasks)


def recorded_power_w(recording: Recording, match: str | None) -> Floats | None:
    """(intervals, blocks) with leakage, NaN where unlogged; as logged only to match CoMeT."""
    total_w, logged_w = recording.logged_total_w, recording.logged_dynamic_w
    if match == "comet" or total_w is None or logged_w is None:
        return total_w
    platform, power_w = recording.platform, total_w.copy()
    if recording.core_dynamic_w is not None:
        cores = platform.core_span
        power_w[:, cores] += recording.core_dynamic_w.reshape(len(total_w), -1) - logged_w[:, cores]
    if recording.bank_accesses is not None:
        memory, decisions, banks = platform.memory, recording.decisions, platform.bank_span
        factor = np.where(decisions.low_power, memory.low_power.dynamic_factor, 1)
        access_j = recording.bank_accesses * factor * memory.access_nj * 1e-9
        access_w = access_j / np.diff(decisions.edges_s)[:, None]
        power_w[:, banks] += access_w + memory.refresh_w - logged_w[:, banks]
    return power_w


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
    """HotSniper's temperatures come from power in the wrong blocks, so only CoMeT's count."""
    if target.temperature_c is None or target.tool != "comet":
        return None
    predicted_c = predicted_blocks(result, "temperature_c", target.temperature_c)
    return Check(float(predicted_c.max()), float(np.nanmax(target.temperature_c)))


def _twin_notes(source: Workload, target: Workload) -> list[str]:
    """Flag a recording whose work costs another energy than the same work in its twin."""
    pairs = [
        (own.program, twin.program) for own, twin in zip(source.tasks, target.tasks, strict=True)
    ]
    if any(own.modelled_power for own, _ in pairs):
        return [f"{source.name} has no recorded core power; the activity model stands in for it"]
    if any(twin.modelled_power for _, twin in pairs):
        return []
    source_j, target_j = (sum(p.energy_j.sum() for p in side) for side in zip(*pairs, strict=True))
    if abs(source_j - target_j) <= _TWIN_TOLERANCE * target_j:
        return []
    instructions = target.instructions
    odd_j = max(source_j, target_j, key=lambda j: abs(j / instructions - INSTRUCTION_NJ * 1e-9))
    return [
        f"the same work costs {source_j * 1e3:.4g} mJ at 1 V in {source.name} and"
        f" {target_j * 1e3:.4g} mJ in {target.name}; the power of"
        f" {source.name if odd_j == source_j else target.name} is suspect, being further from"
        " the activity model"
    ]
