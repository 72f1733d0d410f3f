"""A chip's description, from and to TOML. Flags and `key=value` text take the same values."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, get_type_hints

import msgspec

from cosim.design import Design
from cosim.errors import InputError, unknown_name
from cosim.thermal.stack import Block
from cosim_adapters.files import write_atomically
from cosim_adapters.hotspot.floorplans import at_origin, floorplan_text, read_floorplan
from cosim_adapters.toml_files import VERSION, plain_key, read_toml

CHIP_FILE = "chip.toml"

_TYPES = get_type_hints(Design)
_EXPECTED = {
    "cores": 'a count such as 16, "4x4" or "4x4x2"',
    "banks": 'a count such as 128, "4x4" or "4x4x8"',
    "grid": 'a count such as 16 or "32x16"',
    "core_mm": 'a size such as 2.5 or "4.3x2.1"',
    "bank_mm": 'a size such as 1.7 or "1.7x0.9"',
}


def read_design(path: Path) -> Design:
    """It is named after the file, unless it has a name."""
    file = read_toml(path)
    with file.blamed():
        if not file.content:
            raise InputError("the description is empty")
        design = replace(Design(name=path.stem), **typed_keys(file.content, path.parent))
        design.build()
    return design


def typed_keys(given: Mapping[str, Any], folder: Path = Path()) -> dict[str, Any]:
    """Fields of `Design` from the values that users write. Paths start from `folder`."""
    typed: dict[str, Any] = {}
    for written, value in given.items():
        if (key := plain_key(written)) not in _TYPES:
            raise InputError(unknown_name("key", written, _TYPES))
        if isinstance(value, dict):
            raise InputError(f"{key} takes a value, not a table; a description has no tables")
        typed[key] = _subcore(value, folder) if key == "subcore" else _typed(key, value)
    return typed


def _subcore(value: Any, folder: Path) -> tuple[Block, ...]:
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"subcore must be the path of a floorplan, not {value!r}")
    return at_origin(read_floorplan(folder / value))[0]


def _typed(key: str, value: Any) -> Any:
    numbers = value.item() if hasattr(value, "item") else value  # NumPy's scalars
    if key in _EXPECTED and not isinstance(value, list | tuple):
        numbers = re.split(r"\s*[xX×]\s*", value.strip()) if isinstance(value, str) else [numbers]
    try:
        return msgspec.convert(numbers, _TYPES[key], strict=False)
    except msgspec.ValidationError as fault:
        expected = f"expected {_EXPECTED[key]}" if key in _EXPECTED else fault
        raise InputError(f"bad value {value!r} for {key}: {expected}") from None


def write_design(design: Design, path: Path, *, overwrite: bool = False) -> None:
    """Write the keys that are set. A subcore goes to `NAME.subcore.flp` beside `path`."""
    keys = [field.name for field in fields(design)]
    first = keys.index("name")  # of the layout, which reads better before the cooling
    subcore = path.with_suffix(".subcore.flp")
    lines = [f"version = {VERSION}"]
    for key in keys[first:] + keys[:first]:
        value = subcore.name if key == "subcore" and design.subcore else getattr(design, key)
        if isinstance(value, tuple):
            value = value[0] if len(value) == 1 else "x".join(map(str, value))
        if value is not None:
            lines.append(f"{key} = {json.dumps(value, ensure_ascii=False)}")
    with write_atomically(path, overwrite=overwrite) as draft:
        draft.write_text("\n".join(lines) + "\n", encoding="utf-8")
        if design.subcore:
            with write_atomically(subcore, overwrite=overwrite) as floorplan:
                floorplan.write_text(floorplan_text(design.subcore), encoding="utf-8")
