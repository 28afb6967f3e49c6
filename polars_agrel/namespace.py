"""The `.agrel` accessors, derived from the functions so that each is written once."""

import inspect
from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any

import polars as pl

from polars_agrel import wide
from polars_agrel._expressions.derived import aggregates, long_form, wide_form


class _Accessor:
    def __init__(self, parent: Any) -> None:
        self._parent = parent


class _Uncached:
    """Polars caches a registered accessor on its frame, and that cycle delays freeing the frame."""

    def __init__(self, accessor: type[_Accessor]) -> None:
        self._accessor = accessor

    def __get__(self, parent: Any, owner: type) -> Any:
        if parent is None:
            return self._accessor
        return self._accessor(parent._parent if isinstance(parent, _Accessor) else parent)


def _as_method(function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def method(self: _Accessor, /, *arguments: Any, **options: Any) -> Any:
        return function(self._parent, *arguments, **options)

    return method


def _accessor(
    name: str, about: str, functions: Iterable[Callable[..., Any]], **members: Any
) -> type[_Accessor]:
    methods = {function.__name__: _as_method(function) for function in functions}
    return type(name, (_Accessor,), {"__doc__": about, **methods, **members})


def _taking(first: str, functions: Iterable[Any]) -> list[Callable[..., Any]]:
    return [
        function
        for function in functions
        if inspect.isfunction(function) and next(iter(inspect.signature(function).parameters)) == first
    ]


def register(public: list[Any], plots: list[Any]) -> None:
    """Functions of a `frame` become methods of frames, and functions of a `value`, of expressions.

    The statistics that can aggregate also become methods of expressions, and functions of `wide`.
    """
    plot = _accessor("AgrelPlots", "Figures of agreement and reliability.", plots)
    frames = _accessor(
        "AgrelFrame", "Inter-rater agreement and reliability.", _taking("frame", public), plot=_Uncached(plot)
    )
    # `pl.api` would keep each frame alive in a cycle with its accessor; see `_Uncached`.
    for owner in (pl.DataFrame, pl.LazyFrame):
        setattr(owner, "agrel", _Uncached(frames))  # noqa: B010
    statistics = list(filter(aggregates, _taking("frame", public)))
    methods = [*_taking("value", public), *map(long_form, statistics)]
    pl.api.register_expr_namespace("agrel")(
        _accessor("AgrelExpr", "Agreement and reliability as aggregations, and reading them.", methods)
    )
    for statistic in statistics:
        setattr(wide, statistic.__name__, wide_form(statistic))
        wide.__all__.append(statistic.__name__)
