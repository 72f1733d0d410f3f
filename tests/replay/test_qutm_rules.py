"""3QUTM's states, actions and rewards, against the paper's definitions worked out in NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cosim.managers.qutm.classes import Classes, fit_classes
from cosim.managers.qutm.extended import SLEEPING_OF_128, ExtendedControls
from cosim.managers.qutm.network import TANH_POINTS, tanh_star
from cosim.managers.qutm.paper import CLASS_ACTIONS, MEMORY_ACTIONS, PaperControls
from cosim_replay.experiment import prepare
from cosim_replay.simulation import Simulation

CLASSES = Classes(np.array([1.0]), np.arange(1, 7) / 7, np.array([10, 20, 30, 40]) * 1e3)


class Bench:
    """Controls on a run whose state the test writes."""

    def __init__(self):
        experiment = prepare("mix")
        simulation = Simulation(experiment.chip, [experiment.point()])
        self.state, self.seen = simulation.state, simulation.observation
        self.paper = PaperControls(simulation.setup, self.seen, CLASSES, MEMORY_ACTIONS + 1)
        self.extended = ExtendedControls(simulation.setup, self.seen)
        self.terms = np.zeros((1, 4))
        self.score = self.paper.scorer(self.terms)
        self.bank_c, self.accesses = self.state.temperature_c[0, 4:], self.state.bank_accesses[0]

    def scramble(self, seed, peak_c=72.0, layer_c=60.0):
        rng, cores, run = np.random.default_rng(seed), self.state.cores[0], self.state.runs[0]
        self.bank_c[:] = layer_c - rng.uniform(0, 3, 128)
        self.accesses[:] = rng.integers(5, size=128) * 10 + 5
        self.state.low_power[0] = rng.random(128) < 0.05
        cores["ipc"], cores["utilisation"] = rng.uniform(0, 2.5, 4), rng.random(4)
        cores["frequency_ghz"] = rng.uniform(1, 4, 4)
        run["sensed_peak_c"], run["power_w"] = peak_c, 40.0

    def sleepers(self, controls, action):
        controls.read()
        controls.actions[0, -1] = action
        controls.act()
        return np.flatnonzero(controls.low_power[0]).tolist()


@pytest.fixture(scope="module")
def bench():
    return Bench()


def test_the_state_is_in_the_papers_order(bench):
    bench.scramble(0)
    bench.paper.read()
    seen, hottest_layer_c = bench.seen, bench.bank_c.reshape(8, 16).mean(axis=1).max()
    expected = [
        seen.ipc[0] > 1,
        seen.frequency_ghz[0] / 4,
        np.floor(seen.utilisation[0] * 7) / 6,
        [(72 - 75) / 5, (hottest_layer_c - 75) / 5, 40 / 100],
        bench.accesses // 10 / 4,
    ]
    assert bench.paper.state.shape == (1, 1, 143)
    np.testing.assert_allclose(bench.paper.state[0, 0], np.concatenate(expected), atol=1e-5)


def test_there_are_16_frequencies_and_25_memory_actions(bench):
    np.testing.assert_allclose(bench.paper.layout.levels_ghz, np.arange(10, 41, 2) / 10)
    sizes = [[count for kind, count in CLASS_ACTIONS if kind == k] for k in range(5)]
    assert sizes == [[1, 2, 4, 8, 16], *[[1, 2, 4, 8]] * 2, *[[1, 2, 4, 8, 16]] * 2]
    assert MEMORY_ACTIONS == 25
    assert bench.sleepers(bench.paper, 25) == []


@given(hottest=st.integers(0, 127))
def test_actions_0_and_1_take_the_hot_spot_and_the_hottest_layer(bench, hottest):
    bench.scramble(hottest)
    bench.bank_c[hottest] = 120
    places = np.array(np.unravel_index(np.arange(128), (8, 4, 4))).T
    faces = np.flatnonzero(np.abs(places - places[hottest]).sum(axis=1) <= 1)
    assert bench.sleepers(bench.paper, 0) == faces.tolist()
    assert bench.sleepers(bench.paper, 1) == np.flatnonzero(places[:, 0] == hottest // 16).tolist()


@given(seed=st.integers(0, 1000))
def test_class_actions_draw_from_six_layers_board_first_then_hottest_first(bench, seed):
    bench.scramble(seed)
    order = np.lexsort((-bench.bank_c[:96], np.arange(96) // 16))
    for action, (kind, count) in enumerate(CLASS_ACTIONS, start=2):
        expected = order[bench.accesses[order] // 10 == kind][:count]
        assert bench.sleepers(bench.paper, action) == sorted(expected)


@pytest.mark.parametrize(("peak_c", "layer_c"), [(75.5, 74), (74, 73.9), (74, 69), (75, 60)])
@given(seed=st.integers(0, 1000))
def test_the_reward_is_equations_4_to_7(bench, peak_c, layer_c, seed):
    bench.scramble(seed, peak_c, layer_c)
    bench.paper.read()
    bench.score()
    seen, comfortable = bench.seen, layer_c <= 70
    r0 = np.mean(seen.utilisation * seen.ipc * seen.frequency_ghz / 4) * (1.5 if comfortable else 1)
    r1 = np.exp((45 - peak_c) / 30) * (2 if comfortable else 1)
    weights = np.ones(5) if (seen.ipc > 1).sum() >= 3 else 1 / np.array([2, 4, 6, 8, 10])
    if peak_c > 75:
        r0, r1, weights = -5, -5, -1 / np.array([10, 8, 6, 4, 2])
    psi = np.bincount(bench.accesses[seen.low_power[0]].astype(int) // 10, minlength=5)
    r2 = (weights[psi > 0] / psi[psi > 0]).sum()
    np.testing.assert_allclose(
        bench.terms[0], [0.4 * r0, 0.25 * r1, 0.25 * r2, 0.1 / 40], atol=1e-6
    )


@given(seed=st.integers(0, 1000), tied=st.booleans())
def test_extended_actions_put_exactly_their_number_of_banks_to_sleep(bench, seed, tied):
    bench.scramble(seed)
    if tied:
        bench.bank_c[:], bench.accesses[:] = 60, 0
    earlier = set()
    for action, count in enumerate(SLEEPING_OF_128):
        sleepers = set(bench.sleepers(bench.extended, action))
        assert len(sleepers) == count
        assert sleepers >= earlier
        assert not tied or sleepers == set(range(count))
        earlier = sleepers


def test_of_equally_hot_banks_the_busy_ones_sleep_last(bench):
    bench.bank_c[:], bench.accesses[:] = 60, 100
    bench.accesses[[3, 9]] = 0
    assert bench.sleepers(bench.extended, SLEEPING_OF_128.index(2)) == [3, 9]


def test_tanh_star_joins_points_of_tanh():
    points = np.array(TANH_POINTS)
    for value in np.linspace(-5, 5, 201):
        joined = np.sign(value) * np.interp(abs(value), points, np.tanh(points))
        assert tanh_star(np.float32(value)) == pytest.approx(joined, abs=1e-6)
        assert abs(joined - np.tanh(value)) < 0.03


def test_classes_split_between_clusters_and_survive_constant_data():
    rng = np.random.default_rng(0)

    def around(*centres):
        return rng.choice(centres, 5000) * rng.uniform(0.99, 1.01, 5000)

    shares, rates = np.linspace(0.1, 1, 7), np.geomspace(1e4, 1e8, 5)
    classes = fit_classes(around(0.4, 2.0), around(*shares), around(*rates))
    for boundaries, centres in zip(classes, ([0.4, 2.0], shares, rates), strict=True):
        assert np.searchsorted(boundaries, centres).tolist() == list(range(len(centres)))
    constant = fit_classes(*[np.ones(10)] * 3)
    assert [len(boundaries) for boundaries in constant] == [1, 6, 4]
    assert all((boundaries > 1).all() for boundaries in constant)
