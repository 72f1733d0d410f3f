"""Keep a plan until it is no longer safe, or has cost as much as a new one would."""

from typing import NamedTuple

import numpy as np

from cosim.arrays import Floats, Ints, Records
from cosim.epoch.actuation import level_of
from cosim.epoch.power import PowerModel
from cosim.jit import tight_kernel
from cosim.managers.api import Setup
from cosim.managers.horizon.bursts import Bursts
from cosim.managers.horizon.demand import Demand, Limits, bank_w, core_w
from cosim.managers.horizon.outlook import HELD, NEXT, Foresight, Outlook, track
from cosim.managers.horizon.planning import Plans
from cosim.managers.horizon.setting import Search
from cosim.managers.horizon.signs import Signs
from cosim.managers.horizon.vectors import fill

NEEDED_K, ALARM_W, EXPECTED_W, PRICE = range(4)  # what a plan says of each block

_LONGEST_S = 50e-3
_RECORD, _NEGLIGIBLE_W = 1.01, 5e-3
_NEARLY_CRITICAL = 0.9  # a slowed thread that is this busy may be holding up the others
# The shares of a misjudged price of power, and cost of waking, that a new plan would win back.
_POWER_REGRET, _WAKING_REGRET = 0.1, 0.5

_RUN = np.dtype(
    [
        ("planned", "i8"),  # the epoch of the last plan
        ("regret", "f8"),  # the value that holding it has cost since
        ("own_regret", "f8"),  # and costs in each epoch, even if all goes as expected
    ]
)
_CORE = np.dtype(
    [
        ("task", "i8"),
        ("thread", "i8"),
        ("busy_s", "f8"),  # the most that it may be busy at the level that it has
        ("stall_s", "f8"),  # as expected
        ("per_stall_s", "f8"),  # the value that sleeping banks cost for each second of it
    ]
)


class Hold(NamedTuple):
    margin_k: float
    plan_us: float
    runs: Records
    cores: Records  # (runs, cores): the threads that were planned for
    blocks: Floats  # (runs, 4, blocks)
    elapsed: Ints  # (runs,): epochs since the last plan if a new one is due, or else 0
    spared_us: Floats  # (runs, 1)
    move_to: Ints

    @classmethod
    def allocate(cls, setup: Setup, margin_k: float, plan_us: float, move_to: Ints) -> "Hold":
        runs, platform = setup.runs, setup.platform
        return cls(
            float(margin_k),
            float(plan_us),
            np.zeros(runs, _RUN),
            np.zeros((runs, platform.cores.count), _CORE),
            np.zeros((runs, 4, len(platform.blocks)), np.float32),
            np.ones(runs, np.int64),
            np.zeros((runs, 1)),
            move_to,
        )


@tight_kernel
def watch(hold: Hold, sight: Foresight, outlook: Outlook, seen: Signs) -> bool:
    """Track every run's heat, and say whether any needs a new plan."""
    any_due = False
    for run, own in enumerate(hold.runs):
        epoch, limit_c = seen.epoch[run, 0], seen.limit_c[run, 0] - hold.margin_k
        track(sight, outlook, run, epoch, seen.power_w[run], seen.temperature_c[run], limit_c)
        due = epoch <= own.planned or not _still_good(hold, outlook, seen, run, sight.epoch_s)
        hold.elapsed[run] = max(epoch - own.planned, 1) * due
        hold.spared_us[run, 0] = 0.0 if due else hold.plan_us
        for core in range(hold.move_to.shape[1]):
            hold.move_to[run, core] = core
        any_due |= due
    return any_due


@tight_kernel
def _still_good(hold: Hold, outlook: Outlook, seen: Signs, run: int, epoch_s: float) -> bool:
    own, planned, power_w = hold.runs[run], hold.blocks[run], seen.power_w[run]
    room_k, unpowered_k = outlook.room_k[run], outlook.unpowered_k[run]
    broken, misjudged, waking = 0, np.float32(0), 0.0
    for core, then in enumerate(hold.cores[run]):
        broken += seen.task[run, core] != then.task or seen.thread[run, core] != then.thread
        broken += seen.busy_s[run, core] > then.busy_s
        waking += then.per_stall_s * (seen.dram_stall_s[run, core] - then.stall_s)
    for block in range(len(power_w)):
        broken += unpowered_k[block] + planned[NEEDED_K, block] > room_k[block]
        broken += power_w[block] > planned[ALARM_W, block]
        misjudged += planned[PRICE, block] * abs(power_w[block] - planned[EXPECTED_W, block])
    held_s = (seen.epoch[run, 0] - own.planned) * epoch_s
    own.regret += own.own_regret + _POWER_REGRET * misjudged + _WAKING_REGRET * abs(waking)
    patience = hold.plan_us * 1e-6 / epoch_s * (1 - held_s / _LONGEST_S)
    return bool(broken == 0 and own.regret < patience)


@tight_kernel
def note_plans(
    hold: Hold,
    plans: Plans,
    search: Search,
    limits: Limits,
    power: PowerModel,
    demand: Demand,
    bursts: Bursts,
    outlook: Outlook,
    standing: Floats,
    epochs: Ints,
) -> None:
    """Write down what each new plan counts on."""
    for run, own in enumerate(hold.runs):
        if not hold.elapsed[run]:
            continue
        own.planned, own.regret, own.own_regret = epochs[run, 0], 0.0, plans.runs[run].regret
        planned = hold.blocks[run]
        for block in range(planned.shape[1]):
            free_k = outlook.room_k[run, block] - outlook.unpowered_k[run, block]
            spare_k = min(plans.spare_k[run, NEXT, block], plans.spare_k[run, HELD, block])
            planned[NEEDED_K, block] = free_k - spare_k
            planned[EXPECTED_W, block] = plans.expected_w[run, block]
            planned[PRICE, block] = standing[run, block]
        _note_threads(hold.cores[run], limits, demand.threads[run], search.frequency_ghz[run])
        _set_alarms(planned[ALARM_W], search, limits, power, demand.leak_w[run], bursts, run)


@tight_kernel
def _note_threads(cores: Records, limits: Limits, threads: Records, chosen_ghz: Floats) -> None:
    top_ghz = limits.levels_ghz[len(limits.levels_ghz) - 1]
    for core, own in enumerate(threads):
        then, critical = cores[core], 0
        for other in threads:
            critical += other.task == own.task and other.need == 1
        then.task, then.thread, then.stall_s = own.task, own.thread, own.stalled * limits.epoch_s
        then.busy_s, then.per_stall_s = np.inf, 0.0
        if own.need == 1:
            then.per_stall_s = own.worth * own.waking / critical / limits.epoch_s
        elif chosen_ghz[core] < top_ghz:
            then.busy_s = limits.epoch_s * _NEARLY_CRITICAL


@tight_kernel
def _set_alarms(
    alarm_w: Floats,
    search: Search,
    limits: Limits,
    power: PowerModel,
    leak_w: Floats,
    bursts: Bursts,
    run: int,
) -> None:
    """Activity beyond the most seen must be learnt from. Banks vary more, so they have leeway."""
    fill(alarm_w, np.inf)
    for core, ghz in enumerate(search.frequency_ghz[run]):
        level = level_of(limits.levels_ghz, ghz)
        for part in range(limits.parts):
            block = core * limits.parts + part
            work_w = ghz * bursts.peak_nj[run, part] * _RECORD
            alarm_w[block] = core_w(power, part, level, leak_w[block], work_w) + _NEGLIGIBLE_W
    for bank, asleep in enumerate(search.asleep[run]):
        block = bursts.worst_nj.shape[1] + bank
        accesses = (bursts.peak_accesses[run, bank] + bursts.worst_accesses[run, bank]) / 2
        alarm_w[block] = bank_w(power, block, asleep, leak_w[block], accesses / limits.epoch_s)
