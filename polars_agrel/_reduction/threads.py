"""Threads for NumPy work, as many as Polars was told to use."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache
from threading import Lock
from typing import Any, TypeVar

import numpy as np
import polars as pl
from threadpoolctl import ThreadpoolController

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


class _OneBlasThread:
    """Threads that each start BLAS's own threads get in each other's way, and take twice as long.

    The setting is the whole process's, so of queries that overlap, the last one out restores it.
    """

    def __init__(self) -> None:
        self._lock, self._users = Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limit = _blas().limit(limits=1)
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.restore_original_limits()


_ONE_BLAS_THREAD = _OneBlasThread()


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
        with _ONE_BLAS_THREAD, ThreadPoolExecutor(min(self.count, len(items))) as pool:
            return list(pool.map(quietly, items))
