"""CoMeT's chips on all four memory types."""

from dataclasses import replace
from math import prod
from pathlib import Path, PurePosixPath
from typing import cast, get_args

from cosim.arrays import Floats
from cosim.errors import InputError
from cosim.platform import LOW_POWER_COSTS, LowPowerCosts, Memory, Platform
from cosim.platforms import MemoryKind, comet_platform
from cosim.thermal import layouts
from cosim.thermal.stack import Layer, Stack
from cosim_adapters.sniper import chip, thermal_files
from cosim_adapters.sniper.config import Config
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
