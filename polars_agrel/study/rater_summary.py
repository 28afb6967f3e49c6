"""Who is out of step with the other raters?"""

from __future__ import annotations

import numpy as np

from polars_agrel._arrays.keys import factorize, pack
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
    Frame,
    Labels,
    Level,
    Names,
    Weights,
    documented,
)
from polars_agrel._ratings.model import Ratings
from polars_agrel._reduction.detail import Detail
from polars_agrel.categorical._measure import Measure
from polars_agrel.categorical.agreement import Agreement
from polars_agrel.study._measures import choose_measure


@documented()
def rater_summary(
    frame: Frame,
    *,
    coefficient: str = "fleiss_kappa",
    subject: Names = "subject",
    rater: str = "rater",
    rating: str = "rating",
    by: Names | None = None,
    categories: Labels | None = None,
    missing: Labels | None = None,
    weights: Weights = None,
    level: Level | None = None,
) -> Frame:
    """Who is out of step: each `rater`'s agreement with the others, and the coefficient without them.

    `agreement` is the mean, over the rater's subjects, of the share of other raters who gave the same
    rating, with partial credit under `weights`. `change` is `estimate_without` minus the estimate
    with everyone, so a positive change marks a rater who lowers agreement.

    Returns
    -------
    DataFrame or LazyFrame
        A row for each group and `rater`: `n_ratings`, `agreement` from 0 to 1, `estimate_without`, `change`
        and `note`.

    Examples
    --------
    Without which psychiatrist would kappa rise most?

    >>> from polars_agrel import datasets
    >>> datasets.load("diagnoses").agrel.rater_summary().sort("change")["rater"][-1]
    'rater1'
    """
    source, measure = choose_measure(
        frame, coefficient, subject, rater, rating, by, categories, missing, weights, level
    )
    key = {"rater": source.require_raters("rater_summary")}
    schema = key | integers("n_ratings") | floats("agreement", "estimate_without", "change") | NOTE

    def check(ratings: Ratings) -> None:
        measure.check_scales(ratings)
        Measure.choose(source, Agreement, weights).check_scales(ratings)

    return source.derive(lambda ratings: _rater_table(ratings, measure), schema, Detail.RATERS, check=check)


def _rater_table(ratings: Ratings, measure: Measure) -> Table:
    assert ratings.rater_names is not None
    # For Cohen's kappa this refuses a third rater.
    measure.select(ratings)
    (group, rater), everything, units = ratings.roster, ratings.units, ratings.units.paired
    member = Segments(ratings.roster_entries(units), len(group))
    coefficient = measure.coefficient(ratings)
    subjects = coefficient.subjects
    cell = factorize(pack(units.rows.ids, units.value))[0]
    distance = (
        coefficient.metric.spread(subjects.cells, subjects.slot, subjects.count)[cell]
        / (subjects.size - 1)[units.rows.ids]
    )
    agreement = 1 - member.sum(units.row_frequency * distance) / member.sum(units.row_frequency)
    without = measure.without_each_rater(ratings)
    reasons = [
        (member.lengths == 0, "this rater shares no subject with another"),
        (np.isnan(without), "the coefficient is undefined without this rater"),
    ]
    return {
        GROUP: group,
        "rater": ratings.rater_names[rater],
        "n_ratings": np.bincount(ratings.roster_entries(everything), everything.row_frequency, len(group)),
        "agreement": agreement,
        "estimate_without": without,
        "change": without - coefficient.estimate[group],
        "note": notes(reasons),
    }
