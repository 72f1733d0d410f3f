"""Add the bridge and the stand-in for HotSpot to a CoMeT or HotSniper tree."""

import os
import shlex
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Literal, TypeAlias

from cosim.errors import InputError, OutputError
from cosim_adapters.files import write_atomically

Tool: TypeAlias = Literal["comet", "hotsniper"]

BRIDGE = Path("scripts/cosim_bridge.py")
HOTSPOT = Path("cosim_hotspot/hotspot")
# It divides the usual epochs, and delays the first epoch's bank modes by no more than this.
DRAM_EPOCH_NS = 10_000
_SIGNS: dict[Tool, str] = {
    "comet": "scripts/memTherm_core.py",
    "hotsniper": "scripts/periodic-power.py",
}
_ADVICE: dict[Tool, str] = {
    "hotsniper": "HotSniper has no option for another HotSpot. To use the faster one, run there:\n"
    f"  mv hotspot/hotspot hotspot/hotspot.own && ln -s ../{HOTSPOT} hotspot/hotspot"
}


@dataclass(frozen=True)
class Installation:
    tool: Tool
    files: tuple[Path, ...]
    options: dict[str, str]  # for run-sniper, by what they are for
    advice: str = ""


def install(root: str | os.PathLike[str], *, overwrite: bool = False) -> Installation:
    """Write two new files, which call the Python that runs this function."""
    root = Path(root)
    tool = _recognise(root)
    texts = {root / BRIDGE: _bridge_text(), root / HOTSPOT: _hotspot_text(tool)}
    with ExitStack() as drafts:  # neither file appears unless both can be written
        for path, text in texts.items():
            if not _holds(path, text):
                draft = drafts.enter_context(write_atomically(path, overwrite=overwrite))
                draft.write_bytes(text)
                draft.chmod(0o755 if text.startswith(b"#!") else 0o644)
    return Installation(tool, tuple(texts), _options(tool), _ADVICE.get(tool, ""))


def _recognise(root: Path) -> Tool:
    if not (root / "run-sniper").is_file():
        raise InputError("expected the root of a CoMeT or HotSniper tree, with run-sniper", root)
    for tool, sign in _SIGNS.items():
        if (root / sign).is_file():
            return tool
    raise InputError(
        f"it has no thermal model: neither {' nor '.join(_SIGNS.values())} is there", root
    )


def _holds(path: Path, text: bytes) -> bool:
    try:
        return path.is_file() and path.read_bytes() == text
    except OSError as fault:
        raise OutputError(f"cannot read {path}: {fault.strerror}") from None


def _bridge_text() -> bytes:
    template = files(__package__).joinpath(BRIDGE.name).read_bytes()
    # A literal of bytes reads alike in both Pythons, whatever the path holds.
    return template.replace(b'b"python3"', repr(os.fsencode(sys.executable)).encode(), 1)


def _hotspot_text(tool: Tool) -> bytes:
    command = shlex.join([sys.executable, "-P", "-m", "cosim_replay.live", "hotspot", tool])
    return os.fsencode(
        "#!/bin/sh\n"
        "# Written by `cosim comet install`: this tree's HotSpot, computed by cosim.\n"
        "unset PYTHONHOME PYTHONPATH LD_LIBRARY_PATH\n"
        f'exec {command} "$@"\n'
    )


def _options(tool: Tool) -> dict[str, str]:
    script = f"-s {BRIDGE.stem}"
    options = {
        "manage and record": f"{script}:MANAGER -g cosim/limit_c=75 "
        "-g scheduler/open/dvfs/logic=off",
        "only record": script,
    }
    if tool == "hotsniper":
        return options | {"allow moves": "-g scheduler/open/logic=first_unused"}
    return options | {
        "allow bank modes": "-g scheduler/type=open -g scheduler/open/dram/dtm=lowpower "
        f"-g scheduler/open/dram/dram_epoch={DRAM_EPOCH_NS}",
        "faster HotSpot": f"-g hotspot/tool_path={HOTSPOT.parent}/",
    }
