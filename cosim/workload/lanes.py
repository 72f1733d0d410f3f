"""A lane: one thread's work as prefix sums, with a row before each slice and one after the last.

A thread's time is linear in its work,

    core cycles / f + uncore cycles / f_uncore + serial misses · wake + queued misses · Q + fixed,

so the sums tell how far it gets in a given time, however many slices that is.
"""

from typing import TypeAlias

from cosim.arrays import Floats, Records
from cosim.jit import tight_kernel

# The columns. Energy takes one for each part of a core.
CORE_CYCLES, UNCORE_CYCLES, SERIAL_MISSES, QUEUED_MISSES, FIXED_S = range(5)
ACCESSES, FASTEST_S, SQUARED_ACCESSES = range(5, 8)  # the last is accesses² / fastest time
UNCORE_ACCESSES, INSTRUCTIONS, WAIT_S, COMPUTE_CYCLES, BRANCH_MISSES = range(8, 13)
CACHE_CYCLES, SHARED_CYCLES, ENERGY_J = range(13, 16)

# A shared cache has a lane for this many sizes in each way.
STEPS_PER_WAY = 2
# A thread this close to a meeting or to its exit is there.
ROUNDING_S = 1e-9

# Seconds per core cycle, uncore cycle, serial miss and queued miss.
Rates: TypeAlias = tuple[float, float, float, float]
# The work between two positions: the row and fraction of each, the lane's last row, whole repeats.
Span: TypeAlias = tuple[int, float, int, float, int, float]


@tight_kernel
def time_s(sums: Floats, row: int, rates: Rates) -> float:
    """The time from the start of a lane to one of its rows."""
    on_clocks_s = sums[row, CORE_CYCLES] * rates[0] + sums[row, UNCORE_CYCLES] * rates[1]
    in_memory_s = sums[row, SERIAL_MISSES] * rates[2] + sums[row, QUEUED_MISSES] * rates[3]
    return float(on_clocks_s + in_memory_s + sums[row, FIXED_S])


@tight_kernel
def run_freely(sums: Floats, core: Records, rates: Rates, offset: int, end: int) -> None:
    """Move a thread's `reach` towards slice `end` of the repeat that begins at `offset`.

    That uses up its `left_s`, which is negative afterwards if it does not get there.
    """
    start = core.reach - offset
    if start >= end:
        return
    low, last = core.lane + int(start), core.lane + end
    low_s, high_s = time_s(sums, low, rates), time_s(sums, low + 1, rates)
    goal_s = low_s + (start - int(start)) * (high_s - low_s) + core.left_s
    core.left_s = goal_s - time_s(sums, last, rates)
    if core.left_s >= -ROUNDING_S:
        core.reach, core.left_s = offset + end, max(core.left_s, 0.0)
        return
    # Double the stride until it passes the goal, then bisect.
    high, stride = low + 1, 2
    while high_s <= goal_s and high < last:
        low, low_s, high, stride = high, high_s, min(high + stride, last), 2 * stride
        high_s = time_s(sums, high, rates)
    while high - low > 1:
        middle = (low + high) >> 1
        middle_s = time_s(sums, middle, rates)
        if middle_s <= goal_s:
            low, low_s = middle, middle_s
        else:
            high, high_s = middle, middle_s
    into = min((goal_s - low_s) / max(high_s - low_s, 1e-30), 1.0)
    core.reach = offset + low - core.lane + into


@tight_kernel
def span_of(core: Records, slices: int) -> Span:
    """The work from a thread's position to its reach."""
    repeats = 0 if core.reach <= slices else int(core.reach / slices)
    stop = core.reach - repeats * slices
    first, last = min(int(core.position), slices - 1), min(int(stop), slices - 1)
    lane = core.lane
    return lane + first, core.position - first, lane + last, stop - last, lane + slices, repeats


@tight_kernel
def amount(sums: Floats, span: Span, column: int) -> float:
    first, into_first, last, into_last, total, repeats = span
    start = sums[first, column] + into_first * (sums[first + 1, column] - sums[first, column])
    stop = sums[last, column] + into_last * (sums[last + 1, column] - sums[last, column])
    return float(max(stop - start + repeats * sums[total, column], 0.0))


@tight_kernel
def count_activity(sums: Floats, span: Span, rates: Rates, access_s: float, core: Records) -> float:
    """Add a span to its core's counters, split as a CPI stack would be; return its accesses."""
    cycle_s, uncore_cycle_s, wake_s, queue_s = rates
    busy_s = (
        amount(sums, span, CORE_CYCLES) * cycle_s
        + amount(sums, span, UNCORE_CYCLES) * uncore_cycle_s
        + amount(sums, span, SERIAL_MISSES) * wake_s
        + amount(sums, span, QUEUED_MISSES) * queue_s
        + amount(sums, span, FIXED_S)
        - amount(sums, span, WAIT_S)
    )
    branches_s = amount(sums, span, BRANCH_MISSES) * (access_s + wake_s)
    compute_s = amount(sums, span, COMPUTE_CYCLES) * cycle_s + branches_s
    caches_s = amount(sums, span, CACHE_CYCLES) * cycle_s
    caches_s += amount(sums, span, SHARED_CYCLES) * uncore_cycle_s
    accesses = amount(sums, span, ACCESSES)
    core.instructions += amount(sums, span, INSTRUCTIONS)
    core.busy_s += max(busy_s, compute_s)
    core.compute_s += compute_s
    core.dram_s += max(busy_s - compute_s - caches_s, 0.0)
    core.dram_accesses += accesses
    core.uncore_accesses += amount(sums, span, UNCORE_ACCESSES)
    return accesses
