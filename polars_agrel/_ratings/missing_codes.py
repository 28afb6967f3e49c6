"""Numbers such as 99 and -9 that stand for "not rated", and would be taken for ratings.

A usual code is suspect if it lies far outside the other values. A real extreme value can too, so
all but the plainest cases also need the evidence of the subjects that hold it.
"""

from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np
import polars as pl

from polars_agrel._arrays.segments import Array, Segments
from polars_agrel._base.errors import AgrelError, listed
from polars_agrel._ratings.scale import Scale
from polars_agrel._ratings.text_numbers import label_numbers
from polars_agrel._reduction.units import Units

# Distances from the other values are in multiples of their range; see `_Range.distance`.
FAR = 0.5
FAR_FOR_NINES = 1
VERY_FAR = 3
MISFIT = 2
"""How many times further than usual a code lies from its subject's other ratings."""
LEAST_RATINGS = 8
LEAST_SUBJECTS_AT_END = 4
MOST_NEGATIVE_CODES = 3
_SAMPLE = 1000


def _with_either_sign(sizes: list[float]) -> Array:
    fractions = [size for size in sizes if size % 1]
    stored = np.concatenate((sizes, np.array(fractions, np.float32)))
    return np.unique(np.concatenate((stored, -stored)))


def _repeated(digit: str) -> list[float]:
    """Such as 99, 999 and 999.9."""
    return [float(f"{digit * n}.{digit * decimals}") for n in range(2, 11) for decimals in range(4)]


_NINES = _with_either_sign(_repeated("9"))
_BELOW_NINES = [10.0**n - step for n in range(2, 11) for step in (2, 3, 4, 5)]
_LONG_CODES = np.union1d(
    _NINES, _with_either_sign([*_repeated("8"), *_repeated("7"), *_repeated("6"), *_BELOW_NINES])
)
_CODES = np.union1d(_LONG_CODES, [-8, -7, -1, *_with_either_sign([9, 9.9, 9.99, 9.999])])
# These are codes only beside the head of their family.
_FAMILIES = {9: [7, 8], -1: [-2, -3, -4, -5, -6], -9: [-2, -3, -4, -5, -6]}


def _is_among(values: Array, codes: Array) -> Array:
    return np.asarray(codes.take(codes.searchsorted(values), mode="clip") == values)


def is_usual_code(values: Array) -> Array:
    return _is_among(values, _CODES)


def is_long_code(values: Array) -> Array:
    """Which values are usual codes of two digits or more, wherever they lie."""
    return _is_among(values, _LONG_CODES)


def reject_missing_codes(scale: Scale, units: Units, labels: pl.Series, n_groups: int) -> None:
    if scale.kind != "measurements":
        numbers = label_numbers(labels)
        is_word, is_code = np.isnan(numbers), is_usual_code(numbers)
        if not is_code.any():
            return
        if is_word.any() and (is_word | is_code).all():
            if not labels.filter(is_word).str.contains(r"\d").any():
                _reject(scale, numbers[is_code].tolist(), "among labels that are words")
            return
        may_hide_in_a_group = n_groups > 1 and is_long_code(numbers).any()
        if not (may_hide_in_a_group or doubtful_codes(numbers[~is_word])):
            return
        if is_word.any():
            units = units.where(~is_word[units.value])
        units = replace(units, value=numbers[units.value])
    if not len(units.value):
        return
    if codes := _codes_in(units) or (n_groups > 1 and _codes_in_a_group(units, n_groups)):
        _reject(scale, codes, "far outside the other values")


@dataclass(frozen=True)
class _Range:
    """Of the values that are taken as real."""

    least: float
    greatest: float
    step: float
    """The widest gap between them."""

    def end_near(self, code: float) -> float:
        return self.least if code < self.least else self.greatest

    def distance(self, code: float) -> float:
        """The gap over the range, or over the values' size if that is more: 99 is not far from 95 to 96."""
        end = self.end_near(code)
        return abs(code - end) / (max(self.greatest - self.least, min(abs(end), abs(code))) or 1)

    def is_lone_negative(self, code: float) -> bool:
        """Scales such as -1, 0, 1 and -1, 1 are too short for the sign to say anything."""
        return code < 0 <= self.least and (code < -2 or self.greatest > (3 if self.least == 0 else 1))

    def could_be_code(self, code: float) -> bool:
        if abs(code) < 10 and (0 < code < self.least or self.least == self.greatest):
            return False
        return self.distance(code) >= FAR or self.is_lone_negative(code)

    def including(self, value: float) -> "_Range":
        step = max(self.step, abs(value - self.end_near(value)))
        return _Range(min(self.least, value), max(self.greatest, value), step)


def _split(values: Array) -> tuple[_Range, list[float]]:
    """The range of the values that are no usual code, and the codes outside it, nearest first."""
    distinct = np.unique(values)
    is_code = is_usual_code(distinct)
    for head, family in _FAMILIES.items():
        if head in distinct:
            is_code |= np.isin(distinct, family)
    if is_code.all():
        # Of 9 and 999 alone, the smaller is the rating.
        is_code[np.abs(distinct).argmin()] = False
    others = distinct[~is_code]
    real = _Range(float(others[0]), float(others[-1]), float(np.diff(others).max(initial=0)))
    outside = distinct[(distinct < real.least) | (distinct > real.greatest)].tolist()
    return real, sorted(outside, key=lambda code: abs(code - real.end_near(code)))


def doubtful_codes(values: Array) -> list[float]:
    """The codes that the values alone leave in doubt."""
    real, outside = _split(values)
    codes = []
    for code in outside:
        if real.could_be_code(code):
            codes.append(code)
        else:
            real = real.including(code)
    return codes


def _codes_in(units: Units) -> list[float]:
    values = units.value
    ends = np.array([values.min(), values.max()])
    # More values only bring the ends nearer, so a sample clears most data.
    sample = values[:: len(values) // _SAMPLE + 1]
    if not is_usual_code(ends).any() or not doubtful_codes(np.concatenate((ends, sample))):
        return []
    real, outside = _split(values)
    codes: list[float] = []
    for code in outside:
        is_beyond_a_code = any(real.greatest < found < code or code < found < real.least for found in codes)
        if is_beyond_a_code or (real.could_be_code(code) and _is_code(code, real, units)):
            codes.append(code)
        else:
            real = real.including(code)
    return codes


def _is_code(code: float, real: _Range, units: Units) -> bool:
    end = real.end_near(code)
    # On a scale such as 1, 5, 9 or -1, 0, 1, the last step is no gap.
    distance = real.distance(code) if abs(code - end) > real.step else 0
    if abs(code) > 10 and distance >= VERY_FAR:
        return True
    if code in _NINES and (distance >= FAR_FOR_NINES or real.is_lone_negative(code)):
        return True
    is_real = (units.value >= real.least) & (units.value <= real.greatest)
    if units.row_frequency[is_real].sum() < LEAST_RATINGS:
        return False
    # A scale ends abruptly, where a tail thins out.
    subjects_at_end = units.frequency[units.rows.sum(units.value == end) > 0].sum()
    if distance >= FAR and subjects_at_end >= LEAST_SUBJECTS_AT_END:
        return True
    from_code, usual = _disagreements(code, is_real, units)
    if distance > FAR:
        return from_code > MISFIT * usual and from_code > abs(code - end)
    # The sign is the only other evidence, so it must be rare, and on subjects from all over the scale.
    if len(np.unique(units.value[units.value < 0])) > MOST_NEGATIVE_CODES:
        return False
    return (
        real.is_lone_negative(code)
        and from_code > MISFIT * usual
        and from_code > 0.3 * (real.greatest - code)
    )


def _disagreements(code: float, is_real: Array, units: Units) -> tuple[float, float]:
    """How far the code lies from its subjects' real ratings, and how far those lie from each other."""
    rows = units.rows
    n_real = rows.sum(is_real)
    centre = (rows.sum(units.value * is_real) / np.maximum(n_real, 1))[rows.ids]
    n_real = n_real[rows.ids]
    deviation = np.abs(units.value - centre) * (n_real > 0)

    def mean_deviation(chosen: Array) -> float:
        weight = units.row_frequency[chosen]
        return float((deviation[chosen] * weight).sum() / max(weight.sum(), 1))

    is_paired_code = (units.value == code) & (units.size > 1)[rows.ids]
    return mean_deviation(is_paired_code), 2 * mean_deviation(is_real & (n_real > 1))


def _codes_in_a_group(units: Units, n_groups: int) -> list[float]:
    """Where groups have scales of their own, one group's code can lie among another's values.

    Some of many groups have an extreme value by chance, so this takes a very far code on two subjects.
    """
    sizes = Segments(units.group, n_groups).sum(units.size).astype(np.int64)
    groups = Segments.of_lengths(sizes[sizes > 0])
    for extreme in (groups.max(units.value), groups.min(units.value)):
        is_doubtful = is_long_code(extreme)
        if not is_doubtful.any():
            continue
        doubtful, rows = groups.items_of(np.flatnonzero(is_doubtful))
        values = units.value[rows]
        is_small = np.abs(values) * (1 + VERY_FAR) <= np.abs(extreme[is_doubtful])[doubtful.ids]
        has_others = doubtful.sum(~is_small & ~is_long_code(values)) > 0
        is_doubtful[is_doubtful] = ~has_others & (doubtful.sum(is_small) >= LEAST_RATINGS)
        for group in np.flatnonzero(sizes)[is_doubtful].tolist():
            own = units.subset(slice(group, group + 1))
            codes = _codes_in(own)
            if any(own.frequency[own.rows.sum(own.value == code) > 0].sum() > 1 for code in codes):
                return codes
    return []


def _reject(scale: Scale, found: list[float], where: str) -> NoReturn:
    # Seven digits undo the noise of a Float32.
    codes = [int(code) if code % 1 == 0 else float(f"{code:.7g}") for code in sorted(found)]
    if_real = "pass `missing=[]`" if scale.kind == "measurements" else "declare the scale with `categories=`"
    if scale.missing and scale.kind == "measurements":
        if_real = f"turn {listed(scale.missing)} into null and {if_real}"
    elif not scale.missing and scale.kind != "measurements":
        if_real = f"pass `missing=[]` or {if_real}"
    raise AgrelError(
        f"column {scale.column!r} holds {listed(codes)}, a usual code for not rated, {where}; "
        f"if it is one, pass `missing={[*scale.missing, *codes]!r}`; if it is a real value, {if_real}"
    )
