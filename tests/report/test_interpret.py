"""Verbal labels."""

import numpy as np
import polars as pl
import pytest

import polars_agrel  # noqa: F401


@pytest.mark.parametrize(
    ("scale", "labels"),
    [
        (
            "landis_koch",
            {
                -0.01: "poor",
                -0.004: "slight",
                0.2: "slight",
                0.205: "fair",
                0.405: "moderate",
                0.8: "substantial",
                0.81: "almost perfect",
            },
        ),
        ("fleiss", {0.39: "poor", 0.4: "fair to good", 0.75: "fair to good", 0.76: "excellent"}),
        ("altman", {0.2: "poor", 0.21: "fair", 0.6: "moderate", 0.61: "good", 0.81: "very good"}),
        (
            "mchugh",
            {
                0.2: "none",
                0.39: "minimal",
                0.4: "weak",
                0.6: "moderate",
                0.9: "strong",
                0.91: "almost perfect",
            },
        ),
        ("cicchetti", {0.39: "poor", 0.4: "fair", 0.74: "good", 0.75: "excellent"}),
        ("koo_li", {0.49: "poor", 0.5: "moderate", 0.75: "good", 0.9: "good", 0.91: "excellent"}),
        ("krippendorff", {0.6669: "unreliable", 0.667: "tentative", 0.7999: "tentative", 0.8: "reliable"}),
    ],
)
def test_verbal_labels_at_their_edges(scale, labels):
    found = pl.DataFrame({"x": [*labels, None, np.nan]}).select(pl.col("x").agrel.interpret(scale))["x"]
    assert found.to_list() == [*labels.values(), None, None]
    assert isinstance(found.dtype, pl.Enum)
