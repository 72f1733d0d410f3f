"""The learning curve: how the policy does after each round, on fixed training episodes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from cosim.jit import bind
from cosim.managers.qutm.network import choose
from cosim.managers.qutm.policy import Policy
from cosim_replay.gym.envs import ThermalVectorEnv

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_JUDGING_SEED = 0


@dataclass(frozen=True)
class Score:
    """Round 0 is the policy before training."""

    round: int
    updates: int
    cpu_s: float
    loss: float | None  # the mean of the round's updates
    reward: float  # for an epoch, on average
    share_over_limit: float  # of the epochs


def judge(policy: Policy, env: ThermalVectorEnv, epochs: int) -> tuple[float, float]:
    """The reward and share over the limit of the policy as deployed, but with no guard."""
    first, _ = env.reset(seed=_JUDGING_SEED)
    state = first.reshape(env.num_envs, -1, first.shape[-1])
    actions = np.zeros((env.num_envs, policy.domain.cores + 1), np.int64)
    decide, rewards, over = bind(choose, policy.network(), state, actions), [], []
    for _ in range(epochs):
        decide()
        after, reward, _, _, info = env.step(actions)
        state[:] = after.reshape(state.shape)
        rewards.append(reward)
        over.append(info["peak_c"] > info["limit_c"])
    return float(np.mean(rewards)), float(np.mean(over))


def plot_curve(curve: Sequence[Score], title: str) -> Figure:
    from matplotlib.figure import Figure

    panels = {
        "Reward per epoch": [score.reward for score in curve],
        "Epochs over the limit, %": [100 * score.share_over_limit for score in curve],
        "Loss": [np.nan if score.loss is None else score.loss for score in curve],
    }
    figure = Figure(figsize=(8, 6.5), dpi=120, layout="constrained")
    axes = figure.subplots(len(panels), sharex=True)
    for ax, (label, values) in zip(axes, panels.items(), strict=True):
        ax.plot([score.updates for score in curve], values, marker=".", linewidth=1)
        ax.set_ylabel(label)
        ax.grid(alpha=0.3)
    best = max(curve, key=lambda score: score.reward)
    axes[0].plot(best.updates, best.reward, "*", markersize=12, label="the policy kept")
    axes[0].legend(loc="lower right", frameon=False)
    axes[1].set_ylim(bottom=0)
    axes[-1].set_xlabel("Updates")
    figure.suptitle(title, parse_math=False)
    return figure
