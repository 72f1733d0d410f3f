"""Every method against SciPy's general ones, whichever the cost estimates would have picked."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import expm

from cosim.thermal import linear, stepping, transient
from cosim.thermal.block_leakage import CometLeakage, leakage_by_area
from cosim.thermal.integrators import ByFields, ByModes
from cosim.thermal.layouts import cores_beside_memory, cores_on_memory
from cosim.thermal.modes import Projector
from cosim.thermal.network import build_network
from cosim.thermal.stack import Grid
from cosim.thermal.transient import PowerSummary

matches = st.sampled_from([None, "hotspot7", "hotspot7-superlu", "comet"])


@given(
    rows=st.integers(1, 14),
    cols=st.integers(1, 14),
    mixed=st.booleans(),
    secondary=st.booleans(),
    match=matches,
    shift=st.sampled_from([0.0, 1e3]),
)
def test_linear_solvers_agree_with_superlu(irregular, rows, cols, mixed, secondary, match, shift):
    circuit = build_network(
        irregular(0, Grid(rows, cols), mixed=mixed, secondary=secondary), match
    ).circuit
    heat_w = np.random.default_rng(0).random((2, circuit.nodes))
    expected_k = linear.sparse_lu(circuit, shift)(heat_w)
    for method in linear.methods(circuit):
        solve = method.factorise(shift)
        assert np.abs(solve(heat_w) / expected_k - 1).max() < 1e-6
        assert np.abs(solve(heat_w.astype(np.float32)) / expected_k - 1).max() < 1e-5


def exact_fields(network, power_w, step_s, rise_k):
    circuit = network.circuit
    conductance = circuit.conductance.dense()
    rates = step_s * conductance / circuit.capacity_j_k[:, None]
    kept = (
        np.linalg.inv(np.eye(len(rates)) + rates) if network.rules.backward_euler else expm(-rates)
    )
    targets_k = np.linalg.solve(conductance, (network.heating(power_w) + circuit.inflow_w).T).T
    return np.array([rise_k := target + kept @ (rise_k - target) for target in targets_k])


@pytest.fixture(
    params=["uniform", "mixed", "block", "channels", "hotspot7", "hotspot7-superlu", "comet"]
)
def network(request, irregular, cooled):
    stacks = {
        "uniform": irregular(grid=Grid(7, 8, "max"), mixed=False),
        "mixed": irregular(),
        "block": irregular(grid=None),
        "channels": cooled(["000000", "211113", "000100", "000113", "000000"]),
    }
    if request.param in stacks:
        return build_network(stacks[request.param])
    return build_network(irregular(), request.param)


def scenario(network, rows):
    random, stack = np.random.default_rng(3), network.stack
    return random.uniform(0, 4, (rows, len(stack.sources))), random.uniform(
        320, 350, len(stack.node_names)
    )


@pytest.mark.parametrize(("step_s", "rows"), [(3e-6, 200), (1e-3, 4), (0.05, 1000)])
def test_projection_is_exact_to_millikelvins(network, step_s, rows):
    power_w, named_k = scenario(network, rows)
    start = transient.Temperatures(network, network.spread(named_k - 318.15))
    summary = PowerSummary.of(np.array_split(power_w, 2))
    patterns_w = summary.patterns_w()
    projector = Projector(network.circuit, step_s, rows, 1 + len(patterns_w))
    projector.whole = not network.stack.grid
    found = ByModes(start, step_s, projector, summary.mean_w, patterns_w).advance(power_w)
    expected_k = exact_fields(network, power_w, step_s, start.rise_k)
    assert np.abs(found.sources_k - 318.15 - network.source_sensors(expected_k)).max() < 3e-3
    assert np.abs(found.at(-1).rise_k - expected_k[-1]).max() < 6e-3


@pytest.mark.parametrize("step_s", [1e-5, 2e-3])
def test_every_way_of_stepping_is_exact_to_a_millikelvin(network, step_s):
    (power_w, named_k), circuit = scenario(network, 6), network.circuit
    start_k = network.spread(named_k - 318.15)
    expected_k = exact_fields(network, power_w, step_s, start_k)[-1]
    for way in stepping.ways(circuit, step_s, 6, network.rules.backward_euler):
        step, rise_k = way.prepare(), start_k[None]
        for heat_w in network.heating(power_w) + circuit.inflow_w:
            rise_k = step(rise_k, heat_w[None])
        assert np.abs(rise_k[0] - expected_k).max() < 1e-3


@pytest.mark.parametrize("match", [None, "comet"])
def test_methods_agree_under_leakage(monkeypatch, match):
    stack = cores_beside_memory(banks=(2, 2, 2), grid=Grid(5, 6))
    network = build_network(stack, match)
    law = CometLeakage("2.5D", [True] * 16).law(stack, network.rules)
    power_w, named_k = scenario(network, 30)
    results = []
    for way in list(transient.ways(network, PowerSummary.of([power_w / 4]), 1e-3, named_k, law)):
        monkeypatch.setattr(transient, "ways", lambda *_, way=way: [way])
        sources_k, final = transient.transient(network, power_w / 4, 1e-3, named_k, law)
        results.append(np.append(sources_k, final.named_k))
    assert len(results) == 2
    assert results[0] == pytest.approx(results[1], abs=2e-3)


def test_a_short_trace_is_stepped_and_a_long_one_reduced():
    stack = cores_on_memory(banks=(2, 2, 4))
    network = build_network(stack)

    def chosen(rows):
        power_w, named_k = scenario(network, rows)
        ways = transient.ways(network, PowerSummary.of([power_w]), 1e-3, named_k, None)
        return type(min(ways, key=lambda way: way[0])[1]())

    assert (chosen(2), chosen(20_000)) == (ByFields, ByModes)


def test_nothing_happens_without_power_from_the_ambient(irregular):
    stack = replace(irregular(grid=Grid(16, 16)), ambient_k=300.0)
    for rows in (1, 3000):
        found_k, final = transient.transient(build_network(stack), np.zeros((rows, 11)), 1.0)
        assert (found_k == 300).all() and (final.cells_k == 300).all()


def test_leakage_is_taken_at_the_start_of_each_row(irregular):
    network = build_network(irregular())
    law, power_w = leakage_by_area(network.stack), np.ones((2, 11))
    found_k, _ = transient.transient(network, power_w, 0.01, 380.0, law)
    applied_w = np.array([law(power_w[0], np.full(11, 380.0)), law(power_w[1], found_k[0])])
    assert found_k == pytest.approx(
        transient.transient(network, applied_w, 0.01, 380.0)[0], abs=2e-3
    )
