"""The public statistics for two raters' measurements."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from polars_agrel._arrays.segments import Array, Segments
from polars_agrel._base.results import (
    COUNTS,
    ESTIMATE,
    NO_PAIRS,
    NOTE,
    ONE_SUBJECT,
    Schema,
    Table,
    interleave,
    notes,
)
from polars_agrel._base.vocabulary import Frame, Labels, Names, documented
from polars_agrel._inference.distributions import t_critical, z_critical
from polars_agrel._inference.intervals import require_level
from polars_agrel._ratings.model import Ratings
from polars_agrel._ratings.names import require_two
from polars_agrel._ratings.reduction import Detail
from polars_agrel._ratings.source import Source
from polars_agrel.continuous.layout import Noise
from polars_agrel.continuous.with_the_mean import WIDTH

_QUANTITIES = {"bias": 0.0, "lower_limit": -WIDTH, "upper_limit": WIDTH}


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

    Rows are keyed by `quantity`. The limits are the bias ± 1.96 SD. Intervals are on t, with standard
    error SD / √n for the bias and SD · √(1/n + 1.96² / (2 (n − 1))) for a limit.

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
    return _for_pair(source, "bland_altman", raters, confidence_level, bland_altman_table, key)


@documented()
def concordance(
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
    """Lin's concordance correlation: how closely two raters' values follow the line of equality.

    It is 2 s_xy / (s_x² + s_y² + (x̄ − ȳ)²), with moments divided by n. The interval is Lin's, on
    Fisher's z scale.

    References
    ----------
    Lin (1989), Biometrics 45, 255-268, with the correction in Biometrics 56, 324-325.

    Examples
    --------
    Do the first and the last judge give the same scores? Roughly.

    >>> from polars_agrel import datasets
    >>> round(datasets.load("judges").agrel.concordance(raters=["J1", "J4"])["estimate"].item(), 2)
    0.61
    """
    source = Source(frame, subject, rater, rating, by, None, missing, "measurements")
    return _for_pair(source, "concordance", raters, confidence_level, _concordance_table, {})


def _for_pair(
    source: Source[Frame],
    name: str,
    raters: Any,
    confidence_level: float,
    table: Callable[[Ratings, float], Table],
    key: Schema,
) -> Frame:
    source.require_raters(name)
    pair, level = require_two("raters", raters), require_level(confidence_level)
    schema = {**key, **ESTIMATE, **COUNTS, **NOTE}
    return source.derive(lambda ratings: table(ratings.two_raters(pair), level), schema, Detail.SUBJECTS)


def paired_values(ratings: Ratings) -> tuple[Segments, Array, Array]:
    units = ratings.units.paired
    return Segments(units.group, ratings.n_groups), units.value[::2], units.value[1::2]


def bland_altman_table(ratings: Ratings, level: float) -> Table:
    groups, first, second = paired_values(ratings)
    n, difference = groups.lengths.astype(float), first - second
    bias, sd = groups.mean(difference), np.sqrt(groups.variance(difference))
    note = notes([(n == 0, NO_PAIRS), (n == 1, ONE_SUBJECT)])
    tables = {}
    for name, width in _QUANTITIES.items():
        estimate = bias + width * sd if width else bias
        reach = t_critical(n - 1, level) * sd * np.sqrt(1 / n + width**2 / (2 * (n - 1)))
        limits = {"estimate": estimate, "ci_lower": estimate - reach, "ci_upper": estimate + reach}
        tables[name] = ratings.counts | limits | {"note": note}
    return interleave("quantity", tables)


def _concordance_table(ratings: Ratings, level: float) -> Table:
    groups, first, second = paired_values(ratings)
    n, noise = groups.lengths, Noise(np.abs(groups.first(first)), groups.lengths)
    x, y = groups.centred(first), groups.centred(second)
    var_x, var_y = (noise.cleaned(groups.sum(values**2)) / n for values in (x, y))
    shift = noise.cleaned(n * groups.mean(first - second) ** 2) / n
    total = var_x + var_y + shift
    estimate = np.clip(2 * groups.mean(x * y) * (var_x * var_y > 0) / total, -1, 1)
    estimate[n < 2] = np.nan
    # Lin's variance, in terms that stay finite when the correlation is zero.
    accuracy, offset = 2 * np.sqrt(var_x * var_y) / total, 2 * shift / total
    room = 1 - estimate**2
    variance = (accuracy**2 - estimate**2) / room + estimate**2 * offset * (
        2 * (1 - estimate) - offset / 2
    ) / room**2
    reach = z_critical(level) * np.sqrt(np.where(room < 1e-14, 0, np.maximum(variance, 0)) / (n - 2))
    reach[(n < 3) | (accuracy == 0)] = np.nan
    reasons = [
        (n == 0, NO_PAIRS),
        (n == 1, ONE_SUBJECT),
        (total == 0, "all ratings are the same"),
        (accuracy == 0, "no interval, because one rater's values are all the same"),
        (n == 2, "no interval, because only two subjects were rated twice"),
    ]
    lower, upper = (np.tanh(np.arctanh(estimate) + sign * reach) for sign in (-1, 1))
    return ratings.counts | {
        "estimate": estimate,
        "ci_lower": lower,
        "ci_upper": upper,
        "note": notes(reasons),
    }
