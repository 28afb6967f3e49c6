"""Per-site reliability on Apache Spark: each site's Arrow batches go through one call."""

import polars as pl
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

import polars_agrel as agrel


def per_site(ratings, statistic=agrel.fleiss_kappa, *, by="site", **options):
    """`statistic(ratings, by=by, **options)` for a Spark DataFrame. Each site must fit on one worker."""

    def one_site(table):
        result = statistic(pl.from_arrow(table), by=by, **options)
        # Spark has no Enum type, and its strings have 32-bit offsets.
        return result.cast({pl.selectors.enum(): pl.String}).to_arrow().cast(arrow_schema)

    # The result's schema is known without data, and a wrong argument fails here, on the driver.
    empty = pl.from_arrow(to_arrow_schema(ratings.schema).empty_table())
    example = statistic(empty, by=by, **options).cast({pl.selectors.enum(): pl.String})
    spark_schema = from_arrow_schema(example.to_arrow().schema)
    arrow_schema = to_arrow_schema(spark_schema)

    # Spark would split "north" from "north ", or from "North", before the library could see both.
    sites = ratings.select(by).distinct().toArrow()
    _require_clean_sites(pl.from_arrow(sites), by)
    return ratings.groupBy(by).applyInArrow(one_site, spark_schema)


def _require_clean_sites(sites, by):
    probe = sites.rename({by: "site"}).with_columns(subject=0, rating=0)
    merged = agrel.agreement(probe, by="site", rater=None).filter(pl.col("n_ratings") > 1)
    if merged.height:
        raise agrel.AgrelError(
            f"sites {merged['site'].to_list()} are spelled with and without spaces; trim `{by}`"
        )
