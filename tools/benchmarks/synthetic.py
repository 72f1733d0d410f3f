"""Power traces in which every block varies independently: the hardest case for a reduced model."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cosim.arrays import Floats
from cosim.thermal.stack import Stack
from cosim_adapters.hotspot.stacks import write_stack
from cosim_adapters.hotspot.traces import format_header, format_rows


def random_power_w(mean_w: Floats, rows: int) -> Floats:
    """In whole centiwatts, as a trace holds them."""
    return np.round(2 * mean_w * np.random.default_rng(0).random((rows, len(mean_w))), 2)


def stack_power_w(stack: Stack, rows: int) -> Floats:
    mean_w = [{"C": 3.0, "X": 0.0}.get(block.name[0], 0.15) for block in stack.sources]
    return random_power_w(np.array(mean_w), rows)


def write_trace(path: Path, names: Sequence[str], power_w: Floats) -> None:
    path.write_bytes(format_header(names) + format_rows(power_w))


def stack_flags(stack: Stack, power_w: Floats, folder: Path, step_s: float = 1e-3) -> list[str]:
    """Write HotSpot's inputs, and return the flags that name them."""
    flags = write_stack(stack, folder)
    write_trace(folder / "power.ptrace", [block.name for block in stack.sources], power_w)
    return [*flags, "-p", str(folder / "power.ptrace"), "-sampling_intvl", str(step_s)]
