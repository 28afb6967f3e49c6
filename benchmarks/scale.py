"""Large jobs, each in a process of its own that is stopped if it passes its memory cap.

python benchmarks/scale.py [WORD...]   runs the jobs whose names contain a word; needs 3 GB of disk
"""

import os
import resource
import subprocess
import sys
import tempfile
import threading
import time
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from harness import header, row

import polars_agrel as agrel


def study(n, *, sites=100, pool=5, labels=5, text=False, shuffled=False):
    """Five ratings of each subject, made by a streaming query. True kappa is 0.49."""
    index = pl.int_range(n, dtype=pl.Int64)
    # Multiplying by a number that shares no factor with n visits every row once, out of order.
    frame = pl.LazyFrame().select(row=index * 48_271_483 % n if shuffled else index)
    subject, position = pl.col("row") // 5, pl.col("row")
    draw = pl.when(position.hash(1) % 10 < 7).then(subject.hash(2)).otherwise(position.hash(3))
    frame = frame.select(
        subject=subject,
        rater=((subject.hash(4) % pool).cast(pl.Int64) + position % 5) % pool,
        rating=(draw % labels).cast(pl.Int64),
        site=position // (n // sites),
    )
    return as_text(frame) if text else frame


def clustered_study(n, *, subjects_per_cluster, text=False, **options):
    frame = study(n, **options).with_columns(cluster=pl.col("subject") // subjects_per_cluster)
    return as_text(frame) if text else frame


def as_text(frame):
    return frame.select(pl.format(f"{name}_{{}}", name).alias(name) for name in frame.collect_schema())


def distinct_values():
    random = np.random.default_rng(0)
    values = random.normal(size=(50_000, 1)) + random.normal(size=(50_000, 4))
    return pl.LazyFrame(
        {"subject": np.arange(200_000) // 4, "rater": np.arange(200_000) % 4, "rating": values.ravel()}
    )


def one_giant():
    giant = pl.LazyFrame(
        {"subject": -1, "rater": np.arange(70_000), "rating": np.arange(70_000) % 5, "site": 0}
    )
    return pl.concat([study(5000), giant], how="vertical_relaxed")


per_site = partial(agrel.fleiss_kappa, by="site")
in_clusters = partial(per_site, cluster="cluster")
dawid_skene = partial(agrel.consensus, method="dawid_skene")
JOBS = {
    "Fleiss per site, 10M ratings, 100 sites": (partial(study, 10**7), per_site, 3),
    "Fleiss per site, 100M ratings, 100 sites": (partial(study, 10**8), per_site, 3),
    "The same, shuffled text ids": (partial(study, 10**8, text=True, shuffled=True), per_site, 3),
    "The same, 2,000 sites, a crowd of 5,000": (partial(study, 10**8, sites=2000, pool=5000), per_site, 3),
    "Fleiss per site, 100M ratings in clusters of 1,000 subjects": (
        partial(clustered_study, 10**8, subjects_per_cluster=1000),
        in_clusters,
        5,
    ),
    "The same, in clusters of 2 subjects": (
        partial(clustered_study, 10**8, subjects_per_cluster=2),
        in_clusters,
        5,
    ),
    "The same, in clusters of 10 subjects with shuffled text ids": (
        partial(clustered_study, 10**8, subjects_per_cluster=10, text=True, shuffled=True),
        in_clusters,
        5,
    ),
    "Fleiss, 100M ratings in one group, shuffled text ids": (
        partial(study, 10**8, text=True, shuffled=True),
        agrel.fleiss_kappa,
        3,
    ),
    "Fleiss, 100M ratings in one group, in clusters of 2 subjects": (
        partial(clustered_study, 10**8, subjects_per_cluster=2),
        partial(agrel.fleiss_kappa, cluster="cluster"),
        5,
    ),
    "Fleiss, 100M ratings in one group, in clusters of 20 subjects": (
        partial(clustered_study, 10**8, subjects_per_cluster=20),
        partial(agrel.fleiss_kappa, cluster="cluster"),
        5,
    ),
    "Interval alpha, 200,000 distinct values": (
        distinct_values,
        partial(agrel.krippendorff_alpha, level="interval"),
        1.5,
    ),
    "Ordinal alpha, 200,000 distinct values": (
        distinct_values,
        partial(agrel.krippendorff_alpha, level="ordinal"),
        1.5,
    ),
    "All six coefficients, 20,000 labels, 1M ratings": (
        partial(study, 10**6, labels=20_000),
        agrel.summary,
        1.5,
    ),
    "The same, a crowd of 500": (partial(study, 10**6, labels=20_000, pool=500), agrel.summary, 1.5),
    "All six coefficients, a subject with 70,000 ratings": (one_giant, agrel.summary, 1.5),
    "Dawid-Skene, 10M ratings, a crowd of 1,000": (partial(study, 10**7, pool=1000), dawid_skene, 2),
    "Dawid-Skene, the same with shuffled text ids": (
        partial(study, 10**7, pool=1000, text=True, shuffled=True),
        dawid_skene,
        2,
    ),
}


def peak_gigabytes():
    return (
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    )


def run_capped(name, path):
    _, call, cap = JOBS[name]

    def watch():
        while peak_gigabytes() <= cap:
            time.sleep(0.02)
        row(name, "stopped", f"over {cap}", cap)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    start = time.perf_counter()
    result = call(pl.scan_parquet(path)).collect(engine="streaming")
    seconds = time.perf_counter() - start
    assert result["probability" if call is dawid_skene else "ci_lower"].null_count() == 0
    assert peak_gigabytes() <= cap
    row(name, f"{seconds:.1f}", f"{peak_gigabytes():.2f}", cap)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--write", name, path]:
            JOBS[name][0]().sink_parquet(path)
        case ["--run", name, path]:
            run_capped(name, path)
        case words:
            header("Job, from Parquet", "Seconds", "Peak GB", "Cap")
            failed = []
            for name in (name for name in JOBS if any(word in name for word in words or [""])):
                with tempfile.TemporaryDirectory() as folder:
                    for step in ("--write", "--run"):
                        command = [sys.executable, __file__, step, name, Path(folder) / "ratings.parquet"]
                        failed += [name] * bool(subprocess.run(command, check=False).returncode)
            if failed:
                sys.exit(f"failed: {failed}")
