"""Limits of agreement for any number of raters: each rating against its subject's mean."""

from typing import get_args

import numpy as np
import polars as pl

from polars_agrel._arrays.segments import Array
from polars_agrel._base.errors import require_choice
from polars_agrel._base.results import (
    COUNTS,
    ESTIMATE,
    NO_PAIRS,
    NOTE,
    Table,
    interleave,
    notes,
)
from polars_agrel._base.vocabulary import Frame, Labels, LimitsMethod, Names, documented
from polars_agrel._inference.distributions import variance_factors
from polars_agrel._inference.intervals import require_confidence
from polars_agrel._ratings.model import Ratings
from polars_agrel._ratings.source import Source
from polars_agrel._reduction.detail import Detail
from polars_agrel.continuous._layout import Layout

SDS_TO_A_LIMIT = 1.96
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
    """How far a rating may lie from its subject's mean, for 95% of ratings.

    Christensen's limits are ±1.96 times the root mean square of those differences, with a
    Graybill-Wang interval. Jones' are ±1.96 √MS_residual, with a chi-square interval. Subjects rated
    once are left out.

    Returns
    -------
    DataFrame or LazyFrame
        For each group, the rows `quantity` = lower_limit and upper_limit, with `estimate`, `ci_lower` and
        `ci_upper` in the rating's units, the counts and `note`.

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
    source = Source(frame, subject, rater, rating, by, None, missing, "measurements")
    if method == "jones":
        source.require_raters('method="jones"')
    confidence = require_confidence(confidence_level)
    schema = {"quantity": pl.Enum(_QUANTITIES)} | ESTIMATE | COUNTS | NOTE
    return source.derive(lambda ratings: _table(ratings, method, confidence), schema, Detail.SUBJECTS)


def deviation_variance(layout: Layout, method: str) -> Array:
    """The limits are ±1.96 times its root."""
    if method == "jones":
        return layout.two_way.residual.mean_sq
    size = layout.units.size
    return layout.within.sum_sq / layout.subjects.sum(size * (size > 1))


def _variance_bounds(layout: Layout, method: str, variance: Array, confidence: float) -> list[Array]:
    _, rater, residual = layout.two_way
    if method == "jones":
        return [variance * factor for factor in variance_factors(residual.df, confidence)]
    # Graybill and Wang add the two terms' distances to their own bounds in quadrature.
    distances = [
        term.sum_sq * (np.array(variance_factors(np.maximum(term.df, 1), confidence)) - 1)
        for term in (rater, residual)
    ]
    below, above = np.hypot(*distances) / layout.n_ratings
    return [variance - below, variance + above]


def _table(ratings: Ratings, method: str, confidence: float) -> Table:
    paired = ratings.units.paired
    layout = Layout(ratings if paired is ratings.units else ratings.with_units(paired))
    variance = deviation_variance(layout, method)
    limit, nearest, farthest = SDS_TO_A_LIMIT * np.sqrt(
        [variance, *_variance_bounds(layout, method, variance, confidence)]
    )
    reasons = [
        (layout.n_ratings == 0, NO_PAIRS),
        (np.isnan(variance), "raters share too few subjects to leave a residual"),
    ]
    shared = ratings.counts | {"note": notes(reasons)}
    lower = shared | {"estimate": -limit, "ci_lower": -farthest, "ci_upper": -nearest}
    upper = shared | {"estimate": limit, "ci_lower": nearest, "ci_upper": farthest}
    return interleave("quantity", dict(zip(_QUANTITIES, (lower, upper), strict=True)))
