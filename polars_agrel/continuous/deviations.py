"""The points of a Bland-Altman plot, with the limits of agreement at each."""

from typing import Any, get_args

import numpy as np

from polars_agrel._arrays.segments import Array, Segments
from polars_agrel._base.errors import AgrelError, require_choice
from polars_agrel._base.results import (
    GROUP,
    Table,
    floats,
)
from polars_agrel._base.vocabulary import DeviationsMethod, Frame, Labels, Names, documented
from polars_agrel._ratings.columns import require_free_names
from polars_agrel._ratings.identifiers import look_up, require_two
from polars_agrel._ratings.model import Ratings
from polars_agrel._ratings.source import Source
from polars_agrel._reduction.detail import Detail
from polars_agrel.continuous._layout import Layout
from polars_agrel.continuous._loess import smooth
from polars_agrel.continuous._pair import paired_values
from polars_agrel.continuous.bland_altman import bias_and_limits
from polars_agrel.continuous.limits_of_agreement import SDS_TO_A_LIMIT, deviation_variance

_FIGURES = floats("mean", "difference", "lower_limit", "upper_limit")
_PAIR = ("rater_a", "rater_b")


@documented(
    method='The limits of `limits_of_agreement`; `"loess"` for curves that follow the size of the '
    'measurement; or `"bland_altman"` for the first of two raters minus the second.',
    raters='For `method="bland_altman"`, the two raters. By default each group\'s own two, in sorted order.',
)
def deviations(
    frame: Frame,
    *,
    method: DeviationsMethod = "christensen",
    subject: Names = "subject",
    rater: str | None = "rater",
    rating: str = "rating",
    by: Names | None = None,
    missing: Labels | None = None,
    raters: Labels | None = None,
) -> Frame:
    """Each rating's `difference` from its subject's `mean`, with the limits there: the data of the plot.

    Loess limits are ±1.96 √(π/2) times a local linear smooth of the absolute differences. A subject
    rated once has nothing to differ from, so its difference and limits are null.

    Returns
    -------
    DataFrame or LazyFrame
        A row for each rating: the subject, the rater, `mean`, `difference`, `lower_limit` and
        `upper_limit`. With `method="bland_altman"`, a row for each subject that both raters rated, with
        `rater_a` and `rater_b` in place of the rater.

    References
    ----------
    Royston and Wright (1998), Ultrasound in Obstetrics and Gynecology 11, 30-38.
    Altman (1993), Statistics in Medicine 12, 917-924.

    Examples
    --------
    Does any score lie outside the limits? None does.

    >>> import polars as pl
    >>> from polars_agrel import datasets
    >>> scores = datasets.load("judges").agrel.deviations()
    >>> scores.filter(pl.col("difference").abs() > pl.col("upper_limit")).height
    0
    """
    require_choice("method", method, get_args(DeviationsMethod))
    source = Source(frame, subject, rater, rating, by, None, missing, "measurements")
    pair, keys = require_two("raters", raters), source.subject_schema()
    if method == "bland_altman":
        own = dict.fromkeys(_PAIR, source.require_raters('method="bland_altman"')) | _FIGURES
        require_free_names(list(keys), own)
        return source.derive(lambda ratings: _of_pair(source, ratings, pair), keys | own, Detail.SUBJECT_IDS)
    if pair is not None:
        raise AgrelError(
            '`raters` is for two raters\' differences; pass method="bland_altman", or leave it out'
        )
    if method == "jones":
        source.require_raters('method="jones"')
    named = source.columns.rater
    if named is not None and named not in source.columns.by:
        keys[named] = source.columns.schema[named]
    require_free_names(list(keys), _FIGURES)

    def compute(ratings: Ratings) -> Table:
        table = _from_the_mean(ratings, method) | source.subject_ids(ratings, ratings.units.rows.ids)
        if named is not None and ratings.rater_names is not None and named in keys:
            table[named] = ratings.rater_names[ratings.units.rater]
        return table

    return source.derive(compute, keys | _FIGURES, Detail.SUBJECT_IDS)


def _from_the_mean(ratings: Ratings, method: str) -> Table:
    units, layout = ratings.units, Layout(ratings)
    sd = _local_sd(layout) if method == "loess" else np.sqrt(deviation_variance(layout, method))[units.group]
    blank = np.where(units.size > 1, 0.0, np.nan)
    limit = (SDS_TO_A_LIMIT * sd + blank).repeat(units.size)
    return {
        GROUP: units.row_group,
        "mean": (layout.mean + layout.origin[units.group]).repeat(units.size),
        "difference": layout.deviation + blank.repeat(units.size),
        "lower_limit": -limit,
        "upper_limit": limit,
    }


def _local_sd(layout: Layout) -> Array:
    """For each subject. A normal error's SD is √(π/2) times its mean absolute size."""
    units = layout.units
    is_paired, fitted = units.size > 1, np.full(len(units.size), np.nan)
    if is_paired.any():
        spread = units.rows.mean(np.abs(layout.deviation))
        groups = Segments(units.group[is_paired], layout.subjects.n)
        fitted[is_paired] = smooth(groups, layout.mean[is_paired], spread[is_paired], units.size[is_paired])
    return np.sqrt(np.pi / 2) * fitted


def _of_pair(source: Source[Frame], ratings: Ratings, pair: tuple[Any, Any] | None) -> Table:
    two = ratings.two_raters(pair)
    groups, first, second = paired_values(two)
    limits, _ = bias_and_limits(groups, first - second)
    return (
        {GROUP: groups.ids, "mean": (first + second) / 2, "difference": first - second}
        | {name: limits[name][groups.ids] for name in ("lower_limit", "upper_limit")}
        | source.subject_ids(two, np.flatnonzero(two.units.size == 2))
        | _names_of_pair(ratings, pair, groups.ids)
    )


def _names_of_pair(ratings: Ratings, pair: tuple[Any, Any] | None, group: Array) -> Table:
    """As the data spells them, for rows in these groups."""
    names, (listed_group, code) = ratings.rater_names, ratings.roster
    assert names is not None
    if pair is not None and len(group):
        codes = [np.full(len(group), own) for own in look_up("raters", pair, names)]
    else:
        codes = [code[listed_group.searchsorted(group) + place] for place in (0, 1)]
    return {column: names[own] for column, own in zip(_PAIR, codes, strict=True)}
