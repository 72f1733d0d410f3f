"""The thermal state as tracked from power and sensors, and the headroom that it leaves.

The model is driven by the observed power. What it gets wrong is an offset per block that drifts
as if an unknown power were at work. In the eigenvectors of that drift, a Kalman filter for the
offset is one scalar filter per direction, and it reaches blocks that have no sensor.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cosim.arrays import Floats, Ints
from cosim.jit import tight_kernel
from cosim.managers.horizon.demand import Counters
from cosim.platform import Platform
from cosim.sensors import Sensors
from cosim.thermal.epoch_model import EpochModel
from cosim.units import ZERO_C_K

NEXT, HELD = 0, 1  # the horizons: the coming epoch, and a setting held for `_HELD_S`

_HELD_S = 12e-3  # long enough for the cores' heat to cross a memory stack
_HELD_MARGIN_K = 0.2  # that horizon is planned on expected power, not on the worst
_SLOW_S = 1.0  # modes slower than this are the sink's and the board's
_MEAN_POWER_S = (0.25, 5.0)  # the least and most time that the mean power is taken over
_START_K, _DRIFT_K_PER_ROOT_S = 30.0, 2.0  # how far a typical offset starts off, and drifts
_SIGMAS = 2.0  # of the offset's uncertainty, kept as a margin
_SURPRISE_S = 0.5  # how long a wrong prediction is remembered


class Foresight(NamedTuple):
    """A thermal model and its sensors, prepared for prediction."""

    decay: Floats  # (horizons, modes)
    input_gain: Floats  # (blocks, modes)
    output_gain: Floats  # (modes, blocks)
    response_k_w: Floats  # (horizons, blocks, blocks): the rise per watt held until then
    steady_k_w: Floats  # (blocks, blocks)
    modes_per_k: Floats  # (blocks, modes): the steady state that has a given rise
    slow_modes: Ints
    slow_per_w: Floats  # (blocks, slow modes)
    sensed: Ints
    directions: Floats  # (sensors, directions)
    drift: Floats  # (directions,): its variance in each, relative to a typical block's
    reach: Floats  # (directions, blocks): the offset that each stands for
    unseen_k: Floats  # (blocks,): the margin for what the sensors cannot tell
    ambient_c: float
    epoch_s: float
    noise_k2: float

    @staticmethod
    @lru_cache(maxsize=4)
    def of(model: EpochModel, sensors: Sensors, platform: Platform) -> "Foresight":
        epoch_s, placed = model.epoch_s, sensors.placed(platform)
        decay = model.decay ** np.array([[1], [max(round(_HELD_S / epoch_s), 1)]])
        response_k_w = (model.steady_state * (1 - decay)[:, None]) @ model.output_gain
        steady_k_w = model.steady_state @ model.output_gain
        covariance = steady_k_w.T @ steady_k_w
        covariance /= covariance.diagonal().mean()
        drift, directions = np.linalg.eigh(covariance[np.ix_(placed, placed)])
        drift = np.maximum(drift, 1e-12)
        reach = directions.T @ covariance[placed] / drift[:, None]

        drift_k2 = drift * _DRIFT_K_PER_ROOT_S**2 * epoch_s
        settled_k2 = (np.sqrt(drift_k2**2 + 4 * drift_k2 * sensors.variance_k2) - drift_k2) / 2
        late_k2 = drift_k2 * sensors.delay_epochs
        hidden_k2 = np.maximum(covariance.diagonal() - drift @ reach**2, 0) * _START_K**2 / 100
        slow = np.flatnonzero(model.decay > np.exp(-epoch_s / _SLOW_S))
        return Foresight(
            decay,
            _single(model.input_gain),
            _single(model.output_gain),
            _single(response_k_w),
            _single(steady_k_w),
            _single(np.linalg.solve(steady_k_w, model.steady_state)),
            slow,
            _single(model.steady_state[:, slow]),
            np.flatnonzero(placed),
            _single(directions),
            drift,
            _single(reach),
            _SIGMAS * np.sqrt((settled_k2 + late_k2) @ reach**2 + hidden_k2),
            model.ambient_k - ZERO_C_K,
            float(epoch_s),
            float(sensors.variance_k2),
        )


def _single(matrix: Floats) -> Floats:
    return np.ascontiguousarray(matrix, np.float32)


class Outlook(NamedTuple):
    """Each run's thermal state. Temperatures are per block."""

    modes: Floats
    unpowered_k: Floats  # (runs, horizons, blocks): the model's rise if all power stopped
    modelled_k: Floats  # (runs, delay + 1, blocks): the model's last rises, in a ring
    offset_k: Floats
    doubt_k2: Floats  # (runs, directions): the offset's variance
    surprise_k: Floats  # (runs, 1): the worst recent underestimate
    mean_power_w: Floats
    temperature_c: Floats  # the estimate for now
    headroom_k: Floats  # (runs, horizons, blocks): how much power may add
    by_mode: Floats  # (modes,): scratch, as are the rest
    by_block: Floats
    by_direction: Floats

    @classmethod
    def allocate(cls, sight: Foresight, runs: int, delay_epochs: int) -> "Outlook":
        (blocks, modes), directions = sight.input_gain.shape, len(sight.drift)
        single = np.float32
        return cls(
            np.zeros((runs, modes)),
            np.zeros((runs, 2, blocks), single),
            np.zeros((runs, delay_epochs + 1, blocks), single),
            np.zeros((runs, blocks), single),
            np.zeros((runs, directions)),
            np.zeros((runs, 1)),
            np.zeros((runs, blocks), single),
            np.zeros((runs, blocks), single),
            np.zeros((runs, 2, blocks), single),
            *(np.zeros(size, single) for size in (modes, blocks, directions)),
        )


@tight_kernel
def fill(array: Floats, value: float) -> None:
    for index in range(len(array)):
        array[index] = value


@tight_kernel
def add_product(total: Floats, vector: Floats, matrix: Floats) -> None:
    """`total += vector @ matrix`, four rows at a time, skipping those with zero weight."""
    last = len(vector) - 1
    for a in range(0, len(vector), 4):
        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
        wa, wb, wc, wd = vector[a], vector[b] * (b > a), vector[c] * (c > b), vector[d] * (d > c)
        if wa != 0 or wb != 0 or wc != 0 or wd != 0:
            row_a, row_b, row_c, row_d = matrix[a], matrix[b], matrix[c], matrix[d]
            for at in range(len(total)):
                total[at] += wa * row_a[at] + wb * row_b[at] + wc * row_c[at] + wd * row_d[at]


@tight_kernel
def track(
    sight: Foresight, outlook: Outlook, seen: Counters, margin_k: float, credit_k: float
) -> None:
    """Take in the last epoch's power and readings, and update each run's headroom."""
    for run in range(len(outlook.modes)):
        epoch, owed_k = seen.epoch[run, 0], outlook.by_block
        if epoch == 0:
            _begin(sight, outlook, run, seen.temperature_c[run])
        else:
            _advance(sight, outlook, run, epoch, seen.power_w[run], seen.temperature_c[run])
        _heat_owed(sight, outlook, run, epoch, seen.power_w[run], owed_k)
        rise_k = outlook.modelled_k[run, epoch % outlook.modelled_k.shape[1]]
        offset_k = outlook.offset_k[run]
        room_k = seen.limit_c[run, 0] - sight.ambient_c - margin_k - outlook.surprise_k[run, 0]
        for horizon in (NEXT, HELD):
            unpowered_k = outlook.unpowered_k[run, horizon]
            for mode in range(len(outlook.by_mode)):
                outlook.by_mode[mode] = sight.decay[horizon, mode] * outlook.modes[run, mode]
            fill(unpowered_k, 0.0)
            add_product(unpowered_k, outlook.by_mode, sight.output_gain)
            for block in range(len(rise_k)):
                taken_k = unpowered_k[block] + offset_k[block] + sight.unseen_k[block]
                debt_k = max(owed_k[block] - credit_k, 0.0)
                outlook.headroom_k[run, horizon, block] = room_k - taken_k - debt_k
            room_k -= _HELD_MARGIN_K
        for block in range(len(rise_k)):
            outlook.temperature_c[run, block] = sight.ambient_c + rise_k[block] + offset_k[block]


@tight_kernel
def _advance(
    sight: Foresight, outlook: Outlook, run: int, epoch: int, power_w: Floats, reading_c: Floats
) -> None:
    modes, excitation, ring = outlook.modes[run], outlook.by_mode, outlook.modelled_k[run]
    fill(excitation, 0.0)
    add_product(excitation, power_w, sight.input_gain)
    for mode in range(len(modes)):
        modes[mode] = sight.decay[NEXT, mode] * modes[mode] + excitation[mode]
    rise_k, when_read_k = ring[epoch % len(ring)], ring[(epoch + 1) % len(ring)]
    for block in range(len(rise_k)):
        rise_k[block] = outlook.unpowered_k[run, NEXT, block]
    add_product(rise_k, power_w, sight.response_k_w[NEXT])
    drift_k2 = _DRIFT_K_PER_ROOT_S**2 * sight.epoch_s
    surprise_k = _correct(sight, outlook, run, when_read_k, reading_c, drift_k2)
    remembered_k = outlook.surprise_k[run, 0] * (1 - sight.epoch_s / _SURPRISE_S)
    outlook.surprise_k[run, 0] = max(remembered_k, surprise_k * len(ring))


@tight_kernel
def _begin(sight: Foresight, outlook: Outlook, run: int, reading_c: Floats) -> None:
    """Take the chip to be in the steady state that the first readings suggest."""
    ring, offset_k = outlook.modelled_k[run], outlook.offset_k[run]
    fill(ring[0], 0.0)
    fill(offset_k, 0.0)
    fill(outlook.doubt_k2[run], 0.0)
    fill(outlook.mean_power_w[run], 0.0)
    _correct(sight, outlook, run, ring[0], reading_c, _START_K**2)
    fill(outlook.by_mode, 0.0)
    add_product(outlook.by_mode, offset_k, sight.modes_per_k)
    for mode in range(len(outlook.by_mode)):
        outlook.modes[run, mode] = outlook.by_mode[mode]
    for slot in range(len(ring)):
        for block in range(len(offset_k)):
            ring[slot, block] = offset_k[block]
    fill(offset_k, 0.0)
    outlook.surprise_k[run, 0] = 0.0


@tight_kernel
def _correct(
    sight: Foresight, outlook: Outlook, run: int, rise_k: Floats, reading_c: Floats, drift_k2: float
) -> float:
    """Move the offset towards the readings of the epoch that had `rise_k`; return its top rise."""
    offset_k, change_k, seen_k = outlook.offset_k[run], outlook.by_block, outlook.by_direction
    for sensor, block in enumerate(sight.sensed):
        change_k[sensor] = reading_c[block] - sight.ambient_c - rise_k[block] - offset_k[block]
    # Exact readings of every block are the offset itself.
    if sight.noise_k2 > 0 or len(sight.sensed) < len(offset_k):
        fill(seen_k, 0.0)
        add_product(seen_k, change_k[: len(sight.sensed)], sight.directions)
        for direction in range(len(seen_k)):
            doubt_k2 = outlook.doubt_k2[run, direction] + sight.drift[direction] * drift_k2
            gain = doubt_k2 / (doubt_k2 + sight.noise_k2)
            outlook.doubt_k2[run, direction] = (1 - gain) * doubt_k2
            seen_k[direction] *= gain
        fill(change_k, 0.0)
        add_product(change_k, seen_k, sight.reach)
    highest_k = 0.0
    for block in range(len(offset_k)):
        offset_k[block] += change_k[block]
        highest_k = max(highest_k, change_k[block])
    return highest_k


@tight_kernel
def _heat_owed(
    sight: Foresight, outlook: Outlook, run: int, epoch: int, power_w: Floats, owed_k: Floats
) -> None:
    """How much warmer the sink and board will make each block once they catch up.

    By then the offset is the error of the start, which lies in the same slow modes.
    Until `_MEAN_POWER_S[0]` has passed, the time before the run counts as having been in balance.
    """
    fill(owed_k, 0.0)
    if epoch == 0:
        return
    mean_w, elapsed_s = outlook.mean_power_w[run], epoch * sight.epoch_s
    weight = np.float32(min(sight.epoch_s / min(elapsed_s, _MEAN_POWER_S[1]), 1.0))
    for block in range(len(mean_w)):
        mean_w[block] += weight * (power_w[block] - mean_w[block])
    lag = outlook.by_mode[: len(sight.slow_modes)]
    fill(lag, 0.0)
    add_product(lag, mean_w, sight.slow_per_w)
    known = min(elapsed_s / _MEAN_POWER_S[0], 1.0)
    for block in range(len(owed_k)):
        owed_k[block] = -known * outlook.offset_k[run, block]
    for number, mode in enumerate(sight.slow_modes):
        amplitude = np.float32(known * (lag[number] - outlook.modes[run, mode]))
        for block in range(len(owed_k)):
            owed_k[block] += amplitude * sight.output_gain[mode, block]
