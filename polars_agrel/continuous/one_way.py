"""REML for subjects with unequal numbers of ratings and no rater effect."""

import numpy as np

from polars_agrel._arrays.keys import factorize, pack
from polars_agrel._arrays.segments import Array, Segments
from polars_agrel.continuous.newton import from_search_scale, minimise, to_search_scale


def one_way_variances(
    subjects: Segments, size: Array, mean: Array, within: Array, ratio: Array, wanted: Array
) -> Array:
    """The variances between and within subjects, for the wanted groups. `ratio` is a guess at their ratio."""
    variances = np.full((2, subjects.n), np.nan)
    if not wanted.any():
        return variances
    subjects, chosen = subjects.items_of(np.flatnonzero(wanted))
    size, mean, within = size[chosen], mean[chosen], within[wanted]
    mean = mean - subjects.mean(mean)[subjects.ids]
    df = subjects.sum(size) - 1
    # Subjects of one size enter the likelihood only through these three sums.
    ids, examples = factorize(pack(subjects.ids, size))
    count, total, squares = (np.bincount(ids, mean**power) for power in range(3))
    classes, size = Segments(subjects.ids[examples], subjects.n), size[examples]

    def fit(point: Array) -> tuple[Array, Array]:
        inflation = 1 + size * from_search_scale(point[:, 0])[classes.ids]
        weight, linear, quadratic = (classes.sum(sums * size / inflation) for sums in (count, total, squares))
        residual = within + quadratic - linear**2 / weight
        return classes.sum(count * np.log(inflation)) + np.log(weight) + df * np.log(residual), residual / df

    best = minimise(lambda point: fit(point)[0], to_search_scale(ratio[wanted, None]), np.array([40.0]))
    variances[:, wanted] = fit(best)[1] * np.array([from_search_scale(best[:, 0]), np.ones(subjects.n)])
    return variances
