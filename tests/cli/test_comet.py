"""`cosim comet install`, and the stand-in for HotSpot that it writes."""

import os
import subprocess
import sys

import numpy as np
import pytest

from cosim.platforms import named_platform
from cosim_adapters.hotspot.stacks import write_stack
from cosim_adapters.live.install import BRIDGE, HOTSPOT, install

SNIPERS_ENVIRONMENT = os.environ | {"PYTHONHOME": "/nowhere", "PYTHONPATH": "/nowhere"}


def make_tree(root, script="memTherm_core.py"):
    (root / "scripts").mkdir(parents=True)
    (root / "run-sniper").write_text("launcher")
    (root / "scripts" / script).write_text("thermal script")
    return root


def contents(root):
    return {p.relative_to(root): p.read_bytes() for p in root.rglob("*") if p.is_file()}


def test_install_adds_two_files_and_changes_none(cosim, tmp_path):
    before = contents(make_tree(tmp_path))
    first = cosim("comet", "install", tmp_path)
    after = contents(tmp_path)
    assert set(after) - set(before) == {BRIDGE, HOTSPOT}
    assert before.items() <= after.items()
    assert "-s cosim_bridge:MANAGER" in first.stdout
    assert "-g hotspot/tool_path=cosim_hotspot/\n" in first.stdout
    assert cosim("comet", "install", tmp_path).returncode == 0


def test_install_replaces_other_files_only_if_asked(cosim, tmp_path):
    (make_tree(tmp_path) / HOTSPOT).parent.mkdir()
    (tmp_path / HOTSPOT).write_text("my own")
    before = contents(tmp_path)
    refused = cosim("comet", "install", tmp_path)
    assert refused.returncode == 1 and "--overwrite" in refused.stderr
    assert contents(tmp_path) == before
    assert cosim("comet", "install", tmp_path, "--overwrite").returncode == 0
    assert (tmp_path / HOTSPOT).read_text().startswith("#!/bin/sh")


@pytest.mark.parametrize(("script", "words"), [(None, "run-sniper"), ("x.py", "no thermal model")])
def test_install_refuses_other_folders(cosim, tmp_path, script, words):
    before = contents(make_tree(tmp_path, script) if script else tmp_path)
    refused = cosim("comet", "install", tmp_path)
    assert refused.returncode == 1 and words in refused.stderr and "Traceback" not in refused.stderr
    assert contents(tmp_path) == before


def test_the_path_of_python_stays_text(tmp_path, monkeypatch):
    odd = tmp_path / 'it\'s "ä" $(touch hit) \\n'
    odd.write_text('#!/bin/sh\necho "$@"\n')
    odd.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(odd))
    root = make_tree(tmp_path / "tree")
    install(root)
    echoed = subprocess.check_output([root / HOTSPOT, "-p", "x"], cwd=tmp_path, text=True)
    assert echoed.endswith("hotspot comet -p x\n") and not (tmp_path / "hit").exists()
    assert repr(os.fsencode(odd)) in (root / BRIDGE).read_text(encoding="ascii")


def test_comets_stand_in_is_cosim_hotspot_matched(cosim, tmp_path):
    install(make_tree(tmp_path))
    stack = named_platform("3d-4core").stacks[0]
    names = [block.name for block in stack.sources]
    (tmp_path / "power").write_text("\t".join(names) + "\n" + "0.3\t" * len(names) + "\n")
    flags = [*write_stack(stack, tmp_path), "-p", "power", "-sampling_intvl", "0.001", "-o"]
    subprocess.run(
        [tmp_path / HOTSPOT, *flags, "ours"], cwd=tmp_path, env=SNIPERS_ENVIRONMENT, check=True
    )
    cosim("hotspot", "--match", "comet", *flags, "matched", cwd=tmp_path)
    assert (tmp_path / "ours").read_text() == (tmp_path / "matched").read_text()


def test_hotsnipers_stand_in_writes_celsius_and_prints_its_state(tmp_path):
    install(make_tree(tmp_path, "periodic-power.py"))
    (tmp_path / "chip.flp").write_text("C_0\t0.002\t0.002\t0\t0\nC_1\t0.002\t0.002\t0.002\t0\n")

    def heat(rows, *flags):
        (tmp_path / "power").write_text("C_0\tC_1\n" + "9\t1\n" * rows)
        command = [tmp_path / HOTSPOT, "-f", "chip.flp", "-sampling_intvl", "0.001", *flags]
        state = subprocess.check_output([*command, "-p", "power", "-o", "heat"], cwd=tmp_path)
        (tmp_path / "state").write_bytes(state)
        return np.loadtxt(tmp_path / "heat", skiprows=1, ndmin=2)

    at_once_c = heat(2, "-init_temp", "318.15")
    chained_c = np.vstack([heat(1, "-init_temp", "318.15"), heat(1, "-init_file", "state")])
    assert 45 < at_once_c[0, 0] < at_once_c[1, 0] < 100
    np.testing.assert_allclose(chained_c, at_once_c, atol=0.021)


def test_comets_stand_in_passes_a_reference_chain(shared, tmp_path):
    install(make_tree(tmp_path))
    check = [sys.executable, shared / "thermal/check_reference.py", "--command", tmp_path / HOTSPOT]
    subprocess.run([*check, shared / "thermal/reference/comet-3d-chain-no-bm"], check=True)
