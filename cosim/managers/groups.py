"""Which blocks and banks belong together, and how to pick among them."""

import numpy as np

from cosim.arrays import Bools, Floats, Ints
from cosim.jit import tight_kernel
from cosim.platform import Platform
from cosim.thermal.stack import TOUCHING_M


def in_line_with_cores(platform: Platform) -> Bools:
    """(cores, blocks): whether a block is part of a core, or lies straight above or below it."""
    places = np.array(
        [
            (number, block.left_m, block.bottom_m, block.right_m, block.top_m)
            for number, stack in enumerate(platform.stacks)
            for block in stack.sources
        ]
    )[platform.source_indices]
    parts = places[platform.core_span, None]
    shared_m = np.minimum(parts[..., 3:], places[:, 3:]) - np.maximum(
        parts[..., 1:3], places[:, 1:3]
    )
    overlaps = (shared_m > TOUCHING_M).all(axis=2) & (parts[..., 0] == places[:, 0])
    return np.asarray(overlaps.reshape(platform.cores.count, -1, len(places)).any(axis=1))


def cores_lie_on_memory(platform: Platform) -> bool:
    return bool(in_line_with_cores(platform)[:, platform.bank_span].any())


def core_groups(platform: Platform) -> Ints:
    """A row of block numbers per core. A block in line with no core is in every row."""
    in_line = in_line_with_cores(platform)
    members = in_line | ~in_line.any(axis=0)
    return np.array([np.resize(np.flatnonzero(row), members.sum(axis=1).max()) for row in members])


def bank_places(platform: Platform) -> tuple[Ints, Ints]:
    """Each bank's layer, counted from the board, and its column."""
    across, up, _ = platform.memory.grid
    return np.divmod(np.arange(platform.memory.banks), max(across * up, 1))


@tight_kernel
def hottest_c(temperature_c: Floats, blocks: Ints) -> float:
    peak_c = temperature_c[blocks[0]]
    for block in blocks:
        peak_c = max(peak_c, temperature_c[block])
    return float(peak_c)


@tight_kernel
def take_lowest(keys: Floats, weights: Floats, budget: float, order: Ints) -> int:
    """Move to the front of `order` the entries of lowest key whose weights fit the budget.

    Ties go to the lower number. Returns how many fit, in linear time, by quickselect.
    """
    low, high = 0, len(order)
    spent = 0.0  # doubles add singles exactly, so the result does not depend on `order`
    while low < high:
        middle = (low + high) // 2
        pivot, order[middle] = order[middle], order[high - 1]
        split, weight = low, spent + weights[pivot]
        for place in range(low, high - 1):
            entry = order[place]
            if keys[entry] < keys[pivot] or (keys[entry] == keys[pivot] and entry < pivot):
                order[place], order[split] = order[split], entry
                split, weight = split + 1, weight + weights[entry]
        order[high - 1], order[split] = order[split], pivot
        if weight <= budget:
            low, spent = split + 1, weight
        else:
            high = split
    return low
