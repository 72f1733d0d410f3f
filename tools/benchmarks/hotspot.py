"""Whole jobs of `cosim hotspot` beside the build of HotSpot that is the faster on each."""

import argparse
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.measuring import COSIM, Row, add_peers, best_launch, launch, print_table
from benchmarks.synthetic import random_power_w, stack_flags, stack_power_w, write_trace
from cosim.arrays import Floats
from cosim.thermal.layouts import core_die, cores_on_memory
from cosim.thermal.stack import Grid, Stack
from cosim_adapters.hotspot.nodes import nodes_text
from cosim_adapters.hotspot.traces import read_trace

MATCHES = {"hotspot": "hotspot7", "superlu": "hotspot7-superlu", "comet": "comet"}


@dataclass(frozen=True)
class Job:
    flags: list[str]
    directory: Path
    output: Path

    def temperatures(self) -> Floats:
        if self.output.suffix == ".ttrace":
            return read_trace(self.output)[1]
        return np.loadtxt(self.output, usecols=1)


def job(flags: list[str], directory: Path, folder: Path, rows: int) -> Job:
    """The steady state, which HotSpot solves in any case, and a transient if there are rows."""
    steady, trace = folder / "steady", folder / "out.ttrace"
    flags = [*flags, "-steady_file", str(steady), *(["-o", str(trace)] if rows else [])]
    return Job(flags, directory, trace if rows else steady)


def layout(side: int, rows: int, folder: Path, _: Path) -> Job:
    stack = cores_on_memory(grid=Grid(side, side))
    return job(stack_flags(stack, stack_power_w(stack, rows or 1), folder), folder, folder, rows)


def example(number: int, side: int, rows: int, folder: Path, examples: Path) -> Job:
    directory, trace = examples / f"example{number}", folder / "power.ptrace"
    names, power_w = read_trace(next(directory.glob("*.ptrace")))
    write_trace(trace, names, random_power_w(power_w.mean(axis=0), rows or 1))
    flags = f"-c example.config -sampling_intvl 0.01 -model_type grid -grid_rows {side}"
    flags += f" -grid_cols {side}"
    if number == 4:
        flags += " -grid_layer_file ev6_3D.lcf -detailed_3D on"
    else:
        flags += " -f ev6.flp -materials_file example.materials"
    return job([*flags.split(), "-p", str(trace)], directory, folder, rows)


def comet_epoch(stack: Stack, kind: str, folder: Path, _: Path) -> Job:
    (folder / "init").write_text(nodes_text(stack, np.full(len(stack.node_names), 340.0)))
    flags = (
        f"-type {kind} -l {'1,' * 16} -v 1.0,1.0,1.0,1.0 -leakage_used 1 -init_file init"
        " -pTot total -all_transient_file final -grid_steady_file grid"
        " -steady_state_print_disable 1"
    )
    return job(
        stack_flags(stack, stack_power_w(stack, 1), folder) + flags.split(), folder, folder, 1
    )


CASES: dict[str, tuple[str, Callable[[Path, Path], Job]]] = {
    "3D stack, 64×64, steady": ("superlu", partial(layout, 64, 0)),
    "3D stack, 32×32, 50 rows": ("hotspot", partial(layout, 32, 50)),
    "Example 2, 32×32, 1,500 rows": ("superlu", partial(example, 2, 32, 1500)),
    "Example 4, 64×64, 30 rows": ("superlu", partial(example, 4, 64, 30)),
    "Example 2, 32×32, 100 rows": ("superlu", partial(example, 2, 32, 100)),
    "Example 2, 32×32, steady": ("superlu", partial(example, 2, 32, 0)),
    "A CoMeT epoch, 3D stack": ("comet", partial(comet_epoch, cores_on_memory(), "3D")),
    "A CoMeT epoch, core die": ("comet", partial(comet_epoch, core_die(), "Core")),
    "3D stack, 256×256, steady": ("", partial(layout, 256, 0)),
    "Example 2, 32×32, a million rows": ("", partial(example, 2, 32, 1_000_000)),
}


def rows_of(given: argparse.Namespace) -> Iterator[Row]:
    floor = best_launch([sys.executable, "-c", "import numpy"])
    yield "Floor: `import numpy`", floor.cpu_s, round(floor.peak_mb), *[""] * 5
    for label, (peer, make) in CASES.items():
        if given.only not in label or (label.startswith("Example") and not given.examples):
            continue
        with TemporaryDirectory() as scratch:
            each = make(Path(scratch), given.examples)
            match = ["--match", "comet"] * (peer == "comet")
            ours = best_launch([COSIM, "hotspot", *match, *each.flags], each.directory)
            cells: list[str | float] = [""] * 5
            if program := vars(given).get(peer):
                launch([COSIM, "hotspot", "--match", MATCHES[peer], *each.flags], each.directory)
                matched = each.temperatures()
                each.output.unlink()
                theirs = best_launch([program, *each.flags], each.directory)
                difference_k = np.abs(each.temperatures() - matched).max()
                cells = [f"`{MATCHES[peer]}`", theirs.cpu_s, round(theirs.peak_mb)]
                cells += [theirs.cpu_s / ours.cpu_s, f"{difference_k:.2f}"]
            yield label, ours.cpu_s, round(ours.peak_mb), *cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_peers(parser, "hotspot", "superlu", "comet", "examples")
    parser.add_argument("--only", default="", help="the cases whose names hold this text")
    header = ["Job", "cosim, s", "MB", "Peer", "Its s", "Its MB", "Times faster", "Difference, K"]
    print_table(header, rows_of(parser.parse_args()))


if __name__ == "__main__":
    main()
