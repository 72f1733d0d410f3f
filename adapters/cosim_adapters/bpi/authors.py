"""The layout of the original BPI code: tables without headers, in watts and kelvin above ambient.

`steady_state.txt` has a total and the temperatures per row. `nat_trace_N` holds the cooling that
follows its row N. `eval_cores_temp` is a run of the same columns, and `eval_cores` the same run
with each core's true power in place of the total.
"""

import re
import tarfile
from io import BytesIO
from pathlib import Path

import numpy as np

from cosim.arrays import Floats
from cosim.bpi.log import Log
from cosim.errors import InputError
from cosim_adapters.files import decoded, read_bytes
from cosim_adapters.tables import Table, parse_table, read_table

_STEP_S = 1.0


def is_authors_layout(path: Path) -> bool:
    return (path / "steady_state.txt").is_file() or path.name.startswith("eval_cores")


def read_training(folder: Path, step_s: float | None = None) -> Log:
    """Each steady state followed by its cooling trace, if it has one."""
    steady = _matrix(read_table(folder / "steady_state.txt", header=False))
    coolings = _cooling_traces(folder)
    if not coolings:
        raise InputError("holds no nat_trace_N files, loose or in nat_traces.tar.gz", folder)
    pieces = []
    for number, state in enumerate(steady, 1):
        pieces.append(state[None])
        if table := coolings.get(number):
            cooling = _matrix(table)
            if cooling.shape[1] != len(state) - 1:
                raise table.error(f"expected {len(state) - 1} temperatures", 0)
            pieces[-1] = np.vstack([state, np.pad(cooling, ((0, 0), (1, 0)))])
    rows = np.vstack(pieces)
    settled = np.concatenate([np.arange(len(piece)) == 0 for piece in pieces])
    return Log(_times_s(rows, step_s), rows[:, 0], rows[:, 1:], _names(rows[:, 1:]), None, settled)


def read_evaluation(path: Path, step_s: float | None = None) -> Log:
    """One of the two evaluation files; of a folder, the one with true powers if it is there."""
    if path.is_dir():
        found = sorted(path.glob("eval_cores*"))
        if not found:
            raise InputError("holds neither eval_cores nor eval_cores_temp", path)
        path = found[0]
    table = read_table(path, header=False)
    rows = _matrix(table)
    is_blind = path.name.startswith("eval_cores_temp")
    if not is_blind and rows.shape[1] % 2:
        raise table.error("expected as many temperatures as true powers", 0)
    power_w, rise_k = np.hsplit(rows, [1 if is_blind else rows.shape[1] // 2])
    true_w = None if is_blind else power_w
    return Log(_times_s(rows, step_s), power_w.sum(axis=1), rise_k, _names(rise_k), true_w)


def _cooling_traces(folder: Path) -> dict[int, Table]:
    contents = {path: read_bytes(path) for path in folder.glob("nat_trace_*")}
    if (archive := folder / "nat_traces.tar.gz").is_file() and not contents:
        try:
            with tarfile.open(fileobj=BytesIO(read_bytes(archive)), mode="r:") as members:
                for member in members:
                    if (
                        member.isreg()
                        and not member.issparse()
                        and (file := members.extractfile(member))
                    ):
                        contents[archive / member.name.lstrip("/")] = file.read()
        except tarfile.TarError as fault:
            raise InputError(f"the archive is damaged ({fault})", archive) from None
    return {
        int(number[1]): parse_table(decoded(BytesIO(content)).read(), path, header=False)
        for path, content in contents.items()
        if (number := re.match(r"nat_trace_(\d+)", path.name))
    }


def _matrix(table: Table) -> Floats:
    filled = [column for column in range(len(table.names)) if table.holds_numbers(column)]
    return np.column_stack([table.numbers(column) for column in range(max(filled, default=0) + 1)])


def _times_s(rows: Floats, step_s: float | None) -> Floats:
    return (step_s or _STEP_S) * np.arange(1.0, len(rows) + 1)


def _names(rise_k: Floats) -> tuple[str, ...]:
    return tuple(f"core{core + 1}" for core in range(rise_k.shape[1]))
