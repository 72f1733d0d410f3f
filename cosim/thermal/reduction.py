"""From a stack's full network to the few states that its sources can excite and see."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from cosim.arrays import Floats
from cosim.errors import AccuracyError, SettingError
from cosim.thermal.epoch_model import EpochModel
from cosim.thermal.linear import cheapest_method
from cosim.thermal.mirrors import parities
from cosim.thermal.modes import Projector
from cosim.thermal.network import Network, assemble
from cosim.thermal.rules import rules_for
from cosim.thermal.stack import Stack
from cosim.thermal.stepping import STEP_TOLERANCE_K, cheapest_stepping

# Errors are measured with each source between zero and the power that alone would hold it this
# far above the ambient: 0.5 to 3 W for a bank and 13 W for a core of CoMeT's 3D stack. If all of
# them together do not reach the second figure, the powers are scaled up until they do.
TEST_RISE_K = 5.0
JOINT_TEST_RISE_K = 120.0
_TEST_EPOCHS = 400
_CHECKED_EPOCHS = 12
_MANY_NODES = 2000  # with fewer, the whole is solved about as fast as its parities
_NEGLIGIBLE = 1e-5  # of the tolerance; the Gramians' eigenvalues are in kelvin too
_SETTLING_EPOCHS = (np.arange(100) + 1.32 ** np.arange(100)).round()  # from 1 to 10¹²


@dataclass(frozen=True, eq=False)
class _System:
    """`x ← x∘decay + u @ inputs`, `y = x @ outputs`."""

    decay: Floats
    inputs: Floats
    outputs: Floats

    @classmethod
    def sum(cls, parts: list["_System"]) -> "_System":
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
        return (self.decay ** _SETTLING_EPOCHS[:, None] * (drive @ self.steady)) @ self.outputs


def reduce_stack(stack: Stack, epoch_s: float, match: str | None, tolerance_k: float) -> EpochModel:
    network = _linear_network(stack, match)
    if network.rules.restarts_from_blocks:
        return _restart_model(network, epoch_s, match)
    circuit, sources = network.circuit, len(stack.sources)
    per_watt = network.heating(np.eye(sources))
    solve = cheapest_method(circuit, vectors=sources).factorise(0.0)
    fields_k_w = solve(per_watt)
    steady_k_w = network.source_sensors(fields_k_w)
    groups = parities(network, fields_k_w) if circuit.nodes > _MANY_NODES else [np.eye(sources)]
    test_w = TEST_RISE_K / np.diag(steady_k_w)
    test_w *= max(1.0, JOINT_TEST_RISE_K / (test_w @ steady_k_w).max())

    random = np.random.default_rng(0)
    # Noise first, then patterns that are held, as a manager's decisions are.
    levels = random.random((_TEST_EPOCHS, sources))
    levels[_TEST_EPOCHS // 2 :] = np.repeat(levels[: _TEST_EPOCHS // 20], 10, axis=0)
    held, checked = levels[: len(_SETTLING_EPOCHS)], levels[:_CHECKED_EPOCHS]
    stepped_k = _step_network(network, checked * test_w, epoch_s)

    def responses_k(system: _System) -> Floats:
        settling_k = held @ system.steady @ system.outputs - system.remaining(held)
        return np.concatenate([system.run(levels), settling_k])

    def excited_by(patterns: Floats, tolerance_k: float) -> _System:
        size_w = np.abs(patterns) @ test_w
        heat_w = network.heating(size_w[:, None] * patterns)
        system = _modal_system(network, heat_w, epoch_s, tolerance_k)
        return replace(system, inputs=(test_w[:, None] * patterns.T / size_w) @ system.inputs)

    # Part of the tolerance is left for longer runs and for a start state.
    for aim_k in (tolerance_k / 2, tolerance_k / 10):
        parts = [excited_by(patterns, aim_k / 3) for patterns in groups]
        small, error_k = _truncate(parts, responses_k, aim_k)
        settled_k = held @ (small.steady @ small.outputs - test_w[:, None] * steady_k_w)
        error_k = max(
            error_k, np.abs(settled_k).max(), np.abs(small.run(checked) - stepped_k).max()
        )
        if error_k <= 0.7 * tolerance_k:
            return replace(
                _as_model(small, test_w, network, epoch_s, match), error_k=float(error_k)
            )
    raise AccuracyError(
        f"the reduced thermal model is off by {error_k:.2g} K, "
        f"too much for a tolerance of {tolerance_k:g} K"
    )


def free_response(
    stack: Stack, named_rise_k: Floats, epoch_s: float, match: str | None, tolerance_k: float
) -> EpochModel:
    """Modes without input that, started at 1, give the decay of `named_rise_k` at the sources."""
    network = _linear_network(stack, match)
    # Cooling from θ mirrors warming towards it under the heat G·θ that would hold it.
    holding_w = network.circuit.conductance(network.spread(named_rise_k))
    full = _modal_system(network, holding_w[None], epoch_s, tolerance_k / 4)
    drive = np.ones((len(_SETTLING_EPOCHS), 1))
    small, error_k = _truncate([full], lambda system: system.remaining(drive), tolerance_k / 2)
    outputs = small.steady.T * small.outputs
    # One more mode, gone after the first epoch, makes the reading at time zero exact.
    outputs = np.vstack([outputs, named_rise_k[list(stack.source_nodes)] - outputs.sum(axis=0)])
    undriven = np.zeros(outputs.T.shape)
    decay = np.append(small.decay, 0.0)
    return EpochModel(decay, undriven, outputs, undriven, stack.ambient_k, error_k, epoch_s, match)


def restart_matrices(network: Network, epoch_s: float) -> list[Floats]:
    """CoMeT's epoch: spread the named nodes to cells, integrate, and read them back.

    Returns the named nodes' response to their own rise, and to each source's power.
    """
    named, sources = len(network.stack.node_names), len(network.stack.sources)
    step = cheapest_stepping(network.circuit, epoch_s, 1, fields=named + sources).prepare()
    empty_k, size = network.spread(np.zeros(named)), 1000.0  # large, for relative accuracy
    responses = []
    for units in np.array_split(size * np.eye(named + sources), 1 + (named + sources) // 16):
        rise_k = step(network.spread(units[:, :named]) - empty_k, network.heating(units[:, named:]))
        responses.append(network.named_sensors(rise_k) / size)
    return np.split(np.concatenate(responses), [named])


def _restart_model(network: Network, epoch_s: float, match: str | None) -> EpochModel:
    stack = network.stack
    decay, input_gain = restart_matrices(network, epoch_s)
    identity = np.eye(len(decay))
    steady_state = np.linalg.solve(identity - decay.T, input_gain.T).T
    gains = input_gain, identity[:, stack.source_nodes], steady_state
    return EpochModel(decay, *gains, stack.ambient_k, STEP_TOLERANCE_K, epoch_s, match)


def _linear_network(stack: Stack, match: str | None) -> Network:
    rules = rules_for(match)
    if not rules.restarts_from_blocks:  # real modes need symmetry
        rules = replace(rules, one_way_solder_rim=False)
    network = assemble(stack, rules)
    if network.source_sensors.choose or network.circuit.flowing or stack.package.still_air:
        raise SettingError(
            "a closed loop needs grid_map_mode center or avg, and neither microchannels nor "
            "natural convection; `cosim hotspot` simulates those"
        )
    return network


def _modal_system(network: Network, heat_w: Floats, epoch_s: float, tolerance_k: float) -> _System:
    modes = Projector(network.circuit, epoch_s, np.inf, len(heat_w))(heat_w, tolerance_k)
    decay = modes.decay(epoch_s, network.rules.backward_euler)
    return _System(decay, modes.steady * (1 - decay), modes.seen_by(network.source_sensors.probe))


def _truncate(
    parts: list[_System], responses_k: Callable[[_System], Floats], tolerance_k: float
) -> tuple[_System, float]:
    """The smallest projection of the sum of `parts` that keeps the tolerance, and its error."""
    expected_k = responses_k(_System.sum(parts))
    ranked = [_Ranked(part, _NEGLIGIBLE * tolerance_k) for part in parts]
    weights = np.concatenate([part.weights for part in ranked])
    owners = np.repeat(range(len(parts)), [len(part.weights) for part in ranked])
    owners = owners[np.argsort(-weights, kind="stable")]

    @cache
    def projected(order: int) -> tuple[_System, float]:
        orders = np.bincount(owners[:order], minlength=len(parts))
        system = _System.sum(list(map(_Ranked.leading, ranked, orders)))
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

    def __init__(self, full: _System, least_k: float) -> None:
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

    def leading(self, order: int) -> _System:
        decay, turn = np.linalg.eigh(self._transition[:order, :order])
        return _System(decay, self._inputs[:, :order] @ turn, turn.T @ self._outputs[:order])


def _leading_eigenvectors(gramian: Floats, least: float) -> tuple[Floats, Floats]:
    """The eigenvalues down to about `least`, falling, and their vectors; `gramian` is overwritten.

    They are few, so a pivoted Cholesky factor that stops early holds them all.
    """
    from scipy.linalg.lapack import dpstrf

    if not len(gramian):
        return np.zeros(0), gramian
    upper, pivots, rank, _ = dpstrf(gramian.T, least, overwrite_a=True)
    factor = np.triu(upper[:rank])[:, np.argsort(pivots)]
    weights, turn = np.linalg.eigh(factor @ factor.T)
    return weights[::-1], factor.T @ (turn / np.sqrt(weights))[:, ::-1]


def _as_model(
    system: _System, unit_w: Floats, network: Network, epoch_s: float, match: str | None
) -> EpochModel:
    """Scale each state to the kelvin that it adds to the source that sees it best."""
    scale = np.abs(system.outputs).max(axis=1).clip(1e-30)
    input_gain, output_gain = (
        system.inputs * scale / unit_w[:, None],
        system.outputs / scale[:, None],
    )
    # Dust left by symmetry would become slow subnormal numbers in single precision.
    for gain in (input_gain, output_gain):
        gain[np.abs(gain) < 1e-18] = 0
    steady_state, ambient_k = input_gain / (1 - system.decay), network.stack.ambient_k
    return EpochModel(
        system.decay, input_gain, output_gain, steady_state, ambient_k, 0.0, epoch_s, match
    )


def _step_network(network: Network, power_w: Floats, epoch_s: float) -> Floats:
    """The sources' rise in the full network, stepped one epoch at a time."""
    euler = network.rules.backward_euler
    step = cheapest_stepping(network.circuit, epoch_s, len(power_w), euler).prepare()
    rise_k: Floats = np.zeros((1, network.circuit.nodes))
    readings_k = []
    for heat_w in network.heating(power_w):
        rise_k = step(rise_k, heat_w[None])
        readings_k.append(network.source_sensors(rise_k[0]))
    return np.array(readings_k)
