"""The six forms of the intraclass correlation, and the table that reports them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np
import polars as pl

from polars_agrel._arrays.segments import Array
from polars_agrel._base import wording
from polars_agrel._base.errors import require_choice
from polars_agrel._base.results import Reasons, Table, interleave, notes
from polars_agrel._base.vocabulary import FormName
from polars_agrel._inference.intervals import Interval
from polars_agrel._ratings.model import Ratings
from polars_agrel.continuous._intraclass import (
    Absolute,
    ClassicAbsolute,
    Consistency,
    Intraclass,
    OneWay,
    spearman_brown,
)
from polars_agrel.continuous._layout import Layout
from polars_agrel.continuous._measure import MeasurementMeasure, clusters_of
from polars_agrel.continuous._measurement import MODEL_INTERVALS, model_intervals
from polars_agrel.continuous._without_raters import APPROXIMATE, is_approximated, without_each_rater
from polars_agrel.continuous.limits_of_agreement import SDS_TO_A_LIMIT


@dataclass(frozen=True)
class Form(MeasurementMeasure):
    title: str
    other_name: str
    """McGraw and Wong's."""
    model: type[Intraclass]
    of_mean: bool
    question: str

    @property
    def clauses(self) -> list[str | None]:
        unit = "mean of k raters" if self.of_mean else "single rater"
        return [self.title, f"{self.model.name}, {unit}: {self.question}"]

    def samples_raters(self, ci: str | None) -> bool:
        # Where each subject has its own raters, sampling subjects samples them too.
        return self.model is OneWay or (self.model is not Consistency and ci in (*MODEL_INTERVALS, None))

    def of_subjects(self, ratings: Ratings) -> Intraclass:
        return self.model(Layout(ratings), of_mean=self.of_mean)

    def table(self, ratings: Ratings, interval: Interval) -> Table:
        return icc_table(ratings, [self], interval)

    def without_each_rater(self, ratings: Ratings) -> Array:
        return without_each_rater(self.of_subjects(ratings))

    def remarks_on_each_rater(self, ratings: Ratings) -> Reasons:
        return [(is_approximated(ratings)[ratings.roster[0]], APPROXIMATE)]


FORMS = (
    Form(
        "ICC(1,1)",
        "ICC(1)",
        OneWay,
        False,
        "how reliable is one rating, when each subject has its own raters?",
    ),
    Form("ICC(2,1)", "ICC(A,1)", Absolute, False, "would another rater like these give the same value?"),
    Form(
        "ICC(3,1)",
        "ICC(C,1)",
        Consistency,
        False,
        "do these raters agree, apart from a constant offset for each?",
    ),
    Form(
        "ICC(1,k)", "ICC(k)", OneWay, True, "how reliable is the mean, when each subject has its own raters?"
    ),
    Form("ICC(2,k)", "ICC(A,k)", Absolute, True, "would another panel like this give the same mean?"),
    Form("ICC(3,k)", "ICC(C,k)", Consistency, True, "how reliable is the mean of this very panel?"),
)


def choose_forms(form: str | None, ci: str | None = None) -> list[Form]:
    require_choice("form", form, (*get_args(FormName), None))
    return [
        replace(own, model=ClassicAbsolute) if own.model is Absolute and ci == "classic" else own
        for own in FORMS
        if form in (None, own.title, own.other_name)
    ]


def icc_table(ratings: Ratings, forms: Sequence[Form], interval: Interval) -> Table:
    layout, tables = Layout(ratings), {}
    singles = {model: model(layout) for model in dict.fromkeys(form.model for form in forms)}
    clusters = clusters_of(singles[forms[0].model])
    counts = ratings.counts | ({} if clusters is None else {"n_clusters": clusters.n_units})
    bounds, tests = {}, {}
    for (model, single), own in zip(
        singles.items(), model_intervals(list(singles.values()), clusters), strict=True
    ):
        bounds[model] = own.or_other(interval)
        tests[model] = (
            single.test if clusters is None else single.deflated_test(own.inflation(interval.confidence))
        )
    for form in forms:
        single, found = singles[form.model], bounds[form.model]
        k = layout.harmonic_size if form.of_mean else 1.0
        estimate = spearman_brown(single.estimate, k)
        blank = np.where(np.isfinite(estimate), 0.0, np.nan)
        lower, upper = (spearman_brown(bound, k) + blank for bound in found[:2])
        is_lost = np.isnan(lower + upper if interval.method else blank)
        sem = np.sqrt(single.error(*single.fit[1:3]) / k)
        tables[form.title] = counts | tests[form.model]
        tables[form.title] |= {
            "estimate": estimate + blank,
            "ci_lower": lower,
            "ci_upper": upper,
            "sem": sem,
            "sdc": SDS_TO_A_LIMIT * np.sqrt(2) * sem,
            "k": layout.harmonic_size,
            "note": notes(
                [*single.why_undefined(), *found.reasons, (is_lost, "the subjects' means hardly differ")]
            ),
        }
    texts = pl.Series([text for form in forms for text in _descriptions(form, interval)])
    chosen = 2 * np.arange(len(forms)) + ~layout.uses_moments[:, None]
    return interleave("form", tables) | {"description": texts[chosen.ravel()]}


def _descriptions(form: Form, interval: Interval) -> list[str]:
    """For a design without gaps, and for one with them."""
    clauses = form.interval_clauses(interval, form.model.interval_name)
    return [wording.describe(*form.clauses, fit, *clauses) for fit in (None, wording.REML)]
