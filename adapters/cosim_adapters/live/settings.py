"""What a run's `sim.cfg` says to the host: its own settings, and who else holds each knob."""

from dataclasses import dataclass, fields

import msgspec

from cosim.errors import InputError, unknown_name
from cosim_adapters.sniper.config import Config

_SECTION = "cosim/"
_DVFS = "scheduler/open/dvfs/logic"
_MIGRATION = "scheduler/open/migration/logic"
_MAPPING = "scheduler/open/logic"
_DRAM = "scheduler/open/dram/dtm"
_DRAM_EPOCH = "scheduler/open/dram/dram_epoch"
_STEERING_MARGIN_K = 1000.0


@dataclass(frozen=True)
class Settings:
    """The section `[cosim]`, which `-g cosim/KEY=VALUE` sets and the run's `sim.cfg` keeps."""

    limit_c: float = 75.0
    seed: int = 0
    throttle_c: float | None = None
    sensors: str | None = None
    match: str | None = None  # of the thermal model that the manager is given
    workload: str | None = None  # a recording of the same programs, for managers that plan
    timeout_s: float = 120.0  # for a decision
    start_timeout_s: float = 900.0  # for loading the manager, and again for its first decision


def read_settings(config: Config) -> Settings:
    known = [field.name for field in fields(Settings)]
    keys = [key for key in (*config.scalars, *config.arrays) if key.startswith(_SECTION)]
    given = {key.removeprefix(_SECTION): config.text(key) for key in keys}
    if unknown := [name for name in given if name not in known]:
        raise InputError(unknown_name("setting of cosim", unknown[0], known), config.path)
    for name in ("timeout_s", "start_timeout_s"):
        config.positive(_SECTION + name, 1.0)
    try:
        return msgspec.convert(given, Settings, strict=False)
    except msgspec.ValidationError as fault:
        raise InputError(f"a setting in [cosim] has a bad value: {fault}", config.path) from None


def epoch_ns(config: Config) -> int:
    """HotSniper's interval is an argument of its scripts, and normally equals its DVFS epoch."""
    keys = ("hotspot/sampling_interval", "scheduler/open/dvfs/dvfs_epoch")
    return next((config.count(key, most=10**12) for key in keys if key in config), 1_000_000)


def is_open(config: Config) -> bool:
    return config.text("scheduler/type") == "open"


def steers_banks(config: Config) -> bool:
    return is_open(config) and config.text(_DRAM, "off") == "lowpower"


def refuse_rivals(config: Config) -> None:
    """Raise if a policy of the simulator would undo a manager's work or read the steering."""

    def require(key: str, allowed: tuple[str, ...], reason: str) -> None:
        if (value := config.text(key, allowed[0])).lower() not in allowed:
            raise config.error(key, f"is '{value}': {reason}; add -g {key}={allowed[0]}")

    require("dvfs/simple/cores_per_socket", ("1",), "cores would share a clock")
    if not is_open(config):
        return
    require(_DVFS, ("off",), "that policy would fight the manager")
    require(_MIGRATION, ("off",), "that policy would fight the manager")
    require(_DRAM, ("lowpower", "off"), "the bridge can steer only the stock policy")
    if "memory/type_of_stack" in config:
        require("reliability/enabled", ("false", "no", "0"), "ageing would cap the frequencies")
    if steers_banks(config):
        require(_MAPPING, ("first_unused",), "it could read the values that steer the banks")
        require("perf_model/dram/type", ("constant",), "sleeping banks would be no slower")
        if epoch_ns(config) % config.count(_DRAM_EPOCH, most=10**12):
            raise config.error(
                _DRAM_EPOCH, f"must divide the epoch of {epoch_ns(config)} ns, or modes come late"
            )


def missing_knobs(config: Config) -> dict[str, str]:
    """The fields of a decision that this run cannot carry out, each with the reason."""
    missing = {"cache_ways": "Sniper cannot divide a cache while it runs"}
    if "memory/type_of_stack" not in config:
        missing["low_power"] = "HotSniper has no memory banks"
    elif not steers_banks(config):
        missing["low_power"] = f"it needs -g scheduler/type=open -g {_DRAM}=lowpower"
    if config.text("scheduler/type") not in ("open", "pinned"):
        missing["core_rank"] = missing["move_to"] = "it needs scheduler/type open or pinned"
    elif is_open(config) and config.text(_MAPPING) != "first_unused":
        missing["core_rank"] = missing["move_to"] = (
            f"the policy {config.text(_MAPPING)} places tasks; add -g {_MAPPING}=first_unused"
        )
    return missing


def steering(config: Config, asleep: list[bool]) -> tuple[str, str]:
    """The file that the policy `lowpower` reads, and the text that makes it choose `asleep`."""
    hot_c = config.number(f"{_DRAM}/dtm_critical_temperature") + _STEERING_MARGIN_K
    cold_c = config.number(f"{_DRAM}/dtm_recovered_temperature") - _STEERING_MARGIN_K
    names = "\t".join(f"B_{bank}" for bank in range(len(asleep)))
    values = "\t".join(f"{hot_c if sleeps else cold_c:.0f}" for sleeps in asleep)
    return config.text(
        "hotspot/log_files/combined_insttemperature_trace_file"
    ), f"{names}\n{values}\n"
