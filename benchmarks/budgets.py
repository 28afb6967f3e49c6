"""What other statistics cost, as multiples of a baseline on the same frame. Fails over a budget.

python benchmarks/budgets.py [CSV...]   also runs the three reports on these files of long ratings
"""

import sys
from functools import partial
from pathlib import Path

import polars as pl
from harness import header, measured, milliseconds, race, ratings, row

import polars_agrel as agrel


def within(data, calls, baseline, budget, or_seconds=0):
    (base, *times), _ = race(baseline, *calls.values())
    for name, seconds in zip(calls, times, strict=True):
        row(
            name,
            data,
            milliseconds(seconds),
            f"{seconds / base:.1f}×",
            f"{budget}×" + (" or 1 s" if or_seconds else ""),
        )
    return all(seconds <= max(budget * base, or_seconds) for seconds in times)


def tables():
    frame = ratings(1_000_000)
    options = {"specific_agreement": {}, "category_kappa": {}, "agreement_table": {}, "kappa_matrix": {}}
    options |= {
        "contingency_table": {"raters": [0, 1]},
        "kappa_diagnostics": {"raters": [0, 1]},
        "accuracy": {"reference": 0},
    }
    calls = {name: partial(getattr(agrel, name), frame, **own) for name, own in options.items()}
    return within("1M ratings, 5 raters", calls, frame.agrel.fleiss_kappa, 2)


def reports(data, frame):
    calls = {
        name: getattr(frame.agrel, name) for name in ("pairwise_kappa", "rater_summary", "subject_summary")
    }
    return within(data, calls, frame.agrel.fleiss_kappa, 20, or_seconds=1)


def reml():
    complete = measured(ratings(200_000, raters=200))
    designs = {
        "icc, 30% missing": measured(ratings(286_000, raters=200, missing_rate=0.3)),
        "icc, 5 raters a subject": measured(ratings(200_000, pool=200)),
    }
    calls = {name: frame.agrel.icc for name, frame in designs.items()}
    return within("200,000 ratings, 200 raters", calls, complete.agrel.icc, 20)


def replicates():
    met = []
    for data, missing_rate in (("complete", 0), ("10% missing", 0.1)):
        plain = measured(ratings(1_000_000, raters=2, missing_rate=missing_rate))
        repeated = measured(plain.with_columns(round=pl.col("subject") % 2, subject=pl.col("subject") // 2))
        for name, own in (("icc", {}), ("limits_of_agreement", {}), ("bland_altman", {"paired": False})):
            call = getattr(agrel, name)
            calls = {f"{name}(replicate=)": partial(call, repeated, replicate="round", **own)}
            met.append(within(f"1M ratings, {data}, against the plain call", calls, partial(call, plain), 4))
    return all(met)


def expressions():
    frame = ratings(1_000_000, sites=2000)
    values, sheet = measured(frame), frame.agrel.to_wide(by="site")
    rating, columns = pl.col("rating").agrel, pl.exclude("site", "subject")

    def per_site(frame, expression):
        return lambda: frame.group_by("site").agg(expression)

    kappas = {
        "fleiss_kappa in agg": per_site(frame, rating.fleiss_kappa()),
        "wide.fleiss_kappa in agg": per_site(sheet, agrel.wide.fleiss_kappa(columns)),
    }
    iccs = {"icc in agg": per_site(values, rating.icc(form="ICC(2,1)"))}
    data = "1M ratings, 2,000 sites, against by="
    met = [
        within(data, kappas, partial(agrel.fleiss_kappa, frame, by="site"), 3),
        within(data, iccs, partial(agrel.icc, values, by="site", form="ICC(2,1)"), 3),
    ]
    return all(met)


if __name__ == "__main__":
    header("Call", "Data", "ms", "Multiple", "Budget")
    met = [
        tables(),
        reml(),
        replicates(),
        expressions(),
        reports("1M ratings, 5,000 raters", ratings(1_000_000, pool=5000)),
    ]
    met += [reports(Path(path).name, pl.read_csv(path)) for path in sys.argv[1:]]
    if not all(met):
        sys.exit("over a budget")
