"""A frame of ratings with its arguments, and the one plan that takes it to a result."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np
import polars as pl

from polars_agrel._arrays.segments import Array, blocks
from polars_agrel._base.errors import AgrelError
from polars_agrel._base.results import GROUP, Schema, Table, column
from polars_agrel._base.vocabulary import Frame, Labels, Name, Names
from polars_agrel._ratings.batches import Batch, BatchReader
from polars_agrel._ratings.columns import Columns, require_free_names
from polars_agrel._ratings.dtypes import common_dtype
from polars_agrel._ratings.faults import report_duplicates
from polars_agrel._ratings.model import Ratings
from polars_agrel._ratings.reduction import Detail, Reduction
from polars_agrel._ratings.rules import check_subjects, check_truth, check_values
from polars_agrel._ratings.scale import NOT_RATED, Kind, Scale
from polars_agrel._reduction.threads import Threads

# A DataFrame this short is one batch, and the query engine would only add its start-up time.
ONE_BATCH = 100_000
# Shorter batches are passed on as they are and read together, because each has a fixed cost.
LEAST_BATCH = 500
# Groups are worked on in blocks of about this many ratings, side by side.
RATINGS_PER_BLOCK = 260_000

_Result = TypeVar("_Result")


class Source(Generic[Frame]):
    def __init__(
        self,
        frame: Frame,
        subject: Names,
        rater: Name | None,
        rating: Names,
        by: Names | None,
        categories: Labels | None,
        missing: Labels | None,
        kind: Kind = "labels",
        *,
        truth: Name | None = None,
        between: Name | None = None,
        replicate: Name | None = None,
        cluster: Names | None = None,
        within_rounds: bool = False,
    ) -> None:
        """With `within_rounds`, each round of `replicate` makes a unit, and a subject's units a cluster."""
        frame, columns = Columns.find(
            frame,
            subject,
            rater,
            rating,
            by,
            truth=truth,
            between=between,
            replicate=replicate,
            cluster=cluster,
        )
        self.frame: Frame = frame
        self.columns = columns.within_rounds() if within_rounds else columns
        dtype = columns.schema[columns.rating]
        if columns.truth is not None and dtype.is_numeric():
            dtype = common_dtype({dtype, columns.schema[columns.truth]})
        self.scale = Scale.declare(columns.rating, dtype, kind, categories, missing)
        self.threads = Threads()

    def require_raters(self, statistic: str) -> Any:
        """The dtype of the rater column, which must have been given."""
        if self.columns.rater is None:
            raise AgrelError(f"`{statistic}` needs to know who gave each rating; name a column in `rater=`")
        return self.columns.schema[self.columns.rater]

    def subject_schema(self) -> dict[str, Any]:
        """The subject's columns as keys of a result, after the `by` columns."""
        return {
            name: self.columns.schema[name] for name in self.columns.subject if name not in self.columns.by
        }

    def subject_ids(self, ratings: Ratings, units: Array) -> Table:
        codes = ratings.units.origin[units]
        ids = dict(zip(self.columns.subject, ratings.subjects, strict=True))
        return {name: ids[name][codes] for name in self.subject_schema()}

    def derive(
        self,
        compute: Callable[[Ratings], Table],
        schema: Schema,
        detail: Detail,
        *,
        by: Sequence[str] | None = None,
        in_blocks: bool = True,
        check: Callable[[Ratings], None] | None = None,
        description: str | None = None,
    ) -> Frame:
        """A frame of the same kind as the source: the `by` columns, then those of `schema`.

        Unless `in_blocks`, `compute` sees all groups at once: to compare them, or to show progress.
        `check` always does, first. A `description` becomes the last column.
        """
        keys = self.columns.by if by is None else by
        words = {} if description is None else {"description": pl.Series("description", [description])}
        whole_schema = {**schema, **dict.fromkeys(words, pl.String)}
        require_free_names(keys, whole_schema)

        def frame_of(ratings: Ratings) -> pl.DataFrame:
            table = compute(ratings)
            return pl.DataFrame(
                [
                    column(name, names[table[GROUP]], self.columns.schema[name])
                    for name, names in zip(keys, ratings.groups, strict=False)
                ]
                + [column(name, table[name], dtype) for name, dtype in schema.items()]
                + [text.new_from_index(0, len(table[GROUP])) for text in words.values()]
            )

        def assemble(ratings: Ratings) -> pl.DataFrame:
            if check is not None:
                check(ratings)
            if not in_blocks or ratings.n_groups == 1 or len(ratings.units.value) <= RATINGS_PER_BLOCK:
                return frame_of(ratings)
            spans = blocks(
                np.bincount(ratings.units.group, ratings.units.size, ratings.n_groups), RATINGS_PER_BLOCK
            )
            return pl.concat(self.threads.map(lambda span: frame_of(ratings.subset(span)), list(spans)))

        if isinstance(self.frame, pl.DataFrame):
            return self.evaluate(assemble, detail)
        reader = self._reader(detail)
        return self._batches(reader).map_batches(
            lambda batches: self._finish(reader, batches["batch"].to_list(), assemble, detail),
            schema={name: self.columns.schema[name] for name in keys} | whole_schema,
        )

    def evaluate(self, compute: Callable[[Ratings], _Result], detail: Detail) -> _Result:
        """Read the data now."""
        reader = self._reader(detail)
        if isinstance(self.frame, pl.DataFrame) and self.frame.height <= ONE_BATCH:
            batches: list[Batch | pl.DataFrame] = [self.frame]
        else:
            batches = self._batches(reader).collect()["batch"].to_list()
        return self._finish(reader, batches, compute, detail)

    def _reader(self, detail: Detail) -> BatchReader:
        return BatchReader(
            self.columns,
            keep_subjects=detail is Detail.SUBJECT_IDS,
            measured=self.scale.kind == "measurements",
        )

    def _batches(self, reader: BatchReader) -> pl.LazyFrame:
        return (
            self.frame.lazy()
            .select(pl.selectors.by_name(self.columns.needed))
            .map_batches(
                lambda rows: pl.Series(
                    "batch", [rows if rows.height < LEAST_BATCH else reader.read(rows)], dtype=pl.Object
                ).to_frame(),
                schema={"batch": pl.Object},
                streamable=True,
                # After a plan is serialised, Polars no longer takes one Object dtype to equal another.
                validate_output_schema=False,
            )
        )

    def _finish(
        self,
        reader: BatchReader,
        pieces: list[Batch | pl.DataFrame],
        compute: Callable[[Ratings], _Result],
        detail: Detail,
    ) -> _Result:
        batches = [piece for piece in pieces if isinstance(piece, Batch)]
        unread = [piece for piece in pieces if isinstance(piece, pl.DataFrame)]
        if unread or not batches:
            batches.append(reader.read(pl.concat(unread or [pl.DataFrame(schema=self.columns.schema)])))
        report = partial(report_duplicates, self.frame, reader)
        ratings = Reduction(self.columns, self.scale, detail, report, self.threads).run(batches)
        self._check(batches, ratings, detail)
        return self.threads.map(compute, [ratings])[0]

    def _check(self, batches: list[Batch], ratings: Ratings, detail: Detail) -> None:
        rated = ratings
        if detail is Detail.UNRATED_ROWS:
            rated = ratings.with_units(ratings.units.where(ratings.units.value != NOT_RATED))
        check_subjects(self.frame, self.columns, self.scale, batches, rated)
        check_values(self.scale, rated)
        if self.columns.truth is not None:
            check_truth(replace(self.scale, column=self.columns.truth), ratings)
