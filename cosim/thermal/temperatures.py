"""The temperature of every node at one moment."""

from dataclasses import dataclass

import numpy as np

from cosim.arrays import Floats
from cosim.errors import SettingError
from cosim.thermal.linear import require_finite
from cosim.thermal.network import Network
from cosim.thermal.rim import build_rim


@dataclass(frozen=True, eq=False)
class Temperatures:
    network: Network
    rise_k: Floats  # above the ambient, for each node of the circuit

    def __post_init__(self) -> None:
        require_finite(self.rise_k)

    @property
    def sources_k(self) -> Floats:
        """The dissipating blocks, in the order of `stack.sources`."""
        return self.network.stack.ambient_k + self.network.source_sensors(self.rise_k)

    @property
    def named_k(self) -> Floats:
        """Every block and rim node, in the order of `stack.node_names`."""
        return self.network.stack.ambient_k + self.network.named_sensors(self.rise_k)

    @property
    def cells_k(self) -> Floats:
        """(layers, rows, columns), in the order of `stack.all_layers`, with row 0 at the top."""
        return self.network.stack.ambient_k + self.network.cells(self.rise_k)

    @property
    def to_ambient_w(self) -> float:
        """The heat that the sink and the board pass to the air."""
        return float(self.network.circuit.ambient_w_k @ self.rise_k)

    @property
    def sink_k(self) -> float:
        """The sink's mean temperature, by area, over its blocks and its two rings."""
        stack, rules = self.network.stack, self.network.rules
        blocks_m2 = np.array([block.area_m2 for block in stack.layers[-1].blocks])
        area_m2 = np.append(blocks_m2, build_rim(stack, rules).sink_m2)
        whole_m2 = stack.package.sink.side_m**2 if rules.cold_gaps else area_m2.sum()
        return float(area_m2 @ self.named_k[-len(area_m2) :] / whole_m2)


def named_start_k(network: Network, start_k: Floats | float | None) -> Floats:
    """One temperature for each of `node_names`, from as many, from one, or else the ambient."""
    stack = network.stack
    values_k = np.asarray(stack.ambient_k if start_k is None else start_k, float)
    if values_k.shape not in ((), (len(stack.node_names),)) or not np.isfinite(values_k).all():
        raise SettingError(f"a start is 1 or {len(stack.node_names)} finite temperatures")
    return np.full(len(stack.node_names), values_k)


def checked_power_w(network: Network, power_w: Floats, dimensions: int) -> Floats:
    power_w, sources = np.asarray(power_w, float), len(network.stack.sources)
    if power_w.ndim != dimensions or power_w.shape[-1] != sources or not power_w.size:
        wanted = "(rows, sources)" if dimensions == 2 else "(sources,)"
        raise SettingError(f"power must be {wanted} with {sources} sources, not {power_w.shape}")
    if not np.isfinite(power_w).all():
        raise SettingError("power must be finite")
    return power_w
