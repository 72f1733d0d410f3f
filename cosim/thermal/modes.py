"""The response of a circuit to a few patterns of heat, as independent decaying modes.

Small circuits are diagonalised whole. Large ones are first projected onto the block Krylov space
of `K = (C + γG)⁻¹C` (van den Eshof and Hochbruck, 2006), which takes one factorisation, and
whose size does not depend on how stiff the circuit is.
"""

from dataclasses import dataclass, replace
from math import log10
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cosim.arrays import Floats
from cosim.errors import AccuracyError
from cosim.thermal.circuit import Circuit
from cosim.thermal.leakage import RUNAWAY_K
from cosim.thermal.linear import FLOP_S, Solver, cheapest_method, require_finite
from cosim.thermal.sparse import Sparse

Numbers: TypeAlias = NDArray[Any]  # complex when the circuit is not symmetric

_PACKAGE_S = 0.04  # few modes are slower than this, so a slower pole would be wasted
_WAVE_LIFE_S = 5e-3
MAX_MODES = 12_000
_MAX_BLOCKS = 600
_NEGLIGIBLE = 1e-7  # a new direction this short adds nothing; K has norm 1


@dataclass(frozen=True, eq=False)
class Modes:
    """Under inputs u, each amplitude relaxes towards `u @ steady` at its own rate."""

    rate_per_s: Numbers
    steady: Numbers  # (inputs, modes)
    mixing: Numbers  # (modes, basis vectors)
    basis: tuple[Floats, ...]  # blocks of (vectors, nodes)

    def field(self, amplitudes: Numbers) -> Floats:
        return _combine((amplitudes @ self.mixing).real, self.basis)

    def seen_by(self, probe: Sparse) -> Numbers:
        """(modes, outputs): what `probe` reads of each mode."""
        readings: Numbers = self.mixing @ np.concatenate([probe(block) for block in self.basis])
        return readings


def decay_of(rate_per_s: Numbers, step_s: float, backward_euler: bool) -> Numbers:
    """What is left of each mode after one step."""
    steps: Numbers = rate_per_s * step_s
    left = 1 / (1 + steps) if backward_euler else np.exp(-steps)
    return np.where(np.abs(left) > 1e-30, left, 0)  # subnormal numbers are slow


def whole_modes(circuit: Circuit, heat_w: Floats) -> Modes:
    """Every mode of the circuit."""
    scale = circuit.capacity_j_k**-0.5
    rate_per_s, into, out_of = _diagonalise(
        scale[:, None] * circuit.conductance.dense().T * scale, circuit.symmetric
    )
    steady = (heat_w * scale) @ into / rate_per_s
    return Modes(rate_per_s, steady, out_of, (np.diag(scale),))


class Projector:
    """Finds the modes that matter from one step up to `steps` steps after a change of heat."""

    def __init__(
        self,
        circuit: Circuit,
        step_s: float,
        steps: float,
        inputs: int,
        uses: int = 1,
        *,
        one_parity: bool = False,
    ) -> None:
        self._circuit, self._step_s, self._steps = circuit, step_s, steps
        blocks = 8 if steps == 1 else 6 + int(min(4, log10(1 + steps)) + 8 / inputs)
        self._pole_s = min(steps * step_s / 5, max(_PACKAGE_S, 20 * step_s))
        if circuit.flowing and circuit.sheets:
            # Waves travel along the channels. Those that outlast a step need a mode each.
            waves = 4 * max(circuit.sheets.shape) if step_s < _WAVE_LIFE_S else 0
            blocks, self._pole_s = 20 + waves, min(self._pole_s, step_s if waves else 20 * step_s)
        size = blocks * inputs
        self._method = cheapest_method(circuit, uses * blocks, inputs)
        self._solve: Solver | None = None
        # Rounding in K grows with the horizon measured in poles.
        short = circuit.symmetric and 1 < steps <= 20 * self._pole_s / step_s
        self._precision = np.float32 if short else np.float64

        kept = 10 * inputs if circuit.symmetric else 4 * size + 6 * inputs
        orthogonalising_s = circuit.nodes * size * (kept * FLOP_S + 1e-8)
        diagonalising_s = (20 if circuit.symmetric else 200) * size**3 * FLOP_S + 4e-4 * blocks
        krylov_s = self._method.cost_s(uses * blocks, inputs)
        krylov_s += uses * (orthogonalising_s + diagonalising_s)
        whole_s = uses * (8 if circuit.symmetric else 100) * circuit.nodes**3 * FLOP_S
        # Inputs of one parity reach only a part of the modes, and the projection stops there.
        self.whole = not one_parity and (whole_s < krylov_s or circuit.nodes <= size)
        self.cost_s = whole_s if self.whole else krylov_s
        self.size = circuit.nodes if self.whole else size

    def __call__(self, heat_w: Floats, tolerance_k: float) -> Modes:
        """Modes for inputs within ±1 times each row of `heat_w`, to `tolerance_k` at any node."""
        if self.whole:
            return whole_modes(self._circuit, heat_w)
        if self._circuit.flowing:  # oscillating modes converge by fits and starts
            tolerance_k /= 20
        self._solve = solve = self._solve or self._method.factorise(1 / self._pole_s)
        # With vectors scaled by √C, K is symmetric if G is, and inner products are plain.
        root = np.sqrt(self._circuit.capacity_j_k)
        start = solve(heat_w) * root
        require_finite(start**2)
        tolerance_k *= max(1.0, np.abs(start / root).max() / RUNAWAY_K)  # or rounding exceeds it
        lengths = np.linalg.norm(start, axis=1, keepdims=True).clip(1e-300)
        entry, block = _orthonormalise(start / lengths)
        entry *= lengths
        if not len(block):
            return Modes(np.ones(0), entry, np.ones((0, 0)), (block,))

        active, basis = [block], [(block / root).astype(np.float32)]
        projected, judge, next_check = np.zeros((len(block), len(block))), _Judge(), 4
        most = min(MAX_MODES, 3 * self._circuit.nodes)  # beyond the nodes, only rounding is left
        while len(basis) <= _MAX_BLOCKS and len(projected) <= most:
            image = solve((block * root).astype(self._precision, copy=False))
            image = np.multiply(image, root / self._pole_s, order="C")
            last = slice(len(projected) - len(block), len(projected))
            for _ in range(1 if self._circuit.symmetric else 2):
                stop = len(projected) - sum(map(len, active))
                for earlier in active:
                    overlap, stop = image @ earlier.T, stop + len(earlier)
                    image -= overlap @ earlier
                    projected[last, stop - len(earlier) : stop] += overlap
            coupling, block = _orthonormalise(image)
            if len(basis) >= next_check or not len(block):
                modes = replace(self._modes_of(projected, entry), basis=tuple(basis))
                error_k = (
                    judge.error_k(self._test_response(modes), modes.basis) if len(block) else 0
                )
                if error_k < tolerance_k:
                    return modes
                # A block gains about a digit at best, so checking sooner would be wasted.
                next_check += 1 + (error_k > 20 * tolerance_k)
                next_check += len(basis) // (3 if self._circuit.flowing else 12)
            projected = np.pad(projected, (0, len(block)))
            projected[last, last.stop :] = coupling
            active = [*(active[-1:] if self._circuit.symmetric else active), block]
            basis.append((block / root).astype(np.float32))
        raise AccuracyError(
            f"no model of up to {len(projected)} states reaches {tolerance_k:g} K; "
            "use fewer blocks or a larger tolerance"
        )

    def _modes_of(self, projected: Floats, entry: Floats) -> Modes:
        kept, into, out_of = _diagonalise(projected, self._circuit.symmetric)
        kept = np.where(kept.real > 1e-12, kept, 1e-12)  # an eigenvalue of K is 1/(1 + γ·rate)
        steady = entry @ into[: entry.shape[1]] / (1 - kept)
        return Modes((1 / kept - 1) / self._pole_s, steady, out_of, ())

    def _test_response(self, modes: Modes) -> Floats:
        """Basis coefficients at times across the horizon, after steps of every input."""
        times = np.array(sorted({*np.geomspace(1, min(self._steps, 1e8), 14).round().tolist()}))
        scrambled = np.arange(1, len(times) * len(modes.steady) + 1).reshape(len(times), -1) ** 2
        signs = np.sign(np.sin(scrambled))
        settled = 1 - np.exp(-np.outer(times * self._step_s, modes.rate_per_s))
        tests = [settled * (signs @ modes.steady), settled * modes.steady.sum(axis=0)]
        response: Floats = (np.concatenate(tests) @ modes.mixing).real
        require_finite(response)
        return response


class _Judge:
    """Estimates a projection's error in two ways, since either can be fooled alone."""

    def __init__(self) -> None:
        self._earlier: tuple[Floats, int] = np.zeros((1, 0)), 0

    def error_k(self, response: Floats, basis: tuple[Floats, ...]) -> float:
        (earlier, blocks), self._earlier = self._earlier, (response, len(basis))
        newest_k = np.abs(_combine(response[:, -len(basis[-1]) :], basis[-1:])).max()
        # The change since the last check is that one's error, which has shrunk since.
        change = response.copy()
        change[:, : earlier.shape[1]] -= earlier
        shrunk = 0.5 ** min(len(basis) - blocks, 3)
        return float(max(newest_k, shrunk * np.abs(_combine(change, basis)).max()))


def _combine(coefficients: Floats, basis: tuple[Floats, ...]) -> Floats:
    parts = np.split(coefficients, np.cumsum([len(block) for block in basis[:-1]], dtype=int), -1)
    terms = (part.astype(block.dtype) @ block for part, block in zip(parts, basis, strict=True))
    return np.asarray(sum(terms), float)


def _diagonalise(matrix: Floats, symmetric: bool) -> tuple[Numbers, Numbers, Numbers]:
    """`matrix = into @ diag(values) @ out_of`."""
    if symmetric:
        values, into = np.linalg.eigh(matrix)
        return values, into, into.T
    values, into = np.linalg.eig(matrix)
    return values, into, np.linalg.inv(into)


def _orthonormalise(vectors: Floats) -> tuple[Floats, Floats]:
    """`vectors ≈ coefficients @ block`, with orthonormal rows and without negligible ones."""
    coefficients = np.eye(len(vectors))
    for _ in range(2):  # a Gram matrix squares the condition number; a second pass mends that
        squares, axes = np.linalg.eigh(vectors @ vectors.T)
        kept = squares > _NEGLIGIBLE**2 * max(1.0, squares[-1])
        lengths, axes = np.sqrt(squares[kept]), axes[:, kept]
        coefficients, vectors = coefficients @ (axes * lengths), (axes / lengths).T @ vectors
        if not len(lengths) or lengths[0] > 1e-3 * lengths[-1]:
            break
    return coefficients, vectors
