"""Our Parquet files: each says what it holds, in which version, and with which settings."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from textwrap import shorten
from typing import Any, NamedTuple

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from cosim.errors import InputError
from cosim_adapters.files import blamed, require_at_most

_MAX_VALUES = 2**28
_KEY = b"cosim"


class Format(NamedTuple):
    kind: str
    version: int

    def tag(self, schema: pa.Schema, header: Mapping[str, Any]) -> pa.Schema:
        """`schema` with the format and `header`, which may hold dataclasses, as JSON."""
        content = {"format": self.kind, "version": self.version, **header}
        return schema.with_metadata({_KEY: msgspec.json.encode(content, enc_hook=str)})

    def write(self, path: Path, table: pa.Table, header: Mapping[str, Any]) -> None:
        tagged = table.replace_schema_metadata(self.tag(table.schema, header).metadata)
        pq.write_table(tagged, path, compression="zstd", write_page_checksum=True)

    @contextmanager
    def open(self, path: Path) -> Iterator[tuple[pq.ParquetFile, dict[str, Any]]]:
        """The file and its header. Faults met while reading it become one clear error."""
        with open_parquet(path) as (file, header):
            if header.get("format") != self.kind:
                found = header.get("format", "a table of another program")
                raise InputError(f"holds {found}, not {self.kind}", path)
            if header["version"] > self.version:
                raise InputError(f"has format version {header['version']}; upgrade cosim", path)
            yield file, header


def kind_of(path: Path) -> str | None:
    """Which of our formats a Parquet file has, if any."""
    with open_parquet(path) as (_, header):
        return header.get("format")


@contextmanager
def open_parquet(path: Path) -> Iterator[tuple[pq.ParquetFile, dict[str, Any]]]:
    """Any program's file, and our header if it has one."""
    if not path.is_file():
        raise InputError("there is no such file", path)
    try:
        with blamed(path), pq.ParquetFile(path, page_checksum_verification=True) as file:
            metadata = file.schema_arrow.metadata or {}
            yield file, msgspec.json.decode(metadata.get(_KEY, b"{}"), type=dict[str, Any])
    except MemoryError:  # Arrow's own is an ArrowException too, and is no fault of the file
        raise
    except (pa.ArrowException, OSError, LookupError, TypeError, ValueError) as fault:
        raise InputError(f"is damaged or not Parquet ({shorten(str(fault), 200)})", path) from None


def read_whole(file: pq.ParquetFile, columns: Sequence[str] | None = None) -> pa.Table:
    """A small file can unpack to any size, so its values are counted first."""
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    chunks = (group.column(at) for group in groups for at in range(group.num_columns))
    wanted = set(columns or ())
    count = sum(c.num_values for c in chunks if not wanted or c.path_in_schema in wanted)
    require_at_most(count, _MAX_VALUES, "values", None)
    return file.read(columns, use_threads=False)
