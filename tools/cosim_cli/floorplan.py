"""`cosim floorplan`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from cosim.errors import SettingError
from cosim_cli.options import AsJson, Overwrite
from cosim_cli.terminal import print_json, print_table

if TYPE_CHECKING:
    from cosim.platform import Platform


def floorplan(
    description: Annotated[
        str | None, Argument(help="A TOML file or a named platform to start from.")
    ] = None,
    kind: Annotated[str | None, Option(help="3d, 2.5d, off-chip or 2d. [default: 3d]")] = None,
    cores: Annotated[str | None, Option(help="64, 8x8, or 4x4x2 in two layers.")] = None,
    banks: Annotated[str | None, Option(help="4x4 in each layer, 4x4x8, or 128 in all.")] = None,
    layers: Annotated[int | None, Option(help="Layers of banks.")] = None,
    core_mm: Annotated[str | None, Option(help="The size of a core: 2.5 or 4.3x2.1.")] = None,
    bank_mm: Annotated[str | None, Option(help="The size of a bank.")] = None,
    subcore: Annotated[Path | None, Option(help="A HotSpot floorplan of one core.")] = None,
    ambient_c: Annotated[float | None, Option(help="The ambient temperature.")] = None,
    convection_k_w: Annotated[float | None, Option(help="From sink to ambient.")] = None,
    others: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Any key of a description.")
    ] = None,
    out: Annotated[
        Path | None,
        Option(help="A new folder for all files, or only a .toml, .png, .pdf or .svg file."),
    ] = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Design a chip: a platform, HotSpot's and CoMeT's files, and a picture."""
    from cosim_replay import floorplans
    from cosim_replay.platforms import load_design

    keys: dict[str, Any] = {"kind": kind, "cores": cores, "banks": banks, "layers": layers}
    keys |= {"core_mm": core_mm, "bank_mm": bank_mm, "subcore": subcore}
    keys |= {"ambient_c": ambient_c, "convection_k_w": convection_k_w}
    keys = {key: value for key, value in keys.items() if value is not None}
    for setting in others or ():
        key, equals, value = setting.partition("=")
        if not equals:
            raise SettingError(f"--set takes KEY=VALUE, not '{setting}'")
        keys[key] = value.strip()
    design = load_design(description, **keys)
    facts = _facts(floorplans.floorplan(design, out=out, overwrite=overwrite))
    if as_json:
        print_json(facts)
    else:
        _print_facts(facts)


def _facts(platform: "Platform") -> dict[str, Any]:
    stacks = [
        {
            "width_mm": round(1e3 * stack.width_m, 6),
            "height_mm": round(1e3 * stack.height_m, 6),
            "dies": sum(layer.dissipates for layer in stack.layers),
            "grid": stack.grid and [stack.grid.cols, stack.grid.rows],
            "convection_k_w": stack.package.convection_k_w,
        }
        for stack in platform.stacks
    ]
    return {
        "name": platform.name,
        "cores": platform.cores.count,
        "blocks_per_core": platform.cores.parts,
        "banks": platform.memory.banks,
        "bank_grid": platform.memory.grid,
        "stacks": stacks,
    }


def _print_facts(facts: dict[str, Any]) -> None:
    parts = facts["blocks_per_core"]
    rows = [
        ("Chip", facts["name"]),
        ("Cores", f"{facts['cores']}" + f", of {parts} blocks each" * (parts > 1)),
        ("Banks", "{}: {} × {} in each of {} layers".format(facts["banks"], *facts["bank_grid"])),
    ]
    about = (
        "{width_mm:.4g} × {height_mm:.4g} mm, {dies} dies, {grid[0]} × {grid[1]} thermal cells,"
        " {convection_k_w:g} K/W to the ambient"
    )
    print_table(rows + [("Stack", about.format(**stack)) for stack in facts["stacks"]], "<<")
