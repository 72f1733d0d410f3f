"""PACT's CSV files: floorplans in metres, and power traces with a row per block."""

import re
from pathlib import Path

import numpy as np

from cosim.errors import InputError
from cosim.thermal.stack import Block
from cosim_adapters.exchange.floorplans import (
    Element,
    add_element,
    single_rectangles,
    with_materials_labelled,
)
from cosim_adapters.exchange.series import Series
from cosim_adapters.files import blamed
from cosim_adapters.table_layout import name_key
from cosim_adapters.tables import Table, csv_text, from_text, read_table

_NAME = "UnitName"
_PLACE = ("X", "Y", "Length (m)", "Width (m)")  # the length runs along x
_SILICON = "Si"  # the label of a block with no material of its own


def _names(table: Table) -> list[str]:
    names = list(map(from_text, table.texts(_NAME)))
    if "" in names:
        raise table.error("the block has no name", names.index(""))
    if len(names) > 1 and name_key(names[-1]) in ("total", "sum"):
        raise table.error(
            f"'{names[-1]}' looks like a sum and not a unit; remove it", len(names) - 1
        )
    return names


def read_pact_floorplan(path: Path) -> list[Element]:
    table = read_table(path, columns=(_NAME, *_PLACE))
    labels = list(map(from_text, table.texts("Label"))) if "Label" in table else [""] * len(table)
    places_m = np.column_stack([table.numbers(column) for column in _PLACE]).tolist()
    elements: dict[str, Element] = {}
    for row, (name, label, place_m) in enumerate(zip(_names(table), labels, places_m, strict=True)):
        with blamed(path, table.lines[row]):
            block = Block(name, *place_m)
        element = Element(name, (block,), None if label.title() in ("", _SILICON) else label)
        add_element(elements, element, path, table.lines[row])
    return list(elements.values())


def pact_floorplan_text(elements: list[Element]) -> str:
    rows = (
        (b.name, b.left_m, b.bottom_m, b.width_m, b.height_m, "", label or _SILICON)
        for b, label in single_rectangles(with_materials_labelled(elements))
    )
    return csv_text([(_NAME, *_PLACE, "ConfigFile", "Label"), *rows])


def read_pact_power(path: Path) -> Series:
    table = read_table(path, columns=(_NAME,))
    steps = [i for i, name in enumerate(table.names) if re.fullmatch(r"power\d*w?", name_key(name))]
    if not steps:
        problem = f"expected columns Power, Power1... of a power trace, or {', '.join(_PLACE)}"
        raise InputError(problem, path, table.header_line)
    steps.sort(key=lambda step: int(re.sub(r"\D", "", table.names[step]) or 0))
    return Series(tuple(_names(table)), np.array([table.numbers(step) for step in steps]), "power")


def pact_power_text(series: Series) -> str:
    header = (_NAME, *(f"Power{step or ''}" for step in range(len(series.values))))
    rows = zip(series.names, *series.values.tolist(), strict=True)
    return csv_text([header, *rows])
