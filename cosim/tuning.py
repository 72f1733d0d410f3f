"""Changes to a chip that leave its floorplan as it is: cooling, clocks and memory."""

import math
from dataclasses import dataclass, fields, replace
from typing import TypeVar

from cosim.errors import InputError
from cosim.platform import Clock, Platform, comet_clock
from cosim.thermal.stack import TOUCHING_M, Plate, Stack
from cosim.units import ZERO_C_K

Part = TypeVar("Part")

MAX_LEVELS = 1000

# By the unit that ends a key. They are wide, but catch a length given in another unit.
_RANGES = {
    "_mm": (0.01, 1000.0),
    "_um": (0.1, 10_000.0),
    "_c": (-150.0, 150.0),
    "_ghz": (0.001, 100.0),
    "": (1e-6, 1e6),
}


@dataclass(frozen=True, kw_only=True)
class Tuning:
    """None keeps the chip's own value. `memory_…` keys cool a memory in a package of its own."""

    ambient_c: float | None = None
    convection_k_w: float | None = None  # from the sink to the ambient
    convection_j_k: float | None = None
    sink_mm: float | None = None
    sink_thickness_mm: float | None = None
    spreader_mm: float | None = None
    spreader_thickness_mm: float | None = None
    board_convection_k_w: float | None = None
    memory_convection_k_w: float | None = None
    memory_sink_thickness_mm: float | None = None

    min_ghz: float | None = None
    max_ghz: float | None = None
    step_ghz: float | None = None

    channels: int | None = None  # each with a controller
    controller_gb_per_s: float | None = None
    latency_ns: float | None = None
    access_nj: float | None = None

    def __post_init__(self) -> None:
        for key in (field.name for field in fields(self)):
            low, high = next(span for unit, span in _RANGES.items() if key.endswith(unit))
            value = getattr(self, key)
            for number in value if isinstance(value, tuple) else (value,):
                if type(number) in (int, float) and not low <= number <= high:
                    raise InputError(f"{key} must lie between {low:g} and {high:g}, not {number}")

    def apply(self, platform: Platform) -> Platform:
        processor, *apart = platform.stacks
        for key in ("memory_convection_k_w", "memory_sink_thickness_mm"):
            if getattr(self, key) and not apart:
                raise InputError(f"{key} needs a memory in a package of its own (2d or off-chip)")
        memory_cooling = Tuning(
            ambient_c=self.ambient_c,
            convection_k_w=self.memory_convection_k_w,
            sink_thickness_mm=self.memory_sink_thickness_mm,
            board_convection_k_w=self.board_convection_k_w,
        )
        return replace(
            platform,
            stacks=(self._cooled(processor), *map(memory_cooling._cooled, apart)),
            cores=replace(platform.cores, clock=self._clock(platform)),
            memory=_changed(
                platform.memory,
                channels=self.channels,
                controllers=self.channels,
                controller_gb_per_s=self.controller_gb_per_s,
                latency_ns=self.latency_ns,
                access_nj=self.access_nj,
            ),
        )

    def _cooled(self, stack: Stack) -> Stack:
        spreader = _resized(stack.package.spreader, self.spreader_mm, self.spreader_thickness_mm)
        sink = _resized(stack.package.sink, self.sink_mm, self.sink_thickness_mm)
        for key, side_m, inner, inner_m in (
            ("spreader_mm", spreader.side_m, "chip", max(stack.width_m, stack.height_m)),
            ("sink_mm", sink.side_m, "spreader", spreader.side_m),
        ):
            if side_m < inner_m - TOUCHING_M:
                raise InputError(
                    f"{key} is {side_m * 1e3:g}, less than the {inner}'s {inner_m * 1e3:g} mm"
                )
        if self.board_convection_k_w and not stack.secondary:
            raise InputError("board_convection_k_w needs a chip whose model has a board")
        package = _changed(
            stack.package,
            spreader=spreader,
            sink=sink,
            convection_k_w=self.convection_k_w,
            convection_j_k=self.convection_j_k,
        )
        board = stack.secondary and _changed(
            stack.secondary, convection_k_w=self.board_convection_k_w
        )
        ambient_k = None if self.ambient_c is None else round(self.ambient_c + ZERO_C_K, 9)
        return _changed(stack, package=package, secondary=board, ambient_k=ambient_k)

    def _clock(self, platform: Platform) -> Clock:
        own = platform.cores.clock
        if not (self.min_ghz or self.max_ghz or self.step_ghz):
            return own
        rule_v = [0.6 + 0.8 * ghz / own.max_ghz for ghz in own.levels_ghz]
        if platform.cores.static_w or math.dist(rule_v, own.levels_v) > 1e-3:
            raise InputError(f"the power of {platform.name} is known only at its own frequencies")
        min_ghz, max_ghz = self.min_ghz or own.min_ghz, self.max_ghz or own.max_ghz
        step_ghz = self.step_ghz or 0.1
        steps = (max_ghz - min_ghz) / step_ghz
        if not 0 <= steps < MAX_LEVELS or not math.isclose(steps, round(steps), abs_tol=1e-6):
            raise InputError(
                f"step_ghz ({step_ghz:g}) must lead from min_ghz ({min_ghz:g}) to max_ghz"
                f" ({max_ghz:g}) in fewer than {MAX_LEVELS} whole steps"
            )
        return replace(comet_clock(min_ghz, max_ghz, step_ghz), switch_s=own.switch_s)


def metres(length: float, per_metre: float) -> float:
    """Without the noise of arithmetic, so that 1.707 mm equals 1.707e-3 m."""
    return round(length / per_metre, 12)


def _resized(plate: Plate, side_mm: float | None, thickness_mm: float | None) -> Plate:
    return _changed(
        plate,
        side_m=side_mm and metres(side_mm, 1e3),
        thickness_m=thickness_mm and metres(thickness_mm, 1e3),
    )


def _changed(part: Part, **values: object) -> Part:
    """`part` with the values that are not None."""
    given = {name: value for name, value in values.items() if value is not None}
    return replace(part, **given)  # type: ignore[type-var]
