"""The HotSpot files that `sim.cfg` names. Results do not include them, so they are looked for."""

from pathlib import Path, PurePosixPath

import numpy as np

from cosim.arrays import Floats
from cosim.errors import InputError
from cosim.thermal.stack import Stack
from cosim_adapters.hotspot.nodes import read_nodes
from cosim_adapters.hotspot.stacks import options_of, read_stack, stack_from
from cosim_adapters.sniper.source import Source

_NO_FILE = "None"


def _find(source: Source, floorplans: Path | None, key: str) -> Path | None:
    """In `floorplans` alone if that is given; else in the folder, beside it, or in its checkout."""
    written = PurePosixPath(source.config.text(key, _NO_FILE))
    if floorplans:
        places = [Path(floorplans), Path(floorplans, written.parent.name)]
    else:
        folder = source.folder.resolve()
        near = ("", "thermal-model", "hotspot", f"hotspot/{written.parent.name}", written.parent)
        places = [base / place for base in (folder, *folder.parents[:2]) for place in near]
    return next((path for place in places if (path := place / written.name).is_file()), None)


def _find_all(source: Source, floorplans: Path | None, keys: list[str]) -> list[Path] | None:
    found = {key: _find(source, floorplans, key) for key in keys}
    if not (missing := [key for key, path in found.items() if not path]):
        return list(filter(None, found.values()))
    if floorplans:
        name = PurePosixPath(source.config.text(missing[0], _NO_FILE)).name
        raise InputError(f"{name}, which sim.cfg names as {missing[0]}, is not here", floorplans)
    return None


def _models(source: Source) -> tuple[str, ...]:
    apart = source.config.text("memory/type_of_stack") in ("DDR", "3Dmem")
    return ("core", "mem") if apart else ("mem",)


def comet_stacks(source: Source, floorplans: Path | None) -> tuple[Stack, ...] | None:
    """The stacks in the platform's order, or None if their files are not at hand."""
    stacks = []
    for model in _models(source):
        keys = [f"hotspot/hotspot_config_file_{model}", f"hotspot/layer_file_{model}"]
        if not (paths := _find_all(source, floorplans, keys)):
            return None
        config, layers = paths
        flags = {"model_type": "grid", "model_secondary": 1, "detailed_3D": "on"}
        stacks.append(read_stack(config, None, layers, **flags))
    return tuple(stacks)


def comet_start(
    source: Source, floorplans: Path | None, stacks: tuple[Stack, ...]
) -> tuple[Floats, ...] | None:
    """Each stack's first node temperatures, or None if an init file is not at hand."""
    starts_k = []
    for model, stack in zip(_models(source), stacks, strict=True):
        key = f"hotspot/init_file_external_{model}"
        if source.config.text(key, _NO_FILE) == _NO_FILE:
            config = _find(source, floorplans, f"hotspot/hotspot_config_file_{model}")
            start_k = options_of(c=config).kelvin("init_temp") if config else stack.ambient_k
            starts_k.append(np.full(len(stack.node_names), start_k))
        elif (path := _find(source, floorplans, key)) and not _is_end_state(source, path):
            starts_k.append(read_nodes(path, stack))
        else:
            return None
    return tuple(starts_k)


def _is_end_state(source: Source, path: Path) -> bool:
    """A run that continued another names a file that it then overwrote."""
    own = path.parent.resolve() == source.folder.resolve()
    return own and path.name.startswith(("temperature_", "all_transient_"))


def hotsniper_stack(source: Source, floorplans: Path | None) -> tuple[Stack, Floats] | None:
    """The chip and its first node temperatures, or None if its files are not at hand."""
    keys = ["periodic_thermal/floorplan", "periodic_thermal/hotspot_config"]
    if older := keys[1] not in source.config:  # it had one fixed configuration, and named none
        keys.pop()
    if not (paths := _find_all(source, floorplans, keys)):
        return None
    config = paths[0].with_name("hotspot.config") if older else paths[1]
    if not config.is_file():
        source.note("hotspot.config is not at hand, so HotSpot's defaults stand in")
        stack = read_stack(floorplan=paths[0])
        return stack, np.full(len(stack.node_names), stack.ambient_k)
    options = options_of(c=config, f=paths[0])
    stack = stack_from(options)
    return stack, np.full(len(stack.node_names), options.kelvin("init_temp"))
