"""Three ways through rows of power. They differ in cost, and agree to about a millikelvin."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from cosim.arrays import Floats
from cosim.thermal.modes import Projector, decay_of
from cosim.thermal.network import Network, assemble
from cosim.thermal.stepping import cheapest_stepping
from cosim.thermal.temperatures import Temperatures

_TOLERANCE_K = 4e-3  # at any cell, with every source at its extreme; typical rows are far closer
_CHUNK_VALUES = 2**19
_CONVECTION_DRIFT = 1e-4  # the relative change of resistance that is worth a new network


@dataclass(frozen=True, eq=False)
class Rows:
    """Consecutive intervals: the power during each, and the temperatures at its end."""

    power_w: Floats  # (rows, sources), with leakage
    sources_k: Floats  # (rows, sources)
    at: Callable[[int], Temperatures]  # the whole field after a row; negative counts from the end


class Integrator(Protocol):
    rows_at_once: int

    def advance(self, power_w: Floats) -> Rows: ...


class ByFields:
    """Steps the whole field, row by row."""

    def __init__(self, start: Temperatures, step_s: float, rows: int, restarts: bool) -> None:
        self._now, self._step_s, self._rows, self._restarts = start, step_s, rows, restarts
        self._rise_k, self._network = start.rise_k, start.network
        self._stepped: Network | None = None
        self.rows_at_once = max(1, _CHUNK_VALUES // len(start.rise_k))

    def advance(self, power_w: Floats) -> Rows:
        states = [self._advance_one(row_w) for row_w in power_w]
        return Rows(power_w, np.array([state.sources_k for state in states]), states.__getitem__)

    def _advance_one(self, power_w: Floats) -> Temperatures:
        first = self._network
        network = self._with_current_convection() if first.stack.package.still_air else first
        stack, rules = network.stack, network.rules
        stale = rules.stale_convection and (rules.backward_euler or not stack.grid)
        if self._stepped is None or (self._stepped is not network and not stale):
            self._stepped = first if stale and not stack.grid else network
            rows = 1 if stack.package.still_air else self._rows
            way = cheapest_stepping(self._stepped.circuit, self._step_s, rows, rules.backward_euler)
            self._step = way.prepare()
        heat_w = network.heating(power_w) + network.circuit.inflow_w
        if self._stepped is not network:
            surplus_w_k = network.circuit.ambient_w_k - self._stepped.circuit.ambient_w_k
            heat_w += surplus_w_k * stack.ambient_k
        self._rise_k = self._step(self._rise_k[None], heat_w[None])[0]
        self._now = Temperatures(network, self._rise_k)
        if self._restarts:
            self._rise_k = network.spread(network.named_sensors(self._rise_k))
        return self._now

    def _with_current_convection(self) -> Network:
        network = self._now.network
        stack = network.stack.with_sink_at(self._now.sink_k)
        drift = stack.package.convection_k_w / network.stack.package.convection_k_w - 1
        return assemble(stack, network.rules) if abs(drift) > _CONVECTION_DRIFT else network


class ByModes:
    """Steps the modes that a start and some patterns of power can excite.

    Power is `usual_w + weights @ patterns_w`, with orthogonal patterns and weights within ±1.
    """

    def __init__(
        self,
        start: Temperatures,
        step_s: float,
        projector: Projector,
        usual_w: Floats,
        patterns_w: Floats,
    ) -> None:
        network, circuit = start.network, start.network.circuit
        # Measured from the start, the field begins at zero and the start is one more input.
        heat_w = network.heating(np.vstack([usual_w, patterns_w]))
        heat_w[0] += circuit.inflow_w - circuit.conductance(start.rise_k)
        self._modes = projector(heat_w, _TOLERANCE_K)
        self._decay = decay_of(self._modes.rate_per_s, step_s, network.rules.backward_euler)
        gain = self._modes.steady * (1 - self._decay)
        orthogonal = patterns_w / (patterns_w**2).sum(axis=1, keepdims=True)
        self._usual_gain, self._gain_per_w = gain[0], orthogonal.T @ gain[1:]
        probe = network.source_sensors.probe
        self._seen, self._seen_at_start = self._modes.seen_by(probe), probe(start.rise_k)
        self._start, self._usual_w, self._state = start, usual_w, np.zeros_like(self._decay)
        self.rows_at_once = max(16, _CHUNK_VALUES // max(self._seen.shape))

    def advance(self, power_w: Floats) -> Rows:
        network = self._start.network
        states = (power_w - self._usual_w) @ self._gain_per_w + self._usual_gain
        state, decay = self._state, self._decay
        for following in states:
            following += decay * state
            state = following
        self._state = state
        rise_k = network.source_sensors.finish(self._seen_at_start + (states @ self._seen).real)

        def at(row: int) -> Temperatures:
            return Temperatures(network, self._start.rise_k + self._modes.field(states[row]))

        return Rows(power_w, network.stack.ambient_k + rise_k, at)


class ByRestarts:
    """CoMeT's restart from block temperatures in every row, as one small matrix product."""

    rows_at_once = 1024

    def __init__(self, network: Network, named_k: Floats, step_s: float) -> None:
        self._network, self._rise_k = network, named_k - network.stack.ambient_k
        self._step = cheapest_stepping(network.circuit, step_s, 2).prepare()
        self._decay, self._gain_per_w = restart_matrices(network, step_s)
        unheated = self._after(np.zeros(len(named_k)), np.zeros(len(self._gain_per_w)))
        self._drift_k = network.named_sensors(unheated.rise_k)
        self._sources = np.array(network.stack.source_nodes)

    def advance(self, power_w: Floats) -> Rows:
        rises_k = [self._rise_k]
        for driven_k in power_w @ self._gain_per_w + self._drift_k:
            rises_k.append(rises_k[-1] @ self._decay + driven_k)
        self._rise_k = rises_k[-1]
        sources_k = self._network.stack.ambient_k + np.array(rises_k[1:])[:, self._sources]
        return Rows(power_w, sources_k, lambda row: self._after(rises_k[:-1][row], power_w[row]))

    def _after(self, named_rise_k: Floats, power_w: Floats) -> Temperatures:
        network = self._network
        rise_k = self._step(network.spread(named_rise_k)[None], network.heating(power_w)[None])
        return Temperatures(network, rise_k[0])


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
