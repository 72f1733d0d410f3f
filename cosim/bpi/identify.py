"""The `simplex` method: a thermal model from one log of temperatures and total power.

It alternates three steps. The current model turns the log into plateaus of power; the plateaus
in which cores idle undo the mixing between cores; and the unmixed powers give a better model.
No plateau has to reach a steady state.
"""

import logging
from dataclasses import dataclass, replace
from itertools import count, islice
from typing import TypeGuard

import numpy as np

from cosim.arrays import Bools, Floats
from cosim.bpi import evidence
from cosim.bpi.bins import Bins
from cosim.bpi.correction import echoes_w
from cosim.bpi.dynamics import Dynamics, first_time_constants, fit_dynamics
from cosim.bpi.inverse import invert, unexplained_w, variance_w2
from cosim.bpi.log import Log
from cosim.bpi.model import Model
from cosim.bpi.noise import Noise, measure_noise, measure_response
from cosim.bpi.plateaus import Plateaus, plateaus_of
from cosim.bpi.projection import project
from cosim.bpi.simplex import Faces, faces_as_they_are, fit_faces, rough_faces
from cosim.bpi.tracking import MEASURED, track_log
from cosim.errors import IdentificationError

_MIXED_ROUNDS = 3  # before the first unmixing, while the dynamics are still far off
_MOST_ROUNDS = 40
_LEAST_SLACK = 0.01  # of a core's typical power
_USUAL_ASYMMETRY = 0.1
_LEAST_RESTS = 3  # any log has a lowest load; a rest is one that comes back


@dataclass(frozen=True)
class Identification:
    """A model, and what was found in the log on the way to it."""

    model: Model
    plateaus: Plateaus
    is_cooling: Bools  # per plateau: every core idles

    @property
    def rests(self) -> int:
        """How often the chip comes back to the level at which it cools."""
        total_w = self.plateaus.mean_w.sum(axis=1)
        is_rest = self.is_cooling & (np.abs(total_w) < 0.02 * total_w.max())
        return int((np.diff(is_rest.astype(int), prepend=0) > 0).sum())


def identify(log: Log) -> Identification:
    """Raises `IdentificationError` where the log does not determine the model."""
    noise = measure_noise(log)
    evidence.check_readings(log, noise)
    evidence.check_variety(log, flatness=1e-4)
    delay_rows, pole = measure_response(log)
    if delay_rows:
        log = log.aligned(delay_rows)
        noise = measure_noise(log)
    model = replace(_first_guess(log, noise, pole), delay_rows=delay_rows)
    found = _attempt(log, model, has_rests=False)
    if not _is_reciprocal(found):
        # Among few rests, the cone's apex can slip past them. Holding it there is a second start.
        second = _attempt(log, model, has_rests=True)
        if _is_reciprocal(second) and second.rests >= _LEAST_RESTS:
            found = second
    if isinstance(found, IdentificationError):
        # Too little variety breaks everything after it, so it is the cause to name.
        evidence.check_variety(log, flatness=0.02, noise_k=noise.sensor_k)
        raise found
    if found.model.time_constants_s[-1] > np.ptp(log.time_s) / 2:
        logging.getLogger("cosim").warning(
            "the log is shorter than the chip takes to settle, so the ambient and the steady "
            "resistances are extrapolated; the powers do not depend on them"
        )
    return found


def _attempt(log: Log, model: Model, *, has_rests: bool) -> Identification | IdentificationError:
    try:
        with np.errstate(over="raise", invalid="raise", divide="raise"):
            return _search(log, model, has_rests)
    except (np.linalg.LinAlgError, FloatingPointError):
        return evidence.lost_track()
    except IdentificationError as error:
        return error


def _is_reciprocal(found: Identification | IdentificationError) -> TypeGuard[Identification]:
    return isinstance(found, Identification) and evidence.asymmetry(found.model) < _USUAL_ASYMMETRY


def _search(log: Log, model: Model, has_rests: bool) -> Identification:
    # Until the dynamics are right, what they leave of a transient must not end a plateau.
    slacks = (max(0.5**turn, _LEAST_SLACK) for turn in count(1))
    time_constants = first_time_constants(len(log))
    for slack in islice(slacks, _MIXED_ROUNDS):
        view = _View(log, model, slack)
        # Mixed powers say nothing of how heat spreads over times longer than a plateau.
        dynamics = view.refit(view.plateaus.mean_w, time_constants, view.plateau_rows, prune=False)
        time_constants, model = dynamics.time_constants, _with_dynamics(model, dynamics)

    misfits_k, hidden_w = [dynamics.misfit_k], np.inf
    for turn, slack in enumerate(islice(slacks, _MOST_ROUNDS)):
        view = _View(log, model, slack)
        # The least of all rounds: wrong faces raise it, as early dynamics do.
        hidden_w = min(hidden_w, view.hidden_w)
        local_rows = max(view.plateau_rows, len(log) / 10)
        evidence.check_loads(len(log.sensors), view.weights)
        faces = view.first_faces(has_rests) if turn == 0 else view.faces()
        faces = view.without_echoes(faces, time_constants[time_constants < local_rows])
        model = replace(
            model, idle_w=model.idle_w - faces.shift_w.mean(), typical_w=faces.typical_w
        )
        power_w = view.possible_w(faces)
        power_w += view.idle_freedom(faces, model) * (faces.power_w - power_w)
        dynamics = view.refit(power_w, time_constants, local_rows, prune=turn > 0)
        time_constants, model = dynamics.time_constants, _with_dynamics(model, dynamics)
        misfits_k.append(dynamics.misfit_k)
        if turn > 1 and misfits_k[-1] > 0.93 * misfits_k[-3]:
            break
    evidence.check_sources(model, hidden_w)
    return _judged(log, model)


class _View:
    """The log as a model sees it. Changes under `slack` of a core's power do not end a plateau."""

    def __init__(self, log: Log, model: Model, slack: float) -> None:
        self.log, self.slack_w = log, slack * model.typical_w
        self.inverse = invert(model, model.noise, log.step_s, self.slack_w)
        self.track = track_log(self.inverse, log)
        self.plateaus = plateaus = plateaus_of(self.track, model.noise)
        if not np.isfinite(plateaus.mean_w).all():
            raise evidence.lost_track()
        self.bins = Bins(log.steps, plateaus.of_row, self.track.rows["source"] == MEASURED)
        self.plateau_rows = max(3 * len(log) / len(plateaus.starts), 10)
        self.hidden_w = unexplained_w(
            self.inverse, plateaus.drift_k, plateaus.counts, plateaus.mean_w
        )

        # Short plateaus are noisier; long ones are no better, as the model's error takes over.
        total_w = plateaus.mean_w.sum(axis=1)
        energy = plateaus.counts * (total_w - np.quantile(total_w, 0.01)).clip(0) + 1e-30
        usual = np.quantile(plateaus.counts, [0.25], weights=energy, method="inverted_cdf").clip(1)
        self.weights = np.clip(plateaus.counts / usual, 1e-3, 1)
        self.noise_w = np.sqrt((variance_w2(self.inverse, usual)[0] - self.slack_w**2).clip(0))

    def first_faces(self, has_rests: bool) -> Faces:
        """Echoes still blur the faces too much to fit planes to them."""
        least_total_w = np.inf if has_rests else -self.inverse.idle_total_w
        return rough_faces(self.plateaus.mean_w, self.weights, least_total_w)

    def faces(self) -> Faces:
        cores = len(self.log.sensors)
        return fit_faces(self.plateaus.mean_w, self.weights, np.eye(cores), np.zeros(cores))

    def without_echoes(self, faces: Faces, time_constants: Floats) -> Faces:
        inferred_w = self.bins.mean(self.track.raw_w) @ faces.unmixing + faces.shift_w
        echo_w = echoes_w(self.bins, inferred_w, self.possible_w(faces), faces.idle, time_constants)
        power_w = self.plateaus.mean_w - echo_w @ np.linalg.inv(faces.unmixing)
        return fit_faces(power_w, self.weights, faces.unmixing, faces.shift_w)

    def possible_w(self, faces: Faces) -> Floats:
        """The nearest powers in which the idle cores have none."""
        mixing = np.linalg.inv(faces.unmixing)
        total_w = np.where(faces.idle.all(axis=1), 0, faces.power_w.sum(axis=1))
        least_w = np.where(faces.idle, np.inf, 0.0)
        return project(mixing @ self.inverse.metric @ mixing.T, faces.power_w, total_w, least_w)

    def idle_spread_w(self, faces: Faces, model: Model) -> float:
        """How much an idle core's power really varies, as it does with its voltage."""
        excess_w2 = np.mean(faces.thickness_w**2 - 2 * self.noise_w**2)
        return float(min(np.sqrt(max(excess_w2, 0)), max(model.idle_w.mean(), 0) / 2))

    def idle_freedom(self, faces: Faces, model: Model) -> float:
        """The share of the faces' thickness that is real."""
        return float(self.idle_spread_w(faces, model) ** 2 / np.mean(faces.thickness_w**2))

    def refit(
        self, power_w: Floats, time_constants: Floats, local_rows: float, *, prune: bool
    ) -> Dynamics:
        temperature_c = self.log.temperature_c
        return fit_dynamics(
            self.bins, temperature_c, power_w, time_constants, local_rows, prune=prune
        )


def _judged(log: Log, model: Model) -> Identification:
    """Follow the log once more, as an estimate would, and see whether the result can be trusted."""
    view = _View(log, model, _LEAST_SLACK)
    weights, noise_w = view.weights, view.noise_w
    faces = faces_as_they_are(view.plateaus.mean_w, weights)
    evidence.check_faces(model, faces, np.maximum(faces.thickness_w, noise_w / 2), weights)
    evidence.check_sources(model, view.hidden_w)
    is_cooling = np.asarray(faces.idle.all(axis=1))
    load_w = np.average(faces.power_w[~is_cooling].sum(axis=1), weights=weights[~is_cooling])
    error_share = evidence.model_error_w(model, faces, noise_w, weights) / load_w
    model = _with_idle_split(
        replace(model, error_share=error_share, idle_spread_w=view.idle_spread_w(faces, model))
    )
    return Identification(model, view.plateaus, is_cooling)


def _first_guess(log: Log, noise: Noise, pole: float) -> Model:
    """Each core heats its own sensor alone, and the lowest total is the idle one."""
    total_w, temperature_c = log.total_w[log.complete], log.temperature_c[log.complete]
    cores = len(log.sensors)
    is_low = total_w <= np.quantile(total_w, 0.01) + 0.02 * np.ptp(total_w)
    offset_c = np.median(temperature_c[is_low], axis=0)
    idle_w = float(np.median(total_w[is_low]))
    typical_w = 2 * (total_w[~is_low].mean() - idle_w) / cores
    own_k_per_w = 2 * (temperature_c[~is_low] - offset_c).std(axis=1).mean() / typical_w + 1e-6
    return Model(
        sensors=log.sensors,
        step_s=log.step_s,
        time_constants_s=np.array([0, -log.step_s / np.log(max(pole, 1e-3))]),
        gains_k_per_w=np.stack([np.zeros((cores, cores)), own_k_per_w * np.eye(cores)]),
        offset_c=offset_c,
        idle_w=np.full(cores, idle_w / cores),
        leakage_w_per_k=_leakage_w_per_k(total_w, temperature_c.sum(axis=1)),
        ambient_c=np.nan,
        delay_rows=0,
        noise=noise,
        typical_w=np.full(cores, typical_w),
        idle_spread_w=0.0,
        idle_error_w=np.zeros(cores),
        error_share=np.zeros(cores),
    )


def _leakage_w_per_k(total_w: Floats, summed_c: Floats) -> float:
    """While the chip cools at rest, the total falls only because leakage does."""
    low_w, high_w = np.quantile(total_w, [0.01, 0.999])
    jumps = np.flatnonzero(np.abs(np.diff(total_w)) > 0.05 * (high_w - low_w)) + 1
    edges = np.concatenate([[0], jumps, [len(total_w)]])
    levels_w, falls_w, falls_k = [], [], []
    for first, last in zip(edges[:-1] + 1, edges[1:], strict=True):
        if last - first >= 3:
            early = slice(first, first + -(-(last - first) // 8))
            late = slice((first + last) // 2, last)
            levels_w.append(total_w[late].mean())
            falls_w.append(total_w[early].mean() - total_w[late].mean())
            falls_k.append(summed_c[early].mean() - summed_c[late].mean())
    if not levels_w:
        return 0.0
    at_rest = np.array(levels_w) <= min(levels_w) + 0.12 * (high_w - low_w)
    fall_w, fall_k = np.array(falls_w)[at_rest], np.array(falls_k)[at_rest]
    slope = np.quantile(
        fall_w / (fall_k + 1e-30), 0.5, weights=fall_k**2 + 1e-30, method="inverted_cdf"
    )
    scatter_w = np.median(np.abs(fall_w - slope * fall_k))
    is_clear = slope * np.linalg.norm(fall_k) > 4 * scatter_w
    # A steeper slope is power that drives the temperature, not the reverse.
    is_leakage = slope * np.ptp(summed_c) < 0.6 * np.ptp(total_w)
    return float(slope) if is_clear and is_leakage else 0.0


def _with_dynamics(model: Model, dynamics: Dynamics) -> Model:
    leaked_w = model.leakage_w_per_k * (dynamics.offset_c - model.offset_c).mean()
    return replace(
        model,
        time_constants_s=dynamics.time_constants * model.step_s,
        gains_k_per_w=dynamics.gains_k_per_w,
        offset_c=dynamics.offset_c,
        idle_w=model.idle_w + leaked_w,
    )


def _with_idle_split(model: Model) -> Model:
    """At rest `offset = ambient + R idle`, and the idle powers add up: n + 1 equations."""
    cores, total_w = len(model.sensors), model.idle_w.sum()
    conductance = np.linalg.inv(model.resistance_k_per_w) + model.leakage_w_per_k * np.eye(cores)
    ambient_c = ((conductance @ model.offset_c).sum() - total_w) / conductance.sum()
    idle_w = conductance @ (model.offset_c - ambient_c)
    # An uneven split looks just like sensors with offsets of their own, so it stays in doubt.
    even_w = np.full(cores, max(total_w, 0) / cores)
    error_w = np.minimum(np.abs(idle_w - even_w), even_w)
    idle_w = even_w if idle_w.min() < 0 else idle_w
    return replace(model, idle_w=idle_w, idle_error_w=error_w, ambient_c=float(ambient_c))
