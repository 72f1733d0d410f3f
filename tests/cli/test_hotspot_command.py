import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from cosim.errors import CosimError
from cosim_cli.hotspot import hotspot as command
from cosim_replay.hotspot import hotspot
from cosim_replay.layer_plots import plot_layers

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


@pytest.mark.parametrize("model", ["block", "grid"])
def test_a_layer_is_drawn_hottest_on_its_only_powered_block(model, tmp_path):
    plan, power = tmp_path / "die.flp", tmp_path / "die.ptrace"
    plan.write_text("south 0.008 0.004 0 0\nnw 0.004 0.002 0 0.004\nne 0.004 0.002 0.004 0.004\n")
    power.write_text("south nw ne\n0 0 9\n")
    steady = hotspot(["-f", plan, "-p", power, "-model_type", model]).steady
    die, sink, _ = plot_layers(steady, [0, 3]).axes
    if model == "grid":
        image, (row, column) = die.images[0], np.unravel_index(steady.cells_k[0].argmax(), (64, 64))
        assert (image.origin, list(image.get_extent())) == ("upper", pytest.approx([0, 8, 0, 6]))
        assert image.get_array()[row, column] == image.get_array().max()
        assert row < 64 / 3 and column > 32
    else:
        assert list(die.collections[0].get_array()) == pytest.approx(steady.sources_k - 273.15)
        named_c = dict(zip(steady.network.stack.node_names, steady.named_k - 273.15, strict=True))
        assert sink.collections[0].get_array()[2] == pytest.approx(named_c["hsink_ne"])


@pytest.mark.parametrize(
    ("flags", "cause"),
    [("--plot a.bmp", ".png"), ("--layer 0", "needs --plot"), ("--plot a.png --layer 4", "0 to 3")],
)
def test_a_plot_that_cannot_be_drawn_is_refused(flags, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(CosimError, match=cause):
        command(["-f", f"{CASES}/die.flp", "-p", f"{CASES}/die.ptrace", *flags.split()])
    assert not any(tmp_path.iterdir())
