"""The errors that the package raises, and the wording that they share."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Any


class AgrelError(ValueError):
    """The ratings or the arguments cannot give a trustworthy answer."""


class TooLargeError(AgrelError):
    """The job is past a documented size limit."""


class AgreementTooLowError(AgrelError):
    """A result did not show the agreement that `require` asked for."""


@contextmanager
def about_item(name: str | None) -> Iterator[None]:
    """Our errors then say which of several items they are about."""
    try:
        yield
    except AgrelError as error:
        if name is not None:
            error.args = (f"item {name!r}: {error}",)
        raise


def listed(values: Iterable[Any], most: int = 8) -> str:
    """The first few values, quoted so that spaces and types show."""
    shown = list(values)
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(map(repr, shown[:most])) + rest


def require_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    if not isinstance(value, str | None) or value not in choices:
        raise AgrelError(f"`{name}` must be one of {listed(choices, most=12)}; got {value!r}")
