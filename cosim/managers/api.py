"""The SchedAPI: once an epoch, a manager gets an observation and returns a decision.

Arrays have a row per run, and values of a whole run are columns of width 1, so that an
expression written for one run is right for a batch.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cosim.arrays import Bools, Floats, Ints
from cosim.platform import Platform
from cosim.sensors import IDEAL, Sensors
from cosim.thermal.epoch_model import EpochModel


class TaskInfo(NamedTuple):
    name: str
    threads: int


@dataclass(frozen=True, eq=False)
class Setup:
    """What is fixed for a batch of runs."""

    platform: Platform
    epoch_s: float
    limit_c: Floats  # (runs, 1)
    seeds: Ints  # (runs,)
    tasks: Sequence[Sequence[TaskInfo]]  # [run][task], in order of arrival
    thermal: EpochModel  # over `platform.blocks`
    missing_knobs: dict[str, str]  # fields of a decision that the workload cannot answer, and why
    sensors: Sensors = IDEAL  # what the temperatures of an observation come from

    @property
    def runs(self) -> int:
        return len(self.seeds)


@dataclass(frozen=True, eq=False)
class Observation:
    """The epoch that has just ended. The arrays are read-only and reused: copy what you keep.

    Before the first epoch, temperatures and settings are the starting ones and activity is zero.
    """

    # (runs, 1)
    epoch: Ints  # how many have passed
    time_s: Floats
    limit_c: Floats
    peak_c: Floats
    total_power_w: Floats
    uncore_ghz: Floats
    next_task: Ints  # the head of the queue
    waiting_tasks: Ints
    # (runs, cores)
    frequency_ghz: Floats
    cache_ways: Ints
    task: Ints  # that holds the core, or -1
    thread: Ints  # its number within the task, or -1
    active: Bools  # the core has a thread, even a blocked one
    instructions: Floats
    ipc: Floats
    utilisation: Floats  # the share of the epoch spent neither waiting nor stalled on memory
    busy_s: Floats  # computing or stalled, but not waiting
    dram_stall_s: Floats
    dram_accesses: Floats
    core_power_w: Floats
    core_dynamic_w: Floats
    core_temperature_c: Floats  # of its hottest part
    # (runs, banks)
    low_power: Bools
    bank_accesses: Floats
    bank_power_w: Floats
    bank_temperature_c: Floats
    # (runs, platform.blocks)
    power_w: Floats
    temperature_c: Floats


class Decision(NamedTuple):
    """Settings for the coming epoch, each broadcast to its shape. None leaves one as it is."""

    frequency_ghz: ArrayLike | None = None  # (runs, cores)
    low_power: ArrayLike | None = None  # (runs, banks) of booleans
    core_rank: ArrayLike | None = None  # (runs, cores): new tasks take the lowest; never infinity
    move_to: ArrayLike | None = None  # (runs, cores): where each core's thread goes
    uncore_ghz: ArrayLike | None = None  # (runs, 1)
    cache_ways: ArrayLike | None = None  # (runs, cores): private ways; the rest are shared
    spared_us: ArrayLike | None = None  # (runs, 1): of `decision_us`, what this one did not take


class Manager:
    """Subclass this and write `decide`. Parameters are the arguments of the constructor."""

    decision_us: float = 0.0  # taken from core 0 at each decision

    def start(self, setup: Setup) -> None:
        """Called before each batch of runs; create all state that changes here."""

    def decide(self, seen: Observation) -> Decision:
        raise NotImplementedError("a manager must define decide(self, seen)")


class Combined(Manager):
    """Several managers at once. Where two set the same knob, the later one wins."""

    def __init__(self, *managers: Manager) -> None:
        self.managers = managers
        self.decision_us = sum(manager.decision_us for manager in managers)

    def start(self, setup: Setup) -> None:
        for manager in self.managers:
            manager.start(setup)

    def decide(self, seen: Observation) -> Decision:
        joint: dict[str, ArrayLike] = {}
        for manager in self.managers:
            for knob, value in zip(Decision._fields, manager.decide(seen), strict=True):
                if value is not None:
                    adds_up = knob == "spared_us" and knob in joint
                    joint[knob] = np.add(joint[knob], value) if adds_up else value
        return Decision(**joint)
