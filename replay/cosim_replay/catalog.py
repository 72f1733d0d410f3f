"""Workloads by name or path."""

import os
from dataclasses import replace
from functools import cache
from pathlib import Path

from cosim.errors import InputError, SettingError, unknown_name
from cosim.platform import Platform
from cosim.platforms import named_platform
from cosim.recording import Recording
from cosim.workload.program import Task, Workload
from cosim_replay.specs import parse_specs, typed_values
from trace_samples.workloads import BUNDLES, FOLDER

_SYNTHETIC = {
    "synthetic-phases": "generated: single threads that change behaviour and banks",
    "synthetic-barriers": "generated: uneven threads with barriers and serial parts",
    "synthetic-dnn": "generated: layers like those of DNN inference",
    "synthetic-mix": "generated: those three kinds side by side",
    "synthetic-schedule": "generated: the loads of `cosim bpi schedule`",
}
_SEED_AND_LENGTH = {"seed": int, "ms": float}


def workload_summaries() -> dict[str, str]:
    """Each workload that has a name, with a line on what it is."""
    return {name: bundle.summary for name, bundle in BUNDLES.items()} | _SYNTHETIC


def default_workload(platform: Platform | None) -> str:
    """What runs on `platform` if nothing is named. It is never a training workload."""
    if platform is not None and platform.uncore.cache_ways:
        return "mix-cache"
    return "mix-16" if platform is not None and platform.cores.count >= 16 else "mix"


def load_workload(
    source: str, platform: Platform | None = None, floorplans: Path | None = None
) -> tuple[Workload, Recording | None]:
    """A named workload, a Parquet file, or a result folder with its recording.

    A name wins over a file of the same name; write `./NAME` for the file.
    """
    path = Path(source)
    if source.lower() in BUNDLES:
        return _bundled(source.lower()), None
    if source.lower().partition(":")[0] in _SYNTHETIC:
        return _synthetic(source.lower(), platform or named_platform("3d-4core")), None
    if os.path.isdir(source):  # noqa: PTH112, since Path's tests raise on a name that is too long
        from cosim.workload.slicing import workload_from_recording
        from cosim_adapters.sniper.folder import read_recording

        recording = read_recording(path, floorplans)
        return workload_from_recording(recording), recording
    if os.path.exists(source):  # noqa: PTH110
        from cosim_adapters.workload_file import read_workload

        if path.name.startswith(("sim.", "combined_")) and path.suffix != ".parquet":
            raise InputError(f"a recording is a whole folder; name {path.parent}", path)
        return read_workload(path), None
    if path.suffix or len(path.parts) > 1:
        raise InputError("there is no such file or folder", path)
    raise SettingError(unknown_name("workload", source, [*workload_summaries(), "a path"]))


@cache
def _kernel(name: str) -> Task:
    from cosim_adapters.workload_file import read_workload

    return read_workload(FOLDER / f"{name}.parquet").tasks[0]


@cache
def _bundled(name: str) -> Workload:
    bundle = BUNDLES[name]
    origin = "small synthetic kernels simulated by CoMeT, each repeated for at least 300 ms"
    tasks = tuple(map(_kernel, bundle.kernels))
    return Workload(name, tasks, named_platform(bundle.platform), origin)


def _synthetic(source: str, platform: Platform) -> Workload:
    from cosim.bpi.schedule_workload import schedule_workload
    from cosim.workload.synthetic import synthetic_workload

    (name, parameters), *others = parse_specs(source)
    if others:
        raise SettingError(f"cannot read '{source}'; give several workloads as separate arguments")
    if (kind := name.removeprefix("synthetic-")) == "schedule":
        workload = schedule_workload(platform, **typed_values(parameters, _SEED_AND_LENGTH))
    else:
        types = _SEED_AND_LENGTH | {"threads": int, "tasks": int}
        workload = synthetic_workload(kind, platform, **typed_values(parameters, types))
    return replace(workload, name=source)
