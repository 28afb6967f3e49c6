"""Published ratings to try things on."""

from pathlib import Path
from typing import Literal, get_args

import numpy as np
import polars as pl

from polars_agrel._base.errors import require_choice

DatasetName = Literal["diagnoses", "multiple_sclerosis", "vision", "judges"]

# A wheel carries the files inside the package; a checkout has them beside it.
_PACKAGE = Path(__file__).parents[1]
_FOLDER = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parent / "data"


def load(name: DatasetName) -> pl.DataFrame:
    """Published ratings, in the columns `subject`, `rater` and `rating`.

    Parameters
    ----------
    name
        `diagnoses`: 30 patients with 6 psychiatric diagnoses each (Fleiss 1971).
        `multiple_sclerosis`: 218 patients at two `site`s, graded by two neurologists (Westlund and
        Kurland 1953). `vision`: the grades of both eyes of 7,477 women (Stuart 1953).
        `judges`: 6 targets scored by 4 judges (Shrout and Fleiss 1979).

    Returns
    -------
    DataFrame
        Long ratings. Ordered grades are an Enum.

    Examples
    --------
    >>> load("multiple_sclerosis").columns
    ['subject', 'rater', 'rating', 'site']
    """
    require_choice("name", name, get_args(DatasetName))
    stored = pl.read_csv(_FOLDER / f"{name}.csv", glob=False)
    if "count" not in stored.columns:
        return stored
    # A cross table, with a row for each cell. Its grades first appear in the scale's order.
    sites = [column for column in stored.columns if column == "site"]
    raters = stored.drop("count", *sites).columns
    grades = pl.Enum(stored[raters[0]].unique(maintain_order=True))
    return (
        stored[np.arange(stored.height).repeat(stored["count"])]
        .with_columns(subject=pl.int_range(1, pl.len() + 1))
        .unpivot(raters, index=["subject", *sites], variable_name="rater", value_name="rating")
        .select("subject", "rater", pl.col("rating").cast(grades), *sites)
        .sort("subject", "rater")
    )
