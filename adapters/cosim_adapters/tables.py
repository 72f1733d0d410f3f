"""Delimited tables, as programs, people and spreadsheets save them.

Separators, decimal commas, title rows, empty rows, `#` comments, the spelling of column names
and gzip make no difference. Whatever is ambiguous is refused with its file and line.
"""

import csv
import re
from collections import Counter
from collections.abc import Mapping, Sequence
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
from cosim_adapters.files import read_text, require_at_most, write_atomically

_SEPARATORS = ("\t", ";", "|", ",", " ")  # in order of trust: cells often hold the last two
_MAX_COLUMNS = 2**18
_LINES_SEARCHED_FOR_HEADER = 200
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_STARTS_AS_NUMBER = r"^[+-]?[.,]?\d"
_COMMA_NUMBER = r"^[+-]?\d*,\d+([eE][+-]?\d+)?$"
_PERHAPS_THOUSANDS = r"^[+-]?[1-9]\d{0,2},\d{3}$"
_MISSING = r"(?i)^(|-?nan|na|n/a|#n/a|null|none|-)$"
_CELL_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")  # a spreadsheet's, which is no comment
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def name_key(name: str) -> str:
    """What is compared of a column's name: `Total power (W)` matches `total_power_w`."""
    return "".join(filter(str.isalnum, name.casefold()))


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
        return _first_match(self._column(column), _STARTS_AS_NUMBER) is not None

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
    lines = text.split("\n")
    filled = [number for number, line in enumerate(lines, 1) if line.strip(' \t,;|"`\xa0')]
    if not filled:
        raise InputError("the file is empty", path)
    top = {n: lines[n - 1] for n in filled[:_LINES_SEARCHED_FOR_HEADER]}
    separator, first, names = _find_start(path, top, columns, header)
    require_at_most(len(names), _MAX_COLUMNS, "columns", path)
    below = filled[filled.index(first) + header :]
    rows = [n for n in below if not _is_comment(lines[n - 1])]
    if not rows:
        raise InputError("there are no rows below the header", path, first)
    cells = _parse(path, [lines[n - 1] for n in rows], rows, separator, len(names))
    return Table(path, tuple(names if header else [""] * len(names)), first, rows, cells, separator)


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
        head = StringIO()
        csv.writer(head, delimiter=separator, lineterminator="\n").writerow(map(as_text, columns))
        options = arrow_csv.WriteOptions(include_header=False, delimiter=separator)
        with pa.output_stream(draft, compression="detect") as stream:
            stream.write(head.getvalue().encode())
            arrow_csv.write_csv(table, stream, options)


def as_text(cell: str) -> str:
    """Mark a cell that a spreadsheet would run as a formula, so that it stays text."""
    return f"'{cell}" if cell.startswith(_FORMULA_STARTS) else cell


def from_text(cell: str) -> str:
    """Undo `as_text`."""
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


def _is_comment(line: str) -> bool:
    return line.startswith("#") and not _CELL_ERROR.match(line)


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":
        return line.split()
    # The csv module refuses very long fields, and no name is that long.
    line = re.sub(rf"([^{re.escape(separator)}]{{1000}})[^{re.escape(separator)}]+", r"\1", line)
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _find_start(
    path: Path, top: Mapping[int, str], columns: Sequence[str], header: bool
) -> tuple[str, int, list[str]]:
    """The separator, and the number and cells of the table's first line."""
    wanted = set(map(name_key, columns))
    for number, line in top.items():
        for separator in _SEPARATORS if wanted else ():
            cells = _split(line.lstrip("# "), separator)
            if wanted <= set(map(name_key, cells)) and len(cells) > 1:
                return separator, number, cells

    # No line has the names: go by the shape that most lines share, the later ones first.
    sample = [line for line in top.values() if not line.startswith("#")][::-1] or [""]
    for separator in _SEPARATORS:
        widths = Counter(len(_split(line, separator)) for line in sample)
        width = widths.most_common(1)[0][0]
        if width > 1:
            break
    else:
        separator = "\t"  # one column, whose name may hold spaces
    candidates = {n: _split(line.lstrip("# "), separator) for n, line in top.items()}
    filled = sum(map(bool, _split(sample[0], separator)))
    for number, cells in candidates.items():
        # A spoilt first cell must not make a title of its row.
        numeric = [bool(re.match(_STARTS_AS_NUMBER, cell)) for cell in cells]
        is_row = any(numeric[:1]) or (any(numeric[1:]) and sum(numeric) >= filled - 1)
        if not header and is_row and not _is_comment(top[number]):
            return separator, number, cells
        if header and filled <= len(cells) <= width and 2 * sum(map(bool, cells)) > filled:
            return separator, number, cells
    raise InputError("found no header" if header else "found no row of numbers", path)


def _parse(path: Path, rows: list[str], lines: list[int], separator: str, width: int) -> Any:
    text = "\n".join(rows)
    if separator == " ":
        text, separator = "\n".join("\t".join(row.split()) for row in rows), "\t"
    if '"' in text:
        text = re.sub(rf'{re.escape(separator)} +"', f'{separator}"', text)
    names = [str(position) for position in range(width)]

    def parse(text: str) -> Any:
        return arrow_csv.read_csv(
            pa.BufferReader(f"{text}\n".encode()),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=2**24),
            arrow_csv.ParseOptions(delimiter=separator, invalid_row_handler=lambda _: "skip"),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )

    try:
        cells = parse(text)
        if len(cells) == len(rows):
            return cells
        # Some row is off: forgive spare separators at its end, and name anything else.
        trimmed = []
        for row, line in zip(text.split("\n"), lines, strict=True):
            found = _split(row, separator)
            if row.count('"') % 2:
                raise InputError("a quotation mark is not closed on this line", path, line)
            if len(found) < width or any(found[width:]):
                hint = "; with decimal commas, separate the cells by semicolons"
                problem = f"the row has {len(found)} cells where the table has {width}"
                raise InputError(
                    problem + hint * (separator == "," and len(found) > width), path, line
                )
            trimmed.append(row.rsplit(separator, len(found) - width)[0])
        return parse("\n".join(trimmed))
    except (pa.ArrowInvalid, csv.Error) as fault:
        raise InputError(f"this is not a table ({str(fault)[:100]})", path) from None
