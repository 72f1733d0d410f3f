"""A chip in a few numbers, and the platform that they describe."""

from dataclasses import dataclass, replace
from math import isqrt, prod
from typing import TypeAlias

from cosim.errors import InputError, unknown_name
from cosim.platform import Platform
from cosim.platforms import MemoryKind, comet_platform
from cosim.thermal import layouts
from cosim.thermal.layouts import Size
from cosim.thermal.stack import TOUCHING_M, Block, Grid, Layer, Stack
from cosim.tuning import Tuning, metres

Counts: TypeAlias = tuple[int, int, int]  # across, up, layers

MAX_BLOCKS = 4096  # that draw power
MAX_LAYERS = 64  # of cores, and of banks
MAX_GRID_SIDE = 128

KINDS: dict[str, MemoryKind] = {
    "3d": "3D",
    "2.5d": "2.5D",
    "off-chip": "3Dmem",
    "2d": "DDR",
    "3dmem": "3Dmem",
    "ddr": "DDR",
}


@dataclass(frozen=True, kw_only=True)
class Design(Tuning):
    """The defaults give `3d-4core`. `docs/chips.md` says what None stands for.

    Counts are (all,), (across, up) or (across, up, layers); sizes are (side,) or (width, height).
    """

    name: str | None = None
    kind: str = "3d"

    cores: tuple[int, ...] = (2, 2)
    core_layers: int | None = None
    core_mm: tuple[float, ...] | None = None
    subcore: tuple[Block, ...] | None = None  # the floorplan of one core

    banks: tuple[int, ...] = (4, 4)
    layers: int | None = None  # of banks
    bank_mm: tuple[float, ...] | None = None

    core_thickness_um: float = 50.0
    bank_thickness_um: float = 50.0
    bond_thickness_um: float = 20.0
    interposer_thickness_um: float | None = None  # 2.5d
    gap_mm: float | None = None  # 2.5d: between cores and memory
    spreader_bond: bool | None = None  # 3d: a bond between the cores and the spreader
    grid: tuple[int, ...] | None = None  # thermal cells across and up

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.kind.lower() not in KINDS:
            raise InputError(unknown_name("kind", self.kind, KINDS))
        for key, most in (("cores", 3), ("banks", 3), ("core_mm", 2), ("bank_mm", 2), ("grid", 2)):
            if (numbers := getattr(self, key)) is not None and not 1 <= len(numbers) <= most:
                raise InputError(f"{key} takes 1 to {most} numbers, not {len(numbers)}")
        only = {"interposer_thickness_um": "2.5D", "gap_mm": "2.5D", "spreader_bond": "3D"}
        for key, kind in only.items():
            if getattr(self, key) is not None and self.memory_kind != kind:
                raise InputError(f"{key} applies only to kind {kind.lower()}")
        self._check_layers()
        self._check_limits()

    def _check_layers(self) -> None:
        if self.memory_kind == "DDR" and self.bank_counts[2] > 1:
            raise InputError("layers of banks need kind off-chip, 2.5d or 3d; 2d has one")
        if self.memory_kind == "2.5D" and self.core_counts[2] > 1:
            raise InputError("core_layers must be 1 in 2.5d, where cores lie on the interposer")
        if self.memory_kind == "2.5D" and self.core_thickness_um != self.bank_thickness_um:
            raise InputError(
                "core_thickness_um must equal bank_thickness_um in 2.5d, where the cores and the"
                " memory's logic die form one layer"
            )

    def _check_limits(self) -> None:
        blocks = prod(self.core_counts) * len(self.subcore or [None]) + prod(self.bank_counts)
        for key, count, limit in (
            ("cores and banks make {:,} blocks", blocks, MAX_BLOCKS),
            ("layers is {:,}", self.bank_counts[2], MAX_LAYERS),
            ("core_layers is {:,}", self.core_counts[2], MAX_LAYERS),
            ("grid has {:,} cells a side", max(self.grid or [1]), MAX_GRID_SIDE),
        ):
            if count > limit:
                raise InputError(f"{key.format(count)}, past the limit of {limit:,}")

    @property
    def memory_kind(self) -> MemoryKind:
        return KINDS[self.kind.lower()]

    @property
    def core_counts(self) -> Counts:
        return _arranged("cores", self.cores, "core_layers", self.core_layers, 1)

    @property
    def bank_counts(self) -> Counts:
        usual_layers = 1 if self.memory_kind == "DDR" else 8
        return _arranged("banks", self.banks, "layers", self.layers, usual_layers)

    def build(self) -> Platform:
        platform = comet_platform(
            self.memory_kind, self.core_counts, self.bank_counts, self._stacks()
        )
        if self.subcore:
            platform = _with_subcores(platform, self.subcore)
        return self.apply(replace(platform, name=self.name or platform.name))

    def _stacks(self) -> tuple[Stack, ...]:
        cores, banks, grid = self.core_counts, self.bank_counts, self._grid()
        core_m, bank_m = self._core_m(), _size_m(self.bank_mm)
        core_die_m, bank_die_m, bond_m = (
            metres(thickness_um, 1e6)
            for thickness_um in (
                self.core_thickness_um,
                self.bank_thickness_um,
                self.bond_thickness_um,
            )
        )
        if self.memory_kind == "3D":
            stack = layouts.cores_on_memory(
                cores,
                banks,
                bank_m=_banks_under_cores(cores, core_m, banks, bank_m),
                core_thickness_m=core_die_m,
                bank_thickness_m=bank_die_m,
                bond_thickness_m=bond_m,
                grid=grid,
            )
            bond = stack.layers[1:2] if self.spreader_bond else ()
            return (replace(stack, layers=stack.layers + bond),)
        bank_m = bank_m or layouts.BANK_M
        if self.memory_kind == "2.5D":
            stack = layouts.cores_beside_memory(
                cores,
                banks,
                core_m=core_m,
                bank_m=bank_m,
                gap_m=self.gap_mm and metres(self.gap_mm, 1e3),
                die_thickness_m=bank_die_m,
                bond_thickness_m=bond_m,
                interposer_thickness_m=metres(self.interposer_thickness_um or 50.0, 1e6),
                grid=grid,
            )
            return (stack,)
        memory = layouts.flat_memory if self.memory_kind == "DDR" else layouts.memory_on_logic
        return (
            layouts.core_die(
                cores, core_m=core_m, die_thickness_m=core_die_m, bond_thickness_m=bond_m, grid=grid
            ),
            memory(
                banks, bank_m=bank_m, die_thickness_m=bank_die_m, bond_thickness_m=bond_m, grid=grid
            ),
        )

    def _core_m(self) -> Size | None:
        given_m = _size_m(self.core_mm)
        if not self.subcore:
            return given_m
        drawn_m = max(b.right_m for b in self.subcore), max(b.top_m for b in self.subcore)
        if given_m and not _same(given_m, drawn_m):
            raise InputError(f"core_mm is {_mm(given_m)}, but the subcore is {_mm(drawn_m)}")
        return drawn_m

    def _grid(self) -> Grid:
        """Enough cells to tell the blocks apart, rounded up to the power of 2 that CoMeT needs."""
        if self.grid:
            return Grid(rows=self.grid[-1], cols=self.grid[0])
        counts = (*self.core_counts[:2], *self.bank_counts[:2])
        # One cell for each core or bank will do where their edges fall on the cells' edges.
        aligned = self.memory_kind != "2.5D" and all(count.bit_count() == 1 for count in counts)
        for_parts = 8 * max(self.core_counts[:2]) if self.subcore else 0
        needed = max(8, max(counts) * (1 if aligned else 2), for_parts)
        side = min(2 ** (needed - 1).bit_length(), 64)
        return Grid(side, side)


def _arranged(
    key: str, counts: tuple[int, ...], layers_key: str, layers: int | None, usual_layers: int
) -> Counts:
    """A bare number is the total, laid out as near to a square as it divides."""
    if len(counts) == 3:
        return counts[0], counts[1], layers or counts[2]
    layers = layers or usual_layers
    if len(counts) == 2:
        return counts[0], counts[1], layers
    each, rest = divmod(counts[0], layers)
    if rest:
        raise InputError(f"{key} = {counts[0]} does not divide among {layers_key} = {layers}")
    up = next(rows for rows in range(isqrt(each), 0, -1) if each % rows == 0)
    return each // up, up, layers


def _banks_under_cores(
    cores: Counts, core_m: Size | None, banks: Counts, bank_m: Size | None
) -> Size:
    """The size of a bank in a 3D stack, where cores and banks cover the same area."""

    def covering(size_m: Size) -> Size:
        return size_m[0] * cores[0] / banks[0], size_m[1] * cores[1] / banks[1]

    if core_m and bank_m and not _same(covering(core_m), bank_m):
        raise InputError(
            f"bank_mm is {_mm(bank_m)}, but must be {_mm(covering(core_m))} to cover the cores;"
            " give only one of the two sizes"
        )
    if given_m := bank_m or (core_m and covering(core_m)):
        return given_m
    # A core draws the same at any size, so none is made smaller than those of `3d-16core`.
    width_m, height_m = map(max, layouts.BANK_M, covering(layouts.BANK_M))
    return width_m, height_m


def _with_subcores(platform: Platform, parts: tuple[Block, ...]) -> Platform:
    """`C_3` becomes `C_3_FPU` and so on. Parts share a core's idle power by area."""
    cores = [name for (name,) in platform.cores.blocks]

    def divided(block: Block) -> list[Block]:
        if block.name not in cores:
            return [block]
        return [
            replace(
                part,
                name=f"{block.name}_{part.name}",
                left_m=metres(block.left_m + part.left_m, 1),
                bottom_m=metres(block.bottom_m + part.bottom_m, 1),
            )
            for part in parts
        ]

    def redrawn(layer: Layer) -> Layer:
        return replace(layer, blocks=tuple(part for b in layer.blocks for part in divided(b)))

    processor, *apart = platform.stacks
    idle_w_m2 = platform.cores.idle_w[0] / sum(part.area_m2 for part in parts)
    return replace(
        platform,
        stacks=(replace(processor, layers=tuple(map(redrawn, processor.layers))), *apart),
        cores=replace(
            platform.cores,
            blocks=tuple(tuple(f"{core}_{part.name}" for part in parts) for core in cores),
            idle_w=tuple(idle_w_m2 * part.area_m2 for part in parts),
        ),
    )


def _size_m(size_mm: tuple[float, ...] | None) -> Size | None:
    return (metres(size_mm[0], 1e3), metres(size_mm[-1], 1e3)) if size_mm else None


def _same(one_m: Size, other_m: Size) -> bool:
    return all(abs(one - other) < TOUCHING_M for one, other in zip(one_m, other_m, strict=True))


def _mm(size_m: Size) -> str:
    return f"{size_m[0] * 1e3:g}x{size_m[1] * 1e3:g} mm"


# The named platforms that have a description, so that any key of theirs can be changed.
STOCK_DESIGNS = {
    design.name: design
    for design in (
        Design(name="3d-4core"),
        Design(name="3d-16core", cores=(4, 4)),
        Design(name="2.5d", kind="2.5d"),
        Design(name="3dmem", kind="off-chip"),
        Design(name="ddr", kind="2d"),
    )
}
