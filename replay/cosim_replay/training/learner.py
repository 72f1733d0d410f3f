"""Algorithm 1 of the paper: deep Q-learning with replay and a target network."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any, cast

import numpy as np
import torch
from gymnasium.spaces import MultiDiscrete
from gymnasium.vector import VectorEnv
from numpy.typing import ArrayLike, NDArray
from torch import Tensor, nn
from torch.nn.functional import huber_loss

from cosim.arrays import Floats, Ints
from cosim.errors import SettingError
from cosim_replay.training.memory import ReplayMemory, Transitions
from cosim_replay.training.networks import ExtendedNetwork, PaperNetwork, Shape
from cosim_replay.training.settings import Settings

_GOOD_QUANTILE = 0.95
_HUBER_DELTA = 0.1


class Learner(nn.Module):
    """Learns on any vector environment with 3QUTM's slots that reports `peak_c` and `limit_c`."""

    def __init__(
        self, settings: Settings, env: VectorEnv[Floats, ArrayLike, Any], device: str
    ) -> None:
        super().__init__()
        self.settings, self._env, self._device = settings, env, _checked_device(device)
        self._choices = cast(MultiDiscrete, env.single_action_space).nvec
        self._state_shape = (1, *(env.single_observation_space.shape or ()))[-2:]
        slots, memory_actions = len(self._choices), int(self._choices[-1])
        shape = Shape(slots - 1, self._state_shape[1], memory_actions, settings.embedding_width)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(settings.seed)
            self.network = (PaperNetwork if settings.form == "paper" else ExtendedNetwork)(shape)
        self.target = deepcopy(self.network).requires_grad_(False)
        self.memory = ReplayMemory(
            settings.capacity, self._state_shape, slots, settings.priority_exponent
        )
        self.to(self._device)
        self._optimiser = torch.optim.Adam(
            self.network.parameters(), weight_decay=settings.weight_decay, fused=True
        )

    def inherit(self, weights: Mapping[str, Floats]) -> None:
        self.network.inherit({name: self._tensor(array) for name, array in weights.items()})
        self.target.load_state_dict(self.network.state_dict())

    def play(self, round_number: int) -> float:
        """An episode of each run, then a round of updates. Returns their mean loss.

        Chance comes from the seed and the round alone, so resuming changes nothing.
        """
        settings = self.settings
        rng = np.random.default_rng([settings.seed, round_number])
        self._remember(*self._collect(settings.exploration(round_number / settings.rounds), rng))
        losses, first = [], round_number * settings.updates_per_round
        for update in range(first, first + settings.updates_per_round):
            losses.append(self._learn(update / settings.updates, rng))
            if (update + 1) % settings.target_period == 0:
                self.target.load_state_dict(self.network.state_dict())
        return float(torch.stack(losses).mean())

    @torch.no_grad()
    def decide(self, state: Floats) -> Ints:
        return self.network.propose(self._tensor(self._shaped(state))).cpu().numpy()

    def _collect(self, epsilon: float, rng: np.random.Generator) -> tuple[Transitions, Tensor]:
        """Transitions under the exploring policy, and whether each broke the limit."""
        env, steps = self._env, []
        state, _ = env.reset(seed=int(rng.integers(2**63)))
        live = np.ones(env.num_envs, np.bool_)  # the step after an episode's end only resets
        for _ in range(self.settings.episode_epochs):
            actions = self._explore(self.decide(state), epsilon, rng)
            after, reward, terminated, truncated, info = env.step(actions)
            violated = info["peak_c"] > info["limit_c"]
            step = self._shaped(state), actions, reward, self._shaped(after), terminated, violated
            steps.append([part[live] for part in step])
            state, live = after, ~(terminated | truncated)
        *columns, violations = (self._tensor(np.concatenate(c)) for c in zip(*steps, strict=True))
        return Transitions(*columns), violations

    def _remember(self, new: Transitions, violated: Tensor) -> None:
        self.memory.add(new)
        if self.settings.duplicates:
            informative = violated | (new.reward > new.reward.quantile(_GOOD_QUANTILE))
            self.memory.add(Transitions(*(column[informative] for column in new)))

    def _explore(self, actions: Ints, epsilon: float, rng: np.random.Generator) -> Ints:
        uniform = rng.integers(self._choices, size=actions.shape)
        if self.settings.form == "paper":
            return np.where(rng.random((len(actions), 1)) < epsilon, uniform, actions)
        # Choices are ordered, so most is learnt next to the best: slot by slot, and all together.
        own = rng.laplace(size=actions.shape) * (rng.random(actions.shape) < 3 * epsilon)
        shared = rng.laplace(size=(len(actions), 1)) * (rng.random((len(actions), 1)) < 3 * epsilon)
        own[:, :-1] += shared
        near = np.clip(actions + np.rint(2 * own).astype(int), 0, self._choices - 1)
        return np.where(rng.random(actions.shape) < epsilon / 2, uniform, near)

    def _learn(self, done: float, rng: np.random.Generator) -> Tensor:
        settings, weight = self.settings, self.settings.embedding_weight(done)
        places, batch = self.memory.sample(self._tensor(rng.random(settings.minibatch)))
        future = (1 - batch.terminal) * self.target.best_value(batch.next_state)
        refined = settings.cosine_target == "refined"
        swept_core = int(rng.integers(len(self._choices) - 1)) if refined else None
        q, cosine = self.network.judge(batch.state, batch.actions, swept_core)
        aim = batch.reward + settings.discount * future
        error = aim - q
        if settings.form == "paper":
            loss = embedding_loss(error, cosine, weight).mean()
            priority = error.abs() * (1 - weight * cosine)
        else:
            # A program's next phase cannot be foreseen, and must not drown what choices change.
            loss, priority = huber_loss(q, aim, delta=_HUBER_DELTA), error.abs()

        self._optimiser.param_groups[0]["lr"] = settings.rate(done)
        self._optimiser.zero_grad()
        torch.autograd.backward(loss)
        self._optimiser.step()
        self.memory.reprioritise(places, priority.detach())
        return loss.detach()

    def checkpoint(self) -> dict[str, NDArray[Any]]:
        """All that changes in training, as plain arrays."""
        moments = {
            f"adam.{index}.{name}": value
            for index, moments in self._optimiser.state_dict()["state"].items()
            for name, value in moments.items()
        }
        return {name: value.cpu().numpy() for name, value in (self.state_dict() | moments).items()}

    def restore(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        own, moments = {}, self._optimiser.state_dict()
        for key, array in arrays.items():
            if key.startswith("adam."):
                _, index, name = key.split(".")
                moments["state"].setdefault(int(index), {})[name] = torch.tensor(array)
            else:
                own[key] = torch.tensor(array)
        self.load_state_dict(own)
        self._optimiser.load_state_dict(moments)

    def _shaped(self, state: Floats) -> Floats:
        return state.reshape(-1, *self._state_shape)

    def _tensor(self, array: NDArray[Any]) -> Tensor:
        return torch.as_tensor(array, device=self._device)


def embedding_loss(error: Tensor, cosine: Tensor, weight: float) -> Tensor:
    """δ²/2 + λ·(1 − cosine)·|δ|, where |δ| only weighs: no gradient passes through it."""
    return error.square() / 2 + weight * (1 - cosine) * error.detach().abs()


def _checked_device(name: str) -> torch.device:
    try:
        device = torch.device(name)
        # Priorities are summed in double precision, which not every accelerator has.
        torch.zeros(1, dtype=torch.double, device=device).cpu()
    except (RuntimeError, AssertionError, TypeError, ImportError) as fault:
        reason = str(fault).splitlines()[0].split(". ")[0]
        raise SettingError(f"cannot train on device '{name}' ({reason}); try 'cpu'") from None
    return device
