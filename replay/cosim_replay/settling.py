"""What a manager achieves once the package has warmed up to it.

A short run can borrow the heat capacity of the sink and the board, which take minutes to settle.
Rather than run that long, repeat the workload for a while, jump to the thermal state that this
power would hold for ever, and let the manager answer that state, until nothing moves.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cosim.arrays import Floats, Records
from cosim.errors import ThermalRunawayError
from cosim_replay.chip import Chip
from cosim_replay.experiment import Experiment
from cosim_replay.managers import NamedManager
from cosim_replay.simulation import Point, Simulation, Start

_WINDOW_S = 0.5  # several times the slowest time constant inside a stack
MAX_WINDOWS = 12
_UNDAMPED_WINDOWS = 4
_SETTLED_K = 0.01


@dataclass(frozen=True)
class Settled:
    """One pass over the workload, if it repeated for ever. All None after thermal runaway."""

    settled_peak_c: float | None
    sustained_makespan_s: float | None
    sustained_response_s: float | None
    sustained_energy_j: float | None


def settle_run(experiment: Experiment, named: NamedManager) -> Settled:
    return settle_batch(experiment.chip, [experiment.point()], named)[0]


def settle_batch(
    chip: Chip, points: Sequence[Point], named: NamedManager, windows: int = MAX_WINDOWS
) -> list[Settled]:
    """Each point, settled as it would be alone, within at most `windows` jumps."""
    name, manager = named
    rounds = math.ceil(_WINDOW_S / min(point.workload.recorded_s for point in points))
    simulation = Simulation(chip, points, rounds=rounds, decision_us=manager.decision_us)
    runs, moving = simulation.state.runs, dict(enumerate(points))
    passes = np.zeros((len(points), 3))
    for window in range(windows):
        simulation.restart(np.array(list(moving)), list(moving.values()))
        for _ in simulation.epochs(manager, name):
            pass
        for index, point in list(moving.items()):
            fault, modes = simulation.fault(index, name), point.start.modes
            if fault and not isinstance(fault, ThermalRunawayError):
                raise fault
            last = simulation.heat.modes[index, : len(modes)]
            jump = _periodic(chip, modes, last, runs[index]["epochs"]) - modes
            steady = np.abs(jump @ chip.thermal.output_gain).max() < _SETTLED_K
            # A manager that switches never repeats itself exactly, so later windows are averaged.
            count = max(window + 2 - _UNDAMPED_WINDOWS, 1)
            passes[index] += (_one_pass(runs[index], rounds) - passes[index]) / max(count - 1, 1)
            if fault or steady:
                del moving[index]
                continue
            modes = modes + jump / count
            start = Start("settled", modes, chip.ambient_c + modes @ chip.thermal.output_gain)
            moving[index] = replace(point, start=start)
        if not moving:
            break
    return [
        Settled(None, None, None, None) if run["fault"] else Settled(float(run["highest_c"]), *mean)
        for run, mean in zip(runs, passes.tolist(), strict=True)
    ]


def _one_pass(run: Records, rounds: int) -> Floats:
    """Its makespan, mean response time and energy."""
    response_s = run["response_sum_s"] / max(run["exits"], 1)
    return np.array([run["time_s"] / rounds, response_s, run["energy_split_j"].sum() / rounds])


def _periodic(chip: Chip, first: Floats, last: Floats, epochs: int) -> Floats:
    """The state that returns to itself under the power that led from `first` to `last`."""
    decay = chip.thermal.decay
    if decay.ndim == 1:
        return np.asarray(first + (last - first) / (1 - decay**epochs))
    lost = np.eye(len(decay)) - np.linalg.matrix_power(decay, int(epochs))
    return np.asarray(first + np.linalg.solve(lost.T, last - first))
