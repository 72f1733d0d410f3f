"""Sniper's counters, from the database `sim.stats.sqlite3`."""

import re
import sqlite3
from contextlib import closing
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cosim.arrays import Bools, Floats, Ints
from cosim.errors import InputError
from cosim_adapters.files import read_bytes, require_at_most

INSTRUCTIONS = "performance_model.instruction_count"
_MAX_VALUES = 2**27  # snapshots × counters × cores
SAME_TIME_S = 2e-10  # far under the barrier's quantum, far over the rounding of seconds
_ELAPSED = "performance_model.elapsed_time"
_FS = 1e-15
_MARKER = 1
_TIME_METRIC = re.compile(r"^cpi|time|latency|delay$")
_NOT_PER_CORE = re.compile(r"^(time|barrier|thread|directory)\.|\.(bank_|bbv-|access-mru-)")


class EventKind(IntEnum):
    THREAD_CREATE = 5
    THREAD_EXIT = 6


class Event(NamedTuple):
    kind: int
    time_s: float
    core: int  # -1 while the thread has none
    thread: int
    app: int  # of a created thread


@dataclass(frozen=True, eq=False)
class Stats:
    """Snapshots from the start of the region of interest, which is time 0, to its end."""

    path: Path
    times_s: Floats  # rising
    counters: dict[str, Floats]  # (snapshots, cores): cumulative from 0, times in seconds
    events: tuple[Event, ...] = ()
    periodic: bool = False
    origin_s: float = 0.0  # the simulator's own time at the start
    awake_banks: tuple[Ints, ...] = ()  # per snapshot, where CoMeT stored modes
    thread_lives_s: dict[int, float] = field(default_factory=dict)  # how long each thread ran
    markers: tuple[str, ...] = ()  # the texts that scripts and programs stored

    @property
    def end_s(self) -> float:
        return float(self.times_s[-1])

    def total(self, name: str) -> Floats:
        """Per core, over the whole run."""
        return np.asarray(self.counters.get(name, 0 * self.counters[INSTRUCTIONS])[-1])

    def nearest(self, times_s: Floats) -> tuple[Ints, Bools]:
        """The first snapshot at or after each time, and whether it was taken at that time."""
        index = np.searchsorted(self.times_s, times_s - SAME_TIME_S).clip(max=len(self.times_s) - 1)
        return index, np.abs(self.times_s[index] - times_s) <= SAME_TIME_S


def read_database(path: Path, cores: int | None = None) -> Stats:
    """Without `cores`, there are as many as have a clock in the database."""
    try:
        with closing(sqlite3.connect(":memory:")) as database:
            database.deserialize(read_bytes(path) or b"\0")
            return _stats(database, path, cores)
    except (sqlite3.Error, TypeError, ValueError, OverflowError) as fault:
        raise InputError(f"the database is truncated or damaged ({fault})", path) from None


def _stats(database: sqlite3.Connection, path: Path, cores: int | None) -> Stats:
    # A view could compute for ever, so only stored tables are read.
    tables = {
        name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type='table'")
    }
    if not tables >= {"names", "prefixes", "values"}:
        raise InputError("it lacks the tables of Sniper's statistics", path)
    prefixes = _region_of_interest(database, path)
    names = {
        number: f"{owner}.{metric}"
        for number, owner, metric in database.execute("SELECT * FROM names")
    }
    rows = database.execute('SELECT prefixid, nameid, core, value FROM "values"')
    table = np.fromiter(chain.from_iterable(rows), np.int64).reshape(-1, 4)
    table = table[np.isin(table[:, 0], list(prefixes))]
    table[:, 0] = np.searchsorted(list(prefixes), table[:, 0])
    table = table[np.argsort(table[:, 1], kind="stable")]
    numbers, firsts = np.unique(table[:, 1], return_index=True)
    stored = dict(zip(map(names.get, numbers), np.split(table, firsts[1:]), strict=False))
    cores = cores or 1 + int(stored.get(_ELAPSED, table[:0])[:, 2].max(initial=0))
    require_at_most(len(prefixes) * len(stored) * cores, _MAX_VALUES, "counter values", path)

    def cumulative(name: str) -> Floats:
        values = np.zeros((len(prefixes), cores))  # an untouched counter has no row
        snapshot, _, core, value = stored.get(name, table[:0]).T
        known = (core >= 0) & (core < cores)
        values[snapshot[known], core[known]] = value[known]
        return values * _FS if _TIME_METRIC.search(name.rpartition(".")[2]) else values

    # The number in `periodic-<n>` is no timestamp. After a fast-forward the barrier lags the cores.
    elapsed_s = cumulative(_ELAPSED).max(axis=1)
    clock_s = (
        cumulative("barrier.global_time")[:, 0] if "barrier.global_time" in stored else elapsed_s
    )
    origin_s = float(max(clock_s[0], elapsed_s[0]))
    times_s = np.maximum.accumulate(np.maximum(clock_s - origin_s, 0))
    kept = np.flatnonzero((np.diff(times_s, append=np.inf) > SAME_TIME_S) & (times_s > SAME_TIME_S))
    kept = np.append(0, kept)
    if len(kept) < 2 or INSTRUCTIONS not in stored:
        raise InputError("the run has no intervals: nothing was simulated in detail", path)

    counters = {
        name: cumulative(name)[kept] for name in stored if name and not _NOT_PER_CORE.search(name)
    }
    modes = stored.get("dram.bank_mode")
    lives = stored.get("thread.elapsed_time", table[:0])
    lives = lives[lives[:, 0] == len(prefixes) - 1]
    events = (
        list(database.execute("SELECT * FROM event ORDER BY rowid")) if "event" in tables else []
    )
    return Stats(
        path,
        times_s[kept],
        {name: values - values[0] for name, values in counters.items()},
        tuple(
            Event(kind, max(time * _FS - origin_s, 0.0), int(core), int(thread), int(app))
            for kind, time, core, thread, app, *_ in events
            if kind in tuple(EventKind)
        ),
        periodic=any(re.fullmatch(r"periodic.*|\d+", name) for name in prefixes.values()),
        origin_s=origin_s,
        awake_banks=() if modes is None else _awake_banks(modes, kept),
        thread_lives_s={thread: life * _FS for _, _, thread, life in lives.tolist()},
        markers=tuple(str(event[-1]) for event in events if event[0] == _MARKER),
    )


def _region_of_interest(database: sqlite3.Connection, path: Path) -> dict[int, str]:
    """The snapshots' names by their numbers, from `roi-begin` to `roi-end`."""
    prefixes = dict(database.execute("SELECT prefixid, prefixname FROM prefixes ORDER BY prefixid"))
    numbers = {name: number for number, name in prefixes.items()}
    if "roi-begin" not in numbers or "roi-end" not in numbers:
        lacking = "no roi-end snapshot" if prefixes else "no snapshots"
        raise InputError(f"the run was aborted or is still going: it holds {lacking}", path)
    if not (span := range(numbers["roi-begin"], numbers["roi-end"] + 1)):
        raise ValueError("roi-end comes before roi-begin")
    return {number: name for number, name in prefixes.items() if number in span}


def _awake_banks(modes: Ints, snapshots: Ints) -> tuple[Ints, ...]:
    modes = modes[modes[:, 3] == 1]
    modes = modes[np.argsort(modes[:, 0], kind="stable")]
    bounds = np.searchsorted(modes[:, 0], [snapshots, snapshots + 1])
    return tuple(modes[first:last, 2] for first, last in bounds.T)
