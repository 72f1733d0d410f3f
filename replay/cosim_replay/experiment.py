"""Names and options resolved into a chip and a workload that any manager can be run on."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np

from cosim.errors import SettingError, unknown_name
from cosim.platform import LOW_POWER_COSTS, Platform
from cosim.recording import Recording
from cosim.sensors import IDEAL, Sensors
from cosim.workload.arrivals import arriving_at, arriving_in_turn
from cosim.workload.program import Workload
from cosim_replay import starts
from cosim_replay.catalog import default_workload, load_workload
from cosim_replay.chip import Chip, build_chip
from cosim_replay.options import Options
from cosim_replay.platforms import load_platform
from cosim_replay.simulation import Point, Start
from cosim_replay.specs import parse_specs, typed_value, typed_values

Source: TypeAlias = str | os.PathLike[str] | Workload
Sources: TypeAlias = Source | Sequence[Source] | None


@dataclass(frozen=True, eq=False)
class Experiment:
    sources: tuple[str, ...]  # the workload, as the user named it
    options: Options
    chip: Chip
    workload: Workload  # before `options.arrivals`, which depend on the seed
    recording: Recording | None  # if the workload is one result folder
    fixed_start: Start | None  # None for a warm start, which depends on the limit

    def point(self, limit_c: float | None = None, seed: int | None = None) -> Point:
        """One run, with the options' limit and seed unless others are given."""
        limit_c = self.options.limit_c if limit_c is None else limit_c
        seed = self.options.seed if seed is None else seed
        workload = _with_arrivals(self.workload, self.options.arrivals, seed)
        start = self.fixed_start or starts.warm_start(self.chip, workload, limit_c)
        return Point(workload, start, limit_c, seed)


def prepare(workload: Sources = None, options: Options = Options()) -> Experiment:  # noqa: B008
    """Load `workload`; several are run side by side, and none means the platform's default."""
    platform = None if options.platform is None else load_platform(options.platform)
    given = [workload] if isinstance(workload, str | os.PathLike | Workload) else workload
    sources = list(given or [default_workload(platform)])
    loaded = [
        (source, None)
        if isinstance(source, Workload)
        else load_workload(os.fspath(source), platform, options.floorplans)
        for source in sources
    ]
    together = _side_by_side([workload for workload, _ in loaded])
    recording = loaded[0][1] if len(loaded) == 1 else None

    own_epoch_s = recording.epoch_s if recording else 1e-3
    chip = build_chip(
        _with_costs(platform or together.platform, options.lpm),
        own_epoch_s if options.epoch_ms is None else options.epoch_ms * 1e-3,
        options.match,
        options.tolerance_k,
        _sensors(options.sensors),
    )
    chip, start = resolve_start(chip, options.start, recording)
    names = (s.name if isinstance(s, Workload) else os.fspath(s) for s in sources)
    return Experiment(tuple(names), options, chip, together, recording, start)


def _side_by_side(workloads: Sequence[Workload]) -> Workload:
    if len(workloads) == 1:
        return workloads[0]
    tasks = [task for workload in workloads for task in workload.tasks]
    return Workload(
        name="+".join(workload.name for workload in workloads),
        tasks=tuple(sorted(tasks, key=lambda task: task.arrival_s)),
        platform=max((workload.platform for workload in workloads), key=lambda p: p.cores.count),
        origin=" ".join(dict.fromkeys(workload.origin for workload in workloads)),
    )


def _sensors(text: str | None) -> Sensors:
    if text is None:
        return IDEAL
    (_, parameters), *others = parse_specs(f"sensors:{text}")
    if others:
        raise SettingError(f"cannot read the sensors '{text}'; the form is key=value,key=value")
    return Sensors(**typed_values(parameters, Sensors.__annotations__))


def _with_costs(platform: Platform, name: str | None) -> Platform:
    if name is None:
        return platform
    if name.lower() not in LOW_POWER_COSTS:
        raise SettingError(unknown_name("set of low-power costs", name, LOW_POWER_COSTS))
    return platform.with_low_power(LOW_POWER_COSTS[name.lower()])


def resolve_start(
    chip: Chip, name: str | None, recording: Recording | None
) -> tuple[Chip, Start | None]:
    if (
        recording
        and name in (None, "recorded")
        and recording.platform.stacks == chip.platform.stacks
    ):
        if recording.start_k is not None:
            return starts.start_at_nodes(chip, "recorded", recording.start_k)
        logged_c = recording.temperature_c
        if logged_c is not None and (rows := np.isfinite(logged_c).any(axis=1)).any():
            row, label = np.argmax(rows), "first recorded temperatures"
            logged_w = recording.logged_total_w if chip.epoch_s == recording.epoch_s else None
            first_w = None if logged_w is None else logged_w[row]
            return chip, starts.start_at_temperatures(chip, label, logged_c[row], first_w)
    if name == "recorded":
        raise SettingError("start 'recorded' needs one result folder with valid temperatures")
    if name is None or name.lower() == "warm":
        return chip, None
    if name.lower() == "ambient":
        return chip, starts.ambient_start(chip)

    from cosim_adapters.hotspot.nodes import read_nodes

    stacks = chip.platform.stacks
    paths = [Path(part) for part in (name.split(",") if len(stacks) > 1 else [name])]
    if len(paths) != len(stacks) or not all(path.exists() for path in paths):
        files = "an init file" if len(stacks) == 1 else "init files as CORES,MEMORY"
        raise SettingError(f"start must be 'warm', 'ambient', 'recorded' or {files}, not '{name}'")
    return starts.start_at_nodes(chip, name, list(map(read_nodes, paths, stacks)))


def _with_arrivals(workload: Workload, text: str | None, seed: int) -> Workload:
    if text is None:
        return workload
    times = text.lower().removeprefix("explicit:").removeprefix("ms=")
    if not times[:1].isalpha():
        times_ms = [typed_value("arrivals", word.strip(), float) for word in times.split(",")]
        return arriving_at(workload, [time_ms * 1e-3 for time_ms in times_ms])
    (name, parameters), *others = parse_specs(text.lower())
    if others or name not in ("uniform", "poisson"):
        raise SettingError(f"arrivals are 'uniform', 'poisson' or times in ms, not '{text}'")
    values = typed_values(parameters, {"interval_ms": float, "batch": int})
    rng = np.random.default_rng(seed) if name == "poisson" else None
    return arriving_in_turn(
        workload, values.get("interval_ms", 10) * 1e-3, values.get("batch", 1), rng
    )
