import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cosim.errors import InputError, OutputError
from cosim_adapters.tables import read_table, write_table

CLEAN = "time_s,power_w\n0,1.5\n1,2.25\n"


@pytest.fixture
def saved(tmp_path):
    def save(text):
        path = tmp_path / "table.csv"
        path.write_bytes(text.encode())
        return path

    return save


@pytest.mark.parametrize("columns", [(), ("time_s", "power_w")])
@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").replace(".", ","),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("5\n", "5,\n"),
        "\ufeff" + CLEAN.rstrip(),
        "My board\n\n" + CLEAN + ",\n \n",
        "My board;\n;\n" + CLEAN.replace(",", ";"),
        "# a comment\n#" + CLEAN + "# done\n",
        'Time (s),"Power [W]"\n"0","1,5"\n\n"1", "2,25"\n',
    ],
)
def test_ways_of_saving_give_the_same_numbers(saved, text, columns):
    table = read_table(saved(text), columns=columns)
    assert table.numbers("time_s").tolist() == [0, 1]
    assert table.numbers("power_w").tolist() == [1.5, 2.25]


def test_gzip_and_no_header(tmp_path):
    path = tmp_path / "table.gz"
    path.write_bytes(gzip.compress(b"a title\n1\t.5\n2\t-3e2\n"))
    assert read_table(path, header=False).numbers(1).tolist() == [0.5, -300]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("time_s,power_w\n", ":1: there are no rows"),
        ("title\ntime_s,watts\n0,1\n1,1\n", ":2: no columns named 'power_w' among: time_s, watts"),
        ("time_s,power_w,power_w\n0,1,2\n", ":1: 2 columns named"),
        ("time_s,power_w\n\n0,1\n\n1,2 W\n", ":5: column 'power_w' holds '2 W'"),
        ("time_s,power_w\n0,1\n1,\n", ":3: .* finite number"),
        ("time_s,power_w\n0,inf\n", ":2: .* finite number"),
        ("time_s,power_w\n0,1\n1,2,5\n", ":3: .* decimal commas"),
        ("time_s,power_w\n0,1\n1\n", ":3: the row has 1 cells"),
        ('time_s,power_w\n0,"1\n1,2\n', ":2: a quotation mark"),
        ("time_s\tpower_w\n0\t1,250\n", ":2: .* decimals or thousands"),
        ("time_s;power_w\n0,5;1.250\n", ":2: .* one style"),
    ],
)
def test_faults_are_named_with_their_line(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(text), columns=["time_s", "power_w"]).numbers("power_w")


def test_missing_cells_stay_in_their_rows(saved):
    table = read_table(saved("a,b,note\n1,,x\n2,N/A,y \n3,4,z\n"))
    np.testing.assert_array_equal(table.numbers("b", missing_ok=True), [np.nan, np.nan, 4])
    assert table.texts("note") == ["x", "y", "z"]
    assert table.holds_numbers("b") and not table.holds_numbers("note")


@given(st.lists(st.floats(allow_infinity=False), min_size=1), st.sampled_from(["csv", "tsv.gz"]))
def test_what_is_written_reads_back_exactly(tmp_path_factory, values, ending):
    path = tmp_path_factory.mktemp("table") / f"table.{ending}"
    write_table(path, {"row": np.arange(len(values)), "x, y": np.array(values)}, overwrite=False)
    np.testing.assert_array_equal(read_table(path).numbers("x, y", missing_ok=True), values)


def test_names_stay_text_and_files_are_kept(tmp_path):
    path = tmp_path / "table.csv"
    write_table(path, {"=1+1": np.ones(1)}, overwrite=False)
    with pytest.raises(OutputError):
        write_table(path, {"other": np.ones(1)}, overwrite=False)
    assert path.read_text() == "'=1+1\n1\n"
