"""Multi-label ratings: each distinct set of labels becomes one category."""

import numpy as np
import polars as pl

from polars_agrel._arrays.keys import count_pairs
from polars_agrel._arrays.segments import Segments
from polars_agrel._ratings.encoding import Dictionary, Encoded, encode, narrow
from polars_agrel._ratings.scale import NOT_RATED, Scale


def read_sets(scale: Scale, found: Dictionary) -> Encoded:
    """Like `Scale.read`, with each category a sorted list of the codes of its members."""
    lists = found[0]
    owners = Segments.of_lengths(lists.list.len().fill_null(0).cast(pl.Int64).to_numpy())
    members = encode([lists.explode(empty_as_null=False, keep_nulls=False)])
    member_codes = scale.read(members.dictionary).codes[members.codes]
    named = member_codes != NOT_RATED
    owner, member, _ = count_pairs(owners.ids[named], member_codes[named])
    kept = Segments(owner, owners.n)
    # An empty list is a rating; a list of nothing but blanks and missing codes is not.
    rated = np.flatnonzero(lists.is_not_null().to_numpy() & ((kept.lengths > 0) | (owners.lengths == 0)))
    flat = member.tolist()
    sets = [
        tuple(flat[start : start + n])
        for start, n in zip(kept.starts[rated], kept.lengths[rated], strict=True)
    ]
    code_of = {members: code for code, members in enumerate(sorted(set(sets)))}
    codes = np.full(len(lists), NOT_RATED)
    codes[rated] = [code_of[members] for members in sets]
    labels = pl.Series([list(members) for members in code_of], dtype=pl.List(pl.Int64))
    return Encoded([labels], narrow(codes, len(labels)))
