"""A chip as it is drawn: its dissipating layers, each a plan of rectangles."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from cosim.thermal.stack import Block, Layer, Stack

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.collections import PolyCollection

# CoMeT's and HotSniper's names for blocks.
_KINDS = {
    "cores": re.compile(r"(C_|Core_?)\d+([-_].*)?", re.IGNORECASE),
    "banks": re.compile(r"B_\d+", re.IGNORECASE),
    "logic": re.compile(r"LC_\d+", re.IGNORECASE),
    "filler": re.compile(r"X\d", re.IGNORECASE),
}
_LETTER_WIDTH = 0.65  # of the font's size
_READABLE_PT = 4.0


@dataclass(frozen=True)
class Die:
    label: str
    blocks: tuple[Block, ...]
    width_m: float
    height_m: float


def kind_of(name: str) -> str:
    return next((kind for kind, pattern in _KINDS.items() if pattern.fullmatch(name)), "other")


def _content_of(layer: Layer) -> str:
    """`cores`, `banks`, `cores and logic` and so on."""
    kinds = {kind_of(block.name) for block in layer.blocks}
    return " and ".join(kind for kind in ("cores", "banks", "logic") if kind in kinds) or "layer"


def dies_of(stacks: Sequence[Stack]) -> tuple[Die, ...]:
    """In the order of the stacks' sources: from the board to the sink."""
    return dies_in([stack.layers for stack in stacks])


def dies_in(stacks: Sequence[Sequence[Layer]]) -> tuple[Die, ...]:
    dies = []
    for layers in stacks:
        width_m = max(block.right_m for layer in layers for block in layer.blocks)
        height_m = max(block.top_m for layer in layers for block in layer.blocks)
        hot = (layer for layer in layers if layer.dissipates)
        dies += [Die(_content_of(layer), layer.blocks, width_m, height_m) for layer in hot]
    labels = [die.label for die in dies]
    return tuple(
        replace(die, label=f"{die.label} {labels[: index + 1].count(die.label)}")
        if labels.count(die.label) > 1
        else die
        for index, die in enumerate(dies)
    )


def draw_die(die: Die, ax: Axes, **style: Any) -> PolyCollection:
    """A rectangle per block, in mm."""
    from matplotlib.collections import PolyCollection

    corners_mm = [
        [(1e3 * x_m, 1e3 * y_m) for x_m, y_m in _corners_m(block)] for block in die.blocks
    ]
    rectangles = PolyCollection(corners_mm, **style)
    ax.add_collection(rectangles, autolim=False)
    ax.set(xlim=(0, 1e3 * die.width_m), ylim=(0, 1e3 * die.height_m), aspect="equal")
    return rectangles


def name_blocks(die: Die, ax: Axes, inches_per_m: float, **style: Any) -> None:
    """Write each block's name on it, where that fits in readable letters."""
    style |= {"ha": "center", "va": "center", "parse_math": False, "in_layout": False}
    for block in die.blocks:
        across_m = block.width_m / (_LETTER_WIDTH * len(block.name) + 1)
        if (size_pt := 72 * inches_per_m * min(across_m, block.height_m / 1.5)) >= _READABLE_PT:
            ax.text(*centre_mm(block), block.name, size=min(size_pt, 9), **style)


def centre_mm(block: Block) -> tuple[float, float]:
    return 500 * (block.left_m + block.right_m), 500 * (block.bottom_m + block.top_m)


def _corners_m(block: Block) -> list[tuple[float, float]]:
    return [
        (block.left_m, block.bottom_m),
        (block.right_m, block.bottom_m),
        (block.right_m, block.top_m),
        (block.left_m, block.top_m),
    ]
