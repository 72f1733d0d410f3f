"""Powers from temperatures with an identified model: for a whole log, or sample by sample."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cosim.arrays import Floats, Ints
from cosim.bpi.inverse import Inverse, invert, unexplained_w
from cosim.bpi.log import Log
from cosim.bpi.model import Estimate, Model
from cosim.bpi.noise import Noise, measure_noise
from cosim.bpi.plateaus import plateaus_of
from cosim.bpi.projection import project
from cosim.bpi.tracking import (
    Track,
    at_rest,
    empty_track,
    follow,
    sensed_w2,
    track_log,
)
from cosim.errors import IdentificationError
from cosim.jit import bind, kernel

_ROWS_TO_MEASURE_NOISE = 200


class _Cores(NamedTuple):
    idle_w: Floats
    typical_w: Floats
    idle_error_w: Floats
    error_share: Floats
    idle_spread_w: float


def stream(
    model: Model, temperature_c: Floats, total_w: Floats, steps: Ints
) -> Callable[[], Estimate]:
    """A function that estimates whatever single row is in the three arrays when it is called."""
    inverse, cores = _inverse(model, model.noise, model.step_s), len(model.sensors)
    track, estimate = empty_track(1, cores), Estimate(np.zeros((1, cores)), np.zeros((1, cores)))
    count, counted = np.zeros(1), track.rows["count"]
    advance = bind(follow, inverse, at_rest(inverse), temperature_c, total_w, steps, track)
    plateau = track.mean_w, count, np.zeros(1, np.int64)
    split = bind(_split, inverse, _cores(model), track, *plateau, estimate)

    def step() -> Estimate:
        advance()
        count[0] = counted[0]
        split()
        return estimate

    return step


def estimate_log(model: Model, log: Log, *, hindsight: bool = True) -> Estimate:
    """Estimate every row. With `hindsight`, a row gains from the later ones of its plateau."""
    step_s = log.step_s if len(log) > 1 else model.step_s
    log, noise = log.aligned(model.delay_rows), model.noise
    if hindsight and len(log) >= _ROWS_TO_MEASURE_NOISE:
        noise = measure_noise(log)
    inverse = _inverse(model, noise, step_s)
    track = track_log(inverse, log)
    plateaus = plateaus_of(track, noise)
    hidden_w = unexplained_w(inverse, plateaus.drift_k, plateaus.counts, plateaus.mean_w)
    if len(plateaus.starts) > 8 and hidden_w > 0.5 * model.typical_w.sum():
        raise IdentificationError(
            "the temperatures do not follow the total as the model says they would; check the "
            "units and the columns, or fit a model to this chip and its cooling"
        )
    if hindsight:
        means = plateaus.mean_w, plateaus.counts, plateaus.of_row
        model = replace(
            model, idle_error_w=np.hypot(model.idle_error_w, hidden_w / np.sqrt(len(model.sensors)))
        )
    else:
        means = track.mean_w, track.rows["count"].astype(np.float64), np.arange(len(log))
    estimate = Estimate(np.empty_like(track.raw_w), np.empty_like(track.raw_w))
    _split(inverse, _cores(model), track, *means, estimate)
    return estimate


def _inverse(model: Model, noise: Noise, step_s: float) -> Inverse:
    return invert(model, noise, step_s, model.error_share * model.typical_w.sum() / 2)


def _cores(model: Model) -> _Cores:
    return _Cores(
        model.idle_w, model.typical_w, model.idle_error_w, model.error_share, model.idle_spread_w
    )


@kernel
def _split(
    inverse: Inverse,
    chip: _Cores,
    track: Track,
    mean_w: Floats,
    counts: Floats,
    plateau_of_row: Ints,
    estimate: Estimate,
) -> None:
    """Share each row's total among the cores as its plateau's nearest possible powers do."""
    plateaus, cores = mean_w.shape
    noise_w2, least_w = np.empty((plateaus, cores)), np.empty((plateaus, cores))
    total_w, freedom = np.empty(plateaus), np.empty(plateaus)
    for plateau in range(plateaus):
        total_w[plateau] = usual_w2 = 0.0
        for i in range(cores):
            own_w2 = sensed_w2(inverse, i, counts[plateau])
            variance_w2 = inverse.floor_w2[i] + own_w2
            # Below this, "idle" is likelier than a power drawn from all over the core's range.
            odds = max(chip.typical_w[i] ** 2 / (2 * np.pi * variance_w2), 1.0)
            least_w[plateau, i] = np.sqrt(variance_w2 * min(np.log(odds), 9.0))
            noise_w2[plateau, i] = variance_w2 + (counts[plateau] == 0) * chip.typical_w[i] ** 2 / 4
            total_w[plateau] += mean_w[plateau, i]
            usual_w2 += own_w2 / cores
        freedom[plateau] = chip.idle_spread_w**2 / (chip.idle_spread_w**2 + usual_w2 + 1e-30)
    active_w = project(inverse.metric, mean_w, total_w, least_w)

    for row in range(len(plateau_of_row)):
        plateau, found = plateau_of_row[row], track.rows[row]
        power_w = estimate.power_w[row]
        measured_w, resting_w = found.total_w, 0.0
        for i in range(cores):
            leaked_w = chip.idle_w[i] + inverse.leakage_w_per_k * track.rise_k[row, i]
            power_w[i] = max(leaked_w, 1e-30)
            measured_w, resting_w = measured_w + leaked_w, resting_w + power_w[i]
        measured_w = measured_w if measured_w > 1e-12 else 0.0
        extra_w = max(measured_w - resting_w, 0.0) if total_w[plateau] > 0 else 0.0
        sum_w = 0.0
        for i in range(cores):
            # As far as idle power really varies, a reading near it is believed as it stands.
            power_w[i] += freedom[plateau] * (mean_w[plateau, i] - active_w[plateau, i])
            if extra_w > 0:
                power_w[i] += extra_w * active_w[plateau, i] / total_w[plateau]
            power_w[i] = max(power_w[i], 1e-30)
            sum_w += power_w[i]
        meter_w = max(inverse.meter_w, inverse.meter_share * measured_w)
        for i in range(cores):
            power_w[i] *= measured_w / sum_w
            # However noisy the sensors, no core is off by more than the total is from idle.
            split_w2 = (
                noise_w2[plateau, i] + (chip.error_share[i] * extra_w) ** 2 + found.doubt_w**2
            )
            estimate.sigma_w[row, i] = np.sqrt(
                min(split_w2, (abs(measured_w - resting_w) + chip.idle_spread_w) ** 2)
                + min(chip.idle_error_w[i], measured_w) ** 2
                + (meter_w * power_w[i] / max(measured_w, 1e-30)) ** 2
            )
