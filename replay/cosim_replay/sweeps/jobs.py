"""What a worker does: the points of one job, in as few batches as they allow."""

import inspect
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, replace
from pathlib import Path
from pkgutil import resolve_name
from tempfile import TemporaryDirectory
from threading import Lock
from typing import NamedTuple, TypeAlias

from threadpoolctl import threadpool_limits

from cosim.errors import SettingError
from cosim.managers.compiled import note_once
from cosim_replay.experiment import Experiment
from cosim_replay.faults import describe_exception
from cosim_replay.managers import resolve_manager
from cosim_replay.names import MANAGERS
from cosim_replay.runs import simulate
from cosim_replay.specs import parse_specs
from cosim_replay.summary import Summary, summarise
from cosim_replay.sweeps.inputs import ManagerInputs, code_digest, copy_of
from cosim_replay.sweeps.preparation import Packed, unpack

Outcome: TypeAlias = Summary | str  # the text says why a point failed

# Loading a user's manager touches `sys.modules`, and more threads would gain nothing.
_ONE_AT_A_TIME = Lock()


class Case(NamedTuple):
    """One point, ready to run."""

    key: str  # a digest of all that its result depends on
    packed: Packed
    manager: ManagerInputs
    limit_c: float
    seed: int

    def experiment(self) -> Experiment:
        """With the point's own options, as `cosim run` would have them."""
        shared = unpack(self.packed)
        return replace(
            shared, options=replace(shared.options, limit_c=self.limit_c, seed=self.seed)
        )


@dataclass(frozen=True)
class Parcel:
    """What a worker on another machine is sent with a job."""

    code_digest: str
    files: Mapping[Path, bytes]


def run_job(cases: Sequence[Case], parcel: Parcel | None = None) -> list[Outcome]:
    batches: dict[tuple[ManagerInputs, str], list[Case]] = {}
    mixing = {manager: _mixes_workloads(manager) for manager in {case.manager for case in cases}}
    for case in cases:
        kind = case.packed.batch_kind if mixing[case.manager] else case.packed.digest
        batches.setdefault((case.manager, kind), []).append(case)
    outcomes: dict[str, Outcome] = {}
    with _ONE_AT_A_TIME, threadpool_limits(1), redirect_stdout(sys.stderr), _opened(parcel) as root:
        for (manager, _), batch in batches.items():
            finished = _run_batch(batch, manager.located(root))
            outcomes.update(zip((case.key for case in batch), finished, strict=True))
    return [outcomes[case.key] for case in cases]


def _mixes_workloads(manager: ManagerInputs) -> bool:
    """A manager that is given the experiment, to plan from, serves only that one's workload."""
    names = (spec.name.lower().replace("_", "-") for spec in parse_specs(manager.text))
    return manager.built_in and not any(
        "experiment" in inspect.signature(resolve_name(MANAGERS[name].factory)).parameters
        for name in names
    )


def _run_batch(cases: Sequence[Case], manager: str) -> list[Outcome]:
    """The outcomes that the points would have alone."""
    try:
        together = _step_together(cases, manager)
    except (Exception, SystemExit) as fault:
        if len(cases) == 1:
            return [describe_exception(fault)]
    else:
        if len(cases) == 1 or cases[0].manager.built_in:
            return together
        # A user's manager may have been written for one run, and look only at the first row.
        probes = {0, len(cases) // 2, len(cases) - 1}
        if all(_run_batch([cases[probe]], manager) == [together[probe]] for probe in probes):
            return together
        note_once(f"{cases[0].manager.text} decides otherwise in a batch, so its points run alone")
    return [outcome for case in cases for outcome in _run_batch([case], manager)]


def _step_together(cases: Sequence[Case], manager: str) -> list[Outcome]:
    experiment, name = cases[0].experiment(), cases[0].manager.text
    built = resolve_manager(manager, experiment).manager
    points = [unpack(case.packed).point(case.limit_c, case.seed) for case in cases]
    simulation = simulate(experiment, built, points)
    for _ in simulation.epochs(built, name):
        pass
    return [
        str(fault) if (fault := simulation.fault(run, name)) else summarise(simulation, run, name)
        for run in range(len(cases))
    ]


@contextmanager
def _opened(parcel: Parcel | None) -> Iterator[Path | None]:
    """Yield the folder that holds a copy of the parcel's files."""
    if parcel is None:
        yield None
        return
    if parcel.code_digest != code_digest():
        raise SettingError(
            "a worker runs another version of cosim; install this one and restart it"
        )
    search_path = sys.path[:]
    with TemporaryDirectory(prefix="cosim-") as root:
        for path, content in parcel.files.items():
            copy = copy_of(path, Path(root))
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(content)
        try:
            yield Path(root)
        finally:
            # The worker outlives the study, whose modules may have changed by the next call.
            sys.path[:] = search_path
            for name, module in list(sys.modules.items()):
                if str(getattr(module, "__dict__", {}).get("__file__")).startswith(root):
                    del sys.modules[name]
