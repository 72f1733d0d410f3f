"""What the bridge notes in a run's database: threads' places, frequencies and bank counts.

The notes are markers in the table `event`, so they travel with every copy of the results.
"""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from cosim.arrays import Floats
from cosim.errors import InputError
from cosim_adapters.sniper.console import Console, Step
from cosim_adapters.sniper.stats import SAME_TIME_S, Stats

VERSION = 1
_PREFIX = "cosim "


class Note(msgspec.Struct, omit_defaults=True):
    """What has happened since the note before it. Times are the simulator's own."""

    version: int
    time_s: float
    steps: list[Step] = []
    waits_s: dict[int, float] = {}  # from arrival to start, by task
    frequency_changes: list[tuple[float, int, float]] = []  # s, core, GHz
    bank_windows: dict[str, list[int]] = {}  # "reads" or "writes" per bank, newly published

    def marker(self) -> str:
        return _PREFIX + msgspec.json.encode(self).decode()


def read_notes(markers: Iterable[str], path: Path) -> list[Note]:
    texts = [marker.removeprefix(_PREFIX) for marker in markers if marker.startswith(_PREFIX + "{")]
    try:
        notes = [msgspec.json.decode(text, type=Note) for text in texts]
    except msgspec.DecodeError as fault:
        raise InputError(f"a note of the bridge is damaged ({fault})", path) from None
    if other := {note.version for note in notes} - {VERSION}:
        raise InputError(f"its notes have version {max(other)}; this cosim reads {VERSION}", path)
    return notes


def with_notes(console: Console, stats: Stats) -> Console:
    """The notes overrule the scheduler's messages, which miss every move made by a script."""
    if not (notes := read_notes(stats.markers, stats.path)):
        return console
    return replace(
        console,
        steps=[step for note in notes for step in note.steps],
        waits_s={task: wait_s for note in notes for task, wait_s in note.waits_s.items()},
        frequency_changes=[
            (max(time_s - stats.origin_s, 0.0), core, ghz)
            for note in notes
            for time_s, core, ghz in note.frequency_changes
        ],
    )


def noted_accesses(stats: Stats, edges_s: Floats, banks: int) -> Floats | None:
    """(intervals, banks): the controllers' exact counts, divided as CoMeT's windows divide them.

    A window is published by the first access after it closes. So an interval's window is the
    first that was noted later than the interval's end; the last one is never published.
    """
    notes = read_notes(stats.markers, stats.path)
    if not notes or not banks:
        return None
    snapshots, _ = stats.nearest(edges_s)
    accesses = np.zeros((len(edges_s) - 1, banks))
    for kind in ("reads", "writes"):
        noted = [note for note in notes if kind in note.bank_windows]
        windows = [note.bank_windows[kind] for note in noted] or [[1] * banks]
        if any(len(window) != banks or min(window) < 0 or not any(window) for window in windows):
            raise InputError(f"a note of the bridge does not count {banks} banks", stats.path)
        noted_s = [note.time_s - stats.origin_s for note in noted]
        own = np.searchsorted(noted_s, edges_s[1:] + SAME_TIME_S).clip(max=len(windows) - 1)
        counts = np.array(windows, float)[own]
        if (served := stats.counters.get(f"dram.{kind}")) is not None:
            made = np.diff(served[snapshots].sum(axis=1))
            accesses += counts * (made / counts.sum(axis=1))[:, None]
    return accesses
