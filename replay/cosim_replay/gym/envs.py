"""The vector environment, which steps all its runs as one batch, and a single one on top of it."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal, TypeAlias, get_args

import numpy as np
from gymnasium import Env
from gymnasium.error import InvalidAction, ResetNeeded
from gymnasium.spaces import Box, MultiDiscrete
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike

from cosim.arrays import Bools, Floats, Ints
from cosim.errors import SettingError, unknown_name
from cosim.managers.api import Decision
from cosim.managers.qutm import paper
from cosim.managers.qutm.classes import Classes, fit_classes
from cosim.managers.qutm.controls import STATE_BOUND, Controls
from cosim.managers.qutm.extended import ExtendedControls
from cosim_replay.experiment import Source, Sources
from cosim_replay.gym import speed_reward
from cosim_replay.gym.episodes import Episodes
from cosim_replay.gym.raw import RawControls
from cosim_replay.gym.speed_reward import RewardWeights, SpeedReward
from cosim_replay.simulation import Simulation
from cosim_replay.summary import Summary, summarise

Interface: TypeAlias = Literal["paper", "extended", "raw"]
Info: TypeAlias = dict[str, Any]

_PROFILE_RUNS, _PROFILE_EPOCHS = 32, 100


class ThermalVectorEnv(VectorEnv[Floats, ArrayLike, Any]):
    """`num_envs` runs in closed loop. A run that has ended begins anew at the next step.

    `options` are those of `Episodes`. `docs/gymnasium.md` lists states, actions and rewards.
    """

    metadata: ClassVar[Info] = {"autoreset_mode": AutoresetMode.NEXT_STEP}  # type: ignore[misc]

    def __init__(
        self,
        num_envs: int = 1,
        workloads: Source | Sequence[Sources] | None = None,
        interface: Interface = "paper",
        *,
        classes: Classes | None = None,
        wake_action: bool = False,
        reward_weights: RewardWeights = RewardWeights(),  # noqa: B008
        **options: Any,
    ) -> None:
        if interface not in get_args(Interface):
            raise SettingError(unknown_name("interface", interface, get_args(Interface)))
        if num_envs < 1:
            raise SettingError(f"num_envs must be at least 1, not {num_envs}")
        self.num_envs, self.episodes = num_envs, Episodes(workloads, **options)
        self.simulation = simulation = _simulation(self.episodes, num_envs)
        setup, seen = simulation.setup, simulation.observation
        if interface != "raw" and (reason := setup.missing_knobs.get("low_power")):
            raise SettingError(f"the interface '{interface}' puts banks to sleep, but {reason}")

        runs = simulation.state.runs
        names = (paper if interface == "paper" else speed_reward).REWARD_TERMS
        self._terms, self._done = np.zeros((num_envs, len(names))), runs["done"]
        self._facts = {name: runs[name] for name in ("time_s", "limit_c", "peak_c", "power_w")}
        self._facts |= {f"reward_{name}": self._terms[:, at] for at, name in enumerate(names)}
        self._controls: Controls | RawControls
        self._speed, self.classes = None, None
        if interface == "paper":
            self.classes = classes or _profile(self.episodes)
            actions = paper.MEMORY_ACTIONS + wake_action
            self._controls = paper.PaperControls(setup, seen, self.classes, actions)
            self._score = self._controls.scorer(self._terms)
        else:
            self._controls = (RawControls if interface == "raw" else ExtendedControls)(setup, seen)
            self._speed = SpeedReward(simulation, reward_weights, self._terms)
            self._score = self._speed.score

        state = self._controls.state
        self._state = state if interface == "extended" else state[:, 0]
        self.single_observation_space = Box(-STATE_BOUND, STATE_BOUND, self._state.shape[1:])
        self.single_action_space = MultiDiscrete(self._controls.choices)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._begun = False

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Floats, Info]:
        super().reset(seed=seed)
        self._restart(np.arange(self.num_envs))
        self._controls.read()
        self._terms[:], self._begun = 0, True
        return self._state.copy(), self._info()

    def step(self, actions: ArrayLike) -> tuple[Floats, Floats, Bools, Bools, Info]:
        self._advance(np.asarray(actions))
        return self._state.copy(), self._terms.sum(axis=1), *self._endings(), self._info()

    def summary(self, index: int = 0) -> Summary:
        """One run's figures so far, as `cosim_replay.run` gives them."""
        return summarise(self.simulation, index, "agent")

    def _advance(self, actions: Ints) -> None:
        self._accept(actions)
        (ended,) = self._done.nonzero()
        self._controls.act()
        self.simulation.step(self._controls.decision)
        if ended.size:
            self._restart(ended)
        self._controls.read()
        self._score()
        if ended.size:
            self._terms[ended] = 0

    def _endings(self) -> tuple[Bools, Bools]:
        """Terminated and truncated. The one fault is thermal runaway: every action is valid."""
        sound = self.simulation.state.runs["fault"] == 0
        truncated = self._done & sound & (self.episodes.duration_s is not None)
        return self._done & ~truncated, truncated

    def _accept(self, actions: Ints) -> None:
        held, choices = self._controls.actions, self._controls.choices
        if not self._begun:
            raise ResetNeeded("call reset() before step()")
        if actions.shape != held.shape or actions.dtype.kind not in "iub":
            raise InvalidAction(
                f"actions must be integers of shape {held.shape},"
                f" not {actions.dtype} of shape {actions.shape}"
            )
        held[:] = actions
        # Read as unsigned, a negative number is past any bound too.
        if np.count_nonzero(beyond := held.view(np.uint64) >= choices.view(np.uint64)):
            run, slot = np.argwhere(beyond)[0]
            raise InvalidAction(
                f"slot {slot} of an action must be from 0 to {choices[slot] - 1},"
                f" not {actions[run, slot]}"
            )

    def _restart(self, runs: Ints) -> None:
        self.simulation.restart(runs, [self.episodes.draw(self.np_random) for _ in runs])
        if self._speed:
            self._speed.restart(runs)

    def _info(self) -> Info:
        info = {name: values.copy() for name, values in self._facts.items()}
        # Gymnasium marks which runs have a key, and here all do.
        return info | dict.fromkeys([f"_{key}" for key in info], np.ones(self.num_envs, np.bool_))


class ThermalEnv(Env[Floats, ArrayLike]):
    """One run in closed loop, with the arguments of `ThermalVectorEnv` but for `num_envs`."""

    def __init__(
        self,
        workloads: Source | Sequence[Sources] | None = None,
        interface: Interface = "paper",
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        if render_mode is not None:
            # Libraries that try a mode first, as Stable-Baselines3 does, expect this type.
            raise TypeError(f"the environment does not render, so not as '{render_mode}'")
        self._batch = ThermalVectorEnv(1, workloads, interface, **options)
        self.observation_space = self._batch.single_observation_space
        self.action_space = self._batch.single_action_space
        self._ended = False

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Floats, Info]:
        super().reset(seed=seed)
        self._batch.np_random, self._ended = self.np_random, False
        return self._batch.reset()[0][0], self._info()

    def step(self, action: ArrayLike) -> tuple[Floats, float, bool, bool, Info]:
        if self._ended:
            raise ResetNeeded("the episode has ended; call reset()")
        batch = self._batch
        batch._advance(np.asarray(action)[None])
        self._ended = batch._done.item()
        terminated = self._ended and batch._endings()[0].item()
        state, reward = batch._state[0].copy(), sum(batch._terms[0].tolist())
        return state, reward, terminated, self._ended and not terminated, self._info()

    def summary(self) -> Summary:
        """The episode's figures so far, as `cosim_replay.run` gives them."""
        return self._batch.summary()

    def _info(self) -> Info:
        return {name: values.item() for name, values in self._batch._facts.items()}


def _simulation(episodes: Episodes, runs: int) -> Simulation:
    points = [episodes.draw(np.random.default_rng(0))] * runs
    return Simulation(
        episodes.chip, points, duration_s=episodes.duration_s, spare=episodes.workloads
    )


def _profile(episodes: Episodes) -> Classes:
    """Fit the classes to the episodes' first epochs, each run at a frequency of its own."""
    rng, clock = np.random.default_rng(0), episodes.chip.platform.cores.clock
    simulation = _simulation(episodes, _PROFILE_RUNS)
    simulation.restart(np.arange(_PROFILE_RUNS), [episodes.draw(rng) for _ in simulation.points])
    decision = Decision(np.linspace(clock.min_ghz, clock.max_ghz, _PROFILE_RUNS)[:, None])
    seen, samples = simulation.observation, []
    for _ in range(_PROFILE_EPOCHS):
        live = ~simulation.state.runs["done"]
        simulation.step(decision)
        used = live[:, None] & (seen.instructions > 0)
        accesses_per_s = seen.bank_accesses[live].ravel() / episodes.chip.epoch_s
        samples.append((seen.ipc[used], seen.utilisation[live].ravel(), accesses_per_s))
    return fit_classes(*map(np.concatenate, zip(*samples, strict=True)))
