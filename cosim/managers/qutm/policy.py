"""A trained 3QUTM policy: its weights, and the chip that they are for."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import count, takewhile
from typing import Any, Literal, TypeAlias

import numpy as np

from cosim.arrays import Floats
from cosim.errors import InputError
from cosim.managers.api import Observation, Setup
from cosim.managers.qutm.classes import Classes
from cosim.managers.qutm.controls import FREQUENCY_ACTIONS, Controls
from cosim.managers.qutm.extended import (
    CHIP_FEATURES,
    CORE_FEATURES,
    SLEEPING_OF_128,
    ExtendedControls,
)
from cosim.managers.qutm.network import Network
from cosim.managers.qutm.paper import MEMORY_ACTIONS, PaperControls
from cosim.platform import LowPowerCosts, Platform

Form: TypeAlias = Literal["extended", "paper"]


@dataclass(frozen=True)
class Domain:
    """What a policy was trained on."""

    platform: str
    cores: int
    bank_grid: tuple[int, int, int]
    range_ghz: tuple[float, float]
    low_power: LowPowerCosts
    epoch_s: float
    limits_c: tuple[float, float]

    @classmethod
    def of(cls, platform: Platform, epoch_s: float, limits_c: tuple[float, float]) -> "Domain":
        cores, memory = platform.cores, platform.memory
        range_ghz = cores.clock.min_ghz, cores.clock.max_ghz
        return cls(
            platform.name, cores.count, memory.grid, range_ghz, memory.low_power, epoch_s, limits_c
        )

    def mismatch(self, platform: Platform) -> str | None:
        """Why the policy cannot run on `platform`, if so. Changed cooling is no obstacle."""
        given = Domain.of(platform, self.epoch_s, self.limits_c)
        if given._chip == self._chip:
            return None
        return f"the policy is for {self._chip}, not {given._chip}"

    @property
    def _chip(self) -> str:
        banks, (low_ghz, high_ghz) = "×".join(map(str, self.bank_grid)), self.range_ghz
        name = self.platform.partition(":")[0]
        return f"{name} ({self.cores} cores, {low_ghz:g} to {high_ghz:g} GHz, {banks} banks)"


@dataclass(frozen=True, eq=False)
class Policy:
    form: Form
    domain: Domain
    weights: Mapping[str, Floats]  # the `state_dict` of its network in `cosim_replay.training`
    classes: Classes | None = None  # for the paper's form
    origin: Mapping[str, Any] = field(default_factory=dict)  # the settings of its training

    def __post_init__(self) -> None:
        """Compiled code checks no index, so every shape is checked here."""
        cores, actions, layers = self.domain.cores, len(self.weights["memory_table"]), self.layers()
        if self.form == "paper":
            width, row_cores = 3 * cores + 3 + math.prod(self.domain.bank_grid), cores
            sound = self.classes is not None and actions - MEMORY_ACTIONS in (0, 1)
        else:
            width, row_cores = CORE_FEATURES + CHIP_FEATURES, 1
            sound = self.classes is None and actions == len(SLEEPING_OF_128)
        for weights, biases in layers:
            sound &= weights.shape == (width, *biases.shape)
            sound &= bool(np.isfinite(weights).all() and np.isfinite(biases).all())
            width = len(biases)
        if not sound or width != row_cores * FREQUENCY_ACTIONS + actions:
            raise InputError("the policy's weights are not finite, or do not fit its form and chip")

    def controls(self, setup: Setup, seen: Observation) -> Controls:
        if self.classes is None:
            return ExtendedControls(setup, seen)
        return PaperControls(setup, seen, self.classes, len(self.weights["memory_table"]))

    def layers(self) -> list[tuple[Floats, Floats]]:
        """Weights, (inputs, outputs), and biases of the layers of a `Network`.

        Comparing the predicted embedding with a table's rows is linear, so the tables fold into
        the last layer. The paper's cosine ranks rows as the product with rows of length 1 does.
        """
        weights = self.weights
        names = takewhile(lambda name: f"{name}.bias" in weights, map("hidden.{}".format, count()))
        hidden = [(weights[f"{name}.weight"].T, weights[f"{name}.bias"]) for name in names]
        tables = [*weights["core_tables"], weights["memory_table"]]
        if self.form == "paper":
            tables = [table / np.linalg.norm(table, axis=1, keepdims=True) for table in tables]
        head = np.vstack([weights["head.weight"].T, weights["head.bias"]])
        slots = np.split(head, len(tables), axis=1)
        scores = np.hstack([slot @ table.T for slot, table in zip(slots, tables, strict=True)])
        return [*hidden, (scores[:-1], scores[-1])]

    def network(self) -> Network:
        return Network.of(self.layers(), len(self.weights["memory_table"]))
