"""Which core each thread of a live run is on, beside where the simulator's scheduler put it.

A script can move a thread, but the open scheduler does not learn of it. It goes on giving new
threads the cores that it believes free, and ends the run if a reserved one turns out to be busy.
So its books are kept here too: new threads are sent on to cores that are really free, and a core
that is reserved for a thread yet to come is kept empty.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np

from cosim.arrays import Floats, Ints
from cosim.errors import SettingError
from cosim_adapters.sniper.console import Step

NOWHERE = -1


@dataclass
class Thread:
    task: int
    slot: int  # its number within the task
    home: int  # the core that the scheduler believes it is on
    affinity: int  # the core that the simulator was last told
    core: int = NOWHERE  # the core that it is meant to be on; nowhere while it is held back
    noted: int = NOWHERE  # the core that the recording has


class Seating:
    """`reservations` is the number of cores that the scheduler sets aside for each task."""

    def __init__(self, cores: int, reservations: Sequence[int], preferred: Sequence[int]) -> None:
        self.threads: dict[int, Thread] = {}
        self.started: set[int] = set()
        self.ranks: Floats | None = None
        self._cores, self._reservations, self._preferred = cores, reservations, preferred
        self._spare: dict[int, int] = {}  # reserved cores that have no thread, and their tasks
        self._steered = False
        self._running: set[int] = set()
        self._steps: list[Step] = []

    def place(self, number: int, task: int, core: int) -> None:
        """The simulator has given a thread its first core, or has moved it."""
        if thread := self.threads.get(number):
            if core in self._spare:
                self._spare[thread.home] = self._spare.pop(core)
            for other in self.threads.values():
                if other.core == core:
                    other.core = thread.core
            thread.home = thread.affinity = thread.core = core
            return
        slot = next(self._unused_slots(task))
        first = all(other.task != task for other in self.threads.values())
        self.threads[number] = Thread(task, slot, home=core, affinity=core)
        if first and task < len(self._reservations):
            taken = {*self._spare, *(other.home for other in self.threads.values())}
            free = [core for core in self._preferred if core not in taken]
            self._spare |= dict.fromkeys(free[: self._reservations[task] - 1], task)
        elif own := [spare for spare, holder in self._spare.items() if holder == task]:
            del self._spare[core if core in self._spare else own[0]]

    def exit(self, number: int, time_s: float) -> None:
        if not (thread := self.threads.pop(number, None)):
            return
        task = thread.task
        self._steps.append(Step(time_s, "exit", task, number))
        if all(other.task != task for other in self.threads.values()):
            self._spare = {core: holder for core, holder in self._spare.items() if holder != task}
            self._running.discard(task)
            self._steps.append(Step(time_s, "finish", task))
        elif self._reservations:
            self._spare[thread.home] = task

    def rank(self, ranks: Floats, *, anew: bool) -> None:
        """From now on new threads take the lowest ranks; with `anew`, the present ones too."""
        self.ranks, self._steered = ranks, True
        if anew:
            self.started.clear()
            for thread in self.threads.values():
                thread.core = NOWHERE

    def move(self, tasks: Ints, slots: Ints) -> None:
        """Put each thread on the core that has its task and slot."""
        cores = {seat: core for core, seat in enumerate(zip(tasks, slots, strict=True))}
        for thread in self.threads.values():
            core = cores.get((thread.task, thread.slot), NOWHERE)
            self._steered |= core != thread.core
            thread.core = core

    def settle(self) -> None:
        """Find a core for each thread that has none, or is on a reserved one."""
        queue_blocked = False
        for _, thread in sorted(self.threads.items()):
            if thread.core != NOWHERE and not (self._steered and thread.core in self._spare):
                continue
            occupied = {other.core for other in self.threads.values()} - {NOWHERE}
            free = [core for core in range(self._cores) if core not in {*occupied, *self._spare}]
            if not free or (not self._steered and thread.home in occupied):
                raise SettingError("two threads share a core; cosim needs a core for each thread")
            ranks = np.zeros(self._cores) if self.ranks is None else self.ranks
            # An evicted thread goes back to where it came from; a new one to the lowest rank.
            own = thread.affinity if self.ranks is None or thread.core != NOWHERE else NOWHERE
            best = min(free, key=lambda core: (core != own, ranks[core]))
            # Sniper ends a run in which no thread can go on, so an empty chip holds none back.
            if thread.task not in self.started and occupied:
                queue_blocked |= bool(ranks[best] == np.inf)
                if queue_blocked:
                    continue
            thread.core = best
            self.started.add(thread.task)

    def table(self) -> tuple[Ints, Ints, Ints]:
        """For each core: the task that holds it, the slot in that task, and the thread, or -1."""
        table = np.full((3, self._cores), -1)
        slots = {task: self._unused_slots(task) for task in self._spare.values()}
        for core, task in self._spare.items():
            table[:2, core] = task, next(slots[task])
        for number, thread in self.threads.items():
            if thread.core != NOWHERE:
                table[:, thread.core] = thread.task, thread.slot, number
        return table[0], table[1], table[2]

    def pins(self) -> list[tuple[int, int]]:
        """The threads that the simulator must be told to move, with their cores."""
        astray = {n: t for n, t in self.threads.items() if self._steered and t.core != t.affinity}
        for thread in astray.values():
            thread.affinity = thread.core
        return [(number, thread.core) for number, thread in astray.items()]

    def steps(self, time_s: float) -> list[Step]:
        """What has changed since the last call, in the terms of the scheduler's own messages."""
        steps, self._steps = self._steps, []
        for number, thread in self.threads.items():
            if thread.core in (thread.noted, NOWHERE):
                continue
            if (task := thread.task) not in self._running:
                self._running.add(task)
                spare = [core for core, holder in self._spare.items() if holder == task]
                steps += [Step(time_s, "reserve", task, core=c) for c in (thread.core, *spare)]
            new = thread.noted == NOWHERE
            steps.append(Step(time_s, "place" if new else "move", task, number, thread.core))
            thread.noted = thread.core
        return steps

    def _unused_slots(self, task: int) -> Iterator[int]:
        used = {thread.slot for thread in self.threads.values() if thread.task == task}
        return (slot for slot in count() if slot not in used)
