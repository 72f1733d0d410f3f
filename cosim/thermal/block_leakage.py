"""Which block leaks how much: by HotSpot's law of area, or by CoMeT's three curves."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from cosim.arrays import Floats
from cosim.errors import InputError
from cosim.thermal.leakage import (
    BANK_LEAKAGE,
    CORE_LEAKAGE,
    LOGIC_LEAKAGE,
    Leakage,
    LeakageCurve,
    leakage_w_m2,
)
from cosim.thermal.rules import Rules
from cosim.thermal.stack import Block, Stack

Architecture: TypeAlias = Literal["3Dmem", "DDR", "Core", "3D", "2.5D"]

_CURVES = {"C": CORE_LEAKAGE, "B": BANK_LEAKAGE, "LC": LOGIC_LEAKAGE}
_KIND_AND_NUMBER = re.compile(r"(C|B|LC)_(\d+)", re.IGNORECASE)


def leakage_by_area(stack: Stack) -> Leakage:
    area_m2 = np.array([block.area_m2 for block in stack.sources])
    return lambda power_w, temperature_k: power_w + area_m2 * leakage_w_m2(temperature_k)


@dataclass(frozen=True)
class _Share:
    """One source's part: `factor` times `curve`, and its trace power unless that is cut."""

    curve: LeakageCurve = BANK_LEAKAGE
    factor: float = 0.0
    powered: bool = True


@dataclass(frozen=True)
class CometLeakage:
    """The settings of CoMeT's `-type`, `-l`, `-v` and `-bm`."""

    architecture: Architecture = "3Dmem"
    enabled: Sequence[bool] = ()  # by position in a layer
    core_factors: Sequence[float] = ()
    bank_factors: Sequence[float] | None = None

    def law(self, stack: Stack, rules: Rules, *, steady: bool = False) -> Leakage:
        by_position = rules.leakage_by_position
        shares = list(self._by_position(stack, steady) if by_position else self._by_kind(stack))
        powered = np.array([share.powered for share in shares])
        factor = np.array([share.factor for share in shares])
        members = {c: np.flatnonzero([s.curve is c for s in shares]) for c in _CURVES.values()}

        def applied_w(power_w: Floats, temperature_k: Floats) -> Floats:
            total_w: Floats = powered * power_w
            for curve, sources in members.items():
                total_w[sources] += factor[sources] * curve(temperature_k[sources].clip(0))
            return total_w

        return applied_w

    def _by_kind(self, stack: Stack) -> Iterator[_Share]:
        """Names tell cores, banks and logic apart. Parts of a core share its leakage by area."""
        cores_only = self.architecture == "Core"
        for layer in (layer for layer in stack.layers if layer.dissipates):
            units = [_unit(block) for block in layer.blocks]
            if cores_only:
                units = [unit or ("C", position) for position, unit in enumerate(units)]
            area_m2: dict[object, float] = defaultdict(float)
            position: dict[tuple[str, int], int] = {}
            for unit, block in zip(units, layer.blocks, strict=True):
                area_m2[unit] += block.area_m2
                if unit and unit not in position:
                    position[unit] = sum(kind == unit[0] for kind, _ in position)
            for unit, block in zip(units, layer.blocks, strict=True):
                if not unit:
                    yield _Share()
                    continue
                (kind, number), factor = unit, block.area_m2 / area_m2[unit]
                if kind == "C":
                    factor *= _item(self.core_factors, number, 1.0)
                if kind == "B":
                    factor *= self._bank_factor(block)
                if kind != "C" or cores_only:
                    factor *= _item(self.enabled, position[unit], True)
                yield _Share(_CURVES[kind], factor)

    def _by_position(self, stack: Stack, steady: bool) -> Iterator[_Share]:
        for index, layer in enumerate(stack.all_layers):
            for j, block in enumerate(layer.blocks if layer.dissipates else ()):
                curve, flag = self._role(index, j)
                if curve is None:
                    yield _Share(powered=not steady)
                elif flag is not None and not _item(self.enabled, flag, False):
                    yield _Share(powered=False)
                elif curve is CORE_LEAKAGE:
                    yield _Share(curve, _item(self.core_factors, j, float(j < 4)))
                else:
                    yield _Share(curve, self._bank_factor(block))

    def _role(self, layer: int, j: int) -> tuple[LeakageCurve | None, int | None]:
        """CoMeT's curve for block `j` of a layer, and which flag enables it, if any does."""
        match self.architecture, layer:
            case "Core", _:
                return CORE_LEAKAGE, j
            case "3Dmem" | "DDR", 3:
                return LOGIC_LEAKAGE, j
            case "3D", 19:
                return CORE_LEAKAGE, None
            case "2.5D", 5 if j < 4:
                return CORE_LEAKAGE, None
            case "2.5D", 5:
                return None if 20 <= j <= 22 else LOGIC_LEAKAGE, j - 4
            case "2.5D", _ if 16 <= j <= 19:
                return None, None
        return BANK_LEAKAGE, j

    def _bank_factor(self, block: Block) -> float:
        unit = _unit(block)
        if self.bank_factors is None or not unit or unit[0] != "B":
            return 1.0
        if unit[1] >= len(self.bank_factors):
            raise InputError(
                f"there are {len(self.bank_factors)} bank modes; none for {block.name}"
            )
        return self.bank_factors[unit[1]]


def _unit(block: Block) -> tuple[str, int] | None:
    found = _KIND_AND_NUMBER.match(block.name)
    return (found[1].upper(), int(found[2])) if found else None


def _item(values: Sequence[float], index: int, default: float) -> float:
    return values[index] if index < len(values) else default
