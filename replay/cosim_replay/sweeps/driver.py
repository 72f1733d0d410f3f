"""A sweep from its study to its summary.

Each point has a key, a digest of all that its result depends on. Results are stored by key as
they arrive, and a call runs only the keys that are not stored. So a sweep can be killed at any
moment, and a changed study finds no stale result.
"""

from __future__ import annotations

import os
from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from cosim.errors import CosimError, SettingError
from cosim.managers.compiled import note_once
from cosim_adapters.sweep_files import SweepFolder, read_summary
from cosim_replay.options import Options
from cosim_replay.runs import Progress
from cosim_replay.sweeps.inputs import ManagerInputs, code_digest, digest, require_files
from cosim_replay.sweeps.jobs import Case, Outcome
from cosim_replay.sweeps.preparation import Packed, pack_experiments
from cosim_replay.sweeps.study import Settings, Study, arguments_of, load_study
from cosim_replay.sweeps.tables import RESULTS, results_table, summary_table
from cosim_replay.sweeps.workers import DaskWorkers, LocalWorkers, WorkerLostError, local_cores

if TYPE_CHECKING:
    import pandas as pd

_Experiments: TypeAlias = dict[tuple[str, ...], Packed | str]  # by workload

# A job is what a kill can lose. Batches gain little beyond the first size, and lose below the last.
_JOB_POINTS, _JOB_EPOCHS, _SMALL_JOB_POINTS = 256, 256_000, 8
_MAX_JOBS_IN_FLIGHT = 4096
_ATTEMPTS = 2
_CRASHED = "its worker process died each time, from a crash or for lack of memory"


@dataclass(frozen=True)
class Sweep:
    folder: Path
    points: int
    reused: int  # from earlier calls
    errors: dict[str, int]  # each message, with the number of points that it stopped

    @property
    def failed(self) -> int:
        return sum(self.errors.values())

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per point: `summary.parquet`."""
        table: pd.DataFrame = read_summary(self.folder)[0].to_pandas()
        return table


def sweep(
    study: str | os.PathLike[str] | Mapping[str, Any],
    out: str | os.PathLike[str],
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Sweep:
    """Run the points of `study` that `out` does not hold yet, and write the summary of all.

    They run in `workers` local processes, one per core by default, or on Dask's `scheduler`.
    `overwrite` discards what `out` holds.
    """
    if workers is not None and workers < 1:
        raise SettingError(f"workers must be at least 1, not {workers}")
    loaded = load_study(study)
    require_files(loaded.folder, loaded.files)
    points, folder = loaded.points(), SweepFolder(Path(out).absolute())
    with ExitStack() as stack:
        # Left last: its threads end only once the workers that they wait for are closed.
        threads = stack.enter_context(ThreadPoolExecutor(_MAX_JOBS_IN_FLIGHT))
        local = LocalWorkers(min(workers or local_cores(), len(points)))
        stack.enter_context(closing(local))
        remote = stack.enter_context(closing(DaskWorkers(scheduler))) if scheduler else None
        if not remote:
            local.warm_up()
        folder.begin(overwrite=overwrite)
        driver = _Driver(loaded, points, folder, threads, local, remote or local, progress)
        driver.run()
    errors = [driver.errors.get(key) for key in driver.keys]
    table = summary_table(points, driver.keys, errors, [folder.stored(RESULTS), *driver.unstored])
    folder.finish(table, {"study": loaded})
    return Sweep(folder.path, len(points), driver.reused, dict(Counter(filter(None, errors))))


class _Member(NamedTuple):
    """What may differ between points that share their other options."""

    manager: str
    workload: tuple[str, ...]
    limit_c: float
    seed: int
    number: int


@dataclass
class _Driver:
    study: Study
    points: Sequence[Settings]
    folder: SweepFolder
    threads: ThreadPoolExecutor
    local: LocalWorkers  # they read the files and build the thermal models, for a cluster too
    workers: LocalWorkers | DaskWorkers
    progress: Progress | None

    keys: list[str] = field(default_factory=list)  # of each point
    errors: dict[str, str] = field(default_factory=dict)  # by key; not stored, so tried again
    unstored: list[Any] = field(default_factory=list)  # results that serve this call only
    reused: int = 0

    def run(self) -> None:
        self.keys = [""] * len(self.points)
        running: set[Future[int]] = set()
        done = 0

        def wait_for_fewer_than(count: int) -> None:
            nonlocal running, done
            while len(running) >= count:
                ended, running = wait(running, return_when=FIRST_COMPLETED)
                done += sum(future.result() for future in ended)
                if self.progress:
                    self.progress((done + self.reused) / len(self.points))

        for job in self._jobs():
            wait_for_fewer_than(2 * self.workers.slots())
            running.add(self.threads.submit(self._finish, job))
        wait_for_fewer_than(1)

    def _jobs(self) -> Iterator[list[Case]]:
        stored = set(self.folder.stored(RESULTS)["key"].to_pylist())
        queued: set[str] = set()
        for cases in self._cases():
            self.reused += sum(case.key in stored for case in cases)
            missing = {c.key: c for c in cases if c.key not in stored and c.key not in queued}
            queued |= missing.keys()
            if todo := list(missing.values()):
                epochs = max(case.packed.epochs for case in todo)
                size = min(
                    _JOB_POINTS,
                    max(_SMALL_JOB_POINTS, int(_JOB_EPOCHS / epochs)),
                    -(-(len(self.points) - self.reused) // self.workers.slots()),
                )
                yield from (todo[first : first + size] for first in range(0, len(todo), size))

    def _cases(self) -> Iterator[list[Case]]:
        """The points that can run, in groups that differ only as `_Member`s do."""
        inputs_of = cache(
            partial(ManagerInputs.of, folder=self.study.folder, extra=self.study.files)
        )
        for members, packed_by_workload in self._prepared():
            cases = []
            for manager, workload, limit_c, seed, number in sorted(members):
                packed, inputs = packed_by_workload[workload], inputs_of(manager)
                problem = inputs.problem or _out_of_range(limit_c, seed)
                if isinstance(packed, str) or problem:
                    self.keys[number] = f"failed {number}"
                    self.errors[self.keys[number]] = packed if isinstance(packed, str) else problem
                    continue
                key = digest(code_digest(), packed.digest, inputs.digest, limit_c, seed)
                self.keys[number] = key
                cases.append(Case(key, packed, inputs, limit_c, seed))
            yield cases

    def _prepared(self) -> Iterator[tuple[list[_Member], _Experiments]]:
        """Only a few groups ahead, so that a study of many chips never holds them all."""
        ahead: deque[tuple[list[_Member], Future[_Experiments]]] = deque()
        groups = deque(_grouped(self.points).items())
        while groups or ahead:
            while groups and len(ahead) <= self.local.slots():
                options, members = groups.popleft()
                ahead.append((members, self.threads.submit(self._pack, dict(options), members)))
            members, experiments = ahead.popleft()
            yield members, experiments.result()

    def _pack(self, options: Settings, members: list[_Member]) -> _Experiments:
        workloads = list(dict.fromkeys(member.workload for member in members))
        for _ in range(_ATTEMPTS):
            with suppress(WorkerLostError):
                packed = self.local.call(pack_experiments, workloads, options, self.study.folder)
                return dict(zip(workloads, packed, strict=True))
        return dict.fromkeys(workloads, _CRASHED)

    def _finish(self, job: Sequence[Case], attempts: int = _ATTEMPTS) -> int:
        """Run and store a job. If its worker dies, halve it, down to the point that is to blame."""
        try:
            outcomes: Sequence[Outcome] = self.workers.run(job)
        except WorkerLostError:
            if half := len(job) // 2:
                return self._finish(job[:half]) + self._finish(job[half:])
            if attempts > 1:
                return self._finish(job, attempts - 1)
            outcomes = [_CRASHED]
        by_key = dict(zip((case.key for case in job), outcomes, strict=True))
        self.errors.update({key: text for key, text in by_key.items() if isinstance(text, str)})
        if summaries := {key: s for key, s in by_key.items() if not isinstance(s, str)}:
            keep = self.folder.store if self._files_are_unchanged(job) else self.unstored.append
            keep(results_table(summaries))
        return len(job)

    def _files_are_unchanged(self, job: Sequence[Case]) -> bool:
        """If not, the results may not be those of their keys."""
        for inputs in {case.manager for case in job if case.manager.files}:
            if ManagerInputs.of(inputs.text, inputs.folder, self.study.files) != inputs:
                note_once(f"a file of {inputs.text} has changed; the next call repeats its points")
                return False
        return True


def _grouped(points: Sequence[Settings]) -> dict[tuple[Any, ...], list[_Member]]:
    """The points by their other options."""
    groups: dict[tuple[Any, ...], list[_Member]] = {}
    for number, point in enumerate(points):
        options = arguments_of(point)
        member = _Member(
            options.pop("manager"),
            options.pop("workload", ()),
            options.pop("limit_c", Options.limit_c),
            options.pop("seed", Options.seed),
            number,
        )
        groups.setdefault(tuple(sorted(options.items())), []).append(member)
    return groups


def _out_of_range(limit_c: float, seed: int) -> str:
    try:
        Options(limit_c=limit_c, seed=seed)
    except CosimError as error:
        return str(error)
    return ""
