"""Putting rows in order of group, subject and rater, with as little sorting as their order allows."""

from typing import NamedTuple

import numpy as np

from polars_agrel._arrays.keys import (
    bound,
    factorize,
    factorize_hashes,
    is_sorted,
    pack,
    run_heads,
    run_lengths,
    sorted_with_order,
)
from polars_agrel._arrays.segments import Array
from polars_agrel._reduction.rows import Rows

# So many bits of a hash leave room in a sort key for the rater and the row's index.
_SORTED_HASH_BITS = 40
# Up to so many rows for a subject, comparing all their raters is quicker than sorting them.
_FEW_ROWS = 16


class Ordering(NamedTuple):
    order: Array | None
    """None if the rows are in order already."""
    heads: Array
    """In the new order, true at each subject's first row."""
    has_repeats: bool
    """Whether a rater has several rows for one subject. If so, they follow one another."""

    def apply(self, values: Array) -> Array:
        return values if self.order is None else values.take(self.order)


def by_subject(rows: Rows, rater: Array, *, any_rater_order: bool) -> Ordering:
    def ordering(subject: Array) -> Ordering:
        if is_sorted(rows.group, subject):
            heads = run_heads(rows.group) | run_heads(subject)
            if not np.count_nonzero((rater[1:] < rater[:-1]) > heads[1:]):
                return Ordering(None, heads, not (heads | run_heads(rater)).all())
            if any_rater_order and _raters_plainly_differ(heads, rater):
                return Ordering(None, heads, False)
        rater_bits = (bound(rater) - 1).bit_length()
        unit = pack(rows.group, _from_zero(subject))
        if bound(unit).bit_length() + rater_bits > 62:
            unit = factorize(unit)[0]
        key = unit << rater_bits
        key |= rater
        order, key = sorted_with_order(key)
        has_repeats = not run_heads(key).all()
        key >>= rater_bits
        return Ordering(order, run_heads(key), has_repeats)

    if rows.subject_check is None:
        return ordering(rows.subject)
    first, second = rows.subject.view(np.uint64), rows.subject_check
    heads = run_heads(first) | run_heads(second)
    if 3 * np.count_nonzero(heads) > 2 * len(heads):
        # Scattered rows: sort once on part of the hash, and accept that if the whole hash agrees.
        guess = ordering((first >> (64 - _SORTED_HASH_BITS)).view(np.int64))
        if not ((run_heads(guess.apply(first)) | run_heads(guess.apply(second))) & ~guess.heads).any():
            return guess
    starts = np.flatnonzero(heads)
    ids, examples = factorize_hashes(first.take(starts), second.take(starts))
    # Numbered as they come if no subject returns later, which keeps the rows in order.
    numbers = np.arange(len(ids)) if len(examples) == len(ids) else ids
    return ordering(numbers.repeat(run_lengths(starts, len(heads))))


def _raters_plainly_differ(heads: Array, rater: Array) -> bool:
    """Whether each subject has a few rows, all of different raters."""
    shares_subject = is_inner = ~heads[1:]
    for gap in range(1, _FEW_ROWS + 1):
        if not shares_subject.any():
            return True
        if (shares_subject & (rater[gap:] == rater[:-gap])).any():
            break
        shares_subject = shares_subject[:-1] & is_inner[gap:]
    return False


def _from_zero(ids: Array) -> Array:
    least = int(ids.min()) if len(ids) else 0
    if int(ids.max(initial=least)) - least >= 2**62:
        return factorize(ids.view(np.uint64))[0]
    return ids - least if least else ids
