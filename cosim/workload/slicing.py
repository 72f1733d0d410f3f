"""From a recording, indexed by time, to a workload, indexed by work."""

import numpy as np

from cosim.arrays import Floats
from cosim.errors import InputError
from cosim.recording import Recording
from cosim.workload.program import WORK, Program, Task, Workload


def workload_from_recording(recording: Recording) -> Workload:
    """One task for each recorded one, with a slice for each interval that it ran in."""
    tasks = [
        Task(_program(recording, index), arrival_s=task.arrival_s, cores=task.cores)
        for index, task in enumerate(recording.tasks)
    ]
    tasks.sort(key=lambda task: task.arrival_s)
    return Workload(recording.name, tuple(tasks), recording.platform, f"a {recording.tool} run")


def _program(recording: Recording, index: int) -> Program:
    task, decisions, platform = recording.tasks[index], recording.decisions, recording.platform
    if recording.core_dynamic_w is None:
        raise InputError(f"{recording.name} has no power trace")
    span_s = np.diff(np.clip(decisions.edges_s, task.start_s, task.exit_s))
    rows = span_s > 0
    # (slices, threads, cores): where each thread ran
    place = (decisions.task[rows, None] == index) & (
        decisions.thread[rows, None] == np.arange(len(task.cores))[:, None]
    )

    def per_thread(per_core: Floats) -> Floats:
        return np.asarray(np.einsum("stc,sc...->st...", place, per_core[rows]))

    hertz = decisions.frequency_ghz * 1e9
    memory = platform.memory
    stall_share = recording.dram_s / np.maximum(recording.dram_s.sum(1, keepdims=True), 1e-30)
    accesses = recording.bank_accesses
    counted = np.zeros(decisions.low_power.shape) if accesses is None else accesses
    asleep = (counted * decisions.low_power).sum(1) / np.maximum(counted.sum(1), 1e-30)
    awake_s = (memory.latency_ns + 45) * 1e-9
    latency_s = awake_s + asleep * (memory.low_power.latency_ns - memory.latency_ns) * 1e-9

    work = np.zeros(place.shape[:2], WORK)
    work["instructions"] = per_thread(recording.instructions)
    work["compute_cycles"] = per_thread(recording.compute_s * hertz)
    work["cache_cycles"] = per_thread(recording.private_cache_s * hertz)
    work["uncore_cycles"] = per_thread(recording.shared_cache_s * decisions.uncore_ghz * 1e9)
    work["serial_misses"] = per_thread(recording.dram_s / latency_s[:, None])
    work["dram_s"] = work["serial_misses"] * awake_s
    work["accesses"] = per_thread(stall_share * counted.sum(1, keepdims=True))
    work["alive"] = place.any(2)
    busy_s = recording.compute_s + recording.private_cache_s + recording.shared_cache_s
    work["wait_s"] = (span_s[rows] - per_thread(busy_s + recording.dram_s).max(1))[:, None]

    volts = platform.cores.clock.volts(decisions.frequency_ghz)[..., None]
    work_w = np.nan_to_num(
        np.maximum(recording.core_dynamic_w / volts**2 - platform.cores.idle_w, 0)
    )
    energy_j = per_thread(work_w * np.diff(decisions.edges_s)[:, None, None])
    own = None if accesses is None else accesses[rows] * per_thread(stall_share).sum(1)[:, None]
    return Program(task.name, work, energy_j, own, recording.epoch_s)
