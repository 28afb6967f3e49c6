"""The public limits of agreement for any number of raters: each rating against its subject's mean."""

from typing import Any, get_args

import numpy as np
import polars as pl

from polars_agrel._arrays.segments import Array, Segments
from polars_agrel._base.errors import require_choice
from polars_agrel._base.results import (
    COUNTS,
    ESTIMATE,
    GROUP,
    NO_PAIRS,
    NOTE,
    Table,
    floats,
    interleave,
    notes,
)
from polars_agrel._base.vocabulary import DeviationsMethod, Frame, Labels, LimitsMethod, Names, documented
from polars_agrel._inference.distributions import variance_factors
from polars_agrel._inference.intervals import require_level
from polars_agrel._ratings.columns import require_free_names
from polars_agrel._ratings.model import Ratings
from polars_agrel._ratings.reduction import Detail
from polars_agrel._ratings.source import Source
from polars_agrel.continuous.layout import Layout
from polars_agrel.continuous.loess import smooth

WIDTH = 1.96
"""Limits are this many standard deviations out, as in the papers, whatever the confidence level."""
_QUANTITIES = ("lower_limit", "upper_limit")


@documented(method="Christensen's limits include the raters' biases, and Jones' leave them out.")
def limits_of_agreement(
    frame: Frame,
    *,
    method: LimitsMethod = "christensen",
    subject: Names = "subject",
    rater: str | None = "rater",
    rating: str = "rating",
    by: Names | None = None,
    missing: Labels | None = None,
    confidence_level: float = 0.95,
) -> Frame:
    """How far a rating may lie from its subject's mean, for 95% of ratings, keyed by `quantity`.

    Christensen's limits are ±1.96 times the root mean square of those differences, with a
    Graybill-Wang interval. Jones' are ±1.96 √MS_residual, with a chi-square interval. Subjects rated
    once are left out.

    References
    ----------
    Christensen, Borgbjerg, Børty and Bøgsted (2020), BMC Medical Research Methodology 20, 304.
    Jones, Dobson and O'Brian (2011), International Journal of Epidemiology 40, 1308-1313.

    Examples
    --------
    How far can one judge be from the panel's mean? About four points.

    >>> from polars_agrel import datasets
    >>> datasets.load("judges").agrel.limits_of_agreement()["estimate"].round(2).to_list()
    [-4.25, 4.25]
    """
    require_choice("method", method, get_args(LimitsMethod))
    source = measurements(frame, subject, rater, rating, by, missing, method)
    level = require_level(confidence_level)

    def compute(ratings: Ratings) -> Table:
        upper = upper_limit(ratings, method, level)
        lower = upper | {
            "estimate": -upper["estimate"],
            "ci_lower": -upper["ci_upper"],
            "ci_upper": -upper["ci_lower"],
        }
        return interleave("quantity", dict(zip(_QUANTITIES, (lower, upper), strict=True)))

    return source.derive(
        compute, {"quantity": pl.Enum(_QUANTITIES)} | ESTIMATE | COUNTS | NOTE, Detail.SUBJECTS
    )


@documented(
    method="The limits of `limits_of_agreement`, or loess curves that follow the size of the measurement."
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
) -> Frame:
    """Each rating's `difference` from its subject's `mean`, with the limits there: the data of the plot.

    Loess limits are ±1.96 √(π/2) times a local linear smooth of the absolute differences. A subject
    rated once has nothing to differ from, so its difference and limits are null.

    References
    ----------
    Royston and Wright (1998), Ultrasound in Obstetrics and Gynecology 11, 30-38.
    Altman (1993), Statistics in Medicine 12, 917-924.

    Examples
    --------
    Does any score lie outside the limits? None does.

    >>> from polars_agrel import datasets
    >>> scores = datasets.load("judges").agrel.deviations()
    >>> scores.filter(pl.col("difference").abs() > pl.col("upper_limit")).height
    0
    """
    require_choice("method", method, get_args(DeviationsMethod))
    source = measurements(frame, subject, rater, rating, by, missing, method)
    own = floats("mean", "difference", *_QUANTITIES)
    keys = source.subject_schema()
    named = source.columns.rater
    if named is not None and named not in source.columns.by:
        keys[named] = source.columns.schema[named]
    require_free_names(list(keys), own)

    def compute(ratings: Ratings) -> Table:
        table = deviation_table(ratings, method) | source.subject_ids(ratings, ratings.units.rows.ids)
        if named is not None and ratings.rater_names is not None and named in keys:
            table[named] = ratings.rater_names[ratings.units.rater]
        return table

    return source.derive(compute, keys | own, Detail.SUBJECT_IDS)


def measurements(
    frame: Frame, subject: Names, rater: str | None, rating: str, by: Names | None, missing: Any, method: str
) -> Source[Frame]:
    source = Source(frame, subject, rater, rating, by, None, missing, "measurements")
    if method == "jones":
        source.require_raters('method="jones"')
    return source


def upper_limit(ratings: Ratings, method: str, level: float) -> Table:
    paired = ratings.units.paired
    layout = Layout(ratings if paired is ratings.units else ratings.with_units(paired))
    table = layout.two_way
    if method == "jones":
        variance = table.residual.mean_sq
        low, high = (variance * factor for factor in variance_factors(table.residual.df, level))
    else:
        variance = layout.within.sum_sq / layout.n_ratings
        # Graybill and Wang add the two terms' distances to their own limits in quadrature.
        distances = [
            term.sum_sq * (np.array(variance_factors(np.maximum(term.df, 1), level)) - 1)
            for term in table[1:]
        ]
        below, above = np.hypot(*distances) / layout.n_ratings
        low, high = variance - below, variance + above
    reasons = [
        (layout.n_ratings == 0, NO_PAIRS),
        (np.isnan(variance), "raters share too few subjects to leave a residual"),
    ]
    limits = {
        name: WIDTH * np.sqrt(value) for name, value in zip(ESTIMATE, (variance, low, high), strict=True)
    }
    return ratings.counts | limits | {"note": notes(reasons)}


def deviation_table(ratings: Ratings, method: str) -> Table:
    units, layout = ratings.units, Layout(ratings)
    is_paired = units.size > 1
    limit: Array = np.full(len(is_paired), np.nan)
    if method == "jones":
        limit = WIDTH * np.sqrt(layout.two_way.residual.mean_sq)[units.group]
    elif method == "christensen":
        limit = (
            WIDTH * np.sqrt(layout.within.sum_sq / layout.subjects.sum(units.size * is_paired))[units.group]
        )
    elif is_paired.any():
        spread = units.rows.mean(np.abs(layout.deviation))
        groups = Segments(units.group[is_paired], ratings.n_groups)
        fitted = smooth(groups, layout.mean[is_paired], spread[is_paired], units.size[is_paired])
        limit[is_paired] = WIDTH * np.sqrt(np.pi / 2) * fitted
    blank = np.where(is_paired, 0.0, np.nan)
    upper = (limit + blank).repeat(units.size)
    return {
        GROUP: units.row_group,
        "mean": (layout.mean + layout.origin[units.group]).repeat(units.size),
        "difference": layout.deviation + blank.repeat(units.size),
        "lower_limit": -upper,
        "upper_limit": upper,
    }
