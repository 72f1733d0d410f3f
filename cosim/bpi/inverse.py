"""A model turned round, from temperatures to powers, and what noise does to it.

Each row gives n temperatures and a total. They are solved for n powers and one *drift*, a rise
common to all sensors. The drift soaks up a change of ambient, a sink that was warm at the start
and errors in the slow poles, so that none of these reaches the powers.
"""

from typing import NamedTuple

import numpy as np

from cosim.arrays import Floats
from cosim.bpi.model import Model
from cosim.bpi.noise import Noise

_RESPONSE_ROWS = 32
_LEAST_SPIKE_K = 1.0


class Inverse(NamedTuple):
    """The constants of the compiled estimator."""

    poles: Floats
    carry: Floats  # (poles · sources) × sensors: the rise that the state leaves for the next row
    direct: Floats  # sources × sensors: the rise that a row's own power adds
    solve: Floats  # (sensors + total) × (sources + drift)
    solve_settled: Floats  # the same for a steady state
    metric: Floats
    offset_c: Floats
    idle_total_w: float
    leakage_w_per_k: float
    # The variance of a power's mean over L rows is floor + white / L + edge / L².
    floor_w2: Floats
    white_w2: Floats
    edge_w2: Floats
    meter_w: float
    meter_share: float
    spike_k: float
    drift_noise_k2: float
    drift_rounding_k2: float
    w_per_k: float  # the error in a power for an error of one kelvin in every sensor
    forgetting: float  # what is left, a row later, of an error in the state


def invert(model: Model, noise: Noise, step_s: float, slack_w: Floats) -> Inverse:
    """Powers that change by less than about `slack_w` are treated as constant."""
    cores = len(model.sensors)
    poles = model.poles_at(step_s)
    direct = model.step_response_k_per_w(step_s)
    solve = _with_drift(direct)
    carry = np.hstack(list(poles[:, None, None] * model.gains_k_per_w))

    # The powers that are inferred, row by row, after one sensor's reading steps up by a kelvin.
    response = np.empty((_RESPONSE_ROWS, cores, cores))
    state = np.zeros((len(poles), cores, cores))
    for inferred in response:
        inferred[:] = solve[:-1, :-1] @ (np.eye(cores) - carry @ state.reshape(-1, cores))
        state += (1 - poles[:, None, None]) * (inferred - state)
    one_row = (np.diff(response, axis=0, prepend=0) ** 2).sum(axis=(0, 2))
    sustained = (response[1:] ** 2).sum(axis=2).mean(axis=0)
    unsettled = np.abs(response - response[-1]).sum(axis=(1, 2))
    # Errors in power are weighed by the temperature differences that they would cause.
    contrast = model.step_response_k_per_w(8 * step_s)
    contrast = contrast - contrast.mean(axis=0)
    metric = contrast.T @ contrast

    return Inverse(
        poles=poles,
        carry=np.ascontiguousarray(carry.T),
        direct=np.ascontiguousarray(direct.T),
        solve=np.ascontiguousarray(solve.T),
        solve_settled=np.ascontiguousarray(_with_drift(model.resistance_k_per_w).T),
        metric=metric + metric.diagonal().min() / cores,
        offset_c=np.array(model.offset_c),
        idle_total_w=float(model.idle_w.sum()),
        leakage_w_per_k=float(model.leakage_w_per_k),
        floor_w2=slack_w**2 + noise.rounding_k**2 * sustained + 1e-18,
        white_w2=noise.sensor_k**2 * sustained,
        edge_w2=noise.sensor_k**2 * np.maximum(one_row - sustained, 0),
        meter_w=float(max(noise.meter_w, 1e-3 * model.typical_w.min())),
        meter_share=float(max(noise.meter_share, 5e-4)),
        spike_k=float(max(_LEAST_SPIKE_K, 7 * noise.sensor_k)),
        drift_noise_k2=float(noise.sensor_k**2 * (solve[-1, :-1] ** 2).sum()),
        drift_rounding_k2=float(noise.rounding_k**2 * (solve[-1, :-1] ** 2).sum()),
        w_per_k=float(np.sqrt(sustained.mean())),
        forgetting=float(1 - unsettled[0] / unsettled.sum()) if unsettled.any() else 0.0,
    )


def variance_w2(inverse: Inverse, rows: Floats) -> Floats:
    """The variance of each core's mean power (columns) over plateaus of so many `rows`."""
    rows = np.maximum(rows, 1)[:, None]
    return inverse.floor_w2 + (inverse.white_w2 + inverse.edge_w2 / rows) / rows


def unexplained_w(inverse: Inverse, drift_k: Floats, rows: Floats, power_w: Floats) -> float:
    """The size of a source without a sensor that would explain the jumps in the drift."""
    totals_w = power_w.sum(axis=1)
    meter_w = np.maximum(inverse.meter_w, inverse.meter_share * (totals_w + inverse.idle_total_w))
    noise_k2 = inverse.drift_noise_k2 + (inverse.solve[-1, -1] * meter_w) ** 2
    noise_k2 = noise_k2 / np.maximum(rows, 1) + inverse.drift_rounding_k2
    excess_k2 = np.diff(drift_k) ** 2 - 2 * (noise_k2[1:] + noise_k2[:-1])
    # Weighed by the change in load, so that neither spikes nor long rests count.
    weights = np.minimum(rows[1:], rows[:-1]).clip(max=8) * np.abs(np.diff(power_w, axis=0)).sum(
        axis=1
    )
    if not weights.sum() > 0:
        return 0.0
    usual_k2 = np.quantile(excess_k2, 0.68, weights=weights, method="inverted_cdf")
    return float(np.sqrt(max(usual_k2, 0) / 2) * power_w.shape[1] * inverse.w_per_k)


def _with_drift(response_k_per_w: Floats) -> Floats:
    bordered = np.pad(response_k_per_w, (0, 1), constant_values=1.0)
    bordered[-1, -1] = 0
    return np.linalg.inv(bordered)
