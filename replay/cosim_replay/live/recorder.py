"""Follows a live run's threads, clocks and bank counts, and notes them for replay."""

import numpy as np

from cosim_adapters.live import settings, tasks
from cosim_adapters.live.protocol import Report
from cosim_adapters.live.snapshots import Snapshot
from cosim_adapters.sniper.config import Config
from cosim_adapters.sniper.notes import VERSION, Note
from cosim_replay.live.seating import Seating


class Recorder:
    def __init__(self, config: Config) -> None:
        cores = config.count("general/total_cores")
        self.tasks = tasks.read_tasks(config)
        self.arrivals_s = tasks.arrivals_s(config, len(self.tasks))
        self.seating = (
            Seating(cores, [t.threads for t in self.tasks], tasks.preferred_cores(config, cores))
            if settings.is_open(config)
            else Seating(cores, (), ())
        )
        self._banks = int(config.number("memory/num_banks", 0))
        self._windows: dict[str, list[int]] = {}
        self._admitted: set[int] = set()
        self._waited: set[int] = set()

    def follow(self, report: Report) -> None:
        for time_fs, kind, thread, core in report.events:
            if kind == "place":
                self._admit(report.tasks[thread], time_fs / 1e15)
                self.seating.place(thread, report.tasks[thread], core)
            elif kind == "exit":
                self.seating.exit(thread, time_fs / 1e15)
        self.seating.settle()

    def _admit(self, task: int, now_s: float) -> None:
        """When the chip empties, the scheduler pulls all the remaining arrivals forward."""
        if task not in self._admitted and task < len(self.tasks):
            coming = [other for other in range(len(self.tasks)) if other not in self._admitted]
            self.arrivals_s[coming] -= max(self.arrivals_s[task] - now_s, 0.0)
            self._admitted.add(task)

    def waiting(self, now_s: float) -> int:
        arrived = set(np.flatnonzero(self.arrivals_s <= now_s + 1e-12).tolist())
        return len(arrived - self.seating.started)

    def note(self, report: Report, snapshot: Snapshot | None) -> str | None:
        """A marker for the database, unless nothing has happened."""
        now_s = report.time_s
        note = Note(VERSION, now_s, self.seating.steps(now_s))
        for task in sorted(self.seating.started - self._waited):
            self._waited.add(task)
            if task < len(self.tasks):
                note.waits_s[task] = max(now_s - float(self.arrivals_s[task]), 0.0)
        note.frequency_changes = [
            (time_fs / 1e15, core, mhz / 1e3)
            for time_fs, kind, core, mhz in report.events
            if kind == "clock"
        ]
        for kind, window in snapshot.bank_windows(self._banks).items() if snapshot else ():
            if window.any() and (counts := window.astype(int).tolist()) != self._windows.get(kind):
                note.bank_windows[kind] = self._windows[kind] = counts
        return None if note == Note(VERSION, now_s) else note.marker()
