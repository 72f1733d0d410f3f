"""Workloads as Parquet: a row for each program, cache size, slice and thread, in that order."""

from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cosim.arrays import Bools, Floats, Records
from cosim.platform import Platform
from cosim.workload.program import SYNC, WORK, Program, Task, Workload
from cosim_adapters.files import write_atomically
from cosim_adapters.parquet import Format, read_whole

WORKLOAD = Format("a workload", 1)


class _ProgramHeader(msgspec.Struct):
    name: str
    cache_kib: tuple[float, ...]
    slices: int
    threads: int
    slice_s: float
    modelled_power: bool


class _TaskHeader(msgspec.Struct):
    program: int
    repeats: int
    arrival_s: float
    cores: tuple[int, ...]


class _Header(msgspec.Struct):
    name: str
    origin: str
    platform: Platform
    programs: list[_ProgramHeader]
    tasks: list[_TaskHeader]


def write_workload(path: Path, workload: Workload, *, overwrite: bool = False) -> None:
    programs = list(dict.fromkeys(task.program for task in workload.tasks))
    header = _Header(
        workload.name,
        workload.origin,
        workload.platform,
        [
            _ProgramHeader(p.name, p.cache_kib, p.slices, p.threads, p.slice_s, p.modelled_power)
            for p in programs
        ],
        [
            _TaskHeader(programs.index(task.program), task.repeats, task.arrival_s, task.cores)
            for task in workload.tasks
        ],
    )
    table = pa.concat_tables(_rows(number, program) for number, program in enumerate(programs))
    with write_atomically(path, overwrite=overwrite) as draft:
        WORKLOAD.write(draft, table, msgspec.structs.asdict(header))


def read_workload(path: Path) -> Workload:
    with WORKLOAD.open(path) as (file, content):
        header, table, programs = msgspec.convert(content, _Header), read_whole(file), []
        for described in header.programs:
            programs.append(_program(described, table))
            table = table.slice(programs[-1].work.size)
        tasks = (Task(programs[t.program], t.repeats, t.arrival_s, t.cores) for t in header.tasks)
        return Workload(header.name, tuple(tasks), header.platform, header.origin)


def _rows(number: int, program: Program) -> pa.Table:
    """Lists stand once: energy at the first cache size, bank shares there with the first thread."""
    size, place, thread = np.indices(program.work.shape).reshape(3, -1)
    shares = np.zeros((0, 0)) if program.bank_shares is None else program.bank_shares
    plain = {
        "program": np.full(len(size), number),
        "cache_kib": np.take(program.cache_kib, size).astype(float),
        "slice": place,
        "thread": thread,
        **{name: program.work[name] for name in WORK.names or ()},
        **{name: program.sync[name][place] for name in SYNC.names or ()},
        "alive": program.alive[place, thread],
    }
    lists = {
        "energy_j": _lists(program.energy_j, size == 0),
        "bank_shares": _lists(shares, (size == 0) & (thread == 0)),
    }
    return pa.table({name: _array(values) for name, values in plain.items()} | lists)


def _array(values: NDArray[Any]) -> pa.Array:
    """Built from its buffer, since `pa.array` imports pandas. Flags become 0 and 1."""
    flat = np.ascontiguousarray(values, np.int8 if values.dtype == bool else None).ravel()
    kind = pa.from_numpy_dtype(flat.dtype)
    return pa.Array.from_buffers(kind, len(flat), [None, pa.py_buffer(flat)])


def _lists(values: Floats, present: Bools) -> pa.Array:
    offsets = np.append(0, np.cumsum(present)) * values.shape[-1]
    return pa.LargeListArray.from_arrays(_array(offsets), _array(values.astype(float)))


def _program(header: _ProgramHeader, table: pa.Table) -> Program:
    shape = (len(header.cache_kib), header.slices, header.threads)
    rows = table.slice(0, max(shape[0] * shape[1] * shape[2], 0))

    def column(name: str) -> Any:
        values = rows[name].combine_chunks()
        if pa.types.is_large_list(values.type):
            values = values.values[values.offsets[0].as_py() : values.offsets[-1].as_py()]
        return np.from_dlpack(values) if len(values) else np.zeros(0)

    def records(kind: np.dtype[Any]) -> Records:
        filled = np.zeros(len(rows), kind)
        for name in kind.names or ():
            filled[name] = column(name)
        return filled.reshape(shape)

    shares = column("bank_shares")
    return Program(
        header.name,
        records(WORK),
        header.cache_kib,
        records(SYNC)[0, :, 0].copy(),
        column("alive").astype(bool).reshape(shape)[0],
        column("energy_j").reshape(*shape[1:], -1),
        shares.reshape(header.slices, -1) if shares.size else None,
        header.slice_s,
        header.modelled_power,
    )
