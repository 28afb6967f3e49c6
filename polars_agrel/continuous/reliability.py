"""The public intraclass correlations, and the analysis of variance behind them."""

from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from polars_agrel._arrays.segments import Array
from polars_agrel._base.errors import require_choice
from polars_agrel._base.results import (
    COUNTS,
    ESTIMATE,
    GROUP,
    NO_PAIRS,
    NOTE,
    Reasons,
    Table,
    floats,
    integers,
    interleave,
    notes,
)
from polars_agrel._base.vocabulary import Frame, Labels, Names, documented
from polars_agrel._inference.distributions import f_test
from polars_agrel._inference.intervals import require_level
from polars_agrel._ratings.model import Ratings
from polars_agrel._ratings.reduction import Detail
from polars_agrel._ratings.source import Source
from polars_agrel.continuous.icc_intervals import large_sample_limits, ratio_limits, satterthwaite_limits
from polars_agrel.continuous.layout import Layout, Term

_FORMS = {
    "ICC(1,1)": "One-way random, absolute agreement, single rater: "
    "how reliable is one rating, when each subject has its own raters?",
    "ICC(2,1)": "Two-way random, absolute agreement, single rater: "
    "would another rater like these give the same value?",
    "ICC(3,1)": "Two-way mixed, consistency, single rater: "
    "do these raters agree, apart from a constant offset for each?",
    "ICC(1,k)": "One-way random, absolute agreement, mean of k raters: "
    "how reliable is the mean, when each subject has its own raters?",
    "ICC(2,k)": "Two-way random, absolute agreement, mean of k raters: "
    "would another panel like this give the same mean?",
    "ICC(3,k)": "Two-way mixed, consistency, mean of k raters: how reliable is the mean of this very panel?",
}
_ICC_COLUMNS = (
    {"form": pl.Enum(list(_FORMS))}
    | ESTIMATE
    | floats("f")
    | integers("df1", "df2")
    | floats("p_value", "sem", "k")
    | {"description": pl.String}
    | COUNTS
    | NOTE
)
_NOT_CONVERGED = "REML did not converge, so these are only the best values that it found"
_NO_CLASSIC = 'no classic interval, because the design has gaps; use ci="mls"'
_SOURCES = ("subject", "rater", "residual")
_ANOVA_COLUMNS = (
    {"source": pl.Enum(_SOURCES)}
    | integers("df")
    | floats("sum_sq", "mean_sq", "f", "p_value", "variance")
    | NOTE
)


@documented(
    ci='The interval of ICC(2,·). `"mls"` is the modified large-sample one. `"classic"` is Shrout and '
    "Fleiss', as in R's psych; it covers too little where a few raters differ, and is null with gaps."
)
def icc(
    frame: Frame,
    *,
    subject: Names = "subject",
    rater: str | None = "rater",
    rating: str = "rating",
    by: Names | None = None,
    missing: Labels | None = None,
    ci: Literal["mls", "classic"] = "mls",
    confidence_level: float = 0.95,
) -> Frame:
    """Shrout and Fleiss' six intraclass correlations, keyed by `form`.

    Each is the subjects' variance as a share of that plus the form's error variance. `description`
    says which question a form answers, and `sem` is the root of its error variance. A complete design
    gives the classic values. With gaps every rating is used, by REML, and `k` is the harmonic mean
    of the ratings of a subject. Anonymous ratings give the one-way forms only.

    References
    ----------
    Shrout and Fleiss (1979), Psychological Bulletin 86, 420-428.
    McGraw and Wong (1996), Psychological Methods 1, 30-46.
    Ting, Burdick, Graybill, Jeyaratnam and Lu (1990), Journal of Statistical Computation and
    Simulation 35, 135-143.

    Examples
    --------
    Are the judges interchangeable? No (0.29), though they order the targets alike (0.71).

    >>> from polars_agrel import datasets
    >>> datasets.load("judges").agrel.icc()["estimate"].round(2).to_list()
    [0.17, 0.29, 0.71, 0.44, 0.62, 0.91]
    """
    source = Source(frame, subject, rater, rating, by, None, missing, "measurements")
    require_choice("ci", ci, ("mls", "classic"))
    level = require_level(confidence_level)
    return source.derive(lambda ratings: _icc_table(ratings, ci, level), _ICC_COLUMNS, Detail.SUBJECTS)


@documented()
def anova(
    frame: Frame,
    *,
    subject: Names = "subject",
    rater: str = "rater",
    rating: str = "rating",
    by: Names | None = None,
    missing: Labels | None = None,
) -> Frame:
    """The two-way analysis of variance, keyed by `source`: subject, rater and residual.

    The rater row tests for systematic differences between raters. `variance` is the component that the
    ICCs use: in a complete design it comes from the mean squares and can be negative. With gaps it
    comes from REML, and each factor's sum of squares is adjusted for the other.

    Examples
    --------
    Do some judges score higher than others? Clearly.

    >>> from polars_agrel import datasets
    >>> round(datasets.load("judges").agrel.anova().filter(source="rater")["f"].item(), 2)
    31.87
    """
    source = Source(frame, subject, rater, rating, by, None, missing, "measurements")
    source.require_raters("anova")
    return source.derive(_anova_table, _ANOVA_COLUMNS, Detail.SUBJECTS)


class _Model(NamedTuple):
    subject: Array
    error: Array
    limits: list[Array]
    test: Table
    reasons: Reasons


def _test(effect: Term, error: Term) -> Table:
    f = effect.mean_sq / error.mean_sq
    return {"f": f, "df1": effect.df, "df2": error.df, "p_value": f_test(f, effect.df, error.df)}


def _why_no_model(layout: Layout, *, two_way: bool) -> Reasons:
    reasons = [(layout.within.df == 0, NO_PAIRS), (layout.n_subjects == 1, "there is only one subject")]
    if two_way:
        why = "raters share too few subjects to tell their effects from error"
        reasons.append(
            (layout.two_way.residual.df == 0, why if layout.has_raters else "the raters are anonymous")
        )
    return [*reasons, (layout.between.sum_sq + layout.within.sum_sq == 0, "all ratings are the same")]


def _models(layout: Layout, ci: str, level: float) -> list[_Model]:
    between, _, within, failed = layout.one_way
    limits = ratio_limits(between, within, layout.typical_size, (layout.between.df, layout.within.df), level)
    reasons = [*_why_no_model(layout, two_way=False), (failed, _NOT_CONVERGED)]
    one_way = _Model(between, within, limits, _test(layout.between, layout.within), reasons)

    table, variances = layout.two_way, layout.variances
    subject, error = variances.subject, variances.rater + variances.residual
    sizes = (layout.n_ratings - layout.n_raters) / table.subject.df, layout.within.df / table.rater.df
    estimate = subject / (subject + error)
    if ci == "classic":
        lower, upper = satterthwaite_limits(table, estimate, level)
        absolute = [np.where(layout.is_complete, limit, np.nan) for limit in (lower, upper)]
    else:
        lower, upper = large_sample_limits(table, variances, sizes, level)
        absolute = [np.minimum(lower, estimate), np.maximum(upper, estimate)]
    consistent = ratio_limits(
        subject, variances.residual, sizes[0], (table.subject.df, table.residual.df), level
    )
    test = _test(table.subject, table.residual)
    reasons = [
        *_why_no_model(layout, two_way=True),
        (np.isnan(test["f"]), "ratings differ only between raters"),
        (variances.failed, _NOT_CONVERGED),
    ]
    return [
        one_way,
        _Model(
            subject, error, absolute, test, [*reasons, (~layout.is_complete & (ci == "classic"), _NO_CLASSIC)]
        ),
        _Model(subject, variances.residual, consistent, test, reasons),
    ]


def _icc_table(ratings: Ratings, ci: str, level: float) -> Table:
    layout = Layout(ratings)
    harmonic = layout.n_subjects / layout.subjects.sum(1 / ratings.units.size)
    k = np.where(layout.is_balanced, layout.n_ratings / layout.n_subjects, harmonic)
    models = _models(layout, ci, level)
    tables = {}
    for number, (form, description) in enumerate(_FORMS.items()):
        model, averaged = models[number % 3], k if number >= 3 else 1.0
        single = model.subject / (model.subject + model.error)
        # REML keeps variances from being negative, so its limits are not either.
        limits = [np.where(layout.uses_moments, limit, np.maximum(limit, 0)) for limit in model.limits]
        estimate, lower, upper = (_of_mean(value, averaged) for value in (single, *limits))
        blank = np.where(np.isfinite(estimate), 0.0, np.nan)
        no_spread = np.isnan(lower + upper + blank)
        tables[form] = (
            ratings.counts
            | model.test
            | {
                "estimate": estimate + blank,
                "ci_lower": lower + blank,
                "ci_upper": upper + blank,
                "sem": np.sqrt(model.error / averaged),
                "k": k,
                "description": pl.Series([description]).new_from_index(0, ratings.n_groups),
                "note": notes([*model.reasons, (no_spread, "the subjects' means hardly differ")]),
            }
        )
    return interleave("form", tables)


def _of_mean(single: Array, k: Array | float) -> Array:
    """Spearman and Brown's formula, which falls without bound as a single rating's nears -1 / (k - 1)."""
    denominator = 1 + (k - 1) * single
    return np.where(denominator < 1e-12, -np.inf, k * single / denominator)


def _anova_table(ratings: Ratings) -> Table:
    layout = Layout(ratings)
    table, tables = layout.two_way, {}
    for name, term, variance in zip(_SOURCES, table, layout.variances[:3], strict=True):
        test = _test(term, table.residual)
        no_test = np.isnan(test["f"]) & (name != "residual")
        if name == "residual":
            test = {column: values * np.nan for column, values in test.items()}
        tables[name] = test | {
            GROUP: np.arange(ratings.n_groups),
            "df": term.df,
            "sum_sq": term.sum_sq,
            "mean_sq": term.mean_sq,
            "variance": variance,
            "note": notes(
                [
                    *_why_no_model(layout, two_way=True),
                    (no_test, "no test, because neither this nor the residual varies"),
                    (layout.variances.failed, _NOT_CONVERGED),
                ]
            ),
        }
    return interleave("source", tables)
