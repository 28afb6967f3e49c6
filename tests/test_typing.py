"""Type checkers see that a DataFrame gives a DataFrame and a LazyFrame a LazyFrame."""

import pytest
from manual import ROOT

api = pytest.importorskip("mypy.api")

PROGRAM = """
from typing import assert_type
import polars as pl
import xarray as xr
import polars_agrel as agrel

assert_type(agrel.fleiss_kappa(pl.DataFrame(), by="site", weights="linear"), pl.DataFrame)
assert_type(agrel.icc(pl.DataFrame(), rating=pl.selectors.numeric(), rater=pl.col("who")), pl.DataFrame)
agrel.krippendorff_alpha(pl.DataFrame(), rating=["a", "b"], level={"a": "ordinal"}, missing={"b": [9]})
assert_type(agrel.icc(pl.LazyFrame()), pl.LazyFrame)
assert_type(agrel.from_wide(pl.LazyFrame()), pl.LazyFrame)
assert_type(agrel.kappa_matrix(pl.LazyFrame()), xr.DataArray)
agrel.fleiss_kappa(pl.DataFrame(), ci="continuity")  # type: ignore[arg-type]
"""


def test_return_types(monkeypatch, tmp_path):
    monkeypatch.chdir(ROOT)
    (tmp_path / "program.py").write_text(PROGRAM)
    report, _, status = api.run([str(tmp_path / "program.py")])
    assert status == 0, report
