"""Loops over vectors that allocate nothing."""

from cosim.arrays import Floats, Ints
from cosim.jit import tight_kernel


@tight_kernel
def fill(array: Floats | Ints, value: float) -> None:
    for index in range(len(array)):
        array[index] = value


@tight_kernel
def dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for index in range(len(first)):
        total += first[index] * second[index]
    return total


@tight_kernel
def add_product(total: Floats, vector: Floats, matrix: Floats) -> None:
    """`total += vector @ matrix`, four rows at a time, skipping those with zero weight."""
    last = len(vector) - 1
    for a in range(0, len(vector), 4):
        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
        wa, wb, wc, wd = vector[a], vector[b] * (b > a), vector[c] * (c > b), vector[d] * (d > c)
        if wa != 0 or wb != 0 or wc != 0 or wd != 0:
            row_a, row_b, row_c, row_d = matrix[a], matrix[b], matrix[c], matrix[d]
            for at in range(len(total)):
                total[at] += wa * row_a[at] + wb * row_b[at] + wc * row_c[at] + wd * row_d[at]
