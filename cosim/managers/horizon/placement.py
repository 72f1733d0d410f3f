"""Threads go where their power is cheapest."""

from typing import NamedTuple

import numpy as np

from cosim.arrays import Floats, Ints, Records
from cosim.jit import tight_kernel
from cosim.managers.api import Setup
from cosim.managers.horizon.demand import THREAD, Demand, find_leaders

_LEAST_GAIN = 0.02  # in speed, that makes a move worth its cold caches
_HOST_PRICE = 1e-3  # decisions are made on core 0, so tasks take it last among equals
_PAUSE_S = 10e-3  # after a move, for the heat and the prices to follow it


class Placement(NamedTuple):
    pause_epochs: int
    core_rank: Floats  # (runs, cores)
    move_to: Ints  # (runs, cores)
    last_move: Ints  # (runs,): its epoch
    spare: Records  # room for one thread

    @classmethod
    def allocate(cls, setup: Setup) -> "Placement":
        shape = setup.runs, setup.platform.cores.count
        pause_epochs = max(round(_PAUSE_S / setup.epoch_s), 1)
        moves = np.indices(shape)[1], np.zeros(setup.runs, np.int64)
        return cls(pause_epochs, np.zeros(shape), *moves, np.zeros(1, THREAD))


@tight_kernel
def place(
    placement: Placement, demand: Demand, standing: Floats, epochs: Ints, elapsed: Ints
) -> None:
    """Rank the cores by price, and make the one exchange of threads that saves the most."""
    cores = demand.threads.shape[1]
    parts = demand.work_w.shape[1] // cores
    for run in range(len(standing)):
        if not elapsed[run]:
            continue
        price, work_w, threads = standing[run], demand.work_w[run], demand.threads[run]
        for core in range(cores):
            placement.core_rank[run, core] = price[core * parts] + _HOST_PRICE * (core == 0)
        if epochs[run, 0] == 0:
            placement.last_move[run] = 0
        if epochs[run, 0] < placement.last_move[run] + placement.pause_epochs:
            continue
        best_gain, first, second = _LEAST_GAIN, 0, 0
        for a in range(cores):
            for b in range(a):
                gain = 0.0
                for part in range(parts):
                    i, j = a * parts + part, b * parts + part
                    hotter_w = work_w[i] * threads[a].speed - work_w[j] * threads[b].speed
                    gain += (price[i] - price[j]) * hotter_w
                if gain > best_gain:
                    best_gain, first, second = gain, a, b
        if first != second:
            placement.last_move[run] = epochs[run, 0]
            placement.move_to[run, first], placement.move_to[run, second] = second, first
            _exchange(demand, run, first, second, placement.spare)


@tight_kernel
def _exchange(demand: Demand, run: int, first: int, second: int, spare: Records) -> None:
    """Let the estimates follow their threads."""
    work_w, parts = demand.work_w[run], demand.work_w.shape[1] // demand.threads.shape[1]
    for part in range(parts):
        i, j = first * parts + part, second * parts + part
        work_w[i], work_w[j] = work_w[j], work_w[i]
    threads = demand.threads[run]
    spare[0] = threads[first]
    threads[first] = threads[second]
    threads[second] = spare[0]
    find_leaders(threads)
