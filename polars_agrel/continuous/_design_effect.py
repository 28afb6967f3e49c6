"""How much less subjects in clusters tell about variances than independent ones do."""

from __future__ import annotations

import numpy as np

from polars_agrel._arrays.keys import factorize, pack
from polars_agrel._arrays.segments import Array, Segments
from polars_agrel._inference.clusters import Clustered
from polars_agrel._inference.distributions import t_quantile
from polars_agrel._ratings.model import Ratings
from polars_agrel._reduction.units import Units

# Nearer the centre, both quantiles of t vanish.
_GREATEST_TAIL = 0.4


def inflation(clusters: Clustered, normal_effect: Array, tail: float | Array) -> Array:
    """How many subjects count as one independent one; NaN with a single cluster.

    The jackknife's design effect assumes nothing, but runs low just where the clusters happen to be alike,
    so the normal model's is its floor. The ratio of t's quantiles allows for having few clusters.
    """
    effect = np.fmax(
        np.where(np.isfinite(clusters.design_effect), clusters.design_effect, np.nan), normal_effect
    )
    tail = np.minimum(tail, _GREATEST_TAIL)
    few, many = (t_quantile(n - 1, tail) for n in (clusters.n_units, clusters.inner.n_units))
    return effect * (few / many) ** 2


def normal_design_effect(ratings: Ratings, units: Units, clusters: Clustered) -> Array:
    """A variance of normal values with correlation r in clusters of m has the design effect 1 + (m − 1) r².

    Of the sampling variance of an ICC with k raters, the errors give 1 / k and the subjects the rest.
    """
    subjects, members = clusters.inner.groups, clusters.members
    cluster, mean = np.empty(len(units.size), np.int64), units.rows.mean(units.value)
    cluster[members.columns.ids] = members.rows.ids
    by_cluster, m = Segments(cluster, members.rows.n), clusters.typical_size

    def in_clusters(values: Array) -> Array:
        return _correlation(values, subjects.sum(values**2), by_cluster, clusters.groups, 1)

    of_values = (m - 1) * in_clusters(subjects.centred(mean)) ** 2

    paired, cluster = units.paired, cluster[units.size > 1]
    by_rater = Segments(ratings.roster_entries(paired), len(ratings.roster[0]))
    error = paired.value - mean[units.size > 1].repeat(paired.size)
    error -= by_rater.mean(error).take(by_rater.ids)
    squares, df = np.zeros(len(units.size)), units.size - 1
    squares[units.size > 1] = paired.rows.sum(error**2)
    total = subjects.sum(squares)
    cell, examples = factorize(pack(cluster.repeat(paired.size), paired.rater))
    by_cell = Segments(cell, len(examples))
    cells = Segments(ratings.roster[0].take(by_rater.ids.take(examples)), subjects.n)
    of_errors = (m - 1) * _correlation(error, total, by_cell, cells, ratings.n_raters) ** 2

    # Some clusters may be harder to measure than others, which makes their squared errors alike.
    surplus = squares / (total / subjects.sum(df))[subjects.ids] - df
    relative = np.nan_to_num(subjects.sum(surplus**2) / (2 * subjects.sum(df)))
    # It adds to each subject's own variance too, except where clusters of one cannot show it.
    of_sizes = (
        np.minimum(m - 1, 1) * (m + 2 * subjects.lengths / subjects.sum(df)) * relative * in_clusters(surplus)
    )

    share = subjects.lengths / subjects.sum(units.size)
    return 1 + (1 - share) * of_values + share * np.maximum(of_errors, of_sizes)


def _correlation(
    values: Array, squares: Array, by_cell: Segments, cells: Segments, n_means: Array | int
) -> Array:
    """Of two values in one cell, by the analysis of variance.

    They are measured from `n_means` means, and their squares add up to `squares` in each group.
    """
    size = by_cell.lengths.astype(float)
    n, explained = cells.sum(size), cells.sum(by_cell.sum(values) ** 2 / size)
    between, within = explained / (cells.lengths - n_means), (squares - explained) / (n - cells.lengths)
    per_cell = (n - n_means * cells.sum(size**2) / n) / (cells.lengths - n_means)
    return np.clip(np.nan_to_num((between - within) / (between + (per_cell - 1) * within)), 0, 1)
