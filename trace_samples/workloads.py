"""The bundled workloads: six small synthetic kernels simulated by CoMeT, alone and in mixes.

`tools/build_workloads.py` makes the files. Importing this module loads nothing heavy.
"""

from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

# Train only on "training". "held-out" workloads share no kernel with those; "mixed" ones do.
Split: TypeAlias = Literal["training", "held-out", "mixed"]

FOLDER = Path(__file__).with_name("kernels")

KERNELS = {
    "fp": "floating point in the first-level cache",
    "stream": "streaming at the bandwidth limit",
    "sort": "quicksort and binary search",
    "gemm": "four dense layers with 32 to 768 KiB of weights",
    "chase": "pointer chasing in the caches and in DRAM by turns",
    "phases": "hashing and random table updates by turns",
}
TRAINING_KERNELS = frozenset({"fp", "stream", "sort"})


class Bundle(NamedTuple):
    """A task for each kernel, all arriving at once."""

    kernels: tuple[str, ...]
    platform: str

    @property
    def split(self) -> Split:
        if TRAINING_KERNELS.issuperset(self.kernels):
            return "training"
        return "held-out" if TRAINING_KERNELS.isdisjoint(self.kernels) else "mixed"

    @property
    def summary(self) -> str:
        if len(self.kernels) == 1:
            return f"{KERNELS[self.kernels[0]]} ({self.split})"
        counts = {kernel: self.kernels.count(kernel) for kernel in self.kernels}
        parts = (
            kernel if count == 1 else f"{count} × {kernel}" for kernel, count in counts.items()
        )
        return f"{', '.join(parts)} ({self.split})"


_MIXES = {
    "mix": ("fp", "stream", "chase", "phases"),
    "train-compute": ("fp", "fp", "fp", "sort"),
    "train-mixed": ("fp", "stream", "sort", "fp"),
    "train-memory": ("stream", "sort", "fp", "stream"),
    "heldout-compute": ("gemm", "phases", "phases", "gemm"),
    "heldout-mixed": ("gemm", "chase", "phases", "gemm"),
    "heldout-memory": ("chase", "gemm", "phases", "chase"),
}

BUNDLES = {
    **{name: Bundle(kernels, "3d-4core") for name, kernels in _MIXES.items()},
    **{f"{name}-16": Bundle(kernels * 4, "3d-16core") for name, kernels in _MIXES.items()},
    "mix-cache": Bundle(("gemm", "stream", "sort", "phases"), "mlm-4core"),
    **{kernel: Bundle((kernel,), "3d-4core") for kernel in KERNELS},
}


def names_in(split: Split, cores: int = 4) -> list[str]:
    """The bundled workloads of a split that have a task for each of `cores` cores."""
    return [
        name
        for name, bundle in BUNDLES.items()
        if bundle.split == split and len(bundle.kernels) == cores
    ]
