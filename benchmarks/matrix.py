"""Every public statistic, through each interface, on several shapes and sizes of data.

python benchmarks/matrix.py [NAME...]   prints a summary; with names, every timing of those statistics
"""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import polars as pl
from harness import header, measured, milliseconds, ratings, row

import polars_agrel as agrel

SIZES = (360, 240_000, 2_400_000)
RATINGS_PER_SITE = 1200
SHAPES = {
    "panel": {"raters": 6, "categories": 4},
    "panel, shuffled text, gaps": {
        "raters": 4,
        "categories": 7,
        "text": True,
        "shuffled": True,
        "missing_rate": 0.2,
    },
    "panel, 60 categories": {"raters": 3, "categories": 60},
    "crowd of 800": {"raters": 4, "categories": 3, "pool": 800, "shuffled": True},
    "crowd of 800, text, 60 categories": {"raters": 6, "categories": 60, "pool": 800, "text": True},
}
PLAIN = """agreement fleiss_kappa conger_kappa gwet_ac brennan_prediger krippendorff_alpha summary
specific_agreement category_kappa agreement_table kappa_matrix pairwise_kappa rater_summary subject_summary"""
MEASURED = (
    "icc",
    "anova",
    "limits_of_agreement",
    "deviations",
    "bland_altman",
    "concordance",
    "loess",
    "interval alpha",
)


def calls(frame):
    pair = frame["rater"].unique().sort().head(2).to_list()
    scale = frame["rating"].unique().sort().to_list()
    return (
        {name: getattr(agrel, name) for name in (*PLAIN.split(), *MEASURED[:4])}
        | {
            name: partial(getattr(agrel, name), raters=pair)
            for name in (
                "cohen_kappa",
                "contingency_table",
                "kappa_diagnostics",
                "bland_altman",
                "concordance",
            )
        }
        | {
            "linear Fleiss": partial(agrel.fleiss_kappa, weights="linear", categories=scale),
            "ordinal alpha": partial(agrel.krippendorff_alpha, level="ordinal", categories=scale),
            "interval alpha": partial(agrel.krippendorff_alpha, level="interval"),
            "loess": partial(agrel.deviations, method="loess"),
            "accuracy": partial(agrel.accuracy, truth="truth"),
            "heterogeneity": partial(agrel.heterogeneity, across="round"),
            "compare": partial(agrel.compare, between="round", paired=False),
        }
    )


def timed(call):
    """The best seconds of up to three runs, or None if the job is past a size limit."""
    best, spent, runs = float("inf"), 0, 0
    while runs < 3 and spent < 5:
        start = time.perf_counter()
        try:
            result = call()
            result.collect() if isinstance(result, pl.LazyFrame) else None
        except agrel.TooLargeError:
            return None
        taken = time.perf_counter() - start
        best, spent, runs = min(best, taken), spent + taken, runs + 1
    return best


def timings(names, folder):
    for shape, options in SHAPES.items():
        for size in SIZES:
            labels = ratings(size, sites=max(2, size // RATINGS_PER_SITE), rng=size, **options)
            labels = labels.with_columns(round=pl.col("subject").hash() % 2)
            for frame, is_measured in ((labels, False), (measured(labels), True)):
                frame.write_parquet(path := Path(folder) / "ratings.parquet")
                for name, call in calls(labels).items():
                    if (name in MEASURED) == is_measured and (not names or name in names):
                        yield name, shape, size, "eager", timed(partial(call, frame))
                        yield name, shape, size, "Parquet", timed(partial(call, pl.scan_parquet(path)))
                        yield name, shape, size, "grouped", timed(partial(call, frame, by="site"))


def summarise(table):
    small, large, larger = (pl.col(str(size)) for size in SIZES)
    wide = table.pivot("size", index=["name", "shape", "interface"], values="seconds")
    header(
        "Statistic",
        "Small, median ms",
        "Largest, best ms",
        "Median",
        "Worst",
        "Worst case",
        "Growth, median",
        "Growth, worst",
    )
    for (name,), own in wide.sort("name").group_by("name", maintain_order=True):
        figures = own.select(a=small.median(), b=larger.min(), c=larger.median(), d=larger.max()).row(0)
        worst = own.sort(larger, nulls_last=False).row(-1, named=True)
        growth = own.select(larger / large).to_series()
        refused = f" ({count} refused)" if (count := own[str(SIZES[-1])].null_count()) else ""
        row(
            name,
            *map(milliseconds, figures),
            f"{worst['shape']}; {worst['interface']}{refused}",
            f"{growth.median():.0f}×",
            f"{growth.max():.0f}×",
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        found = list(timings(sys.argv[1:], folder))
    table = pl.DataFrame(found, ["name", "shape", "size", "interface", "seconds"], orient="row")
    if sys.argv[1:]:
        with pl.Config(tbl_rows=-1, fmt_str_lengths=40, float_precision=3):
            print(
                table.pivot("size", index=["name", "shape", "interface"], values="seconds").sort(
                    "name", maintain_order=True
                )
            )
    else:
        summarise(table)
