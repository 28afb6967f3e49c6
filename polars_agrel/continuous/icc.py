"""The intraclass correlations."""

from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np
import polars as pl

from polars_agrel._arrays.segments import Array
from polars_agrel._base.errors import require_choice
from polars_agrel._base.results import (
    COUNTS,
    ESTIMATE,
    NOTE,
    Reasons,
    Table,
    floats,
    integers,
    interleave,
    notes,
)
from polars_agrel._base.vocabulary import Frame, Labels, Name, Names, documented
from polars_agrel._inference.intervals import Interval, require_confidence
from polars_agrel._ratings.model import Ratings
from polars_agrel._ratings.source import Source
from polars_agrel._reduction.detail import Detail
from polars_agrel.continuous._icc_bounds import large_sample_bounds, ratio_bounds, satterthwaite_bounds
from polars_agrel.continuous._layout import NOT_CONVERGED, Layout
from polars_agrel.continuous._replicated_icc import replicated_icc
from polars_agrel.continuous.limits_of_agreement import SDS_TO_A_LIMIT

FormName = Literal[
    "ICC(1,1)", "ICC(2,1)", "ICC(3,1)", "ICC(1,k)", "ICC(2,k)", "ICC(3,k)",
    "ICC(1)", "ICC(A,1)", "ICC(C,1)", "ICC(k)", "ICC(A,k)", "ICC(C,k)",
]  # fmt: skip
_Interval: TypeAlias = Literal["mls", "classic"] | None


@documented(
    form="One form, by Shrout and Fleiss' name, such as `\"ICC(2,1)\"`, or by McGraw and Wong's, such as "
    '`"ICC(A,1)"`. By default all six.',
    ci='The interval of ICC(2,·). `"mls"` is the modified large-sample one. `"classic"` is Shrout and '
    "Fleiss', as in R's psych; it covers too little where a few raters differ, and is null with gaps. "
    "The other forms take the F interval. `None` gives no form an interval.",
)
def icc(
    frame: Frame,
    *,
    form: FormName | None = None,
    subject: Names = "subject",
    rater: str | None = "rater",
    rating: str = "rating",
    replicate: Name | None = None,
    by: Names | None = None,
    missing: Labels | None = None,
    ci: _Interval = "mls",
    confidence_level: float = 0.95,
) -> Frame:
    """Shrout and Fleiss' six intraclass correlations, or one of them.

    Each is the subjects' variance as a share of that plus the form's error variance. `description`
    says which question a form answers. A complete design gives the classic values. With gaps every
    rating is used, by REML. Anonymous ratings give the one-way forms only.

    Returns
    -------
    DataFrame or LazyFrame
        A row for each group and `form`, under Shrout and Fleiss' name. `estimate` is at most 1, and has
        the interval `ci_lower` to `ci_upper`. `f`, `df1`, `df2` and `p_value` test against zero. `sem` is the
        root of the error variance and `sdc`, the smallest detectable change, is 1.96 √2 `sem`. `k` is the
        harmonic mean of the ratings of a subject. Then come `description`, the counts and `note`.
        With `replicate`, ICC(2,1) and ICC(3,1) each have the rows `reliability` = inter and intra, from a
        model with an interaction of subject and rater; `anova` has the tests.

    References
    ----------
    Shrout and Fleiss (1979), Psychological Bulletin 86, 420-428.
    McGraw and Wong (1996), Psychological Methods 1, 30-46.
    Eliasziw, Young, Woodbury and Fryday-Field (1994), Physical Therapy 74, 777-788.
    Ting, Burdick, Graybill, Jeyaratnam and Lu (1990), Journal of Statistical Computation and
    Simulation 35, 135-143.

    Examples
    --------
    Are the judges interchangeable? No (0.29), though they order the targets alike (0.71).

    >>> from polars_agrel import datasets
    >>> datasets.load("judges").agrel.icc()["estimate"].round(2).to_list()
    [0.17, 0.29, 0.71, 0.44, 0.62, 0.91]
    >>> datasets.load("judges").agrel.icc(form="ICC(A,1)")["sdc"].round(1).item()
    6.9
    """
    source = Source(frame, subject, rater, rating, by, None, missing, "measurements", replicate=replicate)
    require_choice("form", form, (*get_args(FormName), None))
    require_choice("ci", ci, ("mls", "classic", None))
    confidence = require_confidence(confidence_level)
    forms = {name: own for name, own in _FORMS.items() if form in (None, name, own.other_name)}
    if replicate is not None:
        return replicated_icc(source, forms, pl.Enum(list(_FORMS)), Interval(ci, confidence, None))
    return source.derive(lambda ratings: _table(ratings, forms, ci, confidence), _COLUMNS, Detail.SUBJECTS)


class _Model(NamedTuple):
    """The ICC of a single rating is subject / (subject + error)."""

    subject: Array
    error: Array
    bounds: list[Array]
    test: Table
    reasons: Reasons


def _one_way(layout: Layout, ci: _Interval, confidence: float) -> _Model:
    """Raters are not in the model, so all variation within a subject is error."""
    subject, _, error, failed = layout.one_way
    df = layout.between.df, layout.within.df
    bounds = ratio_bounds(subject, error, layout.typical_size, df, confidence) if ci else []
    reasons = [*layout.why_no_model(two_way=False), (failed, NOT_CONVERGED)]
    return _Model(subject, error, bounds, layout.between.test_against(layout.within), reasons)


def _absolute(layout: Layout, ci: _Interval, confidence: float) -> _Model:
    """The raters' offsets are error."""
    table, variances = layout.two_way, layout.variances
    subject, error = variances.subject, variances.rater + variances.residual
    estimate, bounds = subject / (subject + error), []
    test, reasons = _two_way_test(layout)
    if ci == "mls":
        lower, upper = large_sample_bounds(table, variances, layout.effective_sizes, confidence)
        bounds = [np.minimum(lower, estimate), np.maximum(upper, estimate)]
    elif ci == "classic":
        bounds = satterthwaite_bounds(table, estimate, confidence)
        bounds = [np.where(layout.is_complete, bound, np.nan) for bound in bounds]
        reasons = [
            *reasons,
            (~layout.is_complete, 'no classic interval, because the design has gaps; use ci="mls"'),
        ]
    return _Model(subject, error, bounds, test, reasons)


def _consistency(layout: Layout, ci: _Interval, confidence: float) -> _Model:
    """The raters' offsets are forgiven."""
    subject, _, error, _ = layout.variances
    df = layout.two_way.subject.df, layout.two_way.residual.df
    bounds = ratio_bounds(subject, error, layout.effective_sizes[0], df, confidence) if ci else []
    return _Model(subject, error, bounds, *_two_way_test(layout))


def _two_way_test(layout: Layout) -> tuple[Table, Reasons]:
    test = layout.two_way.subject.test_against(layout.two_way.residual)
    return test, [
        *layout.why_no_model(two_way=True),
        (np.isnan(test["f"]), "ratings differ only between raters"),
        (layout.variances.failed, NOT_CONVERGED),
    ]


def _of_mean(single: Array, k: Array | float) -> Array:
    """Spearman and Brown's formula, which falls without bound as a single rating's nears -1 / (k - 1)."""
    denominator = 1 + (k - 1) * single
    return np.where(denominator < 1e-12, -np.inf, k * single / denominator)


class _Form(NamedTuple):
    other_name: str
    """McGraw and Wong's."""
    model: Callable[[Layout, _Interval, float], _Model]
    is_of_mean: bool
    description: str


_FORMS = {
    "ICC(1,1)": _Form(
        "ICC(1)",
        _one_way,
        False,
        "One-way random, absolute agreement, single rater: "
        "how reliable is one rating, when each subject has its own raters?",
    ),
    "ICC(2,1)": _Form(
        "ICC(A,1)",
        _absolute,
        False,
        "Two-way random, absolute agreement, single rater: "
        "would another rater like these give the same value?",
    ),
    "ICC(3,1)": _Form(
        "ICC(C,1)",
        _consistency,
        False,
        "Two-way mixed, consistency, single rater: "
        "do these raters agree, apart from a constant offset for each?",
    ),
    "ICC(1,k)": _Form(
        "ICC(k)",
        _one_way,
        True,
        "One-way random, absolute agreement, mean of k raters: "
        "how reliable is the mean, when each subject has its own raters?",
    ),
    "ICC(2,k)": _Form(
        "ICC(A,k)",
        _absolute,
        True,
        "Two-way random, absolute agreement, mean of k raters: "
        "would another panel like this give the same mean?",
    ),
    "ICC(3,k)": _Form(
        "ICC(C,k)",
        _consistency,
        True,
        "Two-way mixed, consistency, mean of k raters: how reliable is the mean of this very panel?",
    ),
}
_COLUMNS = (
    {"form": pl.Enum(list(_FORMS))}
    | ESTIMATE
    | floats("f")
    | integers("df1", "df2")
    | floats("p_value", "sem", "sdc", "k")
    | {"description": pl.String}
    | COUNTS
    | NOTE
)


def _table(ratings: Ratings, forms: dict[str, _Form], ci: _Interval, confidence: float) -> Table:
    layout = Layout(ratings)
    harmonic = layout.n_subjects / layout.subjects.sum(1 / ratings.units.size)
    k = np.where(layout.is_balanced, layout.n_ratings / layout.n_subjects, harmonic)
    models = {
        fit: fit(layout, ci, confidence) for fit in dict.fromkeys(form.model for form in forms.values())
    }
    tables = {
        name: ratings.counts
        | _figures(models[form.model], k if form.is_of_mean else 1.0, layout.uses_moments)
        | {"k": k, "description": pl.Series([form.description]).new_from_index(0, ratings.n_groups)}
        for name, form in forms.items()
    }
    return interleave("form", tables)


def _figures(model: _Model, k: Array | float, uses_moments: Array) -> Table:
    """For the mean of `k` ratings."""
    estimate = _of_mean(model.subject / (model.subject + model.error), k)
    blank = np.where(np.isfinite(estimate), 0.0, np.nan)
    # REML keeps variances from being negative, so its bounds are not either.
    bounds = [_of_mean(np.where(uses_moments, bound, np.maximum(bound, 0)), k) for bound in model.bounds]
    lower, upper = bounds or (np.nan, np.nan)
    sem = np.sqrt(model.error / k)
    return model.test | {
        "estimate": estimate + blank,
        "ci_lower": lower + blank,
        "ci_upper": upper + blank,
        "sem": sem,
        "sdc": SDS_TO_A_LIMIT * np.sqrt(2) * sem,
        "note": notes([*model.reasons, (np.isnan(sum(bounds, blank)), "the subjects' means hardly differ")]),
    }
