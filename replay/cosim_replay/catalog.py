"""Workloads by name or path."""

from pathlib import Path

from cosim.errors import InputError
from cosim.platform import Platform
from cosim.recording import Recording
from cosim.workload.program import Workload
from cosim.workload.slicing import workload_from_recording


def workload_summaries() -> dict[str, str]:
    """Each workload that has a name, with a line on what it is."""
    return {}


def default_workload(platform: Platform | None) -> str:
    return "mix"


def load_workload(
    source: str, platform: Platform | None = None, floorplans: Path | None = None
) -> tuple[Workload, Recording | None]:
    """A bundled workload, a Parquet file, or a result folder with its recording."""
    if Path(source).is_dir():
        from cosim_adapters.sniper.folder import read_recording

        recording = read_recording(Path(source), floorplans)
        return workload_from_recording(recording), recording
    raise InputError(f"no such workload: {source}")
