"""Poles and gains from known powers: least squares on the simulated temperatures.

The gains are linear unknowns, so the search is over the poles alone (variable projection).
"""

from dataclasses import dataclass

import numpy as np

from cosim.arrays import Floats
from cosim.bpi.bins import Bins

_FASTEST_ROWS = 0.2
_LEAST_POLE_RATIO = 1.4
_MOST_POLES = 8
_NEGLIGIBLE_MISFIT = 1e-4  # of the differences between sensors


@dataclass(frozen=True)
class Dynamics:
    """A fit, with times in rows."""

    time_constants: Floats
    gains_k_per_w: Floats
    offset_c: Floats
    misfit_k: float


@dataclass(frozen=True)
class _Solution:
    time_constants: Floats
    features: Floats
    coefficients: Floats  # features × sensors
    covariance: Floats
    residual_k: Floats
    cost: float


def first_time_constants(rows: int) -> Floats:
    slowest = max(rows / 30, 5)
    return np.append(0, np.geomspace(0.8, slowest, int(np.clip(np.log(slowest) / 1.3, 2, 6))))


def fit_dynamics(
    bins: Bins,
    temperature_c: Floats,
    power_w: Floats,
    time_constants: Floats,
    local_rows: float,
    *,
    prune: bool,
) -> Dynamics:
    """Fit the gains to each plateau's `power_w`, and move the poles from `time_constants`.

    Poles slower than `local_rows` are like a heat sink: the total drives them, and they warm all
    sensors alike.
    """
    problem = _Regression(bins, temperature_c, power_w, local_rows)
    solution = problem.solve(time_constants)
    problem.discount_outliers(solution)
    solution = problem.solve(time_constants)
    solution = problem.move_poles(problem.add_a_pole(solution))
    if prune:
        solution = problem.drop_a_pole(solution)
    for slowest in solution.time_constants[:0:-1]:
        if slowest < local_rows and not _is_passive(
            problem.gains(solution), solution.time_constants
        ):
            problem.local_rows = slowest
            solution = problem.solve(solution.time_constants)
    return Dynamics(
        solution.time_constants,
        problem.gains(solution),
        problem.mean_c + solution.coefficients[-1],
        float(np.sqrt(solution.cost / problem.weights.sum() / power_w.shape[1])),
    )


class _Regression:
    """The binned temperatures against the states that the powers give."""

    def __init__(
        self, bins: Bins, temperature_c: Floats, power_w: Floats, local_rows: float
    ) -> None:
        self.local_rows = local_rows
        self.bins, self.power_w, self.cores = bins, power_w, power_w.shape[1]
        self.counts = self.weights = bins.counts
        binned_c = bins.mean(temperature_c)
        self.mean_c = binned_c.mean(axis=0)
        self.target_k = binned_c - self.mean_c

    def features(self, time_constants: Floats) -> Floats:
        """The states, pole by pole, and then a constant."""
        states = self.bins.filtered(self.power_w, time_constants).reshape(len(self.counts), -1)
        return np.column_stack([states, np.ones(len(states))])

    def gains(self, solution: _Solution) -> Floats:
        by_pole = solution.coefficients[:-1].reshape(len(solution.time_constants), -1, self.cores)
        return np.ascontiguousarray(by_pole[:, : self.cores].transpose(0, 2, 1))

    def solve(self, time_constants: Floats) -> _Solution:
        """Ridge regression towards "own heating plus common heating", as far as noise demands.

        Each pole's penalty is set by the evidence (MacKay, 1992).
        """
        cores, features = self.cores, self.features(time_constants)
        scaled = features * np.sqrt(self.weights)[:, None]
        target = self.target_k * np.sqrt(self.weights)[:, None]
        gram, moment = scaled.T @ scaled, scaled.T @ target
        gram += np.diag(1e-11 * gram.diagonal() + 1e-12)
        width = len(gram) // len(time_constants)
        blocks = [slice(m * width, m * width + cores) for m in range(len(time_constants))]
        centring = np.eye(cores) - 1 / cores
        is_local = time_constants < self.local_rows
        shared = slice(is_local.sum() * width, len(gram) - 1)  # the same for every sensor
        penalties = np.where(is_local, 1e-7, 1e2) * gram[0, 0]
        own_gains = np.zeros(len(blocks))
        for _ in range(5):
            normal, right = gram.copy(), moment.copy()
            for block, penalty, own in zip(blocks, penalties, own_gains, strict=True):
                normal[block, block] += penalty * centring
                right[block] += penalty * own * centring
            covariance = np.linalg.inv(normal)
            coefficients = covariance @ right
            unequal = np.linalg.solve(covariance[shared, shared], coefficients[shared] @ centring)
            coefficients -= covariance[:, shared] @ unequal
            squares = (target**2).sum() - (coefficients * (2 * moment - gram @ coefficients)).sum()
            variance = max(squares, 0) / (cores * max(len(target) - len(gram), 1))
            for m, block in enumerate(blocks[: is_local.sum()]):
                contrasts = centring @ coefficients[block]
                own_gains[m] = np.trace(contrasts) / (cores - 1)
                spread = ((contrasts - own_gains[m] * centring) ** 2).sum() / cores
                fixed = penalties[m] * np.trace(centring @ covariance[block, block])
                penalties[m] = variance * max(cores - 1 - fixed, 1e-3) / (spread + 1e-30)
            penalties = penalties.clip(1e-10 * gram[0, 0], 1e2 * gram[0, 0])
        residual_k = self.target_k - features @ coefficients
        cost = float(self.weights @ (residual_k**2).sum(axis=1))
        return _Solution(time_constants, features, coefficients, covariance, residual_k, cost)

    def discount_outliers(self, solution: _Solution) -> None:
        squares = self.counts * (solution.residual_k**2).mean(axis=1)
        self.weights = self.counts / (1 + (squares / (8 * np.quantile(squares, 0.9) + 1e-12)) ** 2)

    def move_poles(self, solution: _Solution) -> _Solution:
        """One Gauss-Newton step in the logarithms of the time constants, if it helps."""
        nudge, count = 1e-4, len(solution.time_constants)
        slopes = (self.features(solution.time_constants * (1 + nudge)) - solution.features) / nudge
        slopes = slopes[:, :-1].reshape(len(slopes), count, -1).transpose(1, 0, 2)
        jacobian = (slopes @ solution.coefficients[:-1].reshape(count, -1, self.cores))[1:]
        weighted = jacobian * self.weights[:, None]
        absorbed = solution.features.T @ weighted
        curvature = np.tensordot(jacobian, weighted, ([1, 2], [1, 2]))
        curvature -= np.tensordot(absorbed, solution.covariance @ absorbed, ([1, 2], [1, 2]))
        gradient = np.tensordot(weighted, solution.residual_k)
        for damping in (1e-2, 1.0):
            ridge = damping * (solution.cost + 1e-12) * np.eye(count - 1)
            step = np.linalg.solve(curvature + ridge, gradient)
            if np.abs(step).max() < 1e-3:
                break
            moved = solution.time_constants[1:] * np.exp(step.clip(-0.7, 0.7))
            moved = np.sort(moved.clip(_FASTEST_ROWS, 10 * len(self.bins.steps)))
            moved = moved[np.append(True, moved[1:] > _LEAST_POLE_RATIO * moved[:-1])]
            trial = self.solve(np.append(0, moved))
            if trial.cost < solution.cost * (1 if len(moved) == count - 1 else 1.1):
                return trial
        return solution

    def worth_of_a_pole(self, solution: _Solution) -> float:
        """The fall in cost that is more than noise would give, and more than matters."""
        negligible = _NEGLIGIBLE_MISFIT**2 * self.weights @ self.target_k.var(axis=1) * self.cores
        return float(solution.cost * (0.03 + 2 * self.cores / len(self.counts)) + negligible)

    def add_a_pole(self, solution: _Solution) -> _Solution:
        """Try a new pole in the gap between poles where it would explain most."""
        edges = np.append(solution.time_constants[1:], 3 * len(self.bins.steps))
        edges = np.append(min(_FASTEST_ROWS, edges[0]), edges)
        candidates = np.sqrt(edges[1:] * edges[:-1])[edges[1:] > 4 * edges[:-1]]
        if len(solution.time_constants) >= _MOST_POLES or not candidates.size:
            return solution
        gains = []
        all_states = self.bins.filtered(self.power_w, candidates).transpose(1, 0, 2)
        for candidate, states in zip(candidates, all_states, strict=True):
            residual_k = solution.residual_k
            if candidate >= self.local_rows:
                residual_k = residual_k.mean(axis=1, keepdims=True) * np.sqrt(self.cores)
                states[:, : self.cores] = states[:, : self.cores].mean(axis=1, keepdims=True)
            weighted = states * self.weights[:, None]
            shared, own = solution.features.T @ weighted, states.T @ weighted
            novel = own * (1 + 1e-6 * np.eye(len(own))) - shared.T @ solution.covariance @ shared
            moment = weighted.T @ residual_k
            gains.append((moment * np.linalg.lstsq(novel, moment)[0]).sum())
        needed = 2 * self.worth_of_a_pole(solution)
        if max(gains) < needed:
            return solution
        trial = self.solve(
            np.sort(np.append(solution.time_constants, candidates[np.argmax(gains)]))
        )
        return trial if trial.cost < solution.cost - needed else solution

    def drop_a_pole(self, solution: _Solution) -> _Solution:
        """Do without the least useful pole, unless that costs more than noise would."""
        count = len(solution.time_constants)
        if count <= 2:
            return solution
        losses = []
        for block in np.split(np.arange(len(solution.coefficients) - 1), count)[1:]:
            part = solution.coefficients[block]
            losses.append(
                (part * np.linalg.solve(solution.covariance[np.ix_(block, block)], part)).sum()
            )
        allowed = self.worth_of_a_pole(solution)
        if min(losses) > 30 * allowed:
            return solution
        trial = self.move_poles(
            self.solve(np.delete(solution.time_constants, np.argmin(losses) + 1))
        )
        return trial if trial.cost < solution.cost + allowed else solution


def _is_passive(gains_k_per_w: Floats, time_constants: Floats) -> bool:
    """Whether moving power warms the cores it moves to, at every time scale.

    A real chip does, and a model that does has a stable inverse.
    """
    cores = gains_k_per_w.shape[1]
    centring = np.eye(cores) - 1 / cores
    rates = 1 / np.maximum(time_constants, 1e-3)
    alternating = np.tanh(rates / 2)
    for reached in [alternating, *(1 - np.exp(-rows * rates) for rows in [1, *10 / rates[1:]])]:
        contrast = centring @ np.tensordot(reached, gains_k_per_w, axes=1) @ centring
        if np.linalg.eigvals(contrast + 1 / cores).real.min() <= 0:
            return False
    return True
