"""Traces as CSV and Parquet: a column per block, a row per interval, and `time_s` if known."""

import logging
import re
import unicodedata
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from cosim.arrays import Floats
from cosim.errors import InputError
from cosim.units import ZERO_C_K
from cosim_adapters.exchange.series import (
    Quantity,
    Series,
    mark_repeats,
    shifted,
    unmark_repeats,
)
from cosim_adapters.files import write_atomically
from cosim_adapters.parquet import Format, open_parquet, read_whole
from cosim_adapters.table_layout import name_key
from cosim_adapters.tables import from_text, number_table, read_table, write_table

TRACE = Format("a trace", 1)

_WRITTEN_UNITS = {"power": "W", "temperature": "C"}
_UNITS: dict[str, tuple[Quantity, Callable[[Floats], Floats]]] = {
    "w": ("power", lambda values: values),
    "mw": ("power", lambda values: values / 1e3),
    "c": ("temperature", lambda values: values),
    "k": ("temperature", lambda values: shifted(values, -ZERO_C_K)),
}
_WITH_UNIT = re.compile(r"(.+?)\s*[(\[]\s*(?:°|o|\ufffd|deg\.? ?)?(m?W|C|K)\s*[)\]]", re.IGNORECASE)
_RUN_PREFIXES = {"power": "power_w.", "temperature": "temperature_c."}  # in a run's epochs.parquet
_PER_SECOND = {"times": 1.0, "timems": 1e3, "timeus": 1e6, "timeμs": 1e6, "timens": 1e9}
_COUNTING = {
    "",
    "time",
    "timestamp",
    "index",
    "step",
    "epoch",
    "interval",
    "indexlevel0",
    "unnamed0",
}


def read_csv_trace(path: Path) -> Series:
    table = read_table(path)
    names = list(map(from_text, table.names))
    if all(re.fullmatch(r"[-+\d.,eE]*", name) for name in names):
        raise InputError(
            "expected a header of block names, but found numbers", path, table.header_line
        )
    worded = [
        at for at in range(len(names)) if not table.holds_numbers(at) and any(table.texts(at))
    ]
    return _series(path, names, table.numbers, worded)


def read_parquet_trace(path: Path, quantity: Quantity | None) -> Series:
    """One of our traces, the `quantity` of a run's epochs, or any table of numbers."""
    with open_parquet(path) as (file, header):
        if header.get("format") != TRACE.kind:
            return _foreign(path, file, quantity)
    with TRACE.open(path) as (file, header):
        table = read_whole(file)
        values = np.column_stack([_numbers(column) for column in table.columns])
        timed = int(header["timed"])
        if not values[:, timed:].size:
            raise InputError("the trace is empty", path)
        names = unmark_repeats(table.column_names[timed:])
        return Series(names, values[:, timed:], header["quantity"], values[:, 0] if timed else None)


def _foreign(path: Path, file: pq.ParquetFile, quantity: Quantity | None) -> Series:
    names, chosen = file.schema_arrow.names, None
    if any(name.startswith(_RUN_PREFIXES["power"]) for name in names):
        if quantity not in _RUN_PREFIXES:
            raise InputError("a run holds power and temperature; choose one with --quantity", path)
        prefix, unit = _RUN_PREFIXES[quantity], _WRITTEN_UNITS[quantity]
        blocks = [name for name in names if name.startswith(prefix)]
        chosen = ["time_s", *blocks]
        names = ["time_s", *(f"{name.removeprefix(prefix)} ({unit})" for name in blocks)]
    table = read_whole(file, chosen)

    def numbers(position: int) -> Floats:
        column = table.column(position)
        numeric = pa.types.is_floating(column.type) or pa.types.is_integer(column.type)
        if not numeric or not np.isfinite(values := _numbers(column)).all() or not len(values):
            raise InputError(f"expected a finite number in every row of '{names[position]}'", path)
        return values

    return _series(path, names, numbers)


def _numbers(column: pa.ChunkedArray) -> Floats:
    """Arrow's own conversion to NumPy imports pandas, which takes longer than the whole job."""
    flat = column.cast(pa.float64()).combine_chunks()
    return np.asarray(flat.to_pylist() if flat.null_count else np.from_dlpack(flat), float)


def _series(
    path: Path, names: Sequence[str], numbers: Callable[[int], Floats], worded: Sequence[int] = ()
) -> Series:
    """Take units out of the names, set the time apart, and leave out the `worded` columns."""
    time_s, blocks, columns, quantities = None, [], [], set()
    for position, name in enumerate(names):
        if (key := name_key(name)) in _PER_SECOND:
            time_s = numbers(position) / _PER_SECOND[key]
        elif key in _COUNTING or position in worded:
            if name:
                logging.getLogger("cosim").warning("note: %s: left out the column '%s'", path, name)
        elif found := _WITH_UNIT.fullmatch(unicodedata.normalize("NFKC", name)):
            quantity, to_own_unit = _UNITS[found[2].lower()]
            quantities.add(quantity)
            blocks.append(found[1])
            columns.append(to_own_unit(numbers(position)))
        else:
            blocks.append(name)
            columns.append(numbers(position))
    if len(quantities) > 1 or not blocks:
        raise InputError(
            "expected columns of either power or temperature, one for each block", path
        )
    return Series(
        unmark_repeats(blocks), np.column_stack(columns), next(iter(quantities), None), time_s
    )


def _columns(series: Series, unit: str | None = None) -> dict[str, Floats]:
    timed = series.time_s is not None
    names = mark_repeats(["time_s"] * timed + list(series.names))[timed:]
    columns = {} if series.time_s is None else {"time_s": series.time_s}
    labels = (f"{name} ({unit})" if unit else name for name in names)
    return columns | dict(zip(labels, np.ascontiguousarray(series.values.T), strict=True))


def write_csv_trace(path: Path, series: Series, *, overwrite: bool) -> None:
    write_table(
        path, _columns(series, _WRITTEN_UNITS.get(series.quantity or "")), overwrite=overwrite
    )


def write_parquet_trace(path: Path, series: Series, *, overwrite: bool) -> None:
    header = {
        "quantity": series.quantity,
        "unit": _WRITTEN_UNITS.get(series.quantity or ""),
        "timed": series.time_s is not None,
    }
    with write_atomically(path, overwrite=overwrite) as draft:
        TRACE.write(draft, number_table(_columns(series)), header)
