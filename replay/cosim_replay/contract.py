"""The promises that batches, sweeps and comparisons rely on, checked for any manager."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any, TypeAlias

import numpy as np

from cosim.arrays import Floats
from cosim.errors import CosimError, ManagerError
from cosim.managers.api import Manager
from cosim.platform import Platform
from cosim.platforms import PLATFORMS
from cosim_replay.experiment import Experiment, Sources, prepare
from cosim_replay.faults import describe_exception
from cosim_replay.managers import NamedManager, resolve_manager
from cosim_replay.options import Options
from cosim_replay.runs import simulate
from cosim_replay.simulation import Point

# Short, but with phases, barriers, exits and, on four cores, a queue.
_WORKLOAD = "synthetic-mix:ms=20,tasks=6"
_LIMITS_AND_SEEDS = ((70.0, 1), (65.0, 2), (75.0, 3))
_SETTINGS = ("frequency_ghz", "low_power", "task", "uncore_ghz", "cache_ways")

# For each run and each of its epochs, the settings that it ran under.
Traces: TypeAlias = list[list[list[Floats]]]


def check_manager(
    manager: str | Manager,
    platforms: Sequence[str | Platform] = (),
    workload: Sources = _WORKLOAD,
    **options: Any,
) -> dict[str, str]:
    """Raise `ManagerError` unless a manager keeps the contract.

    Its decisions must be valid, repeat for the same seed, begin anew at `start`, and be the same
    in a batch as alone. It must run on all of `platforms`. If none are given, it is tried on every
    named one and may refuse some, by raising a `CosimError` before the first epoch. The result
    gives its reason for each.
    """
    refusals = {}
    for platform in platforms or PLATFORMS:
        experiment = prepare(workload, Options(platform=platform, **options))
        points = [experiment.point(*case) for case in _LIMITS_AND_SEEDS]
        try:
            first = _started(manager, experiment, points)
            if isinstance(first, NamedManager):
                _check(first, _fresh(manager, experiment), experiment, points)
                continue
            refusals[experiment.chip.platform.name] = str(first)
            if platforms or len(refusals) == len(PLATFORMS):
                raise ManagerError(f"it refuses to run: {first}")
        except CosimError as fault:
            raise ManagerError(f"on {experiment.chip.platform.name}, {fault}") from fault
    return refusals


def _fresh(manager: str | Manager, experiment: Experiment) -> NamedManager:
    return resolve_manager(deepcopy(manager), experiment)


def _started(
    manager: str | Manager, experiment: Experiment, points: list[Point]
) -> NamedManager | CosimError:
    """The manager, or its refusal. Any other exception breaks the contract."""
    try:
        named = _fresh(manager, experiment)
        named.manager.start(simulate(experiment, named.manager, points).setup)
    except Exception as fault:
        if not isinstance(fault, CosimError):
            raise ManagerError(f"start fails with {describe_exception(fault)}") from fault
        if isinstance(fault, ManagerError) and not isinstance(fault.__cause__ or fault, CosimError):
            raise
        return fault
    return named


def _check(
    first: NamedManager, second: NamedManager, experiment: Experiment, points: list[Point]
) -> None:
    batch = _traces(first, experiment, points)
    again = _traces(second, experiment, points)
    _expect(batch, again, "the same seeds give other decisions; draw from setup.seeds")
    again = _traces(first, experiment, points)
    _expect(batch, again, "a second start gives other decisions; create all state in start")
    alone = [_traces(first, experiment, [point])[0] for point in points]
    _expect(batch, alone, "a run in a batch differs from the run alone; keep the rows apart")


def _traces(named: NamedManager, experiment: Experiment, points: list[Point]) -> Traces:
    name, manager = named
    simulation = simulate(experiment, manager, points)
    seen, traces = simulation.observation, Traces([] for _ in points)
    for _ in simulation.epochs(manager, name):
        for run, trace in enumerate(traces):
            if seen.epoch[run, 0] > len(trace):
                trace.append([getattr(seen, knob)[run].astype(float) for knob in _SETTINGS])
    simulation.raise_faults(name)
    return traces


def _expect(expected: Traces, found: Traces, problem: str) -> None:
    for run, traces in enumerate(zip(expected, found, strict=True)):
        for epoch, settings in enumerate(zip(*traces, strict=False)):
            for knob, one, other in zip(_SETTINGS, *settings, strict=True):
                if np.abs(one - other).max(initial=0) > 1e-6:
                    raise ManagerError(f"{problem} ({knob} of run {run}, epoch {epoch})")
