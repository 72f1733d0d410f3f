"""The calibration schedule as a synthetic workload, so that a replayed chip can be identified."""

import numpy as np

from cosim.bpi.schedule import calibration_schedule
from cosim.errors import SettingError
from cosim.platform import Platform
from cosim.workload.program import Task, Workload
from cosim.workload.synthetic import Phase, program_of

_FULL_LOAD_NJ = 0.8
_BUSY_SHARE = 0.9  # of a phase, so that a core is free again even if its clock had to ramp up


def schedule_workload(platform: Platform, seed: int = 0, ms: float = 200.0) -> Workload:
    """A task for each busy core of each phase of `ms`. They leave the unmetered banks alone."""
    if seed < 0 or not 10 <= ms <= 1e6:
        raise SettingError("the seed must not be negative, and ms must lie between 10 and 1e+06")
    plan = calibration_schedule(platform.cores.count, 1e-3 * ms, seed=seed)
    programs = {
        load: program_of(
            f"load-{load:.0%}", [Phase(1e-3, 0.5, 1e-7, 1, 32, load * _FULL_LOAD_NJ)], platform
        )
        for load in np.unique(plan.load[plan.load > 0])
    }
    tasks = (
        Task(programs[load], round(_BUSY_SHARE * 1e3 * hold_s), float(start_s), (core,))
        for start_s, hold_s, loads in zip(plan.start_s, plan.duration_s, plan.load, strict=True)
        for core, load in enumerate(loads)
        if load
    )
    origin = "synthetic: the loads of `cosim bpi schedule`, and not a recording of any program"
    return Workload("synthetic-schedule", tuple(tasks), platform, origin)
