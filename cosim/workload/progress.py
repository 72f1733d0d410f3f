"""How far running tasks get in a step, and the activity that this causes.

Tasks meet in Q, the wait at the memory controllers. They are tried at its last value, and again
until it agrees with the traffic that they cause.
"""

import numpy as np

from cosim.arrays import Bools, Floats, Ints, Records
from cosim.epoch.state import State
from cosim.jit import tight_kernel
from cosim.workload.dram import bunching, exposure, pause_variance, refill_s, settled_queue_s
from cosim.workload.lanes import (
    ACCESSES,
    ENERGY_J,
    FASTEST_S,
    QUEUED_MISSES,
    ROUNDING_S,
    SERIAL_MISSES,
    SQUARED_ACCESSES,
    STEPS_PER_WAY,
    UNCORE_ACCESSES,
    UNCORE_CYCLES,
    Rates,
    amount,
    count_activity,
    run_freely,
    span_of,
    time_s,
)
from cosim.workload.library import Library

_TOLERANCE = 2e-3  # of a thread's pace, at which Q counts as settled
_MAX_TRIALS = 8


@tight_kernel
def advance(
    library: Library, state: State, index: int, tasks: Records, places: Ints, until_s: float
) -> None:
    """Bring every running task of one run to `until_s`, or to its exit if that comes first.

    `places[task, thread]` is a core. A task that exits is left with no repeats and with its
    clock at the time of the exit.
    """
    run, cores = state.runs[index], state.cores[index]
    _choose_lanes(library, cores, tasks)
    for core in cores:
        if core.thread == 0:
            task = tasks[core.task]
            task.wake_s = 0.0
            if run.sleeping_banks > 0:
                task.wake_s = library.wake_s * _share_asleep(library, task, state.low_power[index])
    for core in cores:
        if core.moved and core.task >= 0:
            task = tasks[core.task]
            whole = library.sums[core.lane + library.programs[task.program].slices]
            stall_s = whole[UNCORE_CYCLES] * 1e-9 / run.uncore_ghz
            stall_s += whole[SERIAL_MISSES] * (library.access_s + task.wake_s)
            core.stall_s += refill_s(stall_s, whole[UNCORE_ACCESSES])
        core.moved = False

    for trial in range(1, _MAX_TRIALS + 1):
        longest_s = 1e-30
        for core in cores:
            if core.thread == 0 and tasks[core.task].clock_s < until_s:
                task = tasks[core.task]
                _try_task(library, run, task, cores, places[core.task], until_s - task.clock_s)
                longest_s = max(longest_s, task.used_s)
        queue_s, traffic = _answer_of_queue(library, run, cores, tasks, until_s, 1 / longest_s)
        error = 0.0
        for core in cores:
            wait_s = queue_s * exposure(core.accesses_per_s / traffic)
            error = max(error, abs(wait_s - run.queue_s * core.exposure) * core.lateness)
        if error < _TOLERANCE or trial == _MAX_TRIALS:
            break
        run.queue_s = queue_s
        for core in cores:
            core.exposure = exposure(core.accesses_per_s / traffic)

    for core in cores:
        if core.thread == 0 and tasks[core.task].clock_s < until_s:
            _commit(library, state, index, tasks[core.task], places[core.task], until_s)


@tight_kernel
def _answer_of_queue(
    library: Library, run: Records, cores: Records, tasks: Records, until_s: float, per_s: float
) -> tuple[float, float]:
    """The Q that the last trial calls for, and the trial's accesses per second."""
    sums, traffic, variance, relief = library.sums, 1e-30, 0.0, 0.0
    for core in cores:
        core.lateness = 0.0
        if core.task < 0:
            continue
        task = tasks[core.task]
        if task.clock_s < until_s:  # or else it has been advanced, and its traffic stands
            span = span_of(core, library.programs[task.program].slices)
            accesses = amount(sums, span, ACCESSES)
            core.accesses_per_s = accesses * per_s
            core.lateness = amount(sums, span, QUEUED_MISSES) / task.used_s
            relief += core.accesses_per_s * core.lateness * core.exposure
            squared = amount(sums, span, SQUARED_ACCESSES) * amount(sums, span, FASTEST_S)
            # The threads of one task change phase together.
            variance += max(squared - accesses**2, 0.0) * per_s**2 * task.threads
            if task.wake_s > 0:
                paused = amount(sums, span, SERIAL_MISSES) * task.wake_s / task.used_s
                asleep = task.wake_s / library.wake_s
                variance += pause_variance(paused, asleep) * core.accesses_per_s**2
        traffic += core.accesses_per_s
    load = traffic / library.accesses_per_s
    service_s = library.service_s * bunching(load, variance / traffic**2)
    return settled_queue_s(service_s, run.queue_s, load, relief / traffic + 1.0), traffic


@tight_kernel
def _choose_lanes(library: Library, cores: Records, tasks: Records) -> None:
    """Point each thread at its work for the amount of cache that it has.

    Ways that belong to no core are taken as LRU would: in proportion to the lines brought in.
    """
    open_ways, fills = library.cache_ways, 1e-30
    if library.cache_ways > 0:
        for core in cores:
            core.fills_per_s = (core.fills_per_s + core.accesses_per_s + 1) / 2 * (core.task >= 0)
            open_ways -= core.cache_ways
            fills += core.fills_per_s
    for core in cores:
        if core.task >= 0:
            program, size = library.programs[tasks[core.task].program], 0
            if program.sizes > 1:
                ways = core.cache_ways + open_ways * core.fills_per_s / fills
                size = max(int(ways * STEPS_PER_WAY + 0.5), 1) - 1
            lane = core.thread * program.sizes + size
            core.lane = program.first_lane + lane * (program.slices + 1)


@tight_kernel
def _rates(run: Records, task: Records, core: Records) -> Rates:
    return (
        1e-9 / core.frequency_ghz,
        1e-9 / run.uncore_ghz,
        task.wake_s,
        run.queue_s * core.exposure,
    )


@tight_kernel
def _try_task(
    library: Library, run: Records, task: Records, cores: Records, place: Ints, budget_s: float
) -> None:
    """Find each thread's `reach` within the budget, and the task's `used_s`.

    Positions count slices from the start of the current repeat, and may pass its end.
    """
    program = library.programs[task.program]
    for thread in range(task.threads):
        core = cores[place[thread]]
        core.reach, core.left_s = core.position, max(budget_s - core.stall_s, 0.0)
    task.used_s = budget_s
    first = int(task.position)
    for repeat in range(task.repeats_left):
        offset = repeat * program.slices
        while first < program.slices:
            here = library.slices[program.first_slice + first]
            if here.joint:
                _cross_jointly(library, run, task, cores, place, offset, first)
            left_s = budget_s
            for thread in range(task.threads):
                core = cores[place[thread]]
                if not here.joint:
                    run_freely(
                        library.sums, core, _rates(run, task, core), offset, here.stretch_end
                    )
                left_s = min(left_s, core.left_s)
            if left_s < 0:
                return
            for thread in range(task.threads):
                cores[place[thread]].left_s = left_s
            first = here.stretch_end
        first = 0
    task.used_s = max(budget_s - cores[place[0]].left_s, 1e-30)


@tight_kernel
def _cross_jointly(
    library: Library,
    run: Records,
    task: Records,
    cores: Records,
    place: Ints,
    offset: int,
    number: int,
) -> None:
    """Move all threads through one slice, at the pace of the slowest and after any stalls."""
    slowest_s, total_s, left_s = 1e-30, 0.0, np.inf
    for thread in range(task.threads):
        core = cores[place[thread]]
        row, rates = core.lane + number, _rates(run, task, core)
        own_s = time_s(library.sums, row + 1, rates) - time_s(library.sums, row, rates)
        slowest_s, total_s = max(slowest_s, own_s), total_s + own_s
        left_s = min(left_s, core.left_s)
    here = library.slices[library.programs[task.program].first_slice + number]
    slice_s = slowest_s + here.serial_share * max(total_s - slowest_s, 0.0)
    end = offset + number + 1
    left_s -= (end - cores[place[0]].reach) * slice_s
    left_s = max(left_s, 0.0) if left_s >= -ROUNDING_S else left_s
    for thread in range(task.threads):
        core = cores[place[thread]]
        core.reach, core.left_s = end + min(left_s, 0.0) / slice_s, left_s


@tight_kernel
def _commit(
    library: Library, state: State, index: int, task: Records, place: Ints, until_s: float
) -> None:
    """Make the last trial of a task real."""
    run, cores = state.runs[index], state.cores[index]
    slices, parts = library.programs[task.program].slices, library.sums.shape[1] - ENERGY_J
    rear, accesses = np.inf, 0.0
    for thread in range(task.threads):
        core = cores[place[thread]]
        span = span_of(core, slices)
        accesses += count_activity(
            library.sums, span, _rates(run, task, core), library.access_s, core
        )
        for part in range(parts):
            energy_j = amount(library.sums, span, ENERGY_J + part)
            state.work_energy_j[index, place[thread] * parts + part] += energy_j
        core.stall_s = max(core.stall_s - task.used_s, 0.0)
        rear = min(rear, core.reach)
    task.stride = rear - task.position
    _spread_accesses(library, task, accesses, state.bank_accesses[index])

    repeats = 0 if rear < slices else int(rear / slices)
    task.position = rear - repeats * slices
    task.repeats_left -= repeats
    task.clock_s = until_s if task.repeats_left > 0 else min(task.clock_s + task.used_s, until_s)
    for thread in range(task.threads):
        core = cores[place[thread]]
        core.position = core.reach - repeats * slices
        core.active = library.alive[core.lane + int(task.position)]


@tight_kernel
def _bank_rows(library: Library, task: Records) -> tuple[Floats, Floats]:
    """The sums before and after the whole slices nearest to a stride from the task's position."""
    program = library.programs[task.program]
    first = min(int(task.position + min(task.stride / 2, 0.5)), program.slices - 1)
    last = min(max(int(task.position + task.stride + 0.5), first + 1), first + program.slices)
    base = 2 * program.first_slice
    return library.bank_sums[base + first], library.bank_sums[base + last]


@tight_kernel
def _share_asleep(library: Library, task: Records, low_power: Bools) -> float:
    """The share of the task's next accesses that will find their bank in low-power mode."""
    before, after = _bank_rows(library, task)
    total = asleep = 0.0
    for bank in range(len(before)):
        total += after[bank] - before[bank]
        asleep += (after[bank] - before[bank]) * low_power[bank]
    return asleep / total


@tight_kernel
def _spread_accesses(library: Library, task: Records, accesses: float, per_bank: Floats) -> None:
    before, after = _bank_rows(library, task)
    total = 0.0
    for bank in range(len(before)):
        total += after[bank] - before[bank]
    scale = accesses / total
    for bank in range(len(before)):
        per_bank[bank] += np.float32(scale * (after[bank] - before[bank]))
