"""From arrays to the columns of a result: NaN becomes null, and a note says why."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from polars_agrel.arrays import Array

Schema: TypeAlias = Mapping[str, Any]
Table: TypeAlias = dict[str, Any]
"""A result's columns, each an array or a Series, and under `GROUP` the group of each row."""
Reasons: TypeAlias = Sequence[tuple[Array, str]]
"""Notes, each with the rows to which it applies; a row takes the first that does."""

GROUP = "\0group"  # a name that no column of a user has
NO_PAIRS = "no subject was rated twice"
ONE_SUBJECT = "only one subject was rated twice"


def floats(*names: str) -> dict[str, Any]:
    return dict.fromkeys(names, pl.Float64)


def integers(*names: str) -> dict[str, Any]:
    return dict.fromkeys(names, pl.Int64)


ESTIMATE = floats("estimate", "ci_lower", "ci_upper")
COUNTS = integers("n_ratings", "n_raters", "n_unpaired", "n_subjects")
NOTE = {"note": pl.String}


def notes(reasons: Reasons) -> pl.Series:
    choice = np.zeros(len(reasons[0][0]), np.uint32)
    for number, (applies, _) in reversed(list(enumerate(reasons, start=1))):
        choice[applies] = number
    return pl.Series([None, *(text for _, text in reasons)], dtype=pl.String)[choice]


def column(name: str, values: Array | pl.Series, dtype: Any) -> pl.Series:
    series = values if isinstance(values, pl.Series) else pl.Series(values, nan_to_null=True)
    return (series if series.dtype == dtype else series.cast(dtype)).alias(name)


def take(table: Table, rows: Array) -> Table:
    return {name: values[rows] for name, values in table.items()}


def interleave(key: str, tables: Mapping[str, Table]) -> Table:
    """Tables with a row for each group, as one table sorted by group and then by `key`."""
    parts = list(tables.values())
    n_groups = len(parts[0][GROUP])
    stacked: Table = {key: pl.Series(list(tables))[np.arange(len(parts)).repeat(n_groups)]}
    for name, first in parts[0].items():
        pieces = [part[name] for part in parts]
        stacked[name] = pl.concat(pieces) if isinstance(first, pl.Series) else np.concatenate(pieces)
    return take(stacked, np.arange(len(parts) * n_groups).reshape(len(parts), n_groups).T.ravel())
