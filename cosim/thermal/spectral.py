"""A direct solver for grids whose layers are each of one material.

A cosine transform of every layer leaves one tridiagonal system per spatial frequency. Only the
links from edge cells to the rim couple frequencies. The heat through those links is solved for
first (the Woodbury identity), separately for the four symmetries of the chip under mirroring.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from cosim.arrays import Floats
from cosim.thermal.circuit import Sheets

_BATCH_VALUES = 2**18  # keeps a batch of right-hand sides in the processor's cache


@dataclass(frozen=True, eq=False)
class _Symmetry:
    """The frequencies that are even or odd about each axis, and their edge links."""

    frequencies: tuple[slice, slice]
    at_north: Floats  # each vertical frequency's value on the edge
    at_west: Floats
    from_rim: Floats  # (links, rim nodes): the rim's temperature as each link sees it
    conductance: Floats  # (links, links): heat per unloaded temperature difference


class SpectralSolver:
    """Solves `(G + shift·C)·θ = heat` for the averaged layers."""

    def __init__(self, sheets: Sheets, shift_per_s: float) -> None:
        self._sheets = sheets
        layers, rows, cols = sheets.shape
        self._by_row, row_stiffness = _cosines(rows)
        self._by_col, col_stiffness = _cosines(cols)
        down = sheets.down_w_k
        own = sheets.ambient_w_k + shift_per_s * sheets.capacity_j_k
        pivots = (own + np.append(down, 0) + np.append(0, down))[:, None, None] + (
            np.outer(sheets.south_w_k, row_stiffness)[:, :, None]
            + np.outer(sheets.east_w_k, col_stiffness)[:, None, :]
        )
        for layer in range(1, layers):
            pivots[layer] -= down[layer - 1] ** 2 / pivots[layer - 1]
        self._inverse_pivots = 1 / pivots
        self._multipliers = down[:, None, None] / pivots[:-1]

        rim = sheets.rim
        self._rim_k_w = np.linalg.inv(rim.conductance + np.diag(shift_per_s * rim.capacity_j_k))
        impulses = np.zeros((len(rim.layers), *sheets.shape))
        impulses[np.arange(len(rim.layers)), rim.layers] = 1
        responses = self._through_layers(impulses)[:, rim.layers]
        self._symmetries = [self._symmetry(responses, *odd) for odd in product((0, 1), repeat=2)]

    def __call__(self, heat_w: Floats) -> Floats:
        heat_w, rise_k = np.asarray(heat_w, float), np.empty(heat_w.shape)
        batch = max(1, _BATCH_VALUES // heat_w.shape[1])
        for start in range(0, len(heat_w), batch):
            self._solve(heat_w[start : start + batch], rise_k[start : start + batch])
        return rise_k

    def _solve(self, heat_w: Floats, rise_k: Floats) -> None:
        count, shape, touching = len(heat_w), self._sheets.shape, self._sheets.rim.layers
        cells = heat_w.shape[1] - len(self._rim_k_w)
        spectrum = self._by_row @ heat_w[:, :cells].reshape(count, *shape) @ self._by_col.T
        unloaded = self._through_layers(spectrum.copy())[:, touching]
        rim_w = heat_w[:, cells:].copy()
        unloaded_rim = rim_w @ self._rim_k_w.T
        lost = np.empty_like(unloaded)
        for symmetry in self._symmetries:
            part = (..., *symmetry.frequencies)
            sides = unloaded[part] @ symmetry.at_west, symmetry.at_north @ unloaded[part]
            drop_k = np.concatenate(sides, axis=-1).reshape(count, -1)
            flow_w = (drop_k - unloaded_rim @ symmetry.from_rim.T) @ symmetry.conductance.T
            rim_w += flow_w @ symmetry.from_rim
            flow_w, split = flow_w.reshape(count, len(touching), -1), len(symmetry.at_north)
            lost[part] = flow_w[..., :split, None] * symmetry.at_west
            lost[part] += flow_w[..., None, split:] * symmetry.at_north[:, None]
        spectrum[:, touching] -= lost
        field_k = self._by_row.T @ self._through_layers(spectrum) @ self._by_col
        rise_k[:, :cells] = field_k.reshape(count, cells)
        rise_k[:, cells:] = rim_w @ self._rim_k_w.T

    def _through_layers(self, spectrum: Floats) -> Floats:
        """Solve every frequency's tridiagonal system, in place."""
        sheets = spectrum.swapaxes(0, 1)
        for layer, multiplier in enumerate(self._multipliers):
            sheets[layer + 1] += multiplier * sheets[layer]
        spectrum *= self._inverse_pivots
        for layer in reversed(range(len(self._multipliers))):
            sheets[layer] += self._multipliers[layer] * sheets[layer + 1]
        return spectrum

    def _symmetry(self, responses: Floats, odd_y: int, odd_x: int) -> _Symmetry:
        """Per layer, the links are west/east at each vertical frequency, then north/south."""
        sheets, rim = self._sheets, self._sheets.rim
        frequencies = slice(odd_y, None, 2), slice(odd_x, None, 2)
        at_north = np.sqrt(2) * self._by_row[frequencies[0], 0]
        at_west = np.sqrt(2) * self._by_col[frequencies[1], 0]
        green = responses[(..., *frequencies)].swapaxes(0, 1)  # (to, from, vertical, horizontal)
        crossed = green * np.outer(at_north, at_west)
        west_k_w = (green @ at_west**2)[..., None] * np.eye(len(at_north))
        north_k_w = (at_north**2 @ green)[..., None] * np.eye(len(at_west))
        blocks = np.block([[west_k_w, crossed], [crossed.swapaxes(2, 3), north_k_w]])
        layers, _, per_layer, _ = blocks.shape
        resistance_k_w = blocks.swapaxes(1, 2).reshape(layers * per_layer, layers * per_layer)

        from_rim = np.zeros((layers, per_layer, len(self._rim_k_w)))
        each, (_, rows, cols) = np.arange(layers)[:, None], sheets.shape
        if not odd_y:  # a ring has one temperature, so it drives only the constant frequency
            from_rim[each, 0, rim.entry_nodes[:, :2]] = np.sqrt(rows / 2) * np.array(
                [1, -odd_x or 1]
            )
        if not odd_x:
            signs = np.array([1, -odd_y or 1])
            from_rim[each, len(at_north), rim.entry_nodes[:, 2:]] = np.sqrt(cols / 2) * signs
        to_links = from_rim.reshape(layers * per_layer, len(self._rim_k_w))
        edge_w_k = np.repeat(sheets.edge_w_k[:, ::2], [len(at_north), len(at_west)], axis=1)
        resistance_k_w += np.diag(1 / edge_w_k.ravel()) + to_links @ self._rim_k_w @ to_links.T
        return _Symmetry(frequencies, at_north, at_west, to_links, np.linalg.inv(resistance_k_w))


def _cosines(cells: int) -> tuple[Floats, Floats]:
    """The orthonormal eigenvectors (rows) and eigenvalues of an insulated chain of cells."""
    angle = np.pi * np.arange(cells) / cells
    vectors = np.sqrt(2 / cells) * np.cos(np.outer(angle, np.arange(cells) + 0.5))
    vectors[0] /= np.sqrt(2)
    return vectors, 4 * np.sin(angle / 2) ** 2
