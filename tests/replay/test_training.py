"""3QUTM's learner and the training around it."""

from dataclasses import replace

import numpy as np
import pytest
from gymnasium.spaces import Box, MultiDiscrete

from cosim.errors import InputError, OutputError, SettingError
from cosim_adapters.policy_file import read_policy
from cosim_replay import run, train_3qutm
from cosim_replay.policies import shipped_path
from cosim_replay.training.settings import settings_for

torch = pytest.importorskip("torch")
torch.set_num_threads(1)

from cosim_replay.training.learner import Learner, embedding_loss  # noqa: E402
from cosim_replay.training.memory import ReplayMemory, Transitions  # noqa: E402
from cosim_replay.training.networks import PaperNetwork, Shape  # noqa: E402

TINY = {"workloads": ["synthetic-mix:ms=10"], "rounds": 3, "runs": 4, "episode_epochs": 10}
TINY |= {"updates_per_round": 5, "capacity": 100, "target_period": 4}


class Toy:
    """A program that is compute-bound and memory-bound by turns, on a chip with no memory of heat.

    A fast core and an awake memory each add a unit of heat, which costs 0.6 in the next epoch, or
    0.42 after discounting. Speed earns 1 when compute-bound and 0.1 when not; sleeping costs 0.1
    and 0.9. So the best policy is fast and asleep when compute-bound, and else slow and awake,
    whereas the next reward alone is highest when fast and awake.
    """

    DISCOUNT, num_envs = 0.7, 32
    STATES = np.eye(6, dtype=np.float32)  # 3 · memory-bound + heat
    single_observation_space = Box(0, 1, (1, 6))
    single_action_space = MultiDiscrete([16, 4])

    def reset(self, seed):
        self.state = np.random.default_rng(seed).integers(6, size=self.num_envs)
        return self.STATES[self.state], {}

    def step(self, actions):
        memory_bound, heat = np.divmod(self.state, 3)
        fast, asleep = actions[:, 0] >= 8, actions[:, 1] >= 2
        reward = np.where(memory_bound, 0.1 * fast - 0.9 * asleep, fast - 0.1 * asleep) - 0.6 * heat
        self.state = 3 * (1 - memory_bound) + fast + ~asleep
        info, ended = {"peak_c": self.state % 3, "limit_c": 1}, np.zeros(self.num_envs, bool)
        return self.STATES[self.state], reward, ended, ended, info


@pytest.mark.parametrize(
    ("form", "discount", "fast", "asleep"),
    [
        ("extended", Toy.DISCOUNT, [1, 1, 1, 0, 0, 0], [1, 1, 1, 0, 0, 0]),
        ("paper", Toy.DISCOUNT, [1, 1, 1, 0, 0, 0], [1, 1, 1, 0, 0, 0]),
        ("extended", 0, [1] * 6, [0] * 6),
    ],
)
def test_the_learner_finds_the_best_policy_of_a_toy(form, discount, fast, asleep):
    changes = {"rounds": 10, "runs": 32, "episode_epochs": 10, "updates_per_round": 60}
    changes |= {"target_period": 25, "learning_rate": 0.005, "final_learning_rate": 0.002}
    changes |= {"final_exploration": 0.5, "discount": discount, "capacity": 3000}
    learner = Learner(settings_for(form, **changes), Toy(), "cpu")
    for number in range(10):
        learner.play(number)
    chosen = learner.decide(Toy.STATES)
    assert ((chosen[:, 0] >= 8).tolist(), (chosen[:, 1] >= 2).tolist()) == (fast, asleep)


@pytest.mark.parametrize("duplicates", [False, True])
def test_violations_and_high_rewards_are_stored_twice(duplicates):
    changes = {"runs": 32, "episode_epochs": 4, "updates_per_round": 1, "capacity": 500}
    learner = Learner(settings_for(**changes, duplicates=duplicates), Toy(), "cpu")
    learner.play(0)
    memory, steps = learner.memory, 32 * 4
    reward, violated = memory.reward[:steps], memory.next_state[:steps, 0].argmax(1) % 3 == 2
    informative = violated | (reward > reward.quantile(0.95))
    assert 0 < informative.sum() < steps
    assert memory.reward[steps : len(memory)].tolist() == reward[informative].tolist() * duplicates


def test_replay_draws_in_proportion_to_priority_and_forgets_the_oldest():
    memory = ReplayMemory(4, (1, 1), 1, exponent=1.0)

    def add(*rewards):
        state, zeros = torch.zeros(len(rewards), 1, 1), torch.zeros(len(rewards))
        memory.add(Transitions(state, zeros[:, None], torch.tensor(rewards), state, zeros))

    def shares():
        _, drawn = memory.sample((torch.arange(1000) + 0.5) / 1000)
        return (torch.bincount(drawn.reward.long()) / 1000).tolist()

    add(0, 1, 2)
    memory.reprioritise(torch.arange(3), torch.tensor([1.0, 3.0, 4.0]))
    assert shares() == pytest.approx([1 / 8, 3 / 8, 4 / 8], abs=2e-3)
    add(3, 4)
    assert shares() == pytest.approx([0, 3 / 15, 4 / 15, 4 / 15, 4 / 15], abs=2e-3)


def test_the_error_only_weighs_the_embedding_loss():
    error, cosine = (torch.tensor(value, requires_grad=True) for value in (-2.0, 0.25))
    loss = embedding_loss(error, cosine, weight=0.5)
    loss.backward()
    assert (loss.item(), error.grad.item(), cosine.grad.item()) == (2 + 0.5 * 0.75 * 2, -2, -1)


def test_the_papers_schedules():
    paper = settings_for("paper")
    assert paper.exploration(0) == 1
    assert paper.exploration(100 / 500) == pytest.approx(0.001 + 0.999 * np.exp(-0.01 * 100))
    assert [paper.embedding_weight(step / 990) for step in (0, 1, 990)] == [0.01, 0.011, 1]
    assert paper.rate(0) == paper.rate(0.7) == 0.001


def test_the_papers_network_grows_from_4_cores_to_16():
    small, large = PaperNetwork(Shape(4, 143, 25, 16)), PaperNetwork(Shape(16, 179, 25, 16))
    for network, inputs, hidden in ((small, 223, [64, 32, 16]), (large, 451, [128, 64, 32, 16])):
        assert network.hidden[0].in_features + network.action_input.in_features == inputs
        assert [layer.out_features for layer in network.hidden] == hidden
    large.inherit(small.state_dict())
    for back in (-1, -2):
        assert torch.equal(large.hidden[back].weight, small.hidden[back].weight)
    features = torch.randn(5, 16)
    (small_cores, small_memory), (cores, memory) = small.scores(features), large.scores(features)
    torch.testing.assert_close(cores, small_cores.repeat(1, 4, 1))
    torch.testing.assert_close(memory, small_memory)


class Interrupted(Exception):
    pass


def interrupt(score, _):
    if score.round == 2:
        raise Interrupted


@pytest.mark.parametrize("form", ["extended", "paper"])
def test_a_resumed_training_ends_as_an_unbroken_one(form, tmp_path):
    whole = train_3qutm(form=form, **TINY)
    with pytest.raises(Interrupted):
        train_3qutm(tmp_path, checkpoint_s=0, progress=interrupt, form=form, **TINY)
    with pytest.raises(OutputError, match="--resume"):
        train_3qutm(tmp_path, form=form, **TINY)
    with pytest.raises(InputError, match="began with seed=0"):
        train_3qutm(tmp_path, resume=True, seed=1)
    resumed = train_3qutm(tmp_path, resume=True)

    assert [replace(s, cpu_s=0) for s in resumed.curve] == [
        replace(s, cpu_s=0) for s in whole.curve
    ]
    for name, weights in read_policy(tmp_path).weights.items():
        np.testing.assert_array_equal(weights, whole.policy.weights[name])
    names = sorted(path.name for path in tmp_path.iterdir())
    assert names == ["curve.parquet", "curve.png", "policy.safetensors"]
    assert run("synthetic-mix:ms=10", f"3qutm:model={tmp_path}").summary.tasks_finished == 3
    with pytest.raises(InputError, match="has finished"):
        train_3qutm(tmp_path, resume=True)
    with pytest.raises(OutputError, match="--overwrite"):
        train_3qutm(tmp_path, **TINY)


def test_a_damaged_checkpoint_is_named(tmp_path):
    with pytest.raises(Interrupted):
        train_3qutm(tmp_path, progress=interrupt, **TINY)
    checkpoint = tmp_path / "checkpoint.safetensors"
    checkpoint.write_bytes(checkpoint.read_bytes()[:-100])
    with pytest.raises(InputError, match=r"checkpoint\.safetensors: is damaged.*--overwrite"):
        train_3qutm(tmp_path, resume=True)


@pytest.mark.parametrize("form", ["extended", "paper"])
def test_fine_tuning_begins_from_the_shipped_weights(form):
    changes = TINY | {"learning_rate": 1e-9, "final_learning_rate": 0, "rounds": 1}
    tuned = train_3qutm(form=form, platform="3d-16core", fine_tune="3d-4core", **changes).policy
    shipped = read_policy(shipped_path("3d-4core", "comet", form))
    assert tuned.domain.cores == 16
    np.testing.assert_allclose(
        tuned.weights["memory_table"], shipped.weights["memory_table"], atol=1e-6
    )


@pytest.mark.parametrize(
    "changes",
    [
        {"embedding_width": 4, "epoch_ms": 2},
        {"form": "paper", "embedding_width": 28, "wake_action": True, "cosine_target": "taken"},
        {"form": "paper", "platform": "ddr"},
    ],
)
def test_other_settings_give_a_policy_that_runs(changes, tmp_path):
    policy = train_3qutm(tmp_path, **TINY | changes).policy
    assert policy.weights["memory_table"].shape[1] == changes.get("embedding_width", 16)
    options = {"platform": policy.domain.platform, "epoch_ms": policy.domain.epoch_s * 1e3}
    assert run("synthetic-mix:ms=10", f"3qutm:model={tmp_path}", **options).summary.tasks_finished


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"device": "cuda:99"}, "cannot train on device 'cuda:99'"),
        ({"device": "abacus"}, "cannot train on device 'abacus'"),
        ({"rounds": 0}, "rounds must lie between"),
        ({"rounds": "many"}, "bad value 'many' for rounds"),
        ({"discount": float("nan")}, "discount"),
        ({"round": 3}, "did you mean 'rounds'"),
        ({"capacity": 10}, "capacity must hold a round"),
        ({"fine_tune": "3d-4core", "embedding_width": 8}, "was trained with embedding_width=16"),
    ],
)
def test_bad_settings_are_named_and_nothing_is_written(changes, message, tmp_path):
    with pytest.raises((SettingError, InputError), match=message):
        train_3qutm(tmp_path / "new", **TINY | changes)
    assert not any(tmp_path.iterdir())


def test_limits_that_are_out_of_reach_are_pointed_out(caplog):
    train_3qutm(**TINY | {"rounds": 1, "lowest_limit_c": 45, "highest_limit_c": 45})
    assert "over the limit in 100% of the epochs" in caplog.text
