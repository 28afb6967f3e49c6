"""Bland and Altman's limits of agreement between two raters."""

import numpy as np
import polars as pl

from polars_agrel._arrays.segments import Array, Segments
from polars_agrel._base.results import (
    NO_PAIRS,
    ONE_SUBJECT,
    Table,
    interleave,
    notes,
)
from polars_agrel._base.vocabulary import Frame, Labels, Names, documented
from polars_agrel._inference.distributions import t_critical
from polars_agrel._ratings.model import Ratings
from polars_agrel._ratings.source import Source
from polars_agrel.continuous._pair import derive_for_pair, paired_values
from polars_agrel.continuous.limits_of_agreement import SDS_TO_A_LIMIT

_QUANTITIES = {"bias": 0.0, "lower_limit": -SDS_TO_A_LIMIT, "upper_limit": SDS_TO_A_LIMIT}


@documented()
def bland_altman(
    frame: Frame,
    *,
    subject: Names = "subject",
    rater: str = "rater",
    rating: str = "rating",
    by: Names | None = None,
    missing: Labels | None = None,
    raters: Labels | None = None,
    confidence_level: float = 0.95,
) -> Frame:
    """The mean difference, first rater minus second, and the limits that hold 95% of differences.

    The limits are the bias ± 1.96 SD. Intervals are on t, with standard error SD / √n for the bias
    and SD · √(1/n + 1.96² / (2 (n − 1))) for a limit.

    Returns
    -------
    DataFrame or LazyFrame
        For each group, the rows `quantity` = bias, lower_limit and upper_limit, with `estimate`,
        `ci_lower` and `ci_upper` in the rating's units, the counts and `note`.

    References
    ----------
    Bland and Altman (1999), Statistical Methods in Medical Research 8, 135-160.

    Examples
    --------
    How much higher does the first judge score than the second? About five points.

    >>> from polars_agrel import datasets
    >>> datasets.load("judges").agrel.bland_altman(raters=["J1", "J2"])["estimate"].round(2).to_list()
    [5.17, 2.88, 7.46]
    """
    source = Source(frame, subject, rater, rating, by, None, missing, "measurements")
    key = {"quantity": pl.Enum(list(_QUANTITIES))}
    return derive_for_pair(source, "bland_altman", raters, confidence_level, _table, key)


def bias_and_limits(groups: Segments, difference: Array) -> tuple[dict[str, Array], Array]:
    """Each quantity, and the SD of the differences."""
    bias, sd = groups.mean(difference), np.sqrt(groups.variance(difference))
    return {name: bias + sds * sd if sds else bias for name, sds in _QUANTITIES.items()}, sd


def _table(ratings: Ratings, confidence: float) -> Table:
    groups, first, second = paired_values(ratings)
    estimates, sd = bias_and_limits(groups, first - second)
    n = groups.lengths.astype(float)
    note = notes([(n == 0, NO_PAIRS), (n == 1, ONE_SUBJECT)])
    tables = {}
    for name, estimate in estimates.items():
        reach = t_critical(n - 1, confidence) * sd * np.sqrt(1 / n + _QUANTITIES[name] ** 2 / (2 * (n - 1)))
        figures = {"estimate": estimate, "ci_lower": estimate - reach, "ci_upper": estimate + reach}
        tables[name] = ratings.counts | figures | {"note": note}
    return interleave("quantity", tables)
