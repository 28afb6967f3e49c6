"""Newton's method for many small problems at once. A row's path never depends on the others."""

from collections.abc import Callable
from itertools import combinations, product
from typing import NamedTuple, TypeAlias

import numpy as np

from polars_agrel._arrays.segments import Array

Deviance: TypeAlias = Callable[[Array, Array], Array]
"""Maps points, one in each row, to values. Only the rows that its second argument marks need one."""

# A likelihood with few degrees of freedom can have a second peak. In 20,000 simulated designs, the
# largest where the first start missed the best fit had 13.
_FEW_DEGREES = 50
_STEP = 1e-3
# Newton's method converges quadratically, so after a move this small about its square is left.
_SETTLED = 1e-3
# After a move this small the curvature is much the same, and the last move needs only a new slope.
# What it leaves is a few times the product of the two moves, so it must be the smaller.
_NEARLY_SETTLED = 5e-3
_SETTLED_BY_SLOPE = 1e-4
_FORWARD_STEP = 1e-5
_NEGLIGIBLE_GAIN = 1e-5
_LONGEST_MOVE = 2.0
_ESCAPE = 0.2
_FARTHEST = 40.0
_MOST_ITERATIONS = 60
_MOST_SHORTENINGS = 8
_LEAST_START = 0.2


class Minimum(NamedTuple):
    point: Array
    value: Array
    converged: Array


def to_search_scale(ratio: Array) -> Array:
    """A start for the search, away from zero, where the slope always vanishes."""
    return np.arcsinh(np.sqrt(np.clip(ratio, _LEAST_START, 1e24)))


def from_search_scale(point: Array) -> Array:
    """Like a square near zero, so that a variance can reach it, and like an exponential far away."""
    return np.sinh(point) ** 2


def minimise(deviance: Deviance, guess: Array, df: Array, few: int | None = None) -> Minimum:
    """From a guess at the variance ratios and, where `df` is small, from each mix of small and large ones."""
    start, is_doubtful = to_search_scale(guess), df < (few or _FEW_DEGREES)
    best = _descend(deviance, start, np.ones(len(start), bool))
    if is_doubtful.any():
        for mix in product((False, True), repeat=start.shape[1]):
            other = _descend(deviance, np.where(mix, np.maximum(start, 1) + 1, _LEAST_START), is_doubtful)
            is_better = is_doubtful & (other.value < best.value - _NEGLIGIBLE_GAIN)
            for kept, found in zip(best, other, strict=True):
                kept[is_better] = found[is_better]
    return best


def _descend(deviance: Deviance, point: Array, wanted: Array) -> Minimum:
    value, active, converged = deviance(point, wanted), wanted.copy(), np.zeros(len(point), bool)

    def settle(rows: Array, move: Array, gain: Array, most: float) -> None:
        rows = rows & (np.abs(move).max(axis=1) < most)
        point[rows] += move[rows]
        value[rows] -= gain[rows]
        active[rows], converged[rows] = False, True

    point = point.copy()
    for _ in range(_MOST_ITERATIONS):
        if not active.any():
            break
        gradient, hessian = _derivatives(deviance, point, value, active)
        move, gain = _newton_move(gradient, hessian)
        settle(active, move, gain, _SETTLED)
        point, value, is_stuck = _line_search(deviance, point, value, move, active)
        converged |= is_stuck & (gain < _NEGLIGIBLE_GAIN)
        active &= ~is_stuck
        is_near = active & (np.abs(move).max(axis=1) < _NEARLY_SETTLED)
        if is_near.any():
            gradient = _gradient(deviance, point, value, hessian, is_near)
            settle(is_near, *_newton_move(gradient, hessian), _SETTLED_BY_SLOPE)
    return Minimum(point, value, converged)


def _line_search(
    deviance: Deviance, point: Array, value: Array, move: Array, pending: Array
) -> tuple[Array, Array, Array]:
    """The pending rows go as much of their move as lowers the value. Also tells where no part did."""
    for shortenings in range(_MOST_SHORTENINGS):
        if not pending.any():
            break
        trial = np.where(
            pending[:, None], np.clip(point + move / 3**shortenings, -_FARTHEST, _FARTHEST), point
        )
        trial_value = deviance(trial, pending)
        better = pending & (trial_value < value)
        point, value = np.where(better[:, None], trial, point), np.where(better, trial_value, value)
        pending = pending & ~better
    return point, value, pending


def _derivatives(deviance: Deviance, point: Array, value: Array, rows: Array) -> tuple[Array, Array]:
    """The gradient and the Hessian, by central differences."""
    steps = _STEP * np.eye(point.shape[1])
    ahead, behind = (
        np.column_stack([deviance(point + sign * step, rows) for step in steps]) for sign in (1, -1)
    )
    hessian = (ahead + behind - 2 * value[:, None])[:, :, None] * steps / _STEP**3
    for i, j in combinations(range(len(steps)), 2):
        both = deviance(point + steps[i] + steps[j], rows)
        hessian[:, i, j] = hessian[:, j, i] = (both - ahead[:, i] - ahead[:, j] + value) / _STEP**2
    return (ahead - behind) / (2 * _STEP), hessian


def _gradient(deviance: Deviance, point: Array, value: Array, hessian: Array, rows: Array) -> Array:
    """By forward differences, less what the known curvature adds to them."""
    ahead = np.column_stack([deviance(point + step, rows) for step in _FORWARD_STEP * np.eye(point.shape[1])])
    return (ahead - value[:, None]) / _FORWARD_STEP - _FORWARD_STEP / 2 * hessian.diagonal(axis1=1, axis2=2)


def _newton_move(gradient: Array, hessian: Array) -> tuple[Array, Array]:
    """The move, and how much it should lower the value."""
    curvature, axes = np.linalg.eigh(hessian)
    slope = np.einsum("gij,gi->gj", axes, gradient)
    # With curvatures taken as positive, the move is downhill even where the function is concave.
    distance = np.minimum(np.abs(slope) / np.maximum(np.abs(curvature), 1e-6), _LONGEST_MOVE)
    # A variance of zero has no slope even where it is a ridge, which must not pass for a minimum.
    distance = np.where(curvature < -1e-3, np.maximum(distance, _ESCAPE), distance)
    move = -np.einsum("gij,gj->gi", axes, np.copysign(distance, slope))
    return move, (np.abs(slope) * distance).sum(axis=1) / 2
