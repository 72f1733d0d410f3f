"""One workload from several recordings of its programs.

The first recording gives the slices. The others correct how its stalls divide among the clocks and
DRAM, add points to the miss curve, and lend power and bank counts where it has none.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cosim.arrays import Floats, Records
from cosim.errors import InputError
from cosim.recording import Recording
from cosim.workload.library import prefix_sums
from cosim.workload.misses import price_s
from cosim.workload.program import Program, Workload, columns, fields
from cosim.workload.slicing import Sliced, assemble, slice_tasks

# Two tasks are one program if their instruction counts agree this well.
_SAME_PROGRAM = 0.02
# The relative error in time that is worth a correction of 100 %.
_DAMPING = 0.01
_LARGEST_CORRECTION = 0.9


def fit_workload(base: Recording, others: Sequence[Recording] = ()) -> Workload:
    """The tasks of `base`, fitted to runs of the same programs under other settings.

    Tasks are matched by their threads and instructions, since simulators' names may be stand-ins.
    """
    own = slice_tasks(base)
    twins: list[list[Sliced]] = [[] for _ in own]
    for other in others:
        matches = [
            (found, candidate)
            for candidate in slice_tasks(other)
            for found, sliced in zip(twins, own, strict=True)
            if same_program(sliced.task.program, candidate.task.program)
        ]
        if not matches:
            raise InputError(
                f"{other.name} has no task with the threads and the instruction count"
                f" of a task of {base.name}, so they are not runs of one program"
            )
        for found, candidate in matches:
            found.append(candidate)
    tasks = [
        replace(sliced.task, program=_fit_program(sliced, found))
        for sliced, found in zip(own, twins, strict=True)
    ]
    workload = assemble(base, tasks)
    fitted_to = f"; fitted to {', '.join(other.name for other in others)}" if others else ""
    return replace(workload, origin=workload.origin + fitted_to)


def same_program(program: Program, other: Program) -> bool:
    """Whether two programs have as many threads, with as many instructions in each."""
    own, theirs = (each.work["instructions"][0].sum(0) for each in (program, other))
    if own.shape != theirs.shape:
        return False
    return bool(np.abs(own - theirs).sum() <= _SAME_PROGRAM * own.sum())


def _fit_program(base: Sliced, twins: list[Sliced]) -> Program:
    program = base.task.program
    by_size: dict[float, list[Sliced]] = {}
    for sliced in (base, *twins):
        by_size.setdefault(sliced.task.program.cache_kib[0], []).append(sliced)
    corrections = _fit_corrections(base, by_size[program.cache_kib[0]][1:])
    sizes_kib, curve = sorted(by_size), []
    for size_kib in sizes_kib:
        sliced = by_size[size_kib][0]
        work = _correct(sliced, corrections)
        curve.append(work if sliced is base else _resample(work, sliced.task.program, program))
    fitted = replace(program, work=fields(np.stack(curve)), cache_kib=tuple(sizes_kib))

    for twin in (sliced.task.program for sliced in twins):
        if fitted.modelled_power and not twin.modelled_power:
            energy_j = _resample(twin.energy_j, twin, program)
            fitted = replace(fitted, energy_j=energy_j, modelled_power=False)
        if fitted.bank_shares is None and twin.bank_shares is not None:
            accesses = (twin.work["accesses"][0] + 1)[..., None] * twin.bank_shares[:, None]
            counts = _resample(accesses, twin, program).sum(1) + 1e-9
            fitted = replace(fitted, bank_shares=counts / counts.sum(1, keepdims=True))
    return fitted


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


def _trades(sliced: Sliced) -> Floats:
    """(trades, slices, threads, fields): changes to work that leave its recorded time as it is."""
    work, prices = sliced.task.program.work[0], sliced.prices
    more_serial, more_clocked, more_queued = trades = np.zeros((3, *work.shape), work.dtype)

    # Compute that is really waiting for misses.
    hidden = np.minimum(
        work["serial_misses"], work["compute_cycles"] * prices["cycle_s"] / prices["latency_s"]
    )
    more_serial["serial_misses"] = more_serial["branch_misses"] = hidden
    more_serial["compute_cycles"] = -hidden * prices["latency_s"] / prices["cycle_s"]
    # Time on the way to DRAM that really follows the core's clock.
    more_clocked["miss_cycles"] = work["miss_cycles"]
    more_clocked["miss_s"] = -work["miss_cycles"] * prices["cycle_s"]
    # More of the queue than it seemed.
    more_queued["queued_misses"] = work["queued_misses"]
    more_queued["miss_s"] = -work["queued_misses"] * prices["queue_s"]
    return columns(trades)


def _fit_corrections(base: Sliced, twins: list[Sliced]) -> Floats:
    """How much of each trade best predicts the busy time of `twins`, by damped least squares."""
    program, trades = base.task.program, _trades(base)
    slopes, errors = [_DAMPING * np.eye(len(trades))], [np.zeros(len(trades))]
    for twin in twins:
        theirs = twin.task.program
        recorded_s, predicted_s, *traded_s = (
            (price_s(work, twin.prices) - work["wait_s"]).sum()
            for work in (
                theirs.work[0],
                *(
                    fields(_resample(amounts, program, theirs))
                    for amounts in (columns(program.work[0]), *trades)
                ),
            )
        )
        slopes.append(np.array([traded_s]) / recorded_s)
        errors.append(np.array([1 - predicted_s / recorded_s]))
    amounts = np.linalg.lstsq(np.concatenate(slopes), np.concatenate(errors))[0]
    return np.clip(amounts, -_LARGEST_CORRECTION, _LARGEST_CORRECTION)


def _correct(sliced: Sliced, corrections: Floats) -> Floats:
    change = np.tensordot(corrections, _trades(sliced), 1)
    work: Records = fields(columns(sliced.task.program.work[0]) + change)
    work["branch_misses"] = np.maximum(work["branch_misses"], 0)
    return columns(work)
