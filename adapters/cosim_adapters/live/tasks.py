"""The tasks of a live run, as its scheduler derives them from the configuration."""

import re

import numpy as np

from cosim.arrays import Floats
from cosim.managers.api import TaskInfo
from cosim_adapters.live.settings import is_open
from cosim_adapters.sniper.config import Config
from cosim_adapters.sniper.placement import task_name

# A PARSEC program of parallelism p reserves a·p + b cores; all others of that suite p + 1.
_PARSEC_CORES = {"bodytrack": (1, 2), "dedup": (3, 1), "ferret": (4, 3)}


def read_tasks(config: Config) -> list[TaskInfo]:
    """Only the open scheduler knows how many threads a task will have; otherwise it is 1."""
    count = config.count("traceinput/num_apps", 1)
    names = config.text("traceinput/benchmarks", "").split("+") if is_open(config) else []
    threads = [*map(_reserved_cores, names), *[1] * count]
    return [TaskInfo(task_name(config, task), threads[task]) for task in range(count)]


def _reserved_cores(name: str) -> int:
    if not (parts := re.fullmatch(r"([^-]+)-([^-]+)-[^-]+-(\d+)", name)):
        return 1
    suite, program, parallelism = parts[1], parts[2], int(parts[3])
    if suite != "parsec" or (program, parallelism) == ("x264", 1):
        return parallelism
    per_worker, others = _PARSEC_CORES.get(program, (1, 1))
    return per_worker * parallelism + others


def arrivals_s(config: Config, count: int) -> Floats:
    """When each task joins the queue. Times that a random seed hides count as 0."""
    kind = config.text("scheduler/open/distribution") if is_open(config) else None
    if kind == "explicit":
        return config.per_core("scheduler/open/explicitarrivaltimes", count) * 1e-9
    seed = int(config.number("scheduler/open/distributionseed", 0))
    if kind is None or (kind == "poisson" and not seed):
        return np.zeros(count)
    gaps_ns = np.full(count, config.number("scheduler/open/arrivalinterval"))
    if kind == "poisson":
        # The scheduler's own stream: std::mt19937 less its first draw, in single precision.
        draws = np.random.RandomState(seed % 2**32).randint(2**32, size=count + 1, dtype=np.uint32)
        shares = draws[1:].astype(np.float32) / np.float32(2**32)
        gaps_ns = np.floor(-np.log(1 - shares) / (1 / gaps_ns).astype(np.float32)).astype(float)
    batches = np.arange(count) // config.count("scheduler/open/arrivalrate")
    return np.append(0, np.cumsum(gaps_ns) * 1e-9)[batches]


def preferred_cores(config: Config, cores: int) -> list[int]:
    """The order in which the policy `first_unused` hands out cores."""
    listed = config.per_core("scheduler/open/preferred_core", cores).astype(int).tolist()
    order = dict.fromkeys([*listed[: [*listed, -1].index(-1)], *range(cores)])
    allowed = config.per_core("scheduler/open/core_mask", cores)
    return [core for core in order if core < cores and allowed[core]]
