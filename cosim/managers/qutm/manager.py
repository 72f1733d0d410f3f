"""A trained 3QUTM policy as a manager."""

import math
from collections.abc import Callable
from dataclasses import replace

from cosim.errors import SettingError
from cosim.jit import bind
from cosim.managers.api import Decision, Observation, Setup
from cosim.managers.binding import Bound, view
from cosim.managers.compiled import note_once
from cosim.managers.qutm.controls import Layout, Seen
from cosim.managers.qutm.guard import Guard, overrule
from cosim.managers.qutm.network import choose
from cosim.managers.qutm.policy import Domain, Policy

_DECISION_US = {"extended": (8.0, 16.0), "paper": (4.0, 7.0)}  # as measured on 4 cores and on 16


class Qutm(Bound):
    """Read the state, choose, act and, if `guarded`, overrule what would pass the limit.

    By default the extended form is guarded and the paper's is not.
    """

    def __init__(self, policy: Policy, guarded: bool | None = None) -> None:
        self.policy = policy
        self.guarded = policy.form != "paper" if guarded is None else guarded
        self.decision_us = _DECISION_US[policy.form][policy.domain.cores > 4]

    def start(self, setup: Setup) -> None:
        if problem := self.policy.domain.mismatch(setup.platform):
            raise SettingError(problem)
        if reason := setup.missing_knobs.get("low_power"):
            note_once(f"3qutm manages only the cores: {reason}")
        if differences := _differences(self.policy.domain, setup):
            note_once(f"the 3qutm policy was trained for {' and '.join(differences)}")
        super().start(setup)
        self._setup = setup

    def bound_to(self, seen: Observation) -> Callable[[], object]:
        setup, layout = self._setup, Layout.of(self._setup.platform, self._setup.epoch_s)
        guard = Guard.of(setup, layout) if self.guarded else None
        shown = replace(seen, limit_c=guard.shown_limit_c) if guard else seen
        controls = self.policy.controls(setup, shown)
        pick = bind(choose, self.policy.network(), controls.state, controls.actions)
        steps = [controls.read, pick, controls.act]
        if guard:
            knobs = controls.frequency_ghz, controls.low_power
            steps.append(bind(overrule, guard, layout, view(Seen, seen), *knobs))
        sleeps = "low_power" not in self._setup.missing_knobs
        self._decision = controls.decision if sleeps else Decision(controls.frequency_ghz)
        return lambda: [step() for step in steps]


def _differences(trained: Domain, setup: Setup) -> list[str]:
    (low_c, high_c), costs = trained.limits_c, setup.platform.memory.low_power
    same = {
        trained.platform: trained.platform == setup.platform.name,
        f"limits from {low_c:g} to {high_c:g} °C": (
            low_c <= setup.limit_c.min() and setup.limit_c.max() <= high_c
        ),
        f"epochs of {trained.epoch_s * 1e3:g} ms": math.isclose(trained.epoch_s, setup.epoch_s),
        f"the low-power costs '{trained.low_power.name}'": trained.low_power == costs,
    }
    return [condition for condition, met in same.items() if not met]
