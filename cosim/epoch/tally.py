"""Close an epoch: derive what managers observe, and add to each run's totals."""

import numpy as np

from cosim.arrays import Floats, Ints
from cosim.epoch.state import OTHER, RUNAWAY, State
from cosim.jit import tight_kernel

# CoMeT's leakage curves level off, so runaway ends at a finite but meaningless temperature.
RUNAWAY_C = 200.0


@tight_kernel
def tally(state: State, sensed_c: Floats, epoch_s: float) -> int:
    """Return how many runs go on. Totals use true temperatures; managers see `sensed_c`."""
    live = 0
    for index in range(len(state.runs)):
        run = state.runs[index]
        if run.done:
            continue
        _read_run(state, sensed_c, index)
        for core in state.cores[index]:
            core.utilisation = core.compute_s / epoch_s
            core.ipc = core.instructions / (core.frequency_ghz * 1e9 * epoch_s)
            run.instructions += core.instructions
        for kind in range(OTHER + 1):
            run.energy_split_j[kind] += run.power_split_w[kind] * epoch_s
        run.highest_c = max(run.highest_c, run.peak_c)
        run.epochs_over_limit += run.peak_c > run.limit_c
        if not (run.peak_c < RUNAWAY_C and abs(run.power_w) < np.inf):
            run.fault = RUNAWAY
        run.done = run.ending or run.fault != 0
        live += not run.done
    return live


@tight_kernel
def read_temperatures(state: State, sensed_c: Floats, runs: Ints) -> None:
    """Find each run's peak, true and sensed, and the hottest part of each core."""
    for index in runs:
        _read_run(state, sensed_c, index)


@tight_kernel
def _read_run(state: State, sensed_c: Floats, index: int) -> None:
    run, cores = state.runs[index], state.cores[index]
    run.peak_c, run.sensed_peak_c = _hottest(state.temperature_c[index]), _hottest(sensed_c[index])
    parts = state.work_energy_j.shape[1] // len(cores)
    for core in range(len(cores)):
        cores[core].temperature_c = _hottest(sensed_c[index, core * parts : (core + 1) * parts])


@tight_kernel
def _hottest(temperature_c: Floats) -> float:
    # Four running maxima, because each comparison must wait for the one before it.
    a = b = c = d = temperature_c[0]
    whole = len(temperature_c) // 4 * 4
    for block in range(0, whole, 4):
        a, b = max(a, temperature_c[block]), max(b, temperature_c[block + 1])
        c, d = max(c, temperature_c[block + 2]), max(d, temperature_c[block + 3])
    for block in range(whole, len(temperature_c)):
        a = max(a, temperature_c[block])
    return float(max(a, b, c, d))
