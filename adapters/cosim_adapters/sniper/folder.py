"""A result folder of Sniper, HotSniper or CoMeT as a `Recording`."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from cosim.arrays import Floats
from cosim.recording import Decisions, Recording
from cosim_adapters.files import blamed
from cosim_adapters.sniper import banks, comet, comet_logs, hotsniper, plain
from cosim_adapters.sniper.activity import (
    COMPUTE,
    DRAM,
    PRIVATE,
    SHARED,
    read_activity,
    read_counters,
)
from cosim_adapters.sniper.chip import Chip, with_own_clocks
from cosim_adapters.sniper.frequencies import read_frequencies
from cosim_adapters.sniper.placement import Home, read_placement, stray_homes
from cosim_adapters.sniper.source import Source


def read_recording(
    folder: Path, floorplans: Path | None = None, *, as_logged: bool = False
) -> Recording:
    """Read a run, correct its simulator's known faults, and say in one line which they were.

    `floorplans` is the folder of HotSpot files that the run used, where they are not stock ones.
    With `as_logged`, power keeps the values and labels that the simulator gave to HotSpot: wrong,
    but the ones that reproduce its temperatures.
    """
    with blamed(Path(folder)):
        return _recording(Source(Path(folder)), floorplans, as_logged)


def _recording(source: Source, floorplans: Path | None, as_logged: bool) -> Recording:
    timeline = source.timeline
    frequency_ghz = read_frequencies(source)
    placement = read_placement(source)
    activity = read_activity(source, frequency_ghz, placement.occupied_s)
    homes = stray_homes(source, placement, activity)

    idle = activity.instructions == 0
    low_power, accesses = np.zeros((timeline.count, 0), bool), None
    if source.tool == "comet":
        platform = comet.read_platform(source, floorplans, frequency_ghz)
        low_power = banks.read_low_power(source, platform.memory.banks)
        chip = comet_logs.read_chip(source, platform, floorplans, frequency_ghz, low_power, idle)
        bank_w = (
            None if chip.logged_dynamic_w is None else chip.logged_dynamic_w[:, platform.bank_span]
        )
        stalls_s = activity.stack_s[DRAM].sum(axis=1)
        accesses = banks.read_accesses(source, platform.memory, bank_w, low_power, stalls_s)
    elif source.tool == "hotsniper":
        chip = hotsniper.read_chip(source, floorplans, frequency_ghz, idle, as_logged)
    else:
        chip = plain.read_chip(source, frequency_ghz)
    if not as_logged:
        chip = with_own_clocks(source, chip, frequency_ghz, activity.on_core0_clock)
        chip = _with_power_rehomed(chip, frequency_ghz, homes)

    if source.corrections:
        logging.getLogger("cosim").info(
            "%s: corrected on reading: %s", source.name, "; ".join(source.corrections)
        )
    stack_s = activity.stack_s
    return Recording(
        name=source.name,
        tool=source.tool,
        epoch_s=timeline.epoch_s,
        tasks=placement.tasks,
        decisions=Decisions(
            timeline.edges_s,
            frequency_ghz,
            low_power,
            placement.task,
            placement.thread,
            uncore_ghz=chip.platform.uncore.clock.start_ghz,
        ),
        instructions=_rehomed(activity.instructions, homes),
        compute_s=_rehomed(stack_s[COMPUTE], homes),
        private_cache_s=_rehomed(stack_s[PRIVATE], homes),
        shared_cache_s=_rehomed(stack_s[SHARED], homes),
        dram_s=_rehomed(stack_s[DRAM], homes),
        bank_accesses=accesses,
        counters=read_counters(source),
        totals={counter: source.stats.total(counter) for counter in source.stats.counters},
        corrections=tuple(source.corrections),
        **vars(chip),
    )


def _rehomed(values: Floats, homes: list[Home]) -> Floats:
    for row, core, home_row, home_core in homes:
        values[home_row, home_core] += values[row, core]
        values[row, core] = 0
    return values


def _with_power_rehomed(chip: Chip, frequency_ghz: Floats, homes: list[Home]) -> Chip:
    """Power above idle follows the work that moved to another core within its interval."""
    if chip.core_dynamic_w is None or not (homes := [h for h in homes if h.row == h.home_row]):
        return chip
    cores = chip.platform.cores
    gain = cores.clock.volts(frequency_ghz)[:, :, None] ** 2
    work_w = _rehomed(chip.core_dynamic_w / gain - cores.idle_w, homes)
    return replace(chip, core_dynamic_w=(work_w + cores.idle_w) * gain)
