"""Temperatures over a trace of power, by whichever method costs least for it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from math import ceil

import numpy as np

from cosim.arrays import Floats
from cosim.errors import AccuracyError, ThermalRunawayError
from cosim.thermal.integrators import ByFields, ByModes, ByRestarts, Integrator, Rows
from cosim.thermal.leakage import RUNAWAY_K, Leakage
from cosim.thermal.linear import FLOP_S, require_finite
from cosim.thermal.modes import Projector
from cosim.thermal.network import Network
from cosim.thermal.stack import require_positive
from cosim.thermal.stepping import cheapest_stepping
from cosim.thermal.temperatures import Temperatures, checked_power_w, named_start_k

_MAX_BASIS_BYTES = 3 * 2**29
_HOT_K = 400.0  # sets the scale of leakage, for the accuracy of a projection


@dataclass(frozen=True, eq=False)
class PowerSummary:
    """What must be known of a trace before its first row."""

    rows: int
    mean_w: Floats
    swing_w: Floats  # how far each source strays from its mean
    few_rows_w: Floats | None  # the whole trace, if it has no more rows than sources

    @classmethod
    def of(cls, chunks: Iterable[Floats]) -> "PowerSummary":
        rows, total_w, low_w, high_w = 0, np.zeros(1), np.array([np.inf]), np.array([-np.inf])
        first = []
        for chunk in chunks:
            rows, total_w = rows + len(chunk), total_w + chunk.sum(axis=0)
            low_w, high_w = np.minimum(low_w, chunk.min(0)), np.maximum(high_w, chunk.max(0))
            if rows <= len(total_w):
                first.append(chunk)
        mean_w = (total_w / rows).clip(low_w, high_w)
        swing_w = np.maximum(high_w - mean_w, mean_w - low_w)
        require_finite(total_w + swing_w**2)
        return cls(rows, mean_w, swing_w, np.concatenate(first) if rows <= len(mean_w) else None)

    def patterns_w(self) -> Floats:
        """Few orthogonal patterns that, with weights within ±1, lead from the mean to any row."""
        if self.few_rows_w is None:
            each_w: Floats = np.diag(self.swing_w)[self.swing_w > 0]
            return each_w
        weights, sizes_w, axes = np.linalg.svd(self.few_rows_w - self.mean_w, full_matrices=False)
        patterns_w: Floats = (np.abs(weights).max(axis=0) * sizes_w)[:, None] * axes
        return patterns_w[: np.count_nonzero(sizes_w > 1e-10 * np.abs(self.few_rows_w).max())]


def transient(
    network: Network,
    power_w: Floats,
    step_s: float,
    start_k: Floats | float | None = None,
    leakage: Leakage | None = None,
) -> tuple[Floats, Temperatures]:
    """The sources' temperatures after each row of `power_w`, and the last row's whole field.

    `start_k` is one temperature or one for each of `node_names`; by default, the ambient.
    """
    power_w = checked_power_w(network, power_w, dimensions=2)
    sources_k = []
    for rows in stream(network, [power_w], PowerSummary.of([power_w]), step_s, start_k, leakage):
        sources_k.append(rows.sources_k)
    return np.concatenate(sources_k), rows.at(-1)


def stream(
    network: Network,
    chunks: Iterable[Floats],
    summary: PowerSummary,
    step_s: float,
    start_k: Floats | float | None = None,
    leakage: Leakage | None = None,
) -> Iterator[Rows]:
    """`transient` in constant memory, over chunks of (rows, sources)."""
    require_positive("transient", step=step_s)
    named_k = named_start_k(network, start_k)
    ranked = sorted(ways(network, summary, step_s, named_k, leakage), key=lambda way: way[0])
    try:
        integrator = ranked[0][1]()
    except AccuracyError:  # no small projection exists, but stepping always works
        integrator = ranked[-1][1]()
    sources_k = named_k[list(network.stack.source_nodes)]
    for chunk in chunks:
        for power_w in np.array_split(chunk, ceil(len(chunk) / integrator.rows_at_once)):
            if leakage:
                rows = _with_leakage(integrator, leakage, power_w, sources_k)
            else:
                rows = integrator.advance(power_w)
            require_finite(rows.sources_k)
            sources_k = rows.sources_k[-1]
            yield rows


def _with_leakage(
    integrator: Integrator, leakage: Leakage, power_w: Floats, sources_k: Floats
) -> Rows:
    """Each row leaks as the temperatures at its start say."""
    rows = []
    for dynamic_w in power_w:
        rows.append(integrator.advance(leakage(dynamic_w, sources_k)[None]))
        sources_k = rows[-1].sources_k[0]
        if not sources_k.max() < RUNAWAY_K:
            raise ThermalRunawayError(f"thermal runaway: a block has passed {RUNAWAY_K:.0f} K")
    return Rows(
        np.concatenate([row.power_w for row in rows]),
        np.concatenate([row.sources_k for row in rows]),
        lambda row: rows[row].at(0),
    )


def ways(
    network: Network, power: PowerSummary, step_s: float, named_k: Floats, leakage: Leakage | None
) -> Iterator[tuple[float, Callable[[], Integrator]]]:
    """Each method that applies, with its estimated seconds."""
    stack, circuit, rules, rows = network.stack, network.circuit, network.rules, power.rows
    start = Temperatures(network, network.spread(named_k - stack.ambient_k))
    restarts = rules.restarts_from_blocks and leakage is not None
    stepping = cheapest_stepping(circuit, step_s, rows, rules.backward_euler)
    mapping_s = rows * (6e-5 + 1.2e-8 * circuit.nodes)
    yield stepping.cost_s + mapping_s, partial(ByFields, start, step_s, rows, restarts)
    if stack.package.still_air:
        return
    if restarts:
        if not network.source_sensors.choose:
            units = len(stack.node_names) + len(stack.sources)
            cost_s = cheapest_stepping(circuit, step_s, 1, fields=units).cost_s
            cost_s += units * 4e-8 * circuit.nodes + rows * 3e-10 * units**2
            yield cost_s, partial(ByRestarts, network, named_k, step_s)
        return

    if leakage:  # which may lead anywhere
        hot_w = leakage(power.mean_w, np.full(len(power.mean_w), _HOT_K))
        swing_w = power.swing_w + np.abs(hot_w - power.mean_w)
        power = replace(power, swing_w=swing_w, few_rows_w=None)
    inputs = 1 + int(np.count_nonzero(power.swing_w))
    inputs = inputs if power.few_rows_w is None else min(inputs, rows)
    projector = Projector(circuit, step_s, rows, inputs)
    if (4 * projector.size + 48 * inputs) * circuit.nodes <= _MAX_BASIS_BYTES:
        products = 2 * projector.size * (len(stack.sources) + network.source_sensors.probe.shape[0])
        yield (
            projector.cost_s + rows * (2e-6 + products * FLOP_S),
            lambda: ByModes(start, step_s, projector, power.mean_w, power.patterns_w()),
        )
