"""The folder of a training: a checkpoint while it runs, then the policy and its curve."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from cosim.errors import InputError, OutputError
from cosim.managers.qutm.policy import Policy
from cosim_adapters.files import write_atomically
from cosim_adapters.policy_file import POLICY_FILE, write_policy
from cosim_adapters.tensor_file import Arrays, TensorFormat
from cosim_replay.training.curve import Score, plot_curve
from cosim_replay.training.settings import Settings

CHECKPOINT_FILE, CURVE_FILE, PLOT_FILE = "checkpoint.safetensors", "curve.parquet", "curve.png"
CHECKPOINT = TensorFormat("a checkpoint of 3QUTM", 1, "train again, with --overwrite")


@dataclass(frozen=True)
class Standing:
    """How far a training has got."""

    settings: Settings
    curve: tuple[Score, ...]


def claim(folder: Path, *, overwrite: bool) -> None:
    """Refuse a folder that is in use. An earlier policy in it stays until the new one is ready."""
    if folder.exists() and not folder.is_dir():
        raise OutputError(f"{folder} is a file; a training needs a folder")
    if not overwrite and (folder / CHECKPOINT_FILE).exists():
        raise OutputError(f"{folder} holds an unfinished training; pass --resume or --overwrite")
    if not overwrite and folder.exists() and any(folder.iterdir()):
        raise OutputError(f"{folder} already exists; choose another name or pass --overwrite")


def read_checkpoint(folder: Path) -> tuple[dict[str, NDArray[Any]], Standing]:
    if not (folder / CHECKPOINT_FILE).exists():
        finished = (folder / POLICY_FILE).exists()
        reason = "its training has finished" if finished else "it holds no checkpoint"
        raise InputError(f"there is nothing to resume: {reason}", folder)
    return CHECKPOINT.read(folder / CHECKPOINT_FILE, Standing)


def write_checkpoint(folder: Path, arrays: Arrays, standing: Standing) -> None:
    CHECKPOINT.write(folder / CHECKPOINT_FILE, arrays, standing, overwrite=True)


def write_results(folder: Path, policy: Policy, curve: Sequence[Score]) -> None:
    import pyarrow as pa

    from cosim_adapters.parquet import Format

    write_policy(folder / POLICY_FILE, policy, overwrite=True)
    with write_atomically(folder / CURVE_FILE, overwrite=True) as draft:
        table = pa.Table.from_pylist([asdict(score) for score in curve])
        Format("learning-curve", 1).write(draft, table, {"settings": policy.origin})
    domain = policy.domain
    title = f"3QUTM, {policy.form} form, on {domain.platform} with costs {domain.low_power.name}"
    with write_atomically(folder / PLOT_FILE, overwrite=True) as draft:
        plot_curve(curve, title).savefig(draft)
    (folder / CHECKPOINT_FILE).unlink(missing_ok=True)
