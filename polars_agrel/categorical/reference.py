"""Raters against a reference standard: sensitivity, specificity and predictive values."""

from typing import Any

import numpy as np
import polars as pl

from polars_agrel._arrays.keys import distinct_pairs
from polars_agrel._arrays.segments import Array, Segments
from polars_agrel._base import size_limits
from polars_agrel._base.errors import AgrelError, listed
from polars_agrel._base.results import ESTIMATE, GROUP, NOTE, Table, integers, interleave, notes
from polars_agrel._base.vocabulary import Frame, Labels, Names, documented
from polars_agrel._inference.intervals import require_level
from polars_agrel._inference.proportions import wilson_limits
from polars_agrel._ratings.columns import is_text
from polars_agrel._ratings.model import GroupScales, Ratings
from polars_agrel._ratings.names import look_up
from polars_agrel._ratings.reduction import Detail
from polars_agrel._ratings.scale import NOT_RATED
from polars_agrel._ratings.source import Source
from polars_agrel._ratings.units import Units

_WHY_NONE = {
    "sensitivity": "none of this rater's subjects is truly in this category",
    "specificity": "none of this rater's subjects is truly outside this category",
    "ppv": "this rater put no subject with a known label in this category",
    "npv": "this rater put no subject with a known label outside this category",
}


@documented(
    reference="The rater whose ratings are taken as true.",
    truth="In place of `reference`, a column of true labels, given on any or all of a subject's ratings.",
)
def accuracy(
    frame: Frame,
    *,
    reference: Any = None,
    truth: str | None = None,
    subject: Names = "subject",
    rater: str = "rater",
    rating: str = "rating",
    by: Names | None = None,
    categories: Labels | None = None,
    missing: Labels | None = None,
    confidence_level: float = 0.95,
) -> Frame:
    """Each rater's sensitivity, specificity and predictive values, for each category against the rest.

    Rows are keyed by `rater`, `category` and `measure`. Only subjects with a true label count;
    `n_subjects` is the denominator of each estimate, and the interval is Wilson's.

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
    extra = None if truth is None else ("truth", truth)
    source = Source(frame, subject, rater, rating, by, categories, missing, extra=extra)
    level = require_level(confidence_level)
    if truth is not None:
        _require_comparable(source.columns.schema, rating, truth)

    def compute(ratings: Ratings) -> Table:
        if truth is not None:
            return _measures(ratings, ratings.units, _from_column(ratings, truth), level)
        units = ratings.units
        assert ratings.rater_names is not None
        is_reference = units.rater == (
            look_up("reference", [reference], ratings.rater_names)[0] if len(units.size) else 0
        )
        known = np.full(len(units.size), NOT_RATED)
        known[units.rows.ids[is_reference]] = units.value[is_reference]
        others = units.numbered().where(~is_reference)
        return _measures(ratings, others, known[others.origin], level)

    keys = {"rater": source.require_raters("accuracy"), "category": source.scale.category_dtype}
    schema = keys | {"measure": pl.Enum(list(_WHY_NONE))} | ESTIMATE | integers("n_subjects") | NOTE
    return source.derive(compute, schema, Detail.RATERS)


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
    assert units.extra is not None
    known = units.rows.max(units.extra).astype(np.int64)
    if len(clash := np.flatnonzero((units.extra != NOT_RATED) & (units.extra != known[units.rows.ids]))):
        labels = ratings.labels[[int(units.extra[clash[0]]), int(known[units.rows.ids[clash[0]]])]]
        raise AgrelError(
            f"column {column!r} gives one subject two true labels, {listed(labels)}; correct it or, if ids "
            "restart at each site, add that column to `by=` or to `subject=[...]`"
        )
    return known


def _measures(ratings: Ratings, units: Units, known: Array, level: float) -> Table:
    assert ratings.rater_names is not None
    has_truth = known != NOT_RATED
    # A true label belongs to the scale even if no rater used it.
    use_group = np.concatenate((ratings.units.row_group, units.group[has_truth]))
    use_category = np.concatenate((ratings.units.value, known[has_truth]))
    scales = GroupScales.of(ratings.labels, ratings.is_declared, use_group, use_category, ratings.n_groups)
    group, rater = distinct_pairs(units.row_group, units.rater)
    size_limits.RESULT_ROWS.check(
        4 * scales.sizes[group].sum(), "`accuracy`", "use fewer raters or categories at a time"
    )
    rows, entries = scales.entries.items_of(scales.of_group[group])

    judged = units.numbered().where(has_truth[units.rows.ids])
    width = len(ratings.rater_names)
    judge = (group * width + rater).searchsorted(judged.row_group * width + judged.rater)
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
        lower, upper = wilson_limits(right / trials, trials, level)
        tables[name] = keys | {
            "estimate": right / trials,
            "ci_lower": lower,
            "ci_upper": upper,
            "n_subjects": trials,
            "note": notes([(trials == 0, why)]),
        }
    return interleave("measure", tables)
