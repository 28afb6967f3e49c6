"""The best of a likelihood's peaks, by searching from several starts where it may have more than one."""

from __future__ import annotations

from itertools import product

import numpy as np

from polars_agrel._arrays.segments import Array
from polars_agrel.continuous._newton import NEGLIGIBLE_GAIN, Minimum, descend
from polars_agrel.continuous._problems import LITTLE_WORK, Problems

# A likelihood with few degrees of freedom can have a second peak. In 20,000 simulated designs, the
# largest where the first start missed the best fit had 13.
FEW_DEGREES = 50
_LEAST_START = 0.2


def minimise(problems: Problems, guess: Array, is_doubtful: Array) -> Minimum:
    """From a guess at the variance ratios and, where in doubt, from each mix of small and large ones."""
    # A start is away from zero, where the slope always vanishes.
    start = np.arcsinh(np.sqrt(np.clip(guess, _LEAST_START, 1e24)))
    best, doubtful = descend(problems, start), np.flatnonzero(is_doubtful)
    if not len(doubtful):
        return best
    mixes = np.array(list(product((False, True), repeat=start.shape[1])))
    # Small problems are copied, so that their starts share each call's fixed cost.
    at_once = len(mixes) if problems.work[doubtful].sum() <= LITTLE_WORK else 1
    rows = np.tile(doubtful, at_once)
    copies, first = problems.take(rows), Minimum(*(values[rows] for values in best))
    for some in np.split(mixes, len(mixes) // at_once):
        is_large = some.repeat(len(doubtful), axis=0)
        other = descend(copies, np.where(is_large, np.maximum(start[rows], 1) + 1, _LEAST_START), first)
        for copy in np.split(np.arange(len(rows)), at_once):
            better = copy[other.value[copy] < best.value[doubtful] - NEGLIGIBLE_GAIN]
            for kept, found in zip(best, other, strict=True):
                kept[rows[better]] = found[better]
    return best
