"""From a stack's full network to the few states that its sources can excite and see."""

from dataclasses import replace

import numpy as np

from cosim.arrays import Floats
from cosim.errors import AccuracyError, SettingError
from cosim.thermal.epoch_model import EpochModel
from cosim.thermal.integrators import restart_matrices
from cosim.thermal.interpolation import interpolate
from cosim.thermal.linear import cheapest_method
from cosim.thermal.mirrors import find_mirrors, parities
from cosim.thermal.modes import MAX_MODES, Projector, decay_of
from cosim.thermal.network import Network, assemble
from cosim.thermal.rules import rules_for
from cosim.thermal.stack import Stack
from cosim.thermal.stepping import STEP_TOLERANCE_K, cheapest_stepping
from cosim.thermal.truncation import SETTLING_EPOCHS, System, truncate

# Errors are measured with each source between zero and the power that alone would hold it this
# far above the ambient: 0.5 to 3 W for a bank and 13 W for a core of CoMeT's 3D stack. If all of
# them together do not reach the second figure, the powers are scaled up until they do.
TEST_RISE_K = 5.0
JOINT_TEST_RISE_K = 120.0
_TEST_EPOCHS = 400
_CHECKED_EPOCHS = 12
_MANY_NODES = 2000  # with fewer, the whole is solved about as fast as its parities
_MAX_VALUES = 2**28
_MODES_PER_SOURCE = 12  # about what interpolation needs; a smaller network is taken whole
_NEGLIGIBLE = 1e-4  # of the tolerance, for one field


def reduce_stack(stack: Stack, epoch_s: float, match: str | None, tolerance_k: float) -> EpochModel:
    network = _linear_network(stack, match)
    if network.rules.restarts_from_blocks:
        return _restart_model(network, epoch_s, match)
    test_w, steady_k_w, groups = _survey(network)
    nodes, sources = network.circuit.nodes, len(test_w)

    random = np.random.default_rng(0)
    # Noise first, then patterns that are held, as a manager's decisions are.
    levels = random.random((_TEST_EPOCHS, sources))
    levels[_TEST_EPOCHS // 2 :] = np.repeat(levels[: _TEST_EPOCHS // 20], 10, axis=0)
    held, checked = levels[: len(SETTLING_EPOCHS)], levels[:_CHECKED_EPOCHS]
    stepped_k = _step_network(network, checked * test_w, epoch_s)

    def responses_k(system: System) -> Floats:
        return np.concatenate([system.run(levels), system.settling(held)])

    def excited_by(patterns: Floats, tolerance_k: float, interpolated: bool) -> System:
        size_w = np.abs(patterns) @ test_w
        if interpolated:
            system = _interpolated_system(network, patterns, size_w, epoch_s, tolerance_k)
        else:
            heat_w = network.heating(size_w[:, None] * patterns)
            system = _modal_system(network, heat_w, epoch_s, tolerance_k, len(groups) > 1)
        return replace(system, inputs=(test_w[:, None] * patterns.T / size_w) @ system.inputs)

    # Part of the tolerance is left for longer runs and for a start state.
    attempts = [(tolerance_k / 2, False), (tolerance_k / 10, False)]
    if nodes > max(_MANY_NODES, _MODES_PER_SOURCE * sources):
        attempts.insert(0, (tolerance_k / 2, True))
    for aim_k, interpolated in attempts:
        parts = [excited_by(patterns, aim_k / 3, interpolated) for patterns in groups]
        small, error_k = truncate(parts, responses_k, aim_k)
        errors_k: list[Floats] = [
            held @ (small.steady @ small.outputs - test_w[:, None] * steady_k_w)
        ]
        errors_k.append(small.run(checked) - stepped_k)
        if interpolated:  # which has no estimate of its own for the times in between
            errors_k.append(_settling_error_k(small, network, checked, test_w, epoch_s, aim_k / 10))
        error_k = max(error_k, *(float(np.abs(each).max()) for each in errors_k))
        if error_k <= 0.7 * tolerance_k:
            return replace(_as_model(small, test_w, network, epoch_s, match), error_k=error_k)
    raise AccuracyError(
        f"the reduced thermal model is off by {error_k:.2g} K, "
        f"too much for a tolerance of {tolerance_k:g} K"
    )


def _survey(network: Network) -> tuple[Floats, Floats, list[Floats]]:
    """Each source's test power, its steady rise per watt at each, and the sources by parity."""
    circuit, sources = network.circuit, len(network.stack.sources)
    _require_within_limit(network, "cells times blocks", circuit.nodes * sources, _MAX_VALUES)
    # Mirrors get a small solve of their own, so that a refusal precedes the one for all sources.
    mirrors = find_mirrors(network) if circuit.nodes > _MANY_NODES else []
    modes = min(_MODES_PER_SOURCE * sources, circuit.nodes) // 2 ** len(mirrors)
    _require_within_limit(network, "coupled modes", modes, MAX_MODES)
    solve = cheapest_method(circuit, vectors=sources).factorise(0.0)
    steady_k_w = network.source_sensors(solve(network.heating(np.eye(sources))))
    test_w = TEST_RISE_K / np.diag(steady_k_w)
    test_w *= max(1.0, JOINT_TEST_RISE_K / (test_w @ steady_k_w).max())
    return test_w, steady_k_w, parities(mirrors, sources)


def _require_within_limit(network: Network, what: str, count: int, limit: int) -> None:
    if count > limit:
        raise SettingError(
            f"{len(network.stack.sources):,} blocks on {network.circuit.nodes:,} cells make"
            f" {count:,} {what}, past a closed loop's limit of {limit:,}; use fewer blocks or a"
            " coarser grid"
        )


def _settling_error_k(
    system: System,
    network: Network,
    levels: Floats,
    test_w: Floats,
    epoch_s: float,
    tolerance_k: float,
) -> Floats:
    """Against a projection of the network that is made for these few levels alone."""
    own = _modal_system(network, network.heating(levels * test_w), epoch_s, tolerance_k)
    each = np.eye(len(levels))[np.arange(len(SETTLING_EPOCHS)) % len(levels)]
    return system.settling(each @ levels) - own.settling(each)


def free_response(
    stack: Stack, named_rise_k: Floats, epoch_s: float, match: str | None, tolerance_k: float
) -> EpochModel:
    """Modes without input that, started at 1, give the decay of `named_rise_k` at the sources."""
    network = _linear_network(stack, match)
    # Cooling from θ mirrors warming towards it under the heat G·θ that would hold it.
    holding_w = network.circuit.conductance(network.spread(named_rise_k))
    full = _modal_system(network, holding_w[None], epoch_s, tolerance_k / 4)
    drive = np.ones((len(SETTLING_EPOCHS), 1))
    small, error_k = truncate([full], lambda system: system.remaining(drive), tolerance_k / 2)
    outputs = small.steady.T * small.outputs
    # One more mode, gone after the first epoch, makes the reading at time zero exact.
    outputs = np.vstack([outputs, named_rise_k[list(stack.source_nodes)] - outputs.sum(axis=0)])
    undriven = np.zeros(outputs.T.shape)
    decay = np.append(small.decay, 0.0)
    return EpochModel(decay, undriven, outputs, undriven, stack.ambient_k, error_k, epoch_s, match)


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


def _modal_system(
    network: Network, heat_w: Floats, epoch_s: float, tolerance_k: float, one_parity: bool = False
) -> System:
    projector = Projector(network.circuit, epoch_s, np.inf, len(heat_w), one_parity=one_parity)
    modes = projector(heat_w, tolerance_k)
    decay = decay_of(modes.rate_per_s, epoch_s, network.rules.backward_euler)
    return System(decay, modes.steady * (1 - decay), modes.seen_by(network.source_sensors.probe))


def _interpolated_system(
    network: Network, patterns: Floats, size_w: Floats, epoch_s: float, tolerance_k: float
) -> System:
    # With the root of its power on a source and on its sensor, their products are in kelvin.
    root, probe = np.sqrt(size_w)[:, None], network.source_sensors.probe
    ports = np.vstack([network.heating(root * patterns), root * patterns @ probe.dense()])
    least_k = _NEGLIGIBLE * tolerance_k
    rate_per_s, steady, seen = interpolate(network.circuit, ports, probe, epoch_s, least_k)
    decay = decay_of(rate_per_s, epoch_s, network.rules.backward_euler)
    return System(decay, root * steady[: len(root)] * (1 - decay), seen)


def _as_model(
    system: System, unit_w: Floats, network: Network, epoch_s: float, match: str | None
) -> EpochModel:
    """Scale each state to the kelvin that it adds to the source that sees it best."""
    scale = np.abs(system.outputs).max(axis=1).clip(1e-30)
    input_gain = system.inputs * scale / unit_w[:, None]
    output_gain = system.outputs / scale[:, None]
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
