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
from cosim.managers.api import Observation, Setup
from cosim.workload import dram
from cosim.workload.dram import settled_queue_s

_NETWORK_S = 15e-9  # of a miss, beside the DRAM's own time
_DESIGN_NJ = 2.5  # per cycle at 1 V: four instructions, at McPAT's energy for each
_CRITICAL = 0.9  # a thread this busy, relative to its task's busiest, sets the pace
_SLACK = 1.25  # other threads run this much faster than they have needed to
_TRICKLE = 2e-3  # of full activity: added to what is seen, so that very little says little
_NEED_S = 5e-3  # how long a thread's need is remembered: it may be wanted again after a barrier
_ASLEEP = 3.0  # a slowness that only sleeping banks cause
_HABIT_S = 20e-3  # how long its cycles per instruction are remembered
_FAMILIAR_S, _LEAST_DOUBT = 20e-3, 0.25  # caution falls for a thread that has long been watched
_START_S = 4e-3  # a task that has just started may fill its caches at the full bandwidth
_PEAK_S = 5.0  # how long the highest activity is remembered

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
        ("age_s", "f8"),  # since its task started
        ("watched_s", "f8"),  # how long it has been seen busy
        ("on_core_s", "f8"),  # in the last epoch
        ("awake_cpi", "f8"),  # its cycles on the core per instruction while banks were awake
        ("hidden_s", "f8"),  # recent time on the core beyond that, while they slept
        ("woken_s", "f8"),  # what its accesses of that time waited for banks to wake
        ("need", "f8"),  # its frequency as a share of the critical thread's
    ]
)


class Limits(NamedTuple):
    """The platform's constants."""

    levels_ghz: Floats
    design_nj: Floats  # (parts,)
    epoch_s: float
    wake_s: float
    miss_s: float
    service_s: float
    bandwidth: float  # accesses per epoch
    caution: float

    @classmethod
    def of(cls, setup: Setup, caution: float) -> "Limits":
        cores, memory = setup.platform.cores, setup.platform.memory
        shares = np.array(cores.idle_w) + 1e-9
        return cls(
            np.array(cores.clock.levels_ghz, float),
            _DESIGN_NJ * shares / shares.sum(),
            float(setup.epoch_s),
            dram.wake_s(memory),
            dram.access_s(memory) + _NETWORK_S,
            dram.service_s(memory),
            dram.accesses_per_s(memory) * setup.epoch_s,
            float(caution),
        )


class Demand(NamedTuple):
    """Each run's estimates. The worst values are what the next epoch is planned to withstand."""

    threads: Records  # (runs, cores)
    work_w: Floats  # (runs, cores · parts): at 1 V and full speed
    worst_nj: Floats  # (runs, cores · parts): per cycle at 1 V
    peak_nj: Floats  # (runs, parts): the most seen in any core
    bank_share: Floats  # (runs, banks)
    worst_accesses: Floats  # (runs, banks)
    peak_accesses: Floats  # (runs, banks)
    peak_share: Floats  # (runs, 1): of the traffic, that any one bank has had
    leak_w: Floats  # (runs, blocks): before the factor of its voltage or mode
    other_w: Floats  # (runs, blocks): the power of blocks that no knob reaches

    @classmethod
    def allocate(cls, setup: Setup) -> "Demand":
        runs, platform, core_blocks = setup.runs, setup.platform, setup.platform.core_span.stop
        banks, blocks = platform.memory.banks, len(platform.blocks)
        widths = [core_blocks] * 2 + [platform.cores.parts] + [banks] * 3 + [1, blocks, blocks]
        threads = np.zeros((runs, platform.cores.count), THREAD)
        return cls(threads, *(np.zeros((runs, width)) for width in widths))


class Counters(NamedTuple):
    """The fields of an observation that `horizon` reads."""

    epoch: Ints
    limit_c: Floats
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
    temperature_c: Floats

    @classmethod
    def of(cls, seen: Observation) -> "Counters":
        return cls._make(getattr(seen, name) for name in cls._fields)


@tight_kernel
def speed(limits: Limits, on_core: float, frequency_ghz: float, slowness: float) -> float:
    top_ghz = limits.levels_ghz[len(limits.levels_ghz) - 1]
    return float(frequency_ghz / (on_core * top_ghz + (1 - on_core) * slowness * frequency_ghz))


@tight_kernel
def resting_w(power: PowerModel, part: int, level: int, leak_w: float) -> float:
    """What a part of a core draws with no work."""
    point = power.core_levels[level]
    idle_w = point.volts**2 * power.core_idle_w[part] + power.core_static_w[level, part]
    return float(idle_w + leak_w * point.leakage_factor)


@tight_kernel
def estimate(
    limits: Limits, power: PowerModel, demand: Demand, seen: Counters, temperature_c: Floats
) -> None:
    """Update every run's estimates. `temperature_c` is the best guess of the true ones."""
    for run in range(len(demand.threads)):
        threads, first_epoch = demand.threads[run], seen.epoch[run, 0] == 0
        caution = 1.0 if first_epoch else limits.caution
        memory = 0.0 if first_epoch else np.exp(-limits.epoch_s / _PEAK_S)
        starting = first_epoch
        for core, own in enumerate(threads):
            own.age_s = own.age_s + limits.epoch_s if own.task == seen.task[run, core] else 0.0
            own.age_s *= not first_epoch
            starting |= seen.task[run, core] >= 0 and own.age_s < _START_S
        bank_caution = max(caution, 1.0 if starting else 0.0)
        crowded, slowness = _estimate_banks(limits, demand, seen, run, bank_caution, memory)
        for core, own in enumerate(threads):
            task, thread = seen.task[run, core], seen.thread[run, core]
            if first_epoch or own.task != task or own.thread != thread:
                own.task, own.thread, own.pace = task, thread, len(limits.levels_ghz) - 1
                own.worth, own.on_core, own.speed, own.accesses = 1.0, 1.0, 0.0, 0.0
                own.need, own.mean_share = task >= 0, 1.0
                own.watched_s = own.awake_cpi = own.hidden_s = own.woken_s = 0.0
            own.watched_s += seen.busy_s[run, core]
            _find_time_on_core(limits, own, seen, run, core, slowness)
        find_leaders(threads)
        for core, own in enumerate(threads):
            if own.leader == core and own.task >= 0:
                _estimate_task(limits, threads, seen, run, core, slowness)
            own.free_speed = 1 / (own.on_core + (1 - own.on_core) * crowded)
        _estimate_work(limits, power, demand, seen, run, caution, memory)

        for number, block in enumerate(power.blocks):
            leak_w = leakage_w(power.leakage_w[block.curve], temperature_c[run, number])
            share = block.share if number < demand.work_w.shape[1] else 1.0
            demand.leak_w[run, number] = leak_w * share
            demand.other_w[run, number] = max(seen.power_w[run, number], block.fixed_w + leak_w)


@tight_kernel
def find_leaders(threads: Records) -> None:
    for own in threads:
        own.leader = 0
        while threads[own.leader].task != own.task:
            own.leader += 1


@tight_kernel
def _estimate_banks(
    limits: Limits, demand: Demand, seen: Counters, run: int, caution: float, memory: float
) -> tuple[float, float]:
    """Update the traffic per bank, and return the last epoch's slowness without and with waking."""
    accesses, share, peaks = (
        seen.bank_accesses[run],
        demand.bank_share[run],
        demand.peak_accesses[run],
    )
    trickle = _TRICKLE * limits.bandwidth
    total, asleep, highest, crowding = trickle, 0.0, 0.0, memory * demand.peak_share[run, 0]
    for bank in range(len(share)):
        total += accesses[bank]
        peaks[bank] = max(memory * peaks[bank], accesses[bank])
        highest = max(highest, peaks[bank])
    for bank in range(len(share)):
        share[bank] = (accesses[bank] + trickle / len(share)) / total
        crowding = max(crowding, share[bank])
        asleep += share[bank] * seen.low_power[run, bank]
    demand.peak_share[run, 0] = crowding
    for bank in range(len(share)):
        # Traffic that has gathered on some banks may next gather on others, though not on all.
        design = limits.bandwidth * np.sqrt(crowding / len(share))
        demand.worst_accesses[run, bank] = _worst((peaks[bank] + highest) / 2, design, caution)
    queue_s = settled_queue_s(limits.service_s, 0.0, min(total / limits.bandwidth, 0.95), 0.0)
    crowded = 1 + queue_s / limits.miss_s
    return crowded, float(crowded + limits.wake_s * asleep / limits.miss_s)


@tight_kernel
def _worst(peak: float, design: float, caution: float) -> float:
    """Between the most seen and the most that the hardware is built for."""
    return peak + caution * max(design - peak, peak / 4)


@tight_kernel
def _find_time_on_core(
    limits: Limits, own: Records, seen: Counters, run: int, core: int, slowness: float
) -> None:
    """A CPI stack books a mispredicted branch that waits for a miss as computing.

    Such misses show when slow memory raises the cycles per instruction, and are taken out.
    """
    on_core_s, accesses = (
        seen.busy_s[run, core] - seen.dram_stall_s[run, core],
        seen.dram_accesses[run, core],
    )
    per_cpi_s = seen.instructions[run, core] / (seen.frequency_ghz[run, core] * 1e9)
    woken_s, fresh = accesses * (slowness - 1) * limits.miss_s, min(limits.epoch_s / _HABIT_S, 1.0)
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
        return
    on_core_s = in_memory_s = spent_s = 0.0  # the first two as they would be at full speed
    for core, own in enumerate(threads):
        if own.leader == leader:
            busy = busy_s[core] / busy_s[busiest]
            need = 1.0 if busy >= _CRITICAL else _SLACK * busy * ghz[core] / ghz[busiest]
            own.need = min(max(need, own.need * (1 - limits.epoch_s / _NEED_S)), 1.0)
            on_core_s += busy * own.on_core_s * ghz[core] / top_ghz
            in_memory_s += busy * (busy_s[core] - own.on_core_s) / slowness
            spent_s += busy * busy_s[core]
    pace, full_speed_s = level_of(limits.levels_ghz, ghz[busiest]), on_core_s + in_memory_s
    for core, own in enumerate(threads):
        if own.leader == leader:
            own.pace, own.on_core, own.speed = (
                pace,
                on_core_s / full_speed_s,
                full_speed_s / spent_s,
            )
            own.accesses = seen.dram_accesses[run, core] / own.speed


@tight_kernel
def _estimate_work(
    limits: Limits,
    power: PowerModel,
    demand: Demand,
    seen: Counters,
    run: int,
    caution: float,
    memory: float,
) -> None:
    """What each part of each core drew beyond resting, with `leak_w` still the last epoch's."""
    parts, top_ghz = len(limits.design_nj), limits.levels_ghz[len(limits.levels_ghz) - 1]
    for part in range(parts):
        peak_nj = memory * demand.peak_nj[run, part]
        for core, own in enumerate(demand.threads[run]):
            block, ghz = core * parts + part, seen.frequency_ghz[run, core]
            level = level_of(limits.levels_ghz, ghz)
            rest_w = resting_w(power, part, level, demand.leak_w[run, block])
            work_w = max(seen.power_w[run, block] - rest_w, 0) / power.core_levels[level].volts ** 2
            peak_nj = max(peak_nj, work_w / ghz)
            guess_w = limits.design_nj[part] * top_ghz / 2 * (own.task >= 0)
            demand.work_w[run, block] = work_w / own.speed if own.speed > 0 else guess_w
        demand.peak_nj[run, part] = peak_nj

    # A busier core is taken to share its power among its parts as the busiest so far did.
    seen_nj = _DESIGN_NJ * _TRICKLE
    for part in range(parts):
        seen_nj += demand.peak_nj[run, part]
    for part in range(parts):
        peak_nj = demand.peak_nj[run, part]
        design_nj = _DESIGN_NJ * (peak_nj + _TRICKLE * limits.design_nj[part]) / seen_nj
        for core, own in enumerate(demand.threads[run]):
            doubt = max(1 / (1 + own.watched_s / _FAMILIAR_S), _LEAST_DOUBT)
            demand.worst_nj[run, core * parts + part] = _worst(peak_nj, design_nj, caution * doubt)
