"""The host's end of the pipes to the bridge: a line of JSON each way."""

import os
import sys
from typing import Literal, NamedTuple

import msgspec

from cosim.errors import InputError

VERSION = "1"


class Event(NamedTuple):
    time_fs: int
    kind: Literal["place", "exit", "clock"]
    subject: int  # a thread, or for "clock" a core
    value: int  # the thread's core, or the core's MHz


class Report(msgspec.Struct):
    """From the bridge. One that names a snapshot closes an epoch, or opens the first."""

    time_fs: int
    snapshot: str | None
    last: bool
    events: list[Event]
    tasks: list[int]  # by thread
    mhz: list[int]  # by core

    @property
    def time_s(self) -> float:
        return self.time_fs / 1e15


class Terms(msgspec.Struct):
    """The host's first message. A second, of empty orders, says that it is ready."""

    epoch_ns: int
    timeout_s: float
    start_timeout_s: float


class Orders(msgspec.Struct):
    frequencies: list[tuple[int, int]] = []  # core, MHz
    pins: list[tuple[int, int]] = []  # thread, core; -1 keeps the thread off every core
    steering: tuple[str, str] | None = None  # a file, and its text until the next epoch
    marker: str | None = None  # to store in the run's database


class Failure(msgspec.Struct):
    error: str


class Channel:
    """Takes over standard input and output, so that a manager's own use of them does no harm."""

    def __init__(self) -> None:
        self._reports, self._answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        sys.stdout = sys.stderr

    def receive(self) -> Report:
        if not (line := self._reports.readline()):
            raise EOFError
        try:
            return msgspec.json.decode(line, type=Report)
        except msgspec.DecodeError as fault:
            raise InputError(f"cannot read the bridge's report ({fault})") from None

    def send(self, message: Terms | Orders | Failure) -> None:
        self._answers.write(msgspec.json.encode(message) + b"\n")
        self._answers.flush()
