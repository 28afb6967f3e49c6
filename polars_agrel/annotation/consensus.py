"""The best label for each subject."""

from __future__ import annotations

from functools import partial
from typing import Any, Literal, get_args

import numpy as np
import polars as pl

from polars_agrel._arrays.keys import count_pairs, sort_order
from polars_agrel._arrays.segments import Array, Segments
from polars_agrel._base.errors import AgrelError, require_choice
from polars_agrel._base.results import GROUP, NOTE, Table, floats, integers, notes
from polars_agrel._base.vocabulary import Frame, Labels, Name, Names, documented
from polars_agrel._ratings.columns import require_free_names
from polars_agrel._ratings.model import Ratings
from polars_agrel._ratings.source import Source
from polars_agrel._reduction.detail import Detail
from polars_agrel._reduction.units import Units
from polars_agrel.annotation._classes import require_classes
from polars_agrel.annotation._fits import SMOOTHING_MEANING, Fit, doubts, fits, require_smoothing

Method = Literal["majority", "dawid_skene"]
_FOR_SCORES = (
    "take each subject's median or mean with `group_by`, or cut them into grades. If they are classes, "
    "declare them with `categories=`"
)
_TIED_WITHIN = 1e-6


@documented(
    method="`majority` counts votes. `dawid_skene` weighs each by its rater's estimated error rates.",
    smoothing=SMOOTHING_MEANING,
)
def consensus(
    frame: Frame,
    *,
    method: Method = "majority",
    smoothing: float | None = None,
    subject: Names = "subject",
    rater: Name | None = "rater",
    rating: Names = "rating",
    by: Names | None = None,
    categories: Labels | None = None,
    missing: Labels | None = None,
    replicate: Name | None = None,
) -> Frame:
    """The best label for each subject, by majority or by Dawid and Skene's model.

    A tie goes to the label with more ratings in the whole group, and then to the earlier one on the scale.
    With `replicate`, every reading is a vote.

    Returns
    -------
    DataFrame or LazyFrame
        A row for each group and each subject that has a rating: `label`, which has the rating's dtype and
        is never null, `probability`, `tied`, `n_ratings` and `note`. `probability` is the label's share of
        the votes or, for `dawid_skene`, the chance that it is the true one.

    References
    ----------
    Dawid and Skene (1979), Applied Statistics 28, 20-28.

    Examples
    --------
    Which diagnosis should the second patient get, and was it a close call?

    >>> from polars_agrel import datasets
    >>> datasets.load("diagnoses").agrel.consensus().select("label", "probability", "tied").row(1)
    ('Other', 0.5, True)
    """
    require_choice("method", method, get_args(Method))
    strength = require_smoothing(smoothing)
    source = Source(frame, subject, rater, rating, by, categories, missing, "classes", replicate=replicate)
    if method == "dawid_skene":
        source.require_raters('method="dawid_skene"')
    elif strength is not None:
        raise AgrelError('`smoothing` is for `method="dawid_skene"`; pass that too, or leave it out')
    own = {"label": _label_dtype(source)} | floats("probability") | {"tied": pl.Boolean}
    own |= integers("n_ratings") | NOTE
    require_free_names(list(source.subject_schema()), own)

    def compute(ratings: Ratings) -> Table:
        units = ratings.units
        table = _majority(units) if method == "majority" else _dawid_skene(ratings, strength)
        labels = ratings.labels.cast(own["label"])[table["label"]]
        ids = source.subject_ids(ratings, np.arange(len(units.size)))
        return table | ids | {GROUP: units.group, "label": labels, "n_ratings": units.size}

    return source.derive(
        compute,
        source.subject_schema() | own,
        Detail.SUBJECT_IDS,
        in_blocks=method == "majority",
        check=partial(require_classes, source.scale, _FOR_SCORES),
    )


def _label_dtype(source: Source[Any]) -> Any:
    """The rating's, unless `categories` declares labels that it cannot hold."""
    dtype, declared = source.columns.schema[source.columns.rating], source.scale.declared
    if dtype == pl.Null:
        return source.scale.category_dtype
    if declared is None:
        return dtype
    try:
        is_held = declared.cast(dtype).n_unique() == len(declared)
    except pl.exceptions.PolarsError:
        is_held = False
    return dtype if is_held else source.scale.category_dtype


def _choose(units: Units, leaders: Segments, category: Array) -> Table:
    """Each unit's label from its leading categories, which are listed in the scale's order."""
    is_tied = leaders.lengths > 1
    if is_tied.any():
        used_in, used, n_ratings = count_pairs(units.row_group, units.value)
        width = int(used.max()) + 1
        uses = n_ratings[(used_in * width + used).searchsorted(units.group[leaders.ids] * width + category)]
        is_commonest = uses == leaders.max(uses)[leaders.ids]
        leaders, category = Segments(leaders.ids[is_commonest], leaders.n), category[is_commonest]
    return {"label": category[leaders.starts], "tied": is_tied}


def _votes(units: Units) -> tuple[Segments, Array, Array]:
    """The unit and the category of each leader, and the share of each unit's votes that a leader has."""
    unit, category, votes = count_pairs(units.rows.ids, units.value)
    most = Segments(unit, len(units.size)).max(votes)
    leads = votes == most[unit]
    return Segments(unit[leads], len(most)), category[leads], most / units.size


def _majority(units: Units) -> Table:
    leaders, category, share = _votes(units)
    no_note = notes([(np.zeros(len(share), bool), "")])
    return _choose(units, leaders, category) | {"probability": share, "note": no_note}


def _dawid_skene(ratings: Ratings, smoothing: float | None) -> Table:
    units = ratings.units
    probability, converged = np.full(len(units.size), np.nan), np.ones(ratings.n_groups, bool)
    # Where no subject has a second rating there is nothing to fit, and each keeps its only one.
    has_no_pairs = (ratings.counts["n_subjects"] == 0)[units.group]
    unit = [np.flatnonzero(has_no_pairs)]
    category = [units.value[units.starts[has_no_pairs]]]
    for fit in fits(ratings, smoothing):
        leaders, place, greatest = _most_probable(fit)
        owners, entries = leaders.items_of(fit.subject_of_unit)
        unit.append(fit.units[owners.ids])
        category.append(fit.categories[fit.groups.searchsorted(units.group[unit[-1]]), place[entries]])
        probability[fit.units], converged[fit.groups] = greatest[fit.subject_of_unit], fit.converged
    order = sort_order(owner := np.concatenate(unit))
    table = _choose(units, Segments(owner[order], len(units.size)), np.concatenate(category)[order])
    return table | {"probability": probability, "note": notes(doubts(ratings, converged))[units.group]}


def _most_probable(fit: Fit) -> tuple[Segments, Array, Array]:
    """As `_votes`, for the model's subjects and their posteriors."""
    n_leaders, places, greatest = [], [], []
    for posterior in map(fit.model.posterior(fit.counts), fit.model.chunks):
        greatest.append(posterior.max(axis=0))
        leads = posterior >= greatest[-1] - _TIED_WITHIN
        n_leaders.append(leads.sum(axis=0))
        places.append(np.flatnonzero(leads.T) % len(leads))
    return Segments.of_lengths(np.concatenate(n_leaders)), np.concatenate(places), np.concatenate(greatest)
