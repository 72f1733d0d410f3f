from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from cosim.thermal.layouts import cores_beside_memory, flat_memory
from cosim.thermal.stack import UNDERFILL
from cosim_adapters.hotspot.floorplans import read_floorplan
from cosim_adapters.hotspot.options import Options
from cosim_adapters.hotspot.stacks import read_stack, stack_from, write_stack
from cosim_adapters.hotspot.traces import format_rows, open_trace


@pytest.mark.parametrize(
    "stack", [cores_beside_memory(), replace(flat_memory(), gap_material=UNDERFILL)]
)
def test_a_written_stack_reads_back(tmp_path, stack):
    assert stack_from(Options.from_arguments(write_stack(stack, tmp_path / "my chip"))) == stack


def test_floorplans_are_found_beside_a_layer_file_that_was_moved(tmp_path):
    write_stack(flat_memory(), tmp_path / "there")
    here = (tmp_path / "there").rename(tmp_path / "here")
    assert (
        read_stack(here / "stack.config", layers=here / "stack.lcf", detailed_3D="on")
        == flat_memory()
    )


def test_wires_and_trailing_comments_are_skipped(tmp_path):
    path = tmp_path / "chip.flp"
    path.write_text("a 1e-3 2e-3 0 0 # first\nb 1e-3 2e-3 1e-3 0 4e6 0.25\na b 1\n")
    first, second = read_floorplan(path)
    assert (first.height_m, first.material, second.material.conductivity_w_mk) == (2e-3, None, 4)


def test_a_name_that_layers_share_goes_to_each_in_turn(tmp_path):
    stack = cores_beside_memory()
    (tmp_path / "p").write_text(" ".join(block.name for block in stack.sources))
    with open_trace(tmp_path / "p") as trace:
        assert trace.sources(stack).tolist() == list(range(len(stack.sources)))


@given(
    arrays(int, array_shapes(min_dims=2, max_dims=2), elements=st.integers(0, 9_999_999)),
    st.sampled_from([0, -50.0, 1e6]),
)
def test_rows_are_formatted_as_printf_would(thousandths, offset):
    values = thousandths / 1000 + 0.0003 + offset
    expected = "".join("\t".join(f"{value:.2f}" for value in row) + "\n" for row in values)
    assert format_rows(np.asfortranarray(values)).decode() == expected
