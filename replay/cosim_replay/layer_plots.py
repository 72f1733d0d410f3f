"""The temperature field of a stack's layers, under their floorplans."""

from collections.abc import Sequence
from math import ceil

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from cosim.arrays import Floats
from cosim.errors import SettingError
from cosim.thermal.temperatures import Temperatures
from cosim.units import ZERO_C_K
from cosim_replay.dies import Die, draw_die, name_blocks

_MOST_ACROSS = 3
_COLOURS = "inferno"


def plot_layers(state: Temperatures, layers: Sequence[int] = ()) -> Figure:
    """A panel for each of `layers`, or else for each that dissipates, on one scale."""
    stack = state.network.stack
    layers = layers or [index for index, layer in enumerate(stack.all_layers) if layer.dissipates]
    fields_c = [_field_c(state, layer) for layer in layers]
    scale = Normalize(min(f.min() for f in fields_c), max(f.max() for f in fields_c))
    across = 2 if len(layers) == 4 else min(len(layers), _MOST_ACROSS)
    down, side_in = ceil(len(layers) / across), 6.0 if across == 1 else 4.0
    longest_m = max(stack.width_m, stack.height_m)
    width_in, height_in = (side_in * m / longest_m for m in (stack.width_m, stack.height_m))
    size_in = across * (max(width_in, 2) + 0.6) + 1, down * (max(height_in, 1) + 0.9)
    figure = Figure(figsize=size_in, dpi=120, layout="compressed")
    for place, layer in enumerate(layers, start=1):
        plot_layer(state, layer, figure.add_subplot(down, across, place), scale, side_in)
    first = figure.axes[0]
    figure.colorbar([*first.images, *first.collections][0], ax=figure.axes, label="Temperature, °C")
    return figure


def plot_layer(
    state: Temperatures, layer: int, ax: Axes, scale: Normalize | None = None, side_in: float = 4.0
) -> Axes:
    """Cells, or blocks in the block model. Names are sized for a longer side of `side_in`."""
    stack, field_c = state.network.stack, _field_c(state, layer)
    die = Die(f"Layer {layer}", stack.all_layers[layer].blocks, stack.width_m, stack.height_m)
    if stack.grid:
        extent_mm = (0.0, 1e3 * die.width_m, 0.0, 1e3 * die.height_m)
        ax.imshow(field_c, _COLOURS, scale, extent=extent_mm, interpolation="nearest")
    blocks = draw_die(die, ax, cmap=_COLOURS, norm=scale, edgecolors="white", linewidths=0.4)
    if stack.grid:
        blocks.set_facecolor("none")
    else:
        blocks.set_array(field_c)
    halo = [withStroke(linewidth=1.2, foreground="black")]
    name_blocks(die, ax, side_in / max(die.width_m, die.height_m), color="white", path_effects=halo)
    ax.set(title=f"{die.label}: {field_c.min():.1f} to {field_c.max():.1f} °C", xlabel="mm")
    return ax


def _field_c(state: Temperatures, layer: int) -> Floats:
    layers = state.network.stack.all_layers
    if not 0 <= layer < len(layers):
        raise SettingError(f"the stack has layers 0 to {len(layers) - 1}, not {layer}")
    if state.network.stack.grid:
        return np.asarray(state.cells_k[layer] - ZERO_C_K)
    first = sum(len(below.blocks) for below in layers[:layer])
    return state.named_k[first : first + len(layers[layer].blocks)] - ZERO_C_K
