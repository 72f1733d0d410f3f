"""Patterns of power that are even or odd about the axes of a symmetric chip.

Patterns of different parity excite different modes, so each parity is a problem of its own, and
four problems of a quarter of the size take a sixteenth of the work.
"""

from itertools import product

import numpy as np

from cosim.arrays import Floats, Ints
from cosim.thermal.linear import cheapest_method
from cosim.thermal.network import Network
from cosim.thermal.stack import Stack


def find_mirrors(network: Network) -> list[Ints]:
    """For each axis about which the chip is symmetric, each source's twin."""
    if not network.stack.grid:
        return []
    solve, mirrors = cheapest_method(network.circuit, calls=2, vectors=2).factorise(0.0), []
    power_w = np.random.default_rng(0).normal(size=len(network.stack.sources))
    for axis in (-1, -2):
        twins = _twins(network.stack, axis)
        own_k, image_k = network.cells(solve(network.heating(np.array([power_w, power_w[twins]]))))
        mirrored = np.abs(image_k - np.flip(own_k, axis)).max() < 1e-4 * np.abs(own_k).max()
        if mirrored and (twins[twins] == np.arange(len(twins))).all():
            mirrors.append(twins)
    if len(mirrors) == 2 and (mirrors[0][mirrors[1]] != mirrors[1][mirrors[0]]).any():
        mirrors.pop()
    return mirrors


def parities(mirrors: list[Ints], sources: int) -> list[Floats]:
    """An orthonormal basis of the sources, as (patterns, sources) for each parity."""
    identity, found = np.eye(sources), []
    for signs in product((1, -1), repeat=len(mirrors)):
        patterns = identity
        for sign, twins in zip(signs, mirrors, strict=True):
            patterns = patterns + sign * patterns[twins]
        # Twins have the same pattern, and a source on an axis has no odd one.
        first = (np.diag(patterns) != 0) & ~np.tril(patterns, -1).any(axis=1)
        if first.any():
            found.append(patterns[first] / np.linalg.norm(patterns[first], axis=1, keepdims=True))
    return found


def _twins(stack: Stack, axis: int) -> Ints:
    """For each source, the one that its mirror image would be on a symmetric chip."""
    places = np.array(
        [
            (index, block.bottom_m + block.height_m / 2, block.left_m + block.width_m / 2)
            for index, layer in enumerate(stack.layers)
            if layer.dissipates
            for block in layer.blocks
        ]
    )
    images = places.copy()
    images[:, axis] = (stack.height_m, stack.width_m)[axis] - places[:, axis]
    return np.array([np.abs(places - image).sum(axis=1).argmin() for image in images])
