"""The power and temperatures that CoMeT logged, with their leakage and their stale rows."""

from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from cosim.arrays import Bools, Floats
from cosim.platform import Cores, Platform
from cosim.units import ZERO_C_K
from cosim_adapters.sniper import chip, thermal_files
from cosim_adapters.sniper.logs import Log
from cosim_adapters.sniper.source import Source


def read_chip(
    source: Source,
    platform: Platform,
    floorplans: Path | None,
    frequency_ghz: Floats,
    low_power: Bools,
    idle: Bools,
) -> chip.Chip:
    """Add the logged power and temperatures to `platform`. `idle` is by interval and core."""
    cores = platform.cores
    temperature_c = _temperatures(source, platform.bank_span.stop)
    start_k = None
    if temperature_c is not None:
        start_k = thermal_files.comet_start(source, floorplans, platform.stacks)
    heat = chip.Chip(platform, temperature_c=_widen(temperature_c, platform), start_k=start_k)
    if not (power := source.log("combined_power.trace")):
        return heat

    volts = cores.clock.volts(frequency_ghz)
    leakage_w = _leakage_w(platform, temperature_c, start_k, volts, low_power)
    dynamic_w, total_w = _dynamic_and_total_w(source, platform, power, leakage_w)
    core_w = dynamic_w[:, platform.core_span].reshape(-1, cores.count, cores.parts)
    return replace(
        heat,
        platform=replace(
            platform, cores=_with_idle_power(cores, core_w / volts[:, :, None] ** 2, idle)
        ),
        core_dynamic_w=core_w.copy(),
        logged_dynamic_w=_widen(dynamic_w, platform),
        logged_total_w=_widen(total_w, platform) if np.isfinite(total_w).any() else None,
    )


def _dynamic_and_total_w(
    source: Source, platform: Platform, power: Log, leakage_w: Floats
) -> tuple[Floats, Floats]:
    timeline, banks = source.timeline, platform.bank_span
    logged_w = timeline.pad(power.in_order(banks.stop))
    # No bank has been accessed by the first row, so anything there beyond refresh is leakage.
    if logged_w[0, banks].min() > platform.memory.refresh_w + 2e-3:
        source.corrections.append("the logged power already held leakage")
        dynamic_w = (logged_w - leakage_w).clip(0)
        dynamic_w[:, banks] = dynamic_w[:, banks].round(3)  # as CoMeT does
        if exact := source.log("full_power_core.trace"):
            dynamic_w[timeline.logged, platform.core_span] = exact.numbers()
        return dynamic_w, logged_w
    hotspot_ran = not np.isnan(leakage_w).all() or platform.cores.parts > 1
    if hotspot_ran and (total := source.log("combined_power_total.trace")):
        return logged_w, timeline.pad(total.in_order(banks.stop))
    return logged_w, logged_w + leakage_w


def _with_idle_power(cores: Cores, at_1v_w: Floats, idle: Bools) -> Cores:
    """A core that is not the stock one, or is split into parts, has its own idle power."""
    if len(resting_w := at_1v_w[idle & np.isfinite(at_1v_w).all(axis=2)]):
        idle_w = np.median(resting_w, axis=0)
    else:
        idle_w = np.fmin(cores.idle_w, np.fmin.reduce(at_1v_w, axis=(0, 1)))
    stock = np.allclose(idle_w, cores.idle_w, rtol=1e-3)
    return cores if stock else replace(cores, idle_w=tuple(idle_w.tolist()))


def _widen(trace: Floats | None, platform: Platform) -> Floats | None:
    """The combined traces have no columns for a logic die."""
    if trace is None:
        return None
    return np.pad(
        trace, ((0, 0), (0, len(platform.blocks) - trace.shape[1])), constant_values=np.nan
    )


def _temperatures(source: Source, width: int) -> Floats | None:
    """When HotSpot fails, CoMeT appends the last row that it finds, even another chip's."""
    if not (log := source.log("combined_temperature.trace")):
        return None
    texts = [row.strip() for row in log.rows.values()]
    own_width = len(texts[0].split())
    repeats = np.array([False, *(before == row for before, row in pairwise(texts))])
    if own_width != width and repeats[1:].all():
        stale = np.ones(len(texts), bool)
    else:
        values = log.in_order(width)
        stale = _stale_rows(source, repeats, width)
    if stale.all():
        source.corrections.append("the temperatures were one stale row")
        return None
    if stale.any():
        source.corrections.append(f"{stale.sum()} rows of temperatures were stale")
    return source.timeline.pad(np.where(stale[:, None], np.nan, values))


def _stale_rows(source: Source, repeats: Bools, width: int) -> Bools:
    """A settled chip repeats its row too, but not across a step in power."""
    if not repeats.any() or not (power := source.log("combined_power.trace")):
        return np.zeros_like(repeats)
    power_w = power.in_order(width)
    stepped = np.append(False, np.abs(np.diff(power_w, axis=0)).max(axis=1) > 0.25)
    spell = np.cumsum(~repeats)
    stale = np.isin(spell, spell[repeats & stepped])
    return stale & (repeats | stale.all())


def _leakage_w(
    platform: Platform,
    temperature_c: Floats | None,
    start_k: tuple[Floats, ...] | None,
    volts: Floats,
    low_power: Bools,
) -> Floats:
    """What CoMeT's HotSpot adds to cores and banks, from temperatures at each interval's start."""
    cores, memory = platform.cores, platform.memory
    if temperature_c is None or cores.parts > 1 or not cores.leakage or not memory.leakage:
        return np.full((len(volts), platform.bank_span.stop), np.nan)
    before_k = np.vstack([temperature_c[:1], temperature_c[:-1]]) + ZERO_C_K
    if start_k:
        sources_k = [
            k[list(stack.source_nodes)] for k, stack in zip(start_k, platform.stacks, strict=True)
        ]
        before_k[0] = np.concatenate(sources_k)[platform.source_indices[: before_k.shape[1]]]
    core_gain = np.floor(volts / cores.nominal_v * 10 + 0.5) / 10
    bank_gain = np.where(low_power, memory.low_power.leakage_factor, 1)
    return np.hstack(
        [
            cores.leakage(before_k[:, platform.core_span]) * core_gain,
            memory.leakage(before_k[:, platform.bank_span]) * bank_gain,
        ]
    )
