"""How a batch's text ids are written: enough to spare most data the rules that take a second look at ids."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from polars_agrel._arrays.segments import Array


class IdStyle(NamedTuple):
    letters: frozenset[str]
    """Those of ASCII. Where they are all of one case, some may be listed that are not used."""
    has_other_capitals: bool
    has_idle_zeros: bool
    """Leading ones, or the ".0" of a number that was once a float."""
    has_words: bool
    """Whether an id has no digit, as "Total" has none."""
    lengths: frozenset[Any] = frozenset()
    """The least and the greatest."""

    @classmethod
    def of(cls, joined: bytes) -> IdStyle:
        """`joined` has all the ids, with a comma between them."""
        codes = np.frombuffer(b",".join((b"", joined, b"")), np.uint8)
        is_digit = codes - np.uint8(ord("0")) < 10
        # Unsigned bytes wrap around, so what is below the start of a range lands above its end.
        first_letter, last = ord("A") + int((codes - np.uint8(ord("A"))).min()), int(codes.max())
        letters = "".join(filter(str.isalpha, map(chr, range(first_letter, min(last, ord("z")) + 1))))
        is_one_case = letters.islower() or letters.isupper()
        return cls(
            frozenset(letter for letter in letters if is_one_case or ord(letter) in joined),
            last >= 128 and joined.decode().lower() != joined.lower().decode(),
            _has_leading_zeros(codes, is_digit) or (b"." in joined and b".0," in codes.tobytes()),
            _has_words(codes, is_digit),
        )

    @classmethod
    def of_slices(cls, styles: Sequence[IdStyle], ids: pl.Series) -> IdStyle:
        """For all of `ids`, from the style of each slice."""
        letters, *flags = zip(*(style[:-1] for style in styles), strict=True)
        lengths = ids.str.len_bytes()
        capitals, zeros, words = map(any, flags)
        ends = frozenset((lengths.min(), lengths.max())) - {None}
        return cls(frozenset().union(*letters), capitals, zeros, words, ends)


def _has_leading_zeros(codes: Array, is_digit: Array) -> bool:
    is_leading = codes[1:-1] == ord("0")
    is_leading &= is_digit[2:]
    return bool(np.greater(is_leading, is_digit[:-2], out=is_leading).any())


def _has_words(codes: Array, is_digit: Array) -> bool:
    is_comma = codes == ord(",")
    # Most ids end in a digit, which is quicker to see.
    if not (is_comma[1:] > is_digit[:-1]).any():
        return False
    return b",," in codes[is_digit | is_comma].tobytes()


def may_hold_twins(styles: Sequence[IdStyle]) -> bool:
    """Twins need a letter in both cases, or idle zeros in ids of unequal length."""
    letters = {letter for style in styles for letter in style.letters}
    lengths = {length for style in styles for length in style.lengths}
    return (
        any(letter.swapcase() in letters for letter in letters)
        or any(style.has_other_capitals for style in styles)
        or (len(lengths) > 1 and any(style.has_idle_zeros for style in styles))
    )
