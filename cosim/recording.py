"""One simulator run, indexed by time, with the simulator's known faults already corrected."""

from dataclasses import dataclass, field
from typing import Literal

from cosim.arrays import Bools, Floats, Ints
from cosim.platform import Platform


@dataclass(frozen=True)
class RecordedTask:
    """One program of the run. Its threads are numbered by their place in `cores`."""

    name: str
    arrival_s: float
    start_s: float
    exit_s: float
    cores: tuple[int, ...]  # reserved when it started, whether or not each got a thread


@dataclass(frozen=True, eq=False)
class Decisions:
    """What was in force during each interval of a run."""

    edges_s: Floats  # (intervals + 1,): from 0 to the end of the run, with no gaps
    frequency_ghz: Floats  # (intervals, cores)
    low_power: Bools  # (intervals, banks)
    task: Ints  # (intervals, cores): the task that holds the core, or -1
    thread: Ints  # (intervals, cores): which of that task's threads, or -1
    uncore_ghz: float


@dataclass(frozen=True, eq=False)
class Recording:
    """Arrays have a row per interval of `decisions.edges_s`, and a column per core unless stated.

    The CPI stack is kept as time. What its parts leave of an interval is waiting.
    """

    name: str
    tool: Literal["sniper", "hotsniper", "comet"]
    platform: Platform
    epoch_s: float
    tasks: tuple[RecordedTask, ...]
    decisions: Decisions
    instructions: Floats
    compute_s: Floats  # dispatch, dependencies, branches: what CoMeT counts as utilisation
    private_cache_s: Floats  # stalls on the core's own clock
    shared_cache_s: Floats  # stalls on the uncore clock
    dram_s: Floats
    core_dynamic_w: Floats | None  # (intervals, cores, parts), idle power too; NaN if unlogged
    bank_accesses: Floats | None  # (intervals, banks): in the interval in which they were made
    temperature_c: Floats | None  # (intervals, platform.blocks) at its end; NaN where unlogged
    start_k: tuple[Floats, ...] | None = None  # per stack, the node temperatures it began from
    # (intervals, platform.blocks): power as the simulator gave it to HotSpot, without and with
    # leakage, NaN where unlogged. Unlike `core_dynamic_w` and `bank_accesses`, it has McPAT's
    # wrong clock and the late bank counts in it, and so explains `temperature_c`.
    logged_dynamic_w: Floats | None = None
    logged_total_w: Floats | None = None
    # Sniper's own counters by "object.metric", times in seconds: the increase in each interval
    # where the run kept periodic snapshots, and over the whole run, (cores,), in any case.
    counters: dict[str, Floats] = field(default_factory=dict)
    totals: dict[str, Floats] = field(default_factory=dict)
    corrections: tuple[str, ...] = ()  # one phrase for each fault that was corrected
