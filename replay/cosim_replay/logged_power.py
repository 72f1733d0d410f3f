"""The power that a simulator logged, as it stands or with CoMeT's faults corrected."""

import numpy as np

from cosim.arrays import Floats
from cosim.recording import Recording


def is_logged_as_comet(target: Recording) -> bool:
    """Whether the cores' logged power has just the fault that `match="comet"` reproduces."""
    if target.tool != "comet" or target.core_dynamic_w is None or target.logged_dynamic_w is None:
        return target.tool == "comet" and target.temperature_c is not None
    platform, frequency_ghz = target.platform, target.decisions.frequency_ghz
    idle_w = platform.cores.clock.volts(frequency_ghz) ** 2 * sum(platform.cores.idle_w)
    work_w = target.core_dynamic_w.sum(2) - idle_w
    expected_w = idle_w + work_w * frequency_ghz / frequency_ghz.max(1, keepdims=True)
    logged_w = target.logged_dynamic_w[:, platform.core_span].reshape(*idle_w.shape, -1).sum(2)
    return bool(np.nansum(np.abs(logged_w - expected_w)) <= 0.02 * np.nansum(logged_w))


def recorded_power_w(recording: Recording, match: str | None) -> Floats | None:
    """(intervals, blocks) with leakage, NaN where unlogged; as logged only to match CoMeT."""
    total_w, logged_w = recording.logged_total_w, recording.logged_dynamic_w
    if match == "comet" or total_w is None or logged_w is None:
        return total_w
    platform, power_w = recording.platform, total_w.copy()
    if recording.core_dynamic_w is not None:
        cores = platform.core_span
        power_w[:, cores] += recording.core_dynamic_w.reshape(len(total_w), -1) - logged_w[:, cores]
    if recording.bank_accesses is not None:
        memory, decisions, banks = platform.memory, recording.decisions, platform.bank_span
        factor = np.where(decisions.low_power, memory.low_power.dynamic_factor, 1)
        access_j = recording.bank_accesses * factor * memory.access_nj * 1e-9
        access_w = access_j / np.diff(decisions.edges_s)[:, None]
        power_w[:, banks] += access_w + memory.refresh_w - logged_w[:, banks]
    return power_w
