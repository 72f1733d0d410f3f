"""A run's standard output: the scheduler's messages and CoMeT's bank counters."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from cosim.errors import InputError
from cosim_adapters.files import read_text


class Step(NamedTuple):
    """One act of the open scheduler."""

    time_s: float
    kind: Literal["reserve", "place", "move", "exit", "finish"]
    task: int = -1
    thread: int = -1
    core: int = -1


@dataclass
class Console:
    """Rows are kept as text, by line number, for the table reader to check."""

    path: Path
    crash: tuple[int, str] | None = None  # the first line that tells of one
    steps: list[Step] = field(default_factory=list)
    waits_s: dict[int, float] = field(default_factory=dict)  # from arrival to start, by task
    frequency_changes: list[tuple[float, int, float]] = field(default_factory=list)  # s, core, GHz
    bank_windows: dict[int, str] = field(default_factory=dict)
    bank_modes: dict[int, str] = field(default_factory=dict)


_TIME = r"(?P<ns>\d[\d.]*) ns"  # dots group the thousands
_THREAD = r"Thread (?P<thread>\d+) from Task (?P<task>\d+)"
_PATTERNS = {
    "tick": rf"(?:[\w ]+ [Ii]nvoked at|Trying to .* at Time|Time) {_TIME}",
    "reserve": r"Assigning Core (?P<core>\d+) to Task (?P<task>\d+)",
    "place": rf"Setting Affinity for {_THREAD} to Core (?P<core>\d+)",
    "move": r"moving thread (?P<thread>\d+) from core \d+ to core (?P<core>\d+)",
    "exit": rf"{_THREAD} Exiting at Time {_TIME}",
    "finish": r"Task (?P<task>\d+) \(Response/Service/Wait\).*:\s+\d+\s+\d+\s+(?P<ns>\d+)",
    "clock": r"Setting frequency for core (?P<core>\d+) .* to (?P<mhz>\d+) MHz",
}
# One group for each kind of message, and in it groups named `kind_field`. A policy or a program
# may leave its own line unfinished, so a message can start anywhere.
_MESSAGE = re.compile(
    r"\[(?:Scheduler|SNIPER)\](?:\[Result\])?:? (?:"
    + "|".join(
        f"(?P<{kind}>{text.replace('?P<', f'?P<{kind}_')})" for kind, text in _PATTERNS.items()
    )
    + ")"
)
_CRASHES = ("terminated abnormally", "*ERROR*", "[Scheduler][Error]", "[Scheduler] [Error]")
_BANK_MODES = "[STAT:dram.bank_mode]"


def read_console(path: Path) -> Console:
    text = read_text(path)
    console, now_s = Console(path, _first_crash(text)), 0.0
    for number, line in enumerate(text.split("\n"), 1):
        if line.startswith("@&"):
            console.bank_windows[number] = line[2:].replace(",", " ")
        elif line.startswith(_BANK_MODES):
            console.bank_modes[number] = line.removeprefix(_BANK_MODES)
    for found in _MESSAGE.finditer(text):
        now_s = _take(console, found, now_s)

    begun = console.steps or console.bank_modes or "[SNIPER] Start" in text
    if begun and "Leaving ROI after" not in text:
        number, last = text.rstrip().count("\n") + 1, "the log stops before the simulation's end"
        number, cause = console.crash or (number, last)
        raise InputError(f"the run was aborted, or its log is truncated: {cause}", path, number)
    return console


def _first_crash(text: str) -> tuple[int, str] | None:
    if not (places := [place for sign in _CRASHES if (place := text.find(sign)) >= 0]):
        return None
    start = text.rfind("\n", 0, min(places)) + 1
    return text.count("\n", 0, start) + 1, text[start : start + 200].partition("\n")[0].strip()


def _take(console: Console, found: re.Match[str], now_s: float) -> float:
    """Note one message, and return the simulated time after it."""
    kind = str(found.lastgroup)

    def number(name: str) -> int:
        group = f"{kind}_{name}"
        return int(found[group].replace(".", "")) if group in _MESSAGE.groupindex else -1

    match kind:
        case "tick":
            return number("ns") * 1e-9
        case "clock":
            console.frequency_changes.append((now_s, number("core"), number("mhz") / 1e3))
        case "reserve" | "place" | "move" | "exit" | "finish":
            if kind == "exit":
                now_s = number("ns") * 1e-9
            elif kind == "finish":
                console.waits_s[number("task")] = number("ns") * 1e-9
            console.steps.append(Step(now_s, kind, *map(number, ("task", "thread", "core"))))
    return now_s
