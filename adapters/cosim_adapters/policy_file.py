"""A trained 3QUTM policy as a safetensors file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cosim.errors import InputError
from cosim.managers.qutm.classes import Classes
from cosim.managers.qutm.policy import Domain, Form, Policy
from cosim_adapters.tensor_file import TensorFormat

POLICY_FILE = "policy.safetensors"  # in the folder of a training

_FORMAT = TensorFormat("a 3QUTM policy", 1, "restore it, or make another with `cosim train 3qutm`")
_CLASSES = [f"classes.{name}" for name in Classes._fields]


@dataclass(frozen=True)
class _Header:
    form: Form
    domain: Domain
    origin: dict[str, Any]


def write_policy(path: Path, policy: Policy, *, overwrite: bool = False) -> None:
    arrays = {**policy.weights, **dict(zip(_CLASSES, policy.classes or (), strict=False))}
    header = _Header(policy.form, policy.domain, dict(policy.origin))
    _FORMAT.write(path, arrays, header, overwrite=overwrite)


def read_policy(path: Path) -> Policy:
    """The policy in a file, or in the folder that a training wrote."""
    path = path / POLICY_FILE if path.is_dir() else path
    arrays, header = _FORMAT.read(path, _Header)
    try:
        classes = Classes(*map(arrays.pop, _CLASSES)) if header.form == "paper" else None
        return Policy(header.form, header.domain, arrays, classes, header.origin)
    except (InputError, LookupError, ValueError) as fault:
        raise _FORMAT.damaged(path, fault) from None
