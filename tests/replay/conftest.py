"""Synthetic workloads whose timing can be worked out by hand."""

import numpy as np
import pytest

from cosim.platforms import named_platform
from cosim.recording import Decisions, RecordedTask, Recording
from cosim.workload.program import Task, Workload
from cosim.workload.slicing import workload_from_recording

PLATFORM = named_platform("3d-4core")


def _program(length_ms=10, threads=1, stalled=0.0, work_w=6.0):
    """Takes `length_ms` at 4 GHz, a share `stalled` of it waiting for DRAM."""
    shape, banks = (length_ms, PLATFORM.cores.count), PLATFORM.memory.banks
    used = np.broadcast_to(np.arange(shape[1]) < threads, shape)
    decisions = Decisions(
        edges_s=np.arange(length_ms + 1) * 1e-3,
        frequency_ghz=np.full(shape, 4.0),
        low_power=np.zeros((length_ms, banks), bool),
        task=np.where(used, 0, -1),
        thread=np.where(used, np.arange(shape[1]), -1),
        uncore_ghz=3.6,
    )
    recording = Recording(
        name="steady",
        tool="comet",
        platform=PLATFORM,
        epoch_s=1e-3,
        tasks=(RecordedTask("steady", 0.0, 0.0, length_ms * 1e-3, tuple(range(threads))),),
        decisions=decisions,
        instructions=used * 4e6,
        compute_s=used * (1 - stalled) * 1e-3,
        private_cache_s=np.zeros(shape),
        shared_cache_s=np.zeros(shape),
        dram_s=used * stalled * 1e-3,
        core_dynamic_w=(used * work_w + 1.4**2 * PLATFORM.cores.idle_w[0])[..., None],
        bank_accesses=np.full((length_ms, banks), 100.0 * stalled * threads),
        temperature_c=None,
    )
    return workload_from_recording(recording).tasks[0].program


@pytest.fixture(scope="session")
def program():
    return _program


@pytest.fixture(scope="session")
def workload():
    """A workload of programs or tasks."""

    def build(*parts):
        tasks = (part if isinstance(part, Task) else Task(part) for part in parts)
        return Workload("synthetic", tuple(tasks), PLATFORM)

    return build


@pytest.fixture(scope="session")
def hot(workload):
    """Four tasks of 200 ms that settle at 69 °C at the top frequency."""
    return workload(*(Task(_program(stalled=share), repeats=20) for share in (0, 0, 0.1, 0.8)))
