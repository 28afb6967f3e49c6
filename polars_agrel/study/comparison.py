"""Did agreement change between two rounds, or does it differ between two arms?"""

from dataclasses import replace
from typing import Any

import numpy as np

from polars_agrel._base.errors import AgrelError, listed
from polars_agrel._base.results import ESTIMATE, GROUP, NOTE, Table, floats, notes
from polars_agrel._base.vocabulary import (
    CoefficientName,
    Frame,
    IntervalName,
    Labels,
    Level,
    Names,
    Seed,
    Weights,
    documented,
)
from polars_agrel._inference.distributions import t_test
from polars_agrel._inference.intervals import Interval
from polars_agrel._ratings.model import Ratings
from polars_agrel._ratings.names import look_up, require_two
from polars_agrel._ratings.reduction import Detail
from polars_agrel._ratings.source import Source
from polars_agrel.categorical.measure import Measure, rating_kind
from polars_agrel.study.difference import Arm, Difference, Mover

_COLUMNS = ESTIMATE | floats("se", "p_value") | NOTE


@documented(
    between="The column that holds the rounds or arms.",
    groups="The two of its values to compare. By default its only two, in sorted order.",
    paired="Whether a subject id means the same subject on both sides.",
)
def compare(
    frame: Frame,
    *,
    between: str,
    paired: bool,
    groups: Labels | None = None,
    coefficient: CoefficientName = "fleiss_kappa",
    subject: Names = "subject",
    rater: str | None = "rater",
    rating: str = "rating",
    by: Names | None = None,
    categories: Labels | None = None,
    missing: Labels | None = None,
    weights: Weights = None,
    level: Level | None = None,
    raters: Labels | None = None,
    ci: IntervalName = "adjusted",
    confidence_level: float = 0.95,
    n_resamples: int = 2000,
    rng: Seed = None,
) -> Frame:
    """The coefficient of the second group minus that of the first.

    The default interval combines the two sides' adjusted intervals by MOVER, with their jackknife
    correlation if `paired`; its p-value is the level at which it reaches zero. The other intervals
    treat the difference as one statistic, and test it by estimate / se on t.

    References
    ----------
    Zou and Donner (2008), Statistics in Medicine 27, 1693-1702.

    Examples
    --------
    Is agreement better in New Orleans than in Winnipeg? By 0.09, which could well be chance.

    >>> from polars_agrel import datasets
    >>> difference = datasets.load("multiple_sclerosis").agrel.compare(
    ...     between="site", groups=["Winnipeg", "New Orleans"], paired=False, coefficient="cohen_kappa"
    ... )
    >>> round(difference["estimate"].item(), 2), difference["ci_lower"].item() < 0
    (0.09, True)
    """
    if not isinstance(paired, bool | np.bool_):
        raise AgrelError(f"`paired` must be True or False; got {paired!r}")
    source = Source(
        frame,
        subject,
        rater,
        rating,
        by,
        categories,
        missing,
        rating_kind(weights, level),
        ("between", between),
    )
    measure = Measure.choose(source, coefficient, weights, level, raters=raters)
    interval = Interval.choose(ci, confidence_level, n_resamples, rng)
    pair = require_two("groups", groups)

    def compute(ratings: Ratings) -> Table:
        first, second = (_arm(ratings, code, measure, paired) for code in _codes(ratings, between, pair))
        difference = Difference.of(first, second, paired=paired)
        return _report(difference, ratings, interval, paired)

    return source.derive(compute, _COLUMNS, Detail.RATERS, in_blocks=False)


def _codes(ratings: Ratings, between: str, pair: tuple[Any, Any] | None) -> list[int]:
    assert ratings.extras is not None
    assert ratings.units.extra is not None
    if not len(ratings.units.size):
        return [0, 1]
    if pair is not None:
        return look_up("groups", pair, ratings.extras)
    codes = np.unique(ratings.units.extra)
    if len(codes) != 2:
        raise AgrelError(
            f"column {between!r} holds {listed(ratings.extras[codes])}; choose two with `groups=`"
        )
    return codes.tolist()


def _arm(ratings: Ratings, code: int, measure: Measure, paired: bool) -> Arm:
    units = replace(ratings.units.numbered().where(np.asarray(ratings.units.extra) == code), extra=None)
    side = ratings.with_units(units)
    if not paired:
        side = replace(side, units=units.merged(by_rater=measure.by_rater))
    side = measure.select(side)
    return Arm(measure.statistic(side), measure.entering(side).origin)


def _report(difference: Difference, ratings: Ratings, interval: Interval, paired: bool) -> Table:
    is_adjusted = interval.method == "adjusted"
    lower, upper, se, reasons = (replace(interval, method="jackknife") if is_adjusted else interval).around(
        difference, ratings.group_keys
    )
    p_value = t_test(difference.estimate, se, difference.n_subjects - 1)
    first, second = (arm.statistic for arm in difference.arms)
    if is_adjusted:
        mover = Mover(first, second, difference.correlation() if paired else 0.0)
        (lower, upper), p_value = mover.limits(interval.level), mover.p_value()
    undefined = [
        (np.isnan(side.estimate), f"the coefficient is undefined in the {name} group")
        for name, side in (("first", first), ("second", second))
    ]
    return {
        GROUP: np.arange(ratings.n_groups),
        "estimate": difference.estimate,
        "ci_lower": lower,
        "ci_upper": upper,
        "se": se,
        "p_value": p_value,
        "note": notes([*undefined, *reasons]),
    }
