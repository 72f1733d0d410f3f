"""A result folder opened for reading: its files, which tool wrote it, and its intervals."""

import logging
import math
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from cosim.arrays import Floats
from cosim.errors import InputError
from cosim_adapters.sniper.config import Config, read_config
from cosim_adapters.sniper.console import Console, read_console
from cosim_adapters.sniper.logs import Log, read_log
from cosim_adapters.sniper.notes import with_notes
from cosim_adapters.sniper.stats import SAME_TIME_S, Stats, read_database
from cosim_adapters.sniper.summary import stats_from_summary

MAX_CORES = 4096
CPI_LOG = "PeriodicCPIStack.log"
FREQUENCY_LOG = "PeriodicFrequency.log"
_CONSOLE_LOGS = ("execution.log", "stdout.log")
_HOTSNIPER_INTERVALS_S = (1e-3, 2.5e-4, 1e-4)  # slowDVFS, mediumDVFS and fastDVFS


@dataclass(frozen=True, eq=False)
class Timeline:
    """The intervals of the whole run. The periodic logs have a row for those in `logged`."""

    edges_s: Floats
    epoch_s: float
    logged: slice = field(default_factory=lambda: slice(0, 0))

    @property
    def count(self) -> int:
        return len(self.edges_s) - 1

    @property
    def rows(self) -> int:
        return int(self.logged.stop - self.logged.start)

    @cached_property
    def durations_s(self) -> Floats:
        return np.diff(self.edges_s)

    def pad(self, rows: Floats, value: float = np.nan) -> Floats:
        """A log's rows among all intervals, with `value` in the unlogged ones."""
        padded = np.full((self.count, *rows.shape[1:]), value, float)
        padded[self.logged] = rows
        return padded


class Source:
    """Files are found in any letter case, plain or gzipped, and read when first needed."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.name = folder, folder.resolve().name
        self.corrections: list[str] = []  # faults of the simulator that were put right
        try:
            paths = sorted(folder.iterdir(), reverse=True)  # so that a plain file wins
        except OSError as fault:
            raise InputError(
                f"cannot read a result folder here: {fault.strerror}", folder
            ) from None
        self.files = {path.name.lower().removesuffix(".gz"): path for path in paths}

    def note(self, caveat: str) -> None:
        logging.getLogger("cosim").warning("note: %s: %s", self.name, caveat)

    def find(self, name: str) -> Path | None:
        return self.files.get(name.lower())

    def need(self, name: str) -> Path:
        if path := self.find(name):
            return path
        raise InputError(
            f"{name} is missing, and the run cannot be replayed without it", self.folder
        )

    @cached_property
    def config(self) -> Config:
        if path := self.find("sim.cfg"):
            return read_config(path)
        if database := self.find("sim.stats.sqlite3"):
            read_database(database)  # names the cause if the run was aborted
        elif inner := [path.name for path in self.files.values() if (path / "sim.cfg").is_file()]:
            raise InputError(f"it holds result folders; name one, such as {inner[-1]}", self.folder)
        elif traces := [path for name, path in self.files.items() if name.endswith(".trace")]:
            heat = [path for path in traces if "power" not in path.name.lower()]
            held = "temperatures only" if heat == traces else "power and temperatures only"
            problem = f"it holds {held}, and no record of the work done (sim.cfg, counters)"
            raise InputError(f"{problem}; `cosim convert` reads such traces", self.folder)
        raise InputError(
            "sim.cfg is missing; expected a result folder of Sniper, HotSniper or CoMeT",
            self.folder,
        )

    @cached_property
    def tool(self) -> Literal["sniper", "hotsniper", "comet"]:
        if "memory/type_of_stack" in self.config:
            return "comet"
        return "hotsniper" if "periodic_thermal/enabled" in self.config else "sniper"

    @cached_property
    def cores(self) -> int:
        return self.config.count("general/total_cores", most=MAX_CORES)

    @cached_property
    def stats(self) -> Stats:
        if not self.find("sim.stats.sqlite3") and (summary := self.find("sim.out")):
            return stats_from_summary(summary, self.cores)
        return read_database(self.need("sim.stats.sqlite3"), self.cores)

    @cached_property
    def console(self) -> Console:
        """From the log of standard output and the bridge's notes; empty without either."""
        path = next(filter(None, map(self.find, _CONSOLE_LOGS)), None)
        console = read_console(path) if path else Console(self.folder)
        try:
            stats = self.stats
        except InputError:  # `timeline` reports it, with the crash that the console tells of
            return console
        return with_notes(console, stats)

    def log(self, name: str) -> Log | None:
        """A periodic log that has rows, checked to have one for every logged interval."""
        if not self.timeline.rows or not (path := self.find(name)):
            return None
        log = self._frequency_log if name == FREQUENCY_LOG else read_log(path)
        if not log.names:  # a switched-off model leaves an empty file
            return None
        log.require_rows(self.timeline.rows)
        return log

    @cached_property
    def _frequency_log(self) -> Log:
        return read_log(self.need(FREQUENCY_LOG))

    @cached_property
    def timeline(self) -> Timeline:
        """No log has a time column, so rows are placed by each tool's own habit."""
        crash = self.console.crash
        try:
            timeline = self._place_rows()
        except InputError:
            if not crash:
                raise
            raise InputError(
                f"the run was aborted: {crash[1]}", self.console.path, crash[0]
            ) from None
        if crash:
            self.note(f"a program may have ended early: {crash[1]}")
        return timeline

    def _place_rows(self) -> Timeline:
        tool, end_s = self.tool, self.stats.end_s
        if tool == "sniper" or not self._keeps_logs():
            return self._between_snapshots()
        if tool == "comet":  # logs every whole interval, and omits the short last one
            epoch_s = self.config.positive("hotspot/sampling_interval") * 1e-9
            logged = slice(0, math.floor((end_s + SAME_TIME_S) / epoch_s))
            ended_on_tick = abs(logged.stop * epoch_s - end_s) <= SAME_TIME_S
            if ended_on_tick and len(self._frequency_log.rows) == logged.stop - 1:
                logged = slice(0, logged.stop - 1)
        else:  # omits the first interval, and logs the short last one
            epoch_s = self._hotsniper_interval_s()
            logged = slice(1, math.ceil((end_s - SAME_TIME_S) / epoch_s))
        self._frequency_log.require_rows(logged.stop - logged.start)
        starts_s = epoch_s * np.arange(math.ceil((end_s - SAME_TIME_S) / epoch_s))
        return Timeline(np.append(starts_s, end_s), epoch_s, logged)

    def _keeps_logs(self) -> bool:
        paths = filter(None, map(self.find, (FREQUENCY_LOG, CPI_LOG)))
        if any(path.stat().st_size for path in paths):
            log = self._frequency_log
            if not (log.rows or self.stats.periodic) and self._has_cpi_rows():
                raise InputError(f"it is truncated: it has no rows, and {CPI_LOG} has", log.path)
            return bool(log.rows) or not self.stats.periodic
        if self.stats.periodic:
            return False
        raise InputError(
            f"the run has no intervals: {CPI_LOG} is missing or empty, and "
            f"{self.stats.path.name} holds no periodic snapshots",
            self.folder,
        )

    def _has_cpi_rows(self) -> bool:
        return bool((path := self.find(CPI_LOG)) and read_log(path).rows)

    def _between_snapshots(self) -> Timeline:
        edges_s = self.stats.times_s
        if not self.stats.periodic:
            self.note("it has no periodic snapshots, so the whole run is one even interval")
            return Timeline(edges_s[[0, -1]], 1e-3)
        # Snapshots may be far apart; managers still decide at least every millisecond.
        usual_s = np.median(np.diff(edges_s)[: max(1, len(edges_s) - 2)])
        return Timeline(edges_s, min(round(float(usual_s), 12), 1e-3))

    def _hotsniper_interval_s(self) -> float:
        """It is a script's argument and is not saved, but only one round value fits the rows."""
        end_s, rows = self.stats.end_s, len(self._frequency_log.rows)
        policy_s = self.config.positive("scheduler/open/dvfs/dvfs_epoch", 1e6) * 1e-9
        rounded_s = (float(f"{end_s / (rows + 0.5):.{digits}g}") for digits in (1, 2))
        for interval_s in (policy_s, *_HOTSNIPER_INTERVALS_S, *rounded_s):
            if math.ceil((end_s - SAME_TIME_S) / interval_s) == rows + 1:
                return interval_s
        return policy_s
