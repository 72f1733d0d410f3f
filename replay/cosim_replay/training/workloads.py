"""The default training set: the training kernels and synthetic programs, none of them held out."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from cosim.platform import Platform
from cosim.workload.arrivals import arriving_in_turn
from cosim.workload.program import Task, Workload
from cosim.workload.synthetic import synthetic_workload
from cosim_replay.catalog import load_workload
from trace_samples.workloads import TRAINING_KERNELS

_SYNTHETIC_SEEDS = range(1000, 1008)  # far from the seeds that people try
_MIXES = 48
_MEAN_ARRIVALS_S = 0.04  # until the last task of a mix has arrived


@lru_cache(maxsize=4)
def training_workloads(platform: Platform) -> tuple[Workload, ...]:
    """As in the paper: copies of one program, and mixes, some with Poisson arrivals."""
    rng, cores = np.random.default_rng(0), platform.cores.count
    kernels = [load_workload(name)[0].tasks[0] for name in sorted(TRAINING_KERNELS)]
    synthetic = [
        task
        for seed in _SYNTHETIC_SEEDS
        for kind, threads, tasks in (("phases", 1, 2), ("barriers", 4, 1), ("dnn", 2, 1))
        for task in synthetic_workload(kind, platform, seed, 200, min(threads, cores), tasks).tasks
    ]
    # Real programs mostly spread their accesses evenly, where the synthetic ones favour banks.
    synthetic = [task if n % 3 == 0 else _spread_evenly(task) for n, task in enumerate(synthetic)]
    pool = kernels * (len(synthetic) // len(kernels)) + synthetic
    groups = [[task] * (cores // task.program.threads) for task in kernels + synthetic[:12]]
    for mix in range(_MIXES):
        # One mix in four leaves cores idle, and each has its own few programs.
        threads = cores if mix % 4 else int(rng.integers(1, cores + 1))
        groups.append(_fill(threads, [pool[i] for i in rng.choice(len(pool), 4)], kernels, rng))
    workloads = [
        Workload(f"training-{n}", tuple(tasks), platform) for n, tasks in enumerate(groups)
    ]
    for index in range(len(workloads) - _MIXES, len(workloads), 3):
        interval_s = _MEAN_ARRIVALS_S / len(workloads[index].tasks)
        workloads[index] = arriving_in_turn(workloads[index], interval_s, rng=rng)
    return tuple(workloads)


def _spread_evenly(task: Task) -> Task:
    shares = np.ones((task.program.slices, 1))
    return replace(task, program=replace(task.program, bank_shares=shares))


def _fill(
    threads: int, choices: list[Task], single_threads: list[Task], rng: np.random.Generator
) -> list[Task]:
    tasks = []
    while threads:
        fitting = [task for task in choices if task.program.threads <= threads] or single_threads
        tasks.append(fitting[rng.integers(len(fitting))])
        threads -= tasks[-1].program.threads
    return tasks
