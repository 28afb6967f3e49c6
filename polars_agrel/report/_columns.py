"""What each column of a result is for, after users may have joined, reordered and added to it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import polars as pl

from polars_agrel._base.errors import AgrelError, listed
from polars_agrel._base.results import ESTIMATE
from polars_agrel._base.vocabulary import AnyFrame
from polars_agrel.categorical._coefficient import COEFFICIENTS

COUNTS = {
    "n_groups": "Sites",
    "n_clusters": "Clusters",
    "n_subjects": "Subjects",
    "n_unpaired": "Rated once",
    "n_unanswered": "Unanswered",
    "n_raters": "Raters",
    "n_ratings": "Ratings",
}
"""The counts that a table shows, with their headings."""
FIGURES = {
    "se": "SE",
    "p_value": "P value",
    "observed": "Observed",
    "expected": "Expected",
    "n_categories": "Categories",
    "estimate_a": "Estimate A",
    "estimate_b": "Estimate B",
    "i_squared": "I²",
    "tau_squared": "τ²",
    "sem": "SEM",
    "sdc": "SDC",
    "sd": "SD",
    "macro_f1": "Macro F1",
    "kappa": "Kappa",
    "df1": "df1",
    "df2": "df2",
    "df": "df",
    "f": "F",
    "k": "k",
    "q": "Q",
}
"""The other numbers that results hold, which a table shows on request."""
# Users give such names to their own keys too: `q` for a question, `k` for a fold.
_AMBIGUOUS = {"f": pl.Float64, "k": pl.Float64, "q": pl.Float64, "df": pl.Int64}
_TEXTS = ("note", "description")
# Keys whose values name the statistic. They are known by those values, as users' keys may share a name.
_STATISTIC_KEYS = {
    "quantity": {
        "bias": "bias",
        "lower_limit": "lower limit of agreement",
        "upper_limit": "upper limit of agreement",
        "within_sd": "within-subject SD",
        "repeatability": "repeatability coefficient",
        "cv": "within-subject coefficient of variation",
    },
    "measure": {
        "sensitivity": "sensitivity",
        "specificity": "specificity",
        "ppv": "positive predictive value",
        "npv": "negative predictive value",
    },
    "reliability": {"inter": "inter-rater", "intra": "intra-rater"},
}


def statistic_named(key: str, value: Any) -> str | None:
    """In words, if this value of this key says which statistic a row holds."""
    if not isinstance(value, str):
        return None
    if key == "coefficient" and value in COEFFICIENTS:
        return COEFFICIENTS[value].title
    if key == "form" and value.startswith("ICC("):
        return value
    return _STATISTIC_KEYS.get(key, {}).get(value)


@dataclass(frozen=True)
class Result:
    """A frame that has all of `ESTIMATE`, `note` and `description`, if only as nulls."""

    frame: pl.DataFrame
    keys: list[str]
    """The columns that say what a row is about."""
    remarks: list[str]
    """Columns added after the estimate, such as a verbal label, that no row needs to be told apart."""
    counts: list[str]
    figures: list[str]

    @classmethod
    def read(cls, frame: AnyFrame, caller: str) -> Result:
        if not isinstance(frame, pl.DataFrame | pl.LazyFrame):
            raise AgrelError(f"`{caller}` takes a result, as a Polars frame; got {type(frame).__name__}")
        query = unnested(frame.lazy())
        _require_estimate(query.collect_schema(), caller)
        rows = query.collect()
        if rows.is_empty():
            raise AgrelError(f"`{caller}` has nothing to report: the result has no rows")
        rows = _completed(rows)
        counts = [name for name in COUNTS if name in rows.columns and rows[name].dtype.is_numeric()]
        figures = [name for name in FIGURES if name in rows.columns and _is_figure(rows, name)]
        ours = {*ESTIMATE, *_TEXTS, *counts, *figures}
        labels = [column.name for column in rows if column.name not in ours and column.count()]
        # A key may share a figure's name, as when a simulation is grouped by its true `kappa`.
        for name in [name for name in figures if not _follows_estimate(rows, name)]:
            if _n_distinct(rows, [*labels, name]) > _n_distinct(rows, labels):
                figures.remove(name)
                labels = sorted([*labels, name], key=rows.get_column_index)
        remarks = _remarks(rows, labels)
        # With rounds and no clusters, each subject is its own.
        if {"n_clusters", "n_subjects"} <= set(counts) and (rows["n_clusters"] == rows["n_subjects"]).all():
            counts.remove("n_clusters")
        return cls(rows, [name for name in labels if name not in remarks], remarks, counts, figures)


def unnested(query: pl.LazyFrame) -> pl.LazyFrame:
    """Aggregating expressions give results as Structs or Lists of them, which are stacked here."""
    schema = query.collect_schema()
    nested = [name for name, dtype in schema.items() if _holds_result(dtype)]
    if "estimate" in schema or not nested:
        return query
    others = pl.selectors.all() - pl.selectors.by_name(nested)
    parts = []
    for name in nested:
        # Two columns may hold the same statistic, of different ratings.
        origin = [pl.lit(name).alias("result")] if len(nested) > 1 and "result" not in schema else []
        own = pl.selectors.by_name(name)
        rows = query.explode(own, empty_as_null=True) if isinstance(schema[name], pl.List) else query
        parts.append(rows.select(others, *origin, own.struct.unnest()))
    return pl.concat(parts, how="diagonal_relaxed")


def _holds_result(dtype: Any) -> bool:
    row = dtype.inner if isinstance(dtype, pl.List) else dtype
    return isinstance(row, pl.Struct) and "estimate" in row.to_schema()


def _require_estimate(schema: pl.Schema, caller: str) -> None:
    if "estimate" not in schema:
        raise AgrelError(
            f"`{caller}` takes a result with an `estimate` column, as in `ratings.agrel.fleiss_kappa()"
            f".agrel.{caller}()`; this frame has {listed(schema) or 'no columns'}"
        )
    for name in ESTIMATE:
        if name in schema and not (schema[name].is_numeric() or schema[name] == pl.Null):
            raise AgrelError(f"`{caller}` needs numbers in `{name}`, but that column is {schema[name]}")


def _completed(rows: pl.DataFrame) -> pl.DataFrame:
    def given(name: str) -> pl.Expr:
        return pl.col(name) if name in rows.columns else pl.lit(None).alias(name)

    return rows.with_columns(
        *(given(name).cast(pl.Float64).fill_nan(None) for name in ESTIMATE),
        # A result that went through a spreadsheet has blanks for nulls.
        *(given(name).cast(pl.String).replace("", None) for name in _TEXTS),
    )


def _follows_estimate(rows: pl.DataFrame, name: str) -> bool:
    return rows.get_column_index(name) > rows.get_column_index("estimate")


def _is_figure(rows: pl.DataFrame, name: str) -> bool:
    column = rows[name]
    if name in _AMBIGUOUS:
        return column.dtype == _AMBIGUOUS[name] and _follows_estimate(rows, name)
    return column.dtype.is_numeric()


def _n_distinct(rows: pl.DataFrame, labels: list[str]) -> int:
    return pl.DataFrame([rows[name] for name in (*labels, "description")]).to_struct().n_unique()


def _remarks(rows: pl.DataFrame, labels: list[str]) -> list[str]:
    """Keys precede the estimate, but for those of a result joined on later, which are null above it."""
    has_estimate = rows["estimate"].is_not_null()
    late = [
        name
        for name in labels
        if _follows_estimate(rows, name) and not rows[name].filter(has_estimate).has_nulls()
    ]

    def n_distinct(without: list[str]) -> int:
        return _n_distinct(rows, [name for name in labels if name not in without])

    # What was derived from the estimate can tell rows apart by accident, so it is tried first.
    derived_first = sorted(
        late, key=lambda name: not (rows[name].dtype.is_float() or rows[name].dtype == pl.Enum)
    )
    remarks: list[str] = []
    for name in derived_first:
        if n_distinct([*remarks, name]) == n_distinct(remarks):
            remarks.append(name)
    return [name for name in late if name in remarks]
