"""Which task and thread held each core: from the scheduler's messages, or the event table."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np

from cosim.arrays import Floats, Ints
from cosim.errors import InputError
from cosim.recording import RecordedTask
from cosim_adapters.sniper.activity import Activity
from cosim_adapters.sniper.config import Config
from cosim_adapters.sniper.console import Step
from cosim_adapters.sniper.source import Source
from cosim_adapters.sniper.stats import SAME_TIME_S, Event, EventKind

_STRAY_WORK_LIMIT = 0.01


class Stay(NamedTuple):
    """A spell for which one of a task's reserved places, its slot, was on one core."""

    task: int
    slot: int
    core: int
    start_s: float
    stop_s: float
    threaded: bool


class Home(NamedTuple):
    row: int
    core: int
    home_row: int
    home_core: int


@dataclass(frozen=True, eq=False)
class Placement:
    tasks: tuple[RecordedTask, ...]
    task: Ints  # (intervals, cores)
    thread: Ints
    occupied_s: Floats  # how long each core had a thread in each interval
    stays: list[Stay]


@dataclass
class _Slot:
    task: int
    index: int
    core: int
    since_s: float
    thread: int | None = None


@dataclass
class _Tracker:
    """Follows the steps. A thread takes over a slot that an earlier thread has left."""

    slots: dict[int, list[_Slot]] = field(default_factory=lambda: defaultdict(list))
    first_cores: dict[int, list[int]] = field(default_factory=lambda: defaultdict(list))
    on_core: dict[int, _Slot] = field(default_factory=dict)
    of_thread: dict[int, _Slot] = field(default_factory=dict)
    stays: list[Stay] = field(default_factory=list)

    def take(self, step: Step) -> None:
        now_s, slot = step.time_s, self.of_thread.get(step.thread)
        match step.kind:
            case "reserve":
                self._reserve(step)
            case "place" | "move" if slot:
                self._move(slot, step.core, now_s)
            case "place":
                # The first free slot, wherever it was: one without a thread moves with no message.
                empty = [slot for slot in self.slots[step.task] if slot.thread is None]
                slot = empty[0] if empty else self._reserve(step)
                self._move(slot, step.core, now_s)
                slot.thread, self.of_thread[step.thread] = step.thread, slot
            case "exit" if slot:
                self._close(slot, now_s)
                slot.thread = None
                del self.of_thread[step.thread]
            case "finish":
                self.finish(step.task, now_s)

    def finish(self, task: int, now_s: float) -> None:
        for slot in self.slots.pop(task, []):
            self._close(slot, now_s)
            self._vacate(slot)

    def _reserve(self, step: Step) -> _Slot:
        slot = _Slot(step.task, len(self.first_cores[step.task]), step.core, step.time_s)
        self.slots[step.task].append(slot)
        self.first_cores[step.task].append(step.core)
        self.on_core[step.core] = slot
        return slot

    def _move(self, slot: _Slot, core: int, now_s: float) -> None:
        left, other = slot.core, self.on_core.get(core)
        self._close(slot, now_s)
        self._vacate(slot)
        slot.core, self.on_core[core] = core, slot
        if other and other is not slot and other.thread is None:
            self._close(other, now_s)
            other.core, self.on_core[left] = left, other

    def _vacate(self, slot: _Slot) -> None:
        if self.on_core.get(slot.core) is slot:
            del self.on_core[slot.core]

    def _close(self, slot: _Slot, now_s: float) -> None:
        if now_s > slot.since_s + SAME_TIME_S:
            threaded = slot.thread is not None
            self.stays.append(Stay(slot.task, slot.index, slot.core, slot.since_s, now_s, threaded))
            slot.since_s = now_s


def read_placement(source: Source) -> Placement:
    end_s, console = source.stats.end_s, source.console
    steps = [step._replace(time_s=step.time_s - source.stats.origin_s) for step in console.steps]
    tracker = _Tracker()
    for step in _in_thread_order(steps) or _steps_from_events(source):
        if step.core >= source.cores:
            raise InputError(f"it names core {step.core} of {source.cores}", console.path)
        tracker.take(step._replace(time_s=min(max(step.time_s, 0.0), end_s)))
    for task in list(tracker.slots):
        tracker.finish(task, end_s)

    by_task: dict[int, list[Stay]] = defaultdict(list)
    for stay in tracker.stays:
        by_task[stay.task].append(stay)
    tasks, stays = [], []
    for index, (task, own) in enumerate(sorted(by_task.items())):
        start_s, exit_s = min(stay.start_s for stay in own), max(stay.stop_s for stay in own)
        arrival_s = max(round(start_s - console.waits_s.get(task, 0.0), 12), 0.0)
        name, cores = task_name(source.config, task), tuple(tracker.first_cores[task])
        tasks.append(RecordedTask(name, min(arrival_s, start_s), start_s, exit_s, cores))
        stays += [stay._replace(task=index) for stay in own]
    if not tasks:
        raise InputError("the run has no intervals: no thread ever ran", source.folder)
    return _by_interval(source, tuple(tasks), stays)


def task_name(config: Config, task: int) -> str:
    """A trace's own name comes first: the scheduler's may be only a stand-in for a core count."""
    if trace := config.text(f"traceinput/thread_{task}", ""):
        return PurePosixPath(trace).name.partition(".sift")[0]
    names = config.text("traceinput/benchmarks", "").split("+")
    return names[task] if task < len(names) and names[task] else f"app{task}"


def _in_thread_order(steps: list[Step]) -> list[Step]:
    """However a policy ranked a task's cores, its threads take them from the lowest up."""
    groups = groupby(steps, lambda step: (step.kind == "reserve", step.task))
    return [
        step
        for (reserving, _), group in groups
        for step in (sorted(group, key=attrgetter("core")) if reserving else group)
    ]


def _steps_from_events(source: Source) -> list[Step]:
    """Without the scheduler's messages, a thread is taken to stay on one core."""
    events = source.stats.events
    births = {event.thread: event for event in events if event.kind == EventKind.THREAD_CREATE}
    deaths = {event.thread: event for event in events if event.kind == EventKind.THREAD_EXIT}
    if not births:
        if source.config.count("traceinput/num_apps", 1) > 1:
            raise InputError(
                "the run has several tasks, and neither sim.stats.sqlite3's events nor "
                "execution.log to say which cores each had",
                source.folder,
            )
        worked = np.flatnonzero(source.stats.total("performance_model.instruction_count"))
        births = {core: Event(0, 0.0, core, core, 0) for core in worked.tolist()}

    lives: dict[int, list[tuple[float, float, int, int]]] = defaultdict(list)
    for thread, birth in births.items():
        death = deaths.get(thread, birth._replace(time_s=source.stats.end_s))
        start_s, core = birth.time_s, birth.core
        if core < 0:  # it was queued, and slept until its task got cores
            start_s, core = death.time_s - source.stats.thread_lives_s.get(thread, 0.0), death.core
        if core >= 0:
            lives[birth.app].append((start_s, death.time_s, thread, core))

    steps = []
    for task, own in lives.items():
        first_s, last_s = min(own)[0], max(life[1] for life in own)
        cores = dict.fromkeys(life[3] for life in sorted(own))
        steps += [Step(first_s, "reserve", task, core=core) for core in cores]
        for start_s, stop_s, thread, core in own:
            steps += [
                Step(start_s, "place", task, thread, core),
                Step(stop_s, "exit", task, thread),
            ]
        steps.append(Step(last_s, "finish", task))
    return sorted(steps, key=lambda step: step.time_s)


def _overlaps(edges_s: Floats, stay: Stay) -> tuple[slice, Floats]:
    """The intervals that a stay touches, and how long it lasts in each."""
    first, stop = np.searchsorted(edges_s, [stay.start_s + SAME_TIME_S, stay.stop_s - SAME_TIME_S])
    rows = slice(first - 1, max(stop, first))
    return rows, np.diff(edges_s[rows.start : rows.stop + 1].clip(stay.start_s, stay.stop_s))


def _by_interval(source: Source, tasks: tuple[RecordedTask, ...], stays: list[Stay]) -> Placement:
    """A core goes to the longest stay in the interval, and one with a thread comes first."""
    timeline = source.timeline
    shape = (timeline.count, source.cores)
    task, slot = np.full(shape, -1), np.full(shape, -1)
    claim, occupied_s = np.zeros(shape), np.zeros(shape)
    for stay in stays:
        rows, lasts_s = _overlaps(timeline.edges_s, stay)
        here = (rows, stay.core)
        occupied_s[here] += lasts_s * stay.threaded
        strength = lasts_s / timeline.durations_s[rows] + 2 * stay.threaded
        # A slot that moved within an interval is on one core only: where it stayed longest.
        same = (task[rows] == stay.task) & (slot[rows] == stay.slot)
        wins = (strength > claim[here]) & (strength > (claim[rows] * same).max(axis=1))
        for table, free, value in (
            (task, -1, stay.task),
            (slot, -1, stay.slot),
            (claim, 0, strength),
        ):
            table[rows][same & wins[:, None]] = free
            table[here] = np.where(wins, value, table[here])
    thread = np.where(claim > 2, slot, -1)
    return Placement(tasks, task, thread, occupied_s.clip(max=timeline.durations_s[:, None]), stays)


def stray_homes(source: Source, placement: Placement, activity: Activity) -> list[Home]:
    """Where the work belongs that was done on a core with no thread.

    A thread runs on for a moment after it is told to move, and may move within an interval.
    """
    edges_s = source.timeline.edges_s
    stray = (placement.thread < 0) & (activity.instructions > 0)
    homes = []
    for stay in filter(lambda stay: stay.threaded, placement.stays):
        rows, _ = _overlaps(edges_s, stay)
        for row in {rows.start, rows.stop - 1, min(rows.stop, len(stray) - 1)}:
            if not stray[row, stay.core]:
                continue
            for near in (row, rows.stop - 1):
                own = (placement.task[near] == stay.task) & (placement.thread[near] == stay.slot)
                if own.any():
                    homes.append(Home(row, stay.core, near, int(own.argmax())))
                    stray[row, stay.core] = False
                    break
    if activity.instructions[stray].sum() > _STRAY_WORK_LIMIT * activity.instructions.sum():
        raise InputError(
            "threads moved between cores, and only the scheduler's messages in execution.log "
            "say where to; that log is missing or incomplete",
            source.folder,
        )
    return homes
