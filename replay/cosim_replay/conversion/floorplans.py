"""Floorplans among HotSpot, 3D-ICE and PACT."""

import re
from dataclasses import replace
from pathlib import Path

from cosim.errors import SettingError
from cosim_adapters.exchange import formats, ice
from cosim_adapters.exchange.floorplans import Element, notes, single_rectangles
from cosim_adapters.hotspot.floorplans import floorplan_text, read_floorplan
from cosim_replay.conversion.files import AnyPath, File, counted, refuse_options, write_bytes
from cosim_replay.conversion.traces import read_series


def is_floorplan(origin: File, target: File) -> bool:
    """3D-ICE's floorplans hold a trace too, and the destination says which of the two is meant."""
    if origin.format == "3d-ice":
        as_csv = target.format == "csv" and not formats.quantity_in_name(target.path)
        return (
            as_csv
            or target.format in ("3d-ice", "pact")
            or formats.suffix_of(target.path) == ".flp"
        )
    if origin.format == "pact":
        return formats.is_pact_floorplan(origin.path)
    return origin.format == "hotspot" and formats.suffix_of(origin.path) == ".flp"


def convert_floorplan(
    origin: File, target: File, chosen: bool, power: AnyPath | None, overwrite: bool
) -> str:
    if origin.format == "hotspot":
        elements = [Element(block.name, (block,)) for block in read_floorplan(origin.path)]
    elif origin.format == "3d-ice":
        elements = ice.read_ice_floorplan(origin.path)
    else:
        from cosim_adapters.exchange.pact import read_pact_floorplan

        elements = read_pact_floorplan(origin.path)
    if target.format != "3d-ice":
        refuse_options("any floorplan but 3D-ICE's", {"power": power})

    if target.format == "3d-ice":
        if power:
            trace = File(Path(power), formats.source_format(Path(power)))
            elements = ice.with_inline_power(
                elements, read_series(trace, None, "power"), trace.path
            )
        tool, text = "3D-ICE", ice.ice_text(elements)
    elif target.format in ("pact", "csv"):
        from cosim_adapters.exchange.pact import pact_floorplan_text

        tool, text = "PACT", pact_floorplan_text(elements)
    elif target.format == "hotspot" and not formats.quantity_in_name(target.path.with_stem("_")):
        if origin.format == "hotspot" and not chosen:
            raise SettingError("HotSpot and 3D-ICE both use .flp; pass --to 3d-ice or --to hotspot")
        tool, text = "HotSpot", _hotspot_floorplan(elements)
    else:
        raise SettingError("a floorplan converts to .flp (HotSpot, or --to 3d-ice) or .csv (PACT)")
    write_bytes(target.path, text.encode(), overwrite)
    return f"a {tool} floorplan of {counted(len(elements), 'unit')}"


def _hotspot_floorplan(elements: list[Element]) -> str:
    if labels := sorted({element.label for element in elements if element.label}):
        notes.warning(f"note: HotSpot takes no materials by name; left out {', '.join(labels)}")
    plain = [replace(e, name=re.sub(r'[\s,;|"#]', "_", e.name)) for e in elements]
    return floorplan_text([block for block, _ in single_rectangles(plain)])
