"""From a frame to checked ratings: the steps, and the input rules between them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from polars_agrel._base.vocabulary import AnyFrame
from polars_agrel._ratings.batch_reader import Batch, read_batch
from polars_agrel._ratings.codebook import Codebook
from polars_agrel._ratings.columns import Columns
from polars_agrel._ratings.faults import check_ids, check_names, report_duplicates
from polars_agrel._ratings.model import Ratings
from polars_agrel._ratings.rules import check_ratings
from polars_agrel._ratings.scale import NOT_RATED, Scale
from polars_agrel._reduction.batches import Batches
from polars_agrel._reduction.detail import Detail
from polars_agrel._reduction.gathering import Gathering
from polars_agrel._reduction.rows import Rows
from polars_agrel._reduction.threads import Threads


@dataclass(frozen=True)
class Reading:
    frame: AnyFrame
    columns: Columns
    scale: Scale
    detail: Detail
    threads: Threads

    @property
    def batches(self) -> Batches[Batch]:
        columns = self.columns
        keep_ids, measured = self.detail is Detail.SUBJECT_IDS, self.scale.kind == "measurements"
        read = partial(read_batch, columns=columns, keep_ids=keep_ids, measured=measured)
        return Batches(self.frame, {name: columns.schema[name] for name in columns.needed}, read)

    def ratings(self, batches: list[Batch]) -> Ratings:
        codebook = Codebook.read(batches, self.scale)
        rows = [self._rows(codebook, batch, number) for number, batch in enumerate(batches)]
        units, roster, duplicates = Gathering(self.detail, self.columns.rater is not None, self.threads).run(
            rows
        )
        if duplicates:
            report_duplicates(self.frame, self.columns, codebook, Rows.concatenate(duplicates))
        check_names(self.columns, codebook, roster)
        ratings = codebook.ratings(units, roster, self.scale.declared is not None)
        styles = [batch.id_styles for batch in batches]
        check_ratings(self.frame, self.columns, self.scale, styles, ratings, self.detail)
        return ratings

    def _rows(self, codebook: Codebook, batch: Batch, number: int) -> Rows:
        codes = codebook.codes(batch, number)
        value = codes["rating"] if batch.measurements is None else self.scale.measure(batch.measurements)
        kept = value != NOT_RATED if batch.measurements is None else ~np.isnan(value)
        check_ids(self.columns, codebook, codes, kept, batch.blanks)
        if self.detail is Detail.UNRATED_ROWS:
            kept = ~np.logical_or.reduce([np.zeros_like(kept), *batch.blanks.values()])
        if batch.subject is None:
            subject, check = codes["subject"].astype(np.int64), []
        else:
            subject, *check = codebook.subject_keys.of_rows(batch.subject, number)
        zeros = np.zeros(len(value), np.int8)
        rows = Rows(
            subject,
            check[0] if check else None,
            codes.get("group", zeros),
            codes.get("rater", zeros),
            value,
            codes.get("truth"),
            None if self.columns.occasion is None else codes.get("between", codes.get("replicate")),
            None if batch.cluster is None else batch.runs.spread(batch.cluster),
        )
        batch.release()
        return rows if kept.all() else rows.take(np.flatnonzero(kept))
