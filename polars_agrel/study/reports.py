"""The public reports on single raters and single subjects."""

import numpy as np

from polars_agrel._arrays.keys import factorize, pack
from polars_agrel._arrays.segments import Segments
from polars_agrel._base.results import GROUP, NOTE, Table, floats, integers, notes
from polars_agrel._base.vocabulary import CoefficientName, Frame, Labels, Level, Names, Weights, documented
from polars_agrel._ratings.columns import require_free_names
from polars_agrel._ratings.model import Ratings
from polars_agrel._ratings.reduction import Detail
from polars_agrel._ratings.source import Source
from polars_agrel.categorical.measure import Measure, rating_kind
from polars_agrel.categorical.profiles import Profiles
from polars_agrel.study.leave_out import without_each_rater


@documented()
def rater_summary(
    frame: Frame,
    *,
    coefficient: CoefficientName = "fleiss_kappa",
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

    Examples
    --------
    Without which psychiatrist would kappa rise most?

    >>> from polars_agrel import datasets
    >>> datasets.load("diagnoses").agrel.rater_summary().sort("change")["rater"][-1]
    'rater1'
    """
    source = Source(frame, subject, rater, rating, by, categories, missing, rating_kind(weights, level))
    key = {"rater": source.require_raters("rater_summary")}
    measure = Measure.choose(source, coefficient, weights, level)
    schema = key | integers("n_ratings") | floats("agreement", "estimate_without", "change") | NOTE

    def check(ratings: Ratings) -> None:
        measure.check_scales(ratings)
        Measure.choose(source, "agreement", weights).check_scales(ratings)

    return source.derive(lambda ratings: _rater_table(ratings, measure), schema, Detail.RATERS, check=check)


@documented()
def subject_summary(
    frame: Frame,
    *,
    subject: Names = "subject",
    rater: str | None = "rater",
    rating: str = "rating",
    by: Names | None = None,
    categories: Labels | None = None,
    missing: Labels | None = None,
    weights: Weights = None,
) -> Frame:
    """Which cases to review: the `agreement` among each subject's ratings, and the most common one.

    `majority` is null on a tie, and `majority_share` is the share of the most common rating.

    Examples
    --------
    On how many patients were all six psychiatrists unanimous?

    >>> from polars_agrel import datasets
    >>> datasets.load("diagnoses").agrel.subject_summary().filter(agreement=1).height
    5
    """
    source = Source(frame, subject, rater, rating, by, categories, missing, rating_kind(weights))
    measure = Measure.choose(source, "agreement", weights)
    own = (
        integers("n_ratings")
        | floats("agreement")
        | {"majority": source.scale.category_dtype}
        | floats("majority_share")
        | NOTE
    )
    require_free_names(list(source.subject_schema()), own)

    def compute(ratings: Ratings) -> Table:
        return _subject_table(ratings, measure) | source.subject_ids(
            ratings, np.arange(len(ratings.units.size))
        )

    return source.derive(
        compute, source.subject_schema() | own, Detail.SUBJECT_IDS, check=measure.check_scales
    )


def _rater_table(ratings: Ratings, measure: Measure) -> Table:
    assert ratings.rater_names is not None
    # For Cohen's kappa this refuses a third rater.
    measure.select(ratings)
    (group, rater), everything, units = ratings.roster, ratings.units, ratings.units.paired
    member = Segments(ratings.roster_entries(units), len(group))
    coefficient = measure.statistic(ratings)
    profiles = coefficient.profiles
    cell = factorize(pack(units.rows.ids, units.value))[0]
    distance = coefficient.cell_distances()[cell] / (profiles.size - 1)[units.rows.ids]
    agreement = 1 - member.sum(units.row_frequency * distance) / member.sum(units.row_frequency)
    without = without_each_rater(ratings, measure, member.ids)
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


def _subject_table(ratings: Ratings, measure: Measure) -> Table:
    units = ratings.units
    profiles = Profiles.of(units, ratings.scales, measure.weighting)
    cells = profiles.cells
    most = cells.max(profiles.count)
    leaders = np.flatnonzero(profiles.count == most[cells.ids])
    is_tied = np.bincount(cells.ids[leaders], minlength=cells.n) > 1
    majority = np.empty(cells.n, np.int64)
    majority[cells.ids[leaders]] = profiles.category[profiles.slot[leaders]]
    majority[is_tied] = len(ratings.labels)
    return {
        GROUP: units.group,
        "n_ratings": units.size,
        "agreement": np.where(units.size > 1, 1 - profiles.disagreement, np.nan),
        "majority": ratings.labels.extend_constant(None, 1)[majority],
        "majority_share": most / units.size,
        "note": notes(
            [(units.size == 1, "rated only once"), (is_tied, "no majority: the most common ratings tie")]
        ),
    }
