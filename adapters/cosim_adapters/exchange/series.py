"""Named columns of numbers, a row per interval: the common form of all traces."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from cosim.arrays import Floats
from cosim.errors import InputError
from cosim_adapters.hotspot.text import MOST

Quantity: TypeAlias = Literal["power", "temperature", "other"]

_REPEAT_MARK = re.compile(r"#\d+$")


@dataclass(frozen=True, eq=False)
class Series:
    names: tuple[str, ...]
    values: Floats  # (rows, names): power in W, temperature in °C, anything else as it was written
    quantity: Quantity | None = None  # None where the file does not say
    time_s: Floats | None = None  # the end of each row's interval

    def select(self, columns: Sequence[int]) -> "Series":
        names = tuple(self.names[column] for column in columns)
        return replace(self, names=names, values=self.values[:, columns])


def shifted(values: Floats, offset: float) -> Floats:
    """Between kelvin and Celsius, without the noise of binary arithmetic."""
    if not np.abs(values).max(initial=0) <= MOST:
        raise InputError(f"a temperature is missing, or past {MOST:g}")
    return np.round(values + offset, 10)


def mark_repeats(names: Sequence[str]) -> list[str]:
    """A table needs distinct names, and a 2.5D stack has an `X1` in every layer: `X1#2`."""
    seen: Counter[str] = Counter()
    marked = []
    for name in names:
        seen[name] += 1
        marked.append(name if seen[name] == 1 else f"{name}#{seen[name]}")
    return marked


def unmark_repeats(names: Sequence[str]) -> tuple[str, ...]:
    bare = [_REPEAT_MARK.sub("", name) for name in names]
    return tuple(bare if mark_repeats(bare) == list(names) else names)
