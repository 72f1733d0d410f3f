"""From a chip's description to its platform, its files and its picture."""

import logging
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from cosim.design import Design
from cosim.platform import Platform
from cosim_adapters.chip_file import CHIP_FILE, write_design
from cosim_adapters.result_files import result_folder
from cosim_replay.pictures import PICTURES, save_picture
from cosim_replay.platforms import load_design

_OURS = (CHIP_FILE, "chip.png", "chip.subcore.flp", "comet/*.cfg")
_THERMAL_FILES = tuple(
    f"{folder}/{stack}{ending}"
    for folder in ("hotspot", "comet/hotspot/*")
    for stack in ("stack", "cores", "mem")
    for ending in (".lcf", ".config", ".init", ".ptrace", "_[0-9]*.flp")
)


def floorplan(
    description: str | os.PathLike[str] | Design | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    **keys: Any,
) -> Platform:
    """The platform of a TOML file or a named chip, with `keys` on top, or of `keys` alone.

    `out` is a folder for all files, a `.toml` file for the description, or a picture.
    """
    design = load_design(description, **keys)
    platform = design.build()
    if out is None:
        return platform
    from cosim_replay.chip_plots import plot_floorplan

    path = Path(out)
    if path.suffix.lower() == ".toml":
        write_design(design, path, overwrite=overwrite)
    elif path.suffix.lower() in PICTURES:
        save_picture(plot_floorplan(platform), path, overwrite=overwrite)
    else:
        with result_folder(path, overwrite=overwrite, ours=_OURS + _THERMAL_FILES) as folder:
            _write_files(design, platform, folder)
            plot_floorplan(platform).savefig(folder / "chip.png")
    return platform


def _write_files(design: Design, platform: Platform, folder: Path) -> None:
    from cosim_adapters import chip_export

    write_design(replace(design, name=platform.name), folder / CHIP_FILE)
    chip_export.write_hotspot_files(platform, folder / "hotspot")
    chip_export.write_comet_files(design, platform, folder / "comet")
    if not chip_export.comet_has_leakage_for(design):
        logging.getLogger("cosim").warning(
            "note: CoMeT assigns leakage by position in its stock stacks, so it needs changes"
            " to simulate this chip rightly; cosim and HotSpot do not"
        )
