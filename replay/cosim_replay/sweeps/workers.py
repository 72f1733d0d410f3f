"""Where jobs run: in processes on this machine, or on the workers of a Dask scheduler."""

import logging
import os
import signal
import time
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, CancelledError
from functools import partial
from queue import LifoQueue
from threading import Lock, Thread
from typing import Any, TypeVar

import loky

from cosim.errors import SettingError
from cosim_replay.sweeps.inputs import code_digest
from cosim_replay.sweeps.jobs import Case, Outcome, Parcel, run_job

Answer = TypeVar("Answer")

_CONNECT_S = 10
_ENVIRONMENT = {
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"),
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15",  # it would take a large thermal model for a leak
}


class WorkerLostError(Exception):
    """The process died, through the job's fault or not."""


class LocalWorkers:
    """Each process has an executor of its own, so a crash is known to belong to one job.

    Unlike `multiprocessing`, loky does not run the caller's script again in each process.
    """

    def __init__(self, count: int) -> None:
        self._count, self._closed, self._lock = count, False, Lock()
        self._executors = [self._executor() for _ in range(count)]
        self._idle: LifoQueue[int] = LifoQueue()
        for slot in range(count):
            self._idle.put(slot)

    @staticmethod
    def _executor() -> Any:
        parent = os.getpid(), logging.getLogger("cosim").getEffectiveLevel()
        return loky.ProcessPoolExecutor(1, initializer=_enlist, initargs=parent, env=_ENVIRONMENT)

    def slots(self) -> int:
        return self._count

    def warm_up(self) -> None:
        """Start all processes now, rather than each at its first job."""
        for executor in self._executors:
            executor.submit(int)

    def call(self, function: Callable[..., Answer], *arguments: object) -> Answer:
        """Wait for a free process, and then for its answer."""
        slot = self._idle.get()
        try:
            answer: Answer = self._executors[slot].submit(function, *arguments).result()
            return answer
        except BrokenExecutor:
            with self._lock:
                if self._closed:
                    raise CancelledError from None
                self._executors[slot] = self._executor()
            raise WorkerLostError from None
        finally:
            self._idle.put(slot)

    def run(self, cases: Sequence[Case]) -> list[Outcome]:
        return self.call(run_job, cases)

    def close(self) -> None:
        with self._lock:
            self._closed = True
        for executor in self._executors:
            executor.shutdown(kill_workers=True)


class DaskWorkers:
    """Dask itself moves a job from a lost worker to another, a few times."""

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise SettingError("--scheduler needs Dask; install cosim's extra 'cluster'") from None
        self._address = address
        try:
            self._client = Client(address, timeout=_CONNECT_S, set_as_default=False)
        except (OSError, ValueError, TypeError) as fault:
            raise SettingError(f"cannot reach a Dask scheduler at {address}: {fault}") from None
        if not self._client.nthreads():
            logging.getLogger("cosim").warning(f"note: waiting for workers to join {address}")

    def slots(self) -> int:
        try:
            return max(len(self._client.nthreads()), 2)
        except (OSError, RuntimeError):
            raise self._gone() from None

    def run(self, cases: Sequence[Case]) -> list[Outcome]:
        from distributed import KilledWorker

        paths = {path for case in cases for path in case.manager.files}
        parcel = Parcel(code_digest(), {path: path.read_bytes() for path in paths})
        try:
            # Bound in a partial, the arguments are data that Dask does not search for tasks.
            future = self._client.submit(partial(run_job, cases, parcel), pure=False)
            outcomes: list[Outcome] = future.result()
            return outcomes
        except KilledWorker:
            raise WorkerLostError from None
        except SettingError:
            raise
        except Exception as fault:
            if isinstance(fault, CancelledError) or self._client.status != "running":
                raise self._gone() from None
            raise SettingError(
                f"the cluster cannot run a job ({fault}); its scheduler and workers need this cosim"
            ) from None

    def _gone(self) -> SettingError:
        return SettingError(f"lost the scheduler at {self._address}; call again to go on")

    def close(self) -> None:
        self._client.close()


def local_cores() -> int:
    """Those that this process may use, in a container or a batch job too."""
    return int(loky.cpu_count())


def _enlist(parent: int, note_level: int) -> None:
    """Print the notes that the parent would, leave Ctrl-C to it, and end when it ends."""
    notes = logging.getLogger("cosim")
    notes.addHandler(logging.StreamHandler())
    notes.setLevel(note_level)
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    Thread(target=watch, daemon=True).start()
