"""Plain Sniper has no thermal model, so its runs get a generated die and McPAT's power if any."""

import math
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from cosim.arrays import Floats
from cosim.errors import InputError
from cosim.platform import Clock, Cores, Memory, Platform
from cosim.thermal import layouts
from cosim_adapters.sniper import chip, mcpat
from cosim_adapters.sniper.source import Source

_INTERVAL_REPORT = re.compile(r"power-(\d+)-(\d+)-\d+\.(txt|py)")


def stand_in(source: Source, clock: Clock, core_m2: float = 0.0) -> Platform:
    """A die of square cores in CoMeT's package. Its name says that it is not the run's own."""
    source.note("no floorplan is at hand, so a generated die stands in for the chip")
    size_m = (math.sqrt(core_m2),) * 2 if core_m2 > 0 else None
    return Platform(
        name=f"stand-in-{source.cores}core",
        stacks=(layouts.core_die(chip.near_square(source.cores), core_m=size_m),),
        cores=Cores(tuple((f"C_{core}",) for core in range(source.cores)), clock),
        memory=chip.memory_timing(source, Memory()),
        uncore=chip.read_uncore(source.config),
    )


def read_chip(source: Source, frequency_ghz: Floats) -> chip.Chip:
    config = source.config
    levels_ghz = chip.frequency_levels(
        config, "perf_model/core", frequency_ghz, frequency_ghz.max()
    )
    clock = chip.make_clock(
        source, levels_ghz, chip.table_volts(config, levels_ghz, 4.0), frequency_ghz
    )
    if not (reports := _reports(source)):
        return chip.Chip(stand_in(source, clock))

    dynamic_w = np.full((source.timeline.count, source.cores, 1), np.nan)
    for row, cores in reports.items():
        dynamic_w[row, :, 0] = [core[mcpat.DYNAMIC] for core in cores]
    row, (core, *_) = next(iter(reports.items()))
    platform = stand_in(source, clock, core.get("Area", 0.0) * 1e-6)
    # McPAT's static power has no temperature in it, and goes with the cube of the voltage.
    gains = (np.array(clock.levels_v) / clock.volts(frequency_ghz[row, 0])) ** 3
    lowest_w = float(np.nanmin(dynamic_w[:, :, 0] / clock.volts(frequency_ghz) ** 2))
    cores_with_mcpat = replace(
        platform.cores,
        idle_w=(min(platform.cores.idle_w[0], lowest_w),),
        static_w=tuple((watts,) for watts in (mcpat.static_w(core) * gains).tolist()),
        leakage=None,
    )
    return chip.Chip(replace(platform, cores=cores_with_mcpat), dynamic_w, dynamic_w[:, :, 0])


def _reports(source: Source) -> dict[int, list[dict[str, float]]]:
    """The cores' figures by interval: from `powertrace`, or the report of a one-interval run."""
    timeline = source.timeline
    middles_ns = (timeline.edges_s[:-1] + timeline.durations_s / 2 + source.stats.origin_s) * 1e9
    paths: dict[int, Path] = {}
    for name, path in sorted(source.files.items()):  # so that `.txt` wins
        if found := _INTERVAL_REPORT.fullmatch(name):
            rows = range(*np.searchsorted(middles_ns, [float(found[1]), float(found[2])]))
            paths |= dict.fromkeys(rows, path)
    if timeline.count == 1 and (whole := source.find("power.txt") or source.find("power.py")):
        paths = {0: whole}
    reports = {path: mcpat.read_report(path)["Core"] for path in set(paths.values())}
    for path, cores in reports.items():
        if len(cores) != source.cores:
            raise InputError(f"it reports {len(cores)} cores, and the run has {source.cores}", path)
    return {row: reports[path] for row, path in sorted(paths.items())}
