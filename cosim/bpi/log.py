"""What identification starts from: readings of every sensor and of the total power."""

import logging
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cosim.arrays import Bools, Floats, Ints
from cosim.errors import InputError

MAX_SENSORS = 128
_SUSPECT_TOTAL_W = 1500.0
SETTLED = 0  # in place of a count of steps: the row is a steady state with no known past


@dataclass(frozen=True, eq=False)
class Log:
    """Rows of readings in order of time. A missing reading is NaN."""

    time_s: Floats
    total_w: Floats
    temperature_c: Floats  # rows × sensors
    sensors: tuple[str, ...]
    true_w: Floats | None = None  # rows × sensors; for scoring, never for fitting
    settled: Bools | None = None  # rows that are steady states, unrelated to the row before

    def __post_init__(self) -> None:
        for name in ("time_s", "total_w", "temperature_c"):
            object.__setattr__(self, name, np.array(getattr(self, name), np.float64, order="C"))
        object.__setattr__(self, "sensors", tuple(self.sensors))
        shape = (self.time_s.size, len(self.sensors))
        if not (self.time_s.shape == self.total_w.shape == shape[:1]) or 0 in shape:
            raise InputError("a log needs at least one row and sensor, and a total for each time")
        if self.temperature_c.shape != shape or len(set(self.sensors)) < shape[1]:
            raise InputError(f"a log needs {shape[0]} rows of {shape[1]} differently named sensors")
        if self.true_w is not None and np.shape(self.true_w) != shape:
            raise InputError(f"true powers must have {shape[0]} rows and {shape[1]} columns")
        if shape[1] > MAX_SENSORS:
            raise InputError(f"{shape[1]} sensors are past the limit of {MAX_SENSORS}")
        if np.isinf(self.total_w).any() or np.isinf(self.temperature_c).any():
            raise InputError("a reading is infinite; mark missing readings with NaN")
        if not (np.diff(self.time_s) > 0).all():
            raise InputError("the times of a log must increase from row to row")

    def __len__(self) -> int:
        return len(self.time_s)

    def __getitem__(self, rows: slice | Bools | Ints) -> "Log":
        return Log(
            self.time_s[rows],
            self.total_w[rows],
            self.temperature_c[rows],
            self.sensors,
            None if self.true_w is None else self.true_w[rows],
            None if self.settled is None else self.settled[rows],
        )

    @cached_property
    def step_s(self) -> float:
        """The usual time between rows."""
        if len(self) < 2:
            return np.nan
        intervals_s = np.diff(self.time_s)
        usual_s = np.quantile(intervals_s, 0.5, method="lower")
        return float(intervals_s[np.abs(intervals_s / usual_s - 1) < 0.5].mean())

    @cached_property
    def steps(self) -> Ints:
        """Steps from the row before to each row: 1, more across a gap, or SETTLED."""
        steps = np.ones(len(self), np.int64)
        steps[1:] = np.clip(np.rint(np.diff(self.time_s) / self.step_s), 1, 2**31)
        if self.settled is not None:
            steps[self.settled] = SETTLED
        return steps

    @cached_property
    def complete(self) -> Bools:
        """The rows that have every reading."""
        complete: Bools = np.isfinite(self.total_w + self.temperature_c.sum(axis=1))
        return complete

    def of_sensors(self, sensors: tuple[str, ...]) -> "Log":
        """The same log with just these sensors, in this order."""
        if sensors == self.sensors:
            return self
        for name in sensors:
            if name not in self.sensors:
                raise InputError(f"the log has no sensor {name}, only: {', '.join(self.sensors)}")
        columns = [self.sensors.index(name) for name in sensors]
        true_w = None if self.true_w is None else self.true_w[:, columns]
        return replace(
            self, temperature_c=self.temperature_c[:, columns], sensors=sensors, true_w=true_w
        )

    def report_flaws(self) -> None:
        """Name odd totals, gaps and missing readings, and refuse a clock that is too uneven."""
        notes = logging.getLogger("cosim")
        if (self.total_w > _SUSPECT_TOTAL_W).mean() > 0.25:
            notes.warning(f"the total reaches {np.nanmax(self.total_w):,.0f} W; check --power-unit")
        if (gaps := np.flatnonzero(self.steps > 1)).size:
            notes.warning(
                f"gaps in time: {gaps.size}, the first after {self.time_s[gaps[0] - 1]:g} s; "
                "power is taken to hold across them"
            )
        if (holes := np.flatnonzero(~self.complete)).size:
            notes.warning(
                f"rows with a missing reading: {holes.size}, "
                f"the first at {self.time_s[holes[0]]:g} s"
            )
        is_uneven = np.abs(np.diff(self.time_s) / self.step_s - self.steps[1:]) > 0.25
        if (uneven := np.flatnonzero(is_uneven & (self.steps[1:] == 1))).size:
            problem = (
                f"rows that are over a quarter off the usual step of {self.step_s:.3g} s: "
                f"{uneven.size}, the first at {self.time_s[uneven[0] + 1]:g} s"
            )
            if uneven.size > len(self) / 4:
                raise InputError(f"{problem}; sample at a steady rate")
            notes.warning(f"{problem}; each counts as one step")

    def aligned(self, delay_rows: int) -> "Log":
        """Pair each total with the temperatures that were read `delay_rows` steps after it."""
        if delay_rows == 0:
            return self
        ticks = np.cumsum(self.steps)
        later = np.searchsorted(ticks, ticks + delay_rows).clip(max=len(self) - 1)
        was_read = ticks[later] == ticks + delay_rows
        temperature_c = np.where(was_read[:, None], self.temperature_c[later], np.nan)
        return replace(self, temperature_c=temperature_c)
