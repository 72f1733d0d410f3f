from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

from cosim.errors import CosimError, InputError, OutputError
from cosim.platforms import named_platform
from cosim.thermal.stack import Block, Material
from cosim_adapters.exchange.ice import read_ice_floorplan
from cosim_adapters.hotspot.floorplans import floorplan_text, read_floorplan
from cosim_adapters.hotspot.stacks import write_stack
from cosim_adapters.hotspot.traces import read_trace
from cosim_adapters.sniper.subcore import UNIT_IDLE_W
from cosim_adapters.tables import read_table
from cosim_adapters.workload_file import read_workload
from cosim_replay import convert, run

NAMES = st.lists(
    st.from_regex(r"[A-Z][a-z]{0,3}_[0-9]", fullmatch=True), min_size=1, max_size=5, unique=True
)
FORMS = {
    "power": ["a.ptrace", "power.trace", "Power.log.gz", "a.csv", "a.tsv", "a.parquet", "pact.csv"],
    "temperature": ["a.ttrace", "temperature.trace", "Thermal.log", "a.csv.gz", "a.parquet"],
}
ICE = """/* two elements,
   one of two rectangles */
core : position 0, 0 ; dimension 1000, 2e3 ; material Copper ; discretization 2, 4 ;
  power values 1.5, 2 ;
cache: // an L
  rectangle (1000, 0, 500, 2000) ; rectangle (0, 2000, 1500, 2000) ;
  power values 4, 8 ;
"""


@pytest.fixture
def file(tmp_path):
    def write(name, text):
        (tmp_path / name).write_text(text, encoding="utf-8", newline="")
        return tmp_path / name

    return write


def converted(source, name, **options):
    convert(source, source.with_name(name), **options)
    return source.with_name(name)


def by_name(path):
    names, values = read_trace(path)
    return dict(zip(names, values.T.tolist(), strict=True))


@pytest.mark.parametrize("quantity", FORMS)
@given(names=NAMES, data=st.data())
def test_a_trace_survives_any_chain_of_formats(quantity, names, data):
    kelvin = st.integers(25_000_000, 45_000_000).map(lambda count: count / 1e5)
    cells = st.floats(0, 1e3) if quantity == "power" else kelvin
    values = data.draw(arrays(float, (data.draw(st.integers(1, 4)), len(names)), elements=cells))
    first = FORMS[quantity][0]
    chain = [first, *data.draw(st.permutations(FORMS[quantity])), first]
    with TemporaryDirectory() as folder:
        paths = [Path(folder, f"{step}_{name}") for step, name in enumerate(chain)]
        np.savetxt(paths[0], values, fmt="%.17g", header=" ".join(names), comments="")
        for source, destination in pairwise(paths):
            convert(source, destination, to="pact" if "pact" in destination.name else None)
        assert by_name(paths[-1]) == dict(zip(names, values.T.tolist(), strict=True))


@given(names=NAMES, data=st.data())
def test_a_floorplan_survives_any_chain_of_formats(names, data):
    blocks, left_nm = [], 0
    for name in names:
        width_nm, height_nm, bottom_nm = data.draw(st.tuples(*[st.integers(10**4, 10**7)] * 3))
        blocks.append(Block(name, left_nm / 1e9, bottom_nm / 1e9, width_nm / 1e9, height_nm / 1e9))
        left_nm += width_nm
    forms = [("flp", "hotspot"), ("flp", "3d-ice"), ("csv", "pact")]
    with TemporaryDirectory() as folder:
        path = Path(folder, "first.flp")
        path.write_text(floorplan_text(blocks))
        for step, (suffix, tool) in enumerate([*data.draw(st.permutations(forms * 2)), forms[0]]):
            path = converted(path, f"{step}.{suffix}", to=tool)
        assert read_floorplan(path) == tuple(blocks)


def test_comets_celsius_and_order_become_hotspots_and_back(data, tmp_path):
    source = data / "mix-live/combined_temperature.trace.gz"
    convert(source, tmp_path / "a.ttrace")
    names, kelvin = read_trace(tmp_path / "a.ttrace")
    assert names == [block.name for block in named_platform("3d-4core").stacks[0].sources]
    assert_allclose(kelvin[:, -4], np.add(by_name(source)["C_0"], 273.15))
    back = converted(tmp_path / "a.ttrace", "b.trace")
    assert list(by_name(back).items()) == list(by_name(source).items())


def test_a_forks_celsius_under_hotspots_suffix_is_recognised(file, caplog):
    assert by_name(converted(file("a.ttrace", "x\n70.5\n"), "b.ttrace")) == {"x": [343.65]}
    assert "taken as °C" in caplog.text


def test_hotsnipers_header_is_put_right_unless_asked(file):
    true = ["L3", *(f"C_0_{unit}" for unit in UNIT_IDLE_W)]
    logged = ["L3", *sorted(true[1:])]
    log = file("PeriodicPower.log", "\t".join(logged) + "\n" + "\t".join(map(str, range(22))))
    assert list(by_name(converted(log, "right.ptrace"))) == true
    raw = converted(log, "raw.ptrace", as_logged=True)
    assert list(by_name(raw)) == logged
    # Written for HotSniper, header and habit agree, so reading it again moves nothing.
    assert by_name(converted(converted(raw, "Power.log"), "again.ptrace")) == by_name(raw)
    assert_allclose(read_table(converted(log, "t.csv", interval_ms=0.25)).numbers("time_s"), 5e-4)


def test_columns_follow_a_layer_file_with_its_repeated_filler(file, tmp_path):
    platform = named_platform("2.5d")
    write_stack(platform.stacks[0], tmp_path)
    source = file("a.ptrace", " ".join(platform.blocks) + "\n" + "1 " * len(platform.blocks))
    ordered = converted(source, "b.ptrace", order=tmp_path / "stack.lcf")
    names, power_w = read_trace(ordered)
    assert names == [block.name for block in platform.stacks[0].sources]
    assert power_w.sum() == len(platform.blocks) < len(names)
    again = converted(converted(converted(ordered, "c.csv"), "d.parquet"), "e.ptrace")
    assert again.read_text() == ordered.read_text()
    with pytest.raises(InputError, match="no column for its block C_0"):
        converted(file("f.ptrace", "x\n1"), "g.ptrace", order=tmp_path / "stack.lcf")


@pytest.mark.parametrize(
    "text",
    [
        "time_s,a,b\n0.001,1.5,2\n0.002,3,4\n",
        "Power of run 7\r\n\r\nTime (ms);a [W];b [W]\r\n1;1,5;2\r\n;;\r\n2;3;4",
        "time_s,a（W）,b (W),Remarks\n0.001,1.5,2,checked\n0.002,3,4,\n",
        "\ufeff,time_us,a (mW),b (mW)\n0,1000,1500,2000\n1,2000,3000,4000\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(file, text):
    clean = converted(converted(file("a.csv", text), "b.parquet", quantity="power"), "c.csv")
    assert clean.read_text() == "time_s,a (W),b (W)\n0.001,1.5,2\n0.002,3,4\n"


def test_a_table_in_kelvin_or_from_another_program(file, tmp_path):
    assert by_name(converted(file("a.csv", "x (K)\n350\n"), "a.trace")) == {"x": [76.85]}
    pq.write_table(pa.table({"x": [1, 2], "y": [0.5, 0.25]}), tmp_path / "b.parquet")
    assert by_name(converted(tmp_path / "b.parquet", "b.ptrace")) == {"x": [1, 2], "y": [0.5, 0.25]}


def test_a_runs_epochs_become_a_trace(data, tmp_path):
    result = run(data / "gemm-2.0GHz-l2-1024k", out=tmp_path / "run", start="ambient")
    _, kelvin = read_trace(converted(tmp_path / "run/epochs.parquet", "heat.ttrace"))
    assert kelvin.shape == (result.summary.epochs, 132)
    assert kelvin.max() == pytest.approx(result.summary.peak_c + 273.15, abs=1e-3)


def test_names_that_look_like_formulas_stay_text(file):
    table = converted(file("a.ptrace", "=cmd @x\n1 2\n"), "a.csv")
    assert table.read_text().startswith("'=cmd (W),'@x (W)")
    assert by_name(converted(table, "b.ptrace")) == {"=cmd": [1], "@x": [2]}
    plan = converted(file("a.flp", "=cmd 1 1 0 0\n"), "plan.csv")
    assert "\n'=cmd," in plan.read_text()
    assert read_floorplan(converted(plan, "b.flp"))[0].name == "=cmd"


def test_3d_ice_keeps_everything_of_its_own(file):
    source = file("a.flp", ICE)
    core, cache = read_ice_floorplan(source)
    assert core.rectangles == (Block("core", 0, 0, 1e-3, 2e-3),)
    assert (core.label, core.cells, core.power_w) == ("Copper", (2, 4), (1.5, 2))
    assert read_ice_floorplan(converted(source, "b.flp", to="3d-ice")) == [core, cache]


def test_3d_ices_rectangles_become_blocks_that_share_the_power(file):
    source = file("a.flp", ICE)
    plan, trace = converted(source, "b.flp"), converted(source, "b.ptrace")
    assert [block.name for block in read_floorplan(plan)] == ["core", "cache_1", "cache_2"]
    assert by_name(trace) == {"core": [1.5, 2], "cache_1": [1, 2], "cache_2": [3, 6]}
    again = converted(plan, "c.flp", to="3d-ice", power=trace)
    assert by_name(converted(again, "c.ptrace")) == by_name(trace)
    assert read_table(converted(source, "d.csv")).texts("Label") == ["Copper", "Si", "Si"]


def test_what_a_target_cannot_hold_is_noted(file, caplog):
    blocks = [Block("Core0-TP", 0, 0, 1, 1, Material(8, 2e6)), Block("power", 1, 0, 1, 1)]
    first, second = read_ice_floorplan(
        converted(file("a.flp", floorplan_text(blocks)), "b.flp", to="3d-ice")
    )
    assert (first.name, first.label, second.name) == ("Core0_TP", "Material1", "b_power")
    assert "Material1 with conductivity 8 W/(m K)" in caplog.text
    assert "Core0-TP to Core0_TP" in caplog.text


def test_pacts_length_runs_along_x(file):
    text = "Label,X,Y,Length (m),Width (m),UnitName\nSi,1e-3,2e-3,3e-3,4e-3,A\n"
    assert read_floorplan(converted(file("a.csv", text), "a.flp")) == (
        Block("A", 1e-3, 2e-3, 3e-3, 4e-3),
    )


@pytest.mark.parametrize(
    ("name", "text", "columns"),
    [
        ("ipc.txt", "10000 1.500 0.250\n20000 2.000 0.000\n", ["ipc[0]", "ipc[1]"]),
        ("misses", "10000 1.500 0.250\n20000 2.000 0.000\n", ["per_ns[0]", "per_ns[1]"]),
        (
            "out.log",
            "[SNIPER] Start\n[IPC] 10000 1.5 0.25\nhello\n[IPC] 20000 2 0\n",
            ["ipc[0]", "ipc[1]"],
        ),
        (
            "out.log",
            "[STAT:L2.loads] 10000 1.5 0.25\n[STAT:L2.loads] 20000 2 0\n",
            ["L2.loads[0]", "L2.loads[1]"],
        ),
    ],
)
def test_stattrace_and_ipctrace_become_tables(file, name, text, columns):
    table = converted(file(name, text), "a.csv").read_text().splitlines()
    assert table == [",".join(["time_s", *columns]), "0.00001,1.5,0.25", "0.00002,2,0"]


@pytest.mark.parametrize(
    ("name", "column", "total"),
    [
        ("sim.stats.sqlite3", "performance_model.instruction_count[1]", 5898339),
        ("sim.out", "Instructions[1]", 5898339),
        ("stdout.log", "dram.bank_write_access_counter_lowpower[0]", None),
        ("PeriodicFrequency.log", "Core2", None),
        ("PeriodicCPIStack.log", "base[2]", None),
        ("energystats-temp.txt", "Core[0]/Area", None),
    ],
)
def test_snipers_reports_become_tables(data, tmp_path, name, column, total):
    convert(data / f"mix-live/{name}.gz", tmp_path / "a.csv")
    values = read_table(tmp_path / "a.csv").numbers(column)
    assert values.sum() == total if total else values.max() > 0.2


def test_a_result_folder_becomes_a_workload_that_runs_alike(data, tmp_path):
    assert convert(data / "mix-live", tmp_path / "mix.parquet") == "a workload of 4 tasks"
    assert len(read_workload(tmp_path / "mix.parquet").tasks) == 4
    settings = {"manager": "fixed:ghz=2", "start": "ambient", "epoch_ms": 0.25}
    first, second = (
        run(path, **settings).summary for path in (data / "mix-live", tmp_path / "mix.parquet")
    )
    assert second.makespan_s == pytest.approx(first.makespan_s, rel=1e-3)


@pytest.mark.parametrize(
    ("name", "text", "destination", "cause"),
    [
        ("a.ptrace", "x y\n1 2\n3\n", "b.csv", r"a.ptrace:3: .*1 values for 2"),
        ("a.ptrace", "1 2\n3 4\n", "b.csv", "header"),
        ("a.ptrace", "", "b.csv", "empty"),
        ("a.ptrace", "x\n1\n", "b.ttrace", "holds power"),
        ("a.ptrace", "x\n1\n", "b.xlsx", "cannot tell a format"),
        ("a.ptrace", "x\n1\n", "b.flp", "no floorplan"),
        ("a.csv", "x,y\n1,oops\n2,3\n", "b.ptrace", r"a.csv:2: .*oops"),
        ("a.csv", "x (W),y (K)\n1,2\n", "b.trace", "either power or temperature"),
        ("a.csv", "core 0,y\n1,2\n", "b.ptrace", "block named 'core 0'"),
        ("a.parquet", "text", "b.csv", "not Parquet"),
        ("a.flp", "x 1 1 0 0\n", "b.flp", "--to 3d-ice"),
        ("a.flp", "x 1 1 0 0\n", "b.ptrace", "floorplan converts to"),
        ("a.flp", ICE.replace("2e3 ;", "2e3"), "b.flp", r"a.flp:3: expected ';'"),
        ("a.flp", ICE[:-8], "b.flp", r"a.flp:7: the file ends"),
        ("a.flp", ICE + ICE, "b.flp", "two blocks named core"),
        ("a.csv", "UnitName,Power\nbandwidth,1\nTotal,1\n", "b.ptrace", "a.csv:3: 'Total' looks"),
        ("a.csv", "x,y\n#DIV/0!,1\n2,3\n", "b.ptrace", "a.csv:2: .*#DIV/0!"),
        ("a.dat", "x\n1\n", "b.csv", "--from"),
    ],
)
def test_bad_input_is_refused_and_leaves_nothing(file, tmp_path, name, text, destination, cause):
    with pytest.raises(CosimError, match=cause):
        converted(file(name, text), destination)
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize("name", ["b.csv", "b.parquet", "b.trace.gz"])
def test_nothing_is_replaced_unless_asked(file, name):
    source, earlier = file("a.ptrace", "x\n1\n"), file(name, "earlier")
    with pytest.raises(OutputError, match="--overwrite"):
        convert(source, earlier)
    assert earlier.read_text() == "earlier"
    convert(source, earlier, overwrite=True)
    assert by_name(converted(earlier, "c.ptrace")) == {"x": [1]}
    with pytest.raises(OutputError, match="source itself"):
        convert(source, source, overwrite=True)


def test_real_files_of_other_tools_survive_a_round_trip(shared, tmp_path):
    public = shared / "formats/public"
    for number, source in enumerate(public.glob("comet-spec-temperatures/*")):
        convert(source, tmp_path / f"{number}.ttrace")
        assert by_name(converted(tmp_path / f"{number}.ttrace", f"{number}.trace")) == by_name(
            source
        )
    convert(public / "pact/Inteli7_flp.csv", tmp_path / "i7.flp", to="3d-ice")
    tables = [
        read_table(path)
        for path in (converted(tmp_path / "i7.flp", "i7.csv"), public / "pact/Inteli7_flp.csv")
    ]
    for column in ("X", "Y", "Length (m)", "Width (m)"):
        assert_array_equal(*(table.numbers(column) for table in tables))
    for source in public.glob("3d-ice/*.flp"):
        convert(source, tmp_path / source.name, to="3d-ice")
        assert read_ice_floorplan(tmp_path / source.name) == read_ice_floorplan(source)


def test_pacts_steps_go_by_their_numbers(file):
    source = file("a.csv", "Power10,Power2,UnitName,Power\n3,2,x,1\n")
    assert by_name(converted(source, "a.ptrace")) == {"x": [1, 2, 3]}
