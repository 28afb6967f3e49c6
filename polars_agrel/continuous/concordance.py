"""Lin's concordance correlation."""

import numpy as np

from polars_agrel._base.results import (
    NO_PAIRS,
    ONE_SUBJECT,
    Table,
    notes,
)
from polars_agrel._base.vocabulary import Frame, Labels, Names, documented
from polars_agrel._inference.distributions import z_critical
from polars_agrel._ratings.model import Ratings
from polars_agrel._ratings.source import Source
from polars_agrel.continuous._layout import Noise
from polars_agrel.continuous._pair import derive_for_pair, paired_values


@documented()
def concordance(
    frame: Frame,
    *,
    subject: Names = "subject",
    rater: str = "rater",
    rating: str = "rating",
    by: Names | None = None,
    missing: Labels | None = None,
    raters: Labels | None = None,
    confidence_level: float = 0.95,
) -> Frame:
    """Lin's concordance correlation: how closely two raters' values follow the line of equality.

    It is 2 s_xy / (s_x² + s_y² + (x̄ − ȳ)²), with moments divided by n. The interval is Lin's, on
    Fisher's z scale.

    Returns
    -------
    DataFrame or LazyFrame
        A row for each group: `estimate`, from −1 to 1, `ci_lower`, `ci_upper`, the counts and `note`.

    References
    ----------
    Lin (1989), Biometrics 45, 255-268, with the correction in Biometrics 56, 324-325.

    Examples
    --------
    Do the first and the last judge give the same scores? Roughly.

    >>> from polars_agrel import datasets
    >>> round(datasets.load("judges").agrel.concordance(raters=["J1", "J4"])["estimate"].item(), 2)
    0.61
    """
    source = Source(frame, subject, rater, rating, by, None, missing, "measurements")
    return derive_for_pair(source, "concordance", raters, confidence_level, _concordance_table, {})


def _concordance_table(ratings: Ratings, confidence: float) -> Table:
    groups, first, second = paired_values(ratings)
    n, noise = groups.lengths, Noise(np.abs(groups.first(first)), groups.lengths)
    x, y = groups.centred(first), groups.centred(second)
    var_x, var_y = (noise.cleaned(groups.sum(values**2)) / n for values in (x, y))
    shift = noise.cleaned(n * groups.mean(first - second) ** 2) / n
    total = var_x + var_y + shift
    estimate = np.clip(2 * groups.mean(x * y) * (var_x * var_y > 0) / total, -1, 1)
    estimate[n < 2] = np.nan
    # Lin's variance, in terms that stay finite when the correlation is zero.
    accuracy, offset = 2 * np.sqrt(var_x * var_y) / total, 2 * shift / total
    room = 1 - estimate**2
    variance = (accuracy**2 - estimate**2) / room + estimate**2 * offset * (
        2 * (1 - estimate) - offset / 2
    ) / room**2
    reach = z_critical(confidence) * np.sqrt(np.where(room < 1e-14, 0, np.maximum(variance, 0)) / (n - 2))
    reach[(n < 3) | (accuracy == 0)] = np.nan
    reasons = [
        (n == 0, NO_PAIRS),
        (n == 1, ONE_SUBJECT),
        (total == 0, "all ratings are the same"),
        (accuracy == 0, "no interval, because one rater's values are all the same"),
        (n == 2, "no interval, because only two subjects were rated twice"),
    ]
    lower, upper = (np.tanh(np.arctanh(estimate) + sign * reach) for sign in (-1, 1))
    return ratings.counts | {
        "estimate": estimate,
        "ci_lower": lower,
        "ci_upper": upper,
        "note": notes(reasons),
    }
