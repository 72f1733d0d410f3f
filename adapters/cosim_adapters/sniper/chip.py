"""What the three tools' chips have in common: clocks, caches, DRAM timing and McPAT's power."""

import re
from dataclasses import dataclass, replace
from math import isqrt
from pathlib import Path

import numpy as np

from cosim.arrays import Floats
from cosim.errors import InputError
from cosim.platform import LEVEL_SLACK_GHZ, Clock, Memory, Platform, Uncore
from cosim_adapters.files import require_at_most
from cosim_adapters.sniper.config import LEAST, Config
from cosim_adapters.sniper.source import Source

_MAX_LEVELS = 10_000
_CORE_BLOCK = re.compile(r"(?:C_|Core)(\d+)(?:[-_].+)?", re.IGNORECASE)
_VOLTS_AT_45_NM = {0.0: 0.8, 1.0: 0.9, 1.5: 1.0, 1.8: 1.1, 2.0: 1.2}  # from that many GHz


@dataclass(frozen=True, eq=False)
class Chip:
    """A run's platform with its power and heat. The fields are those of a `Recording`."""

    platform: Platform
    core_dynamic_w: Floats | None = None
    logged_dynamic_w: Floats | None = None
    logged_total_w: Floats | None = None
    temperature_c: Floats | None = None
    start_k: tuple[Floats, ...] | None = None


def core_blocks(names: tuple[str, ...], cores: int, path: Path) -> tuple[tuple[str, ...], ...]:
    """A log's columns by core: `C_0`, `C_0_FPU` or the older `Core0-TP`."""
    blocks: list[list[str]] = [[] for _ in range(cores)]
    for name in names:
        if (found := _CORE_BLOCK.fullmatch(name)) and int(found[1]) < cores:
            blocks[int(found[1])].append(name)
    if not blocks[0] or any(len(parts) != len(blocks[0]) for parts in blocks):
        raise InputError(f"expected the same columns for each of {cores} cores", path, 1)
    return tuple(map(tuple, blocks))


def near_square(count: int) -> tuple[int, int]:
    rows = next(rows for rows in range(isqrt(count), 0, -1) if count % rows == 0)
    return count // rows, rows


def frequency_levels(
    config: Config, section: str, used_ghz: Floats, top_ghz: float = 4.0
) -> Floats:
    """The configured steps, continued until they span every frequency that the run used."""
    low_ghz = config.positive(f"{section}/min_frequency", 1.0)
    high_ghz = config.positive(f"{section}/max_frequency", top_ghz)
    step_ghz = config.positive(f"{section}/frequency_step_size", 0.1)
    first_ghz, last_ghz = min(low_ghz, used_ghz.min()), max(high_ghz, used_ghz.max())
    below = int((low_ghz - first_ghz + LEVEL_SLACK_GHZ) / step_ghz)
    above = int((last_ghz - low_ghz + LEVEL_SLACK_GHZ) / step_ghz)
    require_at_most(below + above, _MAX_LEVELS, "frequency steps", config.path)
    steps_ghz = (low_ghz + step_ghz * np.arange(-below, above + 1)).clip(first_ghz, last_ghz)
    return np.array(sorted(set(np.append(steps_ghz, [first_ghz, last_ghz]).round(6))))


def table_volts(config: Config, levels_ghz: Floats, top_ghz: float) -> Floats:
    """The tools' own voltage tables."""
    if config.positive("power/technology_node", 22) <= 22:
        return np.interp(levels_ghz, [0, top_ghz], [0.6, 1.4])
    reached = np.searchsorted(list(_VOLTS_AT_45_NM), levels_ghz + LEVEL_SLACK_GHZ) - 1
    return np.take(list(_VOLTS_AT_45_NM.values()), reached)


def make_clock(
    source: Source, levels_ghz: Floats, levels_v: Floats, frequency_ghz: Floats
) -> Clock:
    """Where a fork logged other voltages than the stock table's, the log wins."""
    config = source.config
    clock = Clock(
        tuple(levels_ghz.tolist()),
        tuple(levels_v.round(6).tolist()),
        start_ghz=float(config.per_core("perf_model/core/frequency", source.cores).max()),
        switch_s=config.number("dvfs/transition_latency", 0) * 1e-9,
    )
    if log := source.log("PeriodicVdd.log"):
        used_ghz, logged_v = frequency_ghz[source.timeline.logged], log.in_order(source.cores)
        if logged_v.min() > LEAST and np.abs(clock.volts(used_ghz) - logged_v).max() > 2e-3:
            seen, first = np.unique(clock.level(used_ghz), return_index=True)
            gain = np.interp(levels_ghz, levels_ghz[seen], logged_v.flat[first] / levels_v[seen])
            clock = replace(clock, levels_v=tuple((gain * levels_v).round(6).tolist()))
    return clock


def memory_timing(source: Source, memory: Memory) -> Memory:
    config = source.config
    controllers = int(config.number("perf_model/dram/num_controllers", -1))
    if controllers <= 0:  # then there is one for every so many cores
        apart = int(config.number("perf_model/dram/controllers_interleaving", 0)) or source.cores
        controllers = -(-source.cores // apart)
    latency = "cacti/final_latency" if uses_cacti(config) else "latency"
    return replace(
        memory,
        controllers=controllers,
        controller_gb_per_s=config.positive("perf_model/dram/per_controller_bandwidth"),
        latency_ns=config.positive(f"perf_model/dram/{latency}"),
    )


def uses_cacti(config: Config) -> bool:
    return config.flag("perf_model/dram/cacti/enable_cacti")


def read_uncore(config: Config) -> Uncore:
    """The scalar `frequency` is the uncore's; a described cache counts only within `levels`."""
    uncore_ghz = config.positive("perf_model/core/frequency")
    level = config.count("perf_model/cache/levels")
    cache = f"perf_model/l{level}_{'dcache' if level == 1 else 'cache'}"
    if config.flag("perf_model/nuca/enabled"):
        cache = "perf_model/nuca"
    clock = replace(Uncore().clock, levels_ghz=(uncore_ghz,), start_ghz=uncore_ghz)
    return Uncore(clock, cache_kib=config.positive(f"{cache}/cache_size"))


def with_own_clocks(
    source: Source, chip: Chip, frequency_ghz: Floats, on_core0_clock: bool
) -> Chip:
    """Correct the cores' power above idle for the cycles that McPAT was told.

    McPAT divides a core's energy by cycles/f. It is given the fastest core's count of cycles for
    all cores, or in older CoMeT core 0's, so the power is off by the ratio of the two clocks.
    """
    if chip.core_dynamic_w is None:
        return chip
    cores = chip.platform.cores
    idle_w = cores.clock.volts(frequency_ghz)[:, :, None] ** 2 * cores.idle_w
    work_w = (chip.core_dynamic_w - idle_w).clip(0)
    told_ghz = frequency_ghz[:, :1] if on_core0_clock else frequency_ghz.max(axis=1, keepdims=True)
    corrected_w = work_w * (told_ghz / frequency_ghz)[:, :, None]
    if np.nansum(np.abs(corrected_w - work_w)) > 5e-3 * np.nansum(work_w):
        whose = "core 0's" if on_core0_clock else "the fastest core's"
        source.corrections.append(f"McPAT's power was computed with {whose} cycles")
    return replace(chip, core_dynamic_w=idle_w + corrected_w)
