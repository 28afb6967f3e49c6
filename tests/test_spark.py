"""The manual's Spark recipe, on a real local Spark. Needs the `spark` extra and Java."""

import os
import runpy
import sys

import polars as pl
import pytest
from helpers import assert_same
from manual import ROOT, run_examples

import polars_agrel as agrel

if not os.environ.get("CI"):
    pytest.importorskip("pyspark")
pytestmark = pytest.mark.filterwarnings("ignore")

RATINGS = agrel.datasets.simulate(n_subjects=[40, 300, 1, 25], missing_rate=0.1, rng=0).with_columns(
    pl.col("site").replace_strict({0: "north", 1: "south", 2: "tiny", 3: None})
)


@pytest.fixture(scope="module")
def per_site():
    return runpy.run_path(ROOT / "docs/examples/spark_per_site.py")["per_site"]


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    from pyspark.sql import SparkSession

    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.execution.arrow.maxRecordsPerBatch": "100",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("spark")),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        session = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
        yield session
        session.stop()


@pytest.mark.parametrize(
    ("statistic", "options"),
    [
        (agrel.fleiss_kappa, {}),
        (agrel.summary, {"ci": "bootstrap", "rng": 1, "n_resamples": 100}),
        (agrel.icc, {}),
    ],
)
def test_spark_equals_one_machine(spark, per_site, statistic, options):
    result = per_site(spark.createDataFrame(RATINGS.to_arrow()).repartition(3), statistic, **options)
    want = statistic(RATINGS, by="site", **options).cast({pl.selectors.enum(): pl.String})
    assert_same(pl.from_arrow(result.toArrow()).sort("site", maintain_order=True), want)


@pytest.mark.parametrize("spelling", ["north ", "North"])
def test_sites_are_not_split_by_their_spelling(spark, per_site, spelling):
    ratings = RATINGS.with_columns(pl.col("site").replace("tiny", spelling))
    with pytest.raises(agrel.AgrelError, match="north"):
        per_site(spark.createDataFrame(ratings.to_arrow()))


def test_the_manuals_page(spark, tmp_path):
    RATINGS.write_parquet(path := tmp_path / "ratings.parquet")
    outputs = list(run_examples(ROOT / "docs/spark.md", spark=spark, path=str(path)))
    assert [printed for printed, _ in outputs] == ["", "4\n"]
