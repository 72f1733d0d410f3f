"""A described chip as the input files of HotSpot and of CoMeT."""

import os
import re
from pathlib import Path

import numpy as np

from cosim.design import Design
from cosim.platform import Platform
from cosim.thermal.stack import Stack
from cosim_adapters.hotspot.nodes import nodes_text
from cosim_adapters.hotspot.options import config_text
from cosim_adapters.hotspot.stacks import write_stack
from cosim_adapters.hotspot.traces import format_header, format_rows
from cosim_adapters.sniper.subcore import UNIT_IDLE_W

_EPOCH_S = 1e-3
_FILLERS = ("X1", "X2", "X3")
_SPECK = "1e-06\t1e-06\t0\t0"  # CoMeT refuses a block without area
_COMET_PARTS = (*map(str.lower, UNIT_IDLE_W), "l3")


def stack_names(platform: Platform) -> tuple[str, ...]:
    return ("stack",) if len(platform.stacks) == 1 else ("cores", "mem")


def write_hotspot_files(platform: Platform, folder: Path) -> None:
    """For each stack `NAME.lcf`, `NAME.config`, floorplans, and `NAME.ptrace` of zeros to fill."""
    for name, stack in zip(stack_names(platform), platform.stacks, strict=True):
        _write_stack(stack, folder, name, seen_as="")
        header = format_header([block.name for block in stack.sources])
        zeros = format_rows(np.zeros((1, len(stack.sources))))
        (folder / f"{name}.ptrace").write_bytes(header + zeros)


def write_comet_files(design: Design, platform: Platform, folder: Path) -> None:
    """`NAME.cfg` and `hotspot/NAME/`, laid out as in CoMeT's folder `config`."""
    chip = re.sub(r"[^A-Za-z0-9_-]+", "_", platform.name)
    files = folder / "hotspot" / chip
    for name, stack in zip(stack_names(platform), platform.stacks, strict=True):
        # CoMeT copies the floorplans to `hotspot/` in its working directory.
        _write_stack(stack, files, name, seen_as=f"hotspot/{chip}/", leakage_used=1)
        ambient_k = np.full(len(stack.node_names), stack.ambient_k)
        if design.memory_kind == "2.5D":
            _add_missing_fillers(stack, files, name)
        else:
            (files / f"{name}.init").write_text(nodes_text(stack, ambient_k), encoding="utf-8")
    text = _comet_config(design, platform, f"config/hotspot/{chip}")
    (folder / f"{chip}.cfg").write_text(text, encoding="utf-8")


def comet_has_leakage_for(design: Design) -> bool:
    """CoMeT picks leakage curves by position: 16 flags a layer, and cores where its own are."""
    cores, banks = design.core_counts, design.bank_counts
    core_blocks = cores[0] * cores[1] * len(design.subcore or [None])
    if design.memory_kind == "2.5D":
        return core_blocks == 4 and banks[0] * banks[1] == 16
    in_place = design.memory_kind != "3D" or (banks[2], cores[2]) == (8, 1)
    return in_place and max(core_blocks, banks[0] * banks[1]) <= 16


def _write_stack(stack: Stack, folder: Path, name: str, seen_as: str, **more: object) -> None:
    """The layer file names its floorplans as `seen_as` + name, so the folder can be moved."""
    write_stack(stack, folder, name)
    layers = folder / f"{name}.lcf"
    text = layers.read_text(encoding="utf-8").replace(f"{folder}{os.sep}", seen_as)
    layers.write_text(text, encoding="utf-8")
    with (folder / f"{name}.config").open("a", encoding="utf-8") as config:
        config.write(config_text({"sampling_intvl": _EPOCH_S, "init_temp": stack.ambient_k} | more))


def _add_missing_fillers(stack: Stack, folder: Path, name: str) -> None:
    """CoMeT's power trace has three fillers in each 2.5D layer; a speck stands for a spare one."""
    for number, layer in enumerate(stack.layers):
        if layer.dissipates:
            present = {block.name for block in layer.blocks}
            with (folder / f"{name}_{number}.flp").open("a", encoding="utf-8") as floorplan:
                floorplan.writelines(f"{x}\t{_SPECK}\n" for x in _FILLERS if x not in present)


def _comet_config(design: Design, platform: Platform, folder: str) -> str:
    memory, clock = platform.memory, platform.cores.clock
    stacks = {"mem": "stack"} if len(platform.stacks) == 1 else {"core": "cores", "mem": "mem"}
    hotspot = {"floorplan_folder": folder}
    for model, name in stacks.items():
        init = "None" if design.memory_kind == "2.5D" else f"{folder}/{name}.init"
        hotspot[f"init_file_external_{model}"] = init
        hotspot[f"hotspot_config_file_{model}"] = f"{folder}/{name}.config"
        hotspot[f"layer_file_{model}"] = f"{folder}/{name}.lcf"
    sections: dict[str, dict[str, object]] = {
        "general": {"total_cores": platform.cores.count},
        "perf_model/core": {
            "min_frequency": clock.min_ghz,
            "max_frequency": clock.max_ghz,
            "frequency_step_size": design.step_ghz or 0.1,
        },
        "perf_model/dram": {
            # Sniper puts each controller at a core.
            "num_controllers": min(memory.controllers, platform.cores.count),
            "latency": f"{memory.latency_ns:g}",
            "per_controller_bandwidth": memory.controller_gb_per_s,
        },
        "memory": {
            "num_channels": memory.channels,
            "num_banks": memory.banks,
            "energy_per_read_access": memory.access_nj,
            "energy_per_write_access": memory.access_nj,
            **{f"banks_in_{axis}": n for axis, n in zip("xyz", design.bank_counts, strict=True)},
            **{f"cores_in_{axis}": n for axis, n in zip("xyz", design.core_counts, strict=True)},
        },
        "hotspot": {**hotspot},
    }
    if design.subcore:
        drawn = {part.name.lower() for part in design.subcore}
        logged = {part: str(part in drawn).lower() for part in _COMET_PARTS}
        sections["core_power"] = {**logged, "tp": "false"}
    lines = [f"#include gainestown_{design.memory_kind.replace('.', '_')}"]
    for section, settings in sections.items():
        lines += ["", f"[{section}]", *(f"{key} = {value}" for key, value in settings.items())]
    return "\n".join(lines) + "\n"
