"""The rating scale: what is declared about it, and what each value found in the data means."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl

from polars_agrel._arrays.segments import Array
from polars_agrel._base.caching import cached_property
from polars_agrel._base.errors import AgrelError, listed
from polars_agrel._ratings.columns import is_text
from polars_agrel._ratings.encoding import Dictionary, Encoded, encode, narrow
from polars_agrel._ratings.spelling import fold, is_number, lookalikes, sounding_missing, tidy

Kind = Literal["labels", "classes", "grades", "values", "sets", "measurements"]
"""Categories taken as unordered by default, or at the user's word; categories with weights; categories
that may be continuous; sets of categories; or plain numbers."""

NOT_RATED = -1
MOST_FRACTIONAL_LABELS = 100


@dataclass(frozen=True)
class Scale:
    column: str
    dtype: Any
    """Of a rating, or of its members where ratings are sets."""
    kind: Kind
    declared: pl.Series | None
    missing: list[Any]
    per_group: bool
    """Whether the user has said that each group's scale is the values that it used."""

    @classmethod
    def declare(cls, column: str, dtype: Any, kind: Kind, categories: Any, missing: Any) -> Scale:
        dtype = _label_dtype(column, dtype, kind)
        is_single_code = isinstance(missing, str | numbers.Number | None)
        codes = _plain_list("missing", [missing] if is_single_code else missing)
        codes = [code for code in codes if code is not None]
        declared: pl.Series | None
        per_group = isinstance(categories, str) and categories == "per_group"
        if categories is not None and not per_group:
            declared = _declared_categories(categories, codes)
        elif isinstance(dtype, pl.Enum):
            levels = dict.fromkeys(map(tidy, dtype.categories.to_list()))
            unrated = {None, *map(tidy, map(str, codes))}
            declared = pl.Series([level for level in levels if level not in unrated], dtype=pl.String)
        else:
            declared = pl.Series([False, True]) if dtype == pl.Boolean else None
        return cls(column, dtype, kind, declared, codes, per_group)

    @cached_property
    def category_dtype(self) -> Any:
        """Of a category in a result. Declared text is an Enum, so that it sorts in the scale's order."""
        if self.declared is None:
            return pl.Float64 if self.dtype.is_decimal() else self.dtype if self.is_numeric else pl.String
        if self.declared.dtype != pl.String:
            return self.declared.dtype
        return pl.Enum(self.declared)

    @property
    def is_numeric(self) -> bool:
        return bool((self.dtype if self.declared is None else self.declared.dtype).is_numeric())

    @property
    def cast_hint(self) -> str:
        source = ".cast(pl.String)" if self.dtype != pl.String else ""
        return f"`.with_columns(pl.col({self.column!r}){source}.str.strip_chars().cast(pl.Float64))`"

    def read(self, found: Dictionary) -> Encoded:
        """The categories in order, and the category or `NOT_RATED` for each distinct value found."""
        values = found[0]
        if values.dtype == pl.Float32:
            # Through text, so that 0.1 stays 0.1.
            values = values.cast(pl.String).cast(pl.Float64)
        elif values.dtype.is_decimal():
            values = values.cast(pl.Float64)
        if self.declared is not None:
            labels, codes = self.declared, self._match_declared(values, self.declared)
        elif values.dtype.is_numeric():
            labels, codes = self._read_numbers(values)
        else:
            labels, codes = self._read_text(values)
        return Encoded([labels], narrow(codes, len(labels)))

    def measure(self, values: pl.Series) -> Array:
        """Numbers, with NaN for not rated."""
        if not values.dtype.is_numeric():
            if texts := sorted({tidy(text) for text in values.unique().to_list()} - {None}):
                odd = [text for text in texts if "," in text or not (text.isascii() and is_number(text))]
                raise AgrelError(
                    f"column {self.column!r} holds text, such as {listed(odd or texts, most=4)}, where "
                    f"numbers are needed; fix the values and cast it: {self.cast_hint}. When reading a "
                    "CSV file, `decimal_comma=True` reads decimal commas and `null_values=` reads codes"
                )
            return np.full(len(values), np.nan)
        measured = values.cast(pl.Float64).to_numpy()
        if codes := [float(fold(code)) for code in self.missing if is_number(code)] + [
            code for code in self.missing if isinstance(code, float) and np.isinf(code)
        ]:
            as_stored = pl.Series(codes).cast(values.dtype if values.dtype.is_float() else pl.Float64)
            measured = np.where(np.isin(measured, as_stored.to_numpy()), np.nan, measured)
        if np.isinf(measured).any():
            raise AgrelError(
                f"column {self.column!r} holds an infinite value, {measured[np.isinf(measured)].max()}; "
                "correct it, or list it in `missing=`"
            )
        return measured

    @cached_property
    def _missing_spellings(self) -> set[Any]:
        return {fold(code) for code in self.missing}

    def _is_unrated(self, label: Any) -> bool:
        return (
            label is None or label != label or (bool(self.missing) and fold(label) in self._missing_spellings)
        )

    def _match_declared(self, values: pl.Series, declared: pl.Series) -> Array:
        categories = declared.to_list()
        exact = {label: code for code, label in enumerate(categories)}
        by_spelling: dict[Any, list[int]] = {}
        codes, strangers = [], []
        for label in map(tidy, values.to_list()):
            if label in exact:
                codes.append(exact[label])
            elif self._is_unrated(label):
                codes.append(NOT_RATED)
            else:
                if not by_spelling:
                    for code, category in enumerate(categories):
                        by_spelling.setdefault(fold(category), []).append(code)
                matches = by_spelling.get(fold(label), [])
                codes += matches[:1]
                strangers += [label] * (len(matches) != 1)
        if strangers:
            raise AgrelError(
                f"column {self.column!r} holds {listed(sorted(strangers))}, matching no single one of the "
                f"categories {listed(categories)}; correct it, add it to `categories=`, or list it in "
                "`missing=` if it means not rated"
            )
        return np.array(codes, np.int64)

    def _read_numbers(self, values: pl.Series) -> tuple[pl.Series, Array]:
        rated = ~np.isnan(self.measure(values))
        (labels,), rated_codes = encode([values[np.flatnonzero(rated)]])
        if self.kind in ("labels", "classes", "grades") and labels.dtype.is_float():
            self._require_discrete(labels.to_numpy())
        codes = np.full(len(values), NOT_RATED)
        codes[rated] = rated_codes
        return labels, codes

    def _require_discrete(self, values: Array) -> None:
        if (fractional := np.count_nonzero(values % 1)) > MOST_FRACTIONAL_LABELS:
            raise AgrelError(
                f"column {self.column!r} holds {fractional:,} distinct non-integer values, which look like "
                'measurements; use `icc` or `krippendorff_alpha(level="interval")`, or declare `categories=`'
            )
        self._reject_lookalikes(value for value in values.tolist() if abs(value) < 1e14)

    def _read_text(self, values: pl.Series) -> tuple[pl.Series, Array]:
        found = [None if self._is_unrated(text) else text for text in map(tidy, values.to_list())]
        labels = sorted({text for text in found if text is not None})
        if doubtful := sounding_missing(labels):
            raise AgrelError(
                f"column {self.column!r} holds the text {listed(doubtful)}; pass `missing={doubtful!r}` if "
                "it means not rated, or list it in `categories=` if it is a category"
            )
        self._reject_lookalikes(labels)
        code_of = {None: NOT_RATED} | {label: code for code, label in enumerate(labels)}
        return pl.Series(labels, dtype=pl.String), np.array([code_of[text] for text in found], np.int64)

    def _reject_lookalikes(self, labels: Iterable[Any]) -> None:
        if alike := lookalikes(labels, fold):
            raise AgrelError(
                f"column {self.column!r} has labels that differ only in case or spelling: "
                f"{listed(alike, most=4)}; spell them one way, or declare the scale with `categories=`"
            )


def _label_dtype(column: str, dtype: Any, kind: Kind) -> Any:
    holds_sets = isinstance(dtype, pl.List | pl.Array)
    if holds_sets and kind != "sets":
        raise AgrelError(
            f'column {column!r} holds lists; use `krippendorff_alpha` with `level="jaccard"` or `"masi"`'
        )
    if kind == "sets" and not holds_sets:
        raise AgrelError(f"this `level` compares sets, so column {column!r} must be a List; it is {dtype}")
    label = dtype.inner if holds_sets else dtype
    is_label = is_text(label) or (label == pl.Boolean and kind != "measurements")
    if not (is_label or label.is_numeric() or label == pl.Null):
        wanted = "a number" if kind == "measurements" else "text, a number or a Boolean"
        raise AgrelError(
            f"column {column!r} is {dtype}, but a rating must be {wanted}; "
            f"cast it, for example with `pl.col({column!r}).cast(pl.Float64)`"
        )
    return label


def _plain_list(argument: str, values: Any) -> list[Any]:
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise AgrelError(f"`{argument}` must be a list; got {values!r}")
    return [value.item() if isinstance(value, np.generic) else value for value in values]


def _declared_categories(categories: Any, missing: list[Any]) -> pl.Series:
    if isinstance(categories, set | frozenset):
        raise AgrelError(f"`categories` needs an order, so give a list, not a set; got {categories!r}")
    labels = [tidy(label) for label in _plain_list("categories", categories)]
    types = {type(label) for label in labels}
    is_uniform = types in ({str}, {bool}) or (bool(types) and types <= {int, float})
    if not is_uniform or (float in types and not np.isfinite(labels).all()):
        raise AgrelError(
            f"`categories` must be all text, all finite numbers or all Booleans, none blank; "
            f"got {categories!r}"
        )
    if repeats := lookalikes(labels, lambda label: label):
        raise AgrelError(f"`categories` lists {listed(same[0] for same in repeats)} more than once")
    if both := [code for code in missing if tidy(code) in labels]:
        raise AgrelError(f"{listed(both)} is in both `categories` and `missing`; take it out of one")
    return pl.Series(labels, dtype=pl.Float64 if float in types else None)
