"""A run's heat in a bounded number of frames, none of which hides a peak."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from cosim.arrays import Floats, Ints
from cosim_adapters.exchange.series import mark_repeats
from cosim_replay.timeline import Timeline

Reduction: TypeAlias = Callable[[Floats, Ints], Floats]

_VALUES_IN_MEMORY = 2**24


@dataclass(frozen=True, eq=False)
class Frames:
    """Each frame is a stretch of epochs. Columns are the blocks of all dies, in their order."""

    ends_ms: Floats
    temperature_c: Floats  # the highest of the stretch; NaN for a block without a temperature
    asleep: Floats  # the share of the stretch's epochs in low-power mode
    epochs_each: int

    @property
    def range_c(self) -> tuple[float, float]:
        return float(np.nanmin(self.temperature_c)), float(np.nanmax(self.temperature_c))


def frames_of(run: Timeline, most: int, epochs: slice = slice(None)) -> Frames:
    (all_ms,) = 1e3 * run.read(["time_s"])
    time_ms = all_ms[epochs]
    firsts = stretches(len(time_ms), most)
    blocks = mark_repeats([block.name.lower() for die in run.dies for block in die.blocks])

    def by_block(quantity: str, reduce: Reduction, blank: float) -> Floats:
        columns = {name.partition(".")[2].lower(): name for name in run.named(quantity)}
        known = [index for index, block in enumerate(blocks) if block in columns]
        names = [columns[blocks[index]] for index in known]
        values = np.full((len(blocks), len(firsts)), blank)
        values[known] = reduced(run, names, reduce, firsts, epochs, len(all_ms))
        return values.T

    return Frames(
        np.append(time_ms[firsts[1:] - 1], time_ms[-1]),
        by_block("temperature_c", highest, np.nan),
        by_block("low_power", mean, 0.0),
        epochs_each=-(-len(time_ms) // most),
    )


def stretches(epochs: int, most: int) -> Ints:
    """The first epoch of each of at most `most` stretches."""
    return np.arange(0, epochs, -(-epochs // most))


def reduced(
    run: Timeline, names: Sequence[str], reduce: Reduction, firsts: Ints, epochs: slice, length: int
) -> Floats:
    """(names, stretches), read a few columns at a time so that a long run fits in memory."""
    count = max(_VALUES_IN_MEMORY // length, 1)
    groups = (names[at : at + count] for at in range(0, len(names), count))
    parts = (reduce(run.read(group)[:, epochs], firsts) for group in groups)
    return np.concatenate([np.empty((0, len(firsts))), *parts])


def highest(rows: Floats, firsts: Ints) -> Floats:
    return np.asarray(np.fmax.reduceat(rows, firsts, axis=1))


def mean(rows: Floats, firsts: Ints) -> Floats:
    return np.asarray(np.add.reduceat(rows, firsts, axis=1) / np.diff(firsts, append=rows.shape[1]))
