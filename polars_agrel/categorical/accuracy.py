"""Raters against a reference standard: sensitivity, specificity and predictive values."""

from typing import Any

import numpy as np
import polars as pl

from polars_agrel._arrays.keys import factorize, pack
from polars_agrel._arrays.segments import Array, Segments
from polars_agrel._base import size_limits
from polars_agrel._base.results import ESTIMATE, GROUP, NOTE, Table, gather, integers, interleave, notes
from polars_agrel._base.vocabulary import Frame, Labels, Name, Names, documented
from polars_agrel._base.wording import AGAINST_THE_REST
from polars_agrel._inference.intervals import require_confidence
from polars_agrel._inference.proportions import wilson_bounds
from polars_agrel._ratings.model import Ratings
from polars_agrel._ratings.scale import NOT_RATED
from polars_agrel._reduction.detail import Detail
from polars_agrel.categorical._judging import MEANINGS, Judging, describe_judging, source_with_truth

_WHY_NONE = {
    "sensitivity": "none of this rater's subjects is truly in this category",
    "specificity": "none of this rater's subjects is truly outside this category",
    "ppv": "this rater put no subject with a known label in this category",
    "npv": "this rater put no subject with a known label outside this category",
}
_COLUMNS = {"measure": pl.Enum(list(_WHY_NONE))} | ESTIMATE | integers("n_subjects", "n_unanswered") | NOTE


@documented(**MEANINGS)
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
        A row for each group, `rater`, `category` and `measure`: `estimate`, from 0 to 1, with `ci_lower` and
        `ci_upper`, its denominator `n_subjects`, `n_unanswered`, `note` and `description`. `n_unanswered`
        counts the subjects with a true label where this rater's row has no rating; they are in no estimate.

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
    source = source_with_truth(frame, reference, truth, subject, rater, rating, by, categories, missing)
    confidence = require_confidence(confidence_level)

    def check(ratings: Ratings) -> None:
        if len(_WHY_NONE) * len(ratings.roster[0]) * len(ratings.labels) <= size_limits.RESULT_ROWS.most:
            return
        judging = Judging.of(ratings, reference, source.columns.truth)
        size_limits.RESULT_ROWS.check(
            len(_WHY_NONE) * judging.scales.sizes[judging.roster[0]].sum(),
            "`accuracy`",
            "use fewer raters or categories at a time",
        )

    def compute(ratings: Ratings) -> Table:
        return _measures(ratings, Judging.of(ratings, reference, source.columns.truth), confidence)

    keys = {"rater": source.require_raters("accuracy"), "category": source.scale.category_dtype}
    description = describe_judging(AGAINST_THE_REST, confidence)
    return source.derive(compute, keys | _COLUMNS, Detail.UNRATED_ROWS, check=check, description=description)


def _measures(ratings: Ratings, judging: Judging, confidence: float) -> Table:
    assert ratings.rater_names is not None
    scales, (group, rater) = judging.scales, judging.roster
    rows, entries = scales.entries.items_of(scales.of_group[group])
    is_rated = judging.answers.given != NOT_RATED
    judge, true, given, frequency = (values[is_rated] for values in judging.answers)
    row_of_true, row_of_given = (
        Segments(rows.starts[judge] + scales.position(group[judge], category), len(entries))
        for category in (true, given)
    )
    hits = row_of_true.sum(frequency * (true == given))
    present, called = row_of_true.sum(frequency), row_of_given.sum(frequency)
    n = rows.sum(present)[rows.ids]
    # In a crowd, millions of rows have one of a few small tables, and each is worked out once.
    totals = np.array([n, present, called, hits], np.int64)
    copy_of, originals = factorize(pack(*totals))
    size, measures = len(_WHY_NONE), _of_tables(totals[:, originals], confidence)

    def copied(values: Array) -> Array:
        return values.reshape(-1, size).take(copy_of, axis=0).ravel()

    chosen = copied(np.arange(size * len(originals), dtype=np.uint32))
    return {
        name: gather(own, chosen) if isinstance(own, pl.Series) else copied(own)
        for name, own in measures.items()
    } | {
        GROUP: group.astype(np.uint32).repeat(size * rows.lengths),
        "rater": gather(ratings.rater_names, rater.astype(np.uint32).repeat(size * rows.lengths)),
        "category": gather(ratings.labels, scales.category[entries].astype(np.uint32).repeat(size)),
        "n_unanswered": judging.n_unanswered.astype(np.int64).repeat(size * rows.lengths),
    }


def _of_tables(totals: Array, confidence: float) -> Table:
    """A row for each measure of each two-by-two table."""
    n, present, called, hits = totals
    rejections = n - present - called + hits
    fractions = [(hits, present), (rejections, n - present), (hits, called), (rejections, n - called)]
    tables = {}
    for (name, why), (right, trials) in zip(_WHY_NONE.items(), fractions, strict=True):
        lower, upper = wilson_bounds(right / trials, trials, confidence)
        tables[name] = {
            GROUP: np.arange(len(n)),
            "estimate": right / trials,
            "ci_lower": lower,
            "ci_upper": upper,
            "n_subjects": trials,
            "note": notes([(trials == 0, why)]),
        }
    table = interleave("measure", tables)
    del table[GROUP]
    return table | {"measure": table["measure"].cast(_COLUMNS["measure"])}
