"""The rating scale: what is declared about it, and what each value found in the data means."""

from __future__ import annotations

import numbers
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal

import numpy as np
import polars as pl

from polars_agrel._arrays.segments import Array
from polars_agrel._base.caching import cached_property
from polars_agrel._base.errors import AgrelError, listed
from polars_agrel._ratings.columns import is_text
from polars_agrel._ratings.encoding import Dictionary, Encoded, encode, narrow
from polars_agrel._ratings.spelling import (
    fold,
    fold_separators,
    lookalikes,
    sounding_missing,
    spellings,
    tidy,
)
from polars_agrel._ratings.text_numbers import number_in, parse, reject_words

Kind = Literal["labels", "classes", "grades", "values", "sets", "measurements"]
"""Categories taken as unordered by default, or at the user's word; categories with weights; categories
that may be continuous; sets of categories; or plain numbers."""

NOT_RATED = -1
MOST_FRACTIONAL_LABELS = 100
EXACT_IN_A_FLOAT = 2**53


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
    codes_are_real: bool
    """Whether the user has said, with `categories` or an empty `missing`, that 99 is a rating."""

    @classmethod
    def declare(cls, column: str, dtype: Any, kind: Kind, categories: Any, missing: Any) -> Scale:
        dtype = _label_dtype(column, dtype, kind)
        is_single_code = isinstance(missing, str | numbers.Number | None)
        codes = _plain_list("missing", [missing] if is_single_code else missing)
        codes_are_real = not codes
        codes = [code for code in codes if code is not None]
        declared: pl.Series | None
        per_group = isinstance(categories, str) and categories == "per_group"
        if categories is not None and not per_group:
            declared, codes_are_real = _declared_categories(categories, codes), True
        elif isinstance(dtype, pl.Enum):
            unrated = {tidy(str(code)) for code in codes}
            levels = spellings(dtype.categories.to_list())
            declared = pl.Series([levels[key] for key in levels if key not in unrated], dtype=pl.String)
        else:
            declared = pl.Series([False, True]) if dtype == pl.Boolean else None
        return cls(column, dtype, kind, declared, codes, per_group, codes_are_real)

    @cached_property
    def category_dtype(self) -> Any:
        """Of a category in a result. Declared text is an Enum, so that it sorts in the scale's order."""
        if self.declared is None:
            return self.dtype if self.dtype.is_numeric() else pl.String
        if self.declared.dtype != pl.String:
            return self.declared.dtype
        return pl.Enum(self.declared)

    def read(self, found: Dictionary) -> Encoded:
        """The categories in order, and the category or `NOT_RATED` for each distinct value found."""
        values = found[0]
        if values.dtype == pl.Float32:
            # Through text, so that 0.1 stays 0.1.
            values = values.cast(pl.String).cast(pl.Float64)
        if self.declared is not None:
            labels, codes = self.declared, self._match_declared(values, self.declared)
        elif values.dtype.is_numeric():
            labels, codes = self._read_numbers(values)
        else:
            labels, codes = self._read_text(values)
        return Encoded([labels], narrow(codes, len(labels)))

    def measure(self, values: pl.Series) -> Array:
        """Numbers, with NaN for not rated."""
        if values.dtype.is_numeric():
            measured = values.cast(pl.Float64).to_numpy()
        else:
            measured = parse(self.column, values.cast(pl.String), lambda text: self._is_unrated(tidy(text)))
        if self._missing_numbers:
            measured = np.where(self._is_missing_number(values, measured), np.nan, measured)
        if np.isinf(measured).any():
            raise AgrelError(
                f"column {self.column!r} holds an infinite value, {measured[np.isinf(measured)].max()}; "
                "correct it, or list it in `missing=`"
            )
        return measured

    @cached_property
    def _missing_spellings(self) -> set[Any]:
        return {fold_separators(code) for code in self.missing}

    @cached_property
    def _missing_numbers(self) -> list[Decimal]:
        infinite = [Decimal(code) for code in self.missing if isinstance(code, float) and np.isinf(code)]
        return [code for code in self._missing_spellings if isinstance(code, Decimal)] + infinite

    def _is_missing_number(self, values: pl.Series, measured: Array) -> Array:
        codes = pl.Series([float(code) for code in self._missing_numbers])
        is_missing = np.isin(
            measured, codes.cast(values.dtype if values.dtype.is_float() else pl.Float64).to_numpy()
        )
        if not values.dtype.is_float() and np.abs(codes.to_numpy()).max() >= EXACT_IN_A_FLOAT:
            rows = np.flatnonzero(is_missing)
            is_missing[rows] = [self._is_unrated(value) for value in values[rows].to_list()]
        return is_missing

    def _is_unrated(self, label: Any) -> bool:
        if label is None or label != label:
            return True
        return bool(self.missing) and fold_separators(label) in self._missing_spellings

    def _match_declared(self, values: pl.Series, declared: pl.Series) -> Array:
        categories = declared.to_list()
        exact = {tidy(label): code for code, label in enumerate(categories)}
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
                        by_spelling.setdefault(fold_separators(category), []).append(code)
                matches = by_spelling.get(fold_separators(label), [])
                if len(matches) > 1:
                    matches = [code for code in matches if fold(categories[code]) == fold(label)]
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
            self._reject_lookalikes(value for value in labels.to_list() if abs(value) < 1e14)
        codes = np.full(len(values), NOT_RATED)
        codes[rated] = rated_codes
        return labels, codes

    def _require_discrete(self, values: Array) -> None:
        fractional = np.count_nonzero(values % 1)
        if fractional > MOST_FRACTIONAL_LABELS and self.kind in ("labels", "grades"):
            raise AgrelError(
                f"column {self.column!r} holds {fractional:,} distinct non-integer values, which look like "
                'measurements; use `icc` or `krippendorff_alpha(level="interval")`, or declare `categories=`'
            )

    def _read_text(self, values: pl.Series) -> tuple[pl.Series, Array]:
        texts = values.to_list()
        shown = {key: text for key, text in spellings(texts).items() if not self._is_unrated(key)}
        keys = sorted(shown)
        if doubtful := sounding_missing(keys):
            raise AgrelError(
                f"column {self.column!r} holds the text {listed(doubtful)}; pass "
                f"`missing={[*self.missing, *doubtful]!r}` if it means not rated, or list it in "
                "`categories=` if it is a category"
            )
        if all(number_in(key) is not None for key in keys):
            categories = self._by_value(keys)
        else:
            self._require_no_order(keys)
            self._reject_lookalikes(keys)
            categories = [[key] for key in keys]
        code_of = {key: code for code, same in enumerate(categories) for key in same}
        labels = pl.Series([shown[same[0]] for same in categories], dtype=pl.String)
        return labels, np.array([code_of.get(tidy(text), NOT_RATED) for text in texts], np.int64)

    def _by_value(self, texts: list[str]) -> list[list[str]]:
        """The spellings of each number, in order of value. They stay text, as a lazy result has promised."""
        same: dict[Any, list[str]] = {}
        for text in sorted(texts, key=len):
            same.setdefault(number_in(text), []).append(text)
        self._require_discrete(np.array(list(same), float))
        if self.kind not in ("grades", "values"):
            # As names of classes, "1.1" and "1.10" may be two, and so may "01" and "1".
            self._reject_lookalikes(sorted({re.sub(r"\.0*$", "", text) for text in texts}))
        return [same[number] for number in sorted(same)]

    def _require_no_order(self, texts: list[str]) -> None:
        if self.kind not in ("grades", "values"):
            return
        words = [text for text in texts if number_in(text) is None]
        if len(words) < len(texts) or all("," in word for word in words):
            reject_words(self.column, words, "among numbers, and no order is declared with `categories=`")
        raise AgrelError(
            f"weights and ordered levels need an ordered scale, but column {self.column!r} is text, such as "
            f"{listed(words, most=4)}; give the order with `categories=[...]` or an Enum"
        )

    def _reject_lookalikes(self, labels: Iterable[Any]) -> None:
        if alike := lookalikes(labels, fold_separators):
            raise AgrelError(
                f"column {self.column!r} has labels that differ only in case, separators or spelling: "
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
    given = _plain_list("categories", categories)
    labels = [tidy(label) for label in given]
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
    if types == {str}:
        return pl.Series([label.strip() for label in given])
    return pl.Series(labels, dtype=pl.Float64 if float in types else None)
