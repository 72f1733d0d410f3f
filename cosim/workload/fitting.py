"""One program from several recordings of it.

The first recording gives the slices. The others add points to the miss curve, and lend power and
bank counts where it has none. Three corrections move time among the core's clock, DRAM's latency
and its queue without changing the recorded time, so that they can be fitted to the others.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cosim.arrays import Floats
from cosim.workload.library import prefix_sums
from cosim.workload.program import Program, columns, fields
from cosim.workload.slicing import Sliced

CORRECTIONS = 3

# Two tasks are one program if their instruction counts agree this well.
_SAME_PROGRAM = 0.02


def same_program(program: Program, other: Program) -> bool:
    """Whether two programs have as many threads, with as many instructions in each."""
    own, theirs = (each.work["instructions"][0].sum(0) for each in (program, other))
    if own.shape != theirs.shape:
        return False
    return bool(np.abs(own - theirs).sum() <= _SAME_PROGRAM * own.sum())


def counterpart(program: Program, candidates: Sequence[Program], place: int) -> int | None:
    """Which candidate is a run of `program`; among several, that at `place`.

    Names do not count, since a simulator's may be stand-ins.
    """
    same = [index for index, other in enumerate(candidates) if same_program(program, other)]
    return place if place in same else next(iter(same), None)


def merged(base: Sliced, twins: Sequence[Sliced], corrections: Floats) -> Program:
    """The program of `base` with what `twins` add to it, and with the corrections made."""
    program = base.task.program
    by_size = {sliced.task.program.cache_kib[0]: sliced for sliced in reversed((base, *twins))}
    curve = []
    for _, sliced in sorted(by_size.items()):
        work = _corrected(sliced, corrections)
        curve.append(work if sliced is base else _resample(work, sliced.task.program, program))
    fitted = replace(program, work=fields(np.stack(curve)), cache_kib=tuple(sorted(by_size)))

    for twin in (sliced.task.program for sliced in twins):
        if fitted.modelled_power and not twin.modelled_power:
            energy_j = _resample(twin.energy_j, twin, program)
            fitted = replace(fitted, energy_j=energy_j, modelled_power=False)
        if fitted.bank_shares is None and twin.bank_shares is not None:
            accesses = (twin.work["accesses"][0] + 1)[..., None] * twin.bank_shares[:, None]
            counts = _resample(accesses, twin, program).sum(1) + 1e-9
            fitted = replace(fitted, bank_shares=counts / counts.sum(1, keepdims=True))
    return fitted


def _corrected(sliced: Sliced, corrections: Floats) -> Floats:
    """Each correction is the logarithm of a factor on an amount that counters leave in doubt."""
    work, prices = sliced.task.program.work[0].copy(), sliced.prices
    more_hidden, more_clocked, more_queued = np.expm1(corrections)

    # Compute that is really a wait for misses. The count of blocking misses is seldom far off.
    miss_cycles = prices["latency_s"] / prices["cycle_s"]
    blocking = work["serial_misses"] - work["branch_misses"]
    hidden = more_hidden * (work["branch_misses"] + 0.05 * blocking)
    hidden = np.minimum(hidden, 0.9 * work["compute_cycles"] / miss_cycles)
    work["serial_misses"] += hidden
    work["branch_misses"] = np.maximum(work["branch_misses"] + hidden, 0)
    work["compute_cycles"] -= hidden * miss_cycles

    for name, price, more in (
        ("miss_cycles", "cycle_s", more_clocked),
        ("queued_misses", "queue_s", more_queued),
    ):
        work["miss_s"] -= more * work[name] * prices[price]
        work[name] *= 1 + more
    return columns(work)


def _resample(amounts: Floats, source: Program, target: Program) -> Floats:
    """(slices, threads, n) of `source`, moved to the slices of `target` by instruction count."""
    resampled = np.empty((target.slices, *amounts.shape[1:]))
    for thread in range(target.threads):
        old, new = (_progress(program, thread) for program in (source, target))
        for column, sums in enumerate(prefix_sums(amounts[:, thread]).T):
            resampled[:, thread, column] = np.diff(np.interp(new, old, sums))
    return resampled


def _progress(program: Program, thread: int) -> Floats:
    """The share of a thread's instructions that is done at each edge; it always rises."""
    done = prefix_sums(program.work["instructions"][0, :, thread] + 1e-3)
    return np.asarray(done / done[-1])
