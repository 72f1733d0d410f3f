"""Every setting of a run but its workload and manager."""

import math
from dataclasses import dataclass
from pathlib import Path

from cosim.errors import SettingError
from cosim.platform import Platform

# Each option must lie in its range, set far beyond any real use.
_RANGES = {
    "limit_c": (-200.0, 1000.0),
    "throttle_c": (-200.0, 1000.0),
    "duration_s": (1e-9, 1e6),
    "epoch_ms": (1e-3, 1e4),
    "tolerance_k": (1e-4, 10.0),
    "seed": (0, 2**63 - 1),
}


@dataclass(frozen=True)
class Options:
    """None means the workload's own value: a result folder brings its platform, epoch and start."""

    platform: str | Path | Platform | None = None  # a name or a TOML file, then [:key=value,...]
    limit_c: float = 75.0  # managers' thresholds and the warm start follow it
    duration_s: float | None = None  # repeat the workload for this much simulated time
    epoch_ms: float | None = None  # between decisions; 1 if the workload has no value of its own
    lpm: str | None = None  # the costs of low-power mode: "comet" or "3qutm"
    start: str | None = None  # "warm", "ambient", "recorded" or an init file per stack
    arrivals: str | None = None  # "uniform:interval_ms=10", "poisson:interval_ms=10" or "0,5,20"
    seed: int = 0
    match: str | None = None  # reproduce the thermal numbers of "comet" or "hotspot7"
    throttle_c: float | None = None  # a hardware throttle overrules the manager from here up
    sensors: str | None = None  # "noise_k=0.5,step_k=1,delay_epochs=1,blocks=C_*"; ideal by default
    tolerance_k: float = 0.01  # of the reduced thermal model
    floorplans: Path | None = None  # for a result folder whose chip is not a stock one

    def __post_init__(self) -> None:
        for name, (low, high) in _RANGES.items():
            value = getattr(self, name)
            if value is not None and not (math.isfinite(value) and low <= value <= high):
                raise SettingError(f"{name} must lie between {low:g} and {high:g}, not {value}")
        if self.floorplans is not None:
            object.__setattr__(self, "floorplans", Path(self.floorplans))
