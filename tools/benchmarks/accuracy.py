"""Measure replay against real simulator runs, and rewrite the tables of `docs/accuracy.md`."""

import argparse
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import permutations
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from benchmarks.measuring import table
from cosim.arrays import Floats
from cosim.recording import Recording
from cosim.workload.energy import UOP_NJ, micro_operations, recorded_energy_j
from cosim.workload.program import Workload
from cosim_adapters.files import write_atomically
from cosim_adapters.sniper.folder import read_recording
from cosim_replay import run
from cosim_replay.calibration import fit_recordings
from cosim_replay.validation import Validation, validate_workload
from trace_samples.workloads import KERNELS

PAGE = Path(__file__).parents[2] / "docs" / "accuracy.md"

FREQUENCIES = ("1.0GHz", "3.0GHz", "4.0GHz")
LATENCIES = ("2.0GHz-lpm", "2.0GHz-lpm24")
MIX_FREQUENCIES = ("mix-1.0GHz", "mix-4.0GHz", "mix-ondemand")
MIX_LOW_POWER = ("mix-lowpower", "mix-lowpower-68-65", "mix-live")
MIX_KERNELS = ("fp", "stream", "chase", "phases")
# Runs of one program and input under different policies.
TWINS = {
    "blackscholes-simmedium_": ("4GHz_stale-temperature", "ondemand", "tsp"),
    "ocean.ncont_": ("ondemand", "tsp"),
    "blackscholes-2_": ("1GHz", "4GHz", "ondemand", "ondemand_coldestCore"),
    "blackscholes+swaptions_": ("SOTA", "ondemand", "A4"),
    "bodytrack-1_": ("4GHz", "4GHz_100us_migrating"),
}


class Case(NamedTuple):
    label: str
    error: float  # in % or K


class Runs:
    """The recordings under one folder, by name."""

    def __init__(self, data: Path) -> None:
        homes = ("comet/runs", "formats/public/comet-3d-16core", "formats/public/hotsniper-*-4core")
        found = (path.parent for home in homes for path in data.glob(f"{home}/*/sim.cfg"))
        self.folders = {folder.name: folder for folder in sorted(found)}
        self.start = str(data / "thermal/reference/comet-3d-single/hotspot/3D/stack.init")
        self.read = cache(lambda name: read_recording(self.folders[name]))
        self.fitted = cache(self._fitted)

    def _fitted(self, base: str, others: tuple[str, ...]) -> Workload:
        return fit_recordings(self.read(base), [self.read(name) for name in others])

    def predict(
        self,
        base: str,
        target: str,
        pool: Iterable[str] = (),
        match: str | None = None,
        start: str | None = None,
    ) -> Validation:
        """Predict `target` from `base`, fitted to all of `pool` but the target."""
        others = tuple(name for name in pool if name not in (base, target))
        return validate_workload(self.fitted(base, others), self.read(target), match, start)

    def end(self, base: str, target: str, pool: Iterable[str] = ()) -> Case:
        return Case(f"`{target}`", 100 * self.predict(base, target, pool, "auto").makespan_s.error)


def kernel_cases(runs: Runs, settings: Sequence[str], calibrated: bool) -> Iterator[Case]:
    for kernel in KERNELS:
        pool = [f"{kernel}-{other}" for other in (*FREQUENCIES, *LATENCIES) if calibrated]
        yield from (runs.end(f"{kernel}-2.0GHz", f"{kernel}-{each}", pool) for each in settings)


def mix_cases(runs: Runs, targets: Sequence[str], calibrated: bool) -> Iterator[Case]:
    alone = (f"{kernel}-{each}" for kernel in MIX_KERNELS for each in (*FREQUENCIES, *LATENCIES))
    pool = (*MIX_FREQUENCIES, *MIX_LOW_POWER, *alone) if calibrated else ()
    for target in targets:
        exits_s = runs.predict("mix-2.0GHz", target, pool).exits_s
        for kernel, check in zip(MIX_KERNELS, exits_s, strict=True):
            yield Case(f"{kernel} in `{target}`", 100 * check.error)


def cache_cases(runs: Runs) -> Iterator[Case]:
    """Each size that lies between two others. Both builds of 128 KiB are left out together."""
    gemm = [f"gemm-2.0GHz{size}" for size in ("-l2-32k-4way", "", "-l2-128k", "-l2-256k")]
    gemm.append("gemm-2.0GHz-l2-1024k")
    yield runs.end(gemm[2], gemm[1], gemm)
    yield from (runs.end(gemm[1], target, gemm) for target in gemm[2:4])
    yield runs.end(gemm[1], "gemm-2.0GHz-l2-128k-4way", [*gemm[:2], *gemm[3:]])
    for kernel in ("stream", "chase", "phases", "sort"):
        base = f"{kernel}-2.0GHz"
        yield runs.end(base, f"{base}-l2-256k", [f"{base}-l2-1024k"])


def twin_cases(runs: Runs) -> list[tuple[str, str, Validation]]:
    pairs = (
        (stem + base, stem + target)
        for stem, policies in TWINS.items()
        for base, target in permutations(policies, 2)
    )
    return [(base, target, runs.predict(base, target)) for base, target in pairs]


def heat_cases(runs: Runs, match: str | None, start: str | None) -> tuple[list[Case], list[Case]]:
    energy, peak = [], []
    for target in (*MIX_FREQUENCIES, *MIX_LOW_POWER):
        found = runs.predict("mix-2.0GHz", target, match=match, start=start)
        assert found.energy_j and found.peak_c
        energy.append(Case(f"`{target}`", 100 * found.energy_j.error))
        peak.append(Case(f"`{target}`", found.peak_c.difference))
    return energy, peak


def twin_energy_cases(runs: Runs) -> Iterator[Case]:
    """Recordings of one program, all replayed at one frequency from one start."""
    names = [f"blackscholes-simmedium_{policy}" for policy in TWINS["blackscholes-simmedium_"]]
    first_j, *others_j = (
        run(runs.fitted(name, ()), "fixed:ghz=3", start="ambient").summary.energy_j
        for name in names
    )
    for name, energy_j in zip(names[1:], others_j, strict=True):
        yield Case(f"`{name}`", 100 * (energy_j / first_j - 1))


def cell(cases: Iterable[Case], aim: float | None, unit: str = "%") -> str:
    """The worst of the cases and their mean size, marked if the worst is past the aim."""
    listed = list(cases)
    worst = max(listed, key=lambda case: abs(case.error))
    digits, mean = 1 if unit == "%" else 2, np.mean([abs(case.error) for case in listed])
    text = f"**{worst.error:+.{digits}f} {unit}**".replace("-", "−")
    if len(listed) > 1:
        text += f" ({worst.label}); mean of {len(listed)}: {mean:.{digits}f} {unit}"
    if aim is not None:
        text += f"; aim {aim:g} {unit}" + ", **missed**" * bool(abs(worst.error) > aim)
    return text


def error_table(runs: Runs, twins: list[tuple[str, str, Validation]]) -> str:
    def both(label: str, cases: Sequence[Iterable[Case]], aims: Sequence[float]) -> list[str]:
        return [label, *map(cell, cases, aims)]

    def kernels(*settings: str) -> list[Iterable[Case]]:
        return [kernel_cases(runs, settings, calibrated) for calibrated in (False, True)]

    def mixes(*targets: str) -> list[Iterable[Case]]:
        return [mix_cases(runs, targets, calibrated) for calibrated in (False, True)]

    public = [Case(f"`{a}` → `{b}`", 100 * found.makespan_s.error) for a, b, found in twins]
    streams = [f"stream-{each}" for each in (*FREQUENCIES, *LATENCIES)]
    copies = [[runs.end("stream-2.0GHz", "stream4-2.0GHz", pool)] for pool in ((), streams)]
    uncore = [runs.end(f"{k}-2.0GHz", f"{k}-2.0GHz-uncore1.2") for k in ("chase", "gemm")]
    memories = [runs.end("sort-2.0GHz", f"sort-2.0GHz-{m}") for m in ("DDR", "3Dmem", "2_5D")]
    energy, _ = heat_cases(runs, None, runs.start)
    logged_energy, peak = heat_cases(runs, "comet", runs.start)
    _, guessed_peak = heat_cases(runs, "comet", None)
    rows = [
        ["End of PARSEC and SPLASH-2 runs under another run's decisions", cell(public, 3), ""],
        both("End of each kernel at 1, 3 and 4 GHz", kernels(*FREQUENCIES), (5, 2)),
        both("Each program of the mix at other frequencies", mixes(*MIX_FREQUENCIES), (5, 2)),
        both("Each kernel in low-power mode, 600 ns", kernels(LATENCIES[0]), (10, 5)),
        both("Each kernel in low-power mode, 24 ns", kernels(LATENCIES[1]), (10, 5)),
        both("Each program of the mix with banks asleep", mixes(*MIX_LOW_POWER), (10, 5)),
        both("Four copies of stream, from one", copies, (10, 10)),
        ["Uncore and cores at 1.2 GHz", cell(uncore, 5), ""],
        ["A cache size left out of the fit", "refused", cell(cache_cases(runs), 10)],
        ["Another type of memory", cell(memories, None), ""],
        ["Energy of the mix, against corrected power", cell(energy, 5), ""],
        ["The same under `--match comet`, against logged power", cell(logged_energy, 5), ""],
        ["Peak of the mix under `--match comet`, from CoMeT's init file", cell(peak, 0.5, "K"), ""],
        ["The same with the start estimated from the logs", cell(guessed_peak, 0.5, "K"), ""],
        [
            "Energy of blackscholes' twins against its 4 GHz run",
            cell(twin_energy_cases(runs), 5),
            "",
        ],
    ]
    return table(["Prediction", "From one recording", "With calibration runs"], rows)


def twin_table(twins: list[tuple[str, str, Validation]]) -> str:
    def percent(error: float) -> str:
        return f"{100 * error:+.1f}".replace("-", "−")

    rows = (
        [
            f"`{base}`",
            f"`{target}`",
            f"{found.makespan_s.recorded * 1e3:.1f}",
            percent(found.makespan_s.error),
            percent(max((check.error for check in found.exits_s), key=abs)),
            percent(found.energy_j.error) if found.energy_j else "",
        ]
        for base, target, found in twins
    )
    return table(["From", "To", "End, ms", "End, %", "Worst task, %", "Energy, %"], rows)


def activity_table(runs: Runs) -> str:
    """Fit the energy of each kind of micro-operation, leaving out each program in turn."""
    samples: dict[str, list[Floats]] = {}
    for name in runs.folders:
        if name.endswith("aborted"):
            continue
        for program, uops_per_nj in _activity_samples(runs.read(name)):
            samples.setdefault(program, []).append(uops_per_nj)
    # Each program counts once, however often it was run.
    rows = np.array([np.mean(each, axis=0) for each in samples.values()])

    def fit(chosen: Floats) -> Floats:
        return np.asarray(nnls(chosen, np.ones(len(chosen)))[0])

    errors = (row @ fit(np.delete(rows, index, 0)) - 1 for index, row in enumerate(rows))
    cases = [Case(name, 100 * error) for name, error in zip(samples, errors, strict=True)]
    fitted = ["Fitted, nJ", *(f"{value:.3f}" for value in fit(rows))]
    used = ["In use, nJ", *(f"{value:.3f}" for value in UOP_NJ.values())]
    text = table(["", *(f"`{kind}`" for kind in UOP_NJ)], [fitted, used])
    return f"{text}\n\nError in a program's work energy when it is left out: {cell(cases, None)}."


def _activity_samples(recording: Recording) -> Iterator[tuple[str, Floats]]:
    energy_nj, uops = recorded_energy_j(recording).sum(2) * 1e9, micro_operations(recording)
    for index, task in enumerate(recording.tasks):
        own = (recording.decisions.task == index) & np.isfinite(energy_nj)
        if energy_nj[own].sum() > 0:
            program = re.sub(r"^(parsec|splash2)-|-(sim)?(small|medium)-\d+$", "", task.name)
            yield program, uops[own].sum(0) / energy_nj[own].sum()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds comet/runs, formats/public and thermal")
    parser.add_argument("--overwrite", action="store_true", help=f"update {PAGE.name}")
    given = parser.parse_args()
    runs = Runs(given.data)
    if not runs.folders:
        parser.error(f"{given.data} holds no recorded runs")
    twins = twin_cases(runs)
    tables = {
        "errors": error_table(runs, twins),
        "twins": twin_table(twins),
        "activity": activity_table(runs),
    }
    print(*tables.values(), sep="\n\n")
    if given.overwrite:
        page = PAGE.read_text(encoding="utf-8")
        for name, text in tables.items():
            before, _, after = re.split(rf"(<!-- {name} -->.*<!-- /{name} -->)", page, flags=re.S)
            page = f"{before}<!-- {name} -->\n{text}\n<!-- /{name} -->{after}"
        with write_atomically(PAGE, overwrite=True) as draft:
            draft.write_text(page, encoding="utf-8")


if __name__ == "__main__":
    main()
