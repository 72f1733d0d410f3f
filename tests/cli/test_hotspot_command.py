import runpy
import subprocess
import sys
from pathlib import Path

import pytest

CASES = Path(__file__).parents[1] / "replay/hotspot_cases"
DIE = ["-c", "chip.config", "-f", "die.flp", "-p", "die.ptrace"]


def test_without_outputs_it_prints_the_steady_state(cosim):
    done = cosim("hotspot", *DIE, cwd=CASES)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith("Unit\tSteady(Kelvin)\nC_0\t3")


def test_a_trace_can_go_to_standard_output(cosim):
    done = cosim("hotspot", *DIE, "-o", "/dev/stdout", "--match=hotspot7", cwd=CASES)
    assert [len(line.split()) for line in done.stdout.splitlines()] == [7] * 5


def test_an_error_is_one_line(cosim):
    done = cosim("hotspot", "--match", "hotspot6", *DIE, cwd=CASES)
    assert done.returncode == 1
    assert done.stderr == "error: unknown program to match 'hotspot6'; did you mean 'hotspot7'?\n"


def test_a_run_imports_no_library_but_numpy(tmp_path):
    code = "import sys; from cosim_cli.entry import main; main(); print(*sys.modules)"
    flags = ["hotspot", *DIE, "-model_type", "grid", "-o", tmp_path / "out"]
    modules = subprocess.check_output([sys.executable, "-c", code, *flags], cwd=CASES, text=True)
    assert "numpy" in modules.split()
    assert not {"scipy", "numba", "typer", "rich", "pandas", "pyarrow"} & set(modules.split())


@pytest.mark.parametrize(
    "case", ["ex1-block-package", "ex2-oblong-cells", "ex5-microchannel", "comet-3d-single"]
)
def test_reference_cases(shared, case):
    checker = runpy.run_path(shared / "thermal/check_reference.py")
    command = f"{Path(sys.executable).with_name('cosim')} hotspot --match {{match}}"
    assert checker["check"](command, shared / "thermal/reference" / case) <= checker["TOLERANCE"]
