"""Every setting of 3QUTM's training."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

import msgspec
import numpy as np

from cosim.errors import SettingError, unknown_name
from cosim.managers.qutm.policy import Form
from cosim_replay.gym.speed_reward import RewardWeights
from cosim_replay.specs import parse_specs, typed_values

_WEIGHTS = RewardWeights()


@dataclass(frozen=True)
class Settings:
    """The defaults are the extended form's; `settings_for` gives those of either."""

    form: Form = "extended"
    seed: int = 0
    fine_tune: str | None = None  # begin from a policy's file or folder, or "3d-4core" as shipped

    # The chip and the episodes. A round is one episode of each run, and then updates.
    platform: str | None = None  # that of the first workload, or 3d-4core
    lpm: str | None = None  # the platform's own costs by default
    epoch_ms: float = 1.0
    lowest_limit_c: float = 65.0
    highest_limit_c: float = 75.0
    workloads: tuple[str, ...] = ()  # none means the training kernels and synthetic programs
    rounds: int = 16
    runs: int = 80
    episode_epochs: int = 80
    updates_per_round: int = 100

    # The network.
    embedding_width: int = 16
    wake_action: bool = False  # gives the paper's form a 26th memory action: no bank sleeps
    cosine_target: Literal["refined", "taken"] = "refined"  # what the paper's form proposes

    # The learner.
    discount: float = 0.96
    minibatch: int = 128
    capacity: int = 100_000
    duplicates: bool = True  # store violations and the best 5 % of rewards twice
    priority_exponent: float = 0.3  # 0 samples uniformly
    learning_rate: float = 5e-3
    final_learning_rate: float = 1e-4
    weight_decay: float = 0.0
    target_period: int = 25  # in updates
    final_exploration: float = 0.15

    # The extended form's reward.
    energy_weight: float = _WEIGHTS.energy
    overshoot_per_k: float = _WEIGHTS.overshoot_per_k
    margin_k: float = _WEIGHTS.margin_k

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if field.type in (int, float):
                low, high = _RANGES.get(field.name, (1 if field.type is int else 0, 1e9))
                if not low <= value <= high:
                    raise SettingError(f"{field.name} must lie between {low:g} and {high:g}")
        if self.lowest_limit_c > self.highest_limit_c:
            raise SettingError("lowest_limit_c must not be above highest_limit_c")
        if self.capacity < self.runs * self.episode_epochs:
            raise SettingError("capacity must hold a round: runs × episode_epochs transitions")

    @property
    def updates(self) -> int:
        return self.rounds * self.updates_per_round

    def exploration(self, done: float) -> float:
        """ε once the share `done` of training has passed: the paper's curve, for 500 episodes."""
        return self.final_exploration + (1 - self.final_exploration) * math.exp(-0.01 * 500 * done)

    def embedding_weight(self, done: float) -> float:
        """λ, which rises from 0.01 to 1 in steps of 0.001."""
        return round(0.01 + 0.99 * done, 3)

    def rate(self, done: float) -> float:
        remaining = (1 + math.cos(math.pi * done)) / 2
        return self.final_learning_rate + remaining * (
            self.learning_rate - self.final_learning_rate
        )


_RANGES = {
    "seed": (0, 2**63 - 1),
    "discount": (0, 0.999),
    "final_exploration": (0, 1),
    "priority_exponent": (0, 2),
    "learning_rate": (1e-9, 1),
    "final_learning_rate": (0, 1),
    "embedding_width": (1, 1024),
    "runs": (1, 4096),
    "minibatch": (1, 65536),
    "capacity": (1, 2e6),
}

_PAPER = Settings(
    form="paper",
    rounds=20,
    runs=48,
    updates_per_round=125,
    discount=0.95,
    minibatch=64,
    priority_exponent=1.0,
    learning_rate=1e-3,
    final_learning_rate=1e-3,
    weight_decay=1e-5,
    target_period=1000,
    final_exploration=0.001,
)


def settings_for(form: str = "extended", **changes: Any) -> Settings:
    defaults = {"extended": Settings(), "paper": _PAPER}
    if form not in defaults:
        raise SettingError(unknown_name("form", form, defaults))
    types = Settings.__annotations__
    for name, value in changes.items():
        if name not in types:
            raise SettingError(unknown_name("setting", name, types))
        try:
            plain = msgspec.to_builtins(value, enc_hook=_plain)
            changes[name] = msgspec.convert(plain, types[name])
        except msgspec.ValidationError as fault:
            raise SettingError(f"bad value {value!r} for {name}: {fault}") from None
    return replace(defaults[form], **changes)


def parse_changes(texts: Sequence[str]) -> dict[str, Any]:
    """Changes to the settings from texts of the form `key=value,key=value`."""
    changes: dict[str, Any] = {}
    for text in texts:
        if "=" not in text:
            raise SettingError(f"cannot read '{text}'; the form is key=value,key=value")
        for spec in parse_specs(f"settings:{text}"):
            changes |= typed_values(spec.parameters, Settings.__annotations__)
    return changes


def _plain(value: object) -> object:
    """Settings are stored as JSON, so NumPy's numbers and paths become Python's and text."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, np.generic):
        return value.item()
    raise SettingError(
        f"a setting must be a number, a name or a path, not a {type(value).__name__}"
    )
