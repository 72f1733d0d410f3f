"""The flags that CoMeT's fork of HotSpot adds for leakage."""

from pathlib import Path
from typing import cast, get_args

from cosim.errors import InputError
from cosim.thermal.block_leakage import Architecture, CometLeakage
from cosim_adapters.hotspot.options import Options
from cosim_adapters.hotspot.text import parse_number, read_lines

COMET_FLAGS = ("type", "l", "v", "bm", "pTot")
_MOST_FACTOR = 1000


def read_comet_leakage(options: Options) -> CometLeakage:
    architecture = options.choice("type", get_args(Architecture))
    enabled, modes = _factors(options, "l"), options.path("bm")
    if not set(enabled) <= {0, 1}:
        raise InputError(f"-l takes flags of 0 or 1, not {options.text('l')}")
    return CometLeakage(
        cast(Architecture, architecture),
        list(map(bool, enabled)),
        _factors(options, "v"),
        _read_bank_modes(modes) if modes else None,
    )


def _factors(options: Options, name: str) -> list[float]:
    items = options.text(name).split(",") if name in options else []
    factors = [
        parse_number(item.strip(), f"each item of -{name}") for item in items if item.strip()
    ]
    if min(factors, default=0) < 0:
        raise InputError(f"-{name} cannot be negative")
    return factors


def _read_bank_modes(path: Path) -> list[float]:
    """A header, which is ignored, and a line with the leakage factor of each bank in turn."""
    header, line, *_ = [*read_lines(path), None, None]
    if not header or not line:
        raise InputError("expected a header and a line of bank modes", path)
    factors = [line.value(index, f"the mode of B_{index}") for index in range(len(line.fields))]
    if not 0 <= min(factors) <= max(factors) <= _MOST_FACTOR:
        raise line.error(f"a bank's leakage factor must lie between 0 and {_MOST_FACTOR}")
    return factors
