"""Cohen's kappa at each site of a real study of multiple sclerosis, in one lazy query."""

import polars as pl

import polars_agrel as agrel

ratings = agrel.datasets.load("multiple_sclerosis").lazy()
query = ratings.agrel.cohen_kappa(by="site").select(
    "site", pl.col("estimate", "ci_lower", "ci_upper").round(4), "n_subjects"
)
with pl.Config(ascii_tables=True):
    print(query.collect())
