"""The small linear model that a closed loop steps once per epoch."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cosim.arrays import Floats
from cosim.errors import SettingError
from cosim.thermal.stack import Stack, require_positive

TOLERANCE_K = 0.01


@dataclass(frozen=True, eq=False)
class EpochModel:
    """`x ← x∘decay + power_w @ input_gain`, then `T = ambient_k + x @ output_gain`.

    Power and temperature are those of the stacks' sources, one stack after the other. When each
    epoch restarts from block temperatures, as in CoMeT, `decay` is a matrix: `x @ decay`.
    """

    decay: Floats  # (states,) or (states, states)
    input_gain: Floats  # (sources, states)
    output_gain: Floats  # (states, sources)
    steady_state: Floats  # (sources, states): the state per watt held for ever
    ambient_k: float
    error_k: float  # the largest found against the full network
    epoch_s: float
    match: str | None = None

    @property
    def states(self) -> int:
        return len(self.decay)

    def step(self, state: Floats, power_w: Floats) -> Floats:
        kept = state * self.decay if self.decay.ndim == 1 else state @ self.decay
        return kept + power_w @ self.input_gain

    def temperature_k(self, state: Floats) -> Floats:
        return self.ambient_k + state @ self.output_gain


def build_epoch_model(
    stacks: Sequence[Stack],
    epoch_s: float,
    match: str | None = None,
    tolerance_k: float = TOLERANCE_K,
) -> EpochModel:
    """The model of uncoupled `stacks` with the fewest states that keep within `tolerance_k`."""
    from cosim.thermal.reduction import reduce_stack

    require_positive("thermal model", epoch=epoch_s, tolerance=tolerance_k)
    if len({stack.ambient_k for stack in stacks}) != 1:
        raise SettingError("the stacks of one model must share one ambient temperature")
    return _side_by_side([reduce_stack(stack, epoch_s, match, tolerance_k) for stack in stacks])


def start_from(
    model: EpochModel,
    stacks: Sequence[Stack],
    named_k: Sequence[Floats],
    tolerance_k: float = TOLERANCE_K,
) -> tuple[EpochModel, Floats]:
    """A model and its state, starting at the temperatures of each stack's `node_names`.

    Power cannot lead to every start, so the model gains modes that no power drives and that hold
    the start's own decay. The state reads back as exactly the given source temperatures.
    """
    from cosim.thermal.reduction import free_response

    rises_k = [np.asarray(values, float) - model.ambient_k for values in named_k]
    if [rise_k.shape for rise_k in rises_k] != [(len(stack.node_names),) for stack in stacks]:
        raise SettingError("a start needs one temperature for each of every stack's node_names")
    if model.decay.ndim == 2:  # the states are the named nodes
        return model, np.concatenate(rises_k)
    free = _side_by_side(
        [
            free_response(stack, rise_k, model.epoch_s, model.match, tolerance_k / 4)
            for stack, rise_k in zip(stacks, rises_k, strict=True)
        ]
    )
    extended = EpochModel(
        np.append(model.decay, free.decay),
        np.hstack([model.input_gain, free.input_gain]),
        np.vstack([model.output_gain, free.output_gain]),
        np.hstack([model.steady_state, free.steady_state]),
        model.ambient_k,
        model.error_k + free.error_k,
        model.epoch_s,
        model.match,
    )
    return extended, np.append(np.zeros(model.states), np.ones(free.states))


def _side_by_side(models: list[EpochModel]) -> EpochModel:
    def joined(arrays: list[Floats]) -> Floats:
        if arrays[0].ndim == 1:
            return np.concatenate(arrays)
        return np.block(
            [
                [a if i == j else np.zeros((len(a), b.shape[1])) for j, b in enumerate(arrays)]
                for i, a in enumerate(arrays)
            ]
        )

    return EpochModel(
        joined([model.decay for model in models]),
        joined([model.input_gain for model in models]),
        joined([model.output_gain for model in models]),
        joined([model.steady_state for model in models]),
        models[0].ambient_k,
        max(model.error_k for model in models),
        models[0].epoch_s,
        models[0].match,
    )
