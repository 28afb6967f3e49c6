"""From each batch's own codes to codes that hold for the whole frame."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from polars_agrel._arrays.segments import Array
from polars_agrel._ratings.batch_reader import Batch
from polars_agrel._ratings.categories import read_categories
from polars_agrel._ratings.dtypes import as_common, common_dtype
from polars_agrel._ratings.identifiers import read_names
from polars_agrel._ratings.model import Ratings
from polars_agrel._ratings.scale import Scale
from polars_agrel._reduction.encoding import Dictionary, translate, unify
from polars_agrel._reduction.subject_keys import SubjectKeys
from polars_agrel._reduction.units import Units


@dataclass(frozen=True)
class Codebook:
    """For each role, the clean values in order, and for each batch the table into them."""

    values: dict[str, Dictionary]
    tables: dict[str, list[Array]]
    subject_keys: SubjectKeys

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
                dictionaries, partial(read_categories, scale) if role == "rating" else read_names
            )
        if has_truth:
            tables["truth"] = tables["rating"][len(batches) :]
        return cls(values, tables, SubjectKeys.choose([batch.subject for batch in batches if batch.subject]))

    def codes(self, batch: Batch, number: int) -> dict[str, Array]:
        return {role: translate(local, self.tables[role][number]) for role, (_, local) in batch.coded.items()}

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
