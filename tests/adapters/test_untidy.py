"""Files as people and spreadsheets save them give the right values, or a message."""

import pytest
from numpy.testing import assert_allclose

from cosim.errors import InputError
from cosim_adapters.exchange.ice import read_ice_floorplan
from cosim_adapters.hotspot.stacks import read_stack
from cosim_adapters.hotspot.traces import read_trace
from cosim_replay import bpi, convert


@pytest.fixture
def saved(tmp_path):
    def write(name, text):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


@pytest.mark.parametrize("title", ["Power\n\n", "Run of 2 May\nBy: me, today\n,,\n", "sep=,\n"])
def test_a_title_above_a_trace_is_skipped(saved, title):
    names, rows = read_trace(saved("a.ptrace", f"{title}a,b\n1.5,2\n3,4\n"))
    assert (names, rows.tolist()) == (["a", "b"], [[1.5, 2], [3, 4]])


def test_a_row_of_units_is_not_taken_for_the_names(saved):
    with pytest.raises(InputError, match=r"a\.ptrace:2: block a must be a finite number"):
        read_trace(saved("a.ptrace", "a b\nW W\n1 2\n"))


@pytest.mark.parametrize("cell", ["nan", "n/a", "#DIV/0!", "ca.1"])
def test_a_spoilt_first_row_is_not_skipped_as_a_title(saved, cell):
    with pytest.raises(InputError, match="eval_cores:1: column 1"):
        bpi.read_log(saved("eval_cores", f"{cell}\t2\t3\t4\n" + "1\t2\t3\t4\n" * 3))


def test_a_comment_ends_at_any_line_end(saved):
    (element,) = read_ice_floorplan(saved("a.flp", "a : // one\rposition 0, 0; dimension 1, 2;\r"))
    assert element.rectangles[0].height_m == 2e-6


def test_a_channel_map_may_be_written_as_decimals(saved):
    saved("a.flp", "a 0.003 0.003 0 0")
    saved("map.csv", "0.0,-1.0,0.0\n2.000e+00,1.0,3.0\n0,0,0\n")
    records = (f"{n}\nY\nY\n1e6\n0.01\n1e-4\n{x}\n" for n, x in enumerate(["a.flp", "map.csv"]))
    flags = {"model_type": "grid", "detailed_3D": "on", "use_microchannels": 1}
    stack = read_stack(layers=saved("a.lcf", "".join(records)), grid_rows=3, grid_cols=3, **flags)
    assert stack.layers[1].channels.cells == ("000", "213", "000")


@pytest.mark.parametrize(
    ("column", "first", "second"),
    [
        ("time/ms", "0", "1500"),
        ("Time (µs)", "0", "1.5e6"),
        ("items", "0", "1.5"),
        ("date", "2026-01-01 23:59:59.100", "2026-01-02 00:00:00.600"),
        ("date", "2026-03-29T01:59:59+01:00", "2026-03-29T03:00:00.5+02:00"),
    ],
)
def test_a_logs_columns_bring_their_units(saved, column, first, second):
    path = saved("log.csv", f"{column},power_mW,a\n{first},2000,45\n{second},3000,46\n")
    log = bpi.read_log(path, time_column=column, power_column="power_mw")
    assert_allclose([log.time_s, log.total_w], [[0, 1.5], [2, 3]])


def test_a_power_trace_takes_its_unit_too(saved):
    power = saved("a.ptrace", "a b\n1000 2000\n")
    log = bpi.read_log(saved("a.ttrace", "a b\n320 330\n"), power=power, step_s=1, power_unit="mw")
    assert_allclose([*log.total_w, *log.true_w[0]], [3, 1, 2])


def test_a_frequency_log_that_is_cut_to_its_header_is_refused(hotsniper):
    folder, _ = hotsniper()
    folder.set_rows("PeriodicFrequency.log", [])
    with pytest.raises(InputError, match=r"PeriodicFrequency\.log: it is truncated"):
        folder.read()


def test_a_floorplans_comment_does_not_make_it_pacts(saved):
    path = saved("a.flp", "# <unit-name> <width> <height> <x> <y>\na 1e-3 2e-3 0 0\n")
    convert(path, path.with_name("ice.flp"), to="3d-ice")
    assert read_ice_floorplan(path.with_name("ice.flp"))[0].rectangles[0].height_m == 2e-3


def test_a_recordings_columns_go_by_their_names(mix, live):
    def mirrored(text):
        return "".join("\t".join(line.split()[::-1]) + "\n" for line in text.splitlines())

    for name in ("PeriodicFrequency.log", "combined_temperature.trace", "combined_power.trace"):
        mix.edit(name, mirrored)
    read = mix.read()
    assert_allclose(read.decisions.frequency_ghz, live.decisions.frequency_ghz)
    assert_allclose(read.temperature_c, live.temperature_c)
    assert_allclose(read.core_dynamic_w, live.core_dynamic_w)
