"""Logs as tables, and as HotSpot traces."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from itertools import islice
from pathlib import Path

import numpy as np

from cosim.arrays import Floats
from cosim.bpi.log import MAX_SENSORS, Log
from cosim.errors import InputError, SettingError, unknown_name
from cosim.units import ZERO_C_K
from cosim_adapters.files import require_at_most
from cosim_adapters.table_layout import name_key
from cosim_adapters.tables import Table, read_table

TRUE_PREFIX = "true_w."

_TO_CELSIUS = {"c": (1.0, 0.0), "k": (1.0, -ZERO_C_K), "mc": (1e-3, 0.0)}
_UNIT_WORDS = {"celsius": "c", "kelvin": "k", "millidegrees": "mc"}
_SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_WATTS = {"w": 1.0, "mw": 1e-3, "uw": 1e-6}
_PLAUSIBLE_C = (-60.0, 220.0)
_NOT_A_SENSOR = re.compile(
    rf"^{re.escape(TRUE_PREFIX)}|ambient|^(index|row)$|[\W_](m?[wvs]|[kmg]?hz|rpm|%)\W?$",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Reading:
    """How to read a log. Everything that is left out has the meaning of the standard layout."""

    unit: str | None = None  # of temperature: c, k or mc; °C in a table, kelvin in a trace
    sensors: Sequence[str] = ()  # names or patterns such as C_*; by default every temperature
    time_column: str = "time_s"
    time_unit: str | None = None  # by default the one that ends the column's name, or seconds
    power_column: str = "total_power_w"
    power_unit: str | None = None  # likewise, or watts
    power: Path | None = None  # for a HotSpot temperature trace: its power trace, or the totals
    step_s: float | None = None  # for a HotSpot temperature trace


def read_log_table(path: Path, reading: Reading) -> Log:
    """A table of time, total power and a temperature per sensor; `true_w.SENSOR` is optional."""
    table = read_table(path, columns=[reading.time_column, reading.power_column])
    taken = {
        table.position(reading.time_column, "; name yours with --time-column"),
        table.position(reading.power_column, "; name yours with --power-column"),
    }
    if (time_s := table.elapsed_s(reading.time_column)) is None:
        scale = _scale("time unit", reading.time_unit, reading.time_column, _SECONDS)
        time_s = table.numbers(reading.time_column) * scale
    if (backwards := np.flatnonzero(np.diff(time_s) <= 0)).size:
        row = int(backwards[0]) + 1
        problem = f"time goes from {time_s[row - 1]:.15g} to {time_s[row]:.15g}, but must increase"
        raise table.error(f"{problem}; log one run, with enough digits in its times", row)
    sensors, temperature_c = _temperatures(table, taken, reading.sensors, reading.unit or "c")
    true_names = [TRUE_PREFIX + sensor for sensor in sensors]
    return Log(
        time_s,
        table.numbers(reading.power_column, missing_ok=True) * _watts(reading),
        temperature_c,
        sensors,
        _columns(table, true_names) if all(name in table for name in true_names) else None,
    )


def read_log_trace(path: Path, power_path: Path, reading: Reading) -> Log:
    """A HotSpot temperature trace. Each row of the power trace is summed to give the total."""
    if reading.step_s is None or not 0 < reading.step_s < np.inf:
        raise SettingError("a HotSpot trace has no times; give its sampling interval with --step-s")
    table, powers = read_table(path), read_table(power_path)
    if _is_number(powers.names[0]):
        powers = read_table(power_path, header=False)
    if len(powers) != len(table):
        raise InputError(f"has {len(powers)} rows, but {path} has {len(table)}", power_path)
    sensors, temperature_c = _temperatures(table, set(), reading.sensors, reading.unit or "k")
    summed = [
        i
        for i, name in enumerate(powers.names)
        if name_key(name) != name_key(reading.time_column) and powers.holds_numbers(i)
    ]
    total_w = _columns(
        powers, [reading.power_column] if reading.power_column in powers else summed
    ).sum(axis=1)
    known, scale = all(name in powers for name in sensors), _watts(reading)
    true_w = _columns(powers, sensors) * scale if known else None
    time_s = reading.step_s * np.arange(1, len(table) + 1)
    return Log(time_s, total_w * scale, temperature_c, sensors, true_w)


def read_true_powers(path: Path, log: Log) -> Floats:
    """A table or HotSpot power trace with a column of watts under each sensor's name."""
    table = read_table(path, columns=log.sensors)
    true_w = _columns(table, log.sensors)
    if len(table) != len(log):
        raise InputError(f"has {len(table)} rows, but the log has {len(log)}", path)
    return true_w


def choose_sensors(names: Sequence[str], patterns: Sequence[str], path: Path) -> list[str]:
    """The names that the patterns match, in the patterns' order."""
    chosen: list[str] = []
    for pattern in patterns:
        matches = (
            [name for name in names if name == pattern]
            or [name for name in names if fnmatch(name.casefold(), pattern.casefold())]
            or [name for name in names if name_key(name) == name_key(pattern)]
        )
        if not matches:
            raise InputError(f"no sensor '{pattern}' among: {', '.join(names)}", path)
        chosen += matches
    return list(dict.fromkeys(chosen))


def _temperatures(
    table: Table, taken: set[int], patterns: Sequence[str], unit: str
) -> tuple[tuple[str, ...], Floats]:
    places = {name: i for i, name in enumerate(table.names) if name and i not in taken}
    names = list(places)
    if patterns:
        sensors = choose_sensors(names, patterns, table.path)
    else:
        likely = (name for name in names if not _NOT_A_SENSOR.search(name))
        filled = (name for name in likely if table.holds_numbers(places[name]))
        sensors = list(islice(filled, MAX_SENSORS + 1))
        others = [n for n in names if n not in sensors and not n.casefold().startswith(TRUE_PREFIX)]
        if others and len(sensors) <= MAX_SENSORS:
            logging.getLogger("cosim").info(f"not taken as sensors: {', '.join(others)}")
    require_at_most(len(sensors), MAX_SENSORS, "sensors; choose some with --sensor", table.path)
    if not sensors:
        raise InputError("there is no column of temperatures", table.path, table.header_line)
    unit = _UNIT_WORDS.get(unit.lower(), unit.lower())
    if unit not in _TO_CELSIUS:
        raise SettingError(unknown_name("temperature unit", unit, _TO_CELSIUS))
    scale, zero_c = _TO_CELSIUS[unit]
    temperature_c = _columns(table, sensors) * scale + zero_c
    for name, readings_c in zip(sensors, temperature_c.T, strict=True):
        present = np.flatnonzero(np.isfinite(readings_c))
        if not present.size:
            raise InputError(f"column '{name}' has no readings", table.path, table.header_line)
        usual_c = np.quantile(readings_c[present], 0.5, method="lower")
        if not _PLAUSIBLE_C[0] < usual_c < _PLAUSIBLE_C[1] or (unit == "mc" and abs(usual_c) < 0.5):
            raise table.error(
                f"column '{name}' would be at {usual_c:.4g} °C; give its unit with --unit c, k "
                "or mc, or name the sensors with --sensor if it is no temperature",
                present[0],
            )
    return tuple(sensors), temperature_c


def _columns(table: Table, columns: Sequence[str | int]) -> Floats:
    if not columns:
        raise InputError("there is no column of numbers", table.path, table.header_line)
    return np.column_stack([table.numbers(column, missing_ok=True) for column in columns])


def _watts(reading: Reading) -> float:
    return _scale("power unit", reading.power_unit, reading.power_column, _WATTS)


def _scale(kind: str, unit: str | None, column: str, scales: dict[str, float]) -> float:
    if unit is None:
        words = re.findall(r"[a-z]+", re.sub("[µμ]", "u", column.lower()))
        return scales.get(words[-1], 1.0) if words else 1.0
    if unit.lower() not in scales:
        raise SettingError(unknown_name(kind, unit, scales))
    return scales[unit.lower()]


def _is_number(text: str) -> bool:
    return re.fullmatch(r"[-+\d.,eE]*\d[.,]?", text) is not None
