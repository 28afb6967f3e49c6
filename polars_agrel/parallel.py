"""Threads for NumPy work, as many as Polars was told to use."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np
import polars as pl

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Threads:
    """Make it when a query is built: inside a running one, Polars says that it has one thread."""

    count: int = field(default_factory=pl.thread_pool_size)

    def map(self, function: Callable[[_Item], _Result], items: Sequence[_Item]) -> list[_Result]:
        def quietly(item: _Item) -> _Result:
            # Undefined statistics are NaN on the way to being null.
            with np.errstate(all="ignore"):
                return function(item)

        if self.count == 1 or len(items) < 2:
            return list(map(quietly, items))
        with ThreadPoolExecutor(min(self.count, len(items))) as pool:
            return list(pool.map(quietly, items))
