"""What a writer of ours writes, its reader gives back."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose

from cosim.design import Design
from cosim.thermal.layouts import core_die
from cosim_adapters.chip_file import read_design, write_design
from cosim_adapters.hotspot.nodes import nodes_text, read_nodes
from cosim_adapters.sniper.config import config_text, read_config
from cosim_adapters.tables import csv_text, from_text, read_table
from cosim_replay.specs import Spec, parse_specs
from cosim_replay.sweeps.study import manager_text

WORDS = st.from_regex(r"[a-z][a-z_]{0,5}", fullmatch=True)
NUMBERS = st.floats(-1e20, 1e20).map(repr)
PAIRS = st.tuples(st.integers(1, 3), st.integers(1, 3))
STACK = core_die()


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("files") / "file"


@given(
    st.builds(
        Design,
        name=st.text(min_size=1),
        kind=st.sampled_from(["3d", "2.5d", "off-chip", "2d"]),
        cores=PAIRS,
        banks=PAIRS,
        core_mm=st.tuples(st.floats(1, 4), st.floats(1, 4)),
        ambient_c=st.floats(0, 60),
    )
)
def test_a_chips_description(path, design):
    write_design(design, path, overwrite=True)
    assert read_design(path) == design


@given(arrays(float, len(STACK.node_names), elements=st.floats(200, 900)))
def test_node_temperatures(path, temperature_k):
    path.write_text(nodes_text(STACK, temperature_k, 4))
    assert_allclose(read_nodes(path, STACK), temperature_k, rtol=0, atol=5.001e-5)


@given(st.dictionaries(st.tuples(WORDS, WORDS), NUMBERS | st.text("a #,=/[").map(str.strip)))
def test_snipers_configuration(path, settings):
    path.write_text("".join(f'[{top}]\n{key} = "{x}"\n' for (top, key), x in settings.items()))
    path.write_text(config_text(read_config(path)))
    config = read_config(path)
    assert {key: config.text("/".join(key)) for key in settings} == settings


@given(st.lists(st.from_regex(r'[=+@a-c-][a-c ,"=]{0,4}[a-c]', fullmatch=True), min_size=1))
def test_text_in_a_table(path, names):
    path.write_text(csv_text([("name", "x"), *((name, 1) for name in names)]))
    assert list(map(from_text, read_table(path, columns=["name"]).texts("name"))) == names


@given(st.lists(st.builds(Spec, WORDS, st.dictionaries(WORDS, NUMBERS | WORDS)), min_size=1))
def test_managers_with_their_parameters(specs):
    assert parse_specs(manager_text(specs)) == specs
