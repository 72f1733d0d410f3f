import re
import shutil
from dataclasses import replace

import pytest

from cosim.errors import CosimError, InputError, OutputError
from cosim.platforms import named_platform
from cosim_adapters.hotspot.nodes import read_nodes
from cosim_adapters.hotspot.stacks import read_stack
from cosim_adapters.hotspot.traces import read_trace
from cosim_adapters.sniper.config import read_config
from cosim_replay import floorplan, run
from cosim_replay.platforms import load_design, load_platform

CORE = "ALU 0.0005 0.001 0 0\nL1 0.0005 0.001 0.0005 0\n"


@pytest.fixture
def described(tmp_path):
    def write(text, name="chip.toml"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    write(CORE, "core.flp")
    return write


@pytest.mark.parametrize(
    "text",
    [
        'cores = "4x4"\nlayers = 2\n',
        "version = 1\rcores = 16\rbanks = [4, 4, 2]",
        '\ufeff# my chip\r\nCores = "4 X 4"\r\n\r\nKIND = "3D"\r\nbanks = "32"\r\nlayers = 2.0\r\n',
        'cores = "4×4"\nlayers = 2\nbank-mm = 1.707\n',
    ],
)
def test_spellings_give_one_chip(described, text):
    expected = floorplan(cores=(4, 4), layers=2, name="chip")
    assert load_platform(described(text)) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cores = 4\nlayres = 2", r"chip.toml:2: unknown key 'layres'; did you mean 'layers'"),
        ("\nambient = 30", r"chip.toml:2: .* did you mean 'ambient_c'"),
        ("layers = 2\ncores = 4x4", r"chip.toml:2: .*goes in quotes"),
        ('layers = 2\ncores = "many"', r"chip.toml:2: bad value 'many' for cores"),
        ("layers = 2\nsink_mm = 10", r"chip.toml:2: sink_mm is 10, less than the spreader"),
        ("layers = 2\nLayers = 3", r"given twice"),
        ("layers = true", r"chip.toml:1: bad value"),
        ("[cores]\ncount = 4", r"chip.toml:1: .*no tables"),
        ("version = 2", r"chip.toml:1: version 2 is unknown"),
        ('subcore = "gone.flp"', r"gone.flp: cannot read it"),
        ("", "empty"),
    ],
)
def test_a_bad_description_names_its_line(described, text, message):
    with pytest.raises(InputError, match=message):
        load_platform(described(text))


def test_changes_follow_any_platform(described):
    path = described("cores = 16", "a+b, c.toml")
    changed = load_platform(f"{path}:layers=2,ambient_c=30")
    assert (changed.cores.count, changed.memory.banks) == (16, 32)
    assert changed.name == "a+b, c:layers=2,ambient_c=30"
    assert (
        load_platform(named_platform("3d-16core"), layers=2, ambient_c=30).stacks == changed.stacks
    )
    mlm = load_platform("mlm-4core:convection_k_w=0.5")
    assert (mlm.stacks[0].package.convection_k_w, mlm.uncore.cache_ways) == (0.5, 16)
    with pytest.raises(CosimError, match="layers cannot be changed on mlm-4core"):
        load_platform("mlm-4core:layers=2")


def test_a_warmer_room_gives_a_warmer_run(described, hot):
    path = described('layers = 1\nsubcore = "core.flp"\ngrid = 4')
    cool, warm = (
        run(hot, "fixed:ghz=1", platform=f"{path}:ambient_c={c}", start="ambient", duration_s=0.002)
        for c in (20, 30)
    )
    assert 10 < warm.summary.peak_c - cool.summary.peak_c < 11  # leakage adds a little
    assert "temperature_c.C_3_ALU" in cool.epochs


@pytest.mark.parametrize("kind", ["3d", "2.5d", "off-chip", "2d"])
def test_the_files_hold_the_platform_wherever_they_are_moved(described, tmp_path, kind):
    path = described(f'kind = "{kind}"\nsubcore = "core.flp"\nbanks = "2x3"\nambient_c = 30')
    platform = floorplan(path, out=tmp_path / "first")
    moved = shutil.move(tmp_path / "first", tmp_path / "moved")
    (tmp_path / "core.flp").unlink()
    assert load_platform(moved) == platform

    names = ["stack"] if len(platform.stacks) == 1 else ["cores", "mem"]
    for name, stack in zip(names, platform.stacks, strict=True):
        files = moved / "hotspot" / name
        config, layers = files.with_suffix(".config"), files.with_suffix(".lcf")
        assert read_stack(config, layers=layers, detailed_3D="on") == stack
        assert read_trace(files.with_suffix(".ptrace"))[0] == [b.name for b in stack.sources]

    (stock,) = re.findall(r"#include (\w+)", (moved / "comet" / "chip.cfg").read_text())
    (moved / "comet" / f"{stock}.cfg").write_text("[memory]\nnum_banks = 128\n")
    comet = read_config(moved / "comet" / "chip.cfg")
    assert comet.count("memory/num_banks") == platform.memory.banks
    assert (comet.count("memory/banks_in_x"), comet.count("memory/banks_in_y")) == (2, 3)
    assert not comet.flag("core_power/tp")
    config, layers, init = (
        moved / comet.text(f"hotspot/{key}_mem").replace("config/", "comet/")
        for key in ("hotspot_config_file", "layer_file", "init_file_external")
    )
    if kind == "2.5d":  # CoMeT's power trace names three fillers in every layer
        assert layers.with_name("stack_4.flp").read_text().count("\nX") == 3
    else:
        assert read_stack(config, layers=layers, detailed_3D="on") == platform.stacks[-1]
        assert set(read_nodes(init, platform.stacks[-1])) == {303.15}


def test_a_written_description_reads_back(tmp_path):
    keys = {"name": 'a "chip" 😀', "cores": "2x2x2", "core_mm": "2x1.5", "spreader_bond": True}
    floorplan(out=tmp_path / "a.toml", **keys)
    assert load_design(tmp_path / "a.toml") == load_design(**keys)
    assert load_design("3d-4core", cores=16) == replace(
        load_design(cores=16), name="3d-4core-changed"
    )


def test_only_its_own_files_are_overwritten(tmp_path):
    floorplan(out=tmp_path, layers=1)
    with pytest.raises(OutputError, match="already exists"):
        floorplan(out=tmp_path, layers=2)
    floorplan(out=tmp_path, layers=2, overwrite=True)
    assert load_platform(tmp_path).memory.banks == 32
    (tmp_path / "hotspot" / "mine.ptrace").write_text("B_0\n1\n")
    with pytest.raises(OutputError, match=r"mine\.ptrace"):
        floorplan(out=tmp_path, overwrite=True)
