"""Critical values and tail areas, from `scipy.special`, which imports far faster than `scipy.stats`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import special

from polars_agrel._arrays.segments import Array


def _once_each(function: Callable[..., Array], share: float | Array, *degrees: Array) -> Array:
    """Quantiles are slow, and groups mostly share their degrees of freedom."""
    if len(degrees[0]) < 16 or np.ndim(share):
        return function(*degrees, share)
    if not any(np.count_nonzero(df != df[0]) for df in degrees):
        return function(*(df[:1] for df in degrees), share).repeat(len(degrees[0]))
    key = degrees[0] if len(degrees) == 1 else degrees[0] + 1j * degrees[1]
    _, examples, ids = np.unique(key, return_index=True, return_inverse=True)
    return function(*(df[examples] for df in degrees), share)[ids]


def z_critical(confidence: Any) -> Any:
    return -special.ndtri((1 - confidence) / 2)


def t_quantile(df: Array, share: float | Array) -> Array:
    return _once_each(special.stdtrit, share, df)


def t_critical(df: Array, confidence: float) -> Array:
    return -t_quantile(df, (1 - confidence) / 2)


def f_quantile(df1: Array, df2: Array, share: float | Array) -> Array:
    return _once_each(special.fdtri, share, df1, df2)


def variance_factors(df: Array, confidence: float | Array) -> tuple[Array, Array]:
    """What a mean square is multiplied by to give the lower and upper limits of its expectation."""
    tail = (1 - confidence) / 2
    return df / _once_each(special.chdtri, tail, df), df / _once_each(special.chdtri, 1 - tail, df)


def variance_sum_bounds(parts: Sequence[tuple[Array, Array]], confidence: float) -> tuple[Array, Array]:
    """For a sum of independent variances, each given with its degrees of freedom.

    Graybill and Wang add the parts' distances to their own bounds in quadrature, as MOVER does.
    """
    distances = [
        variance * (np.array(variance_factors(np.maximum(df, 1), confidence)) - 1) for variance, df in parts
    ]
    below, above = np.hypot.reduce(np.abs(distances))
    total = np.sum([variance for variance, _ in parts], axis=0)
    return total - below, total + above


def z_test(statistic: Array) -> Array:
    return 2 * special.ndtr(-np.abs(statistic))


def t_test(estimate: Array, se: Array, df: Array) -> Array:
    """Two-sided, and undefined where the standard error is zero."""
    return 2 * special.stdtr(df, -np.abs(estimate) / np.where(se > 0, se, np.nan))


def f_test(statistic: Array, df1: Array, df2: Array) -> Array:
    return special.fdtrc(df1, df2, statistic)


def chi_square_test(statistic: Array, df: Array) -> Array:
    return special.chdtrc(df, statistic)
