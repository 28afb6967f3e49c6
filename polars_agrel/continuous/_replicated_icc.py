"""The inter-rater and intra-rater intraclass correlations of a study with repeated readings."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_agrel._arrays.segments import Array
from polars_agrel._base import wording
from polars_agrel._base.errors import AgrelError
from polars_agrel._base.results import COUNTS, ESTIMATE, NOTE, Table, floats, interleave, notes
from polars_agrel._base.vocabulary import Frame
from polars_agrel._inference.intervals import Interval
from polars_agrel._inference.statistic import Bounds
from polars_agrel._ratings.model import Ratings
from polars_agrel._ratings.source import Source
from polars_agrel._reduction.detail import Detail
from polars_agrel.continuous._icc_bounds import inverted_bounds
from polars_agrel.continuous._layout import NOT_CONVERGED
from polars_agrel.continuous._replicated import Replicated
from polars_agrel.continuous._replicated_bootstrap import Refitted, Resamples
from polars_agrel.continuous.limits_of_agreement import SDS_TO_A_LIMIT


class _Reliability(NamedTuple):
    """signal / (signal + error), where each lists the variance components that it adds up."""

    signal: tuple[int, ...]
    error: tuple[int, ...]
    signs: tuple[int, int, int, int]
    """With which the four mean squares enter the signal."""

    def split(self, components: Array) -> tuple[Array, Array]:
        return components[list(self.signal)].sum(axis=0), components[list(self.error)].sum(axis=0)

    def value(self, components: Array) -> Array:
        signal, error = self.split(components)
        return signal / (signal + error)


_SUBJECT, _RATER, _INTERACTION, _RESIDUAL = range(4)
_RELIABILITIES = {
    ("ICC(2,1)", "inter"): _Reliability((_SUBJECT,), (_RATER, _INTERACTION, _RESIDUAL), (1, 0, -1, 0)),
    ("ICC(2,1)", "intra"): _Reliability((_SUBJECT, _RATER, _INTERACTION), (_RESIDUAL,), (1, 1, 1, -1)),
    ("ICC(3,1)", "inter"): _Reliability((_SUBJECT,), (_INTERACTION, _RESIDUAL), (1, 0, -1, 0)),
    ("ICC(3,1)", "intra"): _Reliability((_SUBJECT, _INTERACTION), (_RESIDUAL,), (1, 0, 1, -1)),
}
_COLUMNS = (
    {"reliability": pl.Enum(["inter", "intra"])}
    | ESTIMATE
    | floats("sem", "sdc")
    | COUNTS
    | NOTE
    | {"description": pl.String}
)


def replicated_icc(
    source: Source[Frame], forms: Collection[str], dtype: pl.Enum, interval: Interval
) -> Frame:
    """`forms` are those asked for, by Shrout and Fleiss' names, and `dtype` is that of their column."""
    source.require_raters("icc(replicate=)")
    keys = [key for key in _RELIABILITIES if key[0] in forms]
    if not keys:
        raise AgrelError(
            'with `replicate=`, `form` must be "ICC(2,1)" or "ICC(3,1)", which are for a single reading; for '
            "another form, average each rater's readings first, or filter to one round"
        )
    if interval.method not in ("mls", "bootstrap", None):
        raise AgrelError(
            f'with `replicate=`, `ci` must be "mls", "bootstrap" or None; got {interval.method!r}'
        )
    if source.columns.cluster:
        raise AgrelError(
            "`icc` cannot take both `replicate=` and `cluster=`; filter to one round and keep `cluster=`, or "
            "keep one subject of each cluster"
        )
    return source.derive(
        lambda ratings: _table(ratings, keys, interval),
        {"form": dtype} | _COLUMNS,
        Detail.SUBJECTS,
        in_blocks=interval.is_quick,
    )


def _descriptions(key: tuple[str, str], interval: Interval, is_complete: Array) -> pl.Series:
    # The bootstrap resamples subjects only.
    are_sampled = key[0] == "ICC(2,1)" and interval.bootstrap is None
    raters = wording.RANDOM_RATERS if are_sampled else wording.FIXED_RATERS
    design = wording.design_clause(wording.UNPAIRED_READINGS, raters)
    texts = [
        wording.describe(
            wording.REPLICATED_ICC[key], wording.WITH_INTERACTION, fit, interval.clauses[0], design
        )
        for fit in (wording.REML, None)
    ]
    return pl.Series(texts)[is_complete.astype(np.uint32)]


def _table(ratings: Ratings, keys: list[tuple[str, str]], interval: Interval) -> Table:
    study, tables = Replicated(ratings), {}
    components, resamples = np.array(study.components[:4]), Resamples(ratings)
    for key in keys:
        reliability = _RELIABILITIES[key]
        estimate, sem = reliability.value(components), np.sqrt(reliability.split(components)[1])
        blank = np.where(np.isfinite(estimate), 0.0, np.nan)
        if interval.bootstrap is not None:
            statistic = Refitted(resamples, reliability.value)
            bounds = interval.bootstrap.percentiles(statistic, ratings.group_keys, interval.confidence)
        elif interval.method is None:
            bounds = Bounds(np.nan * blank, np.nan * blank, np.nan * blank, [])
        else:
            bounds = _large_sample_bounds(study, reliability, interval.confidence)
        reasons = [
            *study.why_no_model(),
            (np.isnan(blank), "ratings differ only between raters"),
            (study.components.failed, NOT_CONVERGED),
            *bounds.reasons,
        ]
        words = {"form": key[0], "reliability": key[1]}
        tables[" ".join(key)] = (
            ratings.counts
            | {name: pl.repeat(text, ratings.n_groups, eager=True) for name, text in words.items()}
            | {
                "estimate": estimate + blank,
                "ci_lower": bounds.lower + blank,
                "ci_upper": bounds.upper + blank,
            }
            | {"sem": sem, "sdc": SDS_TO_A_LIMIT * np.sqrt(2) * sem, "note": notes(reasons)}
            | {"description": _descriptions(key, interval, study.means.is_complete)}
        )
    return interleave("row", tables)


def _large_sample_bounds(study: Replicated, reliability: _Reliability, confidence: float) -> Bounds:
    """With gaps, the mean squares are those that the REML variances imply."""
    components = np.array(study.components[:4])
    subject, rater, interaction, residual = components / np.abs(components).sum(axis=0)
    per_subject, per_rater = study.means.effective_sizes
    of_mean, nothing = residual / study.per_cell, 0 * residual
    of_cell = np.maximum(interaction + of_mean, 0)
    # Each component as a sum of four terms, one for each mean square.
    terms = np.array(
        [
            [subject + of_cell / per_subject, nothing, -of_cell / per_subject, nothing],
            [nothing, rater + of_cell / per_rater, -of_cell / per_rater, nothing],
            [nothing, nothing, of_cell, -of_mean],
            [nothing, nothing, nothing, residual],
        ]
    )
    signal, error = reliability.split(terms)
    bounds = inverted_bounds(signal, -error, reliability.signs, [term.df for term in study.table], confidence)
    # REML keeps variances from being negative, so its bounds are not either.
    lower, upper = np.maximum(bounds, np.where(study.means.is_complete, -np.inf, 0))
    estimate = reliability.value(components)
    return Bounds(np.minimum(lower, estimate), np.maximum(upper, estimate), np.nan * estimate, [])
