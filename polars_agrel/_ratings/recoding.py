"""From each batch's own codes to codes that hold for the whole frame."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_agrel._arrays.segments import Array
from polars_agrel._ratings.batches import Batch
from polars_agrel._ratings.dtypes import as_common, common_dtype
from polars_agrel._ratings.encoding import Dictionary, Encoded, encode, unify
from polars_agrel._ratings.model import Ratings
from polars_agrel._ratings.names import read_names
from polars_agrel._ratings.scale import NOT_RATED, Scale
from polars_agrel._ratings.sets import read_sets
from polars_agrel._ratings.subjects import SubjectKeys
from polars_agrel._ratings.units import Units


class Rows(NamedTuple):
    """Coded ratings in no particular order."""

    subject: Array
    """A number for the subject, or the first word of its hash."""
    subject_check: Array | None
    """The second word of the subject's hash."""
    group: Array
    rater: Array
    value: Array
    truth: Array | None
    occasion: Array | None
    cluster: Array | None

    @classmethod
    def concatenate(cls, parts: Sequence[Rows]) -> Rows:
        if len(parts) == 1:
            return parts[0]
        return cls._make(
            None if pieces[0] is None else np.concatenate(pieces) for pieces in zip(*parts, strict=True)
        )

    def reordered(self, order: Array) -> Rows:
        """In place where the arrays are our own: memory that one thread frees, another cannot reuse."""

        def move(values: Array) -> Array:
            if not values.flags.writeable:
                return values.take(order)
            values[:] = values.take(order)
            return values

        return Rows._make([None if values is None else move(values) for values in self])

    def take(self, rows: Array | slice) -> Rows:
        if isinstance(rows, slice):
            return Rows._make([None if values is None else values[rows] for values in self])
        return Rows._make([None if values is None else values.take(rows) for values in self])


@dataclass(frozen=True)
class Codebook:
    """For each role, the clean values in order, and for each batch the table into them."""

    values: dict[str, Dictionary]
    tables: dict[str, list[Array]]
    subjects: SubjectKeys

    @classmethod
    def read(cls, batches: list[Batch], scale: Scale) -> Codebook:
        found = {role: [batch.coded[role].dictionary for batch in batches] for role in batches[0].coded}
        has_truth = "truth" in found
        if has_truth:
            # True labels and ratings share one scale, so they are read together.
            both = [values for (values,) in found["rating"] + found.pop("truth")]
            dtype = common_dtype({values.dtype for values in both})
            found["rating"] = [[as_common(values, values.dtype, dtype)] for values in both]
        values, tables = {}, {}
        for role, dictionaries in found.items():
            values[role], tables[role] = unify(
                dictionaries, _label_reader(scale) if role == "rating" else read_names
            )
        if has_truth:
            tables["truth"] = tables["rating"][len(batches) :]
        return cls(values, tables, SubjectKeys.choose(batches))

    def names(self, role: str) -> pl.Series | None:
        return self.values[role][0] if role in self.values else None

    def ratings(self, units: Units, roster: tuple[Array, Array], is_declared: bool) -> Ratings:
        groups = self.values.get("group", [])
        n_groups = len(groups[0]) if groups else 1
        # Empty rows have a null key, which sorts first, but they do not make a group.
        if groups and n_groups and all(names[0] is None for names in groups) and 0 not in units.group[:1]:
            groups, n_groups = [names[1:] for names in groups], n_groups - 1
            units, roster = replace(units, group=units.group - 1), (roster[0] - 1, roster[1])
        labels = self.names("rating")
        return Ratings(
            n_groups,
            groups,
            units,
            self.names("rater"),
            roster,
            pl.Series() if labels is None else labels,
            is_declared,
            self.values.get("subject", []),
            self.names("between" if "between" in self.values else "replicate"),
        )


def _label_reader(scale: Scale) -> Callable[[Dictionary], Encoded]:
    return partial(read_sets, scale) if scale.kind == "sets" else scale.read


def is_rated(values: pl.Series, scale: Scale) -> Array:
    """Which of some ratings, as the frame holds them, are not missing."""
    if scale.kind == "measurements":
        return ~np.isnan(scale.measure(values))
    dictionary, codes = encode([values], in_order=False)
    return np.asarray(_label_reader(scale)(dictionary).codes[codes] != NOT_RATED)


def recode(
    batch: Batch, number: int, codebook: Codebook, scale: Scale
) -> tuple[Rows, Array, dict[str, Array]]:
    """The batch's rows, which of them hold a rating, and the codes of each role."""
    codes = {
        role: _translate(local, codebook.tables[role][number]) for role, (_, local) in batch.coded.items()
    }
    if batch.measurements is None:
        value = codes["rating"]
        rated = value != NOT_RATED
    else:
        value = scale.measure(batch.measurements)
        rated = ~np.isnan(value)
    subject, *check = (
        codebook.subjects.of_rows(batch, number) if batch.subject else [codes["subject"].astype(np.int64)]
    )
    zeros = np.zeros(batch.height, np.int8)
    rows = Rows(
        subject,
        check[0] if check else None,
        codes.get("group", zeros),
        codes.get("rater", zeros),
        value,
        codes.get("truth"),
        codes.get("between", codes.get("replicate")),
        batch.cluster if batch.cluster is None or batch.runs is None else batch.cluster.repeat(batch.runs),
    )
    return rows, rated, codes


def _translate(codes: Array, table: Array) -> Array:
    if np.array_equal(table, np.arange(len(table))):
        return codes.astype(table.dtype, copy=False)
    return table.take(codes)
