"""Platforms by name or path, with changes: `3d-4core`, `chip.toml:layers=4,ambient_c=35`."""

import os
import re
from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from cosim.design import STOCK_DESIGNS, Design
from cosim.errors import InputError, SettingError
from cosim.platform import Platform
from cosim.platforms import PLATFORMS, named_platform
from cosim.tuning import Tuning
from cosim_replay.specs import parse_specs


def load_platform(source: str | os.PathLike[str] | Platform, /, **changes: Any) -> Platform:
    """A named platform, a description, or a folder that `cosim floorplan` wrote.

    `changes` are keys of a description. A name wins over a file of the same name.
    """
    if not isinstance(source, Platform):
        source, written = split_changes(os.fspath(source))
        changes = written | changes
    if not changes and isinstance(source, Platform):
        return source
    if not changes and isinstance(source, str) and source.lower() in PLATFORMS:
        return named_platform(source)
    return _changed(_described(source), changes)


def load_design(source: str | os.PathLike[str] | Design | None = None, /, **changes: Any) -> Design:
    """The description of a platform, or the default one, with `changes`."""
    from cosim_adapters.chip_file import typed_keys

    if source is None or isinstance(source, Design):
        return replace(source or Design(), **typed_keys(changes))
    name, written = split_changes(os.fspath(source))
    base, changes = _described(name), written | changes
    if not isinstance(base, Design):
        raise SettingError(f"{base.name} has no description to start from")
    if changes and base is STOCK_DESIGNS.get(name.lower()):
        base = replace(base, name=f"{base.name}-changed")
    return load_design(base, **changes)


def split_changes(text: str) -> tuple[str, dict[str, str]]:
    """The name or path, and the `:key=value,...` after it."""
    changes = None if os.path.lexists(text) else re.search(r":\s*[\w-]+\s*=.*", text)
    if not changes:
        return text, {}
    first, *others = parse_specs(f"platform{changes[0]}")
    if others:
        raise SettingError(f"cannot read '{text}'; a run has one platform")
    return text[: changes.start()], first.parameters


def _described(source: str | Platform) -> Design | Platform:
    """The description behind `source`, or else the platform itself."""
    from cosim_adapters.chip_file import CHIP_FILE, read_design

    if isinstance(source, Platform):
        stock = STOCK_DESIGNS.get(source.name)
        return stock if stock and stock.build() == source else source
    path = Path(source)
    is_path = os.path.lexists(path) or path.suffix.lower() == ".toml" or len(path.parts) > 1
    if source and is_path and source.lower() not in PLATFORMS:
        return read_design(path / CHIP_FILE if os.path.isdir(path) else path)  # noqa: PTH112
    return STOCK_DESIGNS.get(source.lower()) or named_platform(source)


def _changed(base: Design | Platform, changes: Mapping[str, Any]) -> Platform:
    from cosim_adapters.chip_file import typed_keys

    typed = typed_keys(changes)
    listed = ",".join(f"{key}={value}" for key, value in changes.items())
    name = typed.pop("name", None) or f"{base.name}:{listed}".removesuffix(":")
    if isinstance(base, Design):
        return replace(base, name=name, **typed).build()
    if geometry := typed.keys() - {field.name for field in fields(Tuning)}:
        raise InputError(
            f"{min(geometry)} cannot be changed on {base.name}, which has no description;"
            " its cooling, clock and memory can"
        )
    return Tuning(**typed).apply(replace(base, name=name))
