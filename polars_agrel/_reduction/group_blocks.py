"""Cutting the groups into blocks, which are worked on side by side."""

from itertools import pairwise

import numpy as np

from polars_agrel._base.threads import even_count
from polars_agrel._reduction.units import Units

RATINGS_PER_BLOCK = 300_000
"""About the most in one block."""


def blocks_of_groups(units: Units, n_groups: int) -> list[slice]:
    # Measurements need half the working memory of labels.
    total, most = len(units.value), RATINGS_PER_BLOCK * (2 if units.value.dtype.kind == "f" else 1)
    if n_groups == 1 or 2 * total <= most:
        return [slice(0, n_groups)]
    n_blocks = even_count(total, most)
    first_units = units.starts.searchsorted(np.arange(1, n_blocks) * total // n_blocks, "right") - 1
    edges = np.unique([0, *units.group[first_units], n_groups]).tolist()
    return [slice(start, stop) for start, stop in pairwise(edges)]
