"""Fitting and estimating by any method."""

import logging
from dataclasses import replace
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from cosim.bpi.estimator import estimate_log
from cosim.bpi.first_order import FirstOrderModel
from cosim.bpi.log import Log
from cosim.bpi.model import Estimate, Model
from cosim.errors import IdentificationError, InputError, SettingError, unknown_name

if TYPE_CHECKING:
    from cosim.bpi.identify import Identification

AnyModel: TypeAlias = Model | FirstOrderModel

METHODS = ("simplex", "bpi", "bpiss", "dbscan", "dbscan-solved")
_MOST_STEADY_STATES = 4000
_SUSPECT_SLOWDOWN = 500  # times in ms taken as seconds make it 1,000


def fit(log: Log, method: str = "simplex") -> AnyModel:
    """Identify a model. Every method refuses a log that cannot determine one."""
    from cosim.bpi.identify import identify

    if method.lower() not in METHODS:
        raise SettingError(unknown_name("method", method, METHODS))
    log.report_flaws()
    found = identify(log)
    return found.model if method.lower() == "simplex" else fit_published(log, found, method.lower())


def estimate(model: AnyModel, log: Log, *, hindsight: bool = True) -> Estimate:
    """Each core's power in every row. Without `hindsight`, as a streaming `Estimator` gives it."""
    log = log.of_sensors(model.sensors)
    log.report_flaws()
    ratio = log.step_s / model.step_s
    rates = (
        f"the log has a row every {log.step_s:.3g} s, but the model was fitted to one every "
        f"{model.step_s:.3g} s"
    )
    if ratio < 0.8 or (ratio > 1.25 and isinstance(model, FirstOrderModel)):
        raise InputError(f"{rates}; fit it at the log's rate")
    if ratio > _SUSPECT_SLOWDOWN:
        logging.getLogger("cosim").warning(f"{rates}; check --time-unit")
    if isinstance(model, FirstOrderModel):
        return model.estimate_log(log)
    return estimate_log(model, log, hindsight=hindsight)


def fit_published(log: Log, found: "Identification", method: str) -> FirstOrderModel:
    """Run a published method on the steady and cooling stretches that `simplex` found."""
    from cosim.bpi.published import STARTS, fit_decay, fit_resistance

    reference, plateaus = found.model, found.plateaus
    aligned = log.aligned(reference.delay_rows)
    # The authors' own layout states the ambient, and their script subtracts just that.
    offset_c = reference.offset_c if log.settled is None else np.zeros(len(log.sensors))
    rise_k, is_clean = aligned.temperature_c - offset_c, aligned.complete
    cools = found.is_cooling[plateaus.of_row] & is_clean
    pairs = np.flatnonzero(cools[1:] & cools[:-1] & (log.steps[1:] == 1))
    if len(pairs) < len(log.sensors):
        raise IdentificationError(
            f"{method} needs stretches in which the whole chip idles and cools; record some, or "
            "use simplex"
        )
    ends = np.append(plateaus.starts[1:], len(log))
    tails = [
        np.flatnonzero(is_clean[first:end]) + first
        for first, end, is_cooling in zip(
            ends - 1 - (ends - plateaus.starts) // 10, ends, found.is_cooling, strict=True
        )
        if not is_cooling and is_clean[first:end].any()
    ][:_MOST_STEADY_STATES]
    steady_k = np.column_stack([rise_k[tail].mean(axis=0) for tail in tails])
    total_w = np.array([log.total_w[tail].mean() for tail in tails]) - reference.idle_w.sum()
    model = FirstOrderModel(
        method=method,
        sensors=log.sensors,
        step_s=log.step_s,
        decay=fit_decay(rise_k[pairs], rise_k[pairs + 1]),
        resistance_k_per_w=fit_resistance(steady_k, total_w, STARTS[method]),
        offset_c=offset_c,
        idle_w=reference.idle_w,
        ambient_c=reference.ambient_c,
        delay_rows=reference.delay_rows,
        error_share=np.ones(len(log.sensors)),
    )
    own, best = model.estimate_log(log), estimate_log(reference, log)
    variance_w2 = np.nansum((own.power_w - best.power_w) ** 2 + best.sigma_w**2, axis=0)
    return replace(model, error_share=np.sqrt(variance_w2 / np.nansum(own.sigma_w**2, axis=0)))
