"""The files of one run, which appear together once it has succeeded."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO

from cosim.errors import OutputError
from cosim_adapters.files import write_atomically, writing
from cosim_adapters.hotspot.options import Options

_INPUTS = ("c", "f", "p", "grid_layer_file", "materials_file", "package_config_file", "bm")


class Outputs(ExitStack):
    """As in HotSpot, an output replaces an earlier file of its name, the init file included."""

    def __init__(self, options: Options) -> None:
        super().__init__()
        self._options = options
        given = options.effective()
        self._taken = {Path(given[name]).resolve(): name for name in _INPUTS if name in options}
        self._files = ExitStack()

    def open(self, name: str) -> BinaryIO | None:
        """The stream for the file that the option `name` asks for, if it does."""
        if not (path := self._options.path(name)):
            return None
        if not path.parent.is_dir() or path.is_dir():
            problem = "it is a folder" if path.is_dir() else "its folder does not exist"
            raise OutputError(f"cannot write {path} (-{name}): {problem}")
        draft = path
        if not _is_stream(path):
            if (other := self._taken.setdefault(path.resolve(), name)) != name:
                raise OutputError(f"-{name} and -{other} name the same file, {path}")
            draft = self.enter_context(write_atomically(path, overwrite=True))
        return self._files.enter_context(draft.open("ab"))

    def __exit__(self, *failure: Any) -> bool:
        # Close every file first, so that a full disk is noticed before any takes its place.
        self.enter_context(writing("the results"))
        self.push(self._files)
        return bool(super().__exit__(*failure))


def _is_stream(path: Path) -> bool:
    """A device or a pipe must be written to, never replaced."""
    descriptor = str(path).startswith(("/dev/std", "/dev/fd/", "/proc/"))
    return descriptor or (path.exists() and not path.is_file())
