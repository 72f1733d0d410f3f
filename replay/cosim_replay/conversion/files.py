"""What all conversions share."""

import gzip
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TypeAlias

from cosim.errors import SettingError
from cosim_adapters.files import write_atomically

AnyPath: TypeAlias = str | PathLike[str]


@dataclass(frozen=True)
class File:
    path: Path
    format: str


def refuse_options(subject: str, options: Mapping[str, object]) -> None:
    if given := [name for name, value in options.items() if value]:
        raise SettingError(f"--{given[0]} does not apply to {subject}")


def write_bytes(path: Path, content: bytes, overwrite: bool) -> None:
    with write_atomically(path, overwrite=overwrite) as draft:
        zipped = path.suffix.lower() == ".gz"
        draft.write_bytes(gzip.compress(content, 6, mtime=0) if zipped else content)


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"
