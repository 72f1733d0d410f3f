"""HotSniper's 2D chips: sub-core or core-level blocks, with McPAT's static power in the logs."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from cosim.arrays import Bools, Floats
from cosim.errors import InputError
from cosim.platform import Clock, Cores, Memory, Platform, Uncore
from cosim_adapters.sniper import chip, plain, thermal_files
from cosim_adapters.sniper.source import Source
from cosim_adapters.sniper.subcore import relabel, stock_idle_w

_TOP_GHZ = 4.0


def read_chip(
    source: Source,
    floorplans: Path | None,
    frequency_ghz: Floats,
    idle: Bools,
    as_logged: bool,
) -> chip.Chip:
    """`idle` is by interval and core."""
    timeline = source.timeline
    levels_ghz = chip.frequency_levels(source.config, "scheduler/open/dvfs", frequency_ghz)
    # The voltage table keeps its steps of 100 MHz whatever the policy's are.
    levels_v = chip.table_volts(source.config, np.floor(levels_ghz * 10 + 1e-6) / 10, _TOP_GHZ)
    clock = chip.make_clock(source, levels_ghz, levels_v, frequency_ghz)
    if not (log := source.log("PeriodicPower.log")):
        return chip.Chip(plain.stand_in(source, clock))

    true_names = relabel(log.names)
    blocks = chip.core_blocks(true_names, source.cores, log.path)
    caches = tuple(name for name in true_names if name.upper() == "L3")
    order = (*(name for parts in blocks for name in parts), *caches)
    labels = log.names if as_logged else true_names
    if shuffled := list(map(str.upper, labels)) != list(map(str.upper, log.names)):
        fault = "the power log's header was shuffled, which also spoilt the temperatures"
        source.corrections.append(fault)
    total_w = timeline.pad(_columns(log.numbers(), labels, order, log.path))
    core_w = total_w[:, : len(order) - len(caches)].reshape(timeline.count, source.cores, -1)
    cores, dynamic_w = _without_static(Cores(blocks, clock), core_w, frequency_ghz, idle)
    if not (found := thermal_files.hotsniper_stack(source, floorplans)):
        return _on_stand_in(source, clock, cores, dynamic_w)

    stack, start_k = found
    memory, uncore = chip.memory_timing(source, Memory()), _uncore(source, caches, total_w[:, -1])
    platform = Platform(f"hotsniper-{source.cores}core", (stack,), cores, memory, uncore)
    cache_w = total_w[:, platform.uncore_span] - sum(uncore.static_w)
    logged_w = np.hstack([dynamic_w.reshape(timeline.count, -1), cache_w])
    temperature_c = None
    if not shuffled and (heat := source.log("PeriodicThermal.log")):
        temperature_c = timeline.pad(_columns(heat.numbers(), heat.names, order, heat.path))
    return chip.Chip(platform, dynamic_w, logged_w, total_w, temperature_c, (start_k,))


def _without_static(
    cores: Cores, core_w: Floats, frequency_ghz: Floats, idle: Bools
) -> tuple[Cores, Floats]:
    """The cores with their fitted idle and static power, and the dynamic power that is left."""
    volts = cores.clock.volts(frequency_ghz)
    idle_w, static_w = _fit_idle(core_w, volts, idle)
    by_level_w = np.outer(np.power(cores.clock.levels_v, 3), static_w).tolist()
    cores = replace(
        cores, idle_w=tuple(idle_w.tolist()), static_w=tuple(map(tuple, by_level_w)), leakage=None
    )
    dynamic_w = (core_w - static_w * volts[:, :, None] ** 3).clip(0)
    # What the fit misses on an idle core is no work.
    resting = idle & np.isfinite(core_w[:, :, 0])
    dynamic_w[resting] = np.outer(volts[resting] ** 2, idle_w)
    return cores, dynamic_w


def _columns(values: Floats, names: tuple[str, ...], wanted: tuple[str, ...], path: Path) -> Floats:
    position = {name.upper(): index for index, name in enumerate(names)}
    if missing := [name for name in wanted if name.upper() not in position]:
        raise InputError(f"the column {missing[0]} is missing", path, 1)
    return values[:, [position[name.upper()] for name in wanted]]


def _fit_idle(core_w: Floats, volts: Floats, idle: Bools) -> tuple[Floats, Floats]:
    """An idle part draws a·V² (dynamic) + b·V³ (static). Returns a and b for each part."""
    known = np.isfinite(core_w[:, :, 0])
    seen_v = np.unique(volts[idle & known])
    if len(seen_v) > 1:
        floors_w = np.array(
            [np.median(core_w[idle & known & (volts == v)], axis=0) for v in seen_v]
        )
        static, _ = np.polyfit(seen_v, floors_w / seen_v[:, None] ** 2, 1)
        mean_w = (floors_w / seen_v[:, None] ** 2).mean(axis=0)
        static = static.clip(0, mean_w / seen_v.mean())
        return mean_w - static * seen_v.mean(), static
    at_1v_w = core_w[known] / volts[known][:, None] ** 2
    if len(seen_v):
        return np.median(at_1v_w[idle[known]], axis=0), np.zeros(core_w.shape[2])
    # No core was ever idle, so the stock core's figures serve.
    stock_w = stock_idle_w()
    lowest_w = at_1v_w.min(axis=0)
    if len(lowest_w) != len(stock_w):
        stock_w = stock_w.sum() * lowest_w / lowest_w.sum()
    return np.minimum(stock_w, lowest_w), np.zeros(core_w.shape[2])


def _uncore(source: Source, caches: tuple[str, ...], cache_w: Floats) -> Uncore:
    """The L3's lowest power is static, and the rest is shared among its accesses."""
    uncore = chip.read_uncore(source.config)
    if not caches:
        return uncore
    static_w = float(np.nanmin(cache_w))
    energy_j = np.nansum((cache_w - static_w) * source.timeline.durations_s)
    accesses = sum(source.stats.total(f"L3.{kind}").sum() for kind in ("loads", "stores"))
    access_nj = 1e9 * energy_j / accesses / uncore.clock.levels_v[0] ** 2 if accesses else 0.0
    return replace(uncore, blocks=caches, access_nj=float(access_nj), static_w=(static_w,))


def _on_stand_in(source: Source, clock: Clock, cores: Cores, dynamic_w: Floats) -> chip.Chip:
    """Without the floorplan, each core's parts are summed into one block."""
    platform = plain.stand_in(source, clock)
    whole = replace(
        cores,
        blocks=platform.cores.blocks,
        idle_w=(sum(cores.idle_w),),
        static_w=tuple((sum(parts),) for parts in cores.static_w),
    )
    return chip.Chip(replace(platform, cores=whole), dynamic_w.sum(axis=2, keepdims=True))
