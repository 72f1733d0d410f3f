"""Managers whose rule is a kernel, so that a decision costs about a microsecond."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cache
from typing import Annotated, Any, NamedTuple, TypeAlias

import msgspec
import numpy as np

from cosim.arrays import Records
from cosim.errors import SettingError
from cosim.jit import bind
from cosim.managers.api import Decision, Observation, Setup
from cosim.managers.binding import Bound, view

# Kinds of parameter, with the ranges that are checked.
Kelvin: TypeAlias = Annotated[float, msgspec.Meta(ge=-100, le=100)]
Gap: TypeAlias = Annotated[float, msgspec.Meta(gt=0, le=100)]
Share: TypeAlias = Annotated[float, msgspec.Meta(ge=0, le=1)]
Amount: TypeAlias = Annotated[float, msgspec.Meta(ge=0, le=1e12)]
Count: TypeAlias = Annotated[int, msgspec.Meta(ge=1, le=10**6)]


class Rule(NamedTuple):
    """Each epoch, `kernel(parameters, seen, *arrays)` fills in the arrays of `decision`."""

    kernel: Callable[..., None]
    parameters: Records
    reads: Any  # the type of `seen`: a named tuple of some of an observation's fields
    arrays: tuple[Any, ...]
    decision: Decision


@dataclass
class Compiled(Bound):
    """Subclasses list their parameters as fields, and write `rule`."""

    def __post_init__(self) -> None:
        for field in fields(self):
            if (value := getattr(self, field.name)) is None or not field.repr:
                continue
            try:
                plain = value.item() if isinstance(value, np.generic) else value
                setattr(self, field.name, msgspec.convert(plain, field.type))
            except msgspec.ValidationError as fault:
                raise SettingError(f"bad value {value!r} for {field.name}: {fault}") from None

    def rule(self, setup: Setup) -> Rule:
        raise NotImplementedError("a compiled manager must define rule(self, setup)")

    def parameters(self, **derived: float) -> Records:
        """The numeric fields and `derived`, as a record that a kernel reads by name."""
        values = {field.name: getattr(self, field.name) for field in fields(self)} | derived
        numbers = {name: value for name, value in values.items() if isinstance(value, int | float)}
        return np.array(tuple(numbers.values()), [(name, float) for name in numbers])[()]

    def acting_for(self, setup: Setup) -> "Compiled":
        """The manager whose rule applies."""
        return self

    def start(self, setup: Setup) -> None:
        super().start(setup)
        self._rule = self.acting_for(setup).rule(setup)
        self._decision = self._rule.decision

    def bound_to(self, seen: Observation) -> Callable[[], object]:
        rule = self._rule
        return bind(rule.kernel, rule.parameters, view(rule.reads, seen), *rule.arrays)


@cache
def note_once(text: str) -> None:
    logging.getLogger("cosim").info(text)
