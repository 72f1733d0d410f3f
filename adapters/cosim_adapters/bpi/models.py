"""Identified models as safetensors files: arrays as tensors, the rest as JSON in the header."""

import json
from dataclasses import asdict
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from cosim.bpi.first_order import FirstOrderModel
from cosim.bpi.model import Model
from cosim.bpi.noise import Noise
from cosim.errors import InputError
from cosim_adapters.files import write_atomically

_FORMAT, _VERSION = "cosim-bpi-model", 1


def write_model(path: Path, model: Model | FirstOrderModel, *, overwrite: bool) -> None:
    fields = asdict(model)
    arrays = {
        name: np.ascontiguousarray(value, np.float64)
        for name, value in fields.items()
        if isinstance(value, np.ndarray)
    }
    settings = json.dumps({name: value for name, value in fields.items() if name not in arrays})
    header = {"format": _FORMAT, "version": str(_VERSION), "settings": settings}
    header["sha256"] = _digest(arrays, settings)
    with write_atomically(path, overwrite=overwrite) as draft:
        draft.write_bytes(save(arrays, header))


def read_model(path: Path) -> Model | FirstOrderModel:
    if not path.is_file():
        raise InputError("there is no such file", path)
    try:
        with safe_open(path, "np") as file:
            header = file.metadata() or {}
            if header.get("format") != _FORMAT:
                raise InputError("this is not a model from `cosim bpi fit`", path)
            if int(header["version"]) > _VERSION:
                raise InputError(f"has format version {header['version']}; upgrade cosim", path)
            arrays = {name: np.array(file.get_tensor(name)) for name in file.keys()}  # noqa: SIM118
        if header["sha256"] != _digest(arrays, header["settings"]):
            raise ValueError("its checksum differs")
        fields: dict[str, Any] = json.loads(header["settings"]) | arrays
        fields["sensors"] = tuple(fields["sensors"])
        if "method" in fields:
            return FirstOrderModel(**fields)
        fields["noise"] = Noise(**fields["noise"])
        return Model(**fields)
    except (SafetensorError, OSError, KeyError, TypeError, ValueError) as fault:
        raise InputError(
            f"this is damaged, or not a model from `cosim bpi fit` ({fault})", path
        ) from None


def _digest(arrays: dict[str, Any], settings: str) -> str:
    """Compiled code trusts the arrays' shapes, so a changed file must not get that far."""
    return sha256(save(dict(sorted(arrays.items()))) + settings.encode()).hexdigest()
