"""Files of one value per line, in which a record spans several lines."""

from collections import deque
from pathlib import Path

from cosim_adapters.hotspot.text import Line, read_lines

_LEAST = 1e-15  # in SI units, no thickness or property of a material is smaller


class Values:
    def __init__(self, path: Path) -> None:
        self._lines = deque(read_lines(path))
        self.line = Line(path, 1, [])  # the one taken last

    def __bool__(self) -> bool:
        return bool(self._lines)

    def text(self, what: str) -> str:
        if not self._lines:
            raise self.line.error(f"the file ends before {what}")
        self.line = self._lines.popleft()
        return self.line.fields[0]

    def positive(self, what: str) -> float:
        self.text(what)
        return self.as_positive(what)

    def as_positive(self, what: str) -> float:
        """The value taken last."""
        value = self.line.value(0, what)
        if self.line.fields[1:2] and self.line.fields[1].isdigit():
            raise self.line.error(f"{what} must be one number, with a decimal point and no commas")
        if value < _LEAST:
            raise self.line.error(f"{what} must be positive, {_LEAST:g} at least, not {value:g}")
        return value

    def choice(self, what: str, meanings: dict[str, bool]) -> bool:
        if (text := self.text(what)).lower() not in meanings:
            raise self.line.error(f"{what} must be one of {', '.join(meanings)}, not {text[:40]!r}")
        return meanings[text.lower()]
