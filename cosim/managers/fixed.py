"""A setting that never changes."""

from dataclasses import dataclass

import numpy as np

from cosim.errors import SettingError
from cosim.managers.api import Decision, Manager, Observation, Setup


@dataclass
class Fixed(Manager):
    """One frequency on every core, and a fixed number of sleeping banks."""

    ghz: float | None = None  # the top frequency by default
    asleep: int | str = 0  # how many banks, counted from the board, or "all"
    uncore_ghz: float | None = None

    def start(self, setup: Setup) -> None:
        platform = setup.platform
        banks = platform.memory.banks
        count = banks if self.asleep == "all" else self.asleep
        if not isinstance(count, int) or not 0 <= count <= banks:
            raise SettingError(f"asleep must be 'all' or from 0 to {banks}, not {self.asleep}")
        self._decision = Decision(
            frequency_ghz=platform.cores.clock.max_ghz if self.ghz is None else self.ghz,
            low_power=np.arange(banks) < count if self.asleep else None,
            uncore_ghz=self.uncore_ghz,
        )

    def decide(self, seen: Observation) -> Decision:
        return self._decision
