"""From an epoch's activity and temperatures to the power of every block."""

from typing import NamedTuple

import numpy as np

from cosim.arrays import Floats, Records
from cosim.epoch.state import (
    BANK_DYNAMIC,
    BANK_LEAKAGE,
    BANK_REFRESH,
    CORE_DYNAMIC,
    CORE_LEAKAGE,
    OTHER,
    State,
)
from cosim.jit import tight_kernel
from cosim.platform import Platform
from cosim.units import ZERO_C_K

# Leakage curves are tabulated over this range; interpolation is then within 20 µW of them.
_COLDEST_C, _HOTTEST_C, _STEP_K = -200.0, 312.0, 0.125
_POINTS = round((_HOTTEST_C - _COLDEST_C) / _STEP_K) + 1

_BLOCK = np.dtype([("curve", "i8"), ("share", "f8"), ("fixed_w", "f8")])
_CORE_LEVEL = np.dtype([("volts", "f8"), ("leakage_factor", "f8")])
_UNCORE_LEVEL = np.dtype([("volts", "f8"), ("static_w", "f8")])


class PowerModel(NamedTuple):
    """A platform's power constants as arrays."""

    blocks: Records  # its leakage curve, its share of its core or the uncore, its fixed power
    leakage_w: Floats  # (curves, temperatures)
    core_levels: Records
    core_idle_w: Floats  # (parts,)
    core_static_w: Floats  # (levels, parts)
    uncore_levels: Records
    uncore_idle_w: float
    uncore_access_j: float
    bank_access_j: float
    low_power_dynamic: float
    low_power_leakage: float
    # CoMeT's faults: McPAT spreads each core's work over the cycles of the fastest core, and the
    # banks' accesses are charged an epoch late.
    as_comet: bool

    @classmethod
    def of(cls, platform: Platform, match: str | None = None) -> "PowerModel":
        cores, memory, uncore = platform.cores, platform.memory, platform.uncore
        curves = [
            *[cores.leakage] * platform.core_span.stop,
            *[memory.leakage] * memory.banks,
            *[None] * len(uncore.blocks),
            *[block.leakage for block in platform.fixed],
        ]
        distinct = list(dict.fromkeys(curves))
        kelvin = np.linspace(_COLDEST_C, _HOTTEST_C, _POINTS) + ZERO_C_K
        leakage_w = [curve(kelvin) if curve else np.zeros(_POINTS) for curve in distinct]

        blocks = np.zeros(len(curves), _BLOCK)
        blocks["curve"] = [distinct.index(curve) for curve in curves]
        part_m2 = platform.areas_m2[platform.core_span].reshape(cores.count, cores.parts)
        blocks["share"][platform.core_span] = (part_m2 / part_m2.sum(1, keepdims=True)).ravel()
        uncore_m2 = platform.areas_m2[platform.uncore_span]
        blocks["share"][platform.uncore_span] = uncore_m2 / uncore_m2.sum()
        blocks["fixed_w"][platform.bank_span] = memory.refresh_w
        blocks["fixed_w"][platform.uncore_span.stop :] = [block.power_w for block in platform.fixed]

        core_levels = np.zeros(len(cores.clock.levels_v), _CORE_LEVEL)
        core_levels["volts"] = cores.clock.levels_v
        factor = core_levels["volts"] / cores.nominal_v
        # CoMeT hands the factor to HotSpot with one decimal.
        core_levels["leakage_factor"] = np.round(factor, 1) if match == "comet" else factor
        uncore_levels = np.zeros(len(uncore.clock.levels_v), _UNCORE_LEVEL)
        uncore_levels["volts"] = uncore.clock.levels_v
        uncore_levels["static_w"] = uncore.static_w or 0
        return cls(
            blocks,
            np.array(leakage_w, np.float32),
            core_levels,
            np.array(cores.idle_w, float),
            np.array(cores.static_w or np.zeros((len(core_levels), cores.parts)), float),
            uncore_levels,
            float(uncore.idle_w),
            uncore.access_nj * 1e-9,
            memory.access_nj * 1e-9,
            float(memory.low_power.dynamic_factor),
            float(memory.low_power.leakage_factor),
            match == "comet",
        )


@tight_kernel
def dissipate(model: PowerModel, state: State, epoch_s: float) -> None:
    """Mean power over the epoch, with leakage at the temperatures of its start.

    A run that ends within an epoch is charged only until then.
    """
    for index in range(len(state.runs)):
        run = state.runs[index]
        if run.done:
            continue
        on = run.span_s / epoch_s
        _dissipate_cores(model, state, index, on, 1 / epoch_s)
        _dissipate_banks(model, state, index, on, 1 / epoch_s)
        _dissipate_others(model, state, index, on, 1 / epoch_s)
        run.power_w = 0.0
        for kind in range(OTHER + 1):
            run.power_w += run.power_split_w[kind]


@tight_kernel
def leakage_w(table_w: Floats, temperature_c: float) -> np.float32:
    """One row of `PowerModel.leakage_w`, interpolated."""
    place = (np.float32(temperature_c) - np.float32(_COLDEST_C)) * np.float32(1 / _STEP_K)
    point = np.uint32(min(max(np.int32(place), np.int32(0)), np.int32(_POINTS - 2)))
    low_w = table_w[point]
    return np.float32(low_w + (place - np.float32(point)) * (table_w[point + np.uint32(1)] - low_w))


@tight_kernel
def _dissipate_cores(model: PowerModel, state: State, index: int, on: float, per_s: float) -> None:
    split_w, parts = state.runs[index].power_split_w, len(model.core_idle_w)
    split_w[CORE_DYNAMIC] = split_w[CORE_LEAKAGE] = 0.0
    fastest_ghz = 0.0
    for core in state.cores[index]:
        fastest_ghz = max(fastest_ghz, core.frequency_ghz)
    for number in range(state.cores.shape[1]):
        core = state.cores[index, number]
        level = model.core_levels[core.level]
        work_per_s = per_s * core.frequency_ghz / fastest_ghz if model.as_comet else per_s
        core.dynamic_w = core.power_w = 0.0
        for part in range(parts):
            block = number * parts + part
            idle_w = on * model.core_idle_w[part]
            dynamic_w = level.volts**2 * (idle_w + state.work_energy_j[index, block] * work_per_s)
            curve_w = model.leakage_w[model.blocks[block].curve]
            leak_w = leakage_w(curve_w, state.temperature_c[index, block]) * level.leakage_factor
            static_w = model.core_static_w[core.level, part] + leak_w * model.blocks[block].share
            state.dynamic_w[index, block] = dynamic_w
            state.power_w[index, block] = dynamic_w + on * static_w
            core.dynamic_w += dynamic_w
            core.power_w += dynamic_w + on * static_w
        split_w[CORE_DYNAMIC] += core.dynamic_w
        split_w[CORE_LEAKAGE] += core.power_w - core.dynamic_w


@tight_kernel
def _dissipate_banks(model: PowerModel, state: State, index: int, on: float, per_s: float) -> None:
    first, banks = state.work_energy_j.shape[1], state.low_power.shape[1]
    if banks == 0:
        return
    # Single precision throughout, so that the loops handle eight banks at a time.
    single = np.float32
    refresh_w = single(on * model.blocks[first].fixed_w)
    awake_w = single(model.bank_access_j * per_s)
    asleep_w = single(awake_w * model.low_power_dynamic)
    awake_leak, asleep_leak = single(on), single(on * model.low_power_leakage)
    curve_w = model.leakage_w[model.blocks[first].curve]
    dynamic_w, power_w = state.dynamic_w[index, first:], state.power_w[index, first:]
    temperature_c, late_w = state.temperature_c[index, first:], state.late_access_w[index]
    for bank in range(banks):
        power_w[bank] = leakage_w(curve_w, temperature_c[bank])
    access_sum_w = leak_sum_w = single(0)
    for bank in range(banks):
        asleep = state.low_power[index, bank]
        access_w = state.bank_accesses[index, bank] * (asleep_w if asleep else awake_w)
        if model.as_comet:
            access_w, late_w[bank] = late_w[bank], access_w
        leak_w = power_w[bank] * (asleep_leak if asleep else awake_leak)
        dynamic_w[bank] = access_w + refresh_w
        power_w[bank] = access_w + refresh_w + leak_w
        access_sum_w += access_w
        leak_sum_w += leak_w
    split_w = state.runs[index].power_split_w
    split_w[BANK_DYNAMIC], split_w[BANK_LEAKAGE] = access_sum_w, leak_sum_w
    split_w[BANK_REFRESH] = banks * refresh_w


@tight_kernel
def _dissipate_others(model: PowerModel, state: State, index: int, on: float, per_s: float) -> None:
    run = state.runs[index]
    level, accesses = model.uncore_levels[run.uncore_level], 0.0
    for core in state.cores[index]:
        accesses += core.uncore_accesses
    idle_w = on * model.uncore_idle_w
    uncore_w = level.volts**2 * (idle_w + model.uncore_access_j * accesses * per_s)
    run.power_split_w[OTHER] = 0.0
    for number in range(state.work_energy_j.shape[1] + state.low_power.shape[1], len(model.blocks)):
        block = model.blocks[number]
        dynamic_w = block.share * uncore_w + on * block.fixed_w
        leak_w = leakage_w(model.leakage_w[block.curve], state.temperature_c[index, number])
        power_w = dynamic_w + on * (block.share * level.static_w + leak_w)
        state.dynamic_w[index, number], state.power_w[index, number] = dynamic_w, power_w
        run.power_split_w[OTHER] += power_w
