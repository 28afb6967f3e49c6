"""REML for subjects with unequal numbers of ratings and no rater effect."""

import numpy as np

from polars_agrel._arrays.keys import factorize, pack
from polars_agrel._arrays.segments import Array, Segments
from polars_agrel._base.progress import progress
from polars_agrel.continuous._newton import from_search_scale, minimise


def one_way_variances(
    subjects: Segments, size: Array, mean: Array, within: Array, ratio: Array, wanted: Array
) -> tuple[Array, Array]:
    """The variances between and within subjects, NaN unless wanted; and where the search failed.

    `ratio` is a guess at their ratio.
    """
    variances, failed = np.full((2, subjects.n), np.nan), np.zeros(subjects.n, bool)
    if not wanted.any():
        return variances, failed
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

    with progress("REML", total=1) as bar:

        def deviance(point: Array, rows: Array) -> Array:
            bar.update((1 - bar.n) / 50)
            return fit(point)[0]

        between_df = subjects.lengths - 1
        best = minimise(deviance, ratio[wanted, None], np.minimum(between_df, df - between_df))
    ratios = np.array([from_search_scale(best.point[:, 0]), np.ones(subjects.n)])
    variances[:, wanted], failed[wanted] = fit(best.point)[1] * ratios, ~best.converged
    return variances, failed
