"""Raters against a reference standard: sensitivity, specificity and predictive values."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from polars_agrel._arrays.keys import distinct_pairs, run_heads
from polars_agrel._arrays.segments import Array, Segments
from polars_agrel._base import size_limits
from polars_agrel._base.errors import AgrelError, listed
from polars_agrel._base.results import ESTIMATE, GROUP, NOTE, Table, integers, interleave, notes
from polars_agrel._base.vocabulary import Frame, Labels, Name, Names, documented
from polars_agrel._base.wording import (
    ACCURACY,
    AGAINST_THE_REST,
    FIXED_RATERS,
    INDEPENDENT_SUBJECTS,
    describe,
    interval_clause,
)
from polars_agrel._inference.intervals import require_confidence
from polars_agrel._inference.proportions import wilson_bounds
from polars_agrel._ratings.columns import is_text
from polars_agrel._ratings.identifiers import look_up
from polars_agrel._ratings.model import GroupScales, Ratings
from polars_agrel._ratings.scale import NOT_RATED
from polars_agrel._ratings.source import Source
from polars_agrel._reduction.detail import Detail
from polars_agrel._reduction.units import Units

_WHY_NONE = {
    "sensitivity": "none of this rater's subjects is truly in this category",
    "specificity": "none of this rater's subjects is truly outside this category",
    "ppv": "this rater put no subject with a known label in this category",
    "npv": "this rater put no subject with a known label outside this category",
}


@documented(
    reference="The rater whose ratings are taken as true.",
    truth="In place of `reference`, a column of true labels, given on any or all of a subject's rows.",
)
def accuracy(
    frame: Frame,
    *,
    reference: Any = None,
    truth: Name | None = None,
    subject: Names = "subject",
    rater: Name = "rater",
    rating: Names = "rating",
    by: Names | None = None,
    categories: Labels | None = None,
    missing: Labels | None = None,
    confidence_level: float = 0.95,
) -> Frame:
    """Each rater's sensitivity, specificity and predictive values, for each category against the rest.

    Rows are keyed by `rater`, `category` and `measure`. Only subjects with a true label count;
    the interval is Wilson's.

    Returns
    -------
    DataFrame or LazyFrame
        The keys, `estimate` with `ci_lower` and `ci_upper`, its denominator `n_subjects`, `n_unanswered`
        and `note`. `n_unanswered` counts the subjects with a true label where this rater's row has no
        rating; they are in no estimate.

    References
    ----------
    Wilson (1927), Journal of the American Statistical Association 22, 209-212.

    Examples
    --------
    Of the patients whom one neurologist is certain about, how many does the other call certain?

    >>> from polars_agrel import datasets
    >>> measures = datasets.load("multiple_sclerosis").agrel.accuracy(reference="winnipeg_neurologist")
    >>> round(measures.filter(category="Certain", measure="sensitivity")["estimate"].item(), 2)
    0.45
    """
    if (reference is None) == (truth is None):
        raise AgrelError("give either `reference=`, the name of a rater, or `truth=`, the name of a column")
    if isinstance(reference, pl.Expr | Iterable) and not isinstance(reference, str | bytes):
        raise AgrelError(
            f"`reference` takes the name of one rater; got {reference!r}. "
            "For true labels, put them in a column and name it in `truth=`"
        )
    source = Source(frame, subject, rater, rating, by, categories, missing, truth=truth)
    level = require_confidence(confidence_level)
    columns = source.columns
    if columns.truth is not None:
        _require_comparable(columns.schema, columns.rating, columns.truth)

    def check(ratings: Ratings) -> None:
        if len(_WHY_NONE) * len(ratings.roster[0]) * len(ratings.labels) <= size_limits.RESULT_ROWS.most:
            return
        judging = _Judging.of(ratings, reference, columns.truth)
        size_limits.RESULT_ROWS.check(
            len(_WHY_NONE) * judging.scales.sizes[judging.roster[0]].sum(),
            "`accuracy`",
            "use fewer raters or categories at a time",
        )

    def compute(ratings: Ratings) -> Table:
        return _measures(ratings, _Judging.of(ratings, reference, columns.truth), level)

    keys = {"rater": source.require_raters("accuracy"), "category": source.scale.category_dtype}
    schema = (
        keys
        | {"measure": pl.Enum(list(_WHY_NONE))}
        | ESTIMATE
        | integers("n_subjects", "n_unanswered")
        | NOTE
    )
    clauses = (interval_clause("wilson", confidence_level), f"{INDEPENDENT_SUBJECTS}, {FIXED_RATERS}")
    description = describe(ACCURACY, AGAINST_THE_REST, *clauses)
    return source.derive(compute, schema, Detail.UNRATED_ROWS, check=check, description=description)


class _Judging(NamedTuple):
    """Who is judged, on which rows, against which true labels."""

    units: Units
    """One row for each subject and rater who is judged, rated or not."""
    known: Array
    """The true category of each unit, or `NOT_RATED`."""
    scales: GroupScales
    roster: tuple[Array, Array]

    @classmethod
    def of(cls, ratings: Ratings, reference: Any, truth: str | None) -> "_Judging":
        units, names = ratings.units, ratings.rater_names
        assert names is not None
        is_rated = units.value != NOT_RATED
        # Of a rater's rows for a subject, the last is the one with a rating, if any is.
        is_judged = np.roll(run_heads(units.rows.ids) | run_heads(units.rater), -1)
        is_judged &= names.is_not_null().to_numpy()[units.rater]
        if truth is not None:
            known = _from_column(ratings, truth)
        else:
            is_reference = units.rater == (
                look_up("reference", [reference], names)[0] if len(units.size) else 0
            )
            known = np.full(len(units.size), NOT_RATED)
            known[units.rows.ids[is_reference & is_rated]] = units.value[is_reference & is_rated]
            is_judged &= ~is_reference
        has_truth = known != NOT_RATED
        # A true label belongs to the scale even if no rater used it.
        use_group = np.concatenate((units.row_group[is_rated], units.group[has_truth]))
        use_category = np.concatenate((units.value[is_rated], known[has_truth]))
        scales = GroupScales.of(
            ratings.labels, ratings.is_declared, use_group, use_category, ratings.n_groups
        )
        judged = units.numbered().where(is_judged)
        return cls(judged, known[judged.origin], scales, distinct_pairs(judged.row_group, judged.rater))


def _require_comparable(schema: pl.Schema, rating: str, truth: str) -> None:
    dtypes = schema[rating], schema[truth]
    if not (
        dtypes[0] == dtypes[1] or all(map(is_text, dtypes)) or all(dtype.is_numeric() for dtype in dtypes)
    ):
        raise AgrelError(
            f"column {truth!r} is {dtypes[1]} but {rating!r} is {dtypes[0]}; cast one to match the other"
        )


def _from_column(ratings: Ratings, column: str) -> Array:
    """The true category of each unit."""
    units = ratings.units
    assert units.truth is not None
    known = units.rows.max(units.truth).astype(np.int64)
    if len(clash := np.flatnonzero((units.truth != NOT_RATED) & (units.truth != known[units.rows.ids]))):
        labels = ratings.labels[[int(units.truth[clash[0]]), int(known[units.rows.ids[clash[0]]])]]
        raise AgrelError(
            f"column {column!r} gives one subject two true labels, {listed(labels)}; correct it or, if ids "
            "restart at each site, add that column to `by=` or to `subject=[...]`"
        )
    return known


def _measures(ratings: Ratings, judging: _Judging, level: float) -> Table:
    assert ratings.rater_names is not None
    units, known, scales, (group, rater) = judging
    rows, entries = scales.entries.items_of(scales.of_group[group])
    width = len(ratings.rater_names)

    def roster_entries(chosen: Units) -> Array:
        return np.asarray((group * width + rater).searchsorted(chosen.row_group * width + chosen.rater))

    has_truth, is_rated = (known != NOT_RATED)[units.rows.ids], units.value != NOT_RATED
    unanswered = units.where(has_truth & ~is_rated)
    n_unanswered = np.bincount(roster_entries(unanswered), unanswered.row_frequency, len(group))
    judged = units.numbered().where(has_truth & is_rated)
    judge = roster_entries(judged)
    true = known[judged.origin].repeat(judged.size)

    def count(category: Array, weight: Array) -> Array:
        row = rows.starts[judge] + scales.position(judged.row_group, category)
        return Segments(row, len(entries)).sum(weight)

    frequency = judged.row_frequency
    hits, present, called = (
        count(true, frequency * (true == judged.value)),
        count(true, frequency),
        count(judged.value, frequency),
    )
    n = rows.sum(present)[rows.ids]
    rejections = n - present - called + hits
    fractions = [(hits, present), (rejections, n - present), (hits, called), (rejections, n - called)]
    keys = {
        GROUP: group[rows.ids],
        "rater": ratings.rater_names[rater[rows.ids]],
        "category": ratings.labels[scales.category[entries]],
    }
    tables = {}
    for (name, why), (right, trials) in zip(_WHY_NONE.items(), fractions, strict=True):
        lower, upper = wilson_bounds(right / trials, trials, level)
        tables[name] = keys | {
            "estimate": right / trials,
            "ci_lower": lower,
            "ci_upper": upper,
            "n_subjects": trials,
            "n_unanswered": n_unanswered[rows.ids],
            "note": notes([(trials == 0, why)]),
        }
    return interleave("measure", tables)
