"""The scheduler's messages, for the cases that a plain run does not show."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from cosim_adapters.sniper.placement import read_placement
from cosim_adapters.sniper.source import Source


@pytest.fixture
def place(mix):
    def follow(*messages):
        lines = [f"[Scheduler]: {message}" for message in messages]
        mix.edit("stdout.log", lambda _: "\n".join([*lines, "[SNIPER] Leaving ROI after 1 s"]))
        return read_placement(Source(mix.path))

    return follow


def start(task, *cores):
    reserving = [f"Assigning Core {core} to Task {task}" for core in cores]
    return [*reserving, thread(task, task, cores[0])]


def thread(number, task, core):
    return f"Setting Affinity for Thread {number} from Task {task} to Core {core}"


def at(ms):
    return f"Migration invoked at {ms * 1e6:,.0f} ns".replace(",", ".")


def test_a_later_thread_takes_over_a_slot_even_one_that_moved_unseen(place):
    placement = place(
        *start(0, 0, 1),
        at(1),
        thread(5, 0, 1),
        "Thread 5 from Task 0 Exiting at Time 2.000.000 ns",
        at(3),
        thread(6, 0, 3),
    )
    assert placement.tasks[0].cores == (0, 1)
    expected = [[0, -1, -1, -1], [0, 1, -1, -1], [0, -1, -1, -1], [0, -1, -1, 1]]
    assert_array_equal(placement.thread[:16:4], expected)
    assert_array_equal(placement.task[[0, 12]], [[0, 0, -1, -1], [0, -1, -1, 0]])


def test_two_tasks_swap_cores(place):
    swap = ["moving thread 0 from core 0 to core 1", "moving thread 1 from core 1 to core 0"]
    placement = place(*start(0, 0), *start(1, 1), at(1), *swap)
    assert_array_equal(placement.task[[3, 4, -1], :2], [[0, 1], [1, 0], [1, 0]])


def test_a_thread_that_moves_within_an_interval_is_on_one_core(place):
    placement = place(*start(0, 0), at(1.05), "moving thread 0 from core 0 to core 2")
    assert_array_equal(np.argwhere(placement.thread[3:6] == 0), [[0, 0], [1, 2], [2, 2]])


def test_a_queued_task_arrives_before_it_starts(place):
    result = "Task 1 (Response/Service/Wait) Time (ns)  :\t4500000\t3000000\t1500000"
    ending = "Thread 1 from Task 1 Exiting at Time 5.000.000 ns"
    task = place(*start(0, 0), at(2), *start(1, 2), ending, result).tasks[1]
    assert (task.arrival_s, task.start_s, task.exit_s) == pytest.approx((0.5e-3, 2e-3, 5e-3))


def test_threads_are_numbered_by_creation_whatever_order_the_cores_were_chosen_in(place):
    reserving = [f"Assigning Core {core} to Task 0" for core in (1, 3, 0)]
    placement = place(*reserving, thread(0, 0, 0), thread(1, 0, 1), thread(2, 0, 3))
    assert placement.tasks[0].cores == (0, 1, 3)
    assert_array_equal(placement.thread[0], [0, 1, -1, 2])
