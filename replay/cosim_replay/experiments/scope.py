"""What the experiments run on, and how their independent parts are spread over processes."""

import logging
import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

from cosim.errors import InputError
from cosim_adapters.sniper.folder import read_recording


@dataclass(frozen=True)
class Scope:
    workloads: tuple[str, ...] = ()  # in place of the bundled ones, where an experiment has any
    recordings: tuple[str, ...] = ()  # result folders, beside them
    seeds: int = 3
    training: tuple[tuple[str, Any], ...] = ()  # changes to 3QUTM's settings
    jobs: int = 1

    def gather(
        self, job: Callable[..., pd.DataFrame], cases: Iterable[tuple[Any, ...]]
    ) -> pd.DataFrame:
        """The tables of `job(*case)`, joined in order."""
        if self.jobs == 1:
            return pd.concat([job(*case) for case in cases], ignore_index=True)
        with ProcessPoolExecutor(self.jobs, get_context("spawn"), _begin_worker) as pool:
            return pd.concat(pool.map(job, *zip(*cases, strict=True)), ignore_index=True)


def _begin_worker() -> None:
    threadpool_limits(1)
    logging.getLogger("cosim").setLevel(logging.ERROR)  # the parent has given the notes


def find_recordings(folders: Sequence[str | os.PathLike[str]]) -> tuple[str, ...]:
    """The result folders at or under `folders`. Any that cannot be replayed is left out."""
    found = []
    for folder in map(Path, folders):
        inside = sorted({config.parent for config in folder.rglob("sim.cfg*")})
        if not inside:
            raise InputError("holds no result folder (none has a sim.cfg)", folder)
        for path in inside:
            try:
                read_recording(path)
            except InputError as refusal:
                logging.getLogger("cosim").warning(f"left out: {refusal}")
            else:
                found.append(str(path))
    return tuple(found)
