"""Linear systems in modal form, and their smallest projection that keeps a tolerance."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from cosim.arrays import Floats, Ints

SETTLING_EPOCHS = (np.arange(100) + 1.32 ** np.arange(100)).round()  # from 1 to 10¹²
_NEGLIGIBLE = 1e-5  # of the tolerance; the Gramians' eigenvalues are in kelvin too


@dataclass(frozen=True, eq=False)
class System:
    """`x ← x∘decay + u @ inputs`, `y = x @ outputs`."""

    decay: Floats
    inputs: Floats
    outputs: Floats

    @classmethod
    def sum(cls, parts: list["System"]) -> "System":
        return cls(
            np.concatenate([part.decay for part in parts]),
            np.hstack([part.inputs for part in parts]),
            np.vstack([part.outputs for part in parts]),
        )

    @property
    def steady(self) -> Floats:
        return self.inputs / (1 - self.decay)

    def run(self, drive: Floats) -> Floats:
        states = drive @ self.inputs
        for epoch in range(1, len(states)):
            states[epoch] += self.decay * states[epoch - 1]
        return states @ self.outputs

    def remaining(self, drive: Floats) -> Floats:
        """How far from settled the outputs are at each of the settling epochs, under `drive`."""
        return (self.decay ** SETTLING_EPOCHS[:, None] * (drive @ self.steady)) @ self.outputs

    def settling(self, drive: Floats) -> Floats:
        return drive @ self.steady @ self.outputs - self.remaining(drive)


def truncate(
    parts: list[System], responses_k: Callable[[System], Floats], tolerance_k: float
) -> tuple[System, float]:
    """The smallest projection of the sum of `parts` that keeps the tolerance, and its error."""
    expected_k = responses_k(System.sum(parts))
    ranked = [_Ranked(part, _NEGLIGIBLE * tolerance_k) for part in parts]
    weights = np.concatenate([part.weights for part in ranked])
    owners = np.repeat(range(len(parts)), [len(part.weights) for part in ranked])
    owners = owners[np.argsort(-weights, kind="stable")]

    @cache
    def projected(order: int) -> tuple[System, float]:
        orders = np.bincount(owners[:order], minlength=len(parts))
        system = System.sum(list(map(_Ranked.leading, ranked, orders)))
        return system, float(np.abs(responses_k(system) - expected_k).max())

    enough = 2 * len(parts[0].inputs) + 16
    while enough < len(owners) and projected(enough)[1] > tolerance_k:
        enough *= 2
    orders = range(min(enough, len(owners)))
    return projected(
        bisect_left(orders, True, key=lambda order: projected(order)[1] <= tolerance_k)
    )


class _Ranked:
    """A system along the eigenvectors of its summed input and output Gramians, largest first.

    Unlike balanced truncation that is orthogonal, so a part again has real, decaying modes.
    """

    def __init__(self, full: System, least_k: float) -> None:
        driven = np.linalg.norm(full.inputs, axis=0).clip(1e-30)
        balance = np.sqrt(np.linalg.norm(full.outputs, axis=1).clip(1e-30) / driven)
        inputs, outputs = full.inputs * balance, full.outputs / balance[:, None]
        both = np.vstack([inputs, outputs.T])
        gramian = both.T @ both
        for row, decay in zip(gramian, full.decay, strict=True):
            row /= 1 - decay * full.decay
        self.weights, axes = _leading_eigenvectors(gramian, least_k)
        self._transition = (axes.T * full.decay) @ axes
        self._inputs, self._outputs = inputs @ axes, axes.T @ outputs

    def leading(self, order: int) -> System:
        decay, turn = np.linalg.eigh(self._transition[:order, :order])
        return System(decay, self._inputs[:, :order] @ turn, turn.T @ self._outputs[:order])


def _leading_eigenvectors(gramian: Floats, least: float) -> tuple[Floats, Floats]:
    """The eigenvalues down to about `least`, falling, and their vectors.

    They are few, so a pivoted Cholesky factor that stops early holds them all.
    """
    upper, order = pivoted_cholesky(gramian, least)
    factor = upper[:, np.argsort(order)]
    weights, turn = np.linalg.eigh(factor @ factor.T)
    return weights[::-1], factor.T @ (turn / np.sqrt(weights))[:, ::-1]


def pivoted_cholesky(matrix: Floats, least: float) -> tuple[Floats, Ints]:
    """`matrix[order × order] ≈ upper.T @ upper`, down to pivots of `least`; it is overwritten."""
    from scipy.linalg.lapack import dpstrf

    if not len(matrix):
        return matrix, np.zeros(0, int)
    upper, pivots, rank, _ = dpstrf(matrix.T, least, overwrite_a=True)
    return np.triu(upper[:rank]), pivots - 1
