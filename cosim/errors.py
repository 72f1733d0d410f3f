"""Every failure that a user can cause or mend."""

from collections.abc import Iterable
from difflib import get_close_matches
from os import PathLike


class CosimError(Exception):
    """Base of all errors; the command line prints it as one line."""


class InputError(CosimError):
    """A file or a description is malformed, incomplete or past a stated limit."""

    def __init__(
        self, problem: str, path: str | PathLike[str] | None = None, line: int | None = None
    ) -> None:
        self.path = path
        place = f"{path}:{line}" if line else path
        super().__init__(f"{place}: {problem}" if path else problem)


class SettingError(CosimError):
    """An option or an argument has a value that cannot be used."""


class OutputError(CosimError):
    """A result cannot be written."""


class ManagerError(CosimError):
    """A manager could not be loaded, raised an exception or made an invalid decision."""


class AccuracyError(CosimError):
    """A solver cannot reach the tolerance asked for."""


class ThermalRunawayError(CosimError):
    """Temperature and leakage drive each other past any working temperature."""


class IdentificationError(CosimError):
    """A log does not determine the cores' powers; the message gives the cause and the cure."""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> str:
    """Say that `name` is not a known `kind`, with the closest name or else all of them."""
    choices = list(known)
    if closest := get_close_matches(name.lower(), choices, n=1):
        return f"unknown {kind} '{name}'; did you mean '{closest[0]}'?"
    return f"unknown {kind} '{name}'; choose from: {', '.join(choices) or '(none)'}"
