"""Our Parquet files: each says what it holds, in which version, and with which settings."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from cosim.errors import InputError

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
        with _opened(path) as (file, header):
            if header.get("format") != self.kind:
                found = header.get("format", "a table of another program")
                raise InputError(f"holds {found}, not {self.kind}", path)
            if header["version"] > self.version:
                raise InputError(f"has format version {header['version']}; upgrade cosim", path)
            yield file, header


def kind_of(path: Path) -> str | None:
    """Which of our formats a Parquet file has, if any."""
    with _opened(path) as (_, header):
        return header.get("format")


@contextmanager
def _opened(path: Path) -> Iterator[tuple[pq.ParquetFile, dict[str, Any]]]:
    if not path.is_file():
        raise InputError("there is no such file", path)
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            metadata = file.schema_arrow.metadata or {}
            yield file, msgspec.json.decode(metadata.get(_KEY, b"{}"), type=dict[str, Any])
    except (pa.ArrowException, OSError, LookupError, TypeError, ValueError) as fault:
        raise InputError(f"is damaged or not Parquet ({fault})", path) from None
