"""Our safetensors files: each says what it holds and in which version, under a checksum."""

import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import msgspec
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from cosim.errors import InputError
from cosim_adapters.files import write_atomically

Arrays: TypeAlias = Mapping[str, NDArray[Any]]

_KEY = "cosim"


class TensorFormat(NamedTuple):
    kind: str
    version: int
    remedy: str  # what to do about a damaged file

    def write(self, path: Path, arrays: Arrays, header: object, *, overwrite: bool) -> None:
        """`header` is stored as JSON, and may hold dataclasses."""
        arrays = {name: np.require(array, requirements="C") for name, array in arrays.items()}
        plain = msgspec.json.decode(msgspec.json.encode(header))
        content = {"format": self.kind, "version": self.version, "header": plain}
        content["crc32"] = _checksum(plain, arrays)
        with write_atomically(path, overwrite=overwrite) as draft:
            draft.write_bytes(save(arrays, {_KEY: msgspec.json.encode(content).decode()}))

    def read(self, path: Path, header_type: Any) -> tuple[dict[str, NDArray[Any]], Any]:
        if not path.is_file():
            raise InputError("there is no such file", path)
        try:
            with safe_open(path, "numpy") as file:
                text = (file.metadata() or {}).get(_KEY, "{}")
                content = msgspec.json.decode(text, type=dict[str, Any])
                if content.get("format") != self.kind:
                    found = content.get("format", "tensors of another program")
                    raise InputError(f"holds {found}, not {self.kind}", path)
                if content["version"] != self.version:
                    raise InputError(
                        f"has format version {content['version']}, and this cosim reads"
                        f" {self.version}; use the cosim that wrote it, or {self.remedy}",
                        path,
                    )
                arrays = {name: file.get_tensor(name) for name in file.offset_keys()}
            if content["crc32"] != _checksum(content["header"], arrays):
                raise ValueError("its checksum is wrong")
            return arrays, msgspec.convert(content["header"], header_type)
        except (SafetensorError, OSError, LookupError, TypeError, ValueError) as fault:
            raise self.damaged(path, fault) from None

    def damaged(self, path: Path, fault: Exception) -> InputError:
        return InputError(f"is damaged or not {self.kind} ({fault}); {self.remedy}", path)


def _checksum(header: object, arrays: Arrays) -> int:
    crc = zlib.crc32(msgspec.json.encode(header))
    for name, array in sorted(arrays.items()):
        crc = zlib.crc32(f"{name}{array.dtype}{array.shape}".encode(), crc)
        crc = zlib.crc32(array.data, crc)
    return crc
