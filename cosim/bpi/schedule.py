"""What to run on which cores, so that a log of it identifies the chip."""

from dataclasses import dataclass

import numpy as np

from cosim.arrays import Floats
from cosim.bpi.log import MAX_SENSORS
from cosim.errors import SettingError

_LOADS = (0.5, 0.75, 1.0)
_PHASES_BETWEEN_RESTS = 4
_LONG_HOLDS = 10


@dataclass(frozen=True, eq=False)
class Schedule:
    """Phases in order. A load of 0 leaves a core idle; others need only be steady, not exact."""

    duration_s: Floats
    load: Floats  # phases × cores, as shares of full load

    @property
    def start_s(self) -> Floats:
        return np.cumsum(self.duration_s) - self.duration_s

    def sampled(self, step_s: float) -> Floats:
        """The loads, a row every `step_s`."""
        return np.repeat(self.load, np.rint(self.duration_s / step_s).astype(int), axis=0)


def calibration_schedule(
    cores: int, hold_s: float = 10.0, *, most_busy: int | None = None, seed: int = 0
) -> Schedule:
    """Each core alone, then changing groups of at most `most_busy` cores, with rests between.

    A core's face is drawn through the phases in which it idles, so each idles in at least half.
    A long load and a long rest come last, for the heat sink.
    """
    if not 2 <= cores <= MAX_SENSORS:
        raise SettingError(f"a schedule needs 2 to {MAX_SENSORS} cores, not {cores}")
    if not 0 < hold_s < np.inf:
        raise SettingError(f"each phase must be held for a positive time, not {hold_s:g} s")
    if most_busy is not None and most_busy < min(2, cores - 1):
        raise SettingError("at least two cores must be allowed to run at once")
    random = np.random.default_rng(seed)
    busy = min(most_busy or cores, -(-cores // 2))
    groups = list(np.eye(cores))
    for _ in range(2 * cores + 12):
        # A group and then others, so that all cores take their turns equally often.
        order = random.permutation(cores)
        for members in (order[:busy], order[busy : 2 * busy]):
            groups.append(np.zeros(cores))
            groups[-1][members] = random.choice(_LOADS, len(members))
    rest = np.zeros(cores)
    phases: list[Floats] = [rest]
    for first in range(0, len(groups), _PHASES_BETWEEN_RESTS):
        phases += [*groups[first : first + _PHASES_BETWEEN_RESTS], rest]
    phases += [1.0 * (np.arange(cores) < busy), rest]
    holds = np.append(np.ones(len(phases) - 2), [_LONG_HOLDS, _LONG_HOLDS])
    return Schedule(hold_s * holds, np.array(phases))
