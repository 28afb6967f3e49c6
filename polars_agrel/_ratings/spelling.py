"""When two pieces of text are the same, and when they are suspiciously alike."""

import re
import unicodedata
from collections.abc import Callable, Hashable, Iterable
from decimal import Decimal
from typing import Any

# A comma before exactly three digits may mark thousands, so "1,000" is no spelling of 1.
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+|\d+,(?!\d{3}$)\d+)(e[+-]?\d{1,4})?", re.ASCII)
_INVISIBLE = dict.fromkeys(map(ord, "\0\u00ad\u200b\u200e\u200f\u2060\ufeff")) | {0x2212: "-", 0x2019: "'"}
_SOUNDS_MISSING = frozenset(
    ("na", "n/a", "n.a", "<na>", "nan", "null", "\\n", "missing", ".", "?", "-", "--", "–", "—")
) | frozenset(("#n/a", "#na", "#null!", "#num!", "#ref!", "#value!", "#div/0!", "#name?"))
TOTALS = frozenset(("total", "totals", "grand total", "sum", "all"))


def tidy(value: Any) -> Any:
    """Text without surrounding space and with accents in one form; None if it is blank."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value.strip()) or None
    return value


def fold_case(text: str) -> str:
    """The text without the differences that a reader would not take for another name."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFKC", text).translate(_INVISIBLE)
    text = " ".join(text.casefold().split())
    return text.rstrip(".") or text


def fold(value: Any) -> str | Decimal:
    """Like `fold_case`, and every spelling of a number is that number."""
    if isinstance(value, float):
        value = f"{value:.15g}"
    text = fold_case(str(value))
    return Decimal(text.replace(",", ".")) if _NUMBER.fullmatch(text) else text


def is_number(value: Any) -> bool:
    return isinstance(fold(value), Decimal)


def sounding_missing(labels: list[str]) -> list[str]:
    """The labels that programs and people write for "no value"."""
    minus_is_a_grade = "+" in labels
    return [
        label
        for label in labels
        if fold_case(label) in _SOUNDS_MISSING and not (minus_is_a_grade and label in ("-", "--"))
    ]


def lookalikes(values: Iterable[Any], key: Callable[[Any], Hashable]) -> list[list[Any]]:
    """The sets of two or more values that share a key."""
    alike: dict[Hashable, list[Any]] = {}
    for value in values:
        alike.setdefault(key(value), []).append(value)
    return [found for found in alike.values() if len(found) > 1]
