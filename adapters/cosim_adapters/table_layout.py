"""Where a table starts in its text, what separates its cells, and the cells as text."""

import csv
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.csv as arrow_csv

from cosim.errors import InputError
from cosim_adapters.files import require_at_most

_SEPARATORS = ("\t", ";", "|", ",", " ")  # in order of trust: cells often hold the last two
_MAX_COLUMNS = 2**18
_LINES_SEARCHED_FOR_HEADER = 200
STARTS_AS_NUMBER = r"^[+-]?[.,]?\d"
_CELL_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")  # a spreadsheet's, which is no comment


class Cells(NamedTuple):
    names: tuple[str, ...]
    header_line: int
    lines: list[int]
    columns: Any
    separator: str


def name_key(name: str) -> str:
    """What is compared of a column's name: `Total power (W)` matches `total_power_w`."""
    return "".join(filter(str.isalnum, name.casefold()))


def split_cells(text: str, path: Path, columns: Sequence[str], header: bool) -> Cells:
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
    return Cells(tuple(names if header else [""] * len(names)), first, rows, cells, separator)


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
        numeric = [bool(re.match(STARTS_AS_NUMBER, cell)) for cell in cells]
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
