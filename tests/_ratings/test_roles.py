"""Clusters and replicates, as the statistics receive them."""

from collections import Counter

import numpy as np
import polars as pl
import pytest

import polars_agrel as agrel
from polars_agrel._ratings.source import Source
from polars_agrel._reduction.detail import Detail


def lesions(n_patients):
    frame = pl.DataFrame({"patient": np.arange(n_patients) - 3})
    for name, n in (("subject", 3), ("round", 2), ("rater", 2)):
        frame = frame.join(pl.DataFrame({name: range(n)}), how="cross")
    return frame.with_columns(rating=np.random.default_rng(0).integers(0, 2, frame.height))


def read(frame, detail=Detail.RATERS, **roles):
    return Source(frame, "subject", "rater", "rating", None, None, None, **roles).evaluate(
        lambda r: r, detail
    )


@pytest.mark.parametrize("n_patients", [7, 22_000])
@pytest.mark.parametrize(("dtype", "shuffle"), [(pl.Int64, False), (pl.String, True), (pl.String, False)])
def test_each_cluster_keeps_its_own_ratings(n_patients, dtype, shuffle):
    frame = lesions(n_patients).cast({"patient": dtype}).sample(fraction=1, shuffle=shuffle, seed=1)
    units = read(frame, cluster="patient", replicate="round").units
    weight = units.value * (1 + units.rater + 10 * units.occasion) * units.row_frequency
    found = np.bincount(units.cluster.repeat(units.size), weight)
    expected = frame.group_by("patient").agg(pl.col("rating").dot(1 + pl.col("rater") + 10 * pl.col("round")))
    assert Counter(found.tolist()) == Counter(expected["rating"])
    assert (units.occasion.reshape(-1, 4) == [0, 0, 1, 1]).all()
    merged, new_unit = units.merged_across_clusters(by_rater=True)
    assert len(merged.size) <= 16
    assert (merged.take(new_unit).value == units.value).all()


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("patient", " ", "no cluster: column 'patient'"),
        ("round", None, "no replicate: column 'round'"),
        ("round", "1", "more than once in one round of 'round'"),
    ],
)
def test_faults_in_the_design(column, value, message):
    frame = lesions(4).cast({column: pl.String})
    frame[0, column] = value
    with pytest.raises(agrel.AgrelError, match=message):
        read(frame, cluster="patient", replicate="round")


def test_cluster_ids_are_tidied_and_twins_refused():
    def with_ids(*ids):
        frame = pl.DataFrame({"patient": ids, "subject": [1, 2], "rating": 1})
        return frame.join(pl.DataFrame({"rater": ["a", "b"]}), how="cross")

    assert set(read(with_ids("p1", "p1 "), cluster="patient").units.cluster) == {0}
    with pytest.raises(agrel.AgrelError, match=r"'P1', 'p1'.*different clusters"):
        read(with_ids("p1", "P1"), cluster="patient")


def test_a_repeat_offers_replicate_first():
    with pytest.raises(agrel.AgrelError, match=r"\. If these are repeated readings[^;]*`replicate=`"):
        read(lesions(2), cluster="patient")
