"""The thermal state that a run begins from. The sink takes minutes to forget it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from cosim.arrays import Bools, Floats
from cosim.epoch.power import dissipate
from cosim.epoch.state import State
from cosim.epoch.tally import RUNAWAY_C
from cosim.errors import ThermalRunawayError
from cosim.jit import bind
from cosim.thermal.epoch_model import start_from
from cosim.thermal.leakage import settle
from cosim.units import ZERO_C_K
from cosim.workload.library import missing_knobs, pack
from cosim.workload.program import Workload
from cosim.workload.scheduling import Queue, run_tasks
from cosim_replay.chip import Chip
from cosim_replay.simulation import Start

# Mean power needs only the totals of a run, so a few long epochs do.
_COARSE_EPOCHS = 32
_START_DAMPING_K_W = 0.3


@dataclass(frozen=True, eq=False)
class SteadyStates:
    """Where a workload, repeated for ever, settles under each of several fixed settings."""

    frequency_ghz: Floats  # (settings,) or (settings, cores)
    low_power: Bools  # (settings, banks)
    makespan_s: Floats  # (settings,)
    response_s: Floats  # (settings,): the mean over the tasks
    bank_accesses_per_s: Floats  # (settings, banks)
    power_w: Floats  # (settings, blocks)
    temperature_c: Floats  # (settings, blocks); held at RUNAWAY_C


def steady_states(
    chip: Chip, workload: Workload, frequency_ghz: Floats, low_power: Bools
) -> SteadyStates:
    """The steady state of the workload's mean power, with leakage, under each setting."""
    state = _mean_activity(chip, workload, frequency_ghz, low_power)
    state.runs["done"], state.runs["span_s"] = False, 1.0
    update_power = bind(dissipate, chip.power, state, 1.0)
    ambient_k = np.full(state.power_w.shape, chip.thermal.ambient_k)

    def power_at(temperature_k: Floats) -> Floats:
        state.temperature_c[:] = temperature_k - ZERO_C_K
        update_power()
        return state.power_w.astype(float)

    def temperature_at(power_w: Floats) -> Floats:
        return np.asarray(np.minimum(ambient_k + power_w @ chip.resistance_k_w, runaway_k))

    runaway_k = RUNAWAY_C + ZERO_C_K
    power_w, temperature_k = settle(temperature_at, power_at, ambient_k, tolerance_k=1e-3)
    times_s = state.runs["time_s"], state.runs["response_sum_s"] / state.runs["exits"]
    return SteadyStates(
        frequency_ghz, low_power, *times_s, state.bank_accesses, power_w, temperature_k - ZERO_C_K
    )


def _mean_activity(
    chip: Chip, workload: Workload, frequency_ghz: Floats, low_power: Bools
) -> State:
    """Finished runs, whose activity is that of a mean second."""
    platform, runs = chip.platform, np.arange(len(frequency_ghz))
    programs = list(dict.fromkeys(task.program for task in workload.tasks))
    epoch_s = max(float(chip.epoch_s), workload.recorded_s / _COARSE_EPOCHS)
    state = State.allocate(platform, len(runs))
    state.reset(platform, runs)
    state.cores["frequency_ghz"] = frequency_ghz.reshape(len(runs), -1)
    state.cores["level"] = platform.cores.clock.level(state.cores["frequency_ghz"])
    state.low_power[:], state.runs["sleeping_banks"] = low_power, low_power.sum(axis=1)
    queue = Queue.allocate([workload], platform, len(runs))
    queue.load(state, runs, workload, {program: index for index, program in enumerate(programs)})

    step = bind(run_tasks, pack(programs, platform), state, queue, epoch_s, np.inf, 1)
    activities = state.work_energy_j, state.bank_accesses, state.cores["uncore_accesses"]
    totals = [np.zeros(activity.shape) for activity in activities]
    while (live := ~state.runs["done"]).any():
        step()
        for total, activity in zip(totals, activities, strict=True):
            total += activity * live[:, None]
        state.runs["done"] = state.runs["ending"]
    for total, activity in zip(totals, activities, strict=True):
        activity[:] = total / state.runs["time_s"][:, None]
    return state


@lru_cache(maxsize=64)
def _ladder(chip: Chip, workload: Workload) -> SteadyStates:
    """Every frequency from the top down, then the same with all banks in low-power mode."""
    platform = chip.platform
    levels_ghz = np.array(platform.cores.clock.levels_ghz[::-1], float)
    missing = missing_knobs([task.program for task in workload.tasks], platform)
    modes = [False] if "low_power" in missing else [False, True]
    low_power = np.repeat(modes, len(levels_ghz))[:, None].repeat(platform.memory.banks, axis=1)
    return steady_states(chip, workload, np.tile(levels_ghz, len(modes)), low_power)


def steady_peak_range_c(chip: Chip, workload: Workload) -> tuple[float, float]:
    """The steady peaks of the coolest fixed setting and of the fastest."""
    peak_c = _ladder(chip, workload).temperature_c.max(axis=1)
    return float(peak_c.min()), float(peak_c[0])


def warm_start(chip: Chip, workload: Workload, limit_c: float) -> Start:
    """The steady state at the highest fixed frequency that keeps the limit.

    If none does, all banks sleep; if that fails too, it is the coolest setting.
    """
    ladder = _ladder(chip, workload)
    peak_c = ladder.temperature_c.max(axis=1)
    if peak_c.min() >= RUNAWAY_C - 1:
        raise ThermalRunawayError(
            f"thermal runaway: '{workload.name}' has no steady state under {RUNAWAY_C:g} °C on"
            f" {chip.platform.name} at any setting; improve the cooling, or start from ambient"
        )
    kept = peak_c <= min(limit_c, RUNAWAY_C - 1)
    best = np.argmax(kept) if kept.any() else np.argmin(peak_c)
    banks = ", banks asleep" if ladder.low_power[best].any() else ""
    label = f"warm ({ladder.frequency_ghz[best]:g} GHz{banks})"
    return steady_start(chip, label, ladder.power_w[best])


def steady_start(chip: Chip, label: str, power_w: Floats) -> Start:
    temperature_c = chip.ambient_c + power_w @ chip.resistance_k_w
    return Start(label, power_w @ chip.thermal.steady_state, temperature_c)


def ambient_start(chip: Chip) -> Start:
    return steady_start(chip, "ambient", np.zeros(len(chip.platform.blocks)))


def start_at_temperatures(
    chip: Chip, label: str, temperature_c: Floats, first_w: Floats | None = None
) -> Start:
    """The steady state that has these block temperatures; blocks given as NaN draw nothing.

    With `first_w`, it is the one that reaches them after an epoch of that power.
    """
    known = np.isfinite(temperature_c)
    power_w = np.zeros(len(known))
    resistance_k_w = chip.resistance_k_w[np.ix_(known, known)]
    power_w[known] = np.linalg.solve(resistance_k_w.T, temperature_c[known] - chip.ambient_c)
    if first_w is not None:
        # Fast modes have forgotten the start by then, so the correction is damped.
        gain_k_w = (chip.thermal.input_gain @ chip.thermal.output_gain)[np.ix_(known, known)]
        jump_k = np.nan_to_num(first_w - power_w)[known] @ gain_k_w
        kept_k_w = resistance_k_w - gain_k_w
        damped = kept_k_w @ kept_k_w.T + _START_DAMPING_K_W**2 * np.eye(len(jump_k))
        power_w[known] -= np.linalg.solve(damped, kept_k_w @ jump_k)
    return steady_start(chip, label, power_w)


def start_at_nodes(chip: Chip, label: str, nodes_k: Sequence[Floats]) -> tuple[Chip, Start]:
    """Any state of the full network, with the chip whose model has the extra modes to hold it."""
    model, modes = start_from(chip.stack_model, chip.platform.stacks, nodes_k)
    chip = replace(chip, stack_model=model)
    return chip, Start(label, modes, chip.ambient_c + modes @ chip.thermal.output_gain)
