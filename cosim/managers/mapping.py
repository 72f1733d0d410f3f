"""Where tasks go, and when their threads move."""

from dataclasses import dataclass

import numpy as np

from cosim.managers.api import Decision, Manager, Observation, Setup


@dataclass
class FirstUnused(Manager):
    """New tasks take the free cores with the lowest numbers, wherever they were recorded."""

    def start(self, setup: Setup) -> None:
        self._decision = Decision(core_rank=np.arange(setup.platform.cores.count))

    def decide(self, seen: Observation) -> Decision:
        return self._decision


@dataclass
class ColdestCore(Manager):
    """New tasks take the coldest free cores, and a thread on a hot core moves to the coldest.

    As in HotSniper's course forks, it moves even to a hotter core, never swaps, and leaves a
    vacated core alone until the next epoch.
    """

    critical_c: float | None = None  # the limit by default

    def decide(self, seen: Observation) -> Decision:
        temperature_c, free = seen.core_temperature_c, seen.task < 0
        critical_c = seen.limit_c if self.critical_c is None else self.critical_c
        leaving = seen.active & (temperature_c > critical_c) & (seen.epoch > 0)
        if not (leaving.any() and free.any()):
            return Decision(core_rank=temperature_c)
        coldest_first = np.argsort(np.where(free, temperature_c, np.inf), kind="stable")
        turn = np.cumsum(leaving, axis=1) - 1
        served = leaving & (turn < free.sum(axis=1, keepdims=True))
        targets = np.take_along_axis(coldest_first, turn, axis=1)
        move_to = np.where(served, targets, np.arange(free.shape[1]))
        return Decision(core_rank=temperature_c, move_to=move_to)
