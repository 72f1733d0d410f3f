"""The platforms that have names."""

from collections.abc import Callable
from dataclasses import replace
from math import prod
from typing import Literal, TypeAlias

from cosim.errors import SettingError, unknown_name
from cosim.platform import Clock, Cores, FixedBlock, Memory, Platform, Uncore, comet_clock
from cosim.thermal import layouts
from cosim.thermal.leakage import LOGIC_LEAKAGE
from cosim.thermal.stack import Block, Stack

MemoryKind: TypeAlias = Literal["3D", "2.5D", "3Dmem", "DDR"]

LOGIC_BLOCK_W = 0.272

_MEMORIES = {
    "3D": Memory(latency_ns=15.0),
    "2.5D": Memory(latency_ns=20.0),
    "3Dmem": Memory(latency_ns=29.0),
    # CoMeT picks a leakage curve by layer, and DDR's only layer gets that of a logic die.
    "DDR": Memory(
        channels=1,
        controllers=1,
        latency_ns=45.0,
        access_nj=30.0,
        refresh_w=5e-3 / 7.8,
        leakage=LOGIC_LEAKAGE,
    ),
}


def comet_platform(
    kind: MemoryKind,
    cores: tuple[int, ...] = (2, 2),
    banks: tuple[int, int, int] = (4, 4, 8),
    stacks: tuple[Stack, ...] | None = None,
) -> Platform:
    """A chip with CoMeT's constants and, unless `stacks` are given, its dimensions."""
    core_count = prod(cores)
    memory = replace(
        _MEMORIES[kind], blocks=tuple(f"B_{bank}" for bank in range(prod(banks))), grid=banks
    )
    if kind != "DDR" and core_count > 4:
        memory = replace(memory, channels=banks[0] * banks[1], controllers=banks[0] * banks[1])
    logic_blocks = banks[0] * banks[1] if kind in ("2.5D", "3Dmem") else 0
    return Platform(
        name=f"{kind.lower()}-{core_count}core",
        stacks=stacks or _stock_stacks(kind, cores, banks),
        cores=Cores(tuple((f"C_{core}",) for core in range(core_count)), comet_clock()),
        memory=memory,
        fixed=tuple(
            FixedBlock(f"LC_{block}", LOGIC_BLOCK_W, LOGIC_LEAKAGE) for block in range(logic_blocks)
        ),
    )


def _stock_stacks(
    kind: MemoryKind, cores: tuple[int, ...], banks: tuple[int, ...]
) -> tuple[Stack, ...]:
    if kind == "3D":
        return (layouts.cores_on_memory(cores, banks),)
    if kind == "2.5D":
        return (layouts.cores_beside_memory(cores, banks),)
    memory = layouts.flat_memory(banks) if kind == "DDR" else layouts.memory_on_logic(banks)
    return layouts.core_die(cores), memory


def _mlm_platform() -> Platform:
    """The MLM paper's clocks and shared cache. It gives no package, so that is 3Dmem's.

    Nor does it give power. The uncore idles like a core; the rest is McPAT's L3 and bus at 22 nm.
    """
    levels_ghz, levels_v = (2.0, 2.4, 2.7, 3.0, 3.2), (0.8, 0.9, 1.0, 1.1, 1.2)
    clock = Clock(levels_ghz, levels_v, start_ghz=3.2, switch_s=2000 / 3.2e9)
    base = comet_platform("3Dmem")
    uncore = Uncore(
        clock,
        blocks=("UNCORE",),
        idle_w=base.cores.idle_w[0],
        access_nj=2.9,
        static_w=tuple(round(0.237 * volts / 1.2, 3) for volts in levels_v),
        cache_kib=1024.0,
        cache_ways=16,
    )
    stacks = (_with_strip(base.stacks[0], "UNCORE", 1e-3), *base.stacks[1:])
    return replace(base, stacks=stacks, cores=replace(base.cores, clock=clock), uncore=uncore)


def _with_strip(die: Stack, name: str, height_m: float) -> Stack:
    """`die` with one more block along its top edge."""
    blocks = die.layers[0].blocks
    width_m, top_m = max(block.right_m for block in blocks), max(block.top_m for block in blocks)
    strip = Block(name, 0.0, top_m, width_m, height_m)
    layers = (replace(layer, blocks=(*layer.blocks, strip)) for layer in die.layers)
    return replace(die, layers=tuple(layers))


PLATFORMS: dict[str, tuple[str, Callable[[], Platform]]] = {
    "3d-4core": ("4 cores under 8 layers of 16 banks", lambda: comet_platform("3D")),
    "3d-16core": ("16 cores under 8 layers of 16 banks", lambda: comet_platform("3D", (4, 4))),
    "2.5d": ("4 cores beside 8 layers of 16 banks", lambda: comet_platform("2.5D")),
    "3dmem": ("4 cores, and 8 layers of 16 banks off chip", lambda: comet_platform("3Dmem")),
    "ddr": ("4 cores, and 16 banks off chip", lambda: comet_platform("DDR", banks=(4, 4, 1))),
    "mlm-4core": ("4 cores with an uncore clock and a shared cache of 16 ways", _mlm_platform),
}


def named_platform(name: str) -> Platform:
    if name.lower() not in PLATFORMS:
        raise SettingError(unknown_name("platform", name, PLATFORMS))
    _, build = PLATFORMS[name.lower()]
    return replace(build(), name=name.lower())
