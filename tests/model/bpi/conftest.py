import numpy as np
import pytest
from scipy.linalg import expm

from cosim.bpi.log import Log


class Chip:
    """A synthetic row of unequal cores, each on a piece of spreader, all on one sink."""

    def __init__(self, cores=4):
        self.cores, nodes = cores, 2 * cores + 1
        area = np.linspace(0.6, 1.6, cores)
        links = np.zeros((nodes, nodes))
        for i in range(cores):
            links[i, cores + i], links[cores + i, -1] = 3 * area[i], 4 * area[i]
            if i:
                links[i - 1, i], links[cores + i - 1, cores + i] = 1.0, 3.0
        links += links.T
        self.conductance = np.diag(links.sum(axis=1)) - links
        self.conductance[-1, -1] += 6
        self.capacity = np.concatenate([0.1 * area, 4 * area, [60]])
        self.resistance = np.linalg.inv(self.conductance)[:cores, :cores]

    def loads(self, seed, points=60, hold=12, busy=0.5, rest=0.4):
        random = np.random.default_rng(seed)
        power_w = random.uniform(4, 15, (points, self.cores))
        power_w *= random.random(power_w.shape) < busy
        power_w[random.random(points) < rest / 2] = 0
        return np.repeat(power_w, hold, axis=0)

    def log(self, power_w, step_s=1.0, leakage_w_per_k=0.0, noise_k=0.0):
        inlet = np.eye(len(self.capacity), self.cores)
        conductance = self.conductance - leakage_w_per_k * inlet @ inlet.T
        decay = expm(-step_s * conductance / self.capacity[:, None])
        state, rises_k = np.zeros(len(decay)), []
        for steady in power_w @ np.linalg.solve(conductance, inlet).T:
            state = steady + decay @ (state - steady)
            rises_k.append(state[: self.cores])
        true_w = power_w + leakage_w_per_k * np.array(rises_k)
        noise = noise_k * np.random.default_rng(len(power_w)).standard_normal(power_w.shape)
        names = [f"c{core}" for core in range(self.cores)]
        time_s = step_s * np.arange(len(power_w))
        return Log(time_s, true_w.sum(axis=1), 40 + np.array(rises_k) + noise, names, true_w)


@pytest.fixture(scope="module")
def chip():
    return Chip()
