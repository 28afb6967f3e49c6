"""The streaming step: each batch of rows shrinks to a few bytes for each rating."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from polars_agrel._arrays.keys import run_lengths
from polars_agrel._arrays.segments import Array
from polars_agrel._ratings.columns import Columns, is_free_text, is_text, unnamed
from polars_agrel._ratings.encoding import Encoded, encode, fits_numpy
from polars_agrel._ratings.id_style import IdStyle
from polars_agrel._ratings.repeated_header import reject_repeated_header
from polars_agrel._ratings.spelling import join_texts, tidy_all

# An id within a batch plus the batch's own offset then stays below 2**31.
NARROW_SPAN = 2**30
RUNS_PAY_BELOW = 0.6
"""Runs of one subject for each row."""
_GLANCE = 200


@dataclass
class Batch:
    """Object columns keep these by reference, so the last step of the plan copies nothing."""

    height: int
    subject: list[Array]
    """An exact integer id less `subject_offset`, or two words of a hash."""
    subject_offset: int
    runs: Array | None
    """If set, `subject` has an item for each run of rows with one id, and these are their lengths."""
    cluster: Array | None
    """An exact integer id or a hash, with an item for each of `subject`."""
    blanks: dict[str, Array]
    """For those of the subject's columns that have any, the rows with no id."""
    coded: dict[str, Encoded]
    measurements: pl.Series | None
    id_styles: list[IdStyle]
    """One for each of the subject's columns of free text."""

    def release(self) -> None:
        """Free the rows now: Polars holds on to the batch until the last step returns."""
        self.subject, self.runs, self.cluster, self.coded, self.measurements = [], None, None, {}, None


class BatchReader:
    def __init__(self, columns: Columns, *, keep_subjects: bool, measured: bool) -> None:
        self.columns = columns
        self.keep_subjects = keep_subjects
        self.measured = measured
        self.roles = {
            "group": columns.by,
            "rater": [] if columns.rater is None else [columns.rater],
            "rating": [columns.rating],
            "truth": [] if columns.truth is None else [columns.truth],
            "between": [] if columns.between is None else [columns.between],
            "replicate": [] if columns.replicate is None else [columns.replicate],
        }
        dtypes = [columns.schema[name] for name in columns.subject]
        self.exact_ids = len(dtypes) == 1 and fits_numpy(dtypes[0])

    def subject_ids(self, rows: pl.DataFrame) -> list[pl.Series]:
        return self._tidied(self._ids_as_written(rows, None))[0]

    def _ids_as_written(self, rows: pl.DataFrame, chosen: Array | None) -> list[pl.Series]:
        return [
            _plain_ids(ids if chosen is None else ids[chosen]) for ids in unnamed(rows, self.columns.subject)
        ]

    def _tidied(self, written: list[pl.Series]) -> tuple[list[pl.Series], list[IdStyle]]:
        """Ids that need no tidying are returned as the same Series."""
        tidied, styles = [], []
        for name, ids in zip(self.columns.subject, written, strict=True):
            if ids.dtype != pl.String:
                tidied.append(ids)
                continue
            joined = join_texts(ids)
            tidied.append(texts := tidy_all(ids, joined))
            if is_free_text(self.columns.schema[name]):
                styles.append(IdStyle.of(texts, joined if texts is ids else join_texts(texts)))
        return tidied, styles

    def subject_words(self, ids: list[pl.Series]) -> list[Array]:
        """Integer ids as they are. Others as a 96-bit hash: 1e-13 odds of a clash in 1e8 subjects."""
        if self.exact_ids:
            numbers = ids[0].fill_null(ids[0].min() or 0) if ids[0].null_count() else ids[0]
            return [numbers.to_numpy().astype(np.int64, copy=False)]
        return [_hash(ids, seed=1).astype(np.int64), _hash(ids, seed=2).astype(np.uint32)]

    def _run_starts(self, selected: pl.DataFrame) -> Array | None:
        """Where the subject changes, if ids repeat so often that hashing each run once is quicker."""
        if self.exact_ids or self.keep_subjects or selected.height < 10 * _GLANCE:
            return None

        def starts(rows: pl.DataFrame) -> Array:
            ids = unnamed(rows, self.columns.subject)
            changes = np.logical_or.reduce([values[1:].ne_missing(values[:-1]).to_numpy() for values in ids])
            return np.flatnonzero(np.concatenate(([True], changes)))

        return starts(selected) if len(starts(selected.head(_GLANCE))) < RUNS_PAY_BELOW * _GLANCE else None

    def read(self, selected: pl.DataFrame) -> Batch:
        coded = {
            role: _encode(unnamed(selected, names))
            for role, names in self.roles.items()
            if names and not (role == "rating" and self.measured)
        }
        measurements = unnamed(selected, self.roles["rating"])[0] if self.measured else None
        found = [
            pair for role in coded for pair in zip(self.roles[role], coded[role].dictionary, strict=True)
        ]
        found += [] if measurements is None else [(self.columns.rating, measurements)]
        reject_repeated_header(selected, self.columns, found)
        starts = self._run_starts(selected)
        written = self._ids_as_written(selected, starts)
        # Ids seldom need tidying, and hashing first is the quickest way to fetch scattered text from memory.
        words, offset = [] if self.keep_subjects else self.subject_words(written), 0
        ids, styles = self._tidied(written)
        if self.keep_subjects:
            coded["subject"] = _encode(unnamed(selected, self.columns.subject))
        elif any(new is not old for new, old in zip(ids, written, strict=True)):
            words = self.subject_words(ids)
        if words and self.exact_ids and selected.height:
            least, greatest = int(words[0].min()), int(words[0].max())
            if greatest - least < NARROW_SPAN:
                words, offset = [np.subtract(words[0], least, out=np.empty(selected.height, np.int32))], least
        runs = None if starts is None else run_lengths(starts, selected.height).astype(np.int32)
        named = dict(zip(self.columns.subject, ids, strict=True))
        blanks = {
            name: mask if runs is None else mask.repeat(runs)
            for name, values in named.items()
            if (mask := _blank_rows(values)) is not None
        }
        cluster = [named[name] for name in self.columns.cluster]
        return Batch(
            selected.height,
            words,
            offset,
            runs,
            _cluster_words(cluster) if cluster else None,
            blanks,
            coded,
            measurements,
            styles,
        )


def _cluster_words(ids: list[pl.Series]) -> Array:
    """One word will do: subjects are told apart by their own key, which includes the cluster's columns."""
    if len(ids) > 1 or not fits_numpy(ids[0].dtype):
        return _hash(ids, seed=3)
    words = ids[0].fill_null(0).to_numpy().astype(np.uint64)
    return words.astype(np.min_scalar_type(words.max(initial=0)))


def _plain_ids(ids: pl.Series) -> pl.Series:
    if is_text(ids.dtype) or ids.dtype == pl.Null:
        return ids.cast(pl.String)
    return ids.fill_nan(None) if ids.dtype.is_float() else ids


def _blank_rows(ids: pl.Series) -> Array | None:
    if ids.dtype == pl.String and ids.str.len_bytes().min() == 0:
        return (ids == "").fill_null(True).to_numpy()
    return ids.is_null().to_numpy() if ids.null_count() else None


def _hash(columns: list[pl.Series], seed: int) -> Array:
    hashed = columns[0].hash(seed)
    for values in columns[1:]:
        hashed = (hashed.hash(seed + 2) ^ values.hash(seed)).hash(seed + 4)
    return hashed.to_numpy()


def _encode(columns: list[pl.Series]) -> Encoded:
    dictionary, codes = encode(columns, in_order=False)
    return Encoded([values.cast(_plain(values.dtype)) for values in dictionary], codes)


def _plain(dtype: Any) -> Any:
    if isinstance(dtype, pl.List | pl.Array):
        return pl.List(_plain(dtype.inner))
    return pl.String if isinstance(dtype, pl.Categorical | pl.Null) else dtype
