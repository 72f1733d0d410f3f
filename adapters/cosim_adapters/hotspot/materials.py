"""Materials files: name, `solid` or `fluid`, conductivity, heat capacity, a fluid's viscosity."""

from collections.abc import Mapping
from pathlib import Path

from cosim.errors import InputError, unknown_name
from cosim.thermal.stack import Material
from cosim_adapters.hotspot.values import Values


def read_materials(path: Path) -> dict[str, Material]:
    values, materials = Values(path), dict[str, Material]()
    while values:
        name = values.text("a material's name")
        fluid = values.choice(f"the state of {name[:40]}", {"solid": False, "fluid": True})
        material = Material(
            values.positive(f"the conductivity of {name}"),
            values.positive(f"the heat capacity of {name}"),
            values.positive(f"the viscosity of {name}") if fluid else None,
        )
        materials.setdefault(name, material)
    return materials


def find_material(name: str, materials: Mapping[str, Material]) -> Material:
    """The material spelt exactly so, or else in another letter case."""
    for known in (name, *materials):
        if known in materials and known.lower() == name.lower():
            return materials[known]
    hint = "" if materials else "; name a file with -materials_file"
    raise InputError(unknown_name("material", name[:40], materials) + hint)
