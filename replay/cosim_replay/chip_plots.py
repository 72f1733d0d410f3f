"""The picture of a chip: each stack from the side, and each kind of layer from above."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from cosim.platform import Platform
from cosim.thermal.stack import Stack
from cosim_replay.dies import Die, dies_of, draw_die, kind_of, name_blocks

_COLOURS = {
    "cores": "#f0a868",
    "banks": "#8fbce6",
    "logic": "#9fd49b",
    "other": "#c9b3e0",
    "filler": "#eeeeee",
    "bond": "#bbbbbb",
    "interposer": "#7f9a9a",
    "package": "#d9c3a5",
}
_PANEL_IN = 4.0


def plot_floorplan(platform: Platform) -> Figure:
    first_of_kind: dict[str, Die] = {}
    for die in dies_of(platform.stacks):
        first_of_kind.setdefault(die.label.rstrip("0123456789 "), die)
    dies, sections = list(first_of_kind.values()), len(platform.stacks)
    widths = [0.7] * sections + [min(max(die.width_m / die.height_m, 0.6), 2) for die in dies]
    size_in = ((_PANEL_IN + 0.4) * sum(widths), _PANEL_IN + 1.3)
    figure = Figure(figsize=size_in, dpi=120, layout="constrained")
    axes = figure.subplots(1, len(widths), width_ratios=widths)
    kinds = set()
    for stack, ax in zip(platform.stacks, axes, strict=False):
        kinds |= _draw_section(stack, ax)
    for die, ax, width in zip(dies, axes[sections:], widths[sections:], strict=True):
        _draw_plan(die, ax, min(width / die.width_m, 1 / die.height_m) * _PANEL_IN)
    handles = [Patch(color=colour, label=k) for k, colour in _COLOURS.items() if k in kinds]
    figure.legend(handles=handles, loc="outside lower center", ncols=len(handles), frameon=False)
    figure.suptitle(platform.name, parse_math=False)
    return figure


def _draw_section(stack: Stack, ax: Axes) -> set[str]:
    """Returns the kinds of block drawn. Widths are to scale, but thicknesses are not."""
    width_mm, height, kinds = 1e3 * stack.width_m, 0.0, {"package"}
    for layer in stack.layers:
        inert = "interposer" if layer.blocks[0].name.startswith("I_") else "bond"
        thickness = 0.4 if not layer.dissipates and inert == "bond" else 1.0
        blocks = sorted(layer.blocks, key=lambda block: kind_of(block.name) != "filler")
        spans = {
            (1e3 * b.left_m, 1e3 * b.width_m): kind_of(b.name) if layer.dissipates else inert
            for b in blocks
        }
        colours = [_COLOURS[kind] for kind in spans.values()]
        edges = "white" if layer.dissipates else "none"
        ax.broken_barh(list(spans), (height, thickness), fc=colours, ec=edges, linewidth=0.4)
        kinds |= set(spans.values())
        height += thickness
    package, plate = stack.package, max(height / 12, 0.7)
    for label, overhang in (
        (f"spreader, {1e3 * package.spreader.side_m:.3g} mm", 0.08),
        (f"sink, {1e3 * package.sink.side_m:.3g} mm, {package.convection_k_w:g} K/W", 0.16),
    ):
        span = (-overhang * width_mm, (1 + 2 * overhang) * width_mm)
        ax.broken_barh([span], (height, plate), fc=_COLOURS["package"], ec="white")
        ax.text(width_mm / 2, height + plate / 2, label, ha="center", va="center", size=8)
        height += plate
    ax.set(title="from the side", xlabel="mm", yticks=[], ylim=(0, max(height, 8)))
    ax.spines[["left", "right", "top"]].set_visible(False)
    return kinds


def _draw_plan(die: Die, ax: Axes, inches_per_m: float) -> None:
    colours = [_COLOURS[kind_of(block.name)] for block in die.blocks]
    draw_die(die, ax, facecolors=colours, edgecolors="white", linewidths=0.6)
    name_blocks(die, ax, inches_per_m)
    ax.set(title=f"{die.label}, from above", xlabel="mm")
