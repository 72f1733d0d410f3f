"""A manager's read-only window on the state."""

from typing import Any

from numpy.typing import NDArray

from cosim.arrays import Floats
from cosim.epoch.state import State
from cosim.managers.api import Observation
from cosim.platform import Platform


def observe(state: State, sensed_c: Floats, platform: Platform) -> Observation:
    """Views that follow `state` from epoch to epoch, so that observing costs nothing."""
    runs, cores = state.runs[:, None], state.cores
    views = {
        "epoch": runs["epochs"],
        "time_s": runs["time_s"],
        "limit_c": runs["limit_c"],
        "peak_c": runs["sensed_peak_c"],
        "total_power_w": runs["power_w"],
        "uncore_ghz": runs["uncore_ghz"],
        "next_task": runs["next_task"],
        "waiting_tasks": runs["waiting"],
        "frequency_ghz": cores["frequency_ghz"],
        "cache_ways": cores["cache_ways"],
        "task": cores["task"],
        "thread": cores["thread"],
        "active": cores["active"],
        "instructions": cores["instructions"],
        "ipc": cores["ipc"],
        "utilisation": cores["utilisation"],
        "busy_s": cores["busy_s"],
        "dram_stall_s": cores["dram_s"],
        "dram_accesses": cores["dram_accesses"],
        "core_power_w": cores["power_w"],
        "core_dynamic_w": cores["dynamic_w"],
        "core_temperature_c": cores["temperature_c"],
        "low_power": state.low_power,
        "bank_accesses": state.bank_accesses,
        "bank_power_w": state.power_w[:, platform.bank_span],
        "bank_temperature_c": sensed_c[:, platform.bank_span],
        "power_w": state.power_w,
        "temperature_c": sensed_c,
    }
    return Observation(**{name: _read_only(array) for name, array in views.items()})


def _read_only(array: NDArray[Any]) -> NDArray[Any]:
    view = array.view()
    view.flags.writeable = False
    return view
