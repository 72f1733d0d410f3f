"""Synthetic stacks that the physics and solver tests share."""

import numpy as np
import pytest

from cosim.thermal.coolant import channel_layer
from cosim.thermal.stack import (
    INTERFACE,
    SILICON,
    Block,
    Channels,
    Grid,
    Layer,
    Material,
    SecondaryPath,
    Stack,
)


def _cut_up(random, pieces, left, bottom, width, height):
    if pieces == 1:
        return [(left, bottom, width, height)]
    share, half = random.uniform(0.25, 0.75), pieces // 2
    if width > height:
        first = left, bottom, share * width, height
        second = left + share * width, bottom, (1 - share) * width, height
    else:
        first = left, bottom, width, share * height
        second = left, bottom + share * height, width, (1 - share) * height
    return _cut_up(random, half, *first) + _cut_up(random, pieces - half, *second)


def _irregular(seed=0, grid=Grid(6, 9), *, mixed=True, secondary=True):  # noqa: B008
    """Two dies of uneven blocks on an oblong chip."""
    random = np.random.default_rng(seed)

    def blocks(name, pieces):
        return tuple(
            Block(
                f"{name}{n}",
                *place,
                Material(*random.uniform([5, 1e6], [300, 4e6])) if mixed and n % 2 else None,
            )
            for n, place in enumerate(_cut_up(random, pieces, 0.0, 0.0, 0.012, 0.007))
        )

    die = blocks("a", 7)
    if not grid:
        return Stack((Layer(die, 1e-4, dissipates=True), Layer(die, 2e-5, INTERFACE)), grid=None)
    layers = (
        Layer(die, 1e-4, dissipates=True),
        Layer(blocks("bond", 3), 2e-5, INTERFACE),
        Layer(blocks("b", 4), 5e-5, dissipates=True),
    )
    return Stack(layers, secondary=SecondaryPath() if secondary else None, grid=grid)


def _cooled(cells, width_m=0.003, height_m=0.002, **settings):
    """A heater over a layer of channels."""
    whole = (Block("heater", 0, 0, width_m, height_m),)
    channels = channel_layer(Channels(tuple(cells), **settings), width_m, height_m, 1e-4, SILICON)
    layers = Layer(whole, 1e-4, dissipates=True), channels, Layer(whole, 1e-4, INTERFACE)
    return Stack(layers, grid=Grid(len(cells), len(cells[0]), "avg"))


@pytest.fixture(scope="session")
def irregular():
    return _irregular


@pytest.fixture(scope="session")
def cooled():
    return _cooled
