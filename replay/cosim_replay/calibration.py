"""Fit a workload to several runs of its programs, by replaying it under their decisions."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from cosim.arrays import Floats
from cosim.errors import InputError
from cosim.managers.recorded import Recorded
from cosim.recording import Recording
from cosim.workload.fitting import CORRECTIONS, counterpart, merged, same_program
from cosim.workload.program import Program, Workload
from cosim.workload.slicing import Sliced, assemble, slice_tasks
from cosim_replay.chip import build_chip
from cosim_replay.simulation import Point, Simulation
from cosim_replay.starts import ambient_start

# The relative error in an exit time that is worth a correction by a factor of e.
_DAMPING = 0.04
_PROBE, _LONGEST_STEP, _STEPS = 0.1, 0.5, 4


@dataclass(frozen=True)
class _Run:
    """A further recording, with the task of the first recording that each of its own repeats."""

    recording: Recording
    tasks: list[Sliced]
    counterparts: list[int | None]

    def errors(self, casts: Sequence[Sequence[Program]]) -> Floats:
        """(casts, tasks): the relative error in each exit, with each cast of programs."""
        recording = self.recording
        chip, points = build_chip(recording.platform, recording.epoch_s), []
        for programs in casts:
            tasks = tuple(
                sliced.task if index is None else replace(sliced.task, program=programs[index])
                for sliced, index in zip(self.tasks, self.counterparts, strict=True)
            )
            points.append(
                Point(Workload(recording.name, tasks, chip.platform), ambient_start(chip))
            )
        simulation = Simulation(chip, points)
        simulation.finish(Recorded(recording.decisions))
        exits_s, starts_s = np.array([(t.exit_s, t.task.arrival_s) for t in self.tasks]).T
        return np.asarray((simulation.queue.tasks["exit_s"] - exits_s) / (exits_s - starts_s))


def fit(
    recording: str | os.PathLike[str],
    others: Sequence[str | os.PathLike[str]] = (),
    floorplans: Path | None = None,
) -> Workload:
    """The workload of one result folder, fitted to runs of its programs under other settings."""
    from cosim_adapters.sniper.folder import read_recording

    base, *rest = (read_recording(Path(folder), floorplans) for folder in (recording, *others))
    return fit_recordings(base, rest)


def fit_recordings(base: Recording, others: Sequence[Recording]) -> Workload:
    """As `fit`. Replayed under its own decisions, `base` still gives back its own timing."""
    own = slice_tasks(base)
    programs = [sliced.task.program for sliced in own]
    runs = [_match(other, programs, base.name) for other in others]
    twins = [
        [twin for run in runs for twin in run.tasks if same_program(program, twin.task.program)]
        for program in programs
    ]
    # Copies of one program share their corrections.
    kinds = np.unique([counterpart(p, programs, 0) or 0 for p in programs], return_inverse=True)[1]

    def cast(corrections: Floats) -> list[Program]:
        return list(map(merged, own, twins, corrections.reshape(-1, CORRECTIONS)[kinds]))

    # Damped Gauss-Newton, with all probes of a step in one batch.
    corrections = np.zeros(CORRECTIONS * (kinds.max() + 1))
    identity = np.eye(len(corrections))
    for _ in range(_STEPS if runs else 0):
        casts = [cast(probe) for probe in (corrections, *(corrections + _PROBE * identity))]
        errors = np.hstack([run.errors(casts) for run in runs])
        slopes = np.vstack([(errors[1:] - errors[0]).T / _PROBE, _DAMPING * identity])
        step = np.linalg.lstsq(slopes, -np.append(errors[0], _DAMPING * corrections))[0]
        corrections += step * _LONGEST_STEP / max(np.abs(step).max(), _LONGEST_STEP)

    fitted = zip(own, cast(corrections), strict=True)
    workload = assemble(base, [replace(sliced.task, program=program) for sliced, program in fitted])
    fitted_to = f"; fitted to {', '.join(other.name for other in others)}" if others else ""
    return replace(workload, origin=workload.origin + fitted_to)


def _match(other: Recording, programs: list[Program], base_name: str) -> _Run:
    tasks = slice_tasks(other)
    found = [counterpart(twin.task.program, programs, place) for place, twin in enumerate(tasks)]
    if all(index is None for index in found):
        raise InputError(
            f"{other.name} has no task with the threads and the instruction count of a task of"
            f" {base_name}, so they are not runs of one program"
        )
    return _Run(other, tasks, found)
