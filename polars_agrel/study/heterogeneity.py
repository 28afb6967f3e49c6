"""Do the sites differ, and what is their mean?"""

import numpy as np

from polars_agrel._arrays.segments import Segments
from polars_agrel._base.errors import AgrelError
from polars_agrel._base.results import ESTIMATE, GROUP, NOTE, Table, floats, integers
from polars_agrel._base.vocabulary import FormName, Frame, Labels, Level, Name, Names, Weights, documented
from polars_agrel._base.wording import POOLED_SITES, describe, interval_clause
from polars_agrel._inference.intervals import Interval, require_confidence
from polars_agrel._inference.pooling import pool
from polars_agrel._ratings.group_scales import with_shared_scales
from polars_agrel._ratings.model import Ratings
from polars_agrel._ratings.selection import at_least_one, resolve_columns
from polars_agrel._ratings.source import Source
from polars_agrel._reduction.encoding import encode
from polars_agrel.categorical._sampling import choose_design, design_columns
from polars_agrel.study._measures import Measure, choose_measure, design_clause

_COLUMNS = (
    ESTIMATE
    | floats("q")
    | integers("df")
    | floats("p_value", "i_squared", "tau_squared")
    | integers("n_groups")
    | NOTE
)


@documented(across="The column, or columns, of the sites to compare. Subject ids are local to a site.")
def heterogeneity(
    frame: Frame,
    *,
    across: Names,
    coefficient: str = "fleiss_kappa",
    form: FormName | None = None,
    subject: Names = "subject",
    rater: Name | None = "rater",
    rating: Names = "rating",
    by: Names | None = None,
    categories: Labels | None = None,
    missing: Labels | None = None,
    weights: Weights = None,
    level: Level | None = None,
    raters: Labels | None = None,
    cluster: Names | None = None,
    confidence_level: float = 0.95,
) -> Frame:
    """A random-effects mean of the sites' coefficients, and Cochran's test that they are equal.

    A site of n subjects has variance s² / (n (1 − expected)), with one s² for all sites, because a
    small site's own standard error shrinks as its kappa rises. `tau_squared` is DerSimonian and Laird's
    variance between sites, and `i_squared` is its share of the total, from 0 to 1. The interval is
    Hartung and Knapp's, widened to allow for the bias of a coefficient in small samples. Sites whose
    coefficient is undefined are left out, and `note` counts them.

    An ICC's variance follows Fisher's formula in place of 1 / (n (1 − expected)). ICC(2,·) also allows for
    the sampling of raters. Those with one id at several sites may be the same people, so give different
    people different ids: the interval is then narrower.

    Returns
    -------
    DataFrame or LazyFrame
        A row for each group of `by`: the mean as `estimate`, with `ci_lower` and `ci_upper`; the test as
        `q`, `df` and `p_value`; `i_squared`, `tau_squared`, `n_groups`, `note` and `description`.
        `cluster` adds `n_clusters`.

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
    frame, names = resolve_columns(frame, by=by, across=across)
    outer, sites = names["by"], at_least_one("across", names["across"])
    if both := set(outer) & set(sites):
        raise AgrelError(f"column {both.pop()!r} is in both `by` and `across`; take it out of one")
    source, measure = choose_measure(
        frame,
        coefficient,
        subject,
        rater,
        rating,
        outer + sites,
        categories,
        missing,
        weights,
        level,
        raters,
        form=form,
        cluster=cluster,
    )
    design = choose_design(source)
    confidence = require_confidence(confidence_level)

    def compute(ratings: Ratings) -> Table:
        studies = Segments(np.zeros(ratings.n_groups, np.int64), 1)
        if outer:
            names, codes = encode(ratings.groups[: len(outer)])
            studies = Segments(codes.astype(np.int64), len(names[0]))
        ratings = with_shared_scales(ratings, studies.ids)
        measure.check_scales(ratings)
        return pool(measure.statistic(measure.select(ratings)), studies, confidence) | {GROUP: studies.starts}

    clauses = (
        POOLED_SITES,
        interval_clause("hartung_knapp", confidence),
        design_clause(measure, design, "adjusted"),
    )
    description = describe(*measure.clauses, *clauses)
    return source.derive(
        compute,
        {**_COLUMNS, **design_columns(design)},
        measure.detail,
        by=outer,
        in_blocks=False,
        description=description,
    )


def each_site(source: Source[Frame], measure: Measure, interval: Interval) -> Frame:
    """The values that `heterogeneity` pools: those of the coefficient, on one scale for all sites."""

    def compute(ratings: Ratings) -> Table:
        return measure.table(with_shared_scales(ratings, np.zeros(ratings.n_groups, np.int64)), interval)

    return source.derive(compute, ESTIMATE | integers("n_subjects"), measure.detail, in_blocks=False)
