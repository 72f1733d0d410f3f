"""Train a 3QUTM policy, from the start, from another policy or from a checkpoint."""

import logging
import math
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from cosim.arrays import Floats
from cosim.errors import InputError, SettingError
from cosim.managers.qutm.paper import MEMORY_ACTIONS
from cosim.managers.qutm.policy import Domain, Policy
from cosim_adapters.policy_file import read_policy
from cosim_replay.gym.envs import ThermalVectorEnv
from cosim_replay.gym.speed_reward import RewardWeights
from cosim_replay.platforms import load_platform
from cosim_replay.policies import SHIPPED_PLATFORMS, shipped_path
from cosim_replay.training import folder
from cosim_replay.training.curve import Score, judge
from cosim_replay.training.settings import Settings, settings_for
from cosim_replay.training.workloads import training_workloads

_BEST = "best."  # marks the best weights so far in a checkpoint
_OFTEN = 0.1  # a share of epochs over the limit that deserves a warning


@dataclass(frozen=True)
class Trained:
    policy: Policy  # of the round with the highest reward
    curve: tuple[Score, ...]
    settings: Settings


def train_3qutm(
    out: str | os.PathLike[str] | None = None,
    *,
    overwrite: bool = False,
    resume: bool = False,
    device: str = "cpu",
    checkpoint_s: float = 10.0,
    progress: Callable[[Score, Settings], None] | None = None,
    **changes: Any,
) -> Trained:
    """Train with the default `Settings` of a form, but for `changes`.

    The folder `out` gets the policy and its curve, and meanwhile a checkpoint after a round
    whenever `checkpoint_s` have passed. `progress` is told each round's score.
    """
    began_s, path = time.process_time(), None if out is None else Path(out)
    if find_spec("torch") is None:
        raise SettingError(
            "training needs PyTorch; install cosim with its extra `learn`,"
            " as in `pip install '.[learn]'` from a checkout"
        )
    if resume:
        arrays, standing = _checkpoint(path, overwrite, changes)
        settings, curve = standing.settings, list(standing.curve)
        began_s -= curve[-1].cpu_s
    else:
        settings, curve = settings_for(**changes), []
        if path:
            folder.claim(path, overwrite=overwrite)
    parent = _parent(settings) if settings.fine_tune and not resume else None
    env = training_env(settings)
    domain = Domain.of(env.episodes.chip.platform, env.episodes.chip.epoch_s, env.episodes.limits_c)
    origin = asdict(settings) | {"fine_tune": bool(settings.fine_tune)}  # a path would not travel

    def policy_of(weights: Mapping[str, Floats]) -> Policy:
        return Policy(settings.form, domain, weights, env.classes, origin)

    from cosim_replay.training.learner import Learner

    learner = Learner(settings, env, device)
    if parent:
        learner.inherit(parent.weights)
    best = learner.network.weights()
    if path and resume:
        try:
            best = {name: arrays.pop(_BEST + name) for name in best}
            learner.restore(arrays)
        except (LookupError, RuntimeError, ValueError):
            misfit = ValueError("it does not fit the network of its settings")
            raise folder.CHECKPOINT.damaged(path / folder.CHECKPOINT_FILE, misfit) from None

    saved_s = -math.inf
    with _one_thread():
        for number in range(len(curve), settings.rounds + 1):
            loss = learner.play(number - 1) if number else None
            weights = learner.network.weights()
            reward, over = judge(policy_of(weights), env, settings.episode_epochs)
            best = weights if all(reward > score.reward for score in curve) else best
            updates, cpu_s = number * settings.updates_per_round, time.process_time() - began_s
            curve.append(Score(number, updates, cpu_s, loss, reward, over))
            if path and time.monotonic() - saved_s > checkpoint_s:
                arrays = learner.checkpoint() | {_BEST + name: best[name] for name in best}
                folder.write_checkpoint(path, arrays, folder.Standing(settings, tuple(curve)))
                saved_s = time.monotonic()
            if progress:
                progress(curve[-1], settings)
    if (over := max(curve, key=lambda score: score.reward).share_over_limit) > _OFTEN:
        logging.getLogger("cosim").warning(
            f"the best policy is over the limit in {over:.0%} of the epochs; train for more rounds,"
            " or raise lowest_limit_c and highest_limit_c if this chip and form cannot keep them"
        )
    trained = Trained(policy_of(best), tuple(curve), settings)
    if path:
        folder.write_results(path, trained.policy, curve)
    return trained


def training_env(settings: Settings) -> ThermalVectorEnv:
    platform = load_platform(settings.platform or "3d-4core")
    return ThermalVectorEnv(
        settings.runs,
        settings.workloads or training_workloads(platform),
        settings.form,
        wake_action=settings.wake_action,
        reward_weights=RewardWeights(
            settings.energy_weight, settings.overshoot_per_k, settings.margin_k
        ),
        platform=settings.platform and platform,
        lpm=settings.lpm,
        epoch_ms=settings.epoch_ms,
        limit_c=(settings.lowest_limit_c, settings.highest_limit_c),
        start="varied",
        duration_s=settings.episode_epochs * settings.epoch_ms * 1e-3,
    )


def _checkpoint(
    path: Path | None, overwrite: bool, changes: Mapping[str, Any]
) -> tuple[dict[str, Any], folder.Standing]:
    if path is None or overwrite:
        raise SettingError("--resume needs the training's folder as --out, and no --overwrite")
    arrays, standing = folder.read_checkpoint(path)
    begun = asdict(standing.settings)
    for name, value in asdict(settings_for(**begun | dict(changes))).items():
        if value != begun[name]:
            raise InputError(f"began with {name}={begun[name]}; resume it unchanged", path)
    return arrays, standing


def _parent(settings: Settings) -> Policy:
    name = settings.fine_tune or ""
    shipped = name in SHIPPED_PLATFORMS
    path = shipped_path(name, settings.lpm or "comet", settings.form) if shipped else Path(name)
    parent = read_policy(path)
    actions, width = parent.weights["memory_table"].shape
    needed = {"form": parent.form, "embedding_width": width}
    needed |= {"wake_action": actions > MEMORY_ACTIONS} if parent.form == "paper" else {}
    for key, value in needed.items():
        if getattr(settings, key) != value:
            raise InputError(f"was trained with {key}={value}; fine-tune it with the same", name)
    return parent


@contextmanager
def _one_thread() -> Iterator[None]:
    """The matrices are too small to share out, and results then repeat on any number of cores."""
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
