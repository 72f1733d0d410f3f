from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.linalg import eigh

from cosim.errors import SettingError
from cosim.thermal import reduction
from cosim.thermal.epoch_model import build_epoch_model, start_from
from cosim.thermal.interpolation import interpolate
from cosim.thermal.layouts import core_die, cores_beside_memory, cores_on_memory, flat_memory
from cosim.thermal.leakage import BANK_LEAKAGE, CORE_LEAKAGE
from cosim.thermal.mirrors import find_mirrors, parities
from cosim.thermal.modes import whole_modes
from cosim.thermal.network import build_network
from cosim.thermal.stack import INTERFACE, Block, Grid, Layer, Package, Plate, Stack
from cosim.thermal.steady import steady_state
from cosim_adapters.cache import cached_epoch_model
from cosim_adapters.hotspot.nodes import read_nodes
from cosim_adapters.hotspot.traces import read_trace


def stiff_block_model():
    """Blocks from 20 µm to 4 mm wide."""
    edges_m = np.cumsum([0, 2e-5, 4e-3, 1e-4, 2e-3, 5e-5, 1e-3])
    spans = list(zip(edges_m, np.diff(edges_m), strict=False))
    blocks = tuple(
        Block(f"u{i}_{j}", x, y, w, h)
        for i, (x, w) in enumerate(spans)
        for j, (y, h) in enumerate(spans)
    )
    layers = Layer(blocks, 1.5e-4, dissipates=True), Layer(blocks, 2e-5, INTERFACE)
    return Stack(layers, grid=None)


STACKS = {
    "3d": cores_on_memory(),
    "2.5d": cores_beside_memory(banks=(2, 2, 2)),
    "fine": core_die(grid=Grid(12, 14, "avg")),
    "block": stiff_block_model(),
}


@cache
def modes_of(stack):
    """The full network through SciPy's dense eigensolver."""
    network = build_network(stack)
    circuit = network.circuit
    return *eigh(circuit.conductance.dense(), np.diag(circuit.capacity_j_k)), network


def exactly(stack, epoch_s, power_w, start_k):
    rate, shapes, network = modes_of(stack)
    capacity = network.circuit.capacity_j_k
    state = (network.spread(start_k - stack.ambient_k) * capacity) @ shapes
    states = []
    for target in network.heating(power_w) @ shapes / rate:
        state = target + (state - target) * np.exp(-rate * epoch_s)
        states.append(state)
    return stack.ambient_k + np.array(states) @ network.source_sensors(shapes.T)


def stepped(model, state, power_w):
    return np.array([model.temperature_k(state := model.step(state, row)) for row in power_w])


@pytest.mark.parametrize("name", STACKS)
def test_random_power_from_a_random_start_is_within_the_tolerance(name):
    stack, random = STACKS[name], np.random.default_rng(7)
    watts_per_m2 = [{"B": 0.2e6, "X": 0}.get(block.name[0], 1e6) for block in stack.sources]
    peak_w = np.array([block.area_m2 for block in stack.sources]) * watts_per_m2
    power_w = random.random((1500, len(peak_w))) * peak_w
    start_k = random.uniform(300, 370, len(stack.node_names))
    model, state = start_from(cached_epoch_model([stack], 1e-3), [stack], [start_k])

    assert model.temperature_k(state) == pytest.approx(start_k[list(stack.source_nodes)], abs=1e-9)
    error_k = stepped(model, state, power_w) - exactly(stack, 1e-3, power_w, start_k)
    assert np.abs(error_k).max() < 0.01
    assert 0 < model.error_k < 0.01


def test_the_order_follows_the_tolerance():
    loose, tight = (build_epoch_model([flat_memory()], 1e-3, None, k) for k in (0.1, 0.001))
    assert loose.states < tight.states
    assert tight.error_k < 0.001 < loose.error_k < 0.1
    assert cached_epoch_model([STACKS["3d"]], 1e-3).states < 256


@pytest.mark.parametrize("match", [None, "comet", "hotspot7-superlu"])
def test_two_stacks_are_uncoupled_and_hold_their_steady_state(match):
    model = build_epoch_model([core_die(), flat_memory()], 1e-3, match)
    power_w = np.append([3.0, 1, 0, 2], np.zeros(16))
    state = power_w @ model.steady_state
    assert model.step(state, power_w) == pytest.approx(state, abs=1e-9)
    assert (model.temperature_k(state)[:4] > model.ambient_k + 1).all()
    assert model.temperature_k(state)[4:] == pytest.approx(model.ambient_k)


def test_a_nonlinear_reading_is_refused():
    with pytest.raises(SettingError, match="center or avg"):
        build_epoch_model([replace(core_die(), grid=Grid(8, 8, "max"))], 1e-3)


@pytest.mark.parametrize("run", ["mix-2.0GHz", "mix-lowpower"])
def test_recorded_power_gives_comets_recorded_temperatures(shared, run):
    stack, folder = STACKS["3d"], shared / "comet/runs" / run
    names = [block.name for block in stack.sources]

    def columns(file):
        header, rows = read_trace(folder / file)
        return rows[:, [header.index(name) for name in names if name in header]]

    start = shared / "thermal/reference/comet-3d-single/hotspot/3D/stack.init"
    model = cached_epoch_model([stack], 250e-6, "comet")
    model, state = start_from(model, [stack], [read_nodes(start, stack)])
    volts = read_trace(folder / "PeriodicVdd.log")[1]
    for dynamic_w, modes, vdd, recorded_c in zip(
        columns("combined_power.trace"),
        columns("full_bank_mode.trace"),
        volts,
        columns("combined_temperature.trace"),
        strict=True,
    ):
        banks_k, cores_k = np.split(model.temperature_k(state), [128])
        cores_w = CORE_LEAKAGE(cores_k) * np.round(vdd / 1.2, 1)
        state = model.step(state, dynamic_w + np.append(BANK_LEAKAGE(banks_k) * modes, cores_w))
        assert model.temperature_k(state) - 273.15 == pytest.approx(recorded_c, abs=0.05)


@pytest.mark.parametrize("epoch_s", [1e-5, 2.5e-4, 1e-2, 1.0])
@pytest.mark.parametrize("stack", [core_die(), flat_memory()])
def test_held_power_is_followed_until_it_settles_at_any_epoch(stack, epoch_s):
    model, power_w = build_epoch_model([stack], epoch_s), np.linspace(0, 1, len(stack.sources))
    rate, shapes, network = modes_of(stack)
    epochs = np.geomspace(1, 1e9, 40).round()[:, None]
    found = power_w @ model.steady_state * (1 - model.decay**epochs)
    expected = network.heating(power_w) @ shapes / rate * -np.expm1(-rate * epoch_s * epochs)
    assert (
        np.abs(found @ model.output_gain - expected @ network.source_sensors(shapes.T)).max() < 0.01
    )


@pytest.mark.parametrize(
    ("stack", "count"),
    [
        (cores_on_memory((3, 2), (3, 3, 2), grid=Grid(7, 6)), 4),
        (cores_beside_memory(banks=(2, 2, 2), grid=Grid(4, 6)), 2),
        (stiff_block_model(), 1),
        (replace(stiff_block_model(), grid=Grid(5, 5)), 1),
    ],
)
@pytest.mark.parametrize("per_source", [1, 1000], ids=["interpolated", "projected"])
def test_the_ways_for_large_chips_keep_the_tolerance(monkeypatch, stack, count, per_source):
    monkeypatch.setattr(reduction, "_MANY_NODES", 0)
    monkeypatch.setattr(reduction, "_MODES_PER_SOURCE", per_source)
    identity = np.eye(len(stack.sources))
    groups = parities(find_mirrors(build_network(stack)), len(identity))
    assert len(groups) == count
    assert np.vstack(groups).T @ np.vstack(groups) == pytest.approx(identity)

    area_m2 = np.array([block.area_m2 for block in stack.sources])
    power_w = np.random.default_rng(3).random((300, len(area_m2))) * area_m2 * 3e5
    ambient_k = np.full(len(stack.node_names), stack.ambient_k)
    model, state = start_from(build_epoch_model([stack], 1e-3), [stack], [ambient_k])
    error_k = stepped(model, state, power_w) - exactly(stack, 1e-3, power_w, ambient_k)
    assert np.abs(error_k).max() < 0.01


@pytest.mark.parametrize("epoch_s", [1e-5, 1e-3, 1.0])
def test_interpolation_follows_the_full_network_from_one_epoch_to_the_steady_state(
    irregular, epoch_s
):
    rate, shapes, network = modes_of(irregular(grid=Grid(10, 12)))
    heat_w, probe = network.heating(np.eye(11)), network.source_sensors.probe
    ports = np.vstack([heat_w, probe.dense()])
    few, steady, seen = interpolate(network.circuit, ports, probe, epoch_s, 1e-9)
    assert len(few) < len(rate) / 4
    for time_s in epoch_s * np.geomspace(1, 1e9, 30):
        found = steady[:11] * -np.expm1(-few * time_s) @ seen
        expected = heat_w @ shapes / rate * -np.expm1(-rate * time_s) @ probe(shapes.T)
        assert found == pytest.approx(expected, abs=1e-4)


def test_a_chip_that_is_too_large_for_a_closed_loop_is_refused_at_once():
    with pytest.raises(SettingError, match=r"4,100 blocks on .* coarser grid"):
        build_epoch_model([cores_on_memory(banks=(32, 32, 4), grid=Grid(128, 128))], 1e-3)


@pytest.mark.parametrize("overhang_m", [0, 1e-8, 1e-6])
def test_a_package_of_the_chips_own_size_settles_at_its_steady_state(overhang_m):
    die = core_die()
    plate = Plate(die.width_m + overhang_m, 5e-3)
    stack = replace(die, package=Package(plate, plate), secondary=None)
    network, power_w = build_network(stack), np.array([3.0, 1, 0, 2])
    model, steady_k = build_epoch_model([stack], 1e-3), steady_state(network, power_w).sources_k
    assert model.temperature_k(power_w @ model.steady_state) == pytest.approx(steady_k, abs=0.01)
    modes = whole_modes(network.circuit, network.heating(power_w[None]))
    settled_k = stack.ambient_k + network.source_sensors(modes.field(modes.steady[0]))
    assert settled_k == pytest.approx(steady_k, abs=1e-3)
