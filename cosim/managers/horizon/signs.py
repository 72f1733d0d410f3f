"""The fields of an observation that `horizon` reads. Each that a kernel is given costs time."""

from typing import NamedTuple

from cosim.arrays import Bools, Floats, Ints


class Signs(NamedTuple):
    """Read in every epoch."""

    epoch: Ints
    limit_c: Floats
    task: Ints
    thread: Ints
    busy_s: Floats
    dram_stall_s: Floats
    power_w: Floats
    temperature_c: Floats


class Counters(NamedTuple):
    """Read for a plan."""

    epoch: Ints
    next_task: Ints
    waiting_tasks: Ints
    task: Ints
    thread: Ints
    frequency_ghz: Floats
    instructions: Floats
    busy_s: Floats
    dram_stall_s: Floats
    dram_accesses: Floats
    low_power: Bools
    bank_accesses: Floats
    power_w: Floats
