"""The worst activity that the coming epoch is planned to withstand.

It lies between the most seen and the most that the hardware allows: near the second for threads
that have not run yet, and ever nearer the first the longer their programs have been watched.
"""

import math
from typing import NamedTuple

import numpy as np

from cosim.arrays import Floats, Ints, Records
from cosim.jit import tight_kernel
from cosim.managers.api import Setup
from cosim.managers.horizon.demand import TRICKLE, Demand, Limits
from cosim.managers.horizon.signs import Counters
from cosim.managers.horizon.vectors import fill

_DESIGN_NJ = 2.5  # per cycle at 1 V: four instructions, at McPAT's energy for each
_PEAK_S = 5.0  # how long the highest activity is remembered
_CROWD = 0.03  # of the bandwidth: less traffic than this says little about how it gathers
# The doubt about a thread, as a multiple of the caution: what is added at first, the time in which
# that fades, and what stays. A core's margin costs much more speed than a bank's.
_CORE_DOUBT = 2.0, 5e-3, 0.06
_BANK_DOUBT = 1.5, 40e-3, 0.5


class Bursts(NamedTuple):
    caution: float
    columns: int
    idle_shares: Floats  # (parts,): of a core's power, until it has been seen at work
    programs: Ints  # (runs, tasks)
    watched_s: Floats  # (runs, programs, threads): the work seen of each, at full speed
    peak_nj: Floats  # (runs, parts): the most seen in any core, per cycle at 1 V
    peak_accesses: Floats  # (runs, banks)
    worst_nj: Floats  # (runs, cores · parts)
    worst_accesses: Floats  # (runs, banks): of one bank in a column
    worst_spread: Floats  # (runs, 1): of each, if all in a column are busy
    records: Floats  # (runs, 2, 2): the most accesses and share of any column, and of any bank

    @classmethod
    def allocate(cls, setup: Setup, caution: float) -> "Bursts":
        runs, cores, banks = setup.runs, setup.platform.cores, setup.platform.memory.banks
        programs = np.zeros((runs, max(1, *map(len, setup.tasks))), np.int64)
        for numbers, tasks in zip(programs, setup.tasks, strict=True):
            names = [task.name for task in tasks]
            numbers[: len(tasks)] = np.unique(names, return_inverse=True)[1]
        shares = np.array(cores.idle_w) + 1e-9
        return cls(
            float(caution),
            math.prod(setup.platform.memory.grid[:2]),
            shares / shares.sum(),
            programs,
            np.zeros((runs, programs.max() + 1, cores.count)),
            peak_nj=np.zeros((runs, cores.parts)),
            peak_accesses=np.zeros((runs, banks)),
            worst_nj=np.zeros((runs, cores.count * cores.parts)),
            worst_accesses=np.zeros((runs, banks)),
            worst_spread=np.full((runs, 1), np.inf),
            records=np.zeros((runs, 2, 2)),
        )


@tight_kernel
def foresee(limits: Limits, bursts: Bursts, demand: Demand, seen: Counters, elapsed: Ints) -> None:
    """Update the runs that plan, after `estimate`."""
    for run in range(len(elapsed)):
        if not elapsed[run]:
            continue
        threads, watched_s = demand.threads[run], bursts.watched_s[run]
        kept = np.exp(-elapsed[run] * limits.epoch_s / _PEAK_S) * (seen.epoch[run, 0] > 0)
        if seen.epoch[run, 0] == 0:
            for program_s in watched_s:
                fill(program_s, 0.0)
        for core, own in enumerate(threads):
            if own.task >= 0:
                work_s = seen.busy_s[run, core] * own.speed * elapsed[run]
                watched_s[_entry(bursts, run, own.task, own.thread)] += work_s
        # The next task may start at any moment, on any core that is or falls free.
        coming_s = watched_s[_entry(bursts, run, seen.next_task[run, 0], 0)]
        for own in threads:
            own.watched_s = coming_s
            if own.task >= 0:
                own_s = watched_s[_entry(bursts, run, own.task, own.thread)]
                own.watched_s = min(own_s, coming_s) if seen.waiting_tasks[run, 0] else own_s
        _foresee_cores(limits, bursts, demand, run, kept)
        _foresee_banks(limits, bursts, threads, seen.bank_accesses[run], run, kept)


@tight_kernel
def fading(limits: Limits, threads: Records) -> float:
    """The share of the doubt about the running threads that an epoch takes away."""
    watched_s = np.inf
    for own in threads:
        watched_s = min(watched_s, own.watched_s) if own.need == 1 else watched_s
    return min(2 * limits.epoch_s / (watched_s + _CORE_DOUBT[1]), 1.0)


@tight_kernel
def _entry(bursts: Bursts, run: int, task: int, thread: int) -> tuple[int, int]:
    """Of `watched_s`. Tasks wrap around as a workload repeats, and so do surplus threads."""
    program = bursts.programs[run, task % bursts.programs.shape[1]]
    return program, thread % bursts.watched_s.shape[2]


@tight_kernel
def _doubt(watched_s: float, first: float, fading_s: float, last: float) -> float:
    return first / (1 + watched_s / fading_s) ** 2 + last


@tight_kernel
def _worst(peak: float, design: float, doubt: float) -> float:
    return peak + min(doubt, 1.0) * max(design - peak, peak / 2)


@tight_kernel
def _foresee_cores(limits: Limits, bursts: Bursts, demand: Demand, run: int, kept: float) -> None:
    parts, threads, peak_nj = limits.parts, demand.threads[run], bursts.peak_nj[run]
    seen_nj, top_ghz = _DESIGN_NJ * TRICKLE, limits.levels_ghz[len(limits.levels_ghz) - 1]
    for part in range(parts):
        peak_nj[part] *= kept
        for core in range(len(threads)):
            peak_nj[part] = max(peak_nj[part], demand.work_nj[run, core * parts + part])
        seen_nj += peak_nj[part]
    for core, own in enumerate(threads):
        doubt = bursts.caution * _doubt(own.watched_s, *_CORE_DOUBT)
        for part in range(parts):
            # A busier core is taken to share its power among its parts as the busiest so far did.
            share = (peak_nj[part] + _DESIGN_NJ * TRICKLE * bursts.idle_shares[part]) / seen_nj
            block = core * parts + part
            bursts.worst_nj[run, block] = _worst(peak_nj[part], _DESIGN_NJ * share, doubt)
            if own.task >= 0 and own.speed == 0:
                demand.work_w[run, block] = _DESIGN_NJ * share * top_ghz / 2


@tight_kernel
def _foresee_banks(
    limits: Limits, bursts: Bursts, threads: Records, accesses: Floats, run: int, kept: float
) -> None:
    peaks, banks, doubt = bursts.peak_accesses[run], len(accesses), 0.0
    if banks == 0:
        return
    for own in threads:
        doubt += bursts.caution * _doubt(own.watched_s, *_BANK_DOUBT) / len(threads)
    # Heat crosses a column of banks within an epoch, so columns count as well as single banks.
    peak, design = _busiest(limits, bursts.records[run, 0], accesses, bursts.columns, kept)
    bursts.worst_spread[run, 0] = _worst(peak, design, doubt) * bursts.columns / banks
    highest, design = _busiest(limits, bursts.records[run, 1], accesses, banks, kept)
    for bank in range(banks):
        peaks[bank] = max(kept * peaks[bank], accesses[bank])
        bursts.worst_accesses[run, bank] = _worst((peaks[bank] + highest) / 2, design, doubt)


@tight_kernel
def _busiest(
    limits: Limits, record: Floats, accesses: Floats, groups: int, kept: float
) -> tuple[float, float]:
    """The most accesses that one of `groups` interleaved sets of banks has had, and may have."""
    trickle = _CROWD * limits.bandwidth
    total, busiest = trickle, 0.0
    for group in range(groups):
        own = 0.0
        for bank in range(group, len(accesses), groups):
            own += accesses[bank]
        total, busiest = total + own, max(busiest, own)
    record[0] = max(kept * record[0], busiest)
    record[1] = max(kept * record[1], (busiest + trickle / groups) / total)
    # Traffic that has gathered on some banks may next gather on others, though not on all.
    return record[0], limits.bandwidth * np.sqrt(record[1] / groups)
