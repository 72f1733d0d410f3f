"""TOML files that people write, with errors that point at the line of a key."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cosim.errors import CosimError, InputError
from cosim_adapters.files import read_text

VERSION = 1
_MAX_BYTES = 2**24
_HINTS = {
    "Cannot (overwrite|mutate)": 'give a key once, and quote a dotted one: "manager.up" = [0.7]',
    "Invalid value": "text goes in quotes",
    "Expected newline": "text such as 4x4 goes in quotes, and numbers have a decimal point",
    "Expected '='": "a line is key = value, with plain spaces",
    "Unescaped|Invalid hex value": "write paths with /",
}


def plain_key(key: str) -> str:
    """`Limit-C` and `limit_c` are one key."""
    return key.strip().lower().replace("-", "_")


@dataclass(frozen=True)
class TomlFile:
    path: Path
    text: str
    content: dict[str, Any]

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Give an error the file, and the line that sets the first key that it mentions."""
        try:
            yield
        except CosimError as error:
            lines: dict[str, int] = {}
            for number, line in enumerate(self.text.splitlines(), 1):
                if key := re.match(r"""[\s\["']*([\w.-]+)["']?\s*[=\]]""", line):
                    lines.setdefault(plain_key(key[1]), number)
            words = map(plain_key, re.findall(r"\w[\w.-]*\w", str(error)))
            found = next((lines[word] for word in words if word in lines), None)
            raise InputError(str(error), self.path, found) from None


def read_toml(path: Path) -> TomlFile:
    """The content has plain keys, and is without its `version`, which may be left out."""
    text = read_text(path, _MAX_BYTES)
    if "\0" in text:
        raise InputError("is not UTF-8 text; save it as UTF-8", path)
    try:
        content = tomllib.loads(text + "\n\n")  # so that a fault in the last line has a number
    except (ValueError, RecursionError) as fault:
        place = re.search(r"at line (\d+)", str(fault))
        hint = "".join(f"; {hint}" for sign, hint in _HINTS.items() if re.match(sign, str(fault)))
        raise InputError(f"not TOML: {fault}{hint}", path, place and int(place[1])) from None
    file = TomlFile(path, text, {})
    with file.blamed():
        file.content.update(_with_plain_keys(content))
        if (version := file.content.pop("version", VERSION)) != VERSION:
            raise InputError(f"version {version!r} is unknown; this cosim reads {VERSION}")
    return file


def _with_plain_keys(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_with_plain_keys, value))
    if not isinstance(value, dict):
        return value
    table = {}
    for key, inner in value.items():
        if plain_key(key) in table:
            raise InputError(f"{key} is given twice")
        table[plain_key(key)] = _with_plain_keys(inner)
    return table
