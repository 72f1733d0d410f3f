"""How fast running tasks get through their slices, and the activity that this causes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cosim.arrays import Floats, Ints, Records
from cosim.epoch.state import State
from cosim.errors import SettingError
from cosim.jit import tight_kernel
from cosim.platform import Platform
from cosim.workload.program import Program

_PROGRAM = np.dtype([("first_slice", "i8"), ("slices", "i8"), ("first_work", "i8")])


class Library(NamedTuple):
    """Programs laid end to end, with the constants that their timing depends on."""

    programs: Records
    work: Records  # slice by slice, thread by thread
    energy_j: Floats  # (rows of work, parts)
    bank_accesses: Floats  # (slices, banks)
    wake_s: float  # what low-power mode adds to an access


def pack(programs: Sequence[Program], platform: Platform, epoch_s: float) -> Library:
    """Make programs ready to run on `platform`."""
    memory, parts = platform.memory, platform.cores.parts
    accesses = []
    for program in programs:
        counts = program.bank_accesses
        counts = np.zeros((len(program.work), memory.banks)) if counts is None else counts
        if counts.shape[1] != memory.banks or program.energy_j.shape[2] != parts:
            raise SettingError(f"'{program.name}' was not recorded on a chip like {platform.name}")
        accesses.append(counts)
    table = np.zeros(len(programs), _PROGRAM)
    table["slices"] = [len(program.work) for program in programs]
    table["first_slice"][1:] = np.cumsum(table["slices"][:-1])
    table["first_work"][1:] = np.cumsum([program.work.size for program in programs[:-1]])
    energy_j = [program.energy_j.reshape(-1, parts) for program in programs]
    return Library(
        table,
        np.concatenate([program.work.ravel() for program in programs]),
        np.concatenate(energy_j, dtype=np.float32),
        np.concatenate(accesses, dtype=np.float32),
        wake_s=(memory.low_power.latency_ns - memory.latency_ns) * 1e-9,
    )


def missing_knobs(programs: Sequence[Program], platform: Platform) -> dict[str, str]:
    """The fields of a decision that these recordings cannot answer, each with the reason."""
    missing = {"cache_ways": "the workload has no miss curves"}
    if not platform.memory.banks or any(program.bank_accesses is None for program in programs):
        missing["low_power"] = "the recording has no per-bank access counts"
    return missing


@tight_kernel
def advance(
    library: Library, state: State, run: int, tasks: Records, places: Ints, until_s: float
) -> None:
    """Bring every running task of one run to `until_s`, or to its exit if that comes first.

    `places[task, thread]` is a core. A task that exits is left with no repeats and with its
    clock at the time of the exit.
    """
    for core in state.cores[run]:
        if core.thread == 0:
            _advance_task(library, state, run, tasks[core.task], places[core.task], until_s)


@tight_kernel
def _advance_task(
    library: Library, state: State, run: int, task: Records, place: Ints, until_s: float
) -> None:
    program, cores = library.programs[task.program], state.cores[run]
    uncore_cycle_s = 1e-9 / state.runs[run].uncore_ghz
    parts = library.energy_j.shape[1]
    while task.repeats_left > 0 and task.clock_s < until_s:
        accesses = library.bank_accesses[program.first_slice + task.slice]
        first = program.first_work + task.slice * task.threads
        extra_s = 0.0
        if state.runs[run].sleeping_banks > 0:
            total, asleep = np.float32(1e-30), np.float32(0)
            for bank in range(len(accesses)):
                total += accesses[bank]
                asleep += accesses[bank] * state.low_power[run, bank]
            extra_s = library.wake_s * asleep / total

        slice_s = 1e-12
        for thread in range(task.threads):
            work, core = library.work[first + thread], cores[place[thread]]
            busy_s = _busy_s(work, core, uncore_cycle_s, extra_s)
            slice_s = max(slice_s, busy_s + work.wait_s)
        share = min(1 - task.fraction, (until_s - task.clock_s) / slice_s)

        for thread in range(task.threads):
            work, core = library.work[first + thread], cores[place[thread]]
            core.instructions += share * work.instructions
            core.compute_s += share * work.compute_cycles * 1e-9 / core.frequency_ghz
            core.busy_s += share * _busy_s(work, core, uncore_cycle_s, extra_s)
            core.dram_s += share * (work.dram_s + work.serial_misses * extra_s)
            core.dram_accesses += share * work.accesses
            core.active = work.alive > 0
            for part in range(parts):
                energy_j = library.energy_j[first + thread, part]
                state.work_energy_j[run, place[thread] * parts + part] += share * energy_j
        for bank in range(len(accesses)):
            state.bank_accesses[run, bank] += np.float32(share) * accesses[bank]

        if share < 1 - task.fraction:
            task.fraction += share
            task.clock_s = until_s
            return
        task.clock_s += share * slice_s
        task.fraction = 0.0
        task.slice += 1
        if task.slice == program.slices:
            task.slice = 0
            task.repeats_left -= 1


@tight_kernel
def _busy_s(work: Records, core: Records, uncore_cycle_s: float, extra_s: float) -> float:
    on_core_s = (work.compute_cycles + work.cache_cycles) * 1e-9 / core.frequency_ghz
    dram_s = work.dram_s + work.serial_misses * extra_s
    return float(on_core_s + work.uncore_cycles * uncore_cycle_s + dram_s)
