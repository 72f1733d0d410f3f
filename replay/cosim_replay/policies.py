"""Trained 3QUTM policies: the shipped ones, and those in a user's files."""

import math
from pathlib import Path

import trace_samples
from cosim.errors import InputError, SettingError
from cosim.managers.qutm.manager import Qutm
from cosim.managers.qutm.policy import Form, Policy
from cosim.platform import LOW_POWER_COSTS, Platform
from cosim_adapters.policy_file import read_policy
from cosim_replay.experiment import Experiment

SHIPPED = Path(trace_samples.__file__).with_name("policies")
SHIPPED_PLATFORMS = ("3d-4core", "3d-16core")


def shipped_path(platform: str, lpm: str, form: Form) -> Path:
    return SHIPPED / f"3qutm-{form}-{platform}-{lpm}.safetensors"


def find_policy(platform: Platform, form: Form | None = None, model: str | None = None) -> Policy:
    """The policy in the file or folder `model`, or else the shipped one for the platform."""
    advice = (
        f"train one with `cosim train 3qutm --platform {platform.name} --out FOLDER`,"
        " then run 3qutm:model=FOLDER"
    )
    stock_name = platform.name.partition(":")[0]
    if model is None and stock_name not in SHIPPED_PLATFORMS:
        raise SettingError(f"no 3qutm policy is shipped for {platform.name}; {advice}")
    latency_ns = max(platform.memory.low_power.latency_ns, 1.0)
    costs = min(LOW_POWER_COSTS.values(), key=lambda c: abs(math.log(c.latency_ns / latency_ns)))
    path = (
        shipped_path(stock_name, costs.name, form or "extended") if model is None else Path(model)
    )
    policy = read_policy(path)
    if problem := policy.domain.mismatch(platform):
        raise InputError(f"{problem}; {advice}", model)
    if form not in (None, policy.form):
        raise InputError(f"holds the form '{policy.form}', not '{form}'", model)
    return policy


def qutm(
    experiment: Experiment,
    form: Form | None = None,
    model: str | None = None,
    guard: bool | None = None,
) -> Qutm:
    """The manager `3qutm`."""
    return Qutm(find_policy(experiment.chip.platform, form, model), guard)
