"""The References sections of the public docstrings, kept so that `methods` can cite from them."""

import re

BY_MODULE: dict[str, list[str]] = {}
"""Each starts "Authors (year), ". A statistic's own paper comes first."""

_SECTION = re.compile(r"^References\n-+\n(.+?)(?:\n\n|\Z)", re.MULTILINE | re.DOTALL)
_NEXT_ENTRY = re.compile(r"(?<=\.)\n(?=[^\n(]+\(\d{4}\))")


def record(module: str, docstring: str) -> None:
    if section := _SECTION.search(docstring):
        BY_MODULE[module] = [" ".join(entry.split()) for entry in _NEXT_ENTRY.split(section[1])]
