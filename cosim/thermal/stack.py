"""A complete thermal description of a chip in its package. Defaults are HotSpot's."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypeAlias, get_args

from cosim.errors import InputError, unknown_name
from cosim.thermal.convection import Cooler, natural_k_w

MapMode: TypeAlias = Literal["center", "avg", "min", "max"]

MAX_GRID_SIDE = 1024
MAX_CELLS = 2**23  # over all layers
MAX_BLOCK_MODEL_BLOCKS = 4096
TOUCHING_M = 1e-6  # edges closer than this coincide


def require_positive(owner: str, **quantities: float) -> None:
    for name, value in quantities.items():
        if not 0 < value < math.inf:
            raise InputError(f"{owner}: {name} must be positive and finite, not {value:g}")


@dataclass(frozen=True)
class Material:
    conductivity_w_mk: float
    heat_capacity_j_m3k: float
    viscosity_pa_s: float | None = None  # fluids only

    def __post_init__(self) -> None:
        require_positive(
            "material", conductivity=self.conductivity_w_mk, capacity=self.heat_capacity_j_m3k
        )
        if self.viscosity_pa_s is not None:
            require_positive("material", viscosity=self.viscosity_pa_s)


SILICON = Material(100.0, 1.75e6)
INTERFACE = Material(4.0, 4e6)
COPPER = Material(400.0, 3.55e6)
UNDERFILL = Material(1.25, 1.65e6)
WATER = Material(1 / 1.647717911, 4172638.0, 8.89e-4)


@dataclass(frozen=True)
class Block:
    """A rectangle of a floorplan. Without a material of its own it has its layer's."""

    name: str
    left_m: float
    bottom_m: float
    width_m: float
    height_m: float
    material: Material | None = None

    def __post_init__(self) -> None:
        require_positive(f"block {self.name}", width=self.width_m, height=self.height_m)
        if not math.isfinite(self.left_m + self.bottom_m):
            raise InputError(f"block {self.name}: its position must be finite")

    @property
    def right_m(self) -> float:
        return self.left_m + self.width_m

    @property
    def top_m(self) -> float:
        return self.bottom_m + self.height_m

    @property
    def area_m2(self) -> float:
        return self.width_m * self.height_m


@dataclass(frozen=True)
class Channels:
    """Coolant pumped through a layer.

    `cells` has a string per grid row, top first, and in it a character per cell:
    0 wall, 1 fluid, 2 inlet, 3 outlet.
    """

    cells: tuple[str, ...]
    coolant: Material = WATER
    pump_pressure_pa: float = 5000.0
    pump_resistance_pa_s_m3: float = 0.0
    inlet_k: float = 300.0
    film_w_m2k: float = 27132.0


@dataclass(frozen=True)
class Layer:
    """A sheet of the chip. `prefix` starts its nodes' names, and defaults to `layer_<index>_`."""

    blocks: tuple[Block, ...]
    thickness_m: float
    material: Material = SILICON
    dissipates: bool = False
    lateral: bool = True
    prefix: str | None = None
    channels: Channels | None = None

    def __post_init__(self) -> None:
        require_positive("layer", thickness=self.thickness_m)
        if not self.blocks:
            raise InputError("a layer needs at least one block")


@dataclass(frozen=True)
class Plate:
    """A square part of the package, centred on the chip."""

    side_m: float
    thickness_m: float
    material: Material = COPPER

    def __post_init__(self) -> None:
        require_positive("plate", side=self.side_m, thickness=self.thickness_m)


@dataclass(frozen=True)
class Package:
    """The main path of heat: spreader, sink, then convection.

    A sink in `still_air` starts from `convection_k_w`, which then follows its temperature.
    """

    spreader: Plate = Plate(0.03, 1e-3)
    sink: Plate = Plate(0.06, 6.9e-3)
    convection_k_w: float = 0.1
    convection_j_k: float = 140.4
    still_air: Cooler | None = None

    def __post_init__(self) -> None:
        require_positive("package", r_convec=self.convection_k_w)


@dataclass(frozen=True)
class SecondaryPath:
    """The path away from the sink: substrate, solder, board, then convection."""

    substrate: Plate = Plate(0.021, 1e-3, Material(2.0, 1.6e6))
    solder: Plate = Plate(0.021, 9.4e-4, Material(1 / 0.06, 2.1e6))
    board: Plate = Plate(0.1, 2e-3, Material(1 / 0.333, 1.32e6))
    convection_k_w: float = 1.0
    convection_j_k: float = 140.4

    def __post_init__(self) -> None:
        require_positive("secondary path", r_convec_sec=self.convection_k_w)


@dataclass(frozen=True)
class Grid:
    """The cells of every layer, and how a block's temperature is read from its cells."""

    rows: int = 64
    cols: int = 64
    map_mode: MapMode = "center"

    def __post_init__(self) -> None:
        if not (0 < self.rows <= MAX_GRID_SIDE and 0 < self.cols <= MAX_GRID_SIDE):
            raise InputError(
                f"a grid of {self.rows}x{self.cols} is outside the limit of "
                f"1 to {MAX_GRID_SIDE} cells a side"
            )
        if self.map_mode not in get_args(MapMode):
            raise InputError(unknown_name("grid_map_mode", self.map_mode, get_args(MapMode)))


@dataclass(frozen=True)
class Stack:
    """Layers, listed towards the sink, in a package.

    The chip spans from the origin to the farthest block edge of any layer. Without a `grid`
    there is one node per block, and all layers share one floorplan. Blocks' own materials count
    only if `detailed`. What no block covers is `gap_material`, or else its layer's material.
    `capacity_factor` is HotSpot's fitted factor on every heat capacity.
    """

    layers: tuple[Layer, ...]
    package: Package = Package()
    secondary: SecondaryPath | None = None
    grid: Grid | None = Grid()
    ambient_k: float = 318.15
    detailed: bool = True
    gap_material: Material | None = None
    capacity_factor: float = 0.333

    def __post_init__(self) -> None:
        require_positive("stack", ambient=self.ambient_k, capacity_factor=self.capacity_factor)
        if not self.sources:
            raise InputError("no layer of the stack dissipates power")
        self._check_model()
        self._check_fit()

    def _check_model(self) -> None:
        if self.grid:
            if (cells := len(self.all_layers) * self.grid.rows * self.grid.cols) > MAX_CELLS:
                raise InputError(
                    f"a grid of {self.grid.rows}x{self.grid.cols} in {len(self.all_layers)} layers "
                    f"has {cells:,} cells, past the limit of {MAX_CELLS:,}"
                )
        elif self.secondary:
            raise InputError("the secondary path needs the grid model (-model_type grid)")
        elif any(layer.blocks != self.layers[0].blocks or layer.channels for layer in self.layers):
            raise InputError("layers that differ in floorplan need the grid model")
        elif len(self.layers[0].blocks) > MAX_BLOCK_MODEL_BLOCKS:
            raise InputError(
                f"the block model's limit is {MAX_BLOCK_MODEL_BLOCKS} blocks; use the grid model"
            )

    def _check_fit(self) -> None:
        if any(min(b.left_m, b.bottom_m) < -TOUCHING_M for x in self.layers for b in x.blocks):
            raise InputError("blocks cannot lie left of or below the origin")
        chip_m = max(self.width_m, self.height_m)
        nested = [
            ("chip", chip_m, "s_spreader", self.package.spreader.side_m),
            ("spreader", self.package.spreader.side_m, "s_sink", self.package.sink.side_m),
        ]
        if path := self.secondary:
            nested += [
                ("chip", chip_m, "s_sub", path.substrate.side_m),
                ("chip", chip_m, "s_solder", path.solder.side_m),
                ("solder", path.solder.side_m, "s_pcb", path.board.side_m),
            ]
        for inner, inner_m, outer, outer_m in nested:
            if inner_m > outer_m + TOUCHING_M:
                raise InputError(
                    f"the {inner} ({inner_m:g} m) is larger than {outer} ({outer_m:g} m); "
                    "sizes are in metres"
                )

    def with_sink_at(self, sink_k: float) -> "Stack":
        """This stack, with the resistance that still air has at that temperature of the sink."""
        package = self.package
        if not package.still_air:
            return self
        resistance_k_w = natural_k_w(package.still_air, package.sink.side_m, sink_k, self.ambient_k)
        return replace(self, package=replace(package, convection_k_w=resistance_k_w))

    @cached_property
    def width_m(self) -> float:
        return _extent([max(block.right_m for block in layer.blocks) for layer in self.layers])

    @cached_property
    def height_m(self) -> float:
        return _extent([max(block.top_m for block in layer.blocks) for layer in self.layers])

    @cached_property
    def sources(self) -> tuple[Block, ...]:
        """The blocks that dissipate, in the order of a power trace."""
        return tuple(block for layer in self.layers if layer.dissipates for block in layer.blocks)

    @cached_property
    def all_layers(self) -> tuple[Layer, ...]:
        """The chip's layers and the package's, from the board to the sink."""

        def under_chip(plate: Plate, prefix: str, neighbour: Layer) -> Layer:
            return Layer(neighbour.blocks, plate.thickness_m, plate.material, prefix=prefix)

        first, last = self.layers[0], self.layers[-1]
        below: tuple[Layer, ...] = ()
        if path := self.secondary:
            below = (
                under_chip(path.board, "pcb_", first),
                under_chip(path.solder, "solder_", first),
                under_chip(path.substrate, "sub_", first),
            )
        spreader = under_chip(self.package.spreader, "hsp_", last)
        return (*below, *self.layers, spreader, under_chip(self.package.sink, "hsink_", last))

    @property
    def rim_nodes(self) -> int:
        """How many nodes stand for the parts of the package that overhang the chip."""
        return 28 if self.secondary else 12

    @cached_property
    def node_names(self) -> tuple[str, ...]:
        """Every block of every layer, then the rim, named as in HotSpot's init files."""
        blocks = (
            (f"layer_{index}_" if layer.prefix is None else layer.prefix) + block.name
            for index, layer in enumerate(self.all_layers)
            for block in layer.blocks
        )
        return (*blocks, *(f"inode_{index}" for index in range(self.rim_nodes)))

    @cached_property
    def source_nodes(self) -> tuple[int, ...]:
        """Where each source stands in `node_names`."""
        hot = (layer.dissipates for layer in self.all_layers for _ in layer.blocks)
        return tuple(index for index, dissipates in enumerate(hot) if dissipates)


def _extent(layers_m: list[float]) -> float:
    """The largest size; among those that differ only by rounding, the first."""
    return next(size_m for size_m in layers_m if size_m >= max(layers_m) - TOUCHING_M)
