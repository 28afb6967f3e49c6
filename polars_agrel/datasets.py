"""Published ratings to try things on, and simulated ones whose true agreement is known."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, get_args

import numpy as np
import polars as pl

from polars_agrel._base.errors import AgrelError, require_choice
from polars_agrel._base.vocabulary import Seed
from polars_agrel._inference.intervals import generator, require_count

DatasetName = Literal["diagnoses", "multiple_sclerosis", "vision", "judges"]

# A wheel carries the files inside the package; a checkout has them beside it.
_PACKAGE = Path(__file__).parent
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


def simulate(
    *,
    n_subjects: int | Sequence[int] = 100,
    n_raters: int = 3,
    n_sites: int | None = None,
    kappa: float | Sequence[float] = 0.6,
    shares: Sequence[float] = (0.5, 0.3, 0.2),
    rater_pool: int | None = None,
    missing_rate: float = 0.0,
    rng: Seed = None,
) -> pl.DataFrame:
    """Ratings from several sites, whose true kappa is known.

    Each subject has a true category. A rater reports it with probability √kappa, and otherwise
    draws from `shares`. The true value of Fleiss', Cohen's and Conger's kappa and of alpha is then
    `kappa`, with any weights.

    Parameters
    ----------
    n_subjects
        Subjects at each site: one number, or one for each site.
    n_raters
        Ratings of each subject.
    n_sites
        By default as many as `n_subjects` or `kappa` lists, or else one.
    kappa
        The true agreement, from 0 to 1: one number, or one for each site.
    shares
        How common the categories 0, 1, ... are.
    rater_pool
        Draw each subject's raters from this many, as in a crowd. By default they are a fixed panel.
    missing_rate
        The chance that a rating is left out.
    rng
        A seed or NumPy generator.

    Returns
    -------
    DataFrame
        Integer columns `subject`, `rater`, `rating`, `site` and `truth`.

    Examples
    --------
    >>> ratings = simulate(n_subjects=20_000, kappa=[0.4, 0.8], rng=1)
    >>> ratings.agrel.fleiss_kappa(by="site")["estimate"].round(1).to_list()
    [0.4, 0.8]
    """
    lengths = {len(values) for values in (n_subjects, kappa) if isinstance(values, Sequence | np.ndarray)}
    if len(lengths := lengths if n_sites is None else lengths | {n_sites}) > 1:
        raise AgrelError(
            f"`n_sites`, `n_subjects` and `kappa` disagree on the number of sites: {sorted(lengths)}"
        )
    n_sites = require_count("n_sites", lengths.pop() if lengths else 1, 1)
    sizes = [require_count("n_subjects", size, 1) for size in np.broadcast_to(n_subjects, n_sites).tolist()]
    n_raters = require_count("n_raters", n_raters, 1)
    for name, value in (("kappa", kappa), ("shares", shares), ("missing_rate", missing_rate)):
        if not np.all((np.asarray(value) >= 0) & (np.asarray(value) <= 1)):
            raise AgrelError(f"`{name}` must lie between 0 and 1; got {value!r}")
    if not np.isclose(sum(shares), 1):
        raise AgrelError(f"`shares` must add up to 1; got {shares!r}")

    random = generator(rng)
    site = np.arange(n_sites).repeat(sizes)
    shape, weights = (len(site), n_raters), np.divide(shares, sum(shares))
    truth = random.choice(len(weights), len(site), p=weights)
    is_right = random.random(shape) < np.sqrt(np.broadcast_to(kappa, n_sites))[site, None]
    rating = np.where(is_right, truth[:, None], random.choice(len(weights), shape, p=weights))
    rater = np.broadcast_to(np.arange(n_raters), shape)
    if rater_pool is not None:
        spare = require_count("rater_pool", rater_pool, n_raters) - n_raters
        # Sorted draws plus 0, 1, 2, ... are distinct; the turn gives every rater the same chance.
        distinct = np.sort(random.integers(spare + 1, size=shape)) + rater
        rater = (distinct + random.integers(rater_pool, size=(len(site), 1))) % rater_pool
    ratings = pl.DataFrame(
        {
            "subject": np.arange(len(site)).repeat(n_raters),
            "rater": rater.ravel(),
            "rating": rating.ravel(),
            "site": site.repeat(n_raters),
            "truth": truth.repeat(n_raters),
        }
    )
    return (
        ratings.filter(pl.Series(random.random(ratings.height) >= missing_rate)) if missing_rate else ratings
    )
