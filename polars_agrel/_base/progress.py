"""A progress bar for long work, shown only where a person is watching."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, NoReturn

if TYPE_CHECKING:
    from tqdm import tqdm

DELAY_SECONDS = 2.0


def progress(task: str, total: float) -> tqdm[NoReturn]:
    from tqdm import tqdm

    return tqdm(
        desc=task,
        total=total,
        delay=DELAY_SECONDS,
        leave=False,
        miniters=0,
        # None means "on a terminal only", which a notebook is not.
        disable=False if "ipykernel" in sys.modules else None,
        bar_format="{l_bar}{bar}| {remaining} left",
    )
