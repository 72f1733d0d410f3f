"""CoMeT's stock stacks, generated from their dimensions.

Counts are (across, up) or (across, up, layers). Blocks are numbered row by row from the bottom
left: cores `C_n`, banks `B_n`, logic blocks `LC_n`; `X1` to `X3` are filler.
"""

from dataclasses import dataclass, replace
from typing import TypeAlias

from cosim.thermal.stack import (
    INTERFACE,
    Block,
    Grid,
    Layer,
    Material,
    Package,
    Plate,
    SecondaryPath,
    Stack,
    require_positive,
)

Counts: TypeAlias = tuple[int, ...]
Size: TypeAlias = tuple[float, float]

BANK_M = (1.707e-3, 1.707e-3)
DIE_THICKNESS_M = 50e-6
BOND_THICKNESS_M = 20e-6
INTERPOSER_THICKNESS_M = 50e-6
GRID = Grid(8, 8)
FILLER = Material(1 / 0.13, 2.875e6)
_SMALL_CORE_M = (2.876e-3, 2.876e-3)  # on chips of more than four cores


def cores_on_memory(
    cores: Counts = (2, 2),
    banks: Counts = (4, 4, 8),
    *,
    bank_m: Size = BANK_M,
    core_thickness_m: float = DIE_THICKNESS_M,
    bank_thickness_m: float = DIE_THICKNESS_M,
    bond_thickness_m: float = BOND_THICKNESS_M,
    grid: Grid = GRID,
) -> Stack:
    """3D: cores between the memory and the spreader, covering the same area as the banks."""
    memory = _Tiling(banks, bank_m)
    logic = _Tiling(cores, (memory.width_m / cores[0], memory.height_m / cores[1]))
    dies = memory.dies("B", bank_thickness_m) + logic.dies("C", core_thickness_m)
    return _packaged(_bonded(dies, memory.bond(bond_thickness_m))[:-1], grid)


def cores_beside_memory(
    cores: Counts = (2, 2),
    banks: Counts = (4, 4, 8),
    *,
    core_m: Size | None = None,
    bank_m: Size = BANK_M,
    gap_m: float | None = None,
    die_thickness_m: float = DIE_THICKNESS_M,
    bond_thickness_m: float = BOND_THICKNESS_M,
    interposer_thickness_m: float = INTERPOSER_THICKNESS_M,
    grid: Grid = GRID,
) -> Stack:
    """2.5D: one layer of cores on an interposer, beside a memory stack on its logic die."""
    few = cores[0] * cores[1] <= 4
    gap_m = (1.3e-3 if few else 3e-3) if gap_m is None else gap_m
    chip = _Tiling(cores[:2], core_m or ((3.415e-3, 3.415e-3) if few else _SMALL_CORE_M))
    memory = _Tiling(banks, bank_m, left_m=chip.width_m + gap_m)
    whole = _Tiling((1, 1), (memory.left_m + memory.width_m, max(chip.height_m, memory.height_m)))
    chip, memory = (
        replace(part, bottom_m=(whole.height_m - part.height_m) / 2) for part in (chip, memory)
    )

    def fillers(part: _Tiling, left_m: float, right_m: float) -> tuple[Block, ...]:
        """Below and above `part`, and a strip of the full height."""
        top_m = part.bottom_m + part.height_m
        places = {
            "X1": (part.left_m, 0.0, part.width_m, part.bottom_m),
            "X2": (part.left_m, top_m, part.width_m, whole.height_m - top_m),
            "X3": (left_m, 0.0, right_m - left_m, whole.height_m),
        }
        return tuple(
            _block(name, *place, FILLER) for name, place in places.items() if min(place[2:]) > 1e-9
        )

    shorter = min(memory, chip, key=lambda part: part.height_m)
    base = chip.blocks("C") + memory.blocks("LC") + fillers(shorter, chip.width_m, memory.left_m)
    dies = [
        Layer(whole.blocks("I"), interposer_thickness_m),
        Layer(base, die_thickness_m, dissipates=True),
        *(
            replace(die, blocks=die.blocks + fillers(memory, 0.0, memory.left_m))
            for die in memory.dies("B", die_thickness_m)
        ),
    ]
    return _packaged(_bonded(dies, whole.bond(bond_thickness_m)), grid)


def memory_on_logic(
    banks: Counts = (4, 4, 8),
    *,
    bank_m: Size = BANK_M,
    die_thickness_m: float = DIE_THICKNESS_M,
    bond_thickness_m: float = BOND_THICKNESS_M,
    grid: Grid = GRID,
) -> Stack:
    """The memory of 3Dmem: banks between a logic die and the spreader."""
    memory = _Tiling(banks, bank_m)
    dies = memory.dies("LC", die_thickness_m)[:1] + memory.dies("B", die_thickness_m)
    return _packaged(_bonded(dies, memory.bond(bond_thickness_m)), grid)


def flat_memory(
    banks: Counts = (4, 4),
    *,
    bank_m: Size = BANK_M,
    die_thickness_m: float = DIE_THICKNESS_M,
    bond_thickness_m: float = BOND_THICKNESS_M,
    grid: Grid = GRID,
) -> Stack:
    """The memory of DDR: banks under a sink that is only a foil."""
    memory = _Tiling(banks, bank_m)
    layers = _bonded(memory.dies("B", die_thickness_m), memory.bond(bond_thickness_m))
    return _packaged(layers, grid, sink_thickness_m=10e-6)


def core_die(
    cores: Counts = (2, 2),
    *,
    core_m: Size | None = None,
    die_thickness_m: float = DIE_THICKNESS_M,
    bond_thickness_m: float = BOND_THICKNESS_M,
    grid: Grid = GRID,
) -> Stack:
    """The processor of 3Dmem and DDR, in a package of its own."""
    few = cores[0] * cores[1] <= 4
    chip = _Tiling(cores, core_m or ((3.414e-3, 3.414e-3) if few else _SMALL_CORE_M))
    return _packaged(_bonded(chip.dies("C", die_thickness_m), chip.bond(bond_thickness_m)), grid)


@dataclass(frozen=True)
class _Tiling:
    """Equal blocks in rows and columns."""

    counts: Counts
    tile_m: Size
    left_m: float = 0.0
    bottom_m: float = 0.0

    def __post_init__(self) -> None:
        require_positive("layout", count=min(self.counts))

    @property
    def width_m(self) -> float:
        return self.counts[0] * self.tile_m[0]

    @property
    def height_m(self) -> float:
        return self.counts[1] * self.tile_m[1]

    def blocks(self, kind: str, level: int = 0) -> tuple[Block, ...]:
        (across, up), (width_m, height_m) = self.counts[:2], self.tile_m
        return tuple(
            _block(
                f"{kind}_{(level * up + y) * across + x}",
                self.left_m + x * width_m,
                self.bottom_m + y * height_m,
                width_m,
                height_m,
            )
            for y in range(up)
            for x in range(across)
        )

    def dies(self, kind: str, thickness_m: float) -> list[Layer]:
        levels = range(self.counts[2] if len(self.counts) > 2 else 1)
        return [Layer(self.blocks(kind, level), thickness_m, dissipates=True) for level in levels]

    def bond(self, thickness_m: float) -> Layer:
        return Layer(self.blocks("TB"), thickness_m, INTERFACE)


def _block(
    name: str, left: float, bottom: float, width: float, height: float, made: Material | None = None
) -> Block:
    return Block(name, _tidy(left), _tidy(bottom), _tidy(width), _tidy(height), made)


def _tidy(length_m: float) -> float:
    """Drop the noise of arithmetic, so that lengths equal those that a file would give."""
    return round(length_m, 12)


def _bonded(dies: list[Layer], bond: Layer) -> tuple[Layer, ...]:
    return tuple(layer for die in dies for layer in (die, bond))


def _packaged(layers: tuple[Layer, ...], grid: Grid, sink_thickness_m: float = 6.9e-3) -> Stack:
    chip_m = max(max(block.right_m, block.top_m) for block in layers[0].blocks)
    spreader = Plate(_tidy(chip_m + 0.02), 1e-3)
    sink = Plate(_tidy(chip_m + 0.04), sink_thickness_m)
    stock = SecondaryPath()
    secondary = SecondaryPath(
        replace(stock.substrate, side_m=spreader.side_m),
        replace(stock.solder, side_m=_tidy(chip_m + 0.001)),
        replace(stock.board, side_m=max(stock.board.side_m, _tidy(chip_m + 0.002))),
        convection_k_w=50.0,
        convection_j_k=40.0,
    )
    return Stack(layers, Package(spreader, sink), secondary, grid)
