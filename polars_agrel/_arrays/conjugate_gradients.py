"""Positive definite systems, one for each group, known only by their product with a vector."""

from collections.abc import Callable

import numpy as np

from polars_agrel._arrays.segments import Array, Segments

_TOLERANCE = 1e-11
_MOST_STEPS = 100


def solve(unknowns: Segments, product: Callable[[Array], Array], diagonal: Array, target: Array) -> Array:
    """`diagonal` need only be near the matrices' own. A group's steps never depend on the others."""
    solution, left = np.zeros(len(target)), target
    direction = left / diagonal
    size = unknowns.sum(left * direction)
    small_enough = _TOLERANCE**2 * size
    for _ in range(_MOST_STEPS):
        if not (is_open := size > small_enough).any():
            break
        image = product(direction)
        curvature = unknowns.sum(direction * image)
        step = np.where(is_open & (curvature > 0), size / curvature, 0)[unknowns.ids]
        solution, left = solution + step * direction, left - step * image
        previous, size = size, unknowns.sum(left**2 / diagonal)
        direction = left / diagonal + np.where(is_open, size / previous, 0)[unknowns.ids] * direction
    return solution
