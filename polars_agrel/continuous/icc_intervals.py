"""Confidence limits for a single-rating intraclass correlation."""

import numpy as np

from polars_agrel._arrays.segments import Array
from polars_agrel._inference.distributions import f_quantile, variance_factors
from polars_agrel.continuous.layout import TwoWay, Variances

_BISECTIONS = 40


def ratio_limits(
    subject: Array, error: Array, size: Array, df: tuple[Array, Array], level: float
) -> list[Array]:
    """For subject / (subject + error), from the F distribution; exact in a balanced design."""
    between = size * subject + error
    scaled = (between / f_quantile(*df, share) for share in ((1 + level) / 2, (1 - level) / 2))
    return [(limit - error) / (limit + (size - 1) * error) for limit in scaled]


def satterthwaite_limits(anova: TwoWay, estimate: Array, level: float) -> list[Array]:
    """Shrout and Fleiss' limits for absolute agreement in a complete design."""
    subject, rater, error = (term.mean_sq for term in anova)
    n, k = anova.subject.df + 1, anova.rater.df + 1
    from_raters, from_error = k * estimate * rater, (n * (1 + (k - 1) * estimate) - k * estimate) * error
    df = (from_raters + from_error) ** 2 / (
        from_raters**2 / anova.rater.df + from_error**2 / anova.residual.df
    )
    # With no error of either kind the limits are 1, whatever the degrees of freedom.
    df = np.where(rater + error == 0, 1, df)
    scaled = (
        subject / f_quantile(anova.subject.df, df, share) for share in ((1 + level) / 2, (1 - level) / 2)
    )
    return [n * (limit - error) / (n * limit + k * rater + (k * n - k - n) * error) for limit in scaled]


def large_sample_limits(
    anova: TwoWay, variances: Variances, sizes: tuple[Array, Array], level: float
) -> list[Array]:
    """Absolute agreement with gaps: the modified large-sample bound of Ting and others (1990), inverted.

    The correlation exceeds r when a difference of three expected mean squares, linear in r, is positive.
    """
    per_subject, per_rater = sizes
    squares = (
        per_subject * variances.subject + variances.residual,
        per_rater * variances.rater + variances.residual,
    )
    factors = [variance_factors(term.df, level) for term in anova]
    found = []
    for side, share in enumerate(((1 + level) / 2, (1 - level) / 2)):
        own = (1 - factors[0][side]) ** 2
        others = [(1 - factor[1 - side]) ** 2 for factor in factors[1:]]
        quantiles = [f_quantile(anova.subject.df, term.df, share) for term in anova[1:]]
        crosses = [
            ((f - 1) ** 2 - own * f**2 - other) / f for f, other in zip(quantiles, others, strict=True)
        ]
        low, high = np.zeros(len(own)), np.ones(len(own))
        for _ in range(_BISECTIONS):
            r = (low + high) / 2
            plus = (1 - r) / per_subject * squares[0]
            minus = (
                r / per_rater * squares[1],
                ((1 - r) / per_subject + r * (1 - 1 / per_rater)) * variances.residual,
            )
            variance = own * plus**2 + sum(
                part * (other * part + cross * plus)
                for part, other, cross in zip(minus, others, crosses, strict=True)
            )
            is_above = plus - sum(minus) + (2 * side - 1) * np.sqrt(np.maximum(variance, 0)) > 0
            low, high = np.where(is_above, r, low), np.where(is_above, high, r)
        found.append(high if side else low)
    return found
