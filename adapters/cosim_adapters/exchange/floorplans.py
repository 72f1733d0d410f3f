"""The common form of HotSpot's, 3D-ICE's and PACT's floorplans."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

from cosim.errors import InputError
from cosim.thermal.stack import Block

notes = logging.getLogger("cosim")


@dataclass(frozen=True)
class Element:
    """A unit of a floorplan. Only in 3D-ICE can it be more than one rectangle."""

    name: str
    rectangles: tuple[Block, ...]
    label: str | None = None  # a material that another file defines
    power_w: tuple[float, ...] = ()  # 3D-ICE's, for each time slot
    cells: tuple[int, int] | None = None  # 3D-ICE's own grid for this element


def add_element(elements: dict[str, Element], element: Element, path: Path, line: int) -> None:
    if elements.setdefault(element.name, element) is not element:
        raise InputError(f"there are two blocks named {element.name}", path, line)


def unused_name(name: str, taken: set[str]) -> str:
    """`name`, lengthened until no other has it in any letter case; it is then taken too."""
    while name.lower() in taken:
        name += "_"
    taken.add(name.lower())
    return name


def single_rectangles(elements: list[Element]) -> list[tuple[Block, str | None]]:
    """Each rectangle as a block, with its label. Those of one element are `name_1`, `name_2`..."""
    if any(element.power_w for element in elements):
        notes.warning("note: the power values are left out; convert to a .ptrace file to keep them")
    if divided := [element.name for element in elements if len(element.rectangles) > 1]:
        notes.warning(f"note: {', '.join(divided[:5])} became one block for each rectangle")
    taken: set[str] = set()
    return [
        (replace(block, name=unused_name(name, taken)), element.label)
        for element in elements
        for index, block in enumerate(element.rectangles, 1)
        for name in [f"{element.name}_{index}" if len(element.rectangles) > 1 else element.name]
    ]


def with_materials_labelled(elements: list[Element]) -> list[Element]:
    """HotSpot writes a block's material in place; the others name it and define it elsewhere."""
    materials = filter(None, (element.rectangles[0].material for element in elements))
    labels = {made: f"Material{n}" for n, made in enumerate(dict.fromkeys(materials), 1)}
    for made, label in labels.items():
        notes.warning(
            f"note: define {label} with conductivity {made.conductivity_w_mk:.6g} W/(m K) "
            f"and heat capacity {made.heat_capacity_j_m3k:.6g} J/(m^3 K)"
        )
    return [
        replace(element, label=labels[own]) if (own := element.rectangles[0].material) else element
        for element in elements
    ]
