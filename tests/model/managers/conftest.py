"""Managers on the bench: shown observations that a test makes up."""

from dataclasses import fields

import numpy as np
import pytest

from cosim.epoch.observation import observe
from cosim.epoch.state import State
from cosim.managers.api import Observation, Setup
from cosim.platforms import named_platform
from cosim_replay.chip import build_chip


class Bench:
    """One run at 75 °C, whose cores are all busy at the top frequency and whose blocks are cool."""

    def __init__(self, manager, platform="3d-4core", seed=0):
        platform = named_platform(platform) if isinstance(platform, str) else platform
        self.manager, self.chip = manager, build_chip(platform)
        state = State.allocate(platform, 1)
        state.reset(platform, np.arange(1))
        views = observe(state, state.temperature_c, platform)
        self.seen = seen = Observation(
            **{field.name: getattr(views, field.name).copy() for field in fields(views)}
        )
        seen.limit_c[:], seen.active[:], seen.utilisation[:] = 75, True, 1
        self.heat()
        thermal = self.chip.thermal
        manager.start(Setup(platform, 1e-3, seen.limit_c, np.array([seed]), [[]], thermal, {}))

    def heat(self, cores_c=45.0, banks_c=45.0):
        seen, platform = self.seen, self.chip.platform
        seen.core_temperature_c[:], seen.bank_temperature_c[:] = cores_c, banks_c
        seen.temperature_c[:, platform.core_span] = seen.core_temperature_c.repeat(
            platform.cores.parts, axis=1
        )
        seen.temperature_c[:, platform.bank_span] = banks_c
        seen.peak_c[:] = seen.temperature_c.max()
        return self

    def step(self, **shown):
        """Show one epoch, and take over the settings that the manager asks for."""
        for name, value in shown.items():
            getattr(self.seen, name)[:] = value
        self.seen.epoch[:] += 1
        for knob, value in self.manager.decide(self.seen)._asdict().items():
            if value is not None:
                getattr(self.seen, knob)[:] = value
        return self

    @property
    def ghz(self):
        return self.seen.frequency_ghz[0].tolist()

    @property
    def asleep(self):
        return np.flatnonzero(self.seen.low_power).tolist()


@pytest.fixture(scope="session")
def bench():
    return Bench
