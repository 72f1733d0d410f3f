"""A point's chip, workload and start, read once and packed so that a worker needs no file."""

import pickle
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from cosim.platform import Platform
from cosim.platforms import PLATFORMS
from cosim.workload.library import missing_knobs
from cosim_replay.catalog import default_workload, load_workload, workload_summaries
from cosim_replay.experiment import Experiment, prepare
from cosim_replay.faults import describe_exception
from cosim_replay.options import Options
from cosim_replay.platforms import load_platform, split_changes
from cosim_replay.sweeps.inputs import digest


@dataclass(frozen=True)
class Packed:
    """An experiment as it travels between our own processes. It is never stored."""

    content: bytes = field(compare=False, repr=False)
    digest: str
    batch_kind: str  # experiments of one kind can be stepped together
    epochs: float  # of one run, roughly


def pack_experiments(
    workloads: list[tuple[str, ...]], options: Mapping[str, Any], folder: Path
) -> list[Packed | str]:
    """For each workload its experiment, or why there is none."""
    packed: list[Packed | str] = []
    for sources in workloads:
        try:
            packed.append(_pack(experiment_of(sources, options, folder)))
        except Exception as fault:
            packed.append(describe_exception(fault))
    return packed


@lru_cache(maxsize=64)
def unpack(packed: Packed) -> Experiment:
    """The same object for each job, so that its warm starts are solved only once."""
    experiment: Experiment = pickle.loads(packed.content)
    return experiment


def experiment_of(sources: Iterable[str], options: Mapping[str, Any], folder: Path) -> Experiment:
    """`prepare`, with paths that start from the study's `folder`."""
    given = dict(options)
    sources = [_anchored(source, folder, workload_summaries()) for source in sources]
    if floorplans := given.get("floorplans"):
        given["floorplans"] = folder / floorplans
    if start := given.get("start"):
        words = ("warm", "ambient", "recorded")
        given["start"] = ",".join(_anchored(part, folder, words) for part in start.split(","))
    if platform := given.get("platform"):
        name, changes = split_changes(_anchored(platform, folder, PLATFORMS))
        if "subcore" in changes:
            changes["subcore"] = str(folder / changes["subcore"])
        base = _anchored(name, folder, PLATFORMS) or _own_platform(sources, given.get("floorplans"))
        given["platform"] = load_platform(base, **changes)
    return prepare(sources, Options(**given))


def _anchored(text: str, folder: Path, names: Iterable[str]) -> str:
    """A name stays as it is, even beside a file that is called so."""
    if not text or text.lower() in names:
        return text
    path = folder / text
    looks_like_path = ":" not in text and (path.suffix or len(Path(text).parts) > 1)
    return str(path) if looks_like_path or path.exists() else text


def _own_platform(sources: list[str], floorplans: Path | None) -> Platform:
    loaded = (load_workload(name, None, floorplans) for name in sources or [default_workload(None)])
    return max((workload.platform for workload, _ in loaded), key=lambda p: p.cores.count)


def _pack(experiment: Experiment) -> Packed:
    chip, workload, options = experiment.chip, experiment.workload, experiment.options
    knobs = missing_knobs([task.program for task in workload.tasks], chip.platform)
    # The copy of the chip leaves behind what it has cached.
    content = pickle.dumps(replace(experiment, chip=replace(chip)))
    epochs = (options.duration_s or workload.recorded_s) / chip.epoch_s
    return Packed(content, digest(experiment), digest(chip, sorted(knobs)), epochs)
