"""Sniper's counters, read from the snapshots that the bridge writes as the run goes."""

import sqlite3
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cosim.arrays import Bools, Floats
from cosim.errors import InputError
from cosim_adapters.live.chip import Tree
from cosim_adapters.sniper.activity import Activity, read_activity
from cosim_adapters.sniper.source import Timeline
from cosim_adapters.sniper.stats import INSTRUCTIONS, Stats

_QUERY = """
    SELECT objectname || '.' || metricname, core, value FROM "values" JOIN names USING (nameid)
    WHERE prefixid = (SELECT max(prefixid) FROM prefixes WHERE prefixname = ?)
"""
_WINDOWS = {"reads": "dram.bank_read_access_counter", "writes": "dram.bank_write_access_counter"}


@dataclass(frozen=True)
class Snapshot:
    """Sniper stores no counter that is still zero."""

    path: Path
    values: dict[str, dict[int, int]]  # by "object.metric", then by core or bank

    @classmethod
    def read(cls, path: Path, name: str) -> "Snapshot":
        values: dict[str, dict[int, int]] = defaultdict(dict)
        try:
            with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as stats:
                for counter, index, value in stats.execute(_QUERY, (name,)):
                    values[counter][index] = value
        except sqlite3.Error as fault:
            raise InputError(f"cannot read the snapshot {name} ({fault})", path) from None
        return cls(path, dict(values))

    def array(self, counter: str, width: int) -> Floats:
        stored = self.values.get(counter, {})
        return np.array([stored.get(index, 0) for index in range(width)], float)

    def low_power(self, banks: int) -> Bools:
        return np.asarray(self.array("dram.bank_mode", banks) == 0)

    def bank_windows(self, banks: int) -> dict[str, Floats]:
        """Reads and writes per bank in the last window that CoMeT published, a window ago."""
        return {
            kind: self.array(counter, banks) + self.array(f"{counter}_lowpower", banks)
            for kind, counter in _WINDOWS.items()
        }


@dataclass(frozen=True)
class Interval:
    """What happened between two snapshots, by the rules that read a finished recording."""

    tree: Tree
    before: Snapshot
    after: Snapshot
    duration_s: float

    def increase(self, counter: str) -> Floats:
        cores = self.tree.cores
        return (self.after.array(counter, cores) - self.before.array(counter, cores)).clip(0)

    def activity(self) -> Activity:
        tree, edges_s = self.tree, np.array([0.0, self.duration_s])
        counters = {
            name: np.outer([0, 1e-15 if ".cpi" in name else 1], self.increase(name))
            for name in (INSTRUCTIONS, *self.after.values)
            if name == INSTRUCTIONS or ".cp" in name
        }
        if not counters[INSTRUCTIONS].any():
            return Activity(np.zeros((1, tree.cores)), np.zeros((4, 1, tree.cores)))
        tree.stats = Stats(self.after.path, edges_s, counters)
        tree.timeline = Timeline(edges_s, self.duration_s)
        return read_activity(tree, tree.start_ghz, np.full((1, tree.cores), self.duration_s))

    def dram_accesses(self) -> Floats:
        """The lines that each core read from DRAM or wrote back."""
        caches = (name for name in ("L4", "L3") if f"{name}.uncore-requests" in self.after.values)
        last = next(caches, "L2")
        return self.increase(f"{last}.uncore-requests") + self.increase(f"{last}.evict-M")

    def bank_accesses(self, banks: int) -> Floats:
        """The controllers count on time; only the division among banks is a window old."""
        accesses = np.zeros(banks)
        for kind, window in self.after.bank_windows(banks).items() if banks else ():
            weights = window if window.any() else np.ones(banks)
            accesses += self.increase(f"dram.{kind}").sum() * weights / weights.sum()
        return accesses
