"""Delimited tables, as programs, people and spreadsheets save them.

Separators, decimal commas, title rows, empty rows, `#` comments, the spelling of column names
and gzip make no difference. Whatever is ambiguous is refused with its file and line.
"""

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from io import StringIO
from pathlib import Path
from textwrap import shorten
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from cosim.arrays import Floats
from cosim.errors import InputError
from cosim_adapters.files import read_text, write_atomically
from cosim_adapters.table_layout import STARTS_AS_NUMBER, name_key, split_cells

_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_COMMA_NUMBER = r"^[+-]?\d*,\d+([eE][+-]?\d+)?$"
_PERHAPS_THOUSANDS = r"^[+-]?[1-9]\d{0,2},\d{3}$"
_MISSING = r"(?i)^(|-?nan|na|n/a|#n/a|null|none|-)$"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@dataclass(frozen=True)
class Table:
    """The cells of a file. Columns are asked for by name or by position from 0."""

    path: Path
    names: tuple[str, ...]  # as spelt in the file; empty where a column has no name
    header_line: int
    lines: Sequence[int]  # the line of the file that each row came from
    _cells: Any
    _separator: str

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, name: str) -> bool:
        return name_key(name) in map(name_key, self.names)

    def error(self, problem: str, row: int) -> InputError:
        """An error that points at a row's line."""
        return InputError(problem, self.path, self.lines[row])

    def position(self, column: str | int, cure: str = "") -> int:
        if isinstance(column, int):
            return column
        found = [i for i, name in enumerate(self.names) if name == column] or [
            i for i, name in enumerate(self.names) if name_key(name) == name_key(column)
        ]
        if len(found) != 1:
            problem = f"{len(found) or 'no'} columns named '{column}' among: "
            listed = shorten(", ".join(self.names), 400)
            raise InputError(problem + listed + cure, self.path, self.header_line)
        return found[0]

    def texts(self, column: str | int) -> list[str]:
        """A column's cells without the spaces around them."""
        return list(self._column(column).to_pylist())

    def holds_numbers(self, column: str | int) -> bool:
        """Whether any cell of the column starts as a number does."""
        return _first_match(self._column(column), STARTS_AS_NUMBER) is not None

    def numbers(self, column: str | int, *, missing_ok: bool = False) -> Floats:
        """A column of finite numbers. With `missing_ok`, an empty or `n/a` cell gives NaN."""
        written = cells = self._column(column)
        position = self.position(column)
        label = f"'{self.names[position]}'" if self.names[position] else position + 1

        def refuse(row: int, problem: str) -> InputError:
            return self.error(f"column {label} holds '{str(written[row])[:40]}', {problem}", row)

        if self._has_decimal_commas:
            if (row := _first_match(cells, r"\d\.\d")) is not None:
                raise refuse(row, "but other numbers have a decimal comma; use one style")
            cells = pc.replace_substring(cells, ",", ".")
        try:
            values = pc.cast(cells, pa.float64())
        except pa.ArrowInvalid:
            if (row := _first_match(cells, _PERHAPS_THOUSANDS)) is not None:
                problem = "whose comma may mark decimals or thousands; save it with decimal points"
                raise refuse(row, problem) from None
            if (row := _first_match(cells, f"{_NUMBER}|{_MISSING}", matching=False)) is not None:
                raise refuse(row, "which is not a plain number") from None
            values = pc.cast(pc.replace_substring_regex(cells, _MISSING, "nan"), pa.float64())
        numbers = np.array(np.from_dlpack(values.combine_chunks()), dtype=np.float64)
        unusable = np.isinf(numbers) if missing_ok else ~np.isfinite(numbers)
        if unusable.any():
            raise refuse(int(unusable.argmax()), "where a finite number is needed")
        return numbers

    def elapsed_s(self, column: str | int) -> Floats | None:
        """The time since the first row, if the column holds ISO dates."""
        cells = self._column(column)
        if not re.match(r"\d{4}-\d\d-\d\d", first := str(cells[0])):
            return None
        zone = "UTC" if re.search(r":.*[Z+-]", first) else None
        try:
            stamps = pc.cast(pc.replace_substring(cells, ",", "."), pa.timestamp("ns", zone))
        except pa.ArrowInvalid as fault:
            raise InputError(f"expected dates like {first[:40]} ({fault})", self.path) from None
        times_ns = np.from_dlpack(stamps.cast(pa.int64()).combine_chunks())
        return np.asarray((times_ns - times_ns[0]) / 1e9)

    def _column(self, column: str | int) -> Any:
        return pc.utf8_trim_whitespace(self._cells.column(self.position(column)))

    @cached_property
    def _has_decimal_commas(self) -> bool:
        """Semicolons imply them; elsewhere it takes one comma that cannot mark thousands."""
        for position in range(len(self.names)):
            cells = self._column(position)
            if _first_match(cells, ",") is None:
                continue
            if self._separator != ";":
                cells = pc.replace_substring_regex(cells, _PERHAPS_THOUSANDS, "")
            # A column of text may hold a list such as 0,1 among its other entries.
            worded = pc.match_substring_regex(cells, r"^[+-]?[\d,]|" + _MISSING)
            if pc.mean(worded).as_py() > 0.9 and _first_match(cells, _COMMA_NUMBER) is not None:
                return True
        return False


def read_table(path: Path, *, columns: Sequence[str] = (), header: bool = True) -> Table:
    """Read a table. The `columns` that are expected tell its header from a title.

    Without a `header`, the table starts at the first row of numbers.
    """
    return parse_table(read_text(path), path, columns=columns, header=header)


def parse_table(
    text: str, path: Path, *, columns: Sequence[str] = (), header: bool = True
) -> Table:
    """`read_table` for text that is already at hand; `path` only names it in errors."""
    return Table(path, *split_cells(text, path, columns, header))


def write_table(path: Path, columns: Mapping[str, Floats], *, overwrite: bool) -> None:
    """Write columns of numbers as CSV, TSV or Parquet, by `path`'s ending; NaN is left empty."""
    table = number_table(columns)
    endings = [suffix.lower() for suffix in path.suffixes]
    with write_atomically(path, overwrite=overwrite) as draft:
        if endings[-1:] == [".parquet"]:
            from pyarrow import parquet

            parquet.write_table(table, draft)
            return
        separator = "\t" if ".tsv" in endings else ","
        options = arrow_csv.WriteOptions(include_header=False, delimiter=separator)
        with pa.output_stream(draft, compression="detect") as stream:
            stream.write(csv_text([columns], separator).encode())
            arrow_csv.write_csv(table, stream, options)


def csv_text(rows: Iterable[Iterable[object]], separator: str = ",") -> str:
    """A cell that a spreadsheet would run as a formula is marked, so that it stays text."""

    def marked(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell

    text = StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator="\n")
    writer.writerows(map(marked, row) for row in rows)
    return text.getvalue()


def from_text(cell: str) -> str:
    """Undo the mark of `csv_text`."""
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(_FORMULA_STARTS) else cell


def number_table(columns: Mapping[str, Floats]) -> pa.Table:
    """An Arrow table in which NaN is null."""
    return pa.table({name: _without_nan(values) for name, values in columns.items()})


def _without_nan(values: Floats) -> Any:
    # Built from buffers because `pa.array` imports pandas, which takes longer than most jobs.
    values = np.ascontiguousarray(values, dtype=np.float64)
    present = np.packbits(~np.isnan(values), bitorder="little")
    buffers = [pa.py_buffer(present), pa.py_buffer(values)]
    return pa.Array.from_buffers(pa.float64(), len(values), buffers)


def _first_match(cells: Any, pattern: str, *, matching: bool = True) -> int | None:
    found = pc.match_substring_regex(cells, pattern)
    rows = pc.indices_nonzero(found if matching else pc.invert(found))
    return int(rows[0].as_py()) if len(rows) else None
