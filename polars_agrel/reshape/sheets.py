"""Sheets with a row for each subject, and a column for each rater or each category."""

import re
from collections.abc import Sequence
from typing import Any, Generic

import numpy as np
import polars as pl

from polars_agrel._base import size_limits
from polars_agrel._base.errors import AgrelError, listed
from polars_agrel._base.vocabulary import Frame, Names, documented
from polars_agrel._ratings.columns import find_columns, is_text, literal, require_free_names, schema_of
from polars_agrel._ratings.dtypes import as_common, common_dtype
from polars_agrel._ratings.spelling import TOTALS, fold_case

# Headings that are taken for a rater or a category only when asked for by name.
_BOOKKEEPING = TOTALS | {"id", "index", "site", "centre", "center", "date", "mean", "average"}
_BOOKKEEPING |= {"note", "notes", "comment", "comments"}
# What readers call a column with no heading: row numbers, or the space after a last separator.
_UNNAMED = re.compile(r"\s*|_duplicated_\d+|Unnamed: \d+")
_LEAST_EVIDENCE = 10
_MEANINGS = {
    "subject": "The columns that identify a subject. `None` numbers the rows from 0, in a column `subject`.",
    "by": "Columns to carry along, such as the site, when the others are taken by default.",
}


class _Sheet(Generic[Frame]):
    def __init__(
        self, frame: Frame, subject: Names | None, by: Names | None, argument: str, spread: Any
    ) -> None:
        self.frame: Frame = frame
        self.schema = schema_of(frame)
        self.subject = find_columns(self.schema, "subject", subject)
        keys = self.subject + find_columns(self.schema, "by", by)
        if spread is None:
            spread = [name for name in self.schema if name not in keys and not _UNNAMED.fullmatch(name)]
            if odd := [name for name in spread if fold_case(name) in _BOOKKEEPING or "_duplicated_" in name]:
                raise AgrelError(
                    f"column {listed(odd)} does not look like one of the {argument}; list those in "
                    f"`{argument}=`, or carry this one along with `by=`"
                )
        self.spread = find_columns(self.schema, argument, spread, at_least=1)
        if both := [name for name in self.spread if name in keys]:
            raise AgrelError(f"column {both[0]!r} is both a key and one of the `{argument}`")
        self.carried = [name for name in self.schema if name not in self.spread]
        require_free_names(self.carried, ("rater", "rating", *(() if self.subject else ("subject",))))

    def rows(self) -> pl.LazyFrame:
        if not self.subject:
            return self.frame.lazy().with_row_index("subject")
        return self.frame.lazy().map_batches(self._without_totals, streamable=True, projection_pushdown=False)

    def _without_totals(self, rows: pl.DataFrame) -> pl.DataFrame:
        for name in (name for name in self.subject if is_text(self.schema[name])):
            ids = rows.get_column(name).alias("id").cast(pl.String)
            totals = ids.filter(ids.str.strip_chars().str.to_lowercase().is_in(list(TOTALS)))
            if len(totals):
                raise AgrelError(f"column {name!r} has a row of totals, {totals[0]!r}; filter it out")
        return rows

    @property
    def index(self) -> list[str]:
        return self.carried if self.subject else ["subject", *self.carried]

    def like_source(self, long: pl.LazyFrame) -> Frame:
        return long.collect() if isinstance(self.frame, pl.DataFrame) else long


@documented(
    frame="One row for each subject and one column for each rater.",
    raters="The raters' columns; all others are carried along. By default, all but `subject` and `by`.",
    **_MEANINGS,
)
def from_wide(
    frame: Frame,
    *,
    subject: Names | None = "subject",
    raters: Sequence[str] | None = None,
    by: Names | None = None,
) -> Frame:
    """Long ratings, in columns `rater` and `rating`, from a sheet with a column for each rater.

    Columns of mixed dtypes take a common one: numbers stay numbers, and anything mixed with text
    becomes text. Empty cells become null ratings.

    Examples
    --------
    >>> sheet = pl.DataFrame({"subject": [1, 2], "ann": [3, 4], "bob": [3.0, None]})
    >>> sheet.agrel.from_wide().sort("subject", "rater").rows()
    [(1, 'ann', 3.0), (1, 'bob', 3.0), (2, 'ann', 4.0), (2, 'bob', None)]
    """
    sheet = _Sheet(frame, subject, by, "raters", raters)
    filled = sheet.spread
    if isinstance(frame, pl.DataFrame):
        # An empty column is read as text, which must not turn the others into text.
        filled = [name for name in filled if frame.get_column(name).null_count() < frame.height] or filled
    dtype = common_dtype({sheet.schema[name] for name in filled} - {pl.Null()})
    cast = sheet.rows().with_columns(
        as_common(literal(name), sheet.schema[name], dtype) for name in sheet.spread
    )
    by_name = pl.selectors.by_name
    long = cast.unpivot(
        by_name(sheet.spread), index=by_name(sheet.index), variable_name="rater", value_name="rating"
    )
    is_guess = raters is None and len(sheet.spread) > 2
    return sheet.like_source(long.map_batches(_without_strangers) if is_guess else long)


def _without_strangers(long: pl.DataFrame) -> pl.DataFrame:
    """A column of ages or remarks shares no value with the raters, who share most of theirs."""
    uses = long.group_by("rater", "rating").len().drop_nulls()
    shared = (pl.col("len") * (pl.len().over("rating") > 1)).alias("shared")
    columns = uses.with_columns(shared).group_by("rater").agg(pl.col("len", "shared").cast(pl.Int64).sum())
    strangers = columns.filter(pl.col("shared") == 0, pl.col("len") >= _LEAST_EVIDENCE)["rater"].sort()
    if len(strangers) and columns.filter(pl.col("shared") > 0.8 * pl.col("len")).height > 1:
        raise AgrelError(
            f"column {listed(strangers)} shares no value with the others, so it does not look like a rater; "
            "list the raters in `raters=`, or carry it along with `by=`"
        )
    return long


@documented(
    frame="One row for each subject and one column of counts for each category.",
    categories="The count columns, in the scale's order. By default, all but `subject` and `by`.",
    **_MEANINGS,
)
def from_counts(
    frame: Frame,
    *,
    subject: Names | None = "subject",
    categories: Sequence[str] | None = None,
    by: Names | None = None,
) -> Frame:
    """Long ratings from a table of how many raters chose each category. An empty cell counts 0.

    `rating` is an Enum of the columns' names. Counts do not say who gave a rating, so `rater` has
    the dtype Null, which every statistic reads as anonymous.

    Examples
    --------
    >>> counts = pl.DataFrame({"subject": [1, 2, 3], "no": [3, 0, 1], "yes": [0, 3, 2]})
    >>> round(counts.agrel.from_counts().agrel.fleiss_kappa()["estimate"].item(), 2)
    0.55
    """
    sheet = _Sheet(frame, subject, by, "categories", categories)
    scale = pl.Series("rating", sheet.spread, pl.Enum(sheet.spread))
    rows = sheet.rows()

    def expand(batch: pl.DataFrame) -> pl.DataFrame:
        counts = np.column_stack([_counts(batch.get_column(name)) for name in sheet.spread])
        row, category = np.divmod(repeat_cells(counts), len(sheet.spread))
        return batch.select(pl.selectors.by_name(sheet.index))[row].with_columns(
            rater=None, rating=scale[category]
        )

    schema = {name: dtype for name, dtype in rows.collect_schema().items() if name in sheet.index}
    schema = {name: schema[name] for name in sheet.index} | {"rater": pl.Null(), "rating": scale.dtype}
    return sheet.like_source(rows.map_batches(expand, schema=schema, streamable=True))


def _counts(values: pl.Series) -> Any:
    if not values.dtype.is_numeric() and values.null_count() < len(values):
        raise AgrelError(
            f"column {values.name!r} holds {listed(values.alias('').drop_nulls().head(3))}, not counts; "
            "cast it, or list only the count columns in `categories=`"
        )
    return np.nan_to_num(values.alias("").cast(pl.Float64).to_numpy(), posinf=np.inf, neginf=-np.inf)


def repeat_cells(counts: Any) -> Any:
    """The flat index of each cell, as many times as the cell says."""
    if len(wrong := counts[~(np.isfinite(counts) & (counts >= 0) & (counts == np.floor(counts)))]):
        raise AgrelError(
            f"counts must be whole numbers of zero or more, not shares; got {listed(wrong.tolist())}"
        )
    size_limits.RESHAPED_CELLS.check(counts.sum(), "a row for each rating", "check that these are counts")
    return np.arange(counts.size).repeat(counts.ravel().astype(np.int64))
