"""An export of spans, read and checked."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_agrel._arrays.keys import factorize, pack, sort_order
from polars_agrel._arrays.segments import Array, Segments
from polars_agrel._base.errors import AgrelError, listed
from polars_agrel._ratings.columns import is_text, unnamed
from polars_agrel._ratings.identifiers import comparable, number_names
from polars_agrel._ratings.spelling import tidy
from polars_agrel._reduction.encoding import Dictionary

OUTSIDE = "O"
_LONGEST = 2**31


class Spans(NamedTuple):
    """A reading is a document with a rater who saw it. A reading's spans do not overlap."""

    documents: Dictionary
    length: Array
    """Of each document."""
    readings: Segments
    """The document of each reading."""
    raters: pl.Series
    """The rater of each reading."""
    labels: pl.Series
    # For each span
    reading: Array
    start: Array
    end: Array
    label: Array


@dataclass(frozen=True)
class Export:
    """Which column plays which role."""

    schema: pl.Schema
    keys: list[str]
    """The group's columns and the document's."""
    document: list[str]
    roles: dict[str, str]

    @classmethod
    def of(cls, schema: pl.Schema, by: list[str], document: list[str], roles: dict[str, str]) -> Export:
        keys = list(dict.fromkeys(by + document))
        names = [*keys, *roles.values()]
        for name in names:
            if names.count(name) > 1:
                raise AgrelError(f"column {name!r} was given two roles; each needs a column of its own")
            if schema[name].is_nested() or schema[name].is_object():
                raise AgrelError(
                    f"column {name!r} is {schema[name]}, but each row must be one span; "
                    "`explode` lists and `unnest` structs first"
                )
        for role in ("start", "end", "length"):
            if not ((dtype := schema[roles[role]]).is_numeric() or is_text(dtype) or dtype == pl.Null):
                raise AgrelError(
                    f"column {roles[role]!r} is {dtype}, but `{role}` counts positions; "
                    "convert it to whole numbers, such as seconds or frames"
                )
        return cls(schema, keys, document, roles)

    def read(self, rows: pl.DataFrame, outside: str | None) -> Spans:
        column = dict(zip(self.roles, unnamed(rows, list(self.roles.values())), strict=True))
        documents, document = number_names(unnamed(rows, self.keys))
        (raters,), rater = number_names([column["rater"]])
        (labels,), label = number_names([column["label"]])
        start, end, stated = (
            _positions(self.roles[role], column[role]) for role in ("start", "end", "length")
        )
        length = np.maximum(Segments(document, len(documents[0])).max(np.nan_to_num(stated, nan=-1)), -1)

        def is_named(names: pl.Series) -> Array:
            return names.is_not_null().to_numpy()

        has_document = np.all([is_named(documents[self.keys.index(name)]) for name in self.document], axis=0)
        has_rater, has_label = is_named(raters)[rater], is_named(labels)[label]
        is_outside = comparable(labels.cast(pl.String)).eq_missing(tidy(outside or OUTSIDE)).to_numpy()[label]
        is_span = ~np.isnan(start) | ~np.isnan(end) | (has_label & ~is_outside)
        refuse = partial(self._refuse, rows)
        refuse(~has_document[document] & (has_rater | is_span), "a row has no document", "fill in the ids")
        refuse(~has_rater & is_span, "a span has no rater", "fill in the names")
        refuse(
            is_span & (np.isnan(start) | np.isnan(end) | ~has_label),
            "a span lacks its start, end or label",
            "fill it in or, if the rater marked nothing, leave all three empty",
        )
        refuse(has_rater & (length[document] < 0), "a document has no length", "give it on one of its rows")
        refuse(
            has_document[document] & ~np.isnan(stated) & (stated != length[document]),
            "a document has a negative length, or two lengths",
            "correct it or, if ids restart at each site, add that column to `by=` or to `document=[...]`",
        )
        refuse(end < start, "a span is reversed", "its end must come after its start")
        refuse(
            end == start,
            "a span is empty",
            f"drop it or, if ends are inclusive, pass `end=pl.col({self.roles['end']!r}) + 1`",
        )
        refuse(
            (start < 0) | (end > length[document]),
            "a span is out of range",
            "positions count from 0 to the document's length, in the same unit",
        )
        refuse(
            is_span & is_outside & (outside is None),
            f"a span has the label {OUTSIDE!r}, which stands for outside",
            f"pass `outside={OUTSIDE!r}` if it means that, or else another name, such as `outside='none'`",
        )

        seen = np.flatnonzero(has_rater)
        reading, examples = factorize(pack(document[seen], rater[seen]))
        reading, marked = reading[is_span[seen]], np.flatnonzero(is_span)
        order = sort_order(pack(reading, start[marked].astype(np.int64)))
        reading, marked = reading[order], marked[order]
        first = self._without_overlaps(rows, marked, reading, start[marked], end[marked], label[marked])
        last = np.maximum(end[marked].astype(np.int64), first)
        readings = Segments(document[seen[examples]].astype(np.int64), len(length))
        return Spans(
            documents,
            length,
            readings,
            raters[rater[seen[examples]]],
            labels,
            reading,
            first,
            last,
            label[marked],
        )

    def _without_overlaps(
        self, rows: pl.DataFrame, marked: Array, reading: Array, start: Array, end: Array, label: Array
    ) -> Array:
        """The start of what each span adds to those before it, which are sorted by reading and start."""
        # With the readings laid end to end, one running maximum serves them all.
        origin = reading * _LONGEST
        reach = np.maximum.accumulate(origin + end.astype(np.int64))
        covered = np.concatenate(([0], reach))[:-1] - origin
        furthest = reach.searchsorted(covered + origin)
        if len(clashes := np.flatnonzero((start < covered) & (label != label[furthest]))):
            pair = " and ".join(self._describe(rows, marked[at]) for at in (furthest[clashes[0]], clashes[0]))
            raise AgrelError(
                f"a rater's spans conflict, since they overlap and have different labels: {pair}; correct "
                "one or, if labels may nest, put each layer in a column and pass it as `by=`"
            )
        return np.maximum(start.astype(np.int64), covered)

    def _refuse(self, rows: pl.DataFrame, is_faulty: Array, fault: str, fix: str) -> None:
        if is_faulty.any():
            count = np.count_nonzero(is_faulty)
            raise AgrelError(f"{fault} ({count:,} in all): {self._describe(rows, is_faulty.argmax())}; {fix}")

    def _describe(self, rows: pl.DataFrame, row: np.integer) -> str:
        cells = rows.row(int(row), named=True)
        return "(" + ", ".join(f"{name} {value!r}" for name, value in cells.items()) + ")"


def _positions(name: str, values: pl.Series) -> Array:
    """Whole numbers as floats, with NaN where none is given."""
    given = comparable(values.cast(pl.String) if is_text(values.dtype) else values)
    numbers = given.cast(pl.Float64, strict=False).to_numpy()
    is_whole = (numbers == np.floor(numbers)) & (np.abs(numbers) < _LONGEST)
    if len(wrong := given.filter(given.is_not_null().to_numpy() & ~is_whole)):
        raise AgrelError(
            f"column {name!r} holds {listed(wrong.head(3))}, but positions and lengths are whole numbers "
            f"below {_LONGEST:,}; round them, or make them null if they mean that nothing was marked"
        )
    return numbers
