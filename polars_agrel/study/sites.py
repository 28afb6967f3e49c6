"""Do the sites differ, and what is their mean?"""

from typing import Any

import numpy as np

from polars_agrel._arrays.segments import Array, Segments
from polars_agrel._base.errors import AgrelError
from polars_agrel._base.results import ESTIMATE, GROUP, NOTE, Table, floats, integers, notes
from polars_agrel._base.vocabulary import CoefficientName, Frame, Labels, Level, Names, Weights, documented
from polars_agrel._base.wording import describe, interval_clause
from polars_agrel._inference.adjusted import Adjusted
from polars_agrel._inference.distributions import chi_square_test, t_critical
from polars_agrel._inference.intervals import require_level
from polars_agrel._inference.jackknife import jackknife_error
from polars_agrel._ratings.columns import find_columns, schema_of
from polars_agrel._ratings.encoding import encode
from polars_agrel._ratings.group_scales import with_shared_scales
from polars_agrel._ratings.model import Ratings
from polars_agrel._ratings.source import Source
from polars_agrel.categorical.coefficient import Coefficient
from polars_agrel.categorical.measure import DESIGN, Measure, rating_kind

_COLUMNS = (
    ESTIMATE
    | floats("q")
    | integers("df")
    | floats("p_value", "i_squared", "tau_squared")
    | integers("n_groups")
    | NOTE
)
# Sites this large count equally toward the common variance, so that small ones are not outvoted.
_FULL_SAY = 19


@documented(across="The column, or columns, of the sites to compare. Subject ids are local to a site.")
def heterogeneity(
    frame: Frame,
    *,
    across: Names,
    coefficient: CoefficientName = "fleiss_kappa",
    subject: Names = "subject",
    rater: str | None = "rater",
    rating: str = "rating",
    by: Names | None = None,
    categories: Labels | None = None,
    missing: Labels | None = None,
    weights: Weights = None,
    level: Level | None = None,
    raters: Labels | None = None,
    confidence_level: float = 0.95,
) -> Frame:
    """A random-effects mean of the sites' coefficients, and Cochran's test that they are equal.

    A site of n subjects has variance s² / (n (1 − expected)), with one s² for all sites, because a
    small site's own standard error shrinks as its kappa rises. `tau_squared` is DerSimonian and Laird's
    variance between sites, and `i_squared` is its share of the total, from 0 to 1. The interval is
    Hartung and Knapp's, widened to allow for the bias of a coefficient in small samples. Sites whose
    coefficient is undefined are left out, and `note` counts them.

    References
    ----------
    DerSimonian and Laird (1986), Controlled Clinical Trials 7, 177-188.
    Hartung and Knapp (2001), Statistics in Medicine 20, 3875-3889.

    Examples
    --------
    Is agreement different in the two cities? There is no sign of it.

    >>> from polars_agrel import datasets
    >>> study = datasets.load("multiple_sclerosis")
    >>> study.agrel.heterogeneity(across="site", coefficient="cohen_kappa")["p_value"].item() > 0.3
    True
    """
    schema = schema_of(frame)
    outer, sites = find_columns(schema, "by", by), find_columns(schema, "across", across, at_least=1)
    if both := set(outer) & set(sites):
        raise AgrelError(f"column {both.pop()!r} is in both `by` and `across`; take it out of one")
    source = Source(
        frame, subject, rater, rating, outer + sites, categories, missing, rating_kind(weights, level)
    )
    measure = Measure.choose(source, coefficient, weights, level, raters=raters)
    confidence = require_level(confidence_level)

    def compute(ratings: Ratings) -> Table:
        studies = Segments(np.zeros(ratings.n_groups, np.int64), 1)
        if outer:
            names, codes = encode(ratings.groups[: len(outer)])
            studies = Segments(codes.astype(np.int64), len(names[0]))
        ratings = with_shared_scales(ratings, studies.ids)
        measure.check_scales(ratings)
        return pool(measure.statistic(measure.select(ratings)), studies, confidence) | {GROUP: studies.starts}

    clauses = ("random-effects mean of the sites", interval_clause("hartung_knapp", confidence), DESIGN)
    description = describe(*measure.clauses, *clauses)
    return source.derive(
        compute, _COLUMNS, measure.detail, by=outer, in_blocks=False, description=description
    )


def pool(coefficient: Coefficient, studies: Segments, level: float) -> Table:
    """`studies` says which sites, the coefficient's groups, belong together."""
    usable = ~np.isnan(coefficient.estimate) & (coefficient.n_subjects > 1)
    sites = Segments(studies.ids[usable], studies.n)
    n, estimate = coefficient.n_subjects[usable], coefficient.estimate[usable]
    information = n * (1 - coefficient.agreements()[1][usable])
    df = np.where(sites.lengths > 1, sites.lengths - 1, np.nan)

    def weighted_mean(values: Array, weight: Array) -> Array:
        known = ~np.isnan(values)
        return sites.sum(np.where(known, weight * values, 0)) / sites.sum(weight * known)

    def common_variance(errors: Array) -> Array:
        return weighted_mean(information * errors[usable] ** 2, np.minimum(n - 1, _FULL_SAY))

    variance = common_variance(jackknife_error(coefficient))
    if not (variance > 0).all():
        # With no disagreement anywhere, only the pseudo-subjects say how much there could have been.
        variance = np.where(variance > 0, variance, common_variance(Adjusted.of(coefficient).spread))
    precision = information / variance[sites.ids]
    q = sites.sum(precision * (estimate - weighted_mean(estimate, precision)[sites.ids]) ** 2) + 0 * df
    total = sites.sum(precision)
    tau_squared = np.maximum(q - df, 0) / (total - sites.sum(precision**2) / total)

    between = np.nan_to_num(tau_squared)
    weight = 1 / (1 / precision + between[sites.ids])
    mean = weighted_mean(estimate, weight)
    scatter = sites.sum(weight * (estimate - mean[sites.ids]) ** 2) / df
    reach = t_critical(df, level) * np.sqrt(np.maximum(scatter, 1) / sites.sum(weight))
    # Each site's bias is of order 1/n and does not average out, while the interval keeps narrowing.
    biases = _bias_of_terms(coefficient, *(values[studies.ids] for values in (mean, variance, between)))
    bias = sites.sum(biases[usable]) / sites.sum(weight)
    lowest = sites.min(coefficient.lowest[usable])

    left_out = studies.lengths - sites.lengths
    reasons: list[tuple[Array, Any]] = [(np.isnan(df), "fewer than two sites have a defined coefficient")]
    reasons += [
        (
            left_out == count,
            f"{count:,} site(s) left out: the coefficient is undefined, or rests on one subject",
        )
        for count in np.unique(left_out[left_out > 0]).tolist()
    ]
    return {
        "estimate": mean,
        "ci_lower": np.maximum(mean - np.maximum(bias, 0) - reach, lowest),
        "ci_upper": np.minimum(mean - np.minimum(bias, 0) + reach, 1),
        "q": q,
        "df": df,
        "p_value": chi_square_test(q, df),
        "i_squared": np.maximum(q - df, 0) / np.maximum(q, df),
        "tau_squared": tau_squared,
        "n_groups": sites.lengths,
        "note": notes(reasons),
    }


def _bias_of_terms(coefficient: Coefficient, mean: Array, variance: Array, between: Array) -> Array:
    """The jackknife bias of each site's weight times its distance from the mean."""
    site, n = coefficient.groups.ids, coefficient.n_subjects
    precision = n * (1 - coefficient.agreements()[1]) / variance
    whole = (coefficient.estimate - mean) / (1 / precision + between)
    precision = precision[site] * coefficient.chance_without(1.0) / coefficient.chance[site]
    deleted = (coefficient.estimate - mean)[site] + coefficient.changes
    terms = np.nan_to_num(deleted / (1 / precision + between[site]))
    return (n - 1) * (coefficient.total(terms) / n - whole)
