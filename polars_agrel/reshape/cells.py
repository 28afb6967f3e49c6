"""A sheet's cells as plain arrays, read leniently, as evidence of what its rows and columns are.

Nothing read here becomes a rating: the statistics apply the input rules to the cells as they were.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_agrel._arrays.segments import Array
from polars_agrel._ratings.columns import is_text
from polars_agrel._ratings.missing_codes import is_long_code
from polars_agrel._ratings.spelling import fold, sounding_missing, tidy

EMPTY = -1
_SAMPLE_ROWS = 2_000
_SAMPLE_CELLS = 400_000
_LEAST_ROWS = 200
# In sheets of up to so many columns, each is sure of a few values in the sample, however sparse it is.
_NARROW_SHEET = 50
_VALUES_EACH = 20


class Cells(NamedTuple):
    """Rows by columns."""

    numbers: Array
    """NaN for an empty cell, a word or a missing code."""
    labels: Array
    """Equal for equal numbers or words, and `EMPTY` for an empty cell or a missing code."""
    is_coded: Array
    """For each row, whether it held a numeric missing code, which a formula may have taken for a value."""

    def columns(self, chosen: Sequence[int]) -> "Cells":
        return Cells(self.numbers[:, chosen], self.labels[:, chosen], self.is_coded)


def as_numbers(values: pl.Series) -> Array:
    """Floats, with NaN for whatever is not a finite number."""
    if is_text(values.dtype):
        values = values.cast(pl.String).str.strip_chars().str.replace(",", ".", literal=True)
    elif not (values.dtype.is_numeric() or values.dtype == pl.Boolean):
        return np.full(len(values), np.nan)
    numbers = values.cast(pl.Float64, strict=False).to_numpy()
    return np.where(np.isinf(numbers), np.nan, numbers) if np.isinf(numbers).any() else numbers


def number_grid(columns: Sequence[pl.Series]) -> Array:
    return np.array([as_numbers(column) for column in columns]).T


def without_blanks(values: pl.Series) -> pl.Series:
    if is_text(values.dtype):
        return values.cast(pl.String).str.strip_chars().replace("", None)
    return values.fill_nan(None) if values.dtype.is_float() else values


def is_empty(values: pl.Series) -> bool:
    return values.null_count() == len(values) or without_blanks(values).null_count() == len(values)


def without_codes(numbers: Array) -> Array:
    is_code = is_long_code(numbers) | (numbers == -9)
    rest = numbers[~is_code & ~np.isnan(numbers)]
    if not is_code.any() or not len(rest):
        return numbers
    far = is_code & (np.abs(numbers - np.median(rest)) > 1.5 * np.ptp(rest))
    return np.where(far, np.nan, numbers)


def sample(columns: Sequence[pl.Series]) -> list[pl.Series]:
    """All rows of a small sheet, or the same scattered rows of a large one each time, in order."""
    height = len(columns[0])
    size = int(np.clip(_SAMPLE_CELLS // len(columns), _LEAST_ROWS, _SAMPLE_ROWS))
    if height <= size:
        return list(columns)
    rows = np.unique(np.random.default_rng(0).integers(height, size=size))
    for column in columns if len(columns) <= _NARROW_SHEET else ():
        if without_blanks(column[rows]).count() < _VALUES_EACH:
            filled = without_blanks(column).is_not_null().arg_true()
            rows = np.union1d(rows, filled.head(_VALUES_EACH).to_numpy())
    return [column[rows] for column in columns]


def read_cells(columns: Sequence[pl.Series]) -> Cells:
    stored = number_grid(columns)
    numbers = without_codes(stored)
    is_number = ~np.isnan(numbers)
    labels = np.full(numbers.shape, EMPTY)
    distinct, labels[is_number] = np.unique(numbers[is_number], return_inverse=True)
    words = {
        place: column.cast(pl.String).to_numpy()[np.isnan(stored[:, place])].tolist()
        for place, column in enumerate(columns)
        if is_text(column.dtype)
    }
    code_of = _word_codes(set().union(*words.values()), first=len(distinct))
    for place, found in words.items():
        labels[np.isnan(stored[:, place]), place] = [code_of.get(word, EMPTY) for word in found]
    return Cells(numbers, labels, np.count_nonzero(~np.isnan(stored) & ~is_number, axis=1) > 0)


def _word_codes(found: set[str | None], first: int) -> dict[str | None, int]:
    tidied = {word: tidy(word) for word in found if tidy(word) is not None}
    unrated = set(sounding_missing(list(tidied.values())))
    spelling = {word: str(fold(text)) for word, text in tidied.items() if text not in unrated}
    codes = {text: code for code, text in enumerate(sorted(set(spelling.values())), first)}
    return {word: codes[text] for word, text in spelling.items()}
