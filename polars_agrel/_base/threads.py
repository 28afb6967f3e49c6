"""Threads for NumPy work, as many as Polars was told to use."""

from collections import deque
from collections.abc import Callable, Sequence
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from math import ceil
from threading import Event, Thread, _DummyThread, current_thread
from typing import Any, TypeVar

import numpy as np
import polars as pl

from polars_agrel._base.progress import STOP_SIGNALS

# Steps on fewer rows are too short for threads to run them without waiting for each other.
LEAST_ROWS_SIDE_BY_SIDE = 100_000

_SPARE_THREADS = ContextVar[int]("spare_threads")
"""How many threads the present item of a `map` has to itself."""

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Threads:
    """Make it when a query is built: inside a running one, Polars says that it has one thread."""

    count: int = field(default_factory=pl.thread_pool_size)

    def map(self, function: Callable[[_Item], _Result], items: Sequence[_Item]) -> list[_Result]:
        """The caller works too. Of several errors, the first item's is raised."""
        count = 1 if _is_on_a_polars_thread() else min(self.count, _SPARE_THREADS.get(self.count))
        n_threads = max(1, min(count, len(items)))

        def quietly(item: _Item) -> _Result:
            _SPARE_THREADS.set(count // n_threads)
            # Undefined statistics are NaN on the way to being null.
            with np.errstate(all="ignore"):
                return function(item)

        if n_threads == 1:
            return [copy_context().run(quietly, item) for item in items]
        results: dict[int, _Result] = {}
        errors: dict[int, BaseException] = {}
        waiting, stop = deque([*range(len(items)), *[None] * n_threads]), Event()
        signals = (*STOP_SIGNALS.get(), stop)

        def work() -> None:
            STOP_SIGNALS.set(signals)
            while not stop.is_set() and (number := waiting.popleft()) is not None:
                try:
                    results[number] = quietly(items[number])
                except BaseException as error:
                    errors[number] = error
                    stop.set()

        helpers = [Thread(target=work, name="agrel") for _ in range(n_threads - 1)]
        try:
            for helper in helpers:
                helper.start()
            copy_context().run(work)
            _wait_for(helpers)
        finally:
            stop.set()
            _wait_for(helpers)
        if errors:
            # Work that another's error stopped ends as it does on Ctrl-C.
            raise errors[min(errors, key=lambda number: (type(errors[number]) is KeyboardInterrupt, number))]
        return [results[number] for number in range(len(items))]


def side_by_side(n_rows: int, *steps: Callable[[], Any]) -> list[Any]:
    """Within `Threads.map`, on the threads that it leaves idle. Put the longest step first."""
    if n_rows < LEAST_ROWS_SIDE_BY_SIDE:
        return [step() for step in steps]
    return Threads(_SPARE_THREADS.get(1)).map(lambda step: step(), steps)


def even_count(total: int, most: int) -> int:
    """Into how many equal pieces to cut, so that a thread is not left to do the last one alone."""
    return 2 * ceil(total / (2 * most))


def _is_on_a_polars_thread() -> bool:
    """Polars runs the branches of a query on its own threads. Were all of those to wait for helpers, none
    would be left for the helpers' calls to Polars, and the query would never end."""
    return isinstance(current_thread(), _DummyThread)


def _wait_for(helpers: list[Thread]) -> None:
    for helper in helpers:
        # Polars' signal handler restarts a wait that Ctrl-C interrupts, so Python must wake by itself.
        while helper.is_alive():
            helper.join(0.1)
