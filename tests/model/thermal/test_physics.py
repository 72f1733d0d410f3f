"""Without a match, the model must obey physics."""

from dataclasses import replace
from math import cosh, sinh, sqrt

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cosim.errors import AccuracyError, InputError, SettingError, ThermalRunawayError
from cosim.thermal.block_leakage import leakage_by_area
from cosim.thermal.convection import Cooler, natural_k_w
from cosim.thermal.layouts import cores_beside_memory, cores_on_memory
from cosim.thermal.network import build_network
from cosim.thermal.stack import (
    INTERFACE,
    WATER,
    Block,
    Grid,
    Layer,
    Material,
    Package,
    Plate,
    Stack,
)
from cosim.thermal.steady import steady_state
from cosim.thermal.transient import transient

grids = st.none() | st.builds(
    Grid, st.integers(1, 12), st.integers(1, 12), st.sampled_from(["avg", "center", "max"])
)
SIDE_M = 0.01
WHOLE = (Block("all", 0, 0, SIDE_M, SIDE_M),)
FLUSH = Package(Plate(SIDE_M, 1e-3), Plate(SIDE_M, 5e-3), convection_k_w=0.4, convection_j_k=3.0)


def powers(stack, rows=()):
    return np.random.default_rng(1).uniform(0, 4, (*rows, len(stack.sources)))


def steady(stack, power_w=None, **more):
    return steady_state(build_network(stack), powers(stack) if power_w is None else power_w, **more)


@given(seed=st.integers(0, 99), grid=grids)
def test_heat_in_equals_heat_out(irregular, seed, grid):
    stack = irregular(seed, grid)
    assert steady(stack).to_ambient_w == pytest.approx(powers(stack).sum(), rel=1e-7)


@pytest.mark.parametrize("layout", [cores_on_memory, cores_beside_memory])
def test_heat_in_equals_heat_out_of_the_stock_stacks(layout):
    assert steady(layout()).to_ambient_w == pytest.approx(powers(layout()).sum(), rel=1e-7)


@given(seed=st.integers(0, 99), rows=st.integers(1, 9), cols=st.integers(1, 9))
def test_blocks_warm_each_other_alike_and_their_heat_adds_up(irregular, seed, rows, cols):
    stack = irregular(seed, Grid(rows, cols, "avg"))
    network, power_w = build_network(stack), powers(stack)
    fields_k = np.array([steady_state(network, each_w).rise_k for each_w in np.eye(len(power_w))])
    mutual_k_w = fields_k @ network.heating.dense()
    assert mutual_k_w == pytest.approx(mutual_k_w.T, rel=1e-6)
    assert (fields_k > 0).all()
    assert steady_state(network, power_w).rise_k == pytest.approx(power_w @ fields_k, rel=1e-6)


@given(seed=st.integers(0, 99), step_s=st.sampled_from([1e-5, 1e-3, 1.0]))
def test_held_power_warms_steadily_and_never_past_the_steady_state(irregular, seed, step_s):
    network = build_network(stack := irregular(seed, Grid(3, 4)))
    trace_k, _ = transient(network, np.tile(powers(stack), (12, 1)), step_s)
    assert (np.diff(trace_k, axis=0, prepend=stack.ambient_k) > -1e-3).all()
    assert stack.ambient_k < trace_k[-1].min()
    assert (trace_k < steady(stack).sources_k + 1e-3).all()


def test_an_insulated_package_stores_all_the_heat(irregular):
    stack = replace(irregular(secondary=False), package=Package(convection_k_w=1e6))
    network, power_w = build_network(stack), powers(stack, [20])
    _, final = transient(network, power_w, 0.01)
    stored_j = network.circuit.capacity_j_k @ final.rise_k
    assert stored_j == pytest.approx(0.01 * power_w.sum(), rel=1e-4)


@pytest.mark.parametrize("grid", [None, Grid(1, 1), Grid(50, 50), Grid(7, 200)])
def test_a_stack_without_overhang_is_resistors_in_series(grid):
    layers = Layer(WHOLE, 2e-4, dissipates=True), Layer(WHOLE, 3e-5, INTERFACE)
    series_k_w = (2e-4 / 100 + 3e-5 / 4 + 6e-3 / 400) / SIDE_M**2 + 0.4
    found = steady(Stack(layers, FLUSH, grid=grid), [30.0])
    assert found.sources_k == pytest.approx(318.15 + 30 * series_k_w, abs=1e-4)


def test_a_die_on_an_insulator_heats_like_one_resistor_and_capacitor():
    layers = Layer(WHOLE, 1e-4, dissipates=True), Layer(WHOLE, 1e-4, Material(0.1, 1e-3))
    package = replace(FLUSH, convection_j_k=1e9)
    stack = Stack(layers, package, grid=Grid(3, 5), capacity_factor=1.0)
    resistance_k_w, capacity_j_k = (1e-6 + 1e-3 + 2.5e-6) / SIDE_M**2, 1.75e6 * 1e-4 * SIDE_M**2
    found_k, _ = transient(build_network(stack), np.ones((50, 1)), 0.01)
    time_s = 0.01 * np.arange(1, 51)
    rise_k = resistance_k_w * -np.expm1(-time_s / (resistance_k_w * capacity_j_k))
    assert found_k[:, 0] - 318.15 == pytest.approx(rise_k, abs=0.01)


@pytest.mark.parametrize("rows", [1, 7, 150])
def test_heat_spreads_along_a_die_as_in_a_fin_whatever_the_cells_shape(rows):
    half_m, sheet_w_k, film_w_m2k = SIDE_M / 2, 100 * 1e-4, 1 / (1e-6 + 1e-3)
    halves = Block("on", 0, 0, half_m, SIDE_M), Block("off", half_m, 0, half_m, SIDE_M)
    layers = (
        Layer(halves, 1e-4, dissipates=True),
        Layer(WHOLE, 1e-4, Material(0.1, 1e6), lateral=False),
    )
    ideal = Plate(SIDE_M, 1e-3, Material(1e7, 1e6))
    found = steady(Stack(layers, Package(ideal, ideal, 1e-7), grid=Grid(rows, 100)), [1.0, 0.0])
    m, level_k = sqrt(film_w_m2k / sheet_w_k), 1 / (half_m * SIDE_M * film_w_m2k)
    far_end_k = level_k * sinh(m * half_m) * cosh(m * SIDE_M / 200) / sinh(m * SIDE_M)
    assert found.cells_k[0, :, -1] - 318.15 == pytest.approx(far_end_k, rel=1e-3)


def turned(stack):
    def turn(b):
        return replace(
            b,
            left_m=stack.height_m - b.top_m,
            bottom_m=b.left_m,
            width_m=b.height_m,
            height_m=b.width_m,
        )

    layers = tuple(replace(x, blocks=tuple(map(turn, x.blocks))) for x in stack.layers)
    grid = stack.grid and replace(stack.grid, rows=stack.grid.cols, cols=stack.grid.rows)
    return replace(stack, layers=layers, grid=grid)


@given(seed=st.integers(0, 99), grid=grids)
def test_turning_the_chip_changes_nothing(irregular, seed, grid):
    stack = irregular(seed, grid)
    assert steady(turned(stack)).sources_k == pytest.approx(steady(stack).sources_k, abs=1e-6)
    one, other = (
        transient(build_network(s), powers(s, [3]), 1e-3, 330)[0] for s in (stack, turned(stack))
    )
    assert one == pytest.approx(other, abs=2e-3)


def test_hotspot_7_does_depend_on_the_way_the_chip_is_turned(irregular):
    stack = irregular(grid=Grid(4, 16))
    right, theirs = steady(stack), steady_state(build_network(stack, "hotspot7"), powers(stack))
    assert np.abs(theirs.sources_k - right.sources_k).max() > 1


def test_refining_the_grid_converges_on_one_answer_whatever_the_cells_shape(irregular):
    def sources_k(rows, cols):
        return steady(irregular(grid=Grid(rows, cols, "avg"), secondary=False)).sources_k

    fine_k = sources_k(84, 144)
    for rows, cols in (3, 3), (3, 8), (8, 3):
        errors_k = [np.abs(sources_k(n * rows, n * cols) - fine_k).max() for n in (1, 4, 12)]
        assert errors_k[2] < errors_k[1] / 2 < errors_k[0] / 4
        assert errors_k[2] < 0.02 * (fine_k.max() - 318.15)


def chiplets(gap):
    dies = Block("left", 0, 0, 3e-3, SIDE_M), Block("right", 7e-3, 2e-3, 3e-3, 5e-3)
    layers = Layer(dies, 3e-4, dissipates=True), Layer(WHOLE, 5e-5, INTERFACE)
    return Stack(layers, grid=Grid(20, 20), gap_material=gap)


def test_a_gap_is_the_same_as_blocks_of_its_material():
    air = Material(0.026, 1200)
    stack = chiplets(air)
    places = (3e-3, 0, 4e-3, SIDE_M), (7e-3, 0, 3e-3, 2e-3), (7e-3, 7e-3, 3e-3, 3e-3)
    filled = stack.layers[0].blocks + tuple(Block(f"x{p}", *p, air) for p in places)
    explicit = replace(
        stack, layers=(replace(stack.layers[0], blocks=filled), stack.layers[1]), gap_material=None
    )
    found_k = steady(stack, [20.0, 0]).sources_k
    assert found_k == pytest.approx(steady(explicit, [20.0, 0, 0, 0, 0]).sources_k[:2], abs=1e-6)
    assert found_k[0] > steady(chiplets(None), [20.0, 0]).sources_k[0] + 0.1


def test_gaps_start_as_warm_as_the_blocks():
    _, final = transient(build_network(chiplets(None)), np.zeros((1, 2)), 1e-6, 350.0)
    assert final.cells_k == pytest.approx(350, abs=1e-3)


def test_blocks_that_overlap_slightly_still_exchange_heat():
    def neighbour_k(left_m):
        pair = Block("a", 0, 0, 5e-3, 5e-3), Block("b", left_m, 0, 5e-3, 5e-3)
        return steady(Stack((Layer(pair, 5e-4, dissipates=True),), grid=None), [20.0, 0]).sources_k

    assert neighbour_k(4.99e-3) == pytest.approx(neighbour_k(5e-3), abs=0.01)


def test_coolant_carries_away_what_the_air_does_not(cooled):
    stack = cooled(["00000", "21113", "00000", "21113"], inlet_k=300.0)
    found = steady(stack, [5.0])
    duct_m4 = (1 - 0.63 * 1e-4 / 5e-4) * 1e-4**3 * 5e-4 / 12  # Poiseuille, 0.5 mm × 0.1 mm
    flow_m3_s = duct_m4 * 5000 / (WATER.viscosity_pa_s * 4 * 6e-4)
    warmed_k = found.cells_k[1, [1, 3], -1] - 300
    carried_w = WATER.heat_capacity_j_m3k * flow_m3_s * warmed_k.sum()
    assert carried_w + found.to_ambient_w == pytest.approx(5.0, rel=1e-8)
    assert carried_w > 0.5


def test_turning_bent_channels_changes_nothing(cooled):
    cells = ["00300", "21100", "00113", "01000"]
    across = ["".join(row[j] for row in cells) for j in reversed(range(5))]
    one = steady(cooled(cells, pump_resistance_pa_s_m3=1e10), [5.0])
    other = steady(cooled(across, 0.002, 0.003, pump_resistance_pa_s_m3=1e10), [5.0])
    assert np.rot90(one.cells_k, axes=(1, 2)) == pytest.approx(other.cells_k, abs=1e-6)


def test_leakage_settles_where_it_heats_what_it_assumes(irregular):
    stack = irregular()
    law = leakage_by_area(stack)
    found = steady(stack, leakage=law)
    applied_w = law(powers(stack), found.sources_k)
    assert applied_w.sum() > powers(stack).sum() + 0.1
    assert found.sources_k == pytest.approx(steady(stack, applied_w).sources_k, abs=1e-3)
    with pytest.raises(ThermalRunawayError):
        steady(stack, 100 * powers(stack), leakage=law)


def test_still_air_settles_where_a_long_transient_ends(irregular):
    stack = replace(irregular(grid=None), package=Package(still_air=Cooler(gap_m=0.006)))
    found = steady(stack)
    resistance_k_w = natural_k_w(stack.package.still_air, 0.06, found.sink_k, 318.15)
    assert found.network.stack.package.convection_k_w == pytest.approx(resistance_k_w, abs=1e-5)
    late_k, _ = transient(build_network(stack), np.tile(powers(stack), (100, 1)), 30.0)
    assert late_k[-1] == pytest.approx(found.sources_k, abs=0.02)


def test_nonsense_is_refused_instead_of_giving_nan(irregular):
    network = build_network(irregular())
    with pytest.raises(SettingError, match="finite"):
        steady_state(network, np.full(11, np.nan))
    with pytest.raises(SettingError, match="11 sources"):
        transient(network, np.ones((2, 3)), 1e-3)
    with pytest.raises(AccuracyError, match="not finite"), np.errstate(all="ignore"):
        steady_state(network, np.full(11, 1e308))
    with pytest.raises(InputError, match="b overlaps a by 50"):
        pair = Block("a", 0, 0, 2e-3, 2e-3), Block("b", 1e-3, 0, 2e-3, 2e-3)
        build_network(Stack((Layer(pair, 1e-4, dissipates=True),)))
