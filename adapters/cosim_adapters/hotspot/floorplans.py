"""Floorplans (`.flp`): lines of `name width height left bottom [heat capacity, resistivity]`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from cosim.errors import InputError
from cosim.thermal.floorplan import worst_overlap
from cosim.thermal.stack import Block, Material, require_positive
from cosim_adapters.hotspot.text import Line, is_number, read_lines

_COLUMNS = ("width", "height", "left", "bottom", "heat capacity", "resistivity")


def read_floorplan(path: Path) -> tuple[Block, ...]:
    """The blocks, at the positions written."""
    lines = [line for line in read_lines(path) if not _is_wire(line)]
    if not lines:
        raise InputError("the floorplan has no blocks", path)
    blocks = tuple(map(_block, lines))
    first_use: dict[str, int] = {}
    for block, line in zip(blocks, lines, strict=True):
        if (earlier := first_use.setdefault(block.name.lower(), line.number)) != line.number:
            raise line.error(f"block {block.name} is already on line {earlier}")
    if overlap := worst_overlap(blocks):
        line = lines[overlap.later]
        if overlap.excessive:
            raise line.error(overlap.describe(blocks))
        line.note(overlap.describe(blocks))
    return blocks


def at_origin(*floorplans: Sequence[Block]) -> list[tuple[Block, ...]]:
    """The floorplans, moved together until their lowest left and bottom are zero."""
    left_m = min(block.left_m for blocks in floorplans for block in blocks)
    bottom_m = min(block.bottom_m for blocks in floorplans for block in blocks)
    if left_m == bottom_m == 0:
        return [tuple(blocks) for blocks in floorplans]
    return [
        tuple(replace(b, left_m=b.left_m - left_m, bottom_m=b.bottom_m - bottom_m) for b in blocks)
        for blocks in floorplans
    ]


def floorplan_text(blocks: Sequence[Block]) -> str:
    lines = ["# name, " + ", ".join(_COLUMNS[:4]) + " (m) [, J/(m^3 K), m K/W]"]
    for block in blocks:
        values = [block.width_m, block.height_m, block.left_m, block.bottom_m]
        if material := block.material:
            values += [material.heat_capacity_j_m3k, 1 / material.conductivity_w_mk]
        lines.append("\t".join([block.name, *(f"{value:.15g}" for value in values)]))
    return "\n".join(lines) + "\n"


def material_of(heat_capacity_j_m3k: float, resistivity_mk_w: float) -> Material:
    require_positive("material", resistivity=resistivity_mk_w)
    return Material(1 / resistivity_mk_w, heat_capacity_j_m3k)


def _is_wire(line: Line) -> bool:
    """`name name density`, which only the floorplanner uses."""
    fields = line.fields
    return len(fields) == 3 and not is_number(fields[1]) and is_number(fields[2])


def _block(line: Line) -> Block:
    name, count = line.fields[0], len(line.fields)
    if count not in (5, 7):
        raise line.error(
            f"block {name[:40]} has {count} fields; expected name, width, height, left, bottom "
            "and optionally heat capacity and resistivity (comments start with #)"
        )
    width, height, left, bottom, *made_of = (
        line.value(index, f"the {column} of block {name}")
        for index, column in enumerate(_COLUMNS[: count - 1], 1)
    )
    with line.blamed():
        if made_of:
            require_positive(f"block {name}", heat_capacity=made_of[0], resistivity=made_of[1])
        return Block(name, left, bottom, width, height, material_of(*made_of) if made_of else None)
