"""The epochs of one run, gathered in chunks so that memory does not grow with its length."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cosim.arrays import Bools, Floats, Records
from cosim.epoch.state import POWER_KINDS, State
from cosim.jit import bind, tight_kernel
from cosim.platform import Platform

_CHUNK_VALUES = 2**21  # per quantity: 16,000 epochs of 132 blocks
_TRANSPOSED_ROWS = 256  # at a time, which keeps the work in the processor's cache


class Chunk(NamedTuple):
    """Arrays with a row per epoch."""

    runs: Records
    cores: Records
    low_power: Bools
    dynamic_w: Floats
    power_w: Floats
    temperature_c: Floats

    def columns(self, platform: Platform) -> dict[str, NDArray[Any]]:
        """The table that users see; `docs/results.md` describes it."""
        runs, temperature_c = self.runs, _transposed(self.temperature_c)
        columns = {"time_s": runs["time_s"], "peak_c": runs["peak_c"]}
        columns["hottest_core_c"] = temperature_c[platform.core_span].max(axis=0)
        if platform.memory.banks:
            columns["hottest_bank_c"] = temperature_c[platform.bank_span].max(axis=0)
        columns["total_power_w"] = runs["power_w"]
        for kind, power_w in zip(POWER_KINDS, runs["power_split_w"].T, strict=True):
            columns[f"{kind}_w"] = power_w
        columns["sleeping_banks"] = runs["sleeping_banks"]
        columns["uncore_ghz"] = runs["uncore_ghz"]
        per_core = ["frequency_ghz", "instructions", "utilisation", "task"]
        for field in per_core + ["cache_ways"] * bool(platform.uncore.cache_ways):
            for core, values in enumerate(self.cores[field].T):
                columns[f"{field}.{core}"] = values
        for quantity, names, values in (
            ("temperature_c", platform.blocks, temperature_c),
            ("power_w", platform.blocks, _transposed(self.power_w)),
            ("low_power", platform.memory.blocks, _transposed(self.low_power)),
        ):
            columns.update(zip((f"{quantity}.{name}" for name in names), values, strict=True))
        return {name: np.ascontiguousarray(values) for name, values in columns.items()}


def _transposed(rows: NDArray[Any]) -> NDArray[Any]:
    columns = np.empty(rows.shape[::-1], rows.dtype)
    for first in range(0, len(rows), _TRANSPOSED_ROWS):
        band = slice(first, first + _TRANSPOSED_ROWS)
        columns[:, band] = rows[band].T
    return columns


class History:
    """Call `note()` after each epoch of a batch of one; it returns whether the chunk is full."""

    def __init__(self, state: State) -> None:
        rows = max(_CHUNK_VALUES // state.power_w.shape[1], 1)
        latest = Chunk(*(getattr(state, name) for name in Chunk._fields))
        self._chunk = Chunk(*(np.empty((rows, *row.shape[1:]), row.dtype) for row in latest))
        self._count = np.zeros(1, np.int64)
        self.note = bind(_note, latest, self._chunk, self._count)

    def take(self) -> Chunk:
        """The epochs noted since the last call, valid until the next `note()`."""
        count, self._count[0] = self._count[0], 0
        return Chunk._make(array[:count] for array in self._chunk)


@tight_kernel
def _note(latest: Chunk, chunk: Chunk, count: NDArray[np.int64]) -> bool:
    row = count[0]
    chunk.runs[row] = latest.runs[0]
    for core in range(latest.cores.shape[1]):
        chunk.cores[row, core] = latest.cores[0, core]
    for bank in range(latest.low_power.shape[1]):
        chunk.low_power[row, bank] = latest.low_power[0, bank]
    for block in range(latest.power_w.shape[1]):
        chunk.dynamic_w[row, block] = latest.dynamic_w[0, block]
        chunk.power_w[row, block] = latest.power_w[0, block]
        chunk.temperature_c[row, block] = latest.temperature_c[0, block]
    count[0] += 1
    return bool(count[0] == len(chunk.runs))
