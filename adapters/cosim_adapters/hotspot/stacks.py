"""A whole stack, from and to HotSpot's options and files."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import cast, get_args

from cosim.errors import InputError, OutputError
from cosim.thermal.stack import (
    COPPER,
    UNDERFILL,
    Grid,
    Layer,
    MapMode,
    Material,
    Package,
    Plate,
    SecondaryPath,
    Stack,
)
from cosim_adapters.files import blamed
from cosim_adapters.hotspot.floorplans import at_origin, floorplan_text, read_floorplan
from cosim_adapters.hotspot.layers import differ_in_size, layers_text, read_layers
from cosim_adapters.hotspot.materials import find_material, read_materials
from cosim_adapters.hotspot.options import Options, config_text
from cosim_adapters.hotspot.package import with_package_model
from cosim_adapters.hotspot.text import notes

_NOTABLE_GAP = 0.01  # of a layer's area


def read_stack(
    config: Path | None = None,
    floorplan: Path | None = None,
    layers: Path | None = None,
    **flags: object,
) -> Stack:
    """Read a floorplan or a layer file. `flags` are HotSpot's and override the configuration.

    CoMeT runs its stacks with `model_type="grid", model_secondary=1, detailed_3D="on"`.
    """
    return stack_from(options_of(c=config, f=floorplan, grid_layer_file=layers, **flags))


def options_of(**flags: object) -> Options:
    """The options of a command line that has `-name value` for each value that is not None."""
    given = [(f"-{name}", str(value)) for name, value in flags.items() if value is not None]
    return Options.from_arguments([word for pair in given for word in pair])


def stack_from(options: Options) -> Stack:
    path = options.path("materials_file")
    materials = read_materials(path) if path else {}
    grid = _grid(options) if options.choice("model_type", ("block", "grid")) == "grid" else None
    secondary = _secondary_path(options) if options.switch("model_secondary") else None
    detailed = options.switch("detailed_3D")
    if source := options.path("grid_layer_file"):
        if not grid:
            raise InputError("a layer file needs -model_type grid", source)
        layers = read_layers(source, materials, options)
    elif source := options.path("f"):
        if detailed:
            raise InputError("-detailed_3D on needs a layer file (-grid_layer_file)")
        layers = _one_die(source, materials, options, grid, secondary)
    else:
        raise InputError("name a floorplan with -f, or a layer file with -grid_layer_file")
    if not detailed and any(block.material for layer in layers for block in layer.blocks):
        notes.warning("note: the blocks' own materials have no effect without -detailed_3D on")

    spreader, sink = (
        Plate(options.number(f"s_{x}"), options.number(f"t_{x}"), _material(x, materials, options))
        for x in ("spreader", "sink")
    )
    package = Package(spreader, sink, convection_j_k=options.number("c_convec", zero_ok=True))
    if not options.switch("package_model_used"):
        package = replace(package, convection_k_w=options.number("r_convec"))
    gap = _gap_material(layers, materials, options) if grid else None
    ambient_k, capacity_factor = options.kelvin("ambient"), options.number("capacity_factor")
    with blamed(source):
        stack = Stack(layers, package, secondary, grid, ambient_k, detailed, gap, capacity_factor)
    return with_package_model(stack, options) if options.switch("package_model_used") else stack


def write_stack(stack: Stack, folder: Path, name: str = "stack") -> list[str]:
    """Write floorplans, `<name>.lcf` and `<name>.config`; return the flags that simulate them."""
    if not stack.grid or stack.package.still_air or any(x.channels for x in stack.layers):
        raise OutputError("only grid models without microchannels or still air can be written")
    plans: dict[object, Path] = {}
    files = {}
    for number, layer in enumerate(stack.layers):
        path = plans.setdefault(layer.blocks, folder / f"{name}_{number}.flp")
        files[path] = floorplan_text(layer.blocks)
    layer_file, config = folder / f"{name}.lcf", folder / f"{name}.config"
    files[layer_file] = layers_text(stack.layers, [plans[layer.blocks] for layer in stack.layers])
    files[config] = config_text(settings_of(stack))
    folder.mkdir(parents=True, exist_ok=True)
    for path, text in files.items():
        path.write_text(text, encoding="utf-8")
    detailed = "on" if stack.detailed else "off"
    return ["-c", str(config), "-grid_layer_file", str(layer_file), "-detailed_3D", detailed]


def settings_of(stack: Stack) -> dict[str, object]:
    """What a configuration file says of `stack`: all but its layers."""
    package = stack.package
    plates = {"spreader": package.spreader, "sink": package.sink}
    materials = {part: plate.material for part, plate in plates.items()}
    settings: dict[str, object] = {
        "model_type": "grid" if stack.grid else "block",
        "ambient": stack.ambient_k,
        "capacity_factor": stack.capacity_factor,
        "r_convec": package.convection_k_w,
        "c_convec": package.convection_j_k,
        "model_secondary": int(stack.secondary is not None),
    }
    if grid := stack.grid:
        settings |= {"grid_rows": grid.rows, "grid_cols": grid.cols, "grid_map_mode": grid.map_mode}
    if path := stack.secondary:
        settings |= {"r_convec_sec": path.convection_k_w, "c_convec_sec": path.convection_j_k}
        plates |= {"sub": path.substrate, "solder": path.solder, "pcb": path.board}
    if stack.gap_material:
        materials["gap"] = stack.gap_material
    for part, plate in plates.items():
        settings |= {f"s_{part}": plate.side_m, f"t_{part}": plate.thickness_m}
    for part, made in materials.items():
        settings |= {f"k_{part}": made.conductivity_w_mk, f"p_{part}": made.heat_capacity_j_m3k}
    return settings


def _material(part: str, materials: Mapping[str, Material], options: Options) -> Material:
    if (name := f"material_{part}") in options:
        with options.blamed(name):
            return find_material(options.text(name), materials)
    return Material(options.number(f"k_{part}"), options.number(f"p_{part}"))


def _grid(options: Options) -> Grid:
    rows, cols = options.count("grid_rows"), options.count("grid_cols")
    mode = cast(MapMode, options.choice("grid_map_mode", get_args(MapMode)))
    with options.blamed("grid_rows" if rows >= cols else "grid_cols"):
        return Grid(rows, cols, mode)


def _secondary_path(options: Options) -> SecondaryPath:
    stock = SecondaryPath()
    substrate, solder, board = (
        Plate(options.number(f"s_{part}"), options.number(f"t_{part}"), plate.material)
        for part, plate in {
            "sub": stock.substrate,
            "solder": stock.solder,
            "pcb": stock.board,
        }.items()
    )
    capacity_j_k = options.number("c_convec_sec", zero_ok=True)
    return SecondaryPath(substrate, solder, board, options.number("r_convec_sec"), capacity_j_k)


def _one_die(
    path: Path,
    materials: Mapping[str, Material],
    options: Options,
    grid: Grid | None,
    secondary: SecondaryPath | None,
) -> tuple[Layer, ...]:
    (blocks,) = at_origin(read_floorplan(path))

    def layer(part: str, prefix: str, material: Material | None = None) -> Layer:
        material = material or _material(part, materials, options)
        return Layer(blocks, options.number(f"t_{part}"), material, prefix=prefix)

    lateral = grid is not None or not options.switch("block_omit_lateral")
    die = replace(layer("chip", ""), dissipates=True, lateral=lateral)
    wiring = (layer("c4", "c4_", UNDERFILL), layer("metal", "metal_", COPPER)) if secondary else ()
    return (*wiring, die, layer("interface", "iface_"))


def _gap_material(
    layers: tuple[Layer, ...], materials: Mapping[str, Material], options: Options
) -> Material | None:
    if "material_gap" in options or "k_gap" in options or "p_gap" in options:
        return _material("gap", materials, options)
    how = "-material_gap, or -k_gap and -p_gap, name another"
    if differ_in_size([layer.blocks for layer in layers]):
        notes.warning(
            "note: the layers differ in size; they keep their coordinates, and gaps are filled "
            f"with underfill ({UNDERFILL.conductivity_w_mk} W/(m K)); {how}"
        )
        return UNDERFILL
    blocks = layers[0].blocks
    chip_m2 = max(block.right_m for block in blocks) * max(block.top_m for block in blocks)
    bare = max(1 - sum(block.area_m2 for block in layer.blocks) / chip_m2 for layer in layers)
    if bare > _NOTABLE_GAP:
        notes.warning(
            f"note: gaps ({100 * bare:.0f} % of a layer) are filled with their layer's material; "
            + how
        )
    return None
