"""Managers by name: built in, from a file, or from an installed package."""

import inspect
import logging
import re
import runpy
import sys
from collections.abc import Callable
from dataclasses import is_dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple, cast

from cosim.errors import CosimError, ManagerError, SettingError, unknown_name
from cosim.managers.api import Combined, Manager
from cosim.managers.latch import Throttled
from cosim.managers.recorded import Recorded
from cosim_replay.experiment import Experiment
from cosim_replay.faults import describe_exception
from cosim_replay.names import MANAGERS, plugin_managers
from cosim_replay.specs import Spec, parse_specs, typed_values


class NamedManager(NamedTuple):
    name: str
    manager: Manager


def resolve_manager(manager: str | Manager, experiment: Experiment) -> NamedManager:
    """A manager ready to run, under the hardware throttle if the options ask for one."""
    if isinstance(manager, str):
        name, manager = manager, build_manager(manager, experiment)
    elif isinstance(manager, Manager):
        name = repr(manager) if is_dataclass(manager) else type(manager).__name__
    else:
        raise SettingError(f"a manager is a name or an instance of Manager, not {manager!r}")
    throttle_c = experiment.options.throttle_c
    return NamedManager(name, manager if throttle_c is None else Throttled(manager, throttle_c))


def build_manager(text: str, experiment: Experiment) -> Manager:
    """The manager that `NAME[:key=value,...]` describes; join several with `+`."""
    try:
        specs = parse_specs(text)
    except SettingError as fault:
        raise SettingError(f"{fault}, or FILE.py:Class; join several with +") from None
    managers = [_build(spec, experiment) for spec in specs]
    return managers[0] if len(managers) == 1 else Combined(*managers)


def recorded(experiment: Experiment, run: str | None = None) -> Manager:
    """The decisions of the result folder `run`, or of the folder that is being replayed."""
    from cosim_adapters.sniper.folder import read_recording

    source = (
        read_recording(Path(run), experiment.options.floorplans) if run else experiment.recording
    )
    if source is None:
        raise SettingError("the workload is no result folder; name one with recorded:run=FOLDER")
    own, theirs = (
        (chip.memory.latency_ns, chip.uncore.cache_kib)
        for chip in (experiment.chip.platform, source.platform)
    )
    if run and own != theirs:
        logging.getLogger("cosim").warning(
            f"{source.name} had another DRAM latency or cache size, and only its decisions are"
            " followed; `cosim validate` replays on its chip"
        )
    return Recorded(source.decisions)


def _build(spec: Spec, experiment: Experiment) -> Manager:
    """A factory with a parameter `experiment` is given it, to plan or load from."""
    try:
        factory = _find(spec.name)
        accepted = dict(inspect.signature(factory, eval_str=True).parameters)
        arguments: dict[str, Any] = {"experiment": experiment} if "experiment" in accepted else {}
        types = {
            name: Any if parameter.annotation is parameter.empty else parameter.annotation
            for name, parameter in accepted.items()
            if name != "experiment" and parameter.kind < parameter.VAR_KEYWORD
        } | {"decision_us": float}
        arguments |= typed_values(spec.parameters, types)
        decision_us = arguments.pop("decision_us", None)
        manager = factory(**arguments)
    except Exception as fault:
        named = isinstance(fault, CosimError) and spec.name in str(fault)
        prefix = "" if named else f"manager '{spec.name}': "
        raise ManagerError(prefix + describe_exception(fault)) from fault
    if not isinstance(manager, Manager):
        raise ManagerError(f"manager '{spec.name}' must subclass cosim_replay.Manager")
    if decision_us is not None:
        manager.decision_us = decision_us
    return manager


def _find(name: str) -> Callable[..., object]:
    if in_file := re.fullmatch(r"(.+\.py)(?::(\w+))?", name):
        return _find_in_file(Path(in_file[1]), in_file[2])
    key = name.lower().replace("_", "-")
    if key in MANAGERS:
        return cast(Callable[..., object], resolve_name(MANAGERS[key].factory))
    plugins = plugin_managers()
    if name not in plugins:
        raise ManagerError(unknown_name("manager", name, [*MANAGERS, *plugins, "FILE.py:Class"]))
    return cast(Callable[..., object], resolve_name(plugins[name]))


def _find_in_file(path: Path, name: str | None) -> Callable[..., object]:
    if not path.is_file():
        raise ManagerError(f"there is no file {path}")
    # Like a script, it may import its neighbours. Last on the path, they hide no library.
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)
    defined = runpy.run_path(str(path), run_name=f"cosim_manager_{path.stem}")
    own = [key for key, value in defined.items() if inspect.isclass(value)]
    own = [key for key in own if defined[key].__module__ == defined["__name__"]]
    if name is None:
        raise ManagerError(f"name a class, as in {path}:{own[-1] if own else 'MyManager'}")
    if name not in defined:
        raise ManagerError(unknown_name("class", name, own))
    return cast(Callable[..., object], defined[name])
