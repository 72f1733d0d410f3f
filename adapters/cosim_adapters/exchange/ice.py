"""3D-ICE's floorplans (`.flp`): a grammar of named elements, in µm, with their power inline."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from cosim.errors import InputError
from cosim.thermal.stack import Block
from cosim_adapters.exchange.floorplans import (
    Element,
    add_element,
    notes,
    single_rectangles,
    unused_name,
    with_materials_labelled,
)
from cosim_adapters.exchange.series import Series
from cosim_adapters.files import read_text
from cosim_adapters.hotspot.text import MAX_BYTES, MAX_LINES, parse_number

_KEYWORDS = {"position", "dimension", "rectangle", "power", "values", "discretization", "material"}
_COMMENT = re.compile(r"//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_TOKEN = re.compile(r"[^\s():,;]+|\S")


def is_ice_floorplan(text: str) -> bool:
    """The suffix is HotSpot's too, so it takes a look inside."""
    return bool(re.search(r":\s*(position|rectangle)\b", _COMMENT.sub(" ", text), re.IGNORECASE))


class _Tokens:
    def __init__(self, path: Path) -> None:
        text = _COMMENT.sub(
            lambda comment: " " + "\n" * comment[0].count("\n"),
            read_text(path, MAX_BYTES, MAX_LINES),
        )
        lines = enumerate(text.splitlines(), 1)
        self._left: list[tuple[int, str]] = [
            (n, token) for n, line in lines for token in _TOKEN.findall(line)
        ]
        self._left.reverse()
        self.path, self.line = path, 1

    def __bool__(self) -> bool:
        return bool(self._left)

    def next(self, what: str) -> str:
        if not self._left:
            raise InputError(f"the file ends where {what} is expected")
        self.line, token = self._left.pop()
        return token

    def accept(self, word: str) -> bool:
        return bool(self._left and self._left[-1][1].lower() == word and self.next(word))

    def expect(self, word: str) -> None:
        if (token := self.next(f"'{word}'")).lower() != word:
            raise InputError(f"expected '{word}', found '{token[:40]}'")

    def numbers(self, what: str, count: int | None = None, end: str = ";") -> list[float]:
        values = [parse_number(self.next(what), what)]
        while self.accept(","):
            values.append(parse_number(self.next(what), what))
        if count and len(values) != count:
            raise InputError(f"{what} takes {count} numbers, not {len(values)}")
        self.expect(end)
        return values


def read_ice_floorplan(path: Path) -> list[Element]:
    tokens, elements = _Tokens(path), dict[str, Element]()
    while tokens or not elements:
        try:
            element = _element(tokens)
        except InputError as error:
            raise InputError(str(error), path, tokens.line) from None
        add_element(elements, element, path, tokens.line)
    return list(elements.values())


def _element(tokens: _Tokens) -> Element:
    name = tokens.next("an element's name")
    tokens.expect(":")
    places_um = []
    while tokens.accept("rectangle"):
        tokens.expect("(")
        places_um.append(tokens.numbers("a rectangle", 4, end=")"))
        tokens.expect(";")
    if not places_um:
        tokens.expect("position")
        corner_um = tokens.numbers("a position", 2)
        tokens.expect("dimension")
        places_um.append(corner_um + tokens.numbers("a dimension", 2))
    rectangles = []
    for place_um in places_um:
        left_m, bottom_m, width_m, height_m = (float(f"{um / 1e6:.15g}") for um in place_um)
        rectangles.append(Block(name, left_m, bottom_m, width_m, height_m))

    element = Element(name, tuple(rectangles))
    if tokens.accept("material"):
        element = replace(element, label=tokens.next("a material's name"))
        tokens.expect(";")
    if tokens.accept("discretization"):
        across, up = tokens.numbers("a discretization", 2)
        element = replace(element, cells=(int(across), int(up)))
    if tokens.accept("power"):
        tokens.expect("values")
        element = replace(element, power_w=tuple(tokens.numbers("a power value")))
    return element


def inline_power(elements: list[Element], path: Path) -> Series:
    """An element's power is shared among its rectangles by area, as 3D-ICE does."""
    if len(counts := {len(element.power_w) for element in elements}) > 1 or 0 in counts:
        raise InputError("expected the same number of power values for every element", path)
    blocks = single_rectangles([replace(element, power_w=()) for element in elements])
    columns = []
    for element in elements:
        areas_m2 = np.array([block.area_m2 for block in element.rectangles])
        columns.append(np.outer(element.power_w, areas_m2 / areas_m2.sum()))
    return Series(tuple(block.name for block, _ in blocks), np.hstack(columns), "power")


def with_inline_power(elements: list[Element], power: Series, path: Path) -> list[Element]:
    columns = dict(zip(map(str.lower, power.names), power.values.T.tolist(), strict=True))
    if missing := [element.name for element in elements if element.name.lower() not in columns]:
        raise InputError(f"there is no column for block {missing[0]}", path)
    return [replace(element, power_w=tuple(columns[element.name.lower()])) for element in elements]


def ice_text(elements: list[Element]) -> str:
    def listed(*lengths_m: float) -> str:
        return ", ".join(f"{length_m * 1e6:.15g}" for length_m in lengths_m)

    taken = {element.name.lower() for element in elements}
    lines, renamed = [], []
    for element in with_materials_labelled(elements):
        if (name := _identifier(element.name)) != element.name:
            name = unused_name(name, taken)
            renamed.append(f"{element.name} to {name}")
        lines.append(f"{name} :")
        for block in element.rectangles:
            corner = listed(block.left_m, block.bottom_m)
            size = listed(block.width_m, block.height_m)
            if len(element.rectangles) > 1:
                lines.append(f"  rectangle ({corner}, {size}) ;")
            else:
                lines += [f"  position {corner} ;", f"  dimension {size} ;"]
        if element.label:
            lines.append(f"  material {_identifier(element.label)} ;")
        if element.cells:
            lines.append(f"  discretization {element.cells[0]}, {element.cells[1]} ;")
        if element.power_w:
            lines.append(f"  power values {', '.join(map(repr, element.power_w))} ;")
        lines.append("")
    if renamed:
        notes.warning(f"note: 3D-ICE's grammar changed {len(renamed)} names, such as {renamed[0]}")
    return "\n".join(lines)


def _identifier(name: str) -> str:
    """A letter, then letters, digits and underscores; and no keyword."""
    name = re.sub(r"\W", "_", name, flags=re.ASCII)
    return name if name[0].isalpha() and name not in _KEYWORDS else f"b_{name}"
