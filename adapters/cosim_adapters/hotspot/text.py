"""Lines of fields, which is what all of HotSpot's files are."""

import logging
import re
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from cosim.errors import InputError
from cosim_adapters.files import blamed, read_text

notes = logging.getLogger("cosim")

MAX_BYTES, MAX_LINES = 2**27, 2**20
MOST = 1e30  # no size, material or power is larger, and products of such numbers stay finite
# A spreadsheet's error, such as #N/A or #DIV/0!, is a bad value and not a comment.
_COMMENT = re.compile(r'(^|\s)"?#(?!N/A|NAME\?|(DIV/0|NULL|NUM|REF|VALUE)!).*')
# A comma separates too, unless it stands between digits in a line that has other separators.
_SEPARATORS = re.compile(r'[\s;|"]+|(?<!\d),|,(?!\d)')
_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)


@dataclass(frozen=True)
class Line:
    path: Path
    number: int
    fields: list[str]
    text: str = ""

    def error(self, problem: str) -> InputError:
        return InputError(problem, self.path, self.number)

    def note(self, remark: str) -> None:
        notes.warning(f"note: {self.path}:{self.number}: {remark}")

    def value(self, index: int, what: str) -> float:
        try:
            return parse_number(self.fields[index], what)
        except InputError as error:
            raise self.error(str(error)) from None

    def blamed(self) -> AbstractContextManager[None]:
        return blamed(self.path, self.number)


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None


def parse_number(text: str, what: str) -> float:
    if is_number(text) and abs(value := float(text)) <= MOST:
        return value
    if is_number(text):
        raise InputError(f"{what} must be a finite number under {MOST:g}; check its unit")
    hint = "; write numbers with a decimal point and no commas" if "," in text else ""
    raise InputError(f"{what} must be a finite number, not {text[:40]!r}{hint}")


def split_lines(path: Path, lines: Iterable[str], first_number: int = 1) -> Iterator[Line]:
    """The lines that hold more than separators and `#` comments."""
    for number, line in enumerate(lines, first_number):
        text = _COMMENT.sub("", line).strip()
        spaced = re.search(r"[\s;|]", text)
        fields = _SEPARATORS.split(text) if spaced else re.split(r'[,"]', text)
        if fields := [field for field in fields if field]:
            yield Line(path, number, fields, text)


def places_by_name(names: Iterable[str]) -> dict[str, list[int]]:
    """Where each name stands, in lower case. Several layers may use the same one."""
    places: dict[str, list[int]] = {}
    for index, name in enumerate(names):
        places.setdefault(name.lower(), []).append(index)
    return places


def read_lines(path: Path) -> list[Line]:
    return list(split_lines(path, read_text(path, MAX_BYTES, MAX_LINES).splitlines()))
