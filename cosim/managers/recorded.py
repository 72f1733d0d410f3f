"""The decisions of a recorded run, made again at the same times."""

import numpy as np

from cosim.arrays import Floats, Ints
from cosim.errors import SettingError
from cosim.managers.api import Decision, Manager, Observation, Setup
from cosim.recording import Decisions


class Recorded(Manager):
    """Follows a run's frequencies, bank modes and mapping, and holds the last when it ends."""

    def __init__(self, decisions: Decisions) -> None:
        self.decisions = decisions

    def start(self, setup: Setup) -> None:
        recorded, platform = self.decisions, setup.platform
        self._sleeps = bool(recorded.low_power.any())
        if recorded.frequency_ghz.shape[1] != platform.cores.count or (
            self._sleeps and recorded.low_power.shape[1] != platform.memory.banks
        ):
            raise SettingError(f"the recorded run has other cores or banks than {platform.name}")
        uncore = platform.uncore.clock
        if not uncore.min_ghz <= recorded.uncore_ghz <= uncore.max_ghz:
            raise SettingError(
                f"the recorded run's uncore ran at {recorded.uncore_ghz:g} GHz, which that of"
                f" {platform.name} cannot; `cosim validate` replays on the run's own chip"
            )
        self._half_epoch_s = setup.epoch_s / 2
        # Up to the row in which the last task started, the recording says when cores open.
        self._last_start = int(np.argmax((recorded.task == recorded.task.max()).any(axis=1)))

    def decide(self, seen: Observation) -> Decision:
        recorded = self.decisions
        rows = recorded.edges_s[1:-1].searchsorted(seen.time_s[:, 0] + self._half_epoch_s)
        task, thread = recorded.task[rows], recorded.thread[rows]
        misplaced = (seen.task >= 0) & ((seen.task != task) | (seen.thread != thread))
        return Decision(
            frequency_ghz=recorded.frequency_ghz[rows],
            low_power=recorded.low_power[rows] if self._sleeps else None,
            core_rank=self._ranks(seen, rows) if self._last_start else None,
            move_to=_moves(seen, task, thread) if misplaced.any() else None,
            uncore_ghz=recorded.uncore_ghz,
        )

    def _ranks(self, seen: Observation, rows: Ints) -> Floats | None:
        """Hold a task back while the recorded scheduler did, as it waited for its mapping epoch."""
        if not seen.epoch.any():
            return None  # the first tasks keep their recorded cores
        closed = (self.decisions.task[rows] < 0) & (rows <= self._last_start)[:, None]
        return np.where(closed, np.inf, 0.0)


def _moves(seen: Observation, task: Ints, thread: Ints) -> Ints:
    """Send each thread to its recorded core, swapping with whatever is there."""
    runs, cores = task.shape
    move_to = np.tile(np.arange(cores), (runs, 1))
    same = (seen.task[..., None] == task[:, None]) & (seen.thread[..., None] == thread[:, None])
    for run, source, target in np.argwhere(same & (seen.thread >= 0)[..., None]):
        targets = move_to[run]
        targets[targets == target] = targets[source]
        targets[source] = target
    return move_to
