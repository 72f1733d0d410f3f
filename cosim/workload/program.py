"""Workloads indexed by work, so that slowing a core slows the program."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured, unstructured_to_structured

from cosim.arrays import Bools, Floats, Records
from cosim.errors import InputError
from cosim.platform import Platform

MAX_ARRIVAL_S = 1e6

# What one thread does in one slice. No field depends on the settings it was recorded at, and
# every field adds up over slices.
WORK = np.dtype(
    [
        ("instructions", "f8"),
        ("compute_cycles", "f8"),
        ("cache_cycles", "f8"),  # stalls on private caches
        ("uncore_cycles", "f8"),  # stalls on shared caches
        ("uncore_accesses", "f8"),  # misses of the private caches
        ("accesses", "f8"),  # DRAM reads and writes
        ("serial_misses", "f8"),  # those whose whole latency the thread waits out
        ("branch_misses", "f8"),  # the serial misses that a CPI stack books under branches
        ("queued_misses", "f8"),  # how often the thread waits out the controllers' queue
        ("miss_cycles", "f8"),  # on the way to DRAM: tag look-ups and page walks
        ("directory_cycles", "f8"),  # the same on the uncore's clock
        ("miss_s", "f8"),  # the same on no clock, such as the bus; may be slightly negative
        ("wait_s", "f8"),  # asleep, but not for another thread
    ]
)
TIME_FIELDS = tuple(
    name for name in WORK.names or () if name not in ("instructions", "uncore_accesses", "accesses")
)

# How a program's threads depend on each other in one slice.
SYNC = np.dtype(
    [
        ("meet", "?"),  # no thread enters the slice until all have reached it
        ("joint", "?"),  # they wait for each other inside it, so they cross it together
        ("serial_share", "f8"),  # of a joint slice: 0 if they work side by side, 1 if by turns
    ]
)


def columns(work: Records) -> Floats:
    """The fields of `work` along a last axis, for arithmetic on all of them."""
    return np.asarray(structured_to_unstructured(work))


def fields(values: Floats) -> Records:
    """The inverse of `columns`."""
    return unstructured_to_structured(np.ascontiguousarray(values), WORK)


@dataclass(frozen=True, eq=False)
class Program:
    """A program as slices of work. Between two meetings, each thread runs at its own pace."""

    name: str
    work: Records  # (cache sizes, slices, threads) of WORK
    cache_kib: tuple[float, ...]  # rising sizes of the last-level cache: the miss curve
    sync: Records  # (slices,) of SYNC
    alive: Bools  # (slices, threads): whether the thread exists, even blocked
    energy_j: Floats  # (slices, threads, parts): spent by the work itself, at 1 V
    bank_shares: Floats | None  # (slices, banks), rows summing to 1; None if not recorded
    slice_s: float  # the mean time of a slice as it was recorded
    modelled_power: bool = False  # whether `energy_j` comes from the activity model alone

    def __post_init__(self) -> None:
        if problem := self._problem():
            raise InputError(f"program '{self.name}' {problem}")

    def _problem(self) -> str | None:
        grid, shares = self.alive.shape, self.bank_shares
        shapes = (self.work.shape[1:], self.energy_j.shape[:-1], (*self.sync.shape, *grid[1:]))
        if len(grid) != 2 or not self.work.size or set(shapes) != {grid}:
            return "needs work, energy and synchronisation for each slice and thread"
        sizes_kib = np.array([0.0, *self.cache_kib])
        if len(self.cache_kib) != len(self.work) or not (np.diff(sizes_kib) > 0).all():
            return "needs rising cache sizes, with the work at each"
        if shares is not None and (
            len(shares) != grid[0] or not np.allclose(shares.sum(1), 1, atol=1e-4)
        ):
            return "needs bank shares that sum to 1 in each slice"
        amounts = {name: self.work[name] for name in WORK.names or ()}
        amounts |= {"miss_s": np.abs(self.work["miss_s"]), "energy_j": self.energy_j}
        amounts |= {"serial_share": self.sync["serial_share"], "slice_s": np.array(self.slice_s)}
        amounts |= {} if shares is None else {"bank_shares": shares}
        for name, values in amounts.items():
            if not ((values >= 0) & (values < 1e30)).all():  # so that their sums stay finite
                return f"has a value of {name} that is negative, huge or not finite"
        if not (self.work["compute_cycles"].sum((1, 2)) >= 1).all():
            return "does no work"
        return None

    @property
    def slices(self) -> int:
        return int(self.work.shape[1])

    @property
    def threads(self) -> int:
        return int(self.work.shape[2])

    def work_at(self, cache_kib: float) -> Records:
        """(slices, threads) of WORK; beyond the recorded sizes, that of the nearest.

        Between two sizes, the program's misses follow a power law.
        """
        if len(self.cache_kib) == 1:
            return self.work[0]
        place = float(np.interp(np.log(cache_kib), np.log(self.cache_kib), range(len(self.work))))
        low = min(int(place), len(self.work) - 2)
        weight = place - low
        smaller, larger = self.work["accesses"][low : low + 2].sum((1, 2)) + 1
        if not np.isclose(smaller, larger):
            weight = (smaller * (larger / smaller) ** weight - smaller) / (larger - smaller)
        return fields((1 - weight) * columns(self.work[low]) + weight * columns(self.work[low + 1]))


@dataclass(frozen=True)
class Task:
    """A program, run `repeats` times on end. It holds a core per thread until it exits."""

    program: Program
    repeats: int = 1
    arrival_s: float = 0.0
    cores: tuple[int, ...] = ()  # used if they are free and the manager ranks no cores

    def __post_init__(self) -> None:
        if self.repeats < 1 or len(set(self.cores)) not in (0, self.program.threads):
            raise InputError(
                f"task '{self.program.name}' needs at least one repeat, and a core for each thread"
                " if it names any"
            )

    @property
    def recorded_s(self) -> float:
        return self.repeats * self.program.slices * self.program.slice_s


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
        if arrivals_s[-1] > MAX_ARRIVAL_S:
            raise InputError(
                f"workload '{self.name}' has an arrival at {arrivals_s[-1]:g} s,"
                f" past the limit of {MAX_ARRIVAL_S:,.0f} s"
            )

    @property
    def recorded_s(self) -> float:
        """Roughly how long it takes, with a core for every thread."""
        return max(task.arrival_s + task.recorded_s for task in self.tasks)

    @cached_property
    def instructions(self) -> float:
        return float(sum(t.repeats * t.program.work["instructions"][0].sum() for t in self.tasks))
