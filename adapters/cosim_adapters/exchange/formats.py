"""Telling a file's format from its name and, where that is not enough, its first lines."""

import re
from pathlib import Path

from cosim.errors import InputError, SettingError
from cosim_adapters.exchange.ice import is_ice_floorplan
from cosim_adapters.exchange.series import Quantity
from cosim_adapters.files import decoded, open_input

TRACE_TOOLS = ("hotspot", "comet", "hotsniper")
WRITTEN = (*TRACE_TOOLS, "csv", "parquet", "3d-ice", "pact")
READ = (*WRITTEN, "counters", "summary", "cpi-stack", "mcpat", "stattrace", "config")

_BY_SUFFIX = {
    ".ptrace": "hotspot",
    ".ttrace": "hotspot",
    ".flp": "hotspot",
    ".trace": "comet",
    ".log": "hotsniper",
    ".csv": "csv",
    ".tsv": "csv",
    ".parquet": "parquet",
}
_READ_BY_SUFFIX = {".sqlite3": "counters", ".cfg": "config"}
_BY_CONTENT = {
    "pact": r"(?i)\bunit[ _-]?name\b",
    "cpi-stack": r"(?i)\A\s*Metric\s+Core0",
    "mcpat": r"\A\s*(McPAT|power\s*=)",
    "summary": r"\A\s*\|\s*Core 0",
    "stattrace": r"(?m)^\[(SNIPER\]|IPC\]|STAT:|app\d)",
}
_HEAD_CHARACTERS = 2**16


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def head_of(path: Path) -> str:
    with open_input(path) as stream:
        return decoded(stream).read(_HEAD_CHARACTERS)


def source_format(path: Path) -> str:
    head, suffix = head_of(path), suffix_of(path)
    if not head.strip():
        raise InputError("the file is empty", path)
    if suffix in _READ_BY_SUFFIX or suffix == ".parquet":
        return _READ_BY_SUFFIX.get(suffix, "parquet")
    if is_ice_floorplan(head):
        return "3d-ice"
    if suffix == ".flp":  # its stock comment names the columns much as PACT's header does
        return "hotspot"
    for name, sign in _BY_CONTENT.items():
        if re.search(sign, head):
            return name
    if suffix not in (".csv", ".tsv", ".ptrace", ".ttrace") and re.match(
        r"\s*\d+( +-?[\d.]+)+\s*$", head.strip().splitlines()[0]
    ):
        return "stattrace"
    if suffix in _BY_SUFFIX:
        return _BY_SUFFIX[suffix]
    raise InputError(f"cannot tell its format; pass --from with one of {', '.join(READ)}", path)


def is_pact_floorplan(path: Path) -> bool:
    """Its power traces are CSV files with a row per unit too."""
    headers = (line for line in head_of(path).splitlines() if re.search(_BY_CONTENT["pact"], line))
    return any("width" in header.lower() for header in headers)


def destination_format(path: Path) -> str:
    if (suffix := suffix_of(path)) in _BY_SUFFIX:
        return _BY_SUFFIX[suffix]
    raise SettingError(
        f"cannot tell a format from the name {path.name}; end it in {', '.join(_BY_SUFFIX)}, "
        f"or pass --to with one of {', '.join(WRITTEN)}"
    )


def quantity_in_name(path: Path) -> Quantity | None:
    """The suffix says most; the tools' own file names say the rest."""
    if (suffix := suffix_of(path)) in (".ptrace", ".ttrace"):
        return "power" if suffix == ".ptrace" else "temperature"
    signs: dict[Quantity, str] = {
        "other": r"frequency|vdd|rvalue|bank_mode",
        "temperature": r"temperature|thermal|(?<![a-z])temps?(?![a-z])",
        "power": r"power|ptrace",
    }
    found = [name for name, sign in signs.items() if re.search(sign, path.name.lower())]
    return found[0] if len(found) == 1 else None
