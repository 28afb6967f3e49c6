import polars as pl
import pytest
from helpers import streamed
from hypothesis import HealthCheck, settings

import polars_agrel as agrel
from polars_agrel._reduction import gathering

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(params=["eager", "lazy", "shuffled"])
def run(request, monkeypatch):
    """Call a statistic by name, in each way that must give the same answer."""
    if request.param == "shuffled":
        # So that alike subjects merge, as they do in a large study.
        monkeypatch.setattr(gathering, "FEW_UNITS", 0)

    def call(frame, name, **options):
        if request.param == "shuffled":
            frame = frame.sample(fraction=1, shuffle=True, seed=1)
        result = getattr((streamed(frame) if request.param == "lazy" else frame).agrel, name)(**options)
        return result.collect() if isinstance(result, pl.LazyFrame) else result

    return call


@pytest.fixture(scope="session")
def diagnoses():
    return agrel.datasets.load("diagnoses")


@pytest.fixture(scope="session")
def sclerosis():
    return agrel.datasets.load("multiple_sclerosis")


@pytest.fixture(scope="session")
def judges():
    return agrel.datasets.load("judges")
