"""Arrivals, the queue, mapping and migration."""

import heapq
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cosim.errors import ManagerError, SettingError
from cosim.workload.program import Task
from cosim_replay import Decision, Manager, run


class Scripted(Manager):
    def __init__(self, at_epoch, **knobs):
        self.at_epoch, self.knobs = at_epoch, knobs

    def decide(self, seen):
        return Decision(**self.knobs) if seen.epoch[0, 0] == self.at_epoch else Decision()


def mapping(result, epoch):
    return result.epochs.filter(like="task.").iloc[epoch].tolist()


@given(st.lists(st.tuples(st.floats(0, 8), st.integers(1, 4), st.integers(1, 3)), min_size=1))
def test_starts_and_exits_are_those_of_an_ideal_queue(workload, program, jobs):
    jobs = sorted(jobs)
    tasks = [Task(program(length, threads), arrival_s=ms * 1e-3) for ms, threads, length in jobs]
    result = run(workload(*tasks), "fixed:ghz=3", start="ambient")

    free_ms, start_ms, expected = [0.0] * 4, 0.0, []
    for arrival_ms, threads, length_ms in jobs:
        start_ms = max(start_ms, arrival_ms, *(heapq.heappop(free_ms) for _ in range(threads)))
        expected.append((start_ms, start_ms + length_ms * 4 / 3))
        for _ in range(threads):
            heapq.heappush(free_ms, expected[-1][1])
    found_ms = result.tasks[["start_s", "exit_s"]].to_numpy() * 1e3
    assert found_ms == pytest.approx(np.array(expected), abs=1e-4)
    assert result.summary.mean_response_s == pytest.approx(result.tasks["response_s"].mean())


def test_arrival_patterns(workload, program):
    def arrivals_ms(pattern, seed=0, count=4):
        tasks = workload(*[program(1)] * count)
        result = run(tasks, "fixed", arrivals=pattern, seed=seed, start="ambient")
        return (result.tasks["arrival_s"] * 1e3).round(6).tolist()

    assert arrivals_ms("uniform:interval_ms=2.5") == [0, 2.5, 5, 7.5]
    assert arrivals_ms("Uniform:batch=2") == [0, 0, 10, 10]
    assert arrivals_ms("0, 7,3,3.5") == [0, 3, 3.5, 7]
    assert arrivals_ms("poisson", 1) == arrivals_ms("poisson", 1) != arrivals_ms("poisson", 2)
    gaps_ms = np.diff(arrivals_ms("poisson:interval_ms=2", count=2000))
    assert (gaps_ms.mean(), gaps_ms.std()) == pytest.approx((2, 2), rel=0.1)
    for pattern in ("0,1", "0,1,2,-3", "bursty", "poisson:rate=3", "uniform:interval_ms=-1"):
        with pytest.raises(SettingError):
            arrivals_ms(pattern)


def test_tasks_keep_their_recorded_cores_unless_the_manager_ranks_them(workload, program):
    tasks = workload(Task(program(threads=2), cores=(3, 1)), program())
    assert mapping(run(tasks, "fixed"), 0) == [1, 0, -1, 0]
    assert mapping(run(tasks, "first_unused"), 0) == [0, 0, 1, -1]
    assert mapping(run(tasks, Scripted(0, core_rank=[9, 1, np.inf, 2])), 0) == [1, 0, -1, 0]


@pytest.mark.parametrize("move_to", list(permutations(range(4))))
def test_every_permutation_moves_threads_with_their_power(workload, program, move_to):
    tasks = workload(*(program(work_w=watts) for watts in (2.0, 4.0, 6.0)))
    result = run(tasks, Scripted(3, move_to=move_to), start="ambient")
    assert [mapping(result, 6)[core] for core in move_to] == [0, 1, 2, -1]
    power_w = result.epochs.filter(like="power_w.C_").iloc[6].to_numpy()[list(move_to)]
    assert power_w[:3] - power_w[3] == pytest.approx([2, 4, 6], abs=0.1)
    assert result.summary.migrations == sum(move_to[core] != core for core in range(3))


def test_coldest_core_flees_the_heat(workload, program):
    tasks = workload(Task(program(work_w=20.0), repeats=10))
    stay, flee = (
        run(tasks, manager, start="ambient") for manager in ("fixed", "coldest-core:critical_c=49")
    )
    assert flee.summary.migrations > 3
    assert flee.epochs["peak_c"].iloc[-5] < stay.epochs["peak_c"].iloc[-5] - 0.5


def test_a_task_that_is_never_placed_stops_the_run(workload, program):
    with pytest.raises(ManagerError, match="let a waiting task start"):
        run(workload(program()), Scripted(0, core_rank=np.inf), history=False)
