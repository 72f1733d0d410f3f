"""Sniper's configuration: `sim.cfg`, and the files with includes that it is merged from."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cosim.arrays import Floats
from cosim.errors import InputError
from cosim_adapters.files import read_text
from cosim_adapters.sniper.logs import parse_number

MAX_CONFIG_BYTES = 2**22
LEAST = 1e-6  # in its own unit, no clock, size or time is smaller
_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


@dataclass(frozen=True)
class _Setting:
    text: str
    path: Path
    line: int

    def number(self, key: str) -> float:
        if (value := parse_number(self.text)) is not None:
            return value
        raise InputError(f"{key} must be a number, not '{self.text[:40]}'", self.path, self.line)


@dataclass(frozen=True)
class Config:
    """Settings by full key in lower case, such as `perf_model/core/frequency`."""

    path: Path
    scalars: dict[str, _Setting]
    arrays: dict[str, list[_Setting]]
    spellings: dict[str, str]  # of each key

    def __contains__(self, key: str) -> bool:
        return key in self.scalars or key in self.arrays

    def _setting(self, key: str, index: int | None = None) -> _Setting:
        """An array's slot, or the scalar where the slot is empty. Without an index, the scalar."""
        if index is None and key in self.scalars:
            return self.scalars[key]
        for slot in self.arrays.get(key, [])[index or 0 :][:1]:
            if slot.text:
                return slot
        if key in self.scalars:
            return self.scalars[key]
        raise InputError(f"the setting {key} is missing; is the file complete?", self.path)

    def text(self, key: str, default: str | None = None) -> str:
        return default if default is not None and key not in self else self._setting(key).text

    def number(self, key: str, default: float | None = None) -> float:
        if default is not None and key not in self:
            return default
        return self._setting(key).number(key)

    def positive(self, key: str, default: float | None = None) -> float:
        if (value := self.number(key, default)) < LEAST:
            raise self.error(key, f"must be positive, not {value:g}")
        return value

    def count(self, key: str, default: int | None = None, most: int = 2**16) -> int:
        value = self.positive(key, default)
        if value % 1 or value > most:
            raise self.error(key, f"must be a whole number up to {most}, not {value:g}")
        return int(value)

    def flag(self, key: str) -> bool:
        """False where the key is absent."""
        text = self.text(key, "false")
        if text.lower() not in _FLAGS:
            raise self.error(key, f"must be true or false, not '{text}'")
        return _FLAGS[text.lower()]

    def per_core(self, key: str, cores: int) -> Floats:
        return np.array([self._setting(key, core).number(key) for core in range(cores)])

    def error(self, key: str, problem: str) -> InputError:
        setting = self._setting(key)
        return InputError(f"{key} {problem}", setting.path, setting.line)


def read_config(path: Path) -> Config:
    """Read a file and what it includes. The last value of a key wins."""
    config = Config(path, {}, {}, {})
    for source, lines in _load_order(path, (), set()):
        section = ""
        for number, line in enumerate(lines, 1):
            line = _without_comment(line)
            if line.startswith("[") and line.endswith("]"):
                section = line[1:-1].strip()
            elif "=" in line:
                name, _, value = (part.strip() for part in line.partition("="))
                _assign(config, f"{section}/{name}", _Setting(value, source, number))
            elif line:
                problem = f"expected [section] or key = value, found '{line[:40]}'"
                raise InputError(problem, source, number)
    return config


def _load_order(
    path: Path, including: tuple[Path, ...], seen: set[Path]
) -> Iterator[tuple[Path, list[str]]]:
    """Included files come before the whole of the file that names them."""
    lines = read_text(path, MAX_CONFIG_BYTES).splitlines()
    chain = (*including, path.resolve())
    for number, line in enumerate(lines, 1):
        if not line.startswith("#include "):
            continue
        name = _without_comment(line.removeprefix("#include ")).removesuffix(".cfg") + ".cfg"
        places = (path.parent / name, path.parent / "config" / name)
        found = next((place for place in places if place.is_file()), None)
        if found is None:
            raise InputError(f"cannot find the included file {name}", path, number)
        if found.resolve() in chain:
            raise InputError(f"{name} includes itself", path, number)
        if found.resolve() not in seen:
            seen.add(found.resolve())
            yield from _load_order(found, chain, seen)
    yield path, lines


def _without_comment(line: str) -> str:
    pieces = line.split('"')
    for index in range(0, len(pieces), 2):  # the odd ones are quoted
        if "#" in pieces[index]:
            return '"'.join([*pieces[:index], pieces[index].partition("#")[0]]).strip()
    return line.strip()


def _assign(config: Config, name: str, setting: _Setting) -> None:
    def unquoted(text: str) -> _Setting:
        return _Setting(text.strip().strip('"'), setting.path, setting.line)

    spelling = name.removesuffix("[]").strip()
    config.spellings[key := spelling.lower()] = spelling
    if name.endswith("[]") or ("," in setting.text and not setting.text.startswith('"')):
        config.arrays[key] = list(map(unquoted, setting.text.split(",")))
    else:
        config.scalars[key] = unquoted(setting.text)
        config.arrays.pop(key, None)  # as in Sniper, a later scalar erases the array


def config_text(config: Config) -> str:
    """The merged settings, laid out as in `sim.cfg`."""

    def written(setting: _Setting) -> str:
        bare = re.fullmatch(r"-?[\d.]+(e[-+]?\d+)?", setting.text)
        return setting.text if bare else f'"{setting.text}"'

    entries = [(key, f" = {written(setting)}") for key, setting in config.scalars.items()]
    for key, slots in config.arrays.items():
        entries.append((key, "[] = " + ",".join(s.text and written(s) for s in slots)))
    sections: dict[str, str] = {}
    for key, assignment in sorted(entries):
        section, _, name = config.spellings[key].rpartition("/")
        sections[section] = sections.get(section, f"[{section}]\n") + f"{name}{assignment}\n"
    return "\n".join(sections[section] for section in sorted(sections))
