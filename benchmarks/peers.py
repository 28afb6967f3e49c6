"""Our calls beside the fastest peer pipelines, from the same long frame to the same answer.

python benchmarks/peers.py [WORD...]   runs the rows whose names contain a word; fails under a floor
"""

import sys
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import NamedTuple

import krippendorff
import numpy as np
import pingouin
import polars_statistics
from harness import header, measured, milliseconds, race, ratings, row
from irrCAC.raw import CAC
from simulated_annotation import crowd
from sklearn.metrics import cohen_kappa_score
from statsmodels.stats.inter_rater import fleiss_kappa

import polars_agrel as agrel


def counts(frame, *keys):
    wide = frame.pivot("rating", index=[*keys, "subject"], values="rater", aggregate_function="len")
    return wide.drop("subject")


def statsmodels_fleiss(frame):
    return [fleiss_kappa(counts(frame).to_numpy())]


def statsmodels_per_site(frame):
    wide = counts(frame, "site").sort("site")
    ends = wide["site"].rle().struct.field("len").cum_sum().to_numpy()
    return [fleiss_kappa(site) for site in np.split(wide.drop("site").to_numpy(), ends[:-1])]


def irrcac_fleiss(table):
    wide = table.pivot(index="subject", columns="rater", values="rating")
    return [CAC(wide, digits=12).fleiss()["est"]["coefficient_value"]]


def irrcac_per_site(table):
    return [irrcac_fleiss(site)[0] for _, site in table.groupby("site")]


def sklearn_cohen(frame):
    wide = frame.pivot("rater", index="subject", values="rating")
    return [cohen_kappa_score(wide["0"].to_numpy(), wide["1"].to_numpy())]


def krippendorff_alpha(frame):
    return [krippendorff.alpha(value_counts=counts(frame).to_numpy(), level_of_measurement="nominal")]


def statsmodels_bootstrap(frame):
    table, random = counts(frame).to_numpy(), np.random.default_rng(0)
    draws = [fleiss_kappa(table[random.integers(len(table), size=len(table))]) for _ in range(1000)]
    return np.quantile(draws, [0.025, 0.975])


def pingouin_icc(table):
    return pingouin.intraclass_corr(table, targets="subject", raters="rater", ratings="rating")["ICC"]


def polars_statistics_icc(frame):
    """One form only, where ours gives six."""
    wide = frame.pivot("rater", index=["site", "subject"], values="rating")
    icc = polars_statistics.icc(*wide.drop("site", "subject").columns, icc_type="icc2")
    return wide.group_by("site").agg(icc.alias("icc")).sort("site")["icc"].struct.field("icc")


def crowd_kit_labels(table):
    """Its default fit, which stops short of convergence."""
    from crowdkit.aggregation import DawidSkene

    named = table.rename(columns={"subject": "task", "rater": "worker", "rating": "label"})
    return DawidSkene().fit_predict(named).sort_index()


class Race(NamedTuple):
    name: str
    make: Callable
    ours: Callable
    peer_name: str
    peer: Callable
    floor: int = 3
    goal: int = 5
    peer_takes_pandas: bool = False
    answer: Callable = lambda result: result["estimate"]
    tolerance: float = 1e-9
    share_that_may_differ: float = 0


per_site = partial(ratings, 1_000_000, sites=2000)
fleiss_per_site = partial(agrel.fleiss_kappa, by="site")
RACES = [
    *(
        Race(
            f"Fleiss, 10M ratings, {'shuffled' if shuffled else 'ordered'} {'text' if text else 'integers'}",
            partial(ratings, 10_000_000, text=text, shuffled=shuffled),
            agrel.fleiss_kappa,
            "statsmodels",
            statsmodels_fleiss,
            *((3, 5) if text else (5, 10)),
        )
        for text in (False, True)
        for shuffled in (False, True)
    ),
    Race(
        "Fleiss per site, 1M ratings, 2,000 sites",
        per_site,
        fleiss_per_site,
        "statsmodels",
        statsmodels_per_site,
    ),
    Race(
        "The same, with intervals from the peer",
        per_site,
        fleiss_per_site,
        "irrCAC",
        irrcac_per_site,
        150,
        300,
        True,
    ),
    Race(
        "Cohen, 4M ratings",
        partial(ratings, 4_000_000, raters=2),
        agrel.cohen_kappa,
        "scikit-learn",
        sklearn_cohen,
        5,
        10,
    ),
    Race(
        "Alpha, 2M ratings, 5,000 raters",
        partial(ratings, 2_000_000, pool=5000),
        agrel.krippendorff_alpha,
        "krippendorff",
        krippendorff_alpha,
    ),
    Race(
        "Fleiss, 30 subjects × 6 raters",
        partial(ratings, 180, raters=6),
        agrel.fleiss_kappa,
        "irrCAC",
        irrcac_fleiss,
        peer_takes_pandas=True,
    ),
    Race(
        "Bootstrap, 1,000 resamples, 20,000 subjects",
        partial(ratings, 100_000),
        partial(agrel.fleiss_kappa, ci="bootstrap", n_resamples=1000, rng=0),
        "statsmodels",
        statsmodels_bootstrap,
        80,
        200,
        answer=lambda result: result.select("ci_lower", "ci_upper").row(0),
        tolerance=1e-3,  # two independent sets of resamples
    ),
    Race(
        "Six ICCs, 1M ratings",
        lambda: measured(ratings(1_000_000)),
        lambda frame: agrel.icc(frame),
        "pingouin",
        pingouin_icc,
        5,
        25,
        peer_takes_pandas=True,
    ),
    Race(
        "ICC per site, 1M ratings, 2,000 sites",
        lambda: measured(per_site()),
        lambda frame: agrel.icc(frame, by="site"),
        "polars-statistics",
        polars_statistics_icc,
        answer=lambda result: result.filter(form="ICC(2,1)")["estimate"],
    ),
]
if find_spec("crowdkit"):
    RACES.append(
        Race(
            "Dawid-Skene, 1M ratings, 1,000 raters",
            partial(crowd, "Own confusions", 200_000, 5, 1000, [0.2] * 5, seed=1),
            partial(agrel.consensus, method="dawid_skene"),
            "crowd-kit",
            crowd_kit_labels,
            floor=2,
            peer_takes_pandas=True,
            answer=lambda result: result["label"],
            share_that_may_differ=0.01,
        )
    )


def run(case):
    frame = case.make()
    given = frame.to_pandas() if case.peer_takes_pandas else frame
    (eager, lazy, peer), (*ours, expected) = race(
        lambda: case.ours(frame), lambda: case.ours(frame.lazy()).collect(), lambda: case.peer(given)
    )
    for result in ours:
        is_same = np.isclose(case.answer(result), expected, rtol=0, atol=case.tolerance, equal_nan=True)
        assert np.mean(~is_same) <= case.share_that_may_differ, f"{case.name}: the answers differ"
    ratios = (f"{peer / time:.1f}×" for time in (eager, lazy))
    row(case.name, case.peer_name, *map(milliseconds, (peer, eager)), *ratios, f"{case.floor}×, {case.goal}×")
    return peer / max(eager, lazy) >= case.floor


if __name__ == "__main__":
    header("Work", "Peer", "Peer, ms", "Ours, ms", "Eager", "Lazy", "Floor, goal")
    chosen = [case for case in RACES if any(word in case.name for word in sys.argv[1:] or [""])]
    if slow := [case.name for case in chosen if not run(case)]:
        sys.exit(f"under the floor: {slow}")
