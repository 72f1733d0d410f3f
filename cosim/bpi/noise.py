"""What a log says about its own instruments, before any thermal model is known."""

from dataclasses import dataclass

import numpy as np

from cosim.arrays import Floats
from cosim.bpi.log import Log

_ROWS_SAMPLED = 4000
_LAGS = 3


@dataclass(frozen=True)
class Noise:
    """Standard deviations of the readings' errors."""

    sensor_k: float
    rounding_k: float  # the part that averaging cannot remove
    meter_w: float
    meter_share: float  # of the reading, where that is more than meter_w


def deviation(values: Floats) -> float:
    """The standard deviation of values about zero, unmoved by outliers."""
    return 1.4826 * float(np.median(np.abs(values))) if values.size else 0.0


def measure_noise(log: Log) -> Noise:
    """Bound the noise twice, and keep the lower bound.

    Changes from row to row hold noise and the workload's own jitter. Regressing the total on
    recent temperatures cancels the workload, but mixes the meter's noise with the sensors'.
    """
    history_c, totals_w = _histories(log, range(-_LAGS, 1))
    rows, cores = len(totals_w), len(log.sensors)
    if rows < 2:
        return Noise(0.0, 0.0, 0.0, 0.0)
    changes_k, changes_w = np.diff(history_c, axis=1), np.diff(totals_w, axis=1)
    # Heating is smooth and largely common to all sensors; noise is neither.
    bends_k = changes_k[:, -1] - changes_k[:, -2]
    sensor_k = min(
        deviation(changes_k[:, -1]) / np.sqrt(2),
        deviation(np.diff(bends_k, axis=1)) / np.sqrt(12),
    )
    total_w, change_w = totals_w[:, -1], changes_w[:, -1]
    low = total_w <= np.quantile(total_w, 0.25)
    high = total_w >= np.median(total_w[total_w >= total_w.mean() - 1e-9])
    high_w = max(float(total_w[high].mean()), 1e-12)
    meter_w, high_meter_w = (deviation(change_w[part]) / np.sqrt(2) for part in (low, high))

    known = np.column_stack([changes_k.reshape(rows, -1), changes_w[:, :-1]])
    if rows > known.shape[1] + 20 and change_w.any():
        weights = np.linalg.lstsq(known.T @ known, known.T @ change_w, rcond=1e-13)[0]
        residual_w = (change_w - known @ weights) * np.sqrt(rows / (rows - known.shape[1]))
        w_per_k = np.linalg.norm(weights[: _LAGS * cores]) + 1e-12
        sensor_k = min(sensor_k, 1.5 * deviation(residual_w) / float(w_per_k))
        meter_w = min(meter_w, 1.5 * deviation(residual_w[low]))
        high_meter_w = min(high_meter_w, 1.5 * deviation(residual_w[high]))

    # Noise that dithers the last digit to and fro lets averaging see between the levels.
    rounding_k = _quantum_k(history_c[:, -1]) / np.sqrt(12)
    dither = 1.8 * (changes_k[:, -1] * changes_k[:, -2] < 0).mean()  # its deviation, in levels
    return Noise(
        float(max(sensor_k, rounding_k * np.sqrt(1 + 12 * dither**2))),
        float(rounding_k * np.exp(-2 * (np.pi * dither) ** 2)),
        min(meter_w, high_meter_w),
        high_meter_w / high_w,
    )


def measure_response(log: Log) -> tuple[int, float]:
    """The rows by which temperatures trail the meter, and the pole of their first response."""
    lags = range(-_LAGS - 2, _LAGS + 1)
    history_c, totals_w = _histories(log, lags)
    warming_k = np.diff(history_c.mean(axis=2), axis=1)[:, -_LAGS - 1]
    response = np.linalg.lstsq(np.diff(totals_w, axis=1)[:, ::-1], warming_k, rcond=1e-6)[0]
    if response[:-1].max() <= 0 or log.settled is not None:
        return 0, 0.0
    first = int(np.argmax(response[:-1] > 0.3 * response[:-1].max()))
    return first - _LAGS, float(np.clip(response[first + 1] / response[first], 0, 0.95))


def _histories(log: Log, lags: range) -> tuple[Floats, Floats]:
    """Temperatures and totals in a sample of windows that have no gap or missing reading."""
    faults = np.cumsum((log.steps != 1) | ~log.complete)
    firsts = np.arange(len(log) - len(lags) + 1)
    firsts = firsts[log.complete[firsts] & (faults[firsts + len(lags) - 1] == faults[firsts])]
    if len(firsts) > _ROWS_SAMPLED:  # at random, so as not to beat with a periodic schedule
        firsts = np.random.default_rng(0).choice(firsts, _ROWS_SAMPLED, replace=False)
    rows = firsts[:, None] + np.arange(len(lags))
    return log.temperature_c[rows], log.total_w[rows]


def _quantum_k(temperature_c: Floats) -> float:
    """The step in which the sensors report, or 0 if there is none to speak of."""
    spacings_k = np.diff(np.sort(temperature_c, axis=0), axis=0)
    spacings_k = spacings_k[spacings_k > 1e-9]
    if not spacings_k.size:
        return 0.0
    quantum_k = float(np.quantile(spacings_k, 0.25))
    on_grid = np.abs(spacings_k / quantum_k - np.rint(spacings_k / quantum_k).clip(1)) < 0.05
    return quantum_k if on_grid.mean() > 0.7 and quantum_k <= 2 else 0.0
