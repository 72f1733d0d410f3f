"""The temperatures that constant power settles at."""

from dataclasses import replace

import numpy as np

from cosim.arrays import Floats
from cosim.errors import AccuracyError, ThermalRunawayError
from cosim.thermal.convection import LEAST_RISE_K
from cosim.thermal.leakage import RUNAWAY_K, Leakage, settle
from cosim.thermal.linear import ILL_CONDITIONED, cheapest_method
from cosim.thermal.network import Network, assemble
from cosim.thermal.temperatures import Temperatures, checked_power_w

_TYPICAL_LEAKAGE_PASSES = 20
_MAX_CONVECTION_PASSES = 200


def steady_state(network: Network, power_w: Floats, leakage: Leakage | None = None) -> Temperatures:
    """Solve for `power_w` per source, with leakage and natural convection at their fixed point."""
    power_w = checked_power_w(network, power_w, dimensions=1)
    stack, rules = network.stack, network.rules
    if rules.one_way_solder_rim and stack.secondary:  # a defect of transients only
        network = assemble(stack, replace(rules, one_way_solder_rim=False))
    cold_k = np.zeros(len(power_w))
    if not stack.package.still_air:
        return _solve(network, power_w, leakage, cold_k)
    if leakage and not rules.early_stops:
        # A cold sink convects so poorly that leakage would run away before the air has caught up.
        network = _in_still_air(network, power_w, None, cold_k).network
    return _in_still_air(network, power_w, leakage, cold_k)


def _in_still_air(
    network: Network, power_w: Floats, leakage: Leakage | None, guess_k: Floats
) -> Temperatures:
    early = network.rules.early_stops
    for _ in range(_MAX_CONVECTION_PASSES):
        found = _solve(network, power_w, leakage, guess_k)
        stack = network.stack.with_sink_at(found.sink_k + LEAST_RISE_K * early)
        change_k_w = stack.package.convection_k_w - network.stack.package.convection_k_w
        if abs(change_k_w) < (0.01 if early else 1e-6):
            if found.sink_k < RUNAWAY_K:
                return found
            break
        network, guess_k = assemble(stack, network.rules), found.sources_k
    raise ThermalRunawayError(
        f"thermal runaway: still air cannot keep the sink below {RUNAWAY_K:.0f} K"
    )


def _solve(
    network: Network, power_w: Floats, leakage: Leakage | None, guess_k: Floats
) -> Temperatures:
    circuit = network.circuit
    solve = cheapest_method(circuit, _TYPICAL_LEAKAGE_PASSES if leakage else 1).factorise(0.0)

    def under(applied_w: Floats) -> Temperatures:
        return Temperatures(
            network, solve((network.heating(applied_w) + circuit.inflow_w)[None])[0]
        )

    if leakage:
        dynamic_w, early = power_w, network.rules.early_stops
        power_w, _ = settle(
            lambda applied_w: under(applied_w).sources_k,
            lambda temperature_k: leakage(dynamic_w, temperature_k),
            guess_k,
            tolerance_k=0.01 if early else 1e-4,
            rises_only=early,
        )
    found = under(power_w)
    if circuit.symmetric and abs(found.to_ambient_w - power_w.sum()) > 1e-3 * np.abs(power_w).sum():
        raise AccuracyError(ILL_CONDITIONED)
    return found
