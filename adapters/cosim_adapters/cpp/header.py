"""Join a policy's numbers to the C++ that mirrors `cosim.managers.qutm`."""

import json
import textwrap
from collections.abc import Sequence
from dataclasses import astuple
from importlib.resources import files

import numpy as np
from numpy.typing import ArrayLike

from cosim.arrays import Floats
from cosim.managers.api import Setup
from cosim.managers.qutm import controls, extended, guard, paper
from cosim.managers.qutm.manager import Qutm
from cosim.managers.qutm.network import TANH_TERMS
from cosim.managers.qutm.policy import Policy
from cosim.thermal.leakage import LeakageCurve
from cosim.units import ZERO_C_K

VERSION = 1
_BLOCK = 16  # outputs that the header's `forward` computes at once
_NO_LEAKAGE = LeakageCurve(0.0, 0.0, 1.0, 1.0)
_INCLUDES = "algorithm cmath functional map memory numeric stdexcept string utility vector"
_PREFACE = """\
// A trained 3QUTM policy, written by `cosim comet export` (format {version}). C++11.
// Form {form}, for {platform}; decides every {epoch_ns:.0f} ns.
//
// In the constructor of CoMeT's SchedulerOpen, with "stats.h" included, after the init calls:
//     auto qutm = cosim::comet_controller(performanceCounters, Sim()->getStatsManager());
//     dvfsPolicy = new cosim::QutmDvfs<DVFSPolicy>(qutm);
//     dramPolicy = new cosim::QutmDram<DramPolicy>(qutm);
// Run with scheduler/type=open, scheduler/open/dram/dtm=lowpower, and that period for
// hotspot/sampling_interval, dvfs_epoch and dram_epoch.

#ifndef COSIM_QUTM_H
#define COSIM_QUTM_H
"""


def header_text(manager: Qutm, setup: Setup) -> str:
    """One self-contained header that decides as `manager` does in the single run of `setup`."""
    policy, layout = manager.policy, controls.Layout.of(setup.platform, setup.epoch_s)
    constants = {
        "Guarded": manager.guarded,
        **_chip(setup, layout),
        **_form(policy, layout),
        **_guard(guard.Guard.of(setup, layout)),
        **_network(policy),
    }
    parts = ("core.h", f"{policy.form}.h", "guard.h", "comet.h")
    platform = json.dumps(setup.platform.name)  # quoted, so that no name can end the comment
    sections = [
        _PREFACE.format(
            version=VERSION, form=policy.form, platform=platform, epoch_ns=setup.epoch_s * 1e9
        ),
        "".join(f"#include <{name}>\n" for name in _INCLUDES.split()),
        "namespace cosim {\n",
        "".join(_declaration(f"k{name}", value) for name, value in constants.items()),
        *(files(__package__).joinpath(part).read_text("ascii") for part in parts),
        "}  // namespace cosim\n\n#endif\n",
    ]
    return "\n".join(sections)


def _chip(setup: Setup, layout: controls.Layout) -> dict[str, ArrayLike]:
    platform, limit_c = setup.platform, float(setup.limit_c[0, 0])
    cores, memory = platform.cores, platform.memory
    fixed_w = (
        block.power_w + (block.leakage or _NO_LEAKAGE)(limit_c + ZERO_C_K)
        for block in platform.fixed
    )
    return {
        "Cores": cores.count,
        "Banks": memory.banks,
        "Columns": layout.columns,
        "LayerBanks": layout.layer_banks,
        "EpochS": layout.epoch_s,
        "LimitC": limit_c,
        "Levels": len(layout.levels_ghz),
        "LevelsGhz": layout.levels_ghz,
        "CoreLeakage": np.array(astuple(cores.leakage or _NO_LEAKAGE), float),
        "LeakageGains": cores.clock.volts(layout.levels_ghz[[0, -1]]) / cores.nominal_v,
        "BankLeakage": np.array(astuple(memory.leakage or _NO_LEAKAGE), float),
        "SleepingLeakage": float(memory.low_power.leakage_factor),
        "OtherPowerW": float(sum(fixed_w)),  # no counter of CoMeT's has a logic die's
    }


def _form(policy: Policy, layout: controls.Layout) -> dict[str, ArrayLike]:
    if policy.classes is None:
        return {
            "CoreFeatures": extended.CORE_FEATURES,
            "ChipFeatures": extended.CHIP_FEATURES,
            "Averaged": extended._AVERAGED,
            "MissS": layout.miss_s,
            "WakeS": layout.wake_s,
            "SleepingOf128": extended.SLEEPING_OF_128,
            "LayerK": extended._LAYER_K,
            "AccessK": extended._ACCESS_K,
        }
    ipc, utilisation, accesses_per_s = (np.asarray(bounds, float) for bounds in policy.classes)
    return {
        "IpcBounds": ipc,
        "UtilisationBounds": utilisation,
        "AccessBounds": (accesses_per_s * layout.epoch_s).astype(np.float32),
        "ClassActions": paper.CLASS_ACTIONS,
        "CandidateLayers": paper.CANDIDATE_LAYERS,
        "ComfortGapK": paper.COMFORT_GAP_K,
        "PowerScaleW": paper._POWER_SCALE_W,
    }


def _guard(fresh: guard.Guard) -> dict[str, ArrayLike]:
    return {
        "CoreKPerW": fresh.core_k_per_w,
        "BankKPerW": fresh.bank_k_per_w,
        "LevelWeights": fresh.level_weights,
        "AccessW": fresh.access_w,
        "MostAccesses": fresh.most_accesses,
        "WakingShare": fresh.waking_share,
        "Forgetting": fresh.forgetting,
        "FirstWPerWeight": fresh.worst_w_per_weight[0],
        "Momentum": guard._MOMENTUM,
        "ClearanceK": guard._CLEARANCE_K,
        "PolicyMarginK": guard._POLICY_MARGIN_K,
        "Follow": guard._FOLLOW,
    }


def _network(policy: Policy) -> dict[str, ArrayLike]:
    network, layers = policy.network(), policy.layers()
    return {
        "StateBound": controls.STATE_BOUND,
        "MemoryActions": len(network.memory_scores),
        "Rows": 1 if policy.form == "paper" else policy.domain.cores,
        "Layers": len(layers),
        "Widths": network.widths,
        "Widest": network.widths.max() + -network.widths.max() % _BLOCK,
        "TanhTerms": TANH_TERMS,
        "Parameters": _in_blocks(layers).astype(np.float32),
    }


def _in_blocks(layers: Sequence[tuple[Floats, Floats]]) -> Floats:
    blocks = []
    for weights, biases in layers:
        padded = np.pad(np.vstack([biases, weights]), ((0, 0), (0, -len(biases) % _BLOCK)))
        blocks += np.hsplit(padded, padded.shape[1] // _BLOCK)
    return np.concatenate(blocks, axis=None)


def _declaration(name: str, value: ArrayLike) -> str:
    """A constant of the same type and shape, whose literals read back to the same bits."""
    array = np.asarray(value)
    kind = {"b": "bool", "i": "int"}.get(array.dtype.kind, "double")
    kind, suffix = ("float", "f") if array.dtype == np.float32 else (kind, "")

    def literal(part: Floats) -> str:
        if part.ndim:
            return "{" + ", ".join(map(literal, part)) + "}"
        return str(part).lower() + suffix

    shape = "".join(f"[{size}]" for size in array.shape)
    statement = f"const {kind} {name}{shape} = {literal(array[()])};"
    return textwrap.fill(statement, 100, subsequent_indent="    ", break_on_hyphens=False) + "\n"
