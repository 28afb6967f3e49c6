"""Simulated studies in each shape, clean or with a stray column, for measuring the guards."""

import datetime

import numpy as np
import polars as pl

import polars_agrel as agrel

LEVELS = ("nominal", "ordinal", "continuous")
NOISE = {"perfect": 0, "high": 0.2, "good": 0.5, "poor": 1.5, "chance": None}
WORDS = np.array(["none", "mild", "unclear", "severe", "benign", "cyst", "other", "scar"])


def draw_design(rng, **fixed):
    return {
        "level": rng.choice(LEVELS),
        "agreement": rng.choice(list(NOISE)),
        "n_raters": rng.choice([2, 2, 3, 3, 4, 5, 6, 10, 20]),
        "n_subjects": rng.choice([5, 8, 12, 20, 30, 50, 100, 200, 500]),
        "gaps": rng.choice([0, 0, 0.1, 0.3]),
        "is_biased": rng.random() < 0.4,
        "has_careless": rng.random() < 0.3,
    } | fixed


def draw_ratings(rng, level, agreement, n_raters, n_subjects, gaps, is_biased, has_careless):
    """Subjects by raters, with NaN for a gap."""
    shape, noise = (n_subjects, n_raters), NOISE[agreement]
    skill = rng.uniform(0.7, 1.3, n_raters)
    if level == "nominal":
        n_categories = rng.integers(2, 9)
        shares = rng.dirichlet(np.full(n_categories, 2))
        habits = rng.dirichlet(5 * shares + 0.3, n_raters) if is_biased else [shares] * n_raters
        guesses = np.column_stack([rng.choice(n_categories, n_subjects, p=habit) for habit in habits])
        is_guess = rng.random(shape) < (1 if noise is None else 0.4 * noise * skill)
        ratings = 1.0 * np.where(is_guess, guesses, rng.choice(n_categories, (n_subjects, 1), p=shares))
        evenly = rng.integers(n_categories, size=n_subjects)
    else:
        truth = 0 if noise is None else rng.normal(size=(n_subjects, 1))
        ratings = truth + rng.normal(size=shape) * skill * (1 if noise is None else noise)
        ratings += is_biased * rng.normal(0, 0.6, n_raters)
        if level == "ordinal":
            top = rng.choice([3, 4, 5, 5, 7, 10])
            ratings = np.rint((top + 1) / 2 + (ratings + rng.normal(0, 0.4)) * top / 4.5).clip(1, top)
            evenly = rng.integers(1, top + 1, n_subjects)
        else:
            centre, spread, decimals = [(50, 10, 0), (120, 15, 0), (20, 4, 1), (3, 0.8, 2), (0, 1, 9)][
                rng.integers(5)
            ]
            ratings = (centre + spread * ratings).round(decimals)
            evenly = rng.uniform(ratings.min(), ratings.max(), n_subjects).round(decimals)
            if rng.random() < 0.5:
                evenly = (ratings[:, 0] + rng.normal(0, 2 * spread, n_subjects)).round(decimals)
    if has_careless:
        careless = rng.integers(n_raters)
        ratings[:, careless] = evenly if rng.random() < 0.6 else rng.permutation(ratings[:, careless])
    ratings[rng.random(shape) < gaps] = np.nan
    return ratings


def as_sheet(ratings, in_words=False):
    sheet = pl.DataFrame(ratings, [f"r{at}" for at in range(ratings.shape[1])], orient="row").fill_nan(None)
    if in_words:
        sheet = sheet.select(
            pl.all().cast(pl.Int64).replace_strict(dict(enumerate(WORDS.tolist())), default=None)
        )
    return sheet.with_row_index("subject", 1)


def as_counts(ratings):
    grades = np.unique(ratings[~np.isnan(ratings)])
    return pl.DataFrame({f"c{grade:g}": (ratings == grade).sum(axis=1) for grade in grades}).with_row_index(
        "subject", 1
    )


def as_table(ratings, in_words):
    """The first two raters' table with the labels that each used, and the same square with none."""
    pairs = ratings[~np.isnan(ratings[:, :2]).any(axis=1), :2].astype(int)
    square = np.zeros((11, 11), int)
    np.add.at(square, tuple(pairs.T), 1)
    rows, columns, used = np.unique(pairs[:, 0]), np.unique(pairs[:, 1]), np.unique(pairs)
    names = WORDS.tolist() if in_words else [str(grade) for grade in range(11)]
    labelled = {"first": [names[row] for row in rows]} | {names[at]: square[rows, at] for at in columns}
    return pl.DataFrame(labelled), square[np.ix_(used, used)]


def _majority(row):
    values, uses = np.unique(row[~np.isnan(row)], return_counts=True)
    return values[uses.argmax()] if len(values) else np.nan


def _by_row(formula):
    return lambda rng, ratings: np.array([np.nan if np.isnan(row).all() else formula(row) for row in ratings])


STRAYS = {
    "age": lambda rng, ratings: rng.integers(18, 90, len(ratings)),
    "sex": lambda rng, ratings: rng.integers(1, 3, len(ratings)),
    "row number": lambda rng, ratings: np.arange(len(ratings)) + 1,
    "id": lambda rng, ratings: rng.integers(10**5, 10**6, len(ratings)),
    "date": lambda rng, ratings: [datetime.date(2024, 1, day) for day in rng.integers(1, 29, len(ratings))],
    "site": lambda rng, ratings: rng.choice(["Leeds", "York"], len(ratings)),
    "free text": lambda rng, ratings: [
        f"see slide {number}" for number in rng.integers(99, size=len(ratings))
    ],
    "one remark": lambda rng, ratings: ["blurry" if at == 3 else None for at in range(len(ratings))],
    "constant": lambda rng, ratings: np.ones(len(ratings), int),
}
FORMULAS = {
    "sum": _by_row(np.nansum),
    "mean": _by_row(lambda row: np.nanmean(row).round(2)),
    "rounded mean": _by_row(lambda row: np.floor(np.nanmean(row) + 0.5)),
    "median": _by_row(np.nanmedian),
    "max": _by_row(np.nanmax),
    "difference": _by_row(lambda row: row[0] - row[-1]),
    "majority": _by_row(_majority),
    "count": _by_row(lambda row: np.count_nonzero(~np.isnan(row))),
}


def _refusal(reshape, *arguments):
    try:
        reshape(*arguments)
    except agrel.AgrelError as error:
        return str(error)
    return ""


def refusal_rates(n_studies):
    """The share of clean studies that is refused, for each shape."""
    rng = np.random.default_rng(0)
    refused = {"sheets": [], "counts": [], "cross tables": []}
    for _ in range(n_studies):
        design = draw_design(rng)
        ratings = draw_ratings(rng, **design)
        in_words = design["level"] == "nominal" and rng.random() < 0.6
        refused["sheets"].append(_refusal(agrel.from_wide, as_sheet(ratings, in_words)))
        if design["level"] != "continuous":
            refused["counts"].append(_refusal(agrel.from_counts, as_counts(ratings)))
            tables = [table for table in as_table(ratings, in_words) if len(table)]
            refused["cross tables"] += [_refusal(agrel.from_table, table) for table in tables]
    return {shape: float(np.mean([bool(message) for message in found])) for shape, found in refused.items()}


def catch_rate(stray, n_subjects, n_studies, heading):
    """How often a stray column is named, beside raters whose agreement is poor, good or high."""
    rng = np.random.default_rng(0)
    levels = LEVELS if stray in STRAYS else LEVELS[:2] if stray == "majority" else LEVELS[1:]
    caught = 0
    for _ in range(n_studies):
        fixed = {"level": rng.choice(levels), "agreement": rng.choice(["poor", "good", "high"])}
        ratings = draw_ratings(rng, **draw_design(rng, n_subjects=n_subjects, has_careless=False, **fixed))
        column = pl.Series(heading, (STRAYS | FORMULAS)[stray](rng, ratings))
        caught += f"column {heading!r}" in _refusal(agrel.from_wide, as_sheet(ratings).with_columns(column))
    return caught / n_studies


if __name__ == "__main__":
    print(refusal_rates(5_000))
    for name in STRAYS | FORMULAS:
        for heading in ("stray", "r99"):
            print(name, heading, [catch_rate(name, n_subjects, 100, heading) for n_subjects in (12, 30, 100)])
