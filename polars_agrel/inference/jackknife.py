"""Standard errors from what happens when a subject is deleted."""

import numpy as np

from polars_agrel.arrays import Array, Segments
from polars_agrel.inference.statistic import Statistic

# Changes that are equal in exact arithmetic differ by a few units in the last place.
_ROUNDING = 4e-15


def covariance(groups: Segments, frequency: Array, first: Array, second: Array) -> Array:
    """The jackknife covariance of two statistics, from each row's changes."""
    n = groups.sum(frequency)
    centred = first - (groups.sum(frequency * first) / n)[groups.ids]
    other = centred if second is first else second - (groups.sum(frequency * second) / n)[groups.ids]
    return (n - 1) / n * groups.sum(frequency * centred * other)


def standard_error(groups: Segments, frequency: Array, changes: Array, *, linearised: bool = False) -> Array:
    n = groups.sum(frequency)
    error = np.sqrt(covariance(groups, frequency, changes, changes))
    error[error < _ROUNDING * np.sqrt(n)] = 0.0
    error[n < 2] = np.nan
    return error * n / (n - 1) if linearised else error


def jackknife_error(statistic: Statistic) -> Array:
    return standard_error(statistic.groups, statistic.frequency, statistic.changes)


def linearised_error(statistic: Statistic) -> Array:
    return standard_error(statistic.groups, statistic.frequency, statistic.slopes(), linearised=True)
