"""Threads and cores, where the open scheduler's books and the manager's moves disagree."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cosim.errors import SettingError
from cosim_replay.live.seating import Seating


def seated(reservations, *threads):
    seating = Seating(4, reservations, range(4))
    for number, (task, core) in enumerate(threads):
        seating.place(number, task, core)
        seating.settle()
    return seating


def move(seating, move_to):
    tasks, slots, _ = seating.table()
    seating.move(tasks[np.argsort(move_to)], slots[np.argsort(move_to)])
    seating.settle()


def test_a_task_holds_the_cores_of_threads_yet_to_come():
    seating = seated([3], (0, 0))
    assert np.stack(seating.table()).tolist() == [[0, 0, 0, -1], [0, 1, 2, -1], [0, -1, -1, -1]]
    assert seating.pins() == []
    assert [(step.kind, step.core) for step in seating.steps(0.0)] == [
        ("reserve", 0), ("reserve", 1), ("reserve", 2), ("place", 0),
    ]  # fmt: skip


def test_a_move_onto_a_reserved_core_is_undone():
    seating = seated([2], (0, 0))
    move(seating, [1, 0, 2, 3])
    assert seating.pins() == []
    move(seating, [3, 1, 2, 0])
    assert seating.pins() == [(0, 3)]


def test_an_arrival_evicts_a_thread_from_the_cores_that_it_reserves():
    seating = seated([1, 2], (0, 0))
    move(seating, [2, 1, 0, 3])
    seating.pins()
    seating.place(1, 1, 1)  # and the scheduler reserves core 2
    seating.settle()
    assert seating.pins() == [(0, 0)]


def test_ranks_place_the_first_tasks_and_infinity_holds_one_back():
    seating = seated([1, 1, 1], (0, 0), (1, 1), (2, 2))
    seating.rank(np.array([np.inf, 2, np.inf, 1]), anew=True)
    seating.settle()
    assert seating.pins() == [(0, 3), (2, -1)]
    assert seating.started == {0, 1}
    seating.exit(0, 1.0)
    seating.settle()
    assert seating.pins() == [(2, 3)]


def test_an_empty_chip_holds_no_task_back():
    seating = seated([1], (0, 0))
    seating.rank(np.full(4, np.inf), anew=True)
    seating.settle()
    assert seating.started == {0}


def test_the_simulators_own_swap_is_followed_and_not_fought():
    seating = seated([1, 1], (0, 0), (1, 1))
    seating.place(0, 0, 1)
    seating.place(1, 1, 0)
    seating.settle()
    assert seating.table()[2].tolist() == [1, 0, -1, -1]
    assert seating.pins() == []


def test_time_sharing_is_refused():
    with pytest.raises(SettingError, match="share a core"):
        seated((), (0, 0), (0, 0))


@settings(max_examples=200)
@given(st.lists(st.integers(1, 3), min_size=1, max_size=6), st.data())
def test_the_scheduler_always_finds_its_reserved_cores_empty(reservations, data):
    """It ends the run if the core that it picks for a task's later thread is busy."""
    seating, holder, homes, affinity = Seating(4, reservations, range(4)), {}, {}, {}
    queue, numbers = list(enumerate(reservations)), iter(range(1000))

    def spawn(task):
        core = min(c for c, held in holder.items() if held == task and c not in homes.values())
        homes[number := next(numbers)] = affinity[number] = core
        seating.place(number, task, core)

    for action in data.draw(st.lists(st.sampled_from(["arrive", "spawn", "exit", "move"]))):
        free = sorted(set(range(4)) - set(holder))
        spare = sorted(set(holder) - set(homes.values()))
        if action == "arrive" and queue and queue[0][1] <= len(free):
            task, count = queue.pop(0)
            holder |= dict.fromkeys(free[:count], task)
            spawn(task)
        elif action == "spawn" and spare:
            spawn(holder[data.draw(st.sampled_from(spare))])
        elif action == "exit" and homes:
            number = data.draw(st.sampled_from(sorted(homes)))
            task = holder[homes.pop(number)]
            del affinity[number]
            seating.exit(number, 0.0)
            if all(holder[core] != task for core in homes.values()):
                holder = {core: held for core, held in holder.items() if held != task}
        elif action == "move":
            move(seating, data.draw(st.permutations(range(4))))
        seating.settle()
        affinity.update(seating.pins())
        cores = list(affinity.values())
        assert len(set(cores)) == len(cores) and min(cores, default=0) >= 0
        assert not set(cores) & (set(holder) - set(homes.values()))
