"""What each core did in each interval: its instructions, and its CPI stack as time."""

from dataclasses import dataclass

import numpy as np

from cosim.arrays import Bools, Floats
from cosim.errors import InputError
from cosim_adapters.hotspot.text import MOST
from cosim_adapters.sniper.logs import read_cpi_stack, read_log
from cosim_adapters.sniper.source import CPI_LOG, Source
from cosim_adapters.sniper.stats import INSTRUCTIONS, SAME_TIME_S

COMPUTE, PRIVATE, SHARED, DRAM = range(4)
_JITTER = 0.02  # of an interval: cores are always a few quanta off the barrier
_TIMERS = ("interval_timer", "rob_timer", "performance_model")
_WAITS = ("Sync", "Recv", "StartTime", "Unknown", "FastforwardTime")
_LOGGED_WAITS = ("sync", "dvfs-transition", "imbalance")
_LOGGED_PLACES = {"l1d": "L1", "remote": "cache-remote", "nuca": "nuca-cache"}
_CRITICAL_ACCESSES = {
    "store": "L1",
    "load_other": "L1",
    "load_l1": "L1",
    "load_l2": "L2",
    "load_l3": "L3",
}


@dataclass(frozen=True, eq=False)
class Activity:
    instructions: Floats  # (intervals, cores)
    stack_s: Floats  # (4, intervals, cores): COMPUTE, PRIVATE, SHARED and DRAM
    on_core0_clock: bool = False  # the tool counted every core's cycles at core 0's frequency


def read_counters(source: Source) -> dict[str, Floats]:
    """Each counter's increase in each interval, if there is a snapshot at every edge."""
    snapshots, exact = source.stats.nearest(source.timeline.edges_s)
    if not exact.all():
        return {}
    return {
        name: np.diff(total[snapshots], axis=0) for name, total in source.stats.counters.items()
    }


def read_activity(source: Source, frequency_ghz: Floats, occupied_s: Floats) -> Activity:
    """Exact counters where snapshots bound an interval, and the CPI log elsewhere.

    `occupied_s` is the time for which each core had a thread in each interval.
    """
    timeline, stats = source.timeline, source.stats
    snapshots, exact = stats.nearest(timeline.edges_s)
    counted = exact[:-1] & exact[1:]
    counted_s = _stack_from_counters(source)
    if timeline.rows:
        activity = _from_log(source, frequency_ghz, occupied_s, counted_s[:, -1])
    elif counted_s.any():
        activity = Activity(0 * frequency_ghz, np.zeros((4, *frequency_ghz.shape)))
    else:
        raise InputError(
            "it holds no CPI stack; replay needs the database of a run on the interval or "
            "ROB core model",
            stats.path,
        )
    instructions = scale_to_snapshots(source, activity.instructions, stats.counters[INSTRUCTIONS])
    stack_s = activity.stack_s
    if counted_s.any():
        stack_s[:, counted] = np.diff(counted_s[:, snapshots], axis=1)[:, counted].clip(0)
    activity = Activity(instructions, stack_s, activity.on_core0_clock)
    in_use = (occupied_s > 0) | (instructions > 0)
    _carry_overhang(activity, timeline.durations_s[:, None] * in_use)
    return activity


def scale_to_snapshots(source: Source, estimate: Floats, cumulative: Floats) -> Floats:
    """Scale `estimate`, (intervals, n), so that between snapshots it sums to the exact counts."""
    snapshots, exact = source.stats.nearest(source.timeline.edges_s)
    firsts = np.flatnonzero(exact)
    counts = np.diff(cumulative[snapshots[firsts]], axis=0).clip(0)
    span = np.cumsum(exact[:-1]) - 1
    # Counts that the estimate missed altogether are spread over time.
    missed = np.add.reduceat(estimate, firsts[:-1]) <= 0
    estimate = np.where(missed[span], source.timeline.durations_s[:, None], estimate)
    return np.asarray(estimate * (counts / np.add.reduceat(estimate, firsts[:-1]))[span])


def _carry_overhang(activity: Activity, room_s: Floats) -> None:
    """A core can run ahead of the barrier; what overhangs an interval is moved to the next."""
    busy_s = activity.stack_s.sum(axis=0)
    ahead_s = np.cumsum(busy_s - room_s, axis=0)
    backlog_s = ahead_s - np.minimum.accumulate(ahead_s.clip(max=0), axis=0)
    for core in np.flatnonzero(backlog_s.max(axis=0) > SAME_TIME_S):
        done_s = np.cumsum(busy_s[:, core])
        fitted_s, count = done_s - backlog_s[:, core], activity.instructions[:, core].sum()
        far_ahead = backlog_s[:, core].max() > _JITTER * room_s.max()
        counts = [activity.instructions[:, core]] if far_ahead else []
        for work in (*counts, *activity.stack_s[:, :, core]):
            carried = np.interp(fitted_s, np.append(0, done_s), np.append(0, np.cumsum(work)))
            work[:] = np.where(room_s[:, core] > 0, np.diff(carried, prepend=0).clip(0), 0)
        activity.instructions[:, core] *= _ratio(count, activity.instructions[:, core].sum())


def _ratio(part: Floats, whole: Floats) -> Floats:
    return np.asarray(part / np.where(whole > 1 / MOST, whole, np.inf))


def _part_for(source: Source, place: str) -> int:
    """Where a stall belongs that was served by `place`, such as `L2` or `dram-local`."""
    if place.startswith("L"):
        level = place[1:2]
        section = f"perf_model/l{level}_{'dcache' if level == '1' else 'cache'}"
        on_uncore = source.config.text(f"{section}/dvfs_domain", "core").lower() == "global"
        return SHARED if on_uncore else PRIVATE
    return SHARED if "cache" in place else DRAM


def _stack_from_counters(source: Source) -> Floats:
    """Cumulative, (4, snapshots, cores), divided as Sniper's own CPI stacks are."""
    counters = source.stats.counters
    stack_s = np.zeros((4, *counters[INSTRUCTIONS].shape))
    for name, time_s in counters.items():
        timer, _, cause = name.partition(".cpi")
        if timer in _TIMERS and not cause.startswith(_WAITS):
            place = cause.partition("Cache")[2]
            stack_s[_part_for(source, place) if place else COMPUTE] += time_s

    # Base time beyond the dispatch width's is shared among the causes on the critical path.
    def step(name: str) -> Floats:
        return np.diff(counters.get(f"interval_timer.{name}", 0 * counters[INSTRUCTIONS]), axis=0)

    causes = [name.partition(".")[2] for name in counters if "timer.cpContr_" in name]
    if causes:
        path = np.sum([step(cause) for cause in causes], axis=0)  # millionths of a cycle
        width = source.config.positive("perf_model/core/interval_timer/dispatch_width", 4)
        ideal = 1e6 * np.diff(counters[INSTRUCTIONS], axis=0) / width
        beyond_s = step("cpiBase") * (1 - _ratio(ideal, path)).clip(0)
        for access, place in _CRITICAL_ACCESSES.items():
            moved_s = np.cumsum(beyond_s * _ratio(step(f"cpContr_{access}"), path), axis=0)
            stack_s[COMPUTE, 1:] -= moved_s
            stack_s[_part_for(source, place), 1:] += moved_s
    return stack_s


def _from_log(
    source: Source, frequency_ghz: Floats, occupied_s: Floats, total_s: Floats
) -> Activity:
    timeline = source.timeline
    log = read_log(source.need(CPI_LOG))
    cpi = read_cpi_stack(log, timeline.rows)
    if len(log.names) != 1 + source.cores:
        raise InputError(f"expected a column for each of {source.cores} cores", log.path, 1)
    total_cpi = cpi.pop("total", np.zeros((timeline.rows, source.cores)))
    logged_ghz = frequency_ghz[timeline.logged]
    durations_s = timeline.durations_s[timeline.logged, None]

    def decode(clock_ghz: Floats) -> tuple[Floats, Floats]:
        """The time that each row spans, and its instructions.

        With no instructions the tool divides by 1, so an idle core's CPI is its count of cycles.
        That shows a row to be longer than its interval when some core has run ahead.
        """
        longest_s = (total_cpi / clock_ghz).max(axis=1, keepdims=True) * 1e-9
        spans_s = np.where(longest_s > (1 + _JITTER) * durations_s, longest_s, durations_s)
        count = _ratio(clock_ghz * 1e9 * spans_s, total_cpi)
        return spans_s, np.where(count > 1.5, count, 0)

    usual, suspect = decode(logged_ghz), decode(logged_ghz[:, :1])
    spoilt = source.tool == "comet" and _fits_better(source, suspect[1], usual[1])
    if spoilt:
        source.corrections.append("CPI was logged on core 0's clock")
    spans_s, instructions = suspect if spoilt else usual

    garbled = spoilt & (logged_ghz != logged_ghz[:, :1])
    shares = _shares(source, cpi, total_cpi, garbled) * (instructions > 0)
    if spoilt:  # the mixed clocks also garble the split between compute and the core's caches
        own_clock = shares[COMPUTE] + shares[PRIVATE]
        computing = 1 - _ratio(total_s[PRIVATE], total_s[COMPUTE] + total_s[PRIVATE])
        shares[COMPUTE] = np.where(garbled, own_clock * computing, shares[COMPUTE])
        shares[PRIVATE] = own_clock - shares[COMPUTE]

    stack_s = np.stack([timeline.pad(share * spans_s, 0) for share in shares])
    activity = Activity(timeline.pad(instructions, 0), stack_s, spoilt)
    _estimate_unlogged(source, activity, occupied_s, total_s)
    return activity


def _fits_better(source: Source, suspect: Floats, usual: Floats) -> bool:
    """Whether the `suspect` instructions are nearer to the exact counts than the `usual` ones."""
    # CoMeT leaves a snapshot at its last logged row; the end of the run is the next best.
    snapshot, _ = source.stats.nearest(source.timeline.edges_s[[source.timeline.logged.stop]])
    exact = source.stats.counters[INSTRUCTIONS][snapshot[0]]
    misses = [np.abs(count.sum(axis=0) - exact).sum() for count in (suspect, usual)]
    return bool(misses[0] < 0.9 * misses[1])


def _shares(source: Source, cpi: dict[str, Floats], total_cpi: Floats, garbled: Bools) -> Floats:
    """The share of each interval that each part took, (4, rows, cores)."""
    shares = np.zeros((4, *total_cpi.shape))
    waiting = np.zeros_like(total_cpi)
    for label, values in cpi.items():
        share = _ratio(values, total_cpi)
        if label.startswith(_LOGGED_WAITS):
            waiting += share
        elif label == "ifetch":
            shares += share * _fetch_split(source)[:, None]
        elif label.startswith("mem-"):
            place = label.removeprefix("mem-")
            shares[_part_for(source, _LOGGED_PLACES.get(place, place.replace("l", "L")))] += share
        else:  # small parts are folded into these two
            shares[PRIVATE if label in ("mem", "other") else COMPUTE] += share

    # What waiting leaves is exact, but a core that wakes on a tick is charged its whole sleep.
    overcharged = np.where(garbled, waiting >= 1, waiting + shares.sum(axis=0) > 1 + _JITTER)
    busy = np.where(overcharged, shares.sum(axis=0).clip(max=1), 1 - waiting)
    own_clock = (busy - shares[SHARED] - shares[DRAM]).clip(0)
    shares[COMPUTE] = np.minimum(shares[COMPUTE], own_clock)
    shares[PRIVATE] = own_clock - shares[COMPUTE]
    return np.maximum(shares, 0)


def _fetch_split(source: Source) -> Floats:
    """The log has one figure for instruction fetch; the totals say where it stalled, (4, cores)."""
    split = np.zeros((4, source.cores))
    for name, time_s in source.stats.counters.items():
        if place := name.partition(".cpiInstructionCache")[2]:
            split[_part_for(source, place)] += time_s[-1]
    return _ratio(split, split.sum(axis=0))


def _estimate_unlogged(
    source: Source, activity: Activity, occupied_s: Floats, total_s: Floats
) -> None:
    """The unlogged first or last interval gets what the logs leave of the run's totals.

    That rest also holds all the logs' rounding, so the neighbouring interval bounds it.
    """
    timeline, stack_s, instructions = source.timeline, activity.stack_s, activity.instructions
    total = source.stats.total(INSTRUCTIONS)
    for row, neighbour in ((0, 1), (timeline.count - 1, timeline.count - 2)):
        if timeline.logged.start <= row < timeline.logged.stop:
            continue
        steady = stack_s[:, neighbour].sum(axis=0) > 0.9 * timeline.durations_s[neighbour]
        like_s = np.where(steady | ~total_s.any(axis=0), stack_s[:, neighbour], total_s)
        like = np.where(steady | ~total_s.any(axis=0), instructions[neighbour], total)
        rest_s = total_s.sum(axis=0) - stack_s.sum(axis=(0, 1))
        busy_s = np.where(steady, occupied_s[row], rest_s.clip(0, occupied_s[row]))
        stretch = _ratio(busy_s, like_s.sum(axis=0))
        stack_s[:, row] = like_s * stretch
        rest = total - instructions.sum(axis=0)
        instructions[row] = rest.clip(like * stretch / 4, like * stretch * 4)
