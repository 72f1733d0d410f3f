"""A manager's side of the closed loop, which replay and a live simulator share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from cosim.epoch.actuation import Requests
from cosim.epoch.observation import observe
from cosim.epoch.state import State
from cosim.errors import CosimError, ManagerError
from cosim.managers.api import Decision, Manager, Setup
from cosim.sensors import IDEAL, Readings
from cosim_replay.chip import Chip
from cosim_replay.faults import describe_exception, describe_fault


class Loop(ABC):
    """The state of a batch of runs, what a manager sees of it, and the checks on its decisions."""

    def __init__(self, chip: Chip, runs: int, missing_knobs: dict[str, str]) -> None:
        platform = chip.platform
        self.chip = chip
        self.state = state = State.allocate(platform, runs)
        self.requests = Requests.allocate(state)
        ideal = chip.sensors == IDEAL
        self._readings = None if ideal else Readings(chip.sensors, platform, state.temperature_c)
        self._sensed_c = self._readings.shown_c if self._readings else state.temperature_c
        self.observation = observe(state, self._sensed_c, platform)
        self._missing_knobs = missing_knobs
        knobs = {**self.requests._asdict(), "low_power": state.low_power}
        self._knobs = [(name, knobs[name]) for name in Decision._fields]

    @property
    @abstractmethod
    def setup(self) -> Setup: ...

    @abstractmethod
    def step(self, decision: Decision) -> int:
        """Put `decision` into effect, and return how many runs have not ended."""

    def request(self, decision: Decision) -> None:
        for index, value in enumerate(decision):
            if value is not None:
                self._request(index, value)

    def _request(self, index: int, value: ArrayLike) -> None:
        name, knob = self._knobs[index]
        if name in self._missing_knobs and (np.any(value) or not knob.size):
            raise ManagerError(f"cannot set {name}: {self._missing_knobs[name]}")
        try:
            np.copyto(knob, value)
        except (TypeError, ValueError):
            kind, given = "booleans" if knob.dtype == bool else "numbers", np.asarray(value, object)
            raise ManagerError(
                f"{name} must be {kind} that broadcast to shape {knob.shape},"
                f" not {given.shape} of {type(next(given.flat, None)).__name__}"
            ) from None

    def epochs(self, manager: Manager, name: str = "") -> Iterator[None]:
        """Step under `manager` until every run has ended, yielding after each epoch."""
        seen, live = self.observation, True
        try:
            manager.start(self.setup)
            while live:
                decision = manager.decide(seen)
                if not isinstance(decision, Decision):
                    raise ManagerError(f"returned {type(decision).__name__}, not a Decision")
                live = self.step(decision) > 0
                yield
        except Exception as fault:
            place = f"manager '{name or type(manager).__name__}', epoch {seen.epoch.max()}"
            raise ManagerError(f"{place}: {describe_exception(fault)}") from fault

    def finish(self, manager: Manager, name: str = "") -> None:
        """Step under `manager` to the end, and raise the first run's fault if there is one."""
        for _ in self.epochs(manager, name):
            pass
        self.raise_faults(name or type(manager).__name__)

    def fault(self, run: int, manager_name: str) -> CosimError | None:
        """Why a run was stopped before its end, if it was."""
        return describe_fault(self.chip.platform, self.state, self.requests, run, manager_name)

    def raise_faults(self, manager_name: str) -> None:
        for run in np.flatnonzero(self.state.runs["fault"]):
            if error := self.fault(int(run), manager_name):
                raise error
