"""Take a recording's CPI stack apart into amounts that do not depend on its settings.

The stack's DRAM part is not what scales with DRAM. It includes look-ups on the core's clock, and
leaves out misses that a mispredicted branch waits for. Sniper's counters tell these apart.
"""

import numpy as np

from cosim.arrays import Floats, Records
from cosim.recording import Recording
from cosim.workload import dram
from cosim.workload.counters import counted, ratio, total
from cosim.workload.program import WORK

# What each amount of a thread's work cost in an interval, in seconds.
PRICES = np.dtype(
    [("cycle_s", "f8"), ("uncore_cycle_s", "f8"), ("latency_s", "f8"), ("queue_s", "f8")]
)

# Sniper's Nehalem core: the tags of two private caches with the bypass, and one page walk.
_LOOKUP_CYCLES, _WALK_CYCLES = 5.0, 30.0
_DIRECTORY_CYCLES = 10.0
# More traffic than this share of the limit is an error in the timing of the counts.
_HIGHEST_LOAD = 0.995


def price_s(work: Records, prices: Records) -> Floats:
    """The time that `work` takes."""
    on_core = work["compute_cycles"] + work["cache_cycles"] + work["miss_cycles"]
    return np.asarray(
        on_core * prices["cycle_s"]
        + (work["uncore_cycles"] + work["directory_cycles"]) * prices["uncore_cycle_s"]
        + work["serial_misses"] * prices["latency_s"]
        + work["queued_misses"] * prices["queue_s"]
        + work["miss_s"]
        + work["wait_s"]
    )


def core_work(recording: Recording) -> tuple[Records, Records]:
    """(intervals, cores) of WORK and of PRICES. Priced, the work takes the recorded busy time."""
    memory, decisions = recording.platform.memory, recording.decisions
    work, prices = (np.zeros(recording.dram_s.shape, kind) for kind in (WORK, PRICES))
    work["accesses"] = _accesses(recording)
    interval_s, asleep = np.diff(decisions.edges_s)[:, None], _asleep(recording)[:, None]
    capacity = interval_s * dram.accesses_per_s(memory)
    load = ratio(work["accesses"].sum(1, keepdims=True), capacity)
    work["accesses"] *= _HIGHEST_LOAD / np.maximum(load, _HIGHEST_LOAD)
    load = np.minimum(load, _HIGHEST_LOAD)
    share = ratio(work["accesses"], work["accesses"].sum(1, keepdims=True))
    prices["cycle_s"] = 1e-9 / decisions.frequency_ghz
    prices["uncore_cycle_s"] = 1e-9 / decisions.uncore_ghz
    prices["latency_s"] = dram.access_s(memory) + dram.wake_s(memory) * asleep
    prices["queue_s"] = dram.queue_s(memory, load) * dram.exposure(share)

    work["instructions"] = recording.instructions
    work["cache_cycles"] = recording.private_cache_s / prices["cycle_s"]
    work["uncore_cycles"] = recording.shared_cache_s / prices["uncore_cycle_s"]
    stalls = _presence(recording, recording.dram_s + recording.shared_cache_s)
    work["uncore_accesses"] = counted(recording, "L2.load-misses", "L2.store-misses", like=stalls)
    if not work["uncore_accesses"].any():
        work["uncore_accesses"] = work["accesses"]
    _split_dram_stalls(recording, work, prices)
    if decisions.low_power.any():
        # Now that the serial misses are known, so are the pauses that bunch the traffic.
        paused = ratio(work["serial_misses"] * asleep * dram.wake_s(memory), interval_s)
        variance = (dram.pause_variance(paused, asleep) * share**2).sum(1, keepdims=True)
        prices["queue_s"] *= dram.bunching(load, variance)
        _split_dram_stalls(recording, work, prices)
    return work, prices


def _presence(recording: Recording, stall_s: Floats) -> Floats:
    """Weights that follow `stall_s`, yet leave out no core that worked: logs drop small stalls."""
    return stall_s + 1e-4 * recording.compute_s


def _last_level(recording: Recording) -> str:
    levels = (name for name in ("L4", "L3") if total(recording, f"{name}.uncore-requests").any())
    return next(levels, "L2")


def _accesses(recording: Recording) -> Floats:
    """The lines that each core read from DRAM or wrote back."""
    cache, stalls = _last_level(recording), _presence(recording, recording.dram_s)
    accesses = counted(recording, f"{cache}.uncore-requests", f"{cache}.evict-M", like=stalls)
    if not accesses.any():
        accesses = recording.dram_s / dram.access_s(recording.platform.memory)
    elif recording.counters:
        return accesses
    if recording.bank_accesses is None:
        return accesses
    weights = accesses + 1e-9 * recording.instructions
    shares = ratio(weights, weights.sum(1, keepdims=True))
    return np.asarray(shares * recording.bank_accesses.sum(1, keepdims=True))


def bank_shares(recording: Recording) -> Floats | None:
    """(intervals, banks): how the accesses were spread; evenly where there were none."""
    counts = recording.bank_accesses
    if counts is None or not counts.shape[1]:
        return None
    return ratio(counts, counts.sum(1, keepdims=True), 1 / counts.shape[1])


def _asleep(recording: Recording) -> Floats:
    """(intervals,): the share of accesses that found their bank in low-power mode."""
    low_power, shares = recording.decisions.low_power, bank_shares(recording)
    weights = 1 / max(low_power.shape[1], 1) if shares is None else shares
    return np.asarray((low_power * weights).sum(1))


def _split_dram_stalls(recording: Recording, work: Records, prices: Records) -> None:
    stall_s, cycle_s, queue_s = recording.dram_s, prices["cycle_s"], prices["queue_s"]
    cache = _last_level(recording)
    requests = counted(recording, f"{cache}.uncore-requests", like=work["accesses"])
    walks = np.minimum(ratio(counted(recording, "stlb.miss", like=requests), requests), 1)
    lookup_s = (_LOOKUP_CYCLES + _WALK_CYCLES * walks) * cycle_s
    bus_s = ratio(total(recording, f"{cache}.uncore-time-noc").sum(), requests.sum())
    trip_s = prices["latency_s"] + _DIRECTORY_CYCLES * prices["uncore_cycle_s"] + bus_s
    blocking = _blocking_misses(recording, stall_s / (trip_s + lookup_s + queue_s))
    blocking = np.minimum(blocking, stall_s / trip_s)
    lookups_s = np.minimum(blocking * lookup_s, stall_s - blocking * trip_s)
    queued_s = stall_s - blocking * trip_s - lookups_s

    hidden = np.minimum(_branch_misses(recording, blocking), recording.compute_s / trip_s / 2)
    work["compute_cycles"] = (recording.compute_s - hidden * trip_s) / cycle_s
    work["branch_misses"], work["serial_misses"] = hidden, blocking + hidden
    work["miss_cycles"] = np.maximum(lookups_s / cycle_s, 0)
    work["directory_cycles"] = work["serial_misses"] * _DIRECTORY_CYCLES
    # A thread may meet more or less of the queue than the mean. Measuring both waits from one
    # service time below zero keeps their ratio sound when they are small.
    margin_s = dram.service_s(recording.platform.memory)
    work["queued_misses"] = (queued_s + blocking * margin_s) / (queue_s + margin_s)
    work["miss_s"] = work["serial_misses"] * bus_s + queued_s - work["queued_misses"] * queue_s


def _blocking_misses(recording: Recording, estimate: Floats) -> Floats:
    """Misses that blocked the window: the DRAM stall over the mean stall of a long load."""
    loads = counted(recording, "interval_timer.numLongLatencyLoads", like=estimate)
    stall_s = counted(recording, "interval_timer.cpiDataCache", like=recording.dram_s)
    return np.where((loads > 0) & (stall_s > 0), loads * ratio(recording.dram_s, stall_s), estimate)


def _branch_misses(recording: Recording, blocking: Floats) -> Floats:
    """Misses that overlapped a blocking one, but that a mispredicted branch then waited for.

    They are bounded both by the time that overlapped misses outlasted blocking ones, and by the
    time lost to branches.
    """

    def timer(name: str) -> Floats:
        return counted(recording, f"interval_timer.{name}", like=blocking)

    blocked_cycles = timer("numTotalLongLatencyLoadLatency")
    beyond_cycles = np.maximum(timer("outstandingLongLatencyCycles") - blocked_cycles, 0)
    by_branches = ratio(timer("cpiBranchPredictor"), timer("cpiDataCache"))
    return np.asarray(blocking * np.minimum(ratio(beyond_cycles, blocked_cycles), by_branches))
