"""Whole runs from HotSpot's files: against the originals' outputs, and on untidy and bad input."""

import re
import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from cosim.errors import CosimError
from cosim_adapters.hotspot import traces
from cosim_adapters.hotspot.traces import read_trace
from cosim_replay.hotspot import hotspot

CASES = Path(__file__).with_name("hotspot_cases")
RUNS = {
    line.split()[0]: line.split()[1:]
    for line in (CASES / "runs.txt").read_text().splitlines()
    if not line.startswith("#")
}
DIE = "-c chip.config -f die.flp -p die.ptrace"
OUT = "-o out.ttrace -steady_file out.steady"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    shutil.copytree(CASES, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def run(flags, match=None):
    return hotspot(flags.split(), match)


def run_case(name, more=OUT):
    match, *flags = RUNS[name]
    return run(f"{' '.join(flags)} -c chip.config {more}", match)


def edit(file, pattern, replacement):
    text, count = re.subn(pattern, replacement, Path(file).read_text(), count=1, flags=re.MULTILINE)
    assert count
    Path(file).write_text(text)


def assert_same_file(found, expected, tolerance=0.021):
    number = r"(?<!\S)-?\d+\.\d+"
    texts = found.read_text(), expected.read_text()
    assert re.sub(number, "", texts[0]) == re.sub(number, "", texts[1])
    found_values, expected_values = (np.array(re.findall(number, text), float) for text in texts)
    assert np.abs(found_values - expected_values).max() <= tolerance


@pytest.mark.parametrize("name", RUNS)
def test_a_match_gives_the_originals_files(name):
    run_case(name, f"-o {name}.ttrace -steady_file {name}.steady")
    expected = list(Path("expected").glob(f"{name}.*"))
    assert len(expected) >= 2
    for path in expected:
        assert_same_file(Path(path.name), path)


def test_the_default_equals_the_original_where_no_defect_bites(caplog):
    flags = f"{DIE} -model_type grid -grid_rows 37 -grid_cols 59"
    assert run(flags).steady.named_k == pytest.approx(run(flags, "hotspot7").steady.named_k)
    assert not caplog.messages


UNTIDY = {
    "byte-order mark": lambda text: "\ufeff" + text,
    "CR LF": lambda text: text.replace("\n", "\r\n"),
    "upper case": str.upper,
    "spaces": lambda text: text.replace("\t", "   ").replace("\n", " \n"),
    "no last newline": str.rstrip,
    "empty lines and comments": lambda text: "# title\n\n" + text.replace("\n", "\n\n") + "# end",
    "commas": lambda text: text.replace("\t", ","),
    "semicolons and quotes": lambda text: re.sub(r"([^\s]+)", r'"\1"', text).replace("\t", ";"),
}


@pytest.mark.parametrize("style", UNTIDY)
@pytest.mark.parametrize("name", ["mixed-euler", "channels", "block", "comet-memory"])
def test_untidy_files_give_the_same_result(name, style):
    def result():
        done = run_case(name)
        return np.concatenate([done.steady.named_k, done.final.named_k])

    clean = result()
    for path in CASES.glob("*.*"):
        Path(path.name).write_bytes(UNTIDY[style](path.read_text()).encode())
    assert (result() == clean).all()


@pytest.mark.parametrize(
    ("file", "pattern", "replacement", "message"),
    [
        ("die.flp", r"^C_1\t\S+", "C_1\t0", r"die.flp:3: block C_1: width must be positive"),
        ("die.flp", r"^C_1\t\S+", "C_1\tnan", r"die.flp:3: the width of block C_1 .* 'nan'"),
        ("die.flp", r"^C_1\t\S+", "C_1\t0,003", r"die.flp:3: .* C_1 .* decimal point"),
        ("die.flp", r"^C_1\t.*", "C_1\t1e-3\t1e-3", r"die.flp:3: block C_1 has 3 fields"),
        ("die.flp", r"^C_1", "c_0", r"die.flp:3: block c_0 is already on line 2"),
        ("die.flp", r"\Z", "extra 1e-3 1e-3 0 0", r"die.flp:9: block extra overlaps C_0 by 100 %"),
        ("die.flp", r"\Z", "dot 5e-6 5e-6 1e-4 1e-4", r"die.flp:9: block dot overlaps C_0"),
        ("stack.ptrace", "C_3", "C_33", r"stack.ptrace:1: unknown .* 'C_33'"),
        ("stack.ptrace", r"\tC_6", "", r"stack.ptrace:1: there is no column for block C_6"),
        ("stack.ptrace", "C_3", "C_2", r"stack.ptrace:1: block C_2 has more than one column"),
        ("stack.ptrace", r"\t\S+\n\Z", "\n", r"stack.ptrace:5: .* 11 values .* block C_6"),
        ("stack.ptrace", r"\S+\n\Z", "inf\n", r"stack.ptrace:5: block C_6 must be a finite"),
        ("stack.ptrace", r"^\d\S+", "#DIV/0!", r"stack.ptrace:2: block B_0 must be a finite"),
        ("stack.ptrace", r"\A.*", "My trace", r"stack.ptrace:1: expected the names of the blocks"),
        ("stack.ptrace", r"\S+\n\Z", "1e300\n", r"stack.ptrace:5: block C_6 .* check its unit"),
        ("stack.ptrace", r"\S+\n\Z", "1e5\n", r"thermal runaway"),
        ("stack.ptrace", r"\n[\s\S]*", "\n", r"stack.ptrace:1: there are no rows"),
        ("stack.lcf", "3e-5", "-3e-5", r"stack.lcf:13: the thickness of layer 1 must be positive"),
        ("stack.lcf", "silicon", "silicom", r"stack.lcf:4: .* did you mean 'silicon'"),
        ("stack.lcf", "bond.flp", "gone.flp", r"stack.lcf:14: the floorplan gone.flp"),
        ("stack.lcf", "die.flp", "", r"stack.lcf:21: the file ends before the floorplan"),
        ("stack.lcf", "^2$", "3", r"stack.lcf: .* 2 is missing"),
        ("stack.init", r"^hsp_C_1.*", "", r"stack.init: there is no temperature for hsp_C_1"),
        ("stack.init", r"^pcb_B_1", "pcb_B_9", r"stack.init:2: unknown node 'pcb_B_9'"),
        ("chip.config", "0.4", "0", r"chip.config:4: -r_convec must be positive"),
        ("chip.config", "0.015", "0.01", r"chip \(0.0118 m\) is larger than s_solder"),
        ("some.materials", "solid", "gas", r"some.materials:2: the state of silicon"),
    ],
)
def test_bad_files_are_refused_and_earlier_results_kept(file, pattern, replacement, message):
    Path("out.ttrace").write_text("earlier")
    edit(file, pattern, replacement)
    before = sorted(Path().rglob("*"))
    with pytest.raises(CosimError, match=message):
        run_case("mixed-euler")
    assert sorted(Path().rglob("*")) == before
    assert Path("out.ttrace").read_text() == "earlier"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-model_type grid -grid_rows 100000", "outside the limit of 1 to 1024"),
        ("-model_type grid -grid_rows 1024 -grid_cols 1024 -model_secondary 1", "past the limit"),
        ("-model_type grids", "did you mean 'grid'"),
        ("-model_secondary 1", "needs the grid model"),
        ("-o die.ptrace", "-o and -p name the same file"),
        ("-o nowhere/out", "folder does not exist"),
        ("-k_sink 1e-300 -steady_file out", "cannot be solved accurately"),
        ("-t_chip 1e-300 -o out", "check the units"),
        ("-o", "-o needs a value"),
        ("stray words", "expected an option"),
    ],
)
def test_bad_flags_are_refused(flags, message):
    with pytest.raises(CosimError, match=message):
        run(f"{DIE} {flags}")


@pytest.mark.parametrize(
    ("flags", "note"),
    [
        ("-grid_rows 8", "-grid_rows has no effect in this run"),
        ("-n_metal 8", "-n_metal has no effect"),
        ("-grid_steady_file x", "-grid_steady_file has no effect"),
        ("-ambiant 300", "did you mean -ambient"),
        ("-ambient 45", "kelvin, not Celsius"),
        ("-model_type grid", "oblong cells); --match"),
        ("-leakage_used 1 -o out", "only the steady state"),
    ],
)
def test_one_note_says_what_a_user_would_miss(caplog, flags, note):
    run(f"{DIE} {flags}")
    assert [note in message for message in caplog.messages] == [True]


def test_a_slight_overlap_passes_with_a_note(caplog):
    Path("die.flp").write_text("a 2e-3 2e-5 0 0\nb 2e-3 2e-3 0 1e-5\nc 2e-3 2e-3 1.9e-3 2e-5\n")
    Path("die.ptrace").write_text("a b c\n0.1 1 1\n")
    assert run(DIE).steady.to_ambient_w == pytest.approx(2.1)
    assert ["die.flp:2: block b overlaps a" in text for text in caplog.messages] == [True]


def test_a_smaller_layer_keeps_its_place_in_a_stated_filler(caplog):
    Path("bond.flp").write_text("pad 0.004 0.0074 0.0078 0\n")
    flags = "-c chip.config -p stack.ptrace -model_type grid -grid_layer_file numeric.lcf"
    filled = run(flags).steady
    assert any("filled with underfill" in message for message in caplog.messages)
    assert filled.network.stack.layers[1].blocks[0].left_m == 0.0078
    assert run(f"{flags} -k_gap 0.026").steady.sources_k.max() > filled.sources_k.max() + 5


def test_comets_flags_without_a_match_write_celsius_and_say_what_differs(caplog):
    run(" ".join(RUNS["comet-cores"][1:]) + " -c chip.config -o out.ttrace")
    assert 40 < read_trace(Path("out.ttrace"))[1].mean() < 120
    assert ["--match comet" in message for message in caplog.messages] == [True]


def test_grid_files_hold_every_cell_of_every_layer():
    done = run(
        f"{DIE} -model_type grid -grid_rows 2 -grid_cols 3 "
        "-grid_transient_file t -grid_steady_file s"
    )
    frames = re.split(r"^t = (\S+)\n", Path("t").read_text(), flags=re.MULTILINE)
    assert frames[1::2] == ["0.000000", "0.002000", "0.004000", "0.006000"]
    for text, cells_k in (
        (frames[-1], done.final.cells_k),
        (Path("s").read_text(), done.steady.cells_k),
    ):
        assert text == "".join(
            f"Layer {n}:\n" + "".join(f"{i}\t{value:.2f}\n" for i, value in enumerate(layer.flat))
            for n, layer in enumerate(cells_k)
        )


def test_dumped_options_repeat_the_run():
    first = run(f"{DIE} -k_chip 77 -d all.config").steady.named_k
    assert (run("-c all.config -f die.flp -p die.ptrace").steady.named_k == first).all()


def test_memory_does_not_grow_with_the_trace(monkeypatch):
    monkeypatch.setattr(traces, "_CHUNK_CHARACTERS", 2**13)
    monkeypatch.setattr(traces, "_SPOOLED_VALUES", 2**11)
    header, *rows = Path("die.ptrace").read_text().splitlines(keepends=True)

    def peak_bytes(repeats):
        Path("die.ptrace").write_text(header + "".join(rows) * repeats)
        tracemalloc.start()
        run(f"{DIE} {OUT}")
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return peak

    peak_bytes(1)  # fills the tables that are built once
    assert peak_bytes(4000) < 1.1 * peak_bytes(1000)
    assert len(read_trace(Path("out.ttrace"))[1]) == 4000
