"""What the published baselines share: their forms, and parameters that are tuned by default."""

import math
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, Literal, Self, TypeVar, cast

from cosim.errors import SettingError
from cosim.managers.api import Setup
from cosim.managers.compiled import Compiled, note_once
from cosim.managers.groups import cores_lie_on_memory
from cosim.managers.stand_in import StandIn
from cosim.managers.tuned import TUNED
from cosim.platform import LOW_POWER_COSTS, Platform

Value = TypeVar("Value")


def tunable(untuned: Value) -> Value:
    """A parameter that, unless it is given, takes its value from the form."""
    return cast(Value, field(default=None, metadata={"untuned": untuned}))


def nearest_tuning(platform: Platform) -> str:
    """The key in `TUNED` of the stack and low-power costs that are most like the platform's."""
    latency_ns = max(platform.memory.low_power.latency_ns, 1.0)
    costs = min(LOW_POWER_COSTS.values(), key=lambda c: abs(math.log(c.latency_ns / latency_ns)))
    return f"3d-{4 if platform.cores.count <= 8 else 16}core {costs.name}"


@dataclass(kw_only=True)
class Baseline(Compiled):
    """A reconstruction with tuned or untuned parameters, or the stand-in that 3QUTM compared."""

    name: ClassVar[str]
    stand_in: ClassVar[StandIn | None] = None

    form: Literal["tuned", "untuned", "compared"] = "tuned"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.form != "compared":
            return
        if self.stand_in is None:
            raise SettingError(f"{self.name} has no 'compared' form; use 'tuned' or 'untuned'")
        if given := [name for name in self.untuned() if getattr(self, name) is not None]:
            raise SettingError(f"the 'compared' form of {self.name} has no parameter {given[0]}")

    @classmethod
    def untuned(cls) -> dict[str, Any]:
        return {f.name: f.metadata["untuned"] for f in fields(cls) if "untuned" in f.metadata}

    def on(self, platform: Platform) -> Self:
        """A copy with every parameter filled in. Tunings hold only where cores lie on memory."""
        values, tunings = self.untuned(), TUNED.get(self.name)
        if self.form == "tuned" and tunings and cores_lie_on_memory(platform):
            values |= tunings.get(nearest_tuning(platform), next(iter(tunings.values())))
        return replace(self, **{k: v for k, v in values.items() if getattr(self, k) is None})

    def acting_for(self, setup: Setup) -> Compiled:
        chosen = self.stand_in if self.form == "compared" else self.on(setup.platform)
        return cast(Compiled, chosen)

    def banks_sleep(self, setup: Setup) -> bool:
        """Whether the run allows low-power mode; if not, say that only the cores are managed."""
        if reason := setup.missing_knobs.get("low_power"):
            note_once(f"{self.name} manages only the cores: {reason}")
        return not reason
