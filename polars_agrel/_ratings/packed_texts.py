"""A column's texts as one array of bytes, which is many times quicker to search than each text in turn."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import polars as pl

from polars_agrel._arrays.segments import Array


class PackedTexts(NamedTuple):
    texts: pl.Series
    """The same column. Shuffled text lies all over memory, and this copy is quicker to read again."""
    codes: Array
    lengths: Array
    """In bytes, of the texts that are not null."""
    first: Array
    """Where in `codes` each text that is not empty starts."""
    last: Array
    least_code: int
    greatest_code: int

    @classmethod
    def of(cls, texts: pl.Series) -> PackedTexts:
        lists = texts.cast(pl.Binary).cast(pl.List(pl.UInt8))
        codes = lists.explode(empty_as_null=False, keep_nulls=False).to_numpy()
        sizes = texts.str.len_bytes()
        lengths = (sizes.drop_nulls() if sizes.null_count() else sizes).to_numpy()
        filled = (lengths if lengths.all() else lengths[lengths > 0]).astype(np.int64)
        ends = filled.cumsum()
        extremes = int(codes.min(initial=127)), int(codes.max(initial=0))
        return cls(lists.cast(pl.Binary).cast(pl.String), codes, lengths, ends - filled, ends - 1, *extremes)

    @property
    def is_ascii(self) -> bool:
        return self.greatest_code < 128

    @property
    def joined(self) -> str:
        return self.codes.tobytes().decode()
