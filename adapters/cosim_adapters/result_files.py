"""The files of a result folder."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from cosim.arrays import Floats
from cosim.errors import OutputError
from cosim_adapters.files import write_atomically
from cosim_adapters.parquet import Format

Columns: TypeAlias = Mapping[str, NDArray[Any]]

SUMMARY, SUMMARY_FILE = Format("run-summary", 1), "summary.parquet"
EPOCHS, EPOCHS_FILE = Format("run-epochs", 1), "epochs.parquet"
TASKS, TASKS_FILE = Format("run-tasks", 1), "tasks.parquet"
COMPARISON = Format("comparison", 1)  # in SUMMARY_FILE, above a folder per run

# What a folder of results can hold, at any depth.
_OURS = (SUMMARY_FILE, EPOCHS_FILE, TASKS_FILE, "run.png", "figure.png", "combined_*.trace")


@contextmanager
def result_folder(path: Path, *, overwrite: bool, ours: Sequence[str] = _OURS) -> Iterator[Path]:
    """A folder that appears at `path` complete or not at all, and replaces nothing but results."""

    def require_only_results() -> None:
        files = (file for file in path.rglob("*") if not file.is_dir()) if path.is_dir() else [path]
        for file in files if overwrite and path.exists() else ():
            if file == path or not any(map(file.match, ours)):
                raise OutputError(f"will not replace {path}: {file} is not part of a result")

    require_only_results()
    with write_atomically(path, overwrite=overwrite) as draft:
        draft.mkdir()
        yield draft
        require_only_results()  # the user may have saved something there during a long run


class EpochsWriter:
    """Streams columns to Parquet. Dictionaries, compression and statistics cost more than a run."""

    def __init__(self, path: Path, header: Mapping[str, Any]) -> None:
        self._path, self._header = path, header
        self._writer: pq.ParquetWriter | None = None

    def write(self, columns: Columns) -> None:
        table = pa.table(dict(columns))
        if self._writer is None:
            required = pa.schema(field.with_nullable(False) for field in table.schema)
            self._writer = pq.ParquetWriter(
                self._path,
                EPOCHS.tag(required, self._header),
                use_dictionary=False,
                compression="none",
                write_statistics=False,
                write_page_checksum=True,
            )
        self._writer.write_table(pa.Table.from_arrays(table.columns, schema=self._writer.schema))

    def close(self) -> None:
        if self._writer is not None:
            self._writer.close()


def append_comet_trace(path: Path, names: Sequence[str], rows: Floats, decimals: int) -> None:
    """Add rows to one of CoMeT's `combined_*.trace` files, with the header if it is new."""
    with path.open("a", encoding="utf-8") as trace:
        header = "" if trace.tell() else "\t".join(names)
        np.savetxt(trace, rows, fmt=f"%.{decimals}f", delimiter="\t", header=header, comments="")
