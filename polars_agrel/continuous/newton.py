"""Newton's method for many small problems at once."""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from polars_agrel._arrays.segments import Array

_STEP = 1e-3
_SETTLED = 1e-5
_LONGEST_MOVE = 2.0
_MOST_ITERATIONS = 60
_MOST_HALVINGS = 12


def to_search_scale(ratio: Array) -> Array:
    """A start for the search, away from zero, where the slope always vanishes."""
    return np.arcsinh(np.sqrt(np.clip(ratio, 0.2, 1e11)))


def from_search_scale(point: Array) -> Array:
    """Like a square near zero, so that a variance can reach it, and like an exponential far away."""
    return np.sinh(point) ** 2


def minimise(
    function: Callable[[Array], Array],
    start: Array,
    bounds: Array,
    on_step: Callable[[], None] = lambda: None,
) -> Array:
    """`function` maps points, one in each row, to values. A row's path never depends on the others."""
    point, value = start, function(start)
    active = np.ones(len(point), bool)
    for _ in range(_MOST_ITERATIONS):
        move = _newton_move(function, point, value) * active[:, None]
        # Newton's method converges quadratically, so a move this small needs no checking.
        is_last = np.abs(move).max(axis=1) < _SETTLED
        point = np.where(is_last[:, None], point + move, point)
        active &= ~is_last
        pending = active.copy()
        for _ in range(_MOST_HALVINGS):
            if not pending.any():
                break
            trial = np.clip(point + move, -bounds, bounds)
            trial_value = function(trial)
            better = pending & (trial_value < value)
            point, value = np.where(better[:, None], trial, point), np.where(better, trial_value, value)
            pending &= ~better
            move /= 3
        active &= ~pending
        on_step()
        if not active.any():
            break
    return point


def _newton_move(function: Callable[[Array], Array], point: Array, value: Array) -> Array:
    steps = _STEP * np.eye(point.shape[1])
    ahead, behind = (np.column_stack([function(point + sign * step) for step in steps]) for sign in (1, -1))
    gradient = (ahead - behind) / (2 * _STEP)
    hessian = (ahead + behind - 2 * value[:, None])[:, :, None] * steps / _STEP**3
    for i, j in combinations(range(len(steps)), 2):
        both = function(point + steps[i] + steps[j])
        hessian[:, i, j] = hessian[:, j, i] = (both - ahead[:, i] - ahead[:, j] + value) / _STEP**2
    # With curvatures taken as positive, the move is downhill even where the function is concave.
    curvature, axes = np.linalg.eigh(hessian)
    along_axes = np.einsum("gij,gi->gj", axes, gradient) / np.maximum(np.abs(curvature), 1e-6)
    return -np.einsum("gij,gj->gi", axes, np.clip(along_axes, -_LONGEST_MOVE, _LONGEST_MOVE))
