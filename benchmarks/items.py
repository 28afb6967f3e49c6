"""Ten items in one call beside ten calls, and `cluster=` beside the plain call, on 1M ratings.

python benchmarks/items.py
"""

from functools import partial

import polars as pl
from harness import header, milliseconds, race, ratings, row

import polars_agrel as agrel

ITEMS = [f"q{number}" for number in range(10)]
SHAPES = {
    "Ordered integers": {},
    "Shuffled integers": {"shuffled": True},
    "Ordered text": {"text": True},
    "Shuffled text": {"text": True, "shuffled": True},
    "2,000 sites": {"sites": 2000},
}


def gain_of_items(kappa, frame):
    (together, apart), _ = race(
        lambda: kappa(frame, rating=ITEMS), lambda: [kappa(frame, rating=item) for item in ITEMS], rounds=2
    )
    return apart / together


def run(name, shape):
    kappa = partial(agrel.fleiss_kappa, by="site" if "sites" in shape else None)
    items = {item: ratings(1_000_000, rng=seed, **shape)["rating"] for seed, item in enumerate(ITEMS)}
    number = pl.col("subject").rank("dense")
    frame = ratings(1_000_000, **shape).with_columns(large=number % 50, small=number // 2, **items)
    if "text" in shape:
        frame = frame.cast({"large": pl.String, "small": pl.String})
    with_gaps = frame.with_columns(
        pl.when(pl.int_range(pl.len()).hash(seed) % 10 > 0).then(item) for seed, item in enumerate(ITEMS)
    )
    (plain, *clustered), _ = race(*(partial(kappa, frame, cluster=by) for by in (None, "large", "small")))
    ratios = [
        gain_of_items(kappa, frame),
        gain_of_items(kappa, with_gaps),
        *(time / plain for time in clustered),
    ]
    row(name, milliseconds(plain), *(f"{ratio:.1f}×" for ratio in ratios))


if __name__ == "__main__":
    header("Ids", "Plain, ms", "Gain of items", "With gaps", "Cost of 50 clusters", "Of clusters of two")
    for name, shape in SHAPES.items():
        run(name, shape)
