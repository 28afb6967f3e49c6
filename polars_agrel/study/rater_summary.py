"""Who is out of step with the other raters?"""

from __future__ import annotations

from typing import Any

import numpy as np

from polars_agrel._arrays.segments import Segments
from polars_agrel._base.results import (
    GROUP,
    NOTE,
    Table,
    floats,
    integers,
    notes,
)
from polars_agrel._base.vocabulary import (
    FormName,
    Frame,
    Labels,
    Level,
    Name,
    Names,
    Weights,
    documented,
)
from polars_agrel._ratings.identifiers import look_up, require_names
from polars_agrel._ratings.model import Ratings
from polars_agrel._reduction.detail import Detail
from polars_agrel.categorical import _measure as categorical
from polars_agrel.categorical.agreement import Agreement
from polars_agrel.study._measures import Measure, choose_measure


@documented(
    against="The raters with whom `agreement` is measured, such as the people in a study that also has "
    "models. By default all. No rater is compared with themself."
)
def rater_summary(
    frame: Frame,
    *,
    against: Labels | None = None,
    coefficient: str = "fleiss_kappa",
    form: FormName | None = None,
    subject: Names = "subject",
    rater: Name = "rater",
    rating: Names = "rating",
    by: Names | None = None,
    categories: Labels | None = None,
    missing: Labels | None = None,
    weights: Weights = None,
    level: Level | None = None,
) -> Frame:
    """Who is out of step: each `rater`'s agreement with the others, and the coefficient without them.

    `agreement` is the mean, over the rater's subjects, of the share of other raters who gave the same
    rating, with partial credit under `weights`. For measurements it is Lin's concordance of the rater's
    values with the mean of the others', which can be negative. `change` is `estimate_without` minus the
    estimate with everyone, so a positive change marks a rater who lowers the coefficient of the whole frame.

    Returns
    -------
    DataFrame or LazyFrame
        A row for each group and `rater`: `n_ratings`, `agreement` up to 1, `estimate_without`, `change`
        and `note`.

    Examples
    --------
    Without which psychiatrist would kappa rise most?

    >>> from polars_agrel import datasets
    >>> datasets.load("diagnoses").agrel.rater_summary().sort("change")["rater"][-1]
    'rater1'
    """
    source, measure = choose_measure(
        frame, coefficient, subject, rater, rating, by, categories, missing, weights, level, form=form
    )
    peers = None if against is None else require_names("against", against)
    key = {"rater": source.require_raters("rater_summary")}
    schema = key | integers("n_ratings") | floats("agreement", "estimate_without", "change") | NOTE

    def check(ratings: Ratings) -> None:
        measure.check_scales(ratings)
        if isinstance(measure, categorical.Measure):
            categorical.Measure.choose(source, Agreement, weights).check_scales(ratings)

    detail = Detail.RATERS if measure.detail is Detail.COUNTS else measure.detail
    return source.derive(lambda ratings: _rater_table(ratings, measure, peers), schema, detail, check=check)


def _rater_table(ratings: Ratings, measure: Measure, peers: list[Any] | None) -> Table:
    assert ratings.rater_names is not None
    # A statistic of two raters refuses a third here.
    estimate = measure.statistic(measure.select(ratings)).estimate
    (group, rater), everything, units = ratings.roster, ratings.units, ratings.units.paired
    is_peer = np.ones(len(units.rater), bool)
    if peers is not None and len(everything.size):
        is_peer = np.isin(units.rater, look_up("against", peers, ratings.rater_names))
    member = Segments(ratings.roster_entries(units), len(group))
    without = measure.without_each_rater(ratings)
    reasons = [
        (member.lengths == 0, "this rater shares no subject with another"),
        (
            member.sum(units.rows.sum(is_peer)[units.rows.ids] - is_peer) == 0,
            "this rater shares no subject with another in `against`",
        ),
        (np.isnan(without), "the coefficient is undefined without this rater"),
        *measure.remarks_on_each_rater(ratings),
    ]
    return {
        GROUP: group,
        "rater": ratings.rater_names[rater],
        "n_ratings": np.bincount(ratings.roster_entries(everything), everything.row_frequency, len(group)),
        "agreement": measure.agreement_of_each_rater(ratings, is_peer),
        "estimate_without": without,
        "change": without - estimate[group],
        "note": notes(reasons),
    }
