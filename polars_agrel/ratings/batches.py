"""The streaming step: each batch of rows shrinks to a few bytes for each rating."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from polars_agrel.arrays import Array
from polars_agrel.ratings.columns import Columns, is_text, literal
from polars_agrel.ratings.encoding import Encoded, encode


@dataclass
class Batch:
    """Object columns keep these by reference, so the last step of the plan copies nothing."""

    height: int
    subject: list[Array]
    """An exact integer id less `subject_offset`, or two words of a hash."""
    subject_offset: int
    no_subject: Array | None
    coded: dict[str, Encoded]
    measurements: pl.Series | None

    def release(self) -> None:
        """Free the rows now: Polars holds on to the batch until the last step returns."""
        self.subject, self.coded, self.measurements = [], {}, None


class BatchReader:
    def __init__(self, columns: Columns, *, keep_subjects: bool, measured: bool) -> None:
        self.columns = columns
        self.keep_subjects = keep_subjects
        self.measured = measured
        self.subject_names = [f"subject{number}" for number in range(len(columns.subject))]
        self.roles = {
            "group": columns.by,
            "rater": [] if columns.rater is None else [columns.rater],
            "rating": [columns.rating],
            "extra": [] if columns.extra is None else [columns.extra],
        }
        dtypes = [columns.schema[name] for name in columns.subject]
        self.exact_ids = (
            len(dtypes) == 1 and dtypes[0].is_integer() and dtypes[0] not in (pl.Int128, pl.UInt128)
        )

    def subject_columns(self) -> dict[str, pl.Expr]:
        schema = self.columns.schema
        return {
            alias: _tidy_id(literal(name), schema[name])
            for alias, name in zip(self.subject_names, self.columns.subject, strict=True)
        }

    def selection(self) -> dict[str, pl.Expr]:
        """The columns that are needed, under our own names, so that the user's cannot clash."""
        return self.subject_columns() | {
            f"{role}{number}": literal(name)
            for role, names in self.roles.items()
            for number, name in enumerate(names)
        }

    def subject_words(self, selected: pl.DataFrame) -> list[Array]:
        """Integer ids as they are. Others as a 96-bit hash: 1e-13 odds of a clash in 1e8 subjects."""
        ids = [selected.get_column(name) for name in self.subject_names]
        if self.exact_ids:
            numbers = ids[0].fill_null(ids[0].min() or 0) if ids[0].null_count() else ids[0]
            return [numbers.to_numpy().astype(np.int64, copy=False)]
        return [_hash(ids, seed=1).view(np.int64), _hash(ids, seed=2).astype(np.uint32)]

    def read(self, selected: pl.DataFrame) -> Batch:
        coded = {
            role: encode([_codable(selected.get_column(f"{role}{number}")) for number in range(len(names))])
            for role, names in self.roles.items()
            if names and not (role == "rating" and self.measured)
        }
        coded = {role: Encoded(list(map(_plain, found)), codes) for role, (found, codes) in coded.items()}
        ids = [selected.get_column(name) for name in self.subject_names]
        words, offset = [], 0
        if self.keep_subjects:
            coded["subject"] = encode(ids)
        else:
            words = self.subject_words(selected)
        if words and self.exact_ids and selected.height:
            least, greatest = int(words[0].min()), int(words[0].max())
            if greatest - least < 2**32:
                words, offset = [(words[0] - least).astype(np.uint32)], least
        blanks = [mask for mask in map(_blank_rows, ids) if mask is not None]
        return Batch(
            selected.height,
            words,
            offset,
            np.logical_or.reduce(blanks) if blanks else None,
            coded,
            selected.get_column("rating0") if self.measured else None,
        )


def _tidy_id(column: pl.Expr, dtype: Any) -> pl.Expr:
    if is_text(dtype) or dtype == pl.Null:
        return column.cast(pl.String).str.strip_chars()
    return column.fill_nan(None) if dtype.is_float() else column


def _blank_rows(ids: pl.Series) -> Array | None:
    if ids.dtype == pl.String and ids.str.len_bytes().min() == 0:
        return (ids == "").fill_null(True).to_numpy()
    return ids.is_null().to_numpy() if ids.null_count() else None


def _hash(columns: list[pl.Series], seed: int) -> Array:
    hashed = columns[0].hash(seed)
    for values in columns[1:]:
        hashed = (hashed.hash(seed + 2) ^ values.hash(seed)).hash(seed + 4)
    return hashed.to_numpy()


def _codable(values: pl.Series) -> pl.Series:
    """Text as a Categorical with a pool of its own, which numbers it faster than sorting does."""
    if values.dtype in (pl.String, pl.Null):
        return values.cast(pl.Categorical(pl.Categories.random()))
    if isinstance(values.dtype, pl.List | pl.Array):
        inner = values.dtype.inner
        return values.cast(pl.List(pl.String if is_text(inner) or inner == pl.Null else inner))
    return values


def _plain(values: pl.Series) -> pl.Series:
    return values.cast(pl.String) if isinstance(values.dtype, pl.Categorical) else values
