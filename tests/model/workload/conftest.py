"""Hand-made programs and recordings, and a way to time them."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

from cosim.managers.api import Decision, Manager
from cosim.platforms import named_platform
from cosim.recording import Decisions, RecordedTask, Recording
from cosim.workload.program import SYNC, WORK, Program, Task, Workload
from cosim_replay import run

PLATFORM = named_platform("3d-4core")


@dataclass
class Script(Manager):
    """Takes its decisions in turn."""

    decisions: tuple

    def decide(self, seen):
        return self.decisions[int(seen.epoch.max()) % len(self.decisions)]


@pytest.fixture(scope="session")
def make_program():
    """Each amount of WORK broadcasts to (slices, threads)."""

    def build(slices=8, threads=1, banks=None, meet=False, joint=False, serial_share=0, **amounts):
        work, sync = np.zeros((1, slices, threads), WORK), np.zeros(slices, SYNC)
        for name, value in ({"instructions": 1e6, "compute_cycles": 1e6} | amounts).items():
            work[name] = value
        sync["meet"], sync["joint"], sync["serial_share"] = meet, joint, serial_share
        shares = np.broadcast_to(np.full(128, 1 / 128) if banks is None else banks, (slices, 128))
        energy_j = work["instructions"][0, ..., None] * 0.6e-9
        alive = np.ones((slices, threads), bool)
        return Program("made", work, (64.0,), sync, alive, energy_j, shares, 1e-3)

    return build


@pytest.fixture(scope="session")
def replay():
    """Run programs or tasks under one decision, given by keyword, or under a `script` of them."""

    def call(*parts, script=None, platform=PLATFORM, epoch_ms=1.0, **decision):
        tasks = tuple(part if isinstance(part, Task) else Task(part) for part in parts)
        manager = Script(script or (Decision(**decision),))
        return run(Workload("made", tasks, platform), manager, start="ambient", epoch_ms=epoch_ms)

    return call


@pytest.fixture(scope="session")
def make_recording():
    """One task on the first cores, from the share of each 1 ms that each thread was busy."""

    def build(busy, ghz=2.0, stalled=0.0, **changes):
        intervals, threads = np.shape(busy)
        busy_s = np.pad(busy, [(0, 0), (0, 4 - threads)]) * 1e-3
        used = np.broadcast_to(np.arange(4) < threads, busy_s.shape)
        frequency_ghz = np.zeros(busy_s.shape) + ghz
        decisions = Decisions(
            np.arange(intervals + 1) * 1e-3,
            frequency_ghz,
            np.zeros((intervals, 128), bool),
            np.where(used, 0, -1),
            np.where(used, np.arange(4), -1),
            uncore_ghz=3.6,
        )
        recording = Recording(
            name="made",
            tool="comet",
            platform=PLATFORM,
            epoch_s=1e-3,
            tasks=(RecordedTask("made", 0.0, 0.0, intervals * 1e-3, tuple(range(threads))),),
            decisions=decisions,
            instructions=busy_s * (1 - stalled) * frequency_ghz * 1e9,
            compute_s=busy_s * (1 - stalled),
            private_cache_s=0 * busy_s,
            shared_cache_s=0 * busy_s,
            dram_s=busy_s * stalled,
            core_dynamic_w=None,
            bank_accesses=None,
            temperature_c=None,
        )
        return replace(recording, **changes)

    return build
