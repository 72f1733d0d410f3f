"""Arrays that are slow to compute, kept under `$XDG_CACHE_HOME/cosim` by what they depend on."""

import logging
import os
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from hashlib import sha256
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.typing import NDArray

from cosim.errors import OutputError
from cosim.thermal import epoch_model
from cosim.thermal.epoch_model import TOLERANCE_K, EpochModel, build_epoch_model
from cosim.thermal.stack import Stack
from cosim_adapters.files import write_atomically

FORMAT_VERSION = 1
_SLOW_SOURCES = 200  # from here on, a model takes several seconds
_DAMAGE = (OSError, ValueError, EOFError, KeyError, BadZipFile, RuntimeError, zlib.error)
_MODEL_ARRAYS = ("decay", "input_gain", "output_gain", "steady_state", "ambient_k", "error_k")


def cached_arrays(
    kind: str, key: str | bytes, build: Callable[[], Mapping[str, NDArray[Any]]]
) -> dict[str, NDArray[Any]]:
    """What `build` returned for `key`, which must spell out everything that it depends on.

    A damaged entry is built again, and a cache that cannot be written only costs time.
    """
    digest = sha256(key.encode() if isinstance(key, str) else key).hexdigest()
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    path = home / "cosim" / f"{kind}-v{FORMAT_VERSION}" / f"{digest[:32]}.npz"
    with suppress(*_DAMAGE), ZipFile(path) as entry:
        # Each member is read whole, so that its checksum is tested before it is parsed.
        def member(name: str) -> Any:
            return np.load(BytesIO(entry.read(f"{name}.npy")), allow_pickle=False)

        return {name: member(f"array_{name}") for name in member("names").tolist()}
    arrays = dict(build())
    members: dict[str, Any] = {f"array_{name}": array for name, array in arrays.items()}
    with suppress(OutputError), write_atomically(path, overwrite=True) as draft:
        np.savez(draft, names=np.array(list(arrays)), **members)
    return arrays


def cached_epoch_model(
    stacks: Sequence[Stack],
    epoch_s: float,
    match: str | None = None,
    tolerance_k: float = TOLERANCE_K,
) -> EpochModel:
    """`build_epoch_model`, done once for each input and each version of the thermal code."""

    def build() -> dict[str, NDArray[Any]]:
        if (sources := sum(len(stack.sources) for stack in stacks)) > _SLOW_SOURCES:
            logging.getLogger("cosim").info(f"building the thermal model of {sources} blocks, once")
        model = build_epoch_model(stacks, epoch_s, match, tolerance_k)
        return {name: np.asarray(getattr(model, name)) for name in _MODEL_ARRAYS}

    code = b"".join(map(Path.read_bytes, sorted(Path(epoch_model.__file__).parent.glob("*.py"))))
    inputs = repr((tuple(stacks), float(epoch_s), match, float(tolerance_k)))
    arrays = cached_arrays("thermal", code + inputs.encode(), build)
    decay, input_gain, output_gain, steady_state, ambient_k, error_k = (
        arrays[name] for name in _MODEL_ARRAYS
    )
    return EpochModel(
        decay,
        input_gain,
        output_gain,
        steady_state,
        float(ambient_k),
        float(error_k),
        epoch_s,
        match,
    )
