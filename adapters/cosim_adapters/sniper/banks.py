"""CoMeT's DRAM banks: their modes, and their accesses put back in the interval that made them."""

import numpy as np

from cosim.arrays import Bools, Floats
from cosim.platform import Memory
from cosim_adapters.sniper.activity import scale_to_snapshots
from cosim_adapters.sniper.logs import parse_rows, require_intervals
from cosim_adapters.sniper.notes import noted_accesses
from cosim_adapters.sniper.source import Source


def read_low_power(source: Source, banks: int) -> Bools:
    """(intervals, banks). A mode is noted at the end of its interval, before the policy acts."""
    timeline, stats, console = source.timeline, source.stats, source.console
    low_power = np.zeros((timeline.count, banks), bool)
    if not banks or source.config.text("scheduler/open/dram/dtm", "off") == "off":
        return low_power
    if stats.awake_banks:
        for row, snapshot in zip(low_power, stats.nearest(timeline.edges_s[1:])[0], strict=True):
            row[:] = ~np.isin(np.arange(banks), stats.awake_banks[snapshot])
    if trace := source.log("full_bank_mode.trace"):  # leakage multipliers, not modes
        low_power[timeline.logged] = trace.in_order(banks) < 1
    elif timeline.rows and (rows := console.bank_modes):
        require_intervals(len(rows), timeline.rows, console.path, max(rows))
        low_power[timeline.logged] = parse_rows(rows, banks, console.path) == 0
    elif not stats.periodic:
        source.need("execution.log")
    return low_power


def read_accesses(
    source: Source, memory: Memory, dynamic_w: Floats | None, low_power: Bools, dram_s: Floats
) -> Floats | None:
    """(intervals, banks), summing to the controllers' own counts. None where no file has any.

    `dynamic_w` is the banks' logged power and `dram_s` the cores' stall time in each interval.
    """
    if (noted := noted_accesses(source.stats, source.timeline.edges_s, memory.banks)) is not None:
        return noted
    if source.console.bank_windows:
        estimate = _from_windows(source, memory.banks)
    elif dynamic_w is not None:
        estimate = _from_power(source, memory, dynamic_w, low_power, dram_s)
    else:
        return None
    source.corrections.append("bank counts were late and stale")
    served = [source.stats.counters.get(f"dram.{kind}") for kind in ("reads", "writes")]
    if not (
        known := [counts.sum(axis=1, keepdims=True) for counts in served if counts is not None]
    ):
        return estimate
    sums = estimate.sum(axis=1, keepdims=True)
    usual = estimate.sum(axis=0) if sums.any() else np.ones(memory.banks)
    shares = np.where(sums > 0, estimate / sums.clip(1e-12), usual / usual.sum())
    return np.asarray(shares * scale_to_snapshots(source, sums, np.sum(known, axis=0)))


def _from_windows(source: Source, banks: int) -> Floats:
    """From the `@&` lines: the window's end in µs, reads, writes, their sum, then each bank's.

    A window is stamped when the next access of its kind comes, however long after. So it began
    at the stamp before it, and the last one is never printed.
    """
    table = parse_rows(source.console.bank_windows, 4 + banks, source.console.path)
    stamps_s = table[:, 0] * 1e-6 - source.stats.origin_s
    window_s = np.diff(stamps_s).min() if len(table) > 1 else stamps_s[0]
    shares = table[:, 4:] / table[:, 4:].sum(axis=1, keepdims=True).clip(1)
    made = np.zeros((len(table) + 1, banks))  # by window; window k ends at stamp k
    for counts, kind in ((table[:, 1], "reads"), (table[:, 2], "writes")):
        stamped = np.flatnonzero(counts)
        *began, last = np.append(0, stamped + 1)
        made[began] += counts[stamped, None] * shares[stamped]
        unprinted = max(source.stats.total(f"dram.{kind}").sum() - counts.sum(), 0)
        made[last] += unprinted * (shares[stamped[-1]] if stamped.size else 1 / banks)
    end_s = min(stamps_s[-1] + window_s, source.stats.end_s)
    bounds_s = np.maximum.accumulate([0, *stamps_s, end_s])
    position = np.interp(source.timeline.edges_s, bounds_s, np.arange(len(bounds_s)))
    position[-1] = len(made)
    window = position.astype(int).clip(max=len(made) - 1)
    before = np.cumsum(made, axis=0) - made
    cumulative: Floats = before[window] + (position - window)[:, None] * made[window]
    return np.diff(cumulative, axis=0).clip(0)


def _from_power(
    source: Source, memory: Memory, dynamic_w: Floats, low_power: Bools, dram_s: Floats
) -> Floats:
    """Power is rounded to a milliwatt, so light traffic is placed by the cores' stalls instead."""
    access_w = (np.nan_to_num(dynamic_w) - round(memory.refresh_w, 3)).clip(0)
    stale = np.append(False, (np.abs(np.diff(access_w, axis=0)) < 1e-4).all(axis=1))
    access_w = np.roll(access_w, -1, axis=0)  # the first row is all zeros
    access_w[np.roll(stale, -1) & (dram_s <= 0)] = 0
    access_j = memory.access_nj * 1e-9 * np.where(low_power, memory.low_power.dynamic_factor, 1)
    counts = access_w * source.timeline.epoch_s / access_j.clip(1e-15)
    served = source.stats.total("dram.reads").sum() + source.stats.total("dram.writes").sum()
    unseen = max(served - counts.sum(), 0) * dram_s / max(dram_s.sum(), 1e-15)
    return np.asarray(counts + unseen[:, None] / memory.banks)
