"""The folder of a sweep: results by key as they arrive, and at the end the summary."""

import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from filecmp import cmp
from itertools import count
from pathlib import Path
from typing import Any

import pyarrow as pa

from cosim.errors import InputError, OutputError
from cosim_adapters.files import write_atomically, writing
from cosim_adapters.parquet import Format
from cosim_adapters.result_files import SUMMARY_FILE
from cosim_adapters.tables import csv_text

SWEEP, PART = Format("sweep", 1), Format("sweep-part", 1)
PARTS_FOLDER = "sweep-parts"
_SUMMARIES = (SUMMARY_FILE, "summary.csv")


@dataclass
class SweepFolder:
    """A summary is in place only while it is complete, and is that of the latest call's study."""

    path: Path
    _set_aside: Path | None = None
    _overwrite: bool = False

    def begin(self, *, overwrite: bool) -> None:
        """Move an earlier summary to `earlier/N`. `overwrite` drops it once the new one is in."""
        parts = self.path / PARTS_FOLDER
        summaries = [path for name in _SUMMARIES if (path := self.path / name).exists()]
        if summaries and not parts.is_dir() and not _is_a_sweeps(self.path):
            raise OutputError(f"{summaries[0]} is not a sweep's; choose another folder")
        self._overwrite = overwrite
        with writing(self.path):
            parts.mkdir(parents=True, exist_ok=True)
            for path in parts.glob("*.parquet") if overwrite else ():
                path.unlink()
            if summaries:
                places = (self.path / "earlier" / str(number) for number in count(1))
                self._set_aside = next(place for place in places if not place.exists())
                self._set_aside.mkdir(parents=True)
                for path in summaries:
                    path.rename(self._set_aside / path.name)

    def store(self, results: Any) -> None:
        path = self.path / PARTS_FOLDER / f"{os.urandom(8).hex()}.parquet"
        with write_atomically(path, overwrite=False) as draft:
            PART.write(draft, results, {})

    def stored(self, schema: Any) -> Any:
        """All results. A part that is damaged, or has other columns, counts as not run."""
        tables = [schema.empty_table()]
        for path in sorted((self.path / PARTS_FOLDER).glob("*.parquet")):
            with suppress(InputError), PART.open(path) as (file, _):
                if file.schema_arrow.equals(schema):
                    tables.append(file.read(use_threads=False))
        return pa.concat_tables(tables)

    def finish(self, summary: Any, header: Mapping[str, Any]) -> None:
        write_csv(self.path / _SUMMARIES[1], summary, overwrite=True)
        with write_atomically(self.path / SUMMARY_FILE, overwrite=True) as draft:
            SWEEP.write(draft, summary, header)
        if not (earlier := self._set_aside):
            return
        if self._overwrite or all(cmp(x, self.path / x.name, False) for x in earlier.iterdir()):
            shutil.rmtree(earlier)
            with suppress(OSError):  # it may hold others
                earlier.parent.rmdir()


def read_summary(folder: Path) -> tuple[Any, dict[str, Any]]:
    with SWEEP.open(folder / SUMMARY_FILE) as (file, header):
        return file.read(), header


def write_csv(path: Path, table: Any, *, overwrite: bool) -> None:
    """An Arrow table, with its text marked so that no spreadsheet runs it as a formula."""
    with (
        write_atomically(path, overwrite=overwrite) as draft,
        draft.open("w", encoding="utf-8", newline="") as stream,
    ):
        stream.write(csv_text([table.column_names]))
        for rows in table.to_batches(max_chunksize=10_000):
            stream.write(csv_text(zip(*(c.to_pylist() for c in rows.columns), strict=True)))


def _is_a_sweeps(folder: Path) -> bool:
    with suppress(InputError), SWEEP.open(folder / SUMMARY_FILE):
        return True
    return False
