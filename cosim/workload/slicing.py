"""From a recording, indexed by time, to a workload, indexed by work."""

import logging
from typing import NamedTuple

import numpy as np

from cosim.arrays import Bools, Floats, Ints, Records
from cosim.errors import InputError
from cosim.recording import Recording
from cosim.workload.counters import ratio
from cosim.workload.dram import refill_s
from cosim.workload.energy import activity_energy_j, fill_gaps, recorded_energy_j
from cosim.workload.library import part_shares
from cosim.workload.misses import bank_shares, core_work, price_s
from cosim.workload.program import SYNC, TIME_FIELDS, Program, Task, Workload

# A thread counts as idle or as busy throughout a slice if it is within this share of it.
_IDLE_SHARE, _BUSY_SHARE = 0.01, 0.97


class Sliced(NamedTuple):
    """A recorded task, with what its work cost in the recording and when it ended."""

    task: Task
    prices: Records  # (slices, threads) of PRICES
    exit_s: float


def workload_from_recording(recording: Recording) -> Workload:
    """One task for each recorded one, with a slice for each interval that it ran in."""
    return assemble(recording, [sliced.task for sliced in slice_tasks(recording)])


def assemble(recording: Recording, tasks: list[Task]) -> Workload:
    """Tasks that came from `recording` as a workload, labelled with where its power is from."""
    origin = f"{recording.name}, a run recorded by {recording.tool}"
    if any(task.program.modelled_power for task in tasks):
        origin += "; core power is from the activity model, not recorded"
        note = "%s has no core power; it is estimated by the activity model"
        logging.getLogger("cosim").info(note, recording.name)
    return Workload(recording.name, tuple(tasks), recording.platform, origin)


def slice_tasks(recording: Recording) -> list[Sliced]:
    """Every task of `recording` that did any work, in order of arrival."""
    per_core: list[Records] = [*core_work(recording)]
    per_core += [recorded_energy_j(recording), activity_energy_j(recording)]
    shares, decisions = bank_shares(recording), recording.decisions
    tasks = []
    for index, task in enumerate(recording.tasks):
        span_s = np.diff(np.clip(decisions.edges_s, task.start_s, task.exit_s))
        rows = np.flatnonzero(span_s > 0)
        core, alive = _places(recording, index, rows)
        work, prices, recorded_j, activity_j = (values[rows[:, None], core] for values in per_core)
        work[~alive], recorded_j[~alive], activity_j[~alive] = 0, 0, 0
        if work["compute_cycles"].sum() < 1:
            continue
        overhead_s = _overhead_s(recording, rows, core, alive, work, prices)
        sync = _fit_to_spans(work, prices, span_s[rows], overhead_s)
        platform = recording.platform
        program = Program(
            task.name,
            work[None],
            (platform.uncore.cache_kib,),
            sync,
            alive,
            fill_gaps(recorded_j, activity_j, part_shares(platform)),
            None if shares is None else shares[rows],
            slice_s=float(span_s[rows].mean()),
            modelled_power=bool(np.isnan(recorded_j[alive]).all()),
        )
        tasks.append(Sliced(Task(program, 1, task.arrival_s, task.cores), prices, task.exit_s))
    if not tasks:
        raise InputError(f"{recording.name} has no interval in which a task did any work")
    return sorted(tasks, key=lambda sliced: sliced.task.arrival_s)


def _places(recording: Recording, index: int, rows: Ints) -> tuple[Ints, Bools]:
    """(slices, threads): the core of each thread of a task, and whether it had one."""
    decisions, threads = recording.decisions, len(recording.tasks[index].cores)
    thread = np.where(decisions.task[rows] == index, decisions.thread[rows], -1)
    holds = thread[:, None] == np.arange(threads)[:, None]
    return holds.argmax(2), np.asarray(holds.any(2))


def _overhead_s(
    recording: Recording, rows: Ints, core: Ints, alive: Bools, work: Records, prices: Records
) -> Floats:
    """What replay charges by itself for the recording's frequency changes and migrations."""
    cores, frequency_ghz = recording.platform.cores, recording.decisions.frequency_ghz
    switched = np.diff(frequency_ghz, axis=0, prepend=frequency_ghz[:1])[rows[:, None], core] != 0
    moved = np.diff(core, axis=0, prepend=core[:1]) != 0
    uncore_cycles = (work["uncore_cycles"] + work["directory_cycles"]).sum(0)
    stall_s = uncore_cycles * prices["uncore_cycle_s"]
    stall_s += work["serial_misses"].sum(0) * prices["latency_s"]
    cold_s = refill_s(stall_s, work["uncore_accesses"].sum(0))
    lost_s = switched * cores.clock.switch_s + moved * (cores.migration_s + cold_s)
    return np.asarray(lost_s * alive * _shifted(alive, 1))


def _shifted(flags: Bools, slices: int) -> Bools:
    """The flags of the slice before (1) or after (−1), and false beyond the ends."""
    return np.pad(flags, [(1, 1), (0, 0)])[1 - slices :][: len(flags)]


def _fit_to_spans(work: Records, prices: Records, span_s: Floats, overhead_s: Floats) -> Records:
    """Explain each slice's time that `work` leaves open, and return the slices' SYNC."""
    open_s = np.maximum(span_s[:, None] - overhead_s, span_s[:, None] / 2)
    busy_s = price_s(work, prices)
    busy, idle = busy_s >= _BUSY_SHARE * open_s, busy_s <= _IDLE_SHARE * open_s
    sync = np.zeros(len(work), SYNC)
    if work.shape[1] > 1:
        # A thread that was busy and now waits has reached a meeting; one that resumes has left it.
        was_busy = _shifted(busy, 1)
        sync["joint"] = ~(busy | idle | was_busy).all(1) | idle.all(1)
        sync["meet"] = (~idle & ~was_busy).any(1)
    joint = sync["joint"][:, None]
    open_s = np.where(joint, open_s.min(1, keepdims=True), open_s)

    # What is left of a busy thread's slice is rounding in the log, and parts too small to list.
    scale = np.where(busy & ~joint | (busy_s > open_s), ratio(open_s, busy_s), 1)
    for name in TIME_FIELDS:
        work[name] *= scale
    busy_s *= scale

    others_s = busy_s.sum(1) - busy_s.max(1)
    waiting_s = np.maximum((open_s - busy_s).min(1), 0)
    sync["serial_share"] = np.minimum(ratio(waiting_s, others_s), 1) * sync["joint"]
    asleep_s = np.maximum(waiting_s - sync["serial_share"] * others_s, 0)
    work["wait_s"][np.arange(len(work)), busy_s.argmax(1)] = asleep_s
    return sync
