"""A log averaged in bins that widen along each plateau, which loses next to nothing."""

import numpy as np

from cosim.arrays import Bools, Floats, Ints
from cosim.bpi.log import SETTLED
from cosim.jit import kernel

_GROWTH = 1.4
_MOST_RESTARTS = 8


class Bins:
    """Rows that are not `usable` belong to no bin, but their power still heats the chip."""

    def __init__(self, steps: Ints, plateau_of_row: Ints, usable: Bools) -> None:
        self.steps, self._plateau_of_row, self._usable = steps, plateau_of_row, usable
        is_first = np.diff(plateau_of_row, prepend=-1) > 0
        age = np.arange(len(steps)) - np.flatnonzero(is_first)[plateau_of_row]
        size_class = np.floor(np.log1p(age) / np.log(_GROWTH))
        labels = np.cumsum((np.diff(size_class, prepend=-1) != 0) | is_first)[usable]
        opens_bin = np.diff(labels, prepend=-1) > 0
        self._firsts = np.flatnonzero(opens_bin)
        self._of_row = np.full(len(steps), -1)
        self._of_row[usable] = np.cumsum(opens_bin) - 1
        self.counts = np.diff(self._firsts, append=len(labels)).astype(np.float64)
        self.plateau = plateau_of_row[usable][self._firsts]

        longest = np.argsort(-steps, kind="stable")[:_MOST_RESTARTS]
        restarts = np.union1d(longest[steps[longest] > 3], [0])
        self._restarts = restarts[steps[restarts] != SETTLED]

    def mean(self, values: Floats) -> Floats:
        return np.add.reduceat(values[self._usable], self._firsts) / self.counts[:, None]

    def filtered(self, power_w: Floats, time_constants: Floats) -> Floats:
        """Bins × poles × inputs: the state that each plateau's power gives each pole.

        Further inputs follow the cores'. They are kicks that stand for whatever happened before
        the log and in its longest gaps.
        """
        poles = np.exp(-1 / np.maximum(time_constants, 1e-3))
        sums = np.zeros((len(self.counts), len(poles), power_w.shape[1] + len(self._restarts)))
        _sum_states(
            poles, power_w, self._plateau_of_row, self.steps, self._restarts, self._of_row, sums
        )
        return sums / self.counts[:, None, None]


@kernel
def _sum_states(
    poles: Floats,
    power_w: Floats,
    plateau_of_row: Ints,
    steps: Ints,
    restarts: Ints,
    bin_of_row: Ints,
    sums: Floats,
) -> None:
    cores, width = power_w.shape[1], sums.shape[2]
    # Each state is kept as its distance from the input, which decays geometrically.
    lag, held = np.zeros((len(poles), width)), np.zeros(width)
    for row in range(len(steps)):
        is_settled = row == 0 or steps[row] == SETTLED
        for m in range(len(poles)):
            pole = 0.0 if is_settled else poles[m]
            kept = pole if steps[row] <= 1 else pole ** float(steps[row])
            for i in range(cores):
                lag[m, i] = kept * lag[m, i] + pole * (held[i] - power_w[plateau_of_row[row], i])
            for i in range(cores, width):
                lag[m, i] = 1.0 if restarts[i - cores] == row else kept * lag[m, i]
            for i in range(width):
                if abs(lag[m, i]) < 1e-30:  # subnormal numbers are a hundred times slower
                    lag[m, i] = 0.0
        for i in range(cores):
            held[i] = power_w[plateau_of_row[row], i]
        if bin_of_row[row] >= 0:
            for m in range(len(poles)):
                for i in range(width):
                    sums[bin_of_row[row], m, i] += held[i] + lag[m, i]
