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
from cosim.managers.horizon.vectors import add_product, fill
from cosim.platform import Platform
from cosim.sensors import Sensors
from cosim.thermal.epoch_model import EpochModel
from cosim.units import ZERO_C_K

NEXT, HELD = 0, 1  # the horizons: the coming epoch, and a setting held for `HELD_S`
HELD_S = 5e-3  # long enough for the cores' heat to reach the top of a memory stack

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
        decay = model.decay ** np.array([[1], [max(round(HELD_S / epoch_s), 1)]])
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
            _single(_SIGMAS * np.sqrt((settled_k2 + late_k2) @ reach**2 + hidden_k2)),
            model.ambient_k - ZERO_C_K,
            float(epoch_s),
            float(sensors.variance_k2),
        )


def _single(matrix: Floats) -> Floats:
    return np.ascontiguousarray(matrix, np.float32)


class Outlook(NamedTuple):
    """Each run's thermal state. Temperatures are per block."""

    modes: Floats
    unpowered_k: Floats  # the model's rise after the coming epoch, if all power stopped
    modelled_k: Floats  # (runs, delay + 1, blocks): the model's last rises, in a ring
    offset_k: Floats
    doubt_k2: Floats  # (runs, directions): the offset's variance
    surprise_k: Floats  # (runs, 1): the worst recent underestimate
    mean_power_w: Floats
    room_k: Floats  # under the limit, for the model's rise
    scratch: Floats  # (2, the larger of modes and blocks)

    @classmethod
    def allocate(cls, sight: Foresight, runs: int, delay_epochs: int) -> "Outlook":
        (blocks, modes), directions = sight.input_gain.shape, len(sight.drift)
        single = np.float32
        return cls(
            np.zeros((runs, modes)),
            np.zeros((runs, blocks), single),
            np.zeros((runs, delay_epochs + 1, blocks), single),
            np.zeros((runs, blocks), single),
            np.zeros((runs, directions)),
            np.zeros((runs, 1)),
            np.zeros((runs, blocks), single),
            np.zeros((runs, blocks), single),
            np.zeros((2, max(modes, blocks)), single),
        )


@tight_kernel
def track(
    sight: Foresight,
    outlook: Outlook,
    run: int,
    epoch: int,
    power_w: Floats,
    reading_c: Floats,
    limit_c: float,
) -> None:
    """Take in the last epoch's power and readings."""
    if epoch == 0:
        _begin(sight, outlook, run, reading_c)
    else:
        _advance(sight, outlook, run, epoch, power_w, reading_c)
    _decayed_rise(sight, outlook, run, NEXT, outlook.unpowered_k[run])
    room_k, offset_k = outlook.room_k[run], outlook.offset_k[run]
    allowed_k = np.float32(limit_c - sight.ambient_c - outlook.surprise_k[run, 0])
    for block in range(len(room_k)):
        room_k[block] = allowed_k - offset_k[block] - sight.unseen_k[block]


@tight_kernel
def look_ahead(
    sight: Foresight,
    outlook: Outlook,
    epochs: Ints,
    elapsed: Ints,
    credit_k: float,
    headroom_k: Floats,
    temperature_c: Floats,
) -> None:
    """For the runs that plan: how much power may add by each horizon, and the temperatures now."""
    for run in range(len(elapsed)):
        if not elapsed[run]:
            continue
        epoch, next_k, held_k = epochs[run, 0], headroom_k[run, NEXT], headroom_k[run, HELD]
        _heat_owed(sight, outlook, run, epoch, next_k)
        _decayed_rise(sight, outlook, run, HELD, held_k)
        rise_k = outlook.modelled_k[run, epoch % outlook.modelled_k.shape[1]]
        for block in range(len(rise_k)):
            room_k = outlook.room_k[run, block] - max(next_k[block] - credit_k, 0.0)
            next_k[block] = room_k - outlook.unpowered_k[run, block]
            held_k[block] = room_k - held_k[block] - _HELD_MARGIN_K
            now_k = rise_k[block] + outlook.offset_k[run, block]
            temperature_c[run, block] = sight.ambient_c + now_k


@tight_kernel
def _decayed_rise(
    sight: Foresight, outlook: Outlook, run: int, horizon: int, rise_k: Floats
) -> None:
    modes, decay = outlook.modes[run], sight.decay[horizon]
    decayed = outlook.scratch[0, : len(modes)]
    for mode in range(len(modes)):
        decayed[mode] = decay[mode] * modes[mode]
    fill(rise_k, 0.0)
    add_product(rise_k, decayed, sight.output_gain)


@tight_kernel
def _advance(
    sight: Foresight, outlook: Outlook, run: int, epoch: int, power_w: Floats, reading_c: Floats
) -> None:
    modes, ring, mean_w = outlook.modes[run], outlook.modelled_k[run], outlook.mean_power_w[run]
    excitation = outlook.scratch[0, : len(modes)]
    fill(excitation, 0.0)
    add_product(excitation, power_w, sight.input_gain)
    for mode in range(len(modes)):
        modes[mode] = sight.decay[NEXT, mode] * modes[mode] + excitation[mode]
    rise_k, when_read_k = ring[epoch % len(ring)], ring[(epoch + 1) % len(ring)]
    weight = np.float32(min(max(1 / epoch, sight.epoch_s / _MEAN_POWER_S[1]), 1.0))
    for block in range(len(rise_k)):
        rise_k[block] = outlook.unpowered_k[run, block]
        mean_w[block] += weight * (power_w[block] - mean_w[block])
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
    steady = outlook.scratch[0, : outlook.modes.shape[1]]
    fill(steady, 0.0)
    add_product(steady, offset_k, sight.modes_per_k)
    for mode in range(len(steady)):
        outlook.modes[run, mode] = steady[mode]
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
    offset_k = outlook.offset_k[run]
    change_k, seen_k = outlook.scratch[0, : len(offset_k)], outlook.scratch[1, : len(sight.drift)]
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
def _heat_owed(sight: Foresight, outlook: Outlook, run: int, epoch: int, owed_k: Floats) -> None:
    """How much warmer the sink and board will make each block once they catch up.

    By then the offset is the error of the start, which lies in the same slow modes.
    Until `_MEAN_POWER_S[0]` has passed, the time before the run counts as having been in balance.
    """
    fill(owed_k, 0.0)
    if epoch == 0:
        return
    lag = outlook.scratch[0, : len(sight.slow_modes)]
    fill(lag, 0.0)
    add_product(lag, outlook.mean_power_w[run], sight.slow_per_w)
    known = min(epoch * sight.epoch_s / _MEAN_POWER_S[0], 1.0)
    for block in range(len(owed_k)):
        owed_k[block] = -known * outlook.offset_k[run, block]
    for number, mode in enumerate(sight.slow_modes):
        amplitude = np.float32(known * (lag[number] - outlook.modes[run, mode]))
        for block in range(len(owed_k)):
            owed_k[block] += amplitude * sight.output_gain[mode, block]
