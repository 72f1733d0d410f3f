"""A study: grids of settings, and the points that they span."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields
from decimal import Decimal
from itertools import product
from math import prod
from pathlib import Path
from typing import Any, TypeAlias, get_args, get_type_hints

import msgspec

from cosim.design import Design
from cosim.errors import InputError, unknown_name
from cosim_adapters.toml_files import plain_key, read_toml
from cosim_replay.options import Options
from cosim_replay.specs import Spec, parse_specs

Grid: TypeAlias = dict[str, list[Any]]
Settings: TypeAlias = dict[str, Any]  # of one point, under the study's own keys

MAX_POINTS = 1_000_000
DEFAULT_MANAGER = "ondemand"

_TYPES = {"workload": str, "manager": str} | get_type_hints(Options)
_TEXT_KEYS = [key for key, hint in _TYPES.items() if {str, Path} & {hint, *get_args(hint)}]
_CHIP_KEYS = [f"platform.{field.name}" for field in fields(Design)]
_RANGE_KEYS = {"from", "to", "step"}


@dataclass(frozen=True)
class Study:
    grids: tuple[Grid, ...]
    folder: Path  # where its relative paths start
    files: tuple[str, ...] = ()  # that managers read, although no setting names them

    def points(self) -> list[Settings]:
        """Every combination within each grid, the last key changing fastest, each only once."""
        distinct: dict[frozenset[Any], Settings] = {}
        for grid in self.grids:
            of_managers = [key for key in grid if _is_of_manager(key)]
            names = {text: _manager_names(text) for text in grid["manager"]}
            for values in product(*grid.values()):
                point = dict(zip(grid, values, strict=True))
                for key in of_managers:
                    if key.partition(".")[0] not in names[point["manager"]]:
                        del point[key]
                distinct.setdefault(frozenset(point.items()), point)
        return list(distinct.values())


def load_study(source: str | os.PathLike[str] | Mapping[str, Any]) -> Study:
    """From a TOML file, or from what such a file would hold."""
    if isinstance(source, Mapping):
        return _study(source, Path.cwd())
    file = read_toml(Path(source))
    with file.blamed():
        return _study(file.content, file.path.resolve().parent)


def arguments_of(point: Settings) -> dict[str, Any]:
    """The arguments of `run`, with each `owner.key` written into its owner's text."""
    arguments = {key: value for key, value in point.items() if "." not in key}
    for dotted, value in point.items():
        owner, dot, key = dotted.partition(".")
        if owner == "workload" and dot:
            sources = arguments.get(owner, ("",))
            arguments[owner] = tuple(_with_parameter(text, key, value) for text in sources)
        elif dot and (owner == "manager" or owner not in _TYPES):
            arguments["manager"] = manager_text(
                Spec(spec.name, spec.parameters | {key: str(value)})
                if owner in ("manager", _short_name(spec))
                else spec
                for spec in parse_specs(arguments["manager"])
            )
        elif dot:
            text = _with_parameter(arguments.get(owner, ""), key, value)
            # A nameless platform, `:key=value`, is the workload's own.
            arguments[owner] = text if owner == "platform" else text.removeprefix(":")
    return arguments


def manager_text(specs: Iterable[Spec]) -> str:
    """The inverse of `parse_specs`."""
    return "+".join(
        name + ":" * bool(parameters) + ",".join(map("=".join, parameters.items()))
        for name, parameters in specs
    )


def _with_parameter(text: str, key: str, value: object) -> str:
    return f"{text}{',' if '=' in text else ':'}{key}={value}"


def _study(content: Mapping[str, Any], folder: Path) -> Study:
    shared = dict(content)
    tables, files = _listed(shared.pop("grid", [])), _listed(shared.pop("files", []))
    for key, value in shared.items():
        if key not in _TYPES and isinstance(value, Mapping) and value.keys() & _TYPES.keys():
            raise InputError(unknown_name("table", key, ["grid"]))
    if not tables or not all(table and isinstance(table, Mapping) for table in tables):
        raise InputError("a study needs a [grid] table with values, such as limit_c = [70, 75]")
    grids = tuple(_grid(dict(_flat(shared)) | dict(_flat(table))) for table in tables)
    _require_few(sum(prod(map(len, grid.values())) for grid in grids))
    names = {name for grid in grids for text in grid["manager"] for name in _manager_names(text)}
    for key in (key for grid in grids for key in grid if _is_of_manager(key)):
        if (owner := key.partition(".")[0]) not in names:
            owners = sorted({*names, *_TEXT_KEYS})
            raise InputError(f"{key}: {unknown_name('option or manager', owner, owners)}")
    return Study(grids, folder, tuple(map(str, files)))


def _flat(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """`[grid.manager]` with `name` and `up` gives the keys `manager` and `manager.up`."""
    for key, value in table.items():
        key = (prefix + plain_key(key)).removesuffix(".name")
        if isinstance(value, Mapping) and not {"from", "to"} & value.keys():
            yield from _flat(value, f"{key}.")
        else:
            yield key, value


def _grid(table: Mapping[str, Any]) -> Grid:
    grid: Grid = {}
    for key, given in table.items():
        _require_known(key)
        values = _range(key, given) if isinstance(given, Mapping) else _listed(given)
        if not values:
            raise InputError(f"{key} has no values")
        grid[key] = [_typed(key, value) for value in values]
    return grid if "manager" in grid else {"manager": [DEFAULT_MANAGER], **grid}


def _require_known(key: str) -> None:
    owner, dot, _ = key.partition(".")
    if owner == "platform" and dot and key not in _CHIP_KEYS:
        raise InputError(unknown_name("key", key, _CHIP_KEYS))
    if dot and owner in _TYPES and owner not in _TEXT_KEYS:
        raise InputError(f"{owner} takes a list of values, or a range with from, to and step")
    if not dot and key not in _TYPES:
        if f"platform.{key}" in _CHIP_KEYS:
            raise InputError(f"unknown key '{key}'; did you mean 'platform.{key}'?")
        problem = unknown_name("key", key, _TYPES)
        raise InputError(problem if "?" in problem else f'{problem}, or "manager.{key}"')


def _listed(given: Any) -> list[Any]:
    given = given.tolist() if hasattr(given, "tolist") else given
    return list(given) if isinstance(given, list | tuple | range) else [given]


def _range(key: str, ends: Mapping[str, Any]) -> list[Any]:
    """Both ends are included. Decimal arithmetic keeps 0.1 + 0.2 at 0.3."""
    numbers = [ends.get("from"), ends.get("to"), ends.get("step", 1)]
    if ends.keys() - _RANGE_KEYS or any(type(number) not in (int, float) for number in numbers):
        raise InputError(f"the range of {key} is written {{from = 65, to = 75, step = 0.5}}")
    first, last, step = (Decimal(str(number)) for number in numbers)
    if (
        not all(map(Decimal.is_finite, (first, last, step)))
        or not step
        or (last - first) / step < 0
    ):
        raise InputError(f"the range of {key} does not lead from {first} to {last}")
    count = int((last - first) / step) + 1
    _require_few(count)
    kind = int if all(isinstance(number, int) for number in numbers) else float
    return [kind(first + index * step) for index in range(count)]


def _require_few(points: int) -> None:
    if points > MAX_POINTS:
        raise InputError(f"the study has {points:,} points, past the limit of {MAX_POINTS:,}")


def _typed(key: str, value: Any) -> Any:
    """A value that can be hashed. A list is workloads side by side, times, or a size."""
    parts = _listed(value)
    if not parts or not all(isinstance(part, str | int | float | os.PathLike) for part in parts):
        raise InputError(f"bad value {value!r} for {key}: expected a number or text")
    if key == "workload":
        return tuple(map(str, parts))
    if key in _TEXT_KEYS or ("." in key and not isinstance(value, int | float)):
        separator = {"manager": "+", "platform": "x"}.get(key.partition(".")[0], ",")
        return separator.join(map(str, parts))
    try:
        return msgspec.convert(value, _TYPES.get(key, Any), strict=False)
    except msgspec.ValidationError as fault:
        raise InputError(f"bad value {value!r} for {key}: {fault}") from None


def _is_of_manager(key: str) -> bool:
    """`ondemand.up` applies only where the manager is, or includes, `ondemand`."""
    return key.partition(".")[0] not in _TYPES


def _manager_names(text: str) -> set[str]:
    return set(map(_short_name, parse_specs(text)))


def _short_name(spec: Spec) -> str:
    return plain_key(spec.name.rpartition(":")[2])
