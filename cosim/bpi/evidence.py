"""Whether a log determines the powers at all, and how well.

A wrong unmixing fits the temperatures as closely as the right one, so a small residual proves
nothing. Each check here looks for something that a wrong answer could not show.
"""

import logging

import numpy as np
from scipy.special import pdtrc

from cosim.arrays import Bools, Floats
from cosim.bpi.log import Log
from cosim.bpi.model import Model
from cosim.bpi.noise import Noise
from cosim.bpi.simplex import Faces
from cosim.errors import IdentificationError

_SCHEDULE = "log the loads of `cosim bpi schedule` (in replay, the workload synthetic-schedule)"
_CHANCE = 1e-3  # that an accepted face is a coincidence
_MOST_ERROR = 0.25  # of a running core's power


def check_readings(log: Log, noise: Noise) -> None:
    cores = len(log.sensors)
    if cores < 2:
        raise IdentificationError(
            "one sensor cannot tell one core's power from another's; log a sensor for each core"
        )
    for name, readings_c in zip(log.sensors, log.temperature_c.T, strict=True):
        if len(log) > 1 and np.unique(readings_c[np.isfinite(readings_c)]).size < 2:
            raise IdentificationError(
                f"sensor {name} never changes; mend it, or leave it out if it is not a core's"
            )
    if log.complete.sum() < (needed := 6 * (cores + 2)):
        raise IdentificationError(
            f"{log.complete.sum()} rows have every reading, and {cores} cores need at least "
            f"{needed}; log all sensors and the total together, for longer"
        )
    low_w, high_w = np.quantile(log.total_w[log.complete], [0.001, 0.999])
    if high_w - low_w <= max(7 * noise.meter_w, max(0.02, 7 * noise.meter_share) * high_w):
        raise IdentificationError(
            "the total power never changes beyond its noise, so nothing shows what a watt does; "
            "let the whole chip idle for part of the log"
        )


def check_variety(log: Log, flatness: float, noise_k: float = 0.0) -> None:
    """Every difference between sensors must vary by `flatness` of the usual variance."""
    variances_k2, axes = np.linalg.eigh(np.cov(log.temperature_c[log.complete].T))
    is_difference = axes.sum(axis=0) ** 2 < 0.5 * len(axes)
    usual_k2 = (
        np.median(variances_k2[is_difference])
        if is_difference.sum() > 1
        else 0.01 * variances_k2[-1]
    )
    is_flat = is_difference & (variances_k2 - noise_k**2 < flatness * (usual_k2 - noise_k**2))
    if is_flat.any():
        parts = (axes[:, is_flat] ** 2).sum(axis=1)
        raise IdentificationError(
            f"nothing heats {_names(log.sensors, parts > 0.4 * parts.max())} apart from the rest: "
            "a core never ran, cores always ran alike, or a sensor has no core of its own; "
            f"{_SCHEDULE}, and leave out sensors that are not a core's"
        )


def check_loads(cores: int, weights: Floats) -> None:
    if (loads := int((weights > 0.1).sum())) <= cores:
        raise IdentificationError(
            f"the log holds {loads} different loads, and {cores} cores need at least "
            f"{cores + 1}; {_SCHEDULE}"
        )


def lost_track() -> IdentificationError:
    return IdentificationError(
        "no thermal model fits: the temperatures do not follow the total power, or cores never "
        f"idle; check that the meter covers these cores and no others, and {_SCHEDULE}"
    )


def check_sources(model: Model, hidden_w: float) -> None:
    """Power that no sensor accounts for shows as a drift that comes and goes with the load."""
    if hidden_w > max(0.12 * model.typical_w.mean(), 0.02 * model.typical_w.sum()):
        raise IdentificationError(
            f"some {hidden_w:.2g} W of the total do not show in the temperatures: there are fewer "
            "sensors than sources, or a part off the meter, such as memory, heats them; log a "
            f"sensor for each source and meter just those, or {_SCHEDULE}"
        )


def check_faces(model: Model, faces: Faces, scatter_w: Floats, weights: Floats) -> None:
    """Any cloud of loads has a tightest cone. Its faces mean "idle" only if loads crowd on them."""
    is_loaded = ~faces.idle.all(axis=1) & (weights > 0.1)
    power_w, has_rested = faces.power_w[is_loaded], bool(faces.idle.all(axis=1).any())
    is_shown = np.array(
        [
            _is_crowded(power_w, core, scatter_w, faces.typical_w, has_rested)
            for core in range(len(scatter_w))
        ]
    )
    is_negative = faces.power_w < -np.maximum(5 * scatter_w, 0.1 * faces.typical_w)
    is_shown &= weights @ is_negative < 0.02 * weights.sum()
    if not is_shown.all():
        running = ~faces.idle[is_loaded]
        ran_alone = running[running.sum(axis=1) == 1].any(axis=0).all()
        if not (ran_alone and has_rested and asymmetry(model) < 0.04):
            raise IdentificationError(
                f"the log does not show {_names(model.sensors, ~is_shown)} running at times and "
                "idle at others while the rest work, often enough and clear of the noise, so no "
                f"split is better than another; {_SCHEDULE}"
            )
        logging.getLogger("cosim").warning(
            "the log has few different loads: each core's most lopsided one is taken to be that "
            "core running alone, which the log cannot confirm"
        )
    resistance = model.resistance_k_per_w
    if (resistance.diagonal() < 0.9 * resistance.max(axis=0)).any() or asymmetry(model) > 0.3:
        raise IdentificationError(
            "the only model that fits has heat flow as in no chip: the loads are too much alike, "
            f"or a sensor is not on a core of its own; {_SCHEDULE}"
        )


def model_error_w(model: Model, faces: Faces, noise_w: Floats, weights: Floats) -> Floats:
    """Each core's error at the log's mean load, apart from what sensor noise adds afresh."""
    lifted = np.column_stack([faces.power_w, np.ones(len(weights))])
    is_loaded = ~faces.idle.all(axis=1)
    error_w2 = np.maximum(faces.thickness_w**2 - noise_w**2, 0)
    for core, scatter_w in enumerate(np.maximum(faces.thickness_w, noise_w)):
        others, on_face = np.delete(lifted, core, axis=1), faces.idle[:, core]
        known = others[on_face].T @ (others[on_face] * weights[on_face, None])
        used = others[is_loaded].T @ others[is_loaded] / is_loaded.sum()
        leverage = np.trace(
            np.linalg.solve(known + 1e-9 * np.trace(used) * np.eye(len(used)), used)
        )
        error_w2[core] += 2 * leverage * scatter_w**2  # twice: the core's scale rests on the faces
    error_w: Floats = np.sqrt(error_w2)
    if (is_vague := error_w > _MOST_ERROR * faces.typical_w).any():
        raise IdentificationError(
            f"the power of {_names(model.sensors, is_vague)} would be off by over "
            f"{_MOST_ERROR:.0%}; {_SCHEDULE}, and hold each for longer"
        )
    return error_w


def _is_crowded(
    power_w: Floats, core: int, scatter_w: Floats, typical_w: Floats, has_rested: bool
) -> bool:
    """Whether more loads lie on a face than it takes to draw it, and than lie just inside it."""
    cores = power_w.shape[1]
    drawn_through = cores - has_rested
    band_w = 1.5 * max(scatter_w[core], 1e-3 * typical_w[core])
    on_face = np.abs(power_w[:, core]) < band_w
    inside = np.abs(power_w[:, core] - 2.7 * band_w) < band_w
    by_chance = max(1.3 * inside.sum(), 0.5 * len(power_w) * band_w / typical_w[core])
    extra = on_face.sum() - drawn_through
    if extra <= 0 or pdtrc(extra - 1, by_chance) > _CHANCE:
        return False
    # A load that is repeated, or only scaled, is no further witness.
    witnesses = power_w[on_face]
    totals_w = (
        witnesses.sum(axis=1, keepdims=True)
        if cores > 2 and has_rested
        else np.ones((len(witnesses), 1))
    )
    shares, tolerance = witnesses / totals_w, np.maximum(4 * scatter_w, 0.01 * typical_w) / totals_w
    for _ in range(drawn_through):
        is_other = (np.abs(shares - shares[:1]) > np.maximum(tolerance, tolerance[:1])).any(axis=1)
        shares, tolerance = shares[is_other], tolerance[is_other]
    return len(shares) > 0


def asymmetry(model: Model) -> float:
    """Heat flow is reciprocal: i warms j as much as j warms i. The largest breach of that."""
    resistance = model.resistance_k_per_w
    own = np.abs(resistance.diagonal() - resistance.min(axis=0)) + 1e-12
    return float((np.abs(resistance - resistance.T) / np.sqrt(np.outer(own, own))).max() / 2)


def _names(sensors: tuple[str, ...], chosen: Bools) -> str:
    names = [sensors[core] for core in np.flatnonzero(chosen)]
    return ", ".join(names[:6]) + (f" and {len(names) - 6} more" if len(names) > 6 else "")
