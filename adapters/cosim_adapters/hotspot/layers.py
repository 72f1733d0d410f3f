"""Layer files (`.lcf`), with the floorplans and channel maps that they name."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from cosim.errors import InputError
from cosim.thermal.coolant import channel_layer
from cosim.thermal.stack import TOUCHING_M, Block, Channels, Layer, Material
from cosim_adapters.files import blamed, require_at_most
from cosim_adapters.hotspot.floorplans import at_origin, material_of, read_floorplan
from cosim_adapters.hotspot.materials import find_material
from cosim_adapters.hotspot.options import Options
from cosim_adapters.hotspot.text import Line, is_number, read_lines
from cosim_adapters.hotspot.values import Values

_MAX_LAYERS = 1024
_CELL_CODES = {-1.0: "0", 0.0: "0", 1.0: "1", 2.0: "2", 3.0: "3"}
_YES_NO = {"y": True, "yes": True, "n": False, "no": False}
_UNPLACED = (Block("unplaced", 0.0, 0.0, 1.0, 1.0),)


def read_layers(
    path: Path, materials: Mapping[str, Material], options: Options
) -> tuple[Layer, ...]:
    """The layers in the order of their numbers.

    Floorplans of one size are each moved to the origin, as in HotSpot. If their sizes differ,
    they keep their places relative to each other.
    """
    records = _read_records(path, materials)
    plans = {n: plan for n, (_, plan) in enumerate(records) if ".csv" not in plan.name.lower()}
    if not plans:
        raise InputError("no layer has a floorplan", path)
    written = list(map(cache(read_floorplan), plans.values()))
    placed = [at_origin(blocks)[0] for blocks in written]
    if differ_in_size(placed):
        placed = at_origin(*written)
    blocks_of = dict(zip(plans, placed, strict=True))
    chip_m = _size_m([block for blocks in placed for block in blocks])
    return tuple(
        replace(layer, blocks=blocks_of[number])
        if number in plans
        else _cooled_layer(layer, plan, chip_m, materials, options)
        for number, (layer, plan) in enumerate(records)
    )


def differ_in_size(floorplans: Sequence[Sequence[Block]]) -> bool:
    sizes_m = [_size_m(at_origin(blocks)[0]) for blocks in floorplans]
    return any(
        abs(length - first) > TOUCHING_M
        for size_m in sizes_m
        for length, first in zip(size_m, sizes_m[0], strict=True)
    )


def layers_text(layers: Sequence[Layer], floorplans: Sequence[Path]) -> str:
    records = ["# number, lateral flow, power, J/(m^3 K), m K/W, thickness (m), floorplan\n"]
    for number, (layer, floorplan) in enumerate(zip(layers, floorplans, strict=True)):
        material = layer.material
        values = material.heat_capacity_j_m3k, 1 / material.conductivity_w_mk, layer.thickness_m
        flags = "NY"[layer.lateral], "NY"[layer.dissipates]
        lines = (number, *flags, *(f"{value:.15g}" for value in values), floorplan)
        records.append("".join(f"{line}\n" for line in lines))
    return "\n".join(records)


def _size_m(blocks: Sequence[Block]) -> tuple[float, float]:
    return max(block.right_m for block in blocks), max(block.top_m for block in blocks)


def _read_records(path: Path, materials: Mapping[str, Material]) -> list[tuple[Layer, Path]]:
    values, records = Values(path), dict[int, tuple[Layer, Path]]()
    while values:
        text = values.text("a layer's number")
        if not text.isdecimal() or len(text) > 6 or int(text) in records:
            raise values.line.error(f"expected a new layer's number, but found {text[:40]!r}")
        of = f"of layer {text}"
        lateral = values.choice(f"the lateral flow {of}", _YES_NO)
        dissipates = values.choice(f"the power flag {of}", _YES_NO)
        name = values.text(f"the material {of}")
        if is_number(name.replace(",", ".")):
            capacity = values.as_positive(f"the heat capacity {of}")
            material = material_of(capacity, values.positive(f"the resistivity {of}"))
        else:
            with values.line.blamed():
                material = find_material(name, materials)
        thickness_m = values.positive(f"the thickness {of}")
        values.text(f"the floorplan {of}")
        layer = Layer(_UNPLACED, thickness_m, material, dissipates, lateral)
        records[int(text)] = layer, _locate(values.line)
        require_at_most(len(records), _MAX_LAYERS, "layers", path)
    if missing := set(range(len(records))) - set(records):
        raise InputError(f"layers are numbered from 0, but {min(missing)} is missing", path)
    return [records[number] for number in range(len(records))]


def _locate(line: Line) -> Path:
    """Look from the working directory, as HotSpot does, and then beside the layer file."""
    folder = line.path.parent
    for text in (line.fields[0], line.text):
        written = Path(text.replace("\\", "/"))
        beside = (x for x in sorted(folder.iterdir()) if x.name.lower() == written.name.lower())
        for candidate in (written, folder / written, folder / written.name, *beside):
            with suppress(OSError):
                if candidate.is_file():
                    return candidate
    raise line.error(f"the floorplan {line.text[:200]} is neither there nor beside the layer file")


def _cooled_layer(
    layer: Layer,
    path: Path,
    chip_m: tuple[float, float],
    materials: Mapping[str, Material],
    options: Options,
) -> Layer:
    if not options.switch("use_microchannels") or not options.switch("detailed_3D"):
        raise InputError("a channel map needs -use_microchannels 1 and -detailed_3D on", path)

    def made_of(part: str) -> Material:
        if f"{part}_material" in options:
            with options.blamed(f"{part}_material"):
                return find_material(options.text(f"{part}_material"), materials)
        solid = material_of(options.number(f"{part}_capac"), options.number(f"{part}_res"))
        if part == "wall":
            return solid
        return replace(solid, viscosity_pa_s=options.number("coolant_visc"))

    channels = Channels(
        _read_channel_map(path, options.count("grid_rows"), options.count("grid_cols")),
        made_of("coolant"),
        options.number("pumping_pressure", zero_ok=True),
        options.number("pump_internal_res", zero_ok=True),
        options.kelvin("inlet_temperature"),
        options.number("htc"),
    )
    with blamed(path):
        cooled = channel_layer(channels, *chip_m, layer.thickness_m, made_of("wall"))
    return replace(cooled, dissipates=layer.dissipates, lateral=layer.lateral)


def _read_channel_map(path: Path, rows: int, cols: int) -> tuple[str, ...]:
    lines, cells = read_lines(path), []
    for row, line in enumerate(lines):
        codes = [_cell_code(text, line) for field in line.fields for text in field.split(",")]
        if len(codes) != cols:
            raise line.error(f"the row has {len(codes)} cells, but -grid_cols is {cols}")
        if 0 < row < len(lines) - 1 and set(codes[1:-1]) & set("23"):
            raise line.error("inlets and outlets must lie on the chip's edge")
        cells.append("".join(codes))
    if len(cells) != rows:
        raise InputError(f"the map has {len(cells)} rows, but -grid_rows is {rows}", path)
    return tuple(cells)


def _cell_code(text: str, line: Line) -> str:
    if is_number(text) and (code := _CELL_CODES.get(float(text))):
        return code
    raise line.error(f"{text[:40]!r} is not 0 or -1 (wall), 1 (fluid), 2 (inlet) or 3 (outlet)")
