"""Traces, with their units and the order of their columns."""

import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from cosim.errors import InputError, SettingError
from cosim.units import ZERO_C_K
from cosim_adapters.exchange import formats, ice, reports, tool_traces
from cosim_adapters.exchange.floorplans import notes
from cosim_adapters.exchange.series import Quantity, Series, shifted
from cosim_replay.conversion.files import AnyPath, File, counted, write_bytes

_COLDEST_KELVIN = 200.0  # no chip is colder, and none is that many °C all over and all the time
_REPORTS: dict[str, Callable[[Path], Series]] = {
    "counters": reports.counter_table,
    "summary": reports.summary_table,
    "cpi-stack": reports.cpi_table,
    "mcpat": reports.mcpat_table,
    "stattrace": reports.script_table,
}


def read_series(
    origin: File, asked: Quantity | None, wanted: Quantity | None, as_logged: bool = False
) -> Series:
    """`asked` is the user's word for what it holds; `wanted` is what the new name says."""
    path, named = origin.path, formats.quantity_in_name(origin.path)
    if origin.format in _REPORTS:
        return _REPORTS[origin.format](path)
    if origin.format in formats.TRACE_TOOLS:
        series = tool_traces.read_tool_trace(path)
    elif origin.format == "3d-ice":
        series = ice.inline_power(ice.read_ice_floorplan(path), path)
    else:
        from cosim_adapters.exchange import pact, table_traces

        if origin.format == "parquet":
            series = table_traces.read_parquet_trace(path, asked or wanted)
        else:
            series = (
                pact.read_pact_power if origin.format == "pact" else table_traces.read_csv_trace
            )(path)

    if series.quantity and asked and series.quantity != asked:
        raise InputError(f"it holds {series.quantity}, not {asked}", path)
    if not series.quantity:
        series = replace(series, quantity=asked or named or wanted)
        if series.quantity == "temperature" and origin.format not in ("comet", "hotsniper"):
            series = _in_celsius(series, origin)
    if not asked and {series.quantity, wanted} == {"power", "temperature"}:
        raise InputError(
            f"it holds {series.quantity}, but the destination is named for {wanted}; "
            "choose another name, or confirm with --quantity",
            path,
        )
    if origin.format == "hotsniper" and series.quantity == "power" and not as_logged:
        series = tool_traces.relabelled(series, path)
    return series


def _in_celsius(series: Series, origin: File) -> Series:
    """HotSpot writes kelvin, its forks write °C under the same suffix, and a table may not say."""
    kelvin = series.values.min() > _COLDEST_KELVIN
    if kelvin != (origin.format == "hotspot"):
        notes.warning(
            f"note: {origin.path}: the values are taken as {'kelvin' if kelvin else '°C'}"
        )
    return replace(series, values=shifted(series.values, -ZERO_C_K)) if kelvin else series


def timed(series: Series, interval_ms: float, origin: File) -> Series:
    if not 0 < interval_ms < math.inf:
        raise SettingError(f"--interval-ms must be positive, not {interval_ms:g}")
    # HotSniper leaves the first interval out of its logs.
    first = 1 + origin.path.name.lower().startswith(("periodicpower.log", "periodicthermal.log"))
    return replace(
        series, time_s=((first + np.arange(len(series.values))) * interval_ms / 1e3).round(15)
    )


def write_series(
    series: Series, origin: File, target: File, order: AnyPath | None, overwrite: bool
) -> str:
    if order:
        series = tool_traces.in_floorplan_order(series, Path(order))
    elif target.format == "comet" and not target.path.name.lower().startswith("full_"):
        series = tool_traces.in_comet_order(series)
    elif target.format == "hotsniper":
        series = tool_traces.in_hotsniper_order(series)
    elif (
        target.format == "hotspot"
        and origin.format == "comet"
        and series.names == tool_traces.in_comet_order(series).names
    ):
        series = tool_traces.in_comet_order(series, "BC")

    if target.format in ("csv", "parquet"):
        from cosim_adapters.exchange.table_traces import write_csv_trace, write_parquet_trace

        writer = write_csv_trace if target.format == "csv" else write_parquet_trace
        writer(target.path, series, overwrite=overwrite)
    elif origin.format in _REPORTS:
        raise SettingError(
            f"{origin.path.name} is no trace of blocks; it converts to .csv or .parquet"
        )
    elif target.format == "pact" and series.quantity == "power":
        from cosim_adapters.exchange.pact import pact_power_text

        write_bytes(target.path, pact_power_text(series).encode(), overwrite)
    elif target.format not in formats.TRACE_TOOLS or formats.suffix_of(target.path) == ".flp":
        raise SettingError(
            "a trace is no floorplan, and PACT and 3D-ICE hold only power; "
            "for 3D-ICE, convert a floorplan with --power TRACE"
        )
    elif series.quantity is None and target.format == "hotspot":
        raise InputError(
            "nothing says what it holds; pass --quantity power or temperature", origin.path
        )
    else:
        kelvin = target.format == "hotspot" and series.quantity == "temperature"
        write_bytes(target.path, tool_traces.trace_bytes(series, kelvin=kelvin), overwrite)
    unit = "K" if target.format == "hotspot" else "°C"
    held = {"power": " of power in W", "temperature": f" of temperature in {unit}"}
    size = f"{counted(len(series.values), 'row')} × {counted(len(series.names), 'column')}"
    return size + held.get(series.quantity or "", "")
