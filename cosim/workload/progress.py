"""How fast running tasks get through their slices, and the activity that this causes.

A thread's time is linear in its work:

    core cycles / f + uncore cycles / f_uncore + serial misses · wake + queued misses · Q + fixed

so prefix sums tell how far it gets, however many slices that is. Tasks meet in Q, the wait at the
memory controllers: they are tried at the last value of Q until it agrees with their traffic.
"""

from typing import TypeAlias

import numpy as np

from cosim.arrays import Floats, Ints, Records
from cosim.epoch.state import State
from cosim.jit import tight_kernel
from cosim.workload.dram import settled_queue_s
from cosim.workload.library import (
    ACCESSES,
    BRANCH_MISSES,
    CACHE_CYCLES,
    COMPUTE_CYCLES,
    CORE_CYCLES,
    ENERGY_J,
    FIXED_S,
    INSTRUCTIONS,
    QUEUED_MISSES,
    REFILL_LINES,
    SERIAL_MISSES,
    SHARED_CYCLES,
    STEPS_PER_WAY,
    UNCORE_ACCESSES,
    UNCORE_CYCLES,
    WAIT_S,
    Library,
)

# Seconds per core cycle, uncore cycle, serial miss and queued miss.
Rates: TypeAlias = tuple[float, float, float, float]
# The rows and weights whose sum is a lane's work between two positions.
Span: TypeAlias = tuple[int, float, int, float, int, float]

_TOLERANCE = 2e-3  # of a thread's pace, at which Q counts as settled
_MAX_TRIALS = 8
_ROUNDING_S = 1e-9  # a thread this close to a meeting or to its exit is there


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
    settled_per_s = 0.0  # the traffic of tasks that are at `until_s` already
    for core in cores:
        if core.task >= 0 and tasks[core.task].clock_s >= until_s:
            settled_per_s += core.accesses_per_s
        elif core.thread == 0 and run.sleeping_banks > 0:
            _meet_banks(library, tasks[core.task], state.low_power[index])
        elif core.thread == 0:
            tasks[core.task].wake_s = 0.0
    for core in cores:
        if core.moved:
            core.stall_s += _refill_s(library, run, tasks[core.task], core) if core.task >= 0 else 0
            core.moved = False

    for trial in range(1, _MAX_TRIALS + 1):
        longest_s = 1e-30
        for core in cores:
            if core.thread == 0 and tasks[core.task].clock_s < until_s:
                task = tasks[core.task]
                _try_task(library, run, task, cores, places[core.task], until_s - task.clock_s)
                longest_s = max(longest_s, task.used_s)
        accesses, relief, exposure = settled_per_s * longest_s + 1e-30, 0.0, 0.0
        for core in cores:
            if core.task >= 0 and tasks[core.task].clock_s < until_s:
                task = tasks[core.task]
                span = _span(core, library.programs[task.program].slices)
                own = _amount(library.sums, span, ACCESSES)
                # The share of its time by which a task is late if Q grows by one second.
                lateness = _amount(library.sums, span, QUEUED_MISSES) / task.used_s
                core.accesses_per_s = own / longest_s
                accesses += own
                relief += own * lateness
                exposure = max(exposure, lateness)
        load = accesses / (longest_s * library.accesses_per_s)
        queue_s = settled_queue_s(library.service_s, run.queue_s, load, relief / accesses + 1.0)
        if abs(queue_s - run.queue_s) * exposure < _TOLERANCE or trial == _MAX_TRIALS:
            break
        run.queue_s = queue_s

    for core in cores:
        if core.thread == 0 and tasks[core.task].clock_s < until_s:
            _commit(library, state, index, tasks[core.task], places[core.task], until_s)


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
    return 1e-9 / core.frequency_ghz, 1e-9 / run.uncore_ghz, task.wake_s, run.queue_s


@tight_kernel
def _time_s(sums: Floats, row: int, rates: Rates) -> float:
    """The time from the start of a lane to one of its rows."""
    on_clocks_s = sums[row, CORE_CYCLES] * rates[0] + sums[row, UNCORE_CYCLES] * rates[1]
    in_memory_s = sums[row, SERIAL_MISSES] * rates[2] + sums[row, QUEUED_MISSES] * rates[3]
    return float(on_clocks_s + in_memory_s + sums[row, FIXED_S])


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
                    _run_freely(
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
def _run_freely(sums: Floats, core: Records, rates: Rates, offset: int, end: int) -> None:
    """Run one thread towards slice `end`. Its `left_s` is negative if it does not get there."""
    start = core.reach - offset
    if start >= end:
        return
    low, last = core.lane + int(start), core.lane + end
    low_s, high_s = _time_s(sums, low, rates), _time_s(sums, low + 1, rates)
    goal_s = low_s + (start - int(start)) * (high_s - low_s) + core.left_s
    core.left_s = goal_s - _time_s(sums, last, rates)
    if core.left_s >= -_ROUNDING_S:
        core.reach, core.left_s = offset + end, max(core.left_s, 0.0)
        return
    # Double the stride until it passes the goal, then bisect.
    high, stride = low + 1, 2
    while high_s <= goal_s and high < last:
        low, low_s, high, stride = high, high_s, min(high + stride, last), 2 * stride
        high_s = _time_s(sums, high, rates)
    while high - low > 1:
        middle = (low + high) >> 1
        middle_s = _time_s(sums, middle, rates)
        if middle_s <= goal_s:
            low, low_s = middle, middle_s
        else:
            high, high_s = middle, middle_s
    into = min((goal_s - low_s) / max(high_s - low_s, 1e-30), 1.0)
    core.reach = offset + low - core.lane + into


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
        own_s = _time_s(library.sums, row + 1, rates) - _time_s(library.sums, row, rates)
        slowest_s, total_s = max(slowest_s, own_s), total_s + own_s
        left_s = min(left_s, core.left_s)
    here = library.slices[library.programs[task.program].first_slice + number]
    slice_s = slowest_s + here.serial_share * max(total_s - slowest_s, 0.0)
    end = offset + number + 1
    left_s -= (end - cores[place[0]].reach) * slice_s
    left_s = max(left_s, 0.0) if left_s >= -_ROUNDING_S else left_s
    for thread in range(task.threads):
        core = cores[place[thread]]
        core.reach, core.left_s = end + min(left_s, 0.0) / slice_s, left_s


@tight_kernel
def _span(core: Records, slices: int) -> Span:
    """The work from a thread's position to its reach."""
    repeats = 0 if core.reach <= slices else int(core.reach / slices)
    stop = core.reach - repeats * slices
    first, last = min(int(core.position), slices - 1), min(int(stop), slices - 1)
    lane = core.lane
    return lane + first, core.position - first, lane + last, stop - last, lane + slices, repeats


@tight_kernel
def _amount(sums: Floats, span: Span, column: int) -> float:
    first, into_first, last, into_last, total, repeats = span
    start = sums[first, column] + into_first * (sums[first + 1, column] - sums[first, column])
    stop = sums[last, column] + into_last * (sums[last + 1, column] - sums[last, column])
    return float(max(stop - start + repeats * sums[total, column], 0.0))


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
        span = _span(core, slices)
        accesses += _count_activity(library, span, _rates(run, task, core), core)
        for part in range(parts):
            energy_j = _amount(library.sums, span, ENERGY_J + part)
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
def _count_activity(library: Library, span: Span, rates: Rates, core: Records) -> float:
    """Add a span to its core's counters, split as a CPI stack would be; return its accesses."""
    sums, (cycle_s, uncore_cycle_s, wake_s, queue_s) = library.sums, rates
    busy_s = (
        _amount(sums, span, CORE_CYCLES) * cycle_s
        + _amount(sums, span, UNCORE_CYCLES) * uncore_cycle_s
        + _amount(sums, span, SERIAL_MISSES) * wake_s
        + _amount(sums, span, QUEUED_MISSES) * queue_s
        + _amount(sums, span, FIXED_S)
        - _amount(sums, span, WAIT_S)
    )
    branches_s = _amount(sums, span, BRANCH_MISSES) * (library.access_s + wake_s)
    compute_s = _amount(sums, span, COMPUTE_CYCLES) * cycle_s + branches_s
    caches_s = _amount(sums, span, CACHE_CYCLES) * cycle_s
    caches_s += _amount(sums, span, SHARED_CYCLES) * uncore_cycle_s
    accesses = _amount(sums, span, ACCESSES)
    core.instructions += _amount(sums, span, INSTRUCTIONS)
    core.busy_s += max(busy_s, compute_s)
    core.compute_s += compute_s
    core.dram_s += max(busy_s - compute_s - caches_s, 0.0)
    core.dram_accesses += accesses
    core.uncore_accesses += _amount(sums, span, UNCORE_ACCESSES)
    return accesses


@tight_kernel
def _refill_s(library: Library, run: Records, task: Records, core: Records) -> float:
    """What cold caches cost: each line as much as this thread's mean miss of its own caches."""
    whole = library.sums[core.lane + library.programs[task.program].slices]
    stall_s = whole[UNCORE_CYCLES] * 1e-9 / run.uncore_ghz
    stall_s += whole[SERIAL_MISSES] * (library.access_s + task.wake_s)
    return float(stall_s * REFILL_LINES / max(whole[UNCORE_ACCESSES], REFILL_LINES))


@tight_kernel
def _bank_rows(library: Library, task: Records) -> tuple[Floats, Floats]:
    """The sums before and after the whole slices nearest to a stride from the task's position."""
    program = library.programs[task.program]
    first = min(int(task.position + min(task.stride / 2, 0.5)), program.slices - 1)
    last = min(max(int(task.position + task.stride + 0.5), first + 1), first + program.slices)
    base = 2 * program.first_slice
    return library.bank_sums[base + first], library.bank_sums[base + last]


@tight_kernel
def _meet_banks(library: Library, task: Records, low_power: Records) -> None:
    """Set the mean time that the task's next misses will wait for a bank to wake."""
    before, after = _bank_rows(library, task)
    total = asleep = 0.0
    for bank in range(len(before)):
        total += after[bank] - before[bank]
        asleep += (after[bank] - before[bank]) * low_power[bank]
    task.wake_s = library.wake_s * asleep / total


@tight_kernel
def _spread_accesses(library: Library, task: Records, accesses: float, per_bank: Floats) -> None:
    before, after = _bank_rows(library, task)
    total = 0.0
    for bank in range(len(before)):
        total += after[bank] - before[bank]
    scale = accesses / total
    for bank in range(len(before)):
        per_bank[bank] += np.float32(scale * (after[bank] - before[bank]))
