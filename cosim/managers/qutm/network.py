"""The forward pass of a trained policy, without torch."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cosim.arrays import Floats, Ints
from cosim.jit import tight_kernel
from cosim.managers.qutm.controls import FREQUENCY_ACTIONS

# tanh* joins the values of tanh at these points and their negatives, and is flat beyond.
TANH_POINTS = (0.0, 0.5, 1.0, 1.5, 2.0, 3.0)
_SLOPES = np.append(np.diff(np.tanh(TANH_POINTS)) / np.diff(TANH_POINTS), 0.0)
# The same curve as a sum of weight·clip(x, −bound, bound), which needs no branch.
TANH_TERMS = tuple(
    (np.float32(weight), np.float32(bound))
    for weight, bound in zip(-np.diff(_SLOPES), TANH_POINTS[1:], strict=True)
)


class Network(NamedTuple):
    """Dense layers, the last of which scores every choice.

    Each row of a state scores the frequencies of the cores that it stands for, in order, and then
    the memory actions. The rows' memory scores add up, and each slot takes its best.
    """

    widths: Ints  # of the input and of each layer's output
    parameters: Floats  # each layer's (inputs, outputs) weights, then its biases
    activations: Floats  # (2, widest): scratch
    memory_scores: Floats  # (memory actions,): scratch

    @classmethod
    def of(cls, layers: Sequence[tuple[Floats, Floats]], memory_actions: int) -> "Network":
        widths = np.array([len(layers[0][0]), *(len(biases) for _, biases in layers)])
        parameters = np.concatenate([part.ravel() for layer in layers for part in layer])
        scratch = np.zeros((2, widths.max()), np.float32), np.zeros(memory_actions, np.float32)
        return cls(widths, parameters.astype(np.float32), *scratch)


@tight_kernel
def choose(network: Network, state: Floats, actions: Ints) -> None:
    """Fill `actions`, (runs, cores + 1), for `state`, (runs, rows, width)."""
    scores, memory_scores = network.activations[len(network.widths) % 2], network.memory_scores
    row_cores = (actions.shape[1] - 1) // state.shape[1]
    for run in range(len(state)):
        for action in range(len(memory_scores)):
            memory_scores[action] = 0
        for row in range(state.shape[1]):
            _forward(network, state[run, row])
            for core in range(row_cores):
                own = scores[core * FREQUENCY_ACTIONS : (core + 1) * FREQUENCY_ACTIONS]
                actions[run, row * row_cores + core] = _best(own)
            for action in range(len(memory_scores)):
                memory_scores[action] += scores[row_cores * FREQUENCY_ACTIONS + action]
        actions[run, -1] = _best(memory_scores)


@tight_kernel
def _forward(network: Network, values: Floats) -> None:
    """The layers write to the two rows of `activations` by turns."""
    parameters, layers = network.parameters, len(network.widths) - 1
    for layer in range(layers):
        outputs = network.activations[layer % 2][: network.widths[layer + 1]]
        _dense(parameters, values, outputs)
        if layer < layers - 1:
            for unit in range(len(outputs)):
                outputs[unit] = tanh_star(outputs[unit])
        parameters, values = parameters[(len(values) + 1) * len(outputs) :], outputs


@tight_kernel
def _dense(parameters: Floats, inputs: Floats, outputs: Floats) -> None:
    width, whole = len(outputs), len(inputs) // 4 * 4
    biases = parameters[len(inputs) * width :]
    for unit in range(width):
        outputs[unit] = biases[unit]
    # Four inputs at a time, so that each output is stored less often.
    for first in range(0, whole, 4):
        x0, x1, x2, x3 = inputs[first], inputs[first + 1], inputs[first + 2], inputs[first + 3]
        w0, w1 = parameters[first * width :], parameters[(first + 1) * width :]
        w2, w3 = parameters[(first + 2) * width :], parameters[(first + 3) * width :]
        for unit in range(width):
            outputs[unit] += x0 * w0[unit] + x1 * w1[unit] + x2 * w2[unit] + x3 * w3[unit]
    for rest in range(whole, len(inputs)):
        x0, w0 = inputs[rest], parameters[rest * width :]
        for unit in range(width):
            outputs[unit] += x0 * w0[unit]


@tight_kernel
def tanh_star(value: np.float32) -> np.float32:
    total = np.float32(0)
    for weight, bound in TANH_TERMS:
        total += weight * min(max(value, -bound), bound)
    return total


@tight_kernel
def _best(scores: Floats) -> int:
    """The first of the highest."""
    best, highest = 0, scores[0]
    for index in range(1, len(scores)):
        if scores[index] > highest:
            best, highest = index, scores[index]
    return best
