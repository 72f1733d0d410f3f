"""Synthetic logs for the BPI benchmark: simulated chips under random loads, and faulty sensors."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.signal import lfilter

from cosim.arrays import Floats
from cosim.bpi.log import Log
from cosim.managers.api import Decision, Manager, Observation, Setup
from cosim.platforms import named_platform
from cosim.thermal.epoch_model import build_epoch_model
from cosim.thermal.leakage import BANK_LEAKAGE, CORE_LEAKAGE
from cosim.thermal.stack import INTERFACE, Block, Grid, Layer, Stack
from cosim.units import ZERO_C_K
from cosim_replay.chip import build_chip


@dataclass(frozen=True)
class Chip:
    blocks: tuple[Block, ...]
    top_w: tuple[float, ...]  # each unit's full load

    @property
    def stack(self) -> Stack:
        """One die in HotSpot's default package."""
        die = Layer(self.blocks, 150e-6, dissipates=True)
        return Stack((die, Layer(self.blocks, 20e-6, INTERFACE)), grid=Grid(16, 16, "avg"))


def mesh(rows: int, columns: int, budget_w: float = 60.0) -> Chip:
    """Square cores of 3 mm."""
    places = [(row, column) for row in range(rows) for column in range(columns)]
    blocks = (Block(f"core{n}", 3e-3 * x, 3e-3 * y, 3e-3, 3e-3) for n, (y, x) in enumerate(places))
    return Chip(tuple(blocks), (budget_w / len(places),) * len(places))


def big_little() -> Chip:
    """A reconstruction: the paper gives six units and 10 W, but no sizes."""
    units = [(f"big{n}", 2 * n, 0.0, 2, 2.5, 1.5) for n in range(4)]
    units += [("little", 0, 2.5, 2, 3.5, 0.8), ("gpu", 2, 2.5, 6, 3.5, 3.2)]
    blocks = (Block(name, x / 1e3, y / 1e3, w / 1e3, h / 1e3) for name, x, y, w, h, _ in units)
    return Chip(tuple(blocks), tuple(unit[-1] for unit in units))


def random_loads(
    cores: int, points: int, hold: int, seed: int, *, rest_share: float = 1.0
) -> Floats:
    """Each core runs half the time, at a quarter to all of its power. Rests last as loads do."""
    random = np.random.default_rng(seed)
    phases = np.zeros((points, 2, cores))
    phases[:, 0] = random.uniform(0.25, 1, (points, cores)) * (random.random((points, cores)) < 0.5)
    is_kept = np.column_stack([np.ones(points, bool), random.random(points) < rest_share])
    return np.repeat(phases[is_kept], hold, axis=0)


def simulate(chip: Chip, loads: Floats, step_s: float = 1.0) -> Log:
    model = build_epoch_model([chip.stack], step_s, tolerance_k=1e-3)
    power_w = loads * chip.top_w
    drives = model.input_gain.T @ power_w.T
    states = [lfilter([1], [1, -a], drive) for a, drive in zip(model.decay, drives, strict=True)]
    temperature_c = model.temperature_k(np.transpose(states)) - ZERO_C_K
    names = tuple(block.name for block in chip.blocks)
    time_s = step_s * np.arange(1, len(loads) + 1)
    return Log(time_s, power_w.sum(axis=1), temperature_c, names, power_w)


def leaking_stack(loads: Floats, step_s: float, top_w: float = 12.0) -> Log:
    """The cores of `3d-4core`. They and the 128 banks leak; only the cores are metered and read."""
    platform = named_platform("3d-4core")
    model, cores = build_chip(platform, step_s).thermal, platform.core_span
    state: Floats = np.zeros(model.states)
    rows = []
    for load in loads:
        temperature_k = model.temperature_k(state)
        power_w = BANK_LEAKAGE(temperature_k)
        power_w[cores] = top_w * load + CORE_LEAKAGE(temperature_k[cores])
        state = model.step(state, power_w)
        rows.append((model.temperature_k(state)[cores] - ZERO_C_K, power_w[cores]))
    temperature_c, true_w = np.transpose(rows, (1, 0, 2))
    time_s = step_s * np.arange(1, len(loads) + 1)
    return Log(time_s, true_w.sum(axis=1), temperature_c, tuple(platform.blocks[cores]), true_w)


class Shuffler(Manager):
    """Every `hold` epochs, moves the threads to other cores and sets random frequencies."""

    def __init__(self, hold: int, frequencies_ghz: tuple[float, ...], seed: int) -> None:
        self.hold, self.frequencies_ghz, self.seed = hold, frequencies_ghz, seed

    def start(self, setup: Setup) -> None:
        self.random, self.cores = np.random.default_rng(self.seed), setup.platform.cores.count

    def decide(self, seen: Observation) -> Decision:
        if seen.epoch[0, 0] % self.hold:
            return Decision()
        frequency_ghz = self.random.choice(self.frequencies_ghz, self.cores)
        return Decision(frequency_ghz, move_to=self.random.permutation(self.cores))


def spoil(
    log: Log,
    seed: int,
    *,
    noise_k: float = 0.0,
    step_k: float = 0.0,
    outlier_share: float = 0.0,
    meter_share: float = 0.0,
) -> Log:
    """An outlier is a row in which one sensor reads 5 to 15 K too high."""
    random = np.random.default_rng(seed)
    temperature_c = log.temperature_c + noise_k * random.standard_normal(log.temperature_c.shape)
    rows = np.flatnonzero(random.random(len(log)) < outlier_share)
    sensors = random.integers(len(log.sensors), size=len(rows))
    temperature_c[rows, sensors] += random.uniform(5, 15, len(rows))
    if step_k:
        temperature_c = step_k * np.rint(temperature_c / step_k)
    total_w = log.total_w * (1 + meter_share * random.standard_normal(len(log)))
    return replace(log, temperature_c=temperature_c, total_w=total_w)
