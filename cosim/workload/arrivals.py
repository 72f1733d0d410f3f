"""When the tasks of a workload arrive."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cosim.errors import SettingError
from cosim.workload.program import Workload


def arriving_at(workload: Workload, times_s: Sequence[float]) -> Workload:
    """The same tasks, each arriving at its own time."""
    if len(times_s) != len(workload.tasks) or not all(0 <= time < np.inf for time in times_s):
        raise SettingError(
            f"'{workload.name}' needs {len(workload.tasks)} arrival times, none of them negative"
        )
    tasks = [
        replace(task, arrival_s=float(time_s))
        for task, time_s in zip(workload.tasks, times_s, strict=True)
    ]
    return replace(workload, tasks=tuple(sorted(tasks, key=lambda task: task.arrival_s)))


def arriving_in_turn(
    workload: Workload, interval_s: float, batch: int = 1, rng: np.random.Generator | None = None
) -> Workload:
    """Tasks arrive `batch` at a time from 0 on: evenly, or with `rng` as a Poisson process."""
    if not (0 <= interval_s < np.inf and batch >= 1):
        raise SettingError("arrivals need an interval of 0 or more and a batch of 1 or more")
    count = len(workload.tasks)
    gaps_s = np.full(count, interval_s) if rng is None else rng.exponential(interval_s, count)
    times_s = np.concatenate([[0.0], np.cumsum(gaps_s)])
    return arriving_at(workload, times_s[np.arange(count) // min(batch, count)].tolist())
