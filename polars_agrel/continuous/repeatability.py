"""How closely each rater repeats their own readings."""

import numpy as np
import polars as pl

from polars_agrel._arrays.segments import Array, Segments
from polars_agrel._base import wording
from polars_agrel._base.errors import AgrelError
from polars_agrel._base.results import (
    ESTIMATE,
    GROUP,
    NOTE,
    QUANTITY,
    Table,
    integers,
    interleave,
    notes,
)
from polars_agrel._base.vocabulary import Frame, Labels, Name, Names, documented
from polars_agrel._inference.distributions import variance_factors, z_critical
from polars_agrel._inference.intervals import require_confidence
from polars_agrel._ratings.columns import require_free_names
from polars_agrel._ratings.model import Ratings
from polars_agrel._ratings.source import Source
from polars_agrel._reduction.detail import Detail
from polars_agrel.continuous._cells import Cells
from polars_agrel.continuous.limits_of_agreement import SDS_TO_A_LIMIT

_INTERVALS = {"within_sd": "chi_square", "repeatability": "chi_square", "cv": "wald"}
_COLUMNS = (
    QUANTITY
    | ESTIMATE
    | integers("n_ratings", "n_unpaired", "n_subjects")
    | NOTE
    | {"description": pl.String}
)


@documented(
    rater="The column that names the rater. `None` means that one rater or instrument read everything."
)
def repeatability(
    frame: Frame,
    *,
    replicate: Name = "replicate",
    subject: Names = "subject",
    rater: Name | None = "rater",
    rating: Names = "rating",
    by: Names | None = None,
    missing: Labels | None = None,
    confidence_level: float = 0.95,
) -> Frame:
    """Each rater's within-subject SD, repeatability coefficient and coefficient of variation.

    The SD is pooled over the subjects that the rater read twice or more. Two readings differ by less than
    the repeatability coefficient, 1.96 √2 SD, 95% of the time. Both have chi-square intervals. The
    coefficient of variation is the SD over the size of the mean of those subjects' means, with Quan and
    Shih's interval.

    Returns
    -------
    DataFrame or LazyFrame
        For each group and rater, the rows `quantity` = within_sd, repeatability and cv. `estimate`,
        `ci_lower` and `ci_upper` are in the rating's units, and a share for cv. `n_subjects` were read twice
        or more by this rater, and `n_unpaired` once, in `n_ratings` readings. Then `note` and `description`.

    References
    ----------
    Bland and Altman (1999), Statistical Methods in Medical Research 8, 135-160.
    Quan and Shih (1996), Biometrics 52, 1195-1203.

    Examples
    --------
    How far apart can two weighings on the same scales be? About 0.6 kg.

    >>> import polars as pl
    >>> kg = [61.2, 61.5, 80.1, 79.7, 72.4, 72.4]
    >>> weights = pl.DataFrame({"subject": [1, 1, 2, 2, 3, 3], "replicate": [1, 2] * 3, "kg": kg})
    >>> weights.agrel.repeatability(rater=None, rating="kg")["estimate"].round(3).to_list()
    [0.204, 0.566, 0.003]
    """
    if replicate is None:
        raise AgrelError("`repeatability` needs repeated readings; name their rounds' column in `replicate=`")
    source = Source(frame, subject, rater, rating, by, None, missing, "measurements", replicate=replicate)
    confidence, named = require_confidence(confidence_level), source.columns.rater
    key = {} if named is None or named in source.columns.by else {named: source.columns.schema[named]}
    require_free_names(list(key), _COLUMNS)
    return source.derive(
        lambda ratings: _table(ratings, list(key), confidence), key | _COLUMNS, Detail.SUBJECTS
    )


def _table(ratings: Ratings, key: list[str], confidence: float) -> Table:
    cells = Cells(ratings)
    keys: Table
    if ratings.rater_names is None:
        raters, keys = cells.groups, {GROUP: np.arange(ratings.n_groups)}
    else:
        group, code = ratings.roster
        raters = Segments(ratings.roster_entries(cells.means.units), len(group))
        keys = {GROUP: group} | dict.fromkeys(key, ratings.rater_names[code])
    is_repeated, n_ratings = cells.size > 1, raters.sum(cells.size)
    n, df = raters.sum(is_repeated), n_ratings - raters.lengths

    sd = np.sqrt(raters.sum(cells.sum_sq) / df)
    of_sd = np.array([sd, *(sd * np.sqrt(variance_factors(df, confidence)))])
    repeated = Segments(raters.ids[is_repeated], raters.n)
    figures = {
        "within_sd": of_sd,
        "repeatability": SDS_TO_A_LIMIT * np.sqrt(2) * of_sd,
        "cv": _variation(repeated, cells.mean[is_repeated], sd, df, confidence),
    }
    shared = keys | {"n_ratings": n_ratings, "n_unpaired": raters.lengths - n, "n_subjects": n}
    tables = {}
    for name, own in figures.items():
        reasons = [(n == 0, "no subject was read twice"), (np.isnan(own[0]), "the mean is zero")]
        description = wording.describe(
            wording.REPEATABILITY[name],
            wording.interval_clause(_INTERVALS[name], confidence),
            wording.design_clause(wording.UNPAIRED_READINGS),
        )
        tables[name] = (
            shared
            | dict(zip(ESTIMATE, own, strict=True))
            | {"note": notes(reasons), "description": pl.repeat(description, raters.n, eager=True)}
        )
    return interleave("quantity", tables)


def _variation(raters: Segments, means: Array, sd: Array, df: Array, confidence: float) -> Array:
    """The coefficient and its bounds. Its relative variance is that of the mean plus that of the SD."""
    mean = raters.mean(means)
    mean[np.abs(mean) <= 1e-12 * raters.mean(np.abs(means))] = np.nan
    of_mean = raters.mean((means - mean[raters.ids]) ** 2) / raters.lengths
    reach = z_critical(confidence) * np.sqrt(of_mean / mean**2 + 1 / (2 * df))
    cv: Array = sd / np.abs(mean)
    return np.array([cv, cv * np.maximum(1 - reach, 0), cv * (1 + reach)])
