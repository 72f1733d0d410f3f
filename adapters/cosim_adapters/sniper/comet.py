"""CoMeT's chips on all four memory types, with the power and temperatures that it logged."""

from dataclasses import replace
from itertools import pairwise
from math import prod
from pathlib import Path, PurePosixPath
from typing import cast, get_args

import numpy as np

from cosim.arrays import Bools, Floats
from cosim.errors import InputError
from cosim.platform import LOW_POWER_COSTS, Cores, LowPowerCosts, Memory, Platform
from cosim.platforms import MemoryKind, comet_platform
from cosim.thermal import layouts
from cosim.thermal.stack import Layer, Stack
from cosim.units import ZERO_C_K
from cosim_adapters.sniper import chip, thermal_files
from cosim_adapters.sniper.config import Config
from cosim_adapters.sniper.logs import Log, parse_rows
from cosim_adapters.sniper.source import Source

_STOCK = {  # CoMeT's floorplan folders that `comet_platform` generates: kind, cores, banks
    "3D": ("3D", (2, 2, 1), (4, 4, 8)),
    "3D_16core": ("3D", (4, 4, 1), (4, 4, 8)),
    "3D_8core_2L": ("3D", (2, 2, 2), (4, 4, 8)),
    "2_5D": ("2.5D", (2, 2, 1), (4, 4, 8)),
    "2_5D_16core": ("2.5D", (4, 4, 1), (4, 4, 8)),
    "3Dmem": ("3Dmem", (2, 2, 1), (4, 4, 8)),
    "3Dmem_16core": ("3Dmem", (4, 4, 1), (4, 4, 8)),
    "3Dmem_8core_2L": ("3Dmem", (2, 2, 2), (4, 4, 8)),
    "3Dmem_1core_1ch": ("3Dmem", (1, 1, 1), (1, 1, 8)),
    "DDR": ("DDR", (2, 2, 1), (4, 4, 1)),
    "DDR_16core": ("DDR", (4, 4, 1), (4, 4, 1)),
}
_NODE_SCALES = {14: (0.89, 0.64), 10: (0.81, 0.39), 8: (0.74, 0.24)}  # of volts and capacitance


def read_platform(source: Source, floorplans: Path | None, frequency_ghz: Floats) -> Platform:
    config = source.config
    kind = config.text("memory/type_of_stack")
    if kind not in get_args(MemoryKind):
        raise config.error("memory/type_of_stack", f"must be one of {get_args(MemoryKind)}")
    cores, banks = (
        (
            config.count(f"memory/{what}_in_x"),
            config.count(f"memory/{what}_in_y"),
            config.count(f"memory/{what}_in_z"),
        )
        for what in ("cores", "banks")
    )
    for key, counts in (("general/total_cores", cores), ("memory/num_banks", banks)):
        if config.count(key) != prod(counts):
            raise config.error(key, f"does not match the layout of {'×'.join(map(str, counts))}")

    stacks = thermal_files.comet_stacks(source, floorplans)
    name = PurePosixPath(config.text("hotspot/floorplan_folder")).name
    header = source.log("full_power_core.trace")
    blocks = chip.core_blocks(header.names, source.cores, header.path) if header else None
    if not stacks and (_STOCK.get(name) != (kind, cores, banks) or (blocks and len(blocks[0]) > 1)):
        raise InputError(
            f"the run used the floorplans '{name}', which are not a stock stack of CoMeT and are "
            "not saved with results; name their folder with --floorplans",
            source.folder,
        )
    base = comet_platform(cast(MemoryKind, kind), cores, banks)
    parts = len(blocks[0]) if blocks else 1

    volts_scale, capacitance_scale = _NODE_SCALES.get(config.count("power/technology_node"), (1, 1))
    levels_ghz = chip.frequency_levels(config, "perf_model/core", frequency_ghz)
    top_ghz = config.positive("perf_model/core/max_frequency", 4.0)
    levels_v = chip.table_volts(config, levels_ghz, top_ghz) * volts_scale
    logic_w = config.number("memory/logic_core_power")
    return replace(
        base,
        stacks=stacks or _as_shipped(name, base.stacks),
        cores=replace(
            base.cores,
            blocks=blocks or base.cores.blocks,
            clock=chip.make_clock(source, levels_ghz, levels_v, frequency_ghz),
            idle_w=(base.cores.idle_w[0] * capacitance_scale / parts,) * parts,
            nominal_v=base.cores.nominal_v * volts_scale,
        ),
        memory=_memory(config, chip.memory_timing(source, base.memory)),
        uncore=chip.read_uncore(config),
        fixed=tuple(replace(block, power_w=logic_w) for block in base.fixed),
    )


def _as_shipped(name: str, stacks: tuple[Stack, ...]) -> tuple[Stack, ...]:
    """Three stock folders depart from the rules by which the others are generated."""
    first, *rest = stacks
    if name == "3Dmem_16core":
        sink = replace(first.package.sink, side_m=0.032504)
        first = replace(first, package=replace(first.package, sink=sink))
    elif name == "3Dmem_1core_1ch":
        first = layouts.core_die((1, 1), core_m=(2.876e-3, 2.876e-3))
    elif name == "2_5D_16core":
        filler = replace(layouts.FILLER, conductivity_w_mk=8.0)

        def refilled(layer: Layer) -> Layer:
            blocks = (replace(b, material=filler if b.material else None) for b in layer.blocks)
            return replace(layer, blocks=tuple(blocks))

        first = replace(first, layers=tuple(map(refilled, first.layers)))
    return (first, *rest)


def _memory(config: Config, memory: Memory) -> Memory:
    if chip.uses_cacti(config):
        energies = ("final_read_energy", "final_write_energy", "final_energy_per_refresh")
        keys = [f"perf_model/dram/cacti/{name}" for name in energies]
    else:
        keys = [f"memory/energy_per_{kind}_access" for kind in ("read", "write", "refresh")]
    read_nj, write_nj, refresh_nj = map(config.number, keys)
    commands = config.count("memory/no_refesh_commands_in_t_refw")  # sic
    rows = config.count("memory/bank_size") // 8 // commands

    stock = LOW_POWER_COSTS["comet"]
    costs = (
        config.positive("perf_model/dram/latency_lowpower", stock.latency_ns),
        config.number("perf_model/dram/lowpower/lpm_dynamic_power", stock.dynamic_factor),
        config.number("perf_model/dram/lowpower/lpm_leakage_power", stock.leakage_factor),
    )
    named = (
        known for known in LOW_POWER_COSTS.values() if known == LowPowerCosts(known.name, *costs)
    )
    return replace(
        memory,
        channels=config.count("memory/num_channels"),
        access_nj=(read_nj + write_nj) / 2,  # the bank counts do not tell the two apart
        refresh_w=rows * refresh_nj / 1e3 / config.positive("memory/t_refi"),
        low_power=next(named, LowPowerCosts("sim.cfg", *costs)),
    )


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
    logged_w = timeline.pad(power.numbers(banks.stop))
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
        return logged_w, timeline.pad(total.numbers(banks.stop))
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
        values = parse_rows(log.rows, width, log.path)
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
    power_w = power.numbers(width)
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
