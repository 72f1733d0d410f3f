"""Workloads indexed by work, so that slowing a core slows the program."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cosim.arrays import Floats, Records
from cosim.errors import InputError
from cosim.platform import Platform

# What one thread does in one slice. No field depends on the clocks it was recorded at.
WORK = np.dtype(
    [
        ("instructions", "f8"),
        ("compute_cycles", "f8"),
        ("cache_cycles", "f8"),  # stalls on the core's clock
        ("uncore_cycles", "f8"),
        ("dram_s", "f8"),  # stalls with every bank awake
        ("serial_misses", "f8"),  # how often the thread waits out a whole DRAM latency
        ("accesses", "f8"),  # to DRAM
        ("wait_s", "f8"),  # that no other thread explains
        ("alive", "f8"),  # 1 if the thread exists, even blocked; else 0
    ]
)


@dataclass(frozen=True, eq=False)
class Program:
    """A recorded program. Its threads pass through each slice together."""

    name: str
    work: Records  # (slices, threads) of WORK
    energy_j: Floats  # (slices, threads, parts): spent by the work itself, at 1 V
    bank_accesses: Floats | None  # (slices, banks); None if they were not recorded
    slice_s: float  # the interval it was recorded at

    @property
    def threads(self) -> int:
        return int(self.work.shape[1])


@dataclass(frozen=True)
class Task:
    """A program, run `repeats` times on end. It holds a core per thread until it exits."""

    program: Program
    repeats: int = 1
    arrival_s: float = 0.0
    cores: tuple[int, ...] = ()  # used if they are free and the manager ranks no cores

    @property
    def recorded_s(self) -> float:
        return self.repeats * len(self.program.work) * self.program.slice_s


@dataclass(frozen=True, eq=False)
class Workload:
    """Tasks in order of arrival, with the platform that they run on by default."""

    name: str
    tasks: tuple[Task, ...]
    platform: Platform
    origin: str = ""  # where the data comes from, in a sentence

    def __post_init__(self) -> None:
        arrivals_s = [0.0, *(task.arrival_s for task in self.tasks)]
        if not self.tasks or not np.isfinite(arrivals_s).all() or sorted(arrivals_s) != arrivals_s:
            raise InputError(f"workload '{self.name}' needs tasks, in order of arrival from 0 on")

    @property
    def recorded_s(self) -> float:
        """Roughly how long it takes, with a core for every thread."""
        return max(task.arrival_s + task.recorded_s for task in self.tasks)

    @cached_property
    def instructions(self) -> float:
        return float(sum(t.repeats * t.program.work["instructions"].sum() for t in self.tasks))
