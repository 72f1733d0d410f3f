"""Everything about a batch of runs that changes from epoch to epoch."""

from typing import NamedTuple

import numpy as np

from cosim.arrays import Bools, Floats, Ints, Records
from cosim.platform import Platform

# Why a run was stopped.
NO_FAULT, STARVED, RUNAWAY = range(3)
BAD_FREQUENCY, BAD_UNCORE, BAD_WAYS, BAD_RANK, BAD_MOVE, BAD_COST = range(3, 9)

# Who draws power: the columns of `power_split_w` and `energy_split_j`.
POWER_KINDS = (
    "core_dynamic",
    "core_leakage",
    "bank_dynamic",
    "bank_refresh",
    "bank_leakage",
    "other",
)
CORE_DYNAMIC, CORE_LEAKAGE, BANK_DYNAMIC, BANK_REFRESH, BANK_LEAKAGE, OTHER = range(6)

RUN = np.dtype(
    [
        ("limit_c", "f8"),
        ("epochs", "i8"),
        ("time_s", "f8"),  # the end of the last epoch, or of the run if that came first
        ("span_s", "f8"),  # how much of the last epoch the run lasted
        ("uncore_ghz", "f8"),
        ("uncore_level", "i8"),
        ("queue_s", "f8"),  # the wait at the memory controllers
        # The queue: tasks before `next_task` have started. A round is one pass over the tasks.
        ("task_count", "i8"),
        ("next_task", "i8"),
        ("running", "i8"),
        ("waiting", "i8"),
        ("rounds", "i8"),
        ("round_start_s", "f8"),
        ("last_exit_s", "f8"),
        # The last epoch.
        ("peak_c", "f8"),
        ("sensed_peak_c", "f8"),
        ("power_w", "f8"),
        ("power_split_w", "f8", len(POWER_KINDS)),
        ("sleeping_banks", "i8"),
        # The run so far.
        ("exits", "i8"),
        ("response_sum_s", "f8"),
        ("instructions", "f8"),
        ("energy_split_j", "f8", len(POWER_KINDS)),
        ("highest_c", "f8"),
        ("epochs_over_limit", "i8"),
        ("migrations", "i8"),
        ("fault", "i8"),
        ("ranked", "?"),  # whether the manager has ranked the cores
        ("ending", "?"),  # the last epoch is under way
        ("done", "?"),
    ],
    align=True,
)

CORE = np.dtype(
    [
        ("frequency_ghz", "f8"),
        ("level", "i8"),
        ("cache_ways", "i8"),
        ("task", "i8"),  # -1 if the core is free
        ("thread", "i8"),
        ("rank", "f8"),  # new tasks take the free cores of lowest rank, and none of infinite rank
        ("free_from_s", "f8"),
        ("stall_s", "f8"),  # still to be lost to a switch, a move or the manager's own work
        # Its thread's progress.
        ("position", "f8"),  # in slices
        ("accesses_per_s", "f8"),  # in the last step
        ("fills_per_s", "f8"),  # the same, smoothed: its claim on a shared cache
        ("exposure", "f8"),  # the multiple of the run's `queue_s` that it waits
        ("lane", "i8"),  # its first row in the library
        ("reach", "f8"),  # the position and the time left, in the step in hand
        ("left_s", "f8"),
        ("lateness", "f8"),  # the share of that step that it loses for each second of waiting
        # The last epoch.
        ("instructions", "f8"),
        ("compute_s", "f8"),
        ("busy_s", "f8"),  # computing or stalled, but not waiting for another thread
        ("dram_s", "f8"),
        ("dram_accesses", "f8"),
        ("uncore_accesses", "f8"),
        ("utilisation", "f8"),
        ("ipc", "f8"),
        ("power_w", "f8"),
        ("dynamic_w", "f8"),
        ("temperature_c", "f8"),
        ("active", "?"),  # it has a thread, even a blocked one
        ("moved", "?"),  # its thread has just arrived, with cold caches
    ],
    align=True,
)

TASK = np.dtype(
    [
        ("program", "i8"),
        ("threads", "i8"),
        ("repeats", "i8"),
        ("arrival_s", "f8"),
        ("start_s", "f8"),  # in the first round; NaN until then
        ("exit_s", "f8"),
        # Progress, while it runs.
        ("clock_s", "f8"),  # the time that it has been advanced to
        ("position", "f8"),  # of its last thread, in slices
        ("stride", "f8"),  # the slices that its last step covered
        ("wake_s", "f8"),  # what sleeping banks add to its mean miss
        ("used_s", "f8"),  # of the step in hand
        ("repeats_left", "i8"),  # 0 once it has exited
    ],
    align=True,
)


class State(NamedTuple):
    """Arrays with a leading axis of runs. Blocks are those of `Platform.blocks`."""

    runs: Records
    cores: Records  # (runs, cores)
    low_power: Bools  # (runs, banks)
    work_energy_j: Floats  # (runs, cores · parts): in the last epoch, at 1 V
    bank_accesses: Floats  # (runs, banks): in the last epoch
    late_access_w: Floats  # (runs, banks): their power, which CoMeT charges an epoch late
    dynamic_w: Floats  # (runs, blocks): all but leakage
    power_w: Floats  # (runs, blocks)
    temperature_c: Floats  # (runs, blocks)

    @classmethod
    def allocate(cls, platform: Platform, runs: int) -> "State":
        banks, blocks = platform.memory.banks, len(platform.blocks)
        return cls(
            runs=np.zeros(runs, RUN),
            cores=np.zeros((runs, platform.cores.count), CORE),
            low_power=np.zeros((runs, banks), np.bool_),
            work_energy_j=np.zeros((runs, platform.core_span.stop), np.float32),
            bank_accesses=np.zeros((runs, banks), np.float32),
            late_access_w=np.zeros((runs, banks), np.float32),
            dynamic_w=np.zeros((runs, blocks), np.float32),
            power_w=np.zeros((runs, blocks), np.float32),
            temperature_c=np.zeros((runs, blocks), np.float32),
        )

    def reset(self, platform: Platform, chosen: Ints) -> None:
        """Put the chosen runs on an empty chip at time 0."""
        core_clock, uncore_clock = platform.cores.clock, platform.uncore.clock
        run, core = np.zeros((), RUN), np.zeros((), CORE)
        run["uncore_ghz"] = uncore_clock.start_ghz
        run["uncore_level"] = uncore_clock.level(uncore_clock.start_ghz)
        run["highest_c"] = -np.inf
        core["frequency_ghz"] = core_clock.start_ghz
        core["level"] = core_clock.level(core_clock.start_ghz)
        core["task"] = core["thread"] = -1
        core["exposure"] = 1.0
        self.runs[chosen], self.cores[chosen] = run, core
        for array in self[2:]:
            array[chosen] = 0
