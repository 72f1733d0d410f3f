"""The files and code that a point's result depends on."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from importlib.util import find_spec
from modulefinder import ModuleFinder
from pathlib import Path

import msgspec
import numpy as np

from cosim.errors import InputError, unknown_name
from cosim_adapters.files import open_input
from cosim_replay.names import MANAGERS, plugin_managers
from cosim_replay.specs import Spec, parse_specs
from cosim_replay.sweeps.study import manager_text

_PACKAGES = ("cosim", "cosim_adapters", "cosim_replay", "trace_samples")


def digest(*parts: object) -> str:
    """Of numbers, text, arrays, and dataclasses or containers of these."""

    def plain(value: object) -> object:
        if isinstance(value, np.ndarray | np.generic):
            return str(value.dtype), value.shape, sha256(value.tobytes()).digest()
        return str(value)

    return sha256(msgspec.msgpack.encode(parts, enc_hook=plain)).hexdigest()[:32]


@cache
def code_digest() -> str:
    """Of cosim itself, with its bundled workloads and policies."""
    return digest([_content(file) for package in _PACKAGES for file in _package_files(package)])


@dataclass(frozen=True)
class ManagerInputs:
    """A manager's text, and what it reads when it is built."""

    text: str
    folder: Path
    paths: tuple[str, ...]  # the words of `text` that are paths from `folder`
    files: tuple[Path, ...]  # those, the modules that they import, and the study's own `files`
    built_in: bool
    problem: str  # that the name alone shows, or empty
    digest: str

    @classmethod
    def of(cls, text: str, folder: Path, extra: Iterable[str] = ()) -> "ManagerInputs":
        specs = parse_specs(text)
        scripts = [script for spec in specs if (script := _script(spec))]
        values = [value for spec in specs for value in spec.parameters.values()]
        paths = scripts + [value for value in values if _is_path(value, folder)]
        found = [file for path in (*paths, *extra) for file in _files_at(folder / path)]
        found += [file for script in scripts for file in _neighbours_imported(folder / script)]
        files = tuple(sorted({file.resolve() for file in found}))
        foreign = [
            spec.name for spec in specs if spec.name.lower().replace("_", "-") not in MANAGERS
        ]
        plugins = plugin_managers() if foreign else {}
        packages = [re.split("[.:]", plugins[name])[0] for name in foreign if name in plugins]
        installed = [file for package in packages for file in _package_files(package)]
        contents = [_content(file) for file in (*files, *installed)]
        unknown = (name for name in foreign if name not in plugins and ".py" not in name)
        problem = next((unknown_name("manager", n, [*MANAGERS, *plugins]) for n in unknown), "")
        return cls(text, folder, tuple(paths), files, not foreign, problem, digest(text, contents))

    def located(self, root: Path | None = None) -> str:
        """The text with absolute paths, which lead below `root` if the files were copied there."""

        def place(word: str) -> str:
            if word not in self.paths:
                return word
            path = (self.folder / word).resolve()
            return str(copy_of(path, root) if root and self.files else path)

        return manager_text(
            Spec(
                spec.name.replace(script, place(script), 1)
                if (script := _script(spec))
                else spec.name,
                {key: place(value) for key, value in spec.parameters.items()},
            )
            for spec in parse_specs(self.text)
        )


def copy_of(path: Path, root: Path) -> Path:
    return root / path.relative_to(path.anchor)


def require_files(folder: Path, names: Iterable[str]) -> None:
    for name in names:
        if not (folder / name).exists():
            raise InputError("the study lists it in files, but it is not there", folder / name)


def _script(spec: Spec) -> str | None:
    found = re.match(r".+\.py(?=:|$)", spec.name)
    return found and found[0]


def _is_path(value: str, folder: Path) -> bool:
    """A plain word or number stays one, even if something beside the study has that name."""
    with suppress(ValueError):
        float(value)
        return False
    path = folder / value
    with suppress(OSError):
        if "/" in value or "\\" in value or path.suffix:
            return path.exists()
        return bool(value) and path.is_dir() and any(path.glob("sim.cfg*"))
    return False


def _files_at(path: Path) -> list[Path]:
    found = sorted(path.rglob("*")) if path.is_dir() else [path]
    return [file for file in found if file.is_file() and "__pycache__" not in file.parts]


def _neighbours_imported(script: Path) -> list[Path]:
    finder = ModuleFinder(path=[str(script.parent)])
    with suppress(Exception):  # building the manager will say what is wrong with it
        finder.run_script(str(script))
    files = (vars(module)["__file__"] for module in finder.modules.values())
    return [Path(file) for file in files if file]


def _package_files(name: str) -> list[Path]:
    spec = find_spec(name)
    places = (spec.submodule_search_locations or [spec.origin or ""]) if spec else []
    return [file for place in places for file in _files_at(Path(place))]


def _content(file: Path) -> tuple[str, bytes]:
    with open_input(file) as stream:
        return file.name, sha256(stream.read()).digest()
