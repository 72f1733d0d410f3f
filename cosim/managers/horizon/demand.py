"""What the running tasks want, estimated from the last epoch's counters.

A task's speed, relative to the top frequency with every bank awake, is taken to be

    1 / (φ · f_max / f + (1 − φ) · slowness),    slowness = 1 + (wake + queue) / miss

where φ is its share of time on the core, `wake` the mean delay that sleeping banks add to an
access, `queue` its wait at the controllers, and `miss` what it costs without either. Power and
traffic are proportional to that speed.
"""

from typing import NamedTuple

import numpy as np

from cosim.arrays import Bools, Floats, Ints, Records
from cosim.epoch.actuation import level_of
from cosim.epoch.power import PowerModel, leakage_w
from cosim.jit import tight_kernel
from cosim.managers.api import Setup
from cosim.managers.horizon.signs import Counters
from cosim.workload import dram
from cosim.workload.dram import settled_queue_s

TRICKLE = 2e-3  # of full activity: added to what is seen, so that very little says little

_NETWORK_S = 15e-9  # of a miss, beside the DRAM's own time
_CRITICAL = 0.9  # a thread this busy, relative to its task's busiest, sets the pace
_SLACK = 1.25  # other threads run this much faster than they have needed to
_NEED_S = 5e-3  # how long a thread's need is remembered: it may be wanted again after a barrier
_ASLEEP = 3.0  # a slowness that only sleeping banks cause
_HABIT_S = 20e-3  # how long its cycles per instruction are remembered
_IDLE = 0.1  # a thread that is busy for less of an epoch than this is idle

THREAD = np.dtype(
    [
        ("task", "i8"),
        ("thread", "i8"),
        ("leader", "i8"),  # the first core of the same task
        ("pace", "i8"),  # the level that its task's busiest thread ran at
        ("worth", "f8"),  # of its task's speed
        ("on_core", "f8"),  # its task's φ
        ("speed", "f8"),  # its task's, in the last epoch; 0 if it has not run yet
        ("free_speed", "f8"),  # what that would have been at the top frequency, banks awake
        ("mean_share", "f8"),  # of the free speed that it has had; kept only while saving energy
        ("accesses", "f8"),  # per epoch, at full speed
        ("watched_s", "f8"),  # the work seen of its program's thread, or of the next task
        ("idle_s", "f8"),  # since it was last busy
        ("on_core_s", "f8"),  # in the last epoch
        ("awake_cpi", "f8"),  # its cycles on the core per instruction while banks were awake
        ("hidden_s", "f8"),  # recent time on the core beyond that, while they slept
        ("woken_s", "f8"),  # what its accesses of that time waited for banks to wake
        ("stalled", "f8"),  # the share of its task's time on memory, as planned
        ("waking", "f8"),  # the share of that which is for banks to wake
        ("need", "f8"),  # its frequency as a share of the critical thread's
    ]
)


class Limits(NamedTuple):
    """The platform's constants."""

    levels_ghz: Floats
    parts: int
    epoch_s: float
    wake_s: float
    miss_s: float
    service_s: float
    bandwidth: float  # accesses per epoch

    @classmethod
    def of(cls, setup: Setup) -> "Limits":
        cores, memory = setup.platform.cores, setup.platform.memory
        return cls(
            np.array(cores.clock.levels_ghz, float),
            cores.parts,
            float(setup.epoch_s),
            dram.wake_s(memory),
            dram.access_s(memory) + _NETWORK_S,
            dram.service_s(memory),
            dram.accesses_per_s(memory) * setup.epoch_s,
        )


class Demand(NamedTuple):
    """Each run's estimates."""

    threads: Records  # (runs, cores)
    work_w: Floats  # (runs, cores · parts): at 1 V and full speed
    work_nj: Floats  # (runs, cores · parts): per cycle of the last epoch, at 1 V
    bank_share: Floats  # (runs, banks): of the traffic
    leak_w: Floats  # (runs, blocks): before the factor of its voltage or mode
    other_w: Floats  # (runs, blocks): the power of blocks that no knob reaches

    @classmethod
    def allocate(cls, setup: Setup) -> "Demand":
        runs, platform, core_blocks = setup.runs, setup.platform, setup.platform.core_span.stop
        banks, blocks = platform.memory.banks, len(platform.blocks)
        widths = core_blocks, core_blocks, banks, blocks, blocks
        threads = np.zeros((runs, platform.cores.count), THREAD)
        return cls(threads, *(np.zeros((runs, width)) for width in widths))


@tight_kernel
def speed(limits: Limits, on_core: float, frequency_ghz: float, slowness: float) -> float:
    top_ghz = limits.levels_ghz[len(limits.levels_ghz) - 1]
    return float(frequency_ghz / (on_core * top_ghz + (1 - on_core) * slowness * frequency_ghz))


@tight_kernel
def core_w(power: PowerModel, part: int, level: int, leak_w: float, work_w: float) -> float:
    """What a part of a core draws if its work would take `work_w` at 1 V."""
    point = power.core_levels[level]
    dynamic_w = point.volts**2 * (power.core_idle_w[part] + work_w)
    return float(dynamic_w + power.core_static_w[level, part] + leak_w * point.leakage_factor)


@tight_kernel
def bank_w(power: PowerModel, block: int, asleep: bool, leak_w: float, per_s: float) -> float:
    """What a bank draws at so many accesses a second."""
    dynamic_w = per_s * power.bank_access_j * (power.low_power_dynamic if asleep else 1.0)
    leak_w *= power.low_power_leakage if asleep else 1.0
    return float(dynamic_w + leak_w + power.blocks[block].fixed_w)


@tight_kernel
def estimate(
    limits: Limits,
    power: PowerModel,
    demand: Demand,
    seen: Counters,
    elapsed: Ints,
    temperature_c: Floats,
) -> None:
    """Update the runs that plan. `temperature_c` is the best guess of the true ones."""
    for run in range(len(elapsed)):
        if not elapsed[run]:
            continue
        threads, first_epoch = demand.threads[run], seen.epoch[run, 0] == 0
        elapsed_s = elapsed[run] * limits.epoch_s
        crowded, slowness = _estimate_banks(
            limits, demand.bank_share[run], seen.bank_accesses[run], seen.low_power[run]
        )
        for core, own in enumerate(threads):
            task, thread = seen.task[run, core], seen.thread[run, core]
            if first_epoch or own.task != task or own.thread != thread:
                own.task, own.thread, own.pace = task, thread, len(limits.levels_ghz) - 1
                own.worth, own.on_core, own.speed, own.accesses = 1.0, 1.0, 0.0, 0.0
                own.need, own.mean_share = task >= 0, 1.0
                own.idle_s = own.awake_cpi = own.hidden_s = own.woken_s = 0.0
            idle = seen.busy_s[run, core] < _IDLE * limits.epoch_s
            own.idle_s = (own.idle_s + elapsed_s) * idle
            own.need *= max(1 - elapsed_s / _NEED_S, 0.0)
            _find_time_on_core(limits, own, seen, run, core, slowness, elapsed_s)
        find_leaders(threads)
        for core, own in enumerate(threads):
            if own.leader == core and own.task >= 0:
                _estimate_task(limits, threads, seen, run, core, slowness)
            own.free_speed = 1 / (own.on_core + (1 - own.on_core) * crowded)
        _estimate_power(limits, power, demand, seen, run, temperature_c[run])


@tight_kernel
def find_leaders(threads: Records) -> None:
    for own in threads:
        own.leader = 0
        while threads[own.leader].task != own.task:
            own.leader += 1


@tight_kernel
def _estimate_banks(
    limits: Limits, share: Floats, accesses: Floats, asleep: Bools
) -> tuple[float, float]:
    """Update each bank's `share`, and return the last epoch's slowness without and with waking."""
    trickle, woken = TRICKLE * limits.bandwidth, 0.0
    total = trickle
    for bank in range(len(share)):
        total += accesses[bank]
    for bank in range(len(share)):
        share[bank] = (accesses[bank] + trickle / len(share)) / total
        woken += share[bank] * asleep[bank]
    queue_s = settled_queue_s(limits.service_s, 0.0, min(total / limits.bandwidth, 0.95), 0.0)
    crowded = 1 + queue_s / limits.miss_s
    return crowded, float(crowded + limits.wake_s * woken / limits.miss_s)


@tight_kernel
def _find_time_on_core(
    limits: Limits,
    own: Records,
    seen: Counters,
    run: int,
    core: int,
    slowness: float,
    elapsed_s: float,
) -> None:
    """A CPI stack books a mispredicted branch that waits for a miss as computing.

    Such misses show when slow memory raises the cycles per instruction, and are taken out.
    """
    on_core_s = seen.busy_s[run, core] - seen.dram_stall_s[run, core]
    accesses = seen.dram_accesses[run, core]
    per_cpi_s = seen.instructions[run, core] / (seen.frequency_ghz[run, core] * 1e9)
    woken_s, fresh = accesses * (slowness - 1) * limits.miss_s, min(elapsed_s / _HABIT_S, 1.0)
    if slowness < _ASLEEP and per_cpi_s > 0:
        own.awake_cpi += (fresh if own.awake_cpi else 1.0) * (on_core_s / per_cpi_s - own.awake_cpi)
    elif own.awake_cpi > 0:
        beyond_s = min(max(on_core_s - own.awake_cpi * per_cpi_s, -woken_s), woken_s)
        own.hidden_s += fresh * (beyond_s - own.hidden_s)
        own.woken_s += fresh * (woken_s - own.woken_s)
    hidden_misses = accesses * max(own.hidden_s, 0.0) / (own.woken_s + 1e-30)
    own.on_core_s = max(on_core_s - hidden_misses * slowness * limits.miss_s, on_core_s / slowness)


@tight_kernel
def _estimate_task(
    limits: Limits, threads: Records, seen: Counters, run: int, leader: int, slowness: float
) -> None:
    busy_s, ghz = seen.busy_s[run], seen.frequency_ghz[run]
    top_ghz, busiest = limits.levels_ghz[len(limits.levels_ghz) - 1], leader
    for core, own in enumerate(threads):
        if own.leader == leader and busy_s[core] > busy_s[busiest]:
            busiest = core
    if busy_s[busiest] <= 0:
        for own in threads:
            own.need = 1.0 if own.leader == leader else own.need
        return
    on_core_s = in_memory_s = spent_s = 0.0  # the first two as they would be at full speed
    for core, own in enumerate(threads):
        if own.leader == leader:
            busy = busy_s[core] / busy_s[busiest]
            need = 1.0 if busy >= _CRITICAL else _SLACK * busy * ghz[core] / ghz[busiest]
            own.need = min(max(need, own.need), 1.0)
            on_core_s += busy * own.on_core_s * ghz[core] / top_ghz
            in_memory_s += busy * (busy_s[core] - own.on_core_s) / slowness
            spent_s += busy * busy_s[core]
    pace, full_speed_s = level_of(limits.levels_ghz, ghz[busiest]), on_core_s + in_memory_s
    for core, own in enumerate(threads):
        if own.leader == leader:
            own.pace = pace
            own.on_core = on_core_s / full_speed_s
            own.speed = full_speed_s / spent_s
            own.accesses = seen.dram_accesses[run, core] / own.speed


@tight_kernel
def _estimate_power(
    limits: Limits,
    power: PowerModel,
    demand: Demand,
    seen: Counters,
    run: int,
    temperature_c: Floats,
) -> None:
    """What each part of each core drew beyond resting, and what the other blocks will draw."""
    parts, leak_w = limits.parts, demand.leak_w[run]
    for number, block in enumerate(power.blocks):
        whole_w = leakage_w(power.leakage_w[block.curve], temperature_c[number])
        leak_w[number] = whole_w * (block.share if number < demand.work_w.shape[1] else 1.0)
        demand.other_w[run, number] = max(seen.power_w[run, number], block.fixed_w + whole_w)
    for core, own in enumerate(demand.threads[run]):
        ghz = seen.frequency_ghz[run, core]
        level = level_of(limits.levels_ghz, ghz)
        for part in range(parts):
            block = core * parts + part
            beyond_w = seen.power_w[run, block] - core_w(power, part, level, leak_w[block], 0.0)
            work_w = max(beyond_w, 0) / power.core_levels[level].volts ** 2
            demand.work_nj[run, block] = work_w / ghz
            demand.work_w[run, block] = work_w / own.speed if own.speed > 0 else 0.0
