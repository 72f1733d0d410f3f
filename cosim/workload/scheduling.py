"""The open system: tasks arrive, queue in order, take cores and exit, all within an epoch."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cosim.arrays import Ints, Records
from cosim.epoch.state import STARVED, TASK, State
from cosim.errors import SettingError
from cosim.jit import tight_kernel
from cosim.platform import Platform
from cosim.workload.library import Library
from cosim.workload.program import Program, Workload
from cosim.workload.progress import advance

# Times closer than this are one instant, so that rounding never adds an epoch.
_INSTANT_S = 1e-12
# A manager may keep a task off an empty chip, to let it cool, but not for ever.
STARVATION_S = 30.0


class Queue(NamedTuple):
    """The tasks of each run, in order of arrival."""

    tasks: Records  # (runs, tasks)
    places: Ints  # (runs, tasks, threads): the core of each thread
    homes: Ints  # like `places`: the cores that a task asks for, or -1

    @classmethod
    def allocate(cls, workloads: Sequence[Workload], platform: Platform, runs: int) -> "Queue":
        """Room in each run for any of `workloads`."""
        tasks = (task for workload in workloads for task in workload.tasks)
        widest = max((task.program for task in tasks), key=lambda program: program.threads)
        if widest.threads > platform.cores.count:
            raise SettingError(
                f"'{widest.name}' needs {widest.threads} cores,"
                f" but {platform.name} has {platform.cores.count}"
            )
        shape = (runs, max(len(workload.tasks) for workload in workloads), widest.threads)
        return cls(
            np.zeros(shape[:2], TASK),
            np.zeros(shape, np.int32),
            np.zeros(shape, np.int32),
        )

    def load(
        self, state: State, runs: Ints, workload: Workload, numbers: dict[Program, int]
    ) -> None:
        """Give `runs` the tasks of `workload`; `numbers` places each program in the library."""
        tasks = np.zeros(self.tasks.shape[1], TASK)
        homes = np.full(self.homes.shape[1:], -1)
        tasks["start_s"] = tasks["exit_s"] = np.nan
        fields = tasks[["program", "threads", "repeats", "arrival_s"]]
        for index, task in enumerate(workload.tasks):
            program = task.program
            fields[index] = numbers[program], program.threads, task.repeats, task.arrival_s
            homes[index, : len(task.cores)] = task.cores
        self.tasks[runs] = tasks
        self.homes[runs] = homes
        state.runs["task_count"][runs] = len(workload.tasks)


@tight_kernel
def run_tasks(
    library: Library, state: State, queue: Queue, epoch_s: float, duration_s: float, rounds: int
) -> None:
    """Advance each live run by an epoch. Its workload repeats until `rounds` or `duration_s`."""
    for index in range(len(state.runs)):
        run = state.runs[index]
        if run.done:
            continue
        _clear_activity(state, index)
        end_s = min((run.epochs + 1) * epoch_s, duration_s)
        now_s = run.time_s
        while now_s < end_s - _INSTANT_S:
            admit(state, queue, index, now_s)
            advance(library, state, index, queue.tasks[index], queue.places[index], end_s)
            _retire(state, queue, index)
            if run.running == 0 and run.next_task == run.task_count:
                if run.rounds + 1 == rounds:
                    end_s = run.last_exit_s
                    run.ending = True
                    break
                run.rounds += 1
                run.next_task = 0
                run.round_start_s = run.last_exit_s
            now_s = max(now_s, _next_start_s(state, queue, index))
        run.ending |= end_s >= duration_s - _INSTANT_S
        run.span_s = end_s - run.time_s
        run.time_s = end_s
        run.epochs += 1
        _count_waiting(run, queue.tasks[index])
        if run.running == 0 and run.waiting > 0:
            arrival_s = run.round_start_s + queue.tasks[index, run.next_task].arrival_s
            if end_s > max(arrival_s, run.last_exit_s) + STARVATION_S:
                run.fault = STARVED


@tight_kernel
def admit(state: State, queue: Queue, index: int, now_s: float) -> None:
    """Start tasks from the head of the queue until one has not arrived or does not fit."""
    run, cores = state.runs[index], state.cores[index]
    while _next_start_s(state, queue, index) <= now_s + _INSTANT_S:
        task, home = queue.tasks[index, run.next_task], queue.homes[index, run.next_task]
        at_home = not run.ranked
        for thread in range(task.threads):
            at_home = at_home and 0 <= home[thread] < len(cores)
            at_home = at_home and _is_free(cores[home[thread]], now_s)
        for thread in range(task.threads):
            best = home[thread] if at_home else -1
            for core in range(0 if at_home else len(cores)):
                if _is_free(cores[core], now_s) and (
                    best < 0 or cores[core].rank < cores[best].rank
                ):
                    best = core
            queue.places[index, run.next_task, thread] = best
            cores[best].task, cores[best].thread = run.next_task, thread
            cores[best].active, cores[best].stall_s = True, 0.0
            cores[best].position = cores[best].accesses_per_s = 0.0
        task.clock_s, task.position, task.stride, task.repeats_left = now_s, 0.0, 1.0, task.repeats
        if run.rounds == 0:
            task.start_s = now_s
        run.next_task += 1
        run.running += 1


@tight_kernel
def admit_first_tasks(state: State, queue: Queue) -> None:
    """Place the tasks that are there at time 0, so that the first decision knows of them."""
    for index in range(len(state.runs)):
        if state.runs[index].epochs == 0:
            admit(state, queue, index, 0.0)
            _count_waiting(state.runs[index], queue.tasks[index])


@tight_kernel
def _is_free(core: Records, now_s: float) -> bool:
    return bool(core.task < 0 and core.rank < math.inf and core.free_from_s <= now_s + _INSTANT_S)


@tight_kernel
def _next_start_s(state: State, queue: Queue, index: int) -> float:
    """When the head of the queue can start, given the cores released so far."""
    run, cores = state.runs[index], state.cores[index]
    earliest_s = math.inf
    if run.next_task == run.task_count:
        return earliest_s
    task = queue.tasks[index, run.next_task]
    for last in cores:
        if last.task < 0 and last.free_from_s < earliest_s:
            free = 0
            for core in cores:
                free += _is_free(core, last.free_from_s)
            if free >= task.threads:
                earliest_s = last.free_from_s
    return float(max(earliest_s, run.round_start_s + task.arrival_s))


@tight_kernel
def _retire(state: State, queue: Queue, index: int) -> None:
    run = state.runs[index]
    for core in state.cores[index]:
        if core.task < 0 or queue.tasks[index, core.task].repeats_left > 0:
            continue
        task = queue.tasks[index, core.task]
        if core.thread == 0:
            run.running -= 1
            run.exits += 1
            run.response_sum_s += task.clock_s - run.round_start_s - task.arrival_s
            run.last_exit_s = max(run.last_exit_s, task.clock_s)
            if run.rounds == 0:
                task.exit_s = task.clock_s
        core.task, core.thread, core.active, core.free_from_s = -1, -1, False, task.clock_s


@tight_kernel
def _count_waiting(run: Records, tasks: Records) -> None:
    low, high = run.next_task, run.task_count
    while low < high:
        middle = (low + high) // 2
        if run.round_start_s + tasks[middle].arrival_s <= run.time_s + _INSTANT_S:
            low = middle + 1
        else:
            high = middle
    run.waiting = low - run.next_task


@tight_kernel
def _clear_activity(state: State, index: int) -> None:
    for core in state.cores[index]:
        core.instructions = core.compute_s = core.busy_s = core.dram_s = 0.0
        core.dram_accesses = core.uncore_accesses = 0.0
    for block in range(state.work_energy_j.shape[1]):
        state.work_energy_j[index, block] = 0
    for bank in range(state.bank_accesses.shape[1]):
        state.bank_accesses[index, bank] = 0
