"""The analysis of variance behind the intraclass correlations."""

import numpy as np
import polars as pl

from polars_agrel._base.results import (
    GROUP,
    NOTE,
    Table,
    floats,
    integers,
    interleave,
    notes,
)
from polars_agrel._base.vocabulary import Frame, Labels, Names, documented
from polars_agrel._ratings.model import Ratings
from polars_agrel._ratings.source import Source
from polars_agrel._reduction.detail import Detail
from polars_agrel.continuous._layout import NOT_CONVERGED, Layout

_SOURCES = ("subject", "rater", "residual")
_ANOVA_COLUMNS = (
    {"source": pl.Enum(_SOURCES)}
    | integers("df")
    | floats("sum_sq", "mean_sq", "f", "p_value", "variance")
    | NOTE
)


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
    """The two-way analysis of variance into subjects, raters and the residual.

    The rater row tests for systematic differences between raters. `variance` is the component that the
    ICCs use: in a complete design it comes from the mean squares and can be negative. With gaps it
    comes from REML, and each factor's sum of squares is adjusted for the other.

    Returns
    -------
    DataFrame or LazyFrame
        For each group, the rows `source` = subject, rater and residual, with `df`, `sum_sq`, `mean_sq`,
        `f`, `p_value`, `variance` and `note`.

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


def _anova_table(ratings: Ratings) -> Table:
    layout = Layout(ratings)
    table, tables = layout.two_way, {}
    for name, term, variance in zip(_SOURCES, table, layout.variances[:3], strict=True):
        test = term.test_against(table.residual)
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
                    *layout.why_no_model(two_way=True),
                    (no_test, "no test, because neither this nor the residual varies"),
                    (layout.variances.failed, NOT_CONVERGED),
                ]
            ),
        }
    return interleave("source", tables)
