"""Accuracy, robustness and speed of blind power identification, always on rows not fitted."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.bpi_chips import (
    Shuffler,
    big_little,
    leaking_stack,
    mesh,
    random_loads,
    simulate,
    spoil,
)
from benchmarks.measuring import cpu_s, print_table
from cosim.bpi.identify import identify
from cosim.bpi.methods import fit_published
from cosim_replay import bpi, run

PAPER = {"2x2": "5 3.8 1.2", "2x4": "11.5 9 3.5", "4x4": "7.5 6 0.9", "big.LITTLE": "5.3 4.1 1"}
FAULTS = {
    "0.5 K noise": {"noise_k": 0.5},
    "1 K steps": {"step_k": 1.0},
    "5 % outliers": {"outlier_share": 0.05},
    "2 % on the meter": {"meter_share": 0.02},
}


def compare(label: str, training: bpi.Log, test: bpi.Log, *, published: bool = False) -> None:
    """Print each method's total % and, in brackets, its peak %."""
    assert test.true_w is not None
    found = identify(training)
    estimates = {"simplex": bpi.estimate(found.model, test)}
    if published:
        for method in bpi.METHODS[1:]:
            estimates[method] = bpi.estimate(fit_published(training, found, method), test)
    else:
        estimates["causal"] = bpi.estimate(found.model, test, hindsight=False)
    scores = {name: bpi.score(estimate, test.true_w) for name, estimate in estimates.items()}
    cells = (f"{name} {s.total_percent:.3g} ({s.peak_percent:.3g})" for name, s in scores.items())
    covered = scores["simplex"].within_two_sigma_percent
    print(f"{label:28}", *cells, f"within 2σ {covered:.1f} %", sep="  ", flush=True)


def public(folder: Path, seed: int) -> None:
    whole = bpi.read_log(folder / "eval_cores.gz")
    compare("authors' layout, in sample", bpi.read_log(folder), whole, published=True)
    half = len(whole) // 2
    compare("public, second half", whole[:half], whole[half:], published=True)
    for name, fault in FAULTS.items():
        spoilt = spoil(whole, seed, **fault)
        compare(f"public, {name}", spoilt[:half], spoilt[half:])


def floorplans(seed: int) -> None:
    for name, chip in zip(PAPER, (mesh(2, 2), mesh(2, 4), mesh(4, 4), big_little()), strict=True):
        print(f"{name}: the paper's bpi, bpiss and dbscan have {PAPER[name]} %")
        for hold in (3, 100):
            loads = (random_loads(len(chip.blocks), 280, hold, seed + n) for n in range(2))
            training, test = (simulate(chip, load) for load in loads)
            compare(f"  plateaus of {hold} s", training, test, published=True)
        if name == "4x4":
            noisy = spoil(training, seed, noise_k=0.5), spoil(test, seed + 1, noise_k=0.5)
            compare("  with 0.5 K noise", *noisy)


def stack(seed: int) -> None:
    calibration = bpi.calibration_schedule(4, 5.0, seed=seed).sampled(0.1)
    test = leaking_stack(random_loads(4, 100, 30, seed), 0.1)
    compare("leaking 3D stack", leaking_stack(calibration, 0.1), test)
    managers = (Shuffler(20, (1.0, 2.0, 3.0, 4.0), seed + n) for n in range(2))
    first, second = (bpi.read_log(run(["fp", "sort"], m, duration_s=5.0)) for m in managers)
    compare("its replay, with DVFS", first, second)


def speed(seed: int) -> None:
    log = spoil(simulate(mesh(2, 2), random_loads(4, 300, 100, seed)), seed, noise_k=0.1)
    model, samples = bpi.fit(log), list(zip(log.temperature_c, log.total_w, strict=True))
    update = bpi.Estimator(model).update
    jobs: dict[str, Callable[[], object]] = {
        "A streamed sample": lambda: [update(*sample) for sample in samples],
        "A row of a batch": partial(bpi.estimate, model, log),
    }
    costs_s = {name: min(cpu_s(job) for _ in range(3)) / len(log) for name, job in jobs.items()}
    print_table(["BPI on 4 cores", "µs"], ((name, s * 1e6) for name, s in costs_s.items()))


def many_cores(seed: int) -> None:
    chip, calibration = mesh(8, 8), bpi.calibration_schedule(64, seed=seed).sampled(1.0)
    logs = simulate(chip, calibration), simulate(chip, random_loads(64, 100, 10, seed))
    compare("8x8", *logs)


def main() -> None:
    parts = {part.__name__: part for part in (floorplans, stack, speed, many_cores)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--public", type=Path, help="the original authors' four-core data")
    parser.add_argument("--only", nargs="*", choices=list(parts), default=list(parts))
    parser.add_argument("--seed", type=int, default=100)
    arguments = parser.parse_args()
    if arguments.public:
        public(arguments.public, arguments.seed)
    for name in arguments.only:
        parts[name](arguments.seed)


if __name__ == "__main__":
    main()
