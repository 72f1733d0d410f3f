"""A backstop for bursts, which no policy can see coming. The paper has none.

It assumes that any core may next work as hard, and any bank be as busy, as the worst of late. It
overrules settings that would then pass the limit, and lowers the limit that the policy sees by
the room that such a burst needs, so that it seldom has to.
"""

import math
from typing import NamedTuple

import numpy as np

from cosim.arrays import Bools, Floats
from cosim.epoch.actuation import level_of
from cosim.jit import tight_kernel
from cosim.managers.api import Setup
from cosim.managers.qutm.controls import Layout, Seen
from cosim.units import ZERO_C_K
from cosim.workload import dram

_MEMORY_S = 0.3  # how long the worst is remembered
_FIRST_W_PER_WEIGHT = 1.8  # until more is known: that of the hottest training kernel
_MOMENTUM = 0.5  # the share of a bank's last rise that is expected again
_CLEARANCE_K = 0.05
_POLICY_MARGIN_K = 0.3  # what a trained policy keeps free by itself
_FOLLOW = 0.1  # the share of the way that the lowered limit moves in an epoch


class Guard(NamedTuple):
    # Rises are those of one epoch, if all the cores or all the banks of a layer do the same.
    core_k_per_w: float
    bank_k_per_w: Floats  # (banks,)
    level_weights: Floats  # (levels,): V²·f, to which a core's dynamic power is proportional
    access_w: float  # for one access in an epoch
    most_accesses: float  # in an epoch, at the memory's bandwidth
    waking_share: float  # of a sleeping bank's latency
    forgetting: float
    # (runs,)
    awake_leakage_w: Floats  # of a bank at the limit
    worst_w_per_weight: Floats
    worst_accesses: Floats
    previous_c: Floats  # (runs, banks)
    shown_limit_c: Floats  # (runs, 1)

    @classmethod
    def of(cls, setup: Setup, layout: Layout) -> "Guard":
        platform, memory = setup.platform, setup.platform.memory
        response_k_w = setup.thermal.input_gain @ setup.thermal.output_gain
        cores, banks = platform.core_span, platform.bank_span
        core_k_w = response_k_w[cores, cores].sum(axis=0).max()
        layers = np.arange(memory.banks) // layout.layer_banks
        bank_k_w = (response_k_w[banks, banks] * (layers[:, None] == layers)).sum(axis=0)
        limit_c = np.array(setup.limit_c, float)
        leakage_w = (
            memory.leakage(limit_c[:, 0] + ZERO_C_K) if memory.leakage else 0 * limit_c[:, 0]
        )
        return cls(
            float(core_k_w),
            bank_k_w.astype(np.float32),
            platform.cores.clock.volts(layout.levels_ghz) ** 2 * layout.levels_ghz,
            memory.access_nj * 1e-9 / setup.epoch_s,
            dram.accesses_per_s(memory) * setup.epoch_s,
            dram.wake_s(memory) / (dram.wake_s(memory) + dram.access_s(memory)),
            math.exp(-setup.epoch_s / _MEMORY_S),
            leakage_w,
            np.full(setup.runs, _FIRST_W_PER_WEIGHT),
            np.zeros(setup.runs),
            np.full((setup.runs, memory.banks), np.inf, np.float32),
            limit_c,
        )


@tight_kernel
def overrule(
    guard: Guard, layout: Layout, seen: Seen, frequency_ghz: Floats, low_power: Bools
) -> None:
    for run in range(len(frequency_ghz)):
        _hold_cores(guard, layout, seen, run, frequency_ghz[run])
        _hold_banks(guard, layout, seen, run, low_power[run])
        if seen.peak_c[run, 0] > seen.limit_c[run, 0]:
            for core in range(frequency_ghz.shape[1]):
                frequency_ghz[run, core] = layout.levels_ghz[0]
            for bank in range(low_power.shape[1]):
                low_power[run, bank] = True


@tight_kernel
def _hold_cores(guard: Guard, layout: Layout, seen: Seen, run: int, chosen_ghz: Floats) -> None:
    worst = guard.worst_w_per_weight[run] * guard.forgetting
    for core in range(len(chosen_ghz)):
        weight = guard.level_weights[level_of(layout.levels_ghz, seen.frequency_ghz[run, core])]
        worst = max(worst, seen.core_dynamic_w[run, core] / weight)
    guard.worst_w_per_weight[run] = worst
    for core in range(len(chosen_ghz)):
        room_k = seen.limit_c[run, 0] - _CLEARANCE_K - seen.core_temperature_c[run, core]
        allowed_w = seen.core_dynamic_w[run, core] + room_k / guard.core_k_per_w
        level = level_of(layout.levels_ghz, chosen_ghz[core])
        while level > 0 and worst * guard.level_weights[level] > allowed_w:
            level -= 1
        chosen_ghz[core] = layout.levels_ghz[level]


@tight_kernel
def _hold_banks(guard: Guard, layout: Layout, seen: Seen, run: int, asleep: Bools) -> None:
    first, limit_c, peak_c = layout.first_bank, seen.limit_c[run, 0], seen.peak_c[run, 0]
    bank_c, bank_w = seen.temperature_c[run, first:], seen.power_w[run, first:]
    worst = max(guard.worst_accesses[run] * guard.forgetting, _demand(guard, layout, seen, run))
    guard.worst_accesses[run] = worst
    accesses, previous_c, burst_peak_c = seen.bank_accesses[run], guard.previous_c[run], peak_c
    awake_w = guard.awake_leakage_w[run] + guard.access_w * worst
    for bank in range(len(asleep)):
        k_per_w = guard.bank_k_per_w[bank]
        rise_k = _MOMENTUM * max(bank_c[bank] - previous_c[bank], 0.0)
        rise_k += k_per_w * (awake_w - bank_w[bank])
        burst_k = k_per_w * guard.access_w * (worst - accesses[bank])
        burst_peak_c = max(burst_peak_c, bank_c[bank] + burst_k * (not asleep[bank]))
        asleep[bank] |= bank_c[bank] + rise_k > limit_c - _CLEARANCE_K
        previous_c[bank] = bank_c[bank]
    aim_c = limit_c - max(burst_peak_c - peak_c - _POLICY_MARGIN_K, 0.0)
    guard.shown_limit_c[run, 0] += _FOLLOW * (aim_c - guard.shown_limit_c[run, 0])


@tight_kernel
def _demand(guard: Guard, layout: Layout, seen: Seen, run: int) -> float:
    """The busiest bank's accesses, with what sleeping banks may have held back."""
    busiest, total, sleeping = 0.0, 1.0, False
    for bank in range(seen.low_power.shape[1]):
        busiest = max(busiest, seen.bank_accesses[run, bank])
        total += seen.bank_accesses[run, bank]
        sleeping |= seen.low_power[run, bank]
    unstalled = 1.0
    for core in range(seen.ipc.shape[1] if sleeping else 0):
        flowing = 1 - guard.waking_share * seen.dram_stall_s[run, core] / layout.epoch_s
        unstalled += seen.dram_accesses[run, core] / max(flowing, 1 - guard.waking_share)
    return busiest * max(min(unstalled, guard.most_accesses) / total, 1.0)
