"""Programs made ready to run on one platform: prefix sums of their work, laid end to end."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cosim.arrays import Bools, Floats, Records
from cosim.platform import Platform
from cosim.workload import dram, lanes
from cosim.workload.program import Program

_PROGRAM = np.dtype(
    [("slices", "i8"), ("first_slice", "i8"), ("first_lane", "i8"), ("sizes", "i8")]
)
_SLICE = np.dtype([("stretch_end", "i8"), ("joint", "?"), ("serial_share", "f8")], align=True)


class Library(NamedTuple):
    """Every table has a row before each slice and one after the last."""

    programs: Records
    slices: Records
    sums: Floats  # a run of rows, called a lane, for each program, thread and cache size
    alive: Bools  # in the rows of `sums`
    bank_sums: Floats  # accesses to each bank, over two repeats: from row 2·first_slice on
    access_s: float
    wake_s: float
    service_s: float
    accesses_per_s: float
    cache_ways: int


def pack(programs: Sequence[Program], platform: Platform) -> Library:
    """Make programs ready to run on `platform`."""
    memory = platform.memory
    sums = [_lanes(program, platform) for program in programs]
    table = np.zeros(len(programs), _PROGRAM)
    table["slices"] = [program.slices for program in programs]
    table["sizes"] = [lane.shape[1] for lane in sums]
    table["first_slice"][1:] = np.cumsum(table["slices"][:-1] + 1)
    table["first_lane"][1:] = np.cumsum([lane[..., 0].size for lane in sums[:-1]])
    alive = [
        np.repeat(np.pad(program.alive.T, [(0, 0), (0, 1)], "edge"), lane.shape[1], axis=0)
        for program, lane in zip(programs, sums, strict=True)
    ]
    return Library(
        table,
        np.concatenate([_slice_table(program) for program in programs]),
        np.concatenate([lane.reshape(-1, lane.shape[-1]) for lane in sums]),
        np.concatenate(alive, axis=None),
        np.concatenate([_bank_sums(program, platform) for program in programs]),
        dram.access_s(memory),
        dram.wake_s(memory),
        dram.service_s(memory),
        dram.accesses_per_s(memory),
        int(platform.uncore.cache_ways),
    )


def missing_knobs(programs: Sequence[Program], platform: Platform) -> dict[str, str]:
    """The fields of a decision that these programs cannot answer, each with the reason."""
    missing = {}
    for program in programs:
        if lacks_miss_curve(program):
            missing["cache_ways"] = (
                f"'{program.name}' has no miss curve; fit it from runs with other cache sizes"
            )
        if program.bank_shares is None:
            missing["low_power"] = f"'{program.name}' was recorded without per-bank access counts"
    if not platform.uncore.cache_ways:
        missing["cache_ways"] = f"{platform.name} has no shared cache to divide"
    if not platform.memory.banks:
        missing["low_power"] = f"{platform.name} has no memory banks"
    return missing


def lacks_miss_curve(program: Program) -> bool:
    """A program that hardly leaves its own caches needs none: it runs alike at any size."""
    misses, instructions = (
        program.work[name].sum() for name in ("uncore_accesses", "instructions")
    )
    return len(program.cache_kib) == 1 and bool(misses > 1e-4 * instructions)


def prefix_sums(values: Floats, axis: int = 0) -> Floats:
    """Running totals along `axis`, from 0."""
    widths = [(int(dimension == axis), 0) for dimension in range(values.ndim)]
    return np.cumsum(np.pad(values, widths), axis)


def part_shares(platform: Platform) -> Floats:
    """Each part's share of a core's area, for power that was not recorded by part."""
    areas_m2 = platform.areas_m2[: platform.cores.parts]
    return np.asarray(areas_m2 / areas_m2.sum())


def _lanes(program: Program, platform: Platform) -> Floats:
    """(threads, cache sizes, slices + 1, columns)."""
    uncore, energy_j = platform.uncore, program.energy_j
    if energy_j.shape[2] != platform.cores.parts:
        energy_j = energy_j.sum(2, keepdims=True) * part_shares(platform)
    steps = lanes.STEPS_PER_WAY * uncore.cache_ways if len(program.cache_kib) > 1 else 0
    sizes_kib = uncore.cache_kib * np.arange(1, max(steps, 1) + 1) / max(steps, 1)
    work = np.stack([program.work_at(size_kib).T for size_kib in sizes_kib], axis=1)
    device_s = work["serial_misses"] * dram.access_s(platform.memory)
    on_core = work["compute_cycles"] + work["cache_cycles"] + work["miss_cycles"]
    amounts = np.empty((*work.shape, lanes.ENERGY_J + energy_j.shape[2]))
    for column, values in {
        lanes.CORE_CYCLES: on_core,
        lanes.UNCORE_CYCLES: work["uncore_cycles"] + work["directory_cycles"],
        lanes.SERIAL_MISSES: work["serial_misses"],
        lanes.QUEUED_MISSES: work["queued_misses"],
        lanes.FIXED_S: np.maximum(device_s + work["miss_s"], 0) + work["wait_s"],
        lanes.ACCESSES: work["accesses"],
        lanes.UNCORE_ACCESSES: work["uncore_accesses"],
        lanes.INSTRUCTIONS: work["instructions"],
        lanes.WAIT_S: work["wait_s"],
        lanes.COMPUTE_CYCLES: work["compute_cycles"],
        lanes.BRANCH_MISSES: work["branch_misses"],
        lanes.CACHE_CYCLES: work["cache_cycles"],
        lanes.SHARED_CYCLES: work["uncore_cycles"],
    }.items():
        amounts[..., column] = values
    cycles = amounts[..., [lanes.CORE_CYCLES, lanes.UNCORE_CYCLES]]
    top_ghz = platform.cores.clock.max_ghz, uncore.clock.max_ghz
    fastest_s = (cycles / top_ghz).sum(-1) * 1e-9 + amounts[..., lanes.FIXED_S] + 1e-12
    amounts[..., lanes.FASTEST_S] = fastest_s
    amounts[..., lanes.SQUARED_ACCESSES] = work["accesses"] ** 2 / fastest_s
    amounts[..., lanes.ENERGY_J :] = energy_j.swapaxes(0, 1)[:, None]
    return prefix_sums(amounts, axis=2)


def _slice_table(program: Program) -> Records:
    joint = program.sync["joint"]
    meets = np.append(program.sync["meet"] | joint, True)
    meets[1:] |= joint
    meetings = np.flatnonzero(meets)
    table = np.zeros(program.slices + 1, _SLICE)
    table["stretch_end"][:-1] = meetings[meetings.searchsorted(range(program.slices), "right")]
    table["joint"][:-1], table["serial_share"][:-1] = joint, program.sync["serial_share"]
    return table


def _bank_sums(program: Program, platform: Platform) -> Floats:
    banks, shares = platform.memory.banks, program.bank_shares
    if shares is None:
        shares = np.ones((program.slices, 1))
    if shares.shape[1] != banks:
        # Another memory takes the same pattern, stretched over its own banks.
        old_edges, new_edges = (np.linspace(0, 1, count + 1) for count in (shares.shape[1], banks))
        covered = np.clip((new_edges - old_edges[:-1, None]) * shares.shape[1], 0, 1)
        shares = shares @ np.diff(covered)
    # The extra access keeps the pattern of a slice without any.
    accesses = program.work_at(platform.uncore.cache_kib)["accesses"].sum(1, keepdims=True) + 1
    return np.pad(prefix_sums(np.tile(shares * accesses, (2, 1))), [(0, 1), (0, 0)])
