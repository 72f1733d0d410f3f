"""How long result folders take to load, and how that grows with their rows."""

import argparse
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from cosim_adapters.sniper.folder import read_recording

_FRESH = (
    "import sys, pathlib, cosim_adapters.sniper.folder as f; "
    "f.read_recording(pathlib.Path(sys.argv[1]))"
)


def cpu_s() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def best_s(job: Callable[[], object], repeats: int) -> float:
    spans_s = []
    for _ in range(repeats):
        began_s = cpu_s()
        job()
        spans_s.append(cpu_s() - began_s)
    return min(spans_s)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    cosim = Path(sys.executable).with_name("cosim")
    call = partial(subprocess.run, check=True, capture_output=True)

    print("CPU seconds, best of", given.repeats)
    print(
        f"{'folder':36}{'intervals':>10}{'API':>8}{'µs each':>9}{'with start-up':>15}{'convert':>9}"
    )
    for folder in given.folders:
        intervals = len(read_recording(folder).instructions)
        api_s = best_s(partial(read_recording, folder), given.repeats)
        fresh_s = best_s(partial(call, [sys.executable, "-c", _FRESH, folder]), given.repeats)
        with TemporaryDirectory() as scratch:
            command = [cosim, "convert", folder, Path(scratch, "a.parquet"), "--overwrite"]
            convert_s = best_s(partial(call, command), given.repeats)
        print(
            f"{folder.name[:35]:36}{intervals:10,}{api_s:8.3f}{api_s / intervals * 1e6:9.0f}"
            f"{fresh_s:15.2f}{convert_s:9.2f}"
        )


if __name__ == "__main__":
    main()
