"""The figure draws the result's own numbers, each on its scale."""

import io

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from reported import BY_SITE, JUDGES, LIMITS, MARKUP, SCLEROSIS, joined

import polars_agrel as agrel


def names(ax):
    return [tick.get_text() for tick in ax.get_yticklabels()]


def test_points_and_lines_are_the_result_in_its_order():
    result = BY_SITE.sort("estimate")
    (ax,) = result.lazy().agrel.plot.estimates().axes
    lines, points = ax.collections
    assert names(ax) == ["Winnipeg", "New Orleans"]
    assert ax.get_xlabel() == "Cohen's kappa"
    assert points.get_offsets().tolist() == np.column_stack((result["estimate"], ax.get_yticks())).tolist()
    assert [tuple(line[:, 0]) for line in lines.get_segments()] == result.select(
        "ci_lower", "ci_upper"
    ).rows()


def test_each_scale_has_a_panel():
    ratio = JUDGES.agrel.bland_altman(raters=["J1", "J2"], scale="ratio")
    difference = SCLEROSIS.agrel.compare(between="site", paired=False)
    result = joined(BY_SITE, LIMITS, JUDGES.agrel.icc(form="ICC(2,1)"), ratio, difference)
    axes = result.agrel.plot.estimates().axes
    assert [len(names(ax)) for ax in axes] == [3, 3, 3, 1]
    assert names(axes[0]) == ["New Orleans: Cohen's kappa", "Winnipeg: Cohen's kappa", "ICC(2,1)"]
    assert axes[0].get_xlim()[1] < 1.1
    with pytest.raises(agrel.AgrelError, match="`ax` holds one panel"):
        result.agrel.plot.estimates(ax=Figure().add_subplot())


def test_items_share_a_panel_only_if_they_have_no_units():
    def items(result):
        return joined(*(result.select(pl.lit(item).alias("item"), pl.all()) for item in ("size", "weight")))

    assert len(items(BY_SITE).agrel.plot.estimates().axes) == 1
    captions = [ax.get_xlabel() for ax in items(LIMITS).agrel.plot.estimates().axes]
    assert captions == ["Units of the rating, size", "Units of the rating, weight"]


def test_nulls_markup_and_long_labels_stay_inside_the_figure():
    sites = [*MARKUP, r"$\undefined$", "long name " * 40, None]
    result = BY_SITE[[0] * len(sites)].with_columns(
        site=pl.Series(sites), estimate=pl.Series([None, *[0.3] * 8]), ci_lower=None, ci_upper=float("inf")
    )
    figure = result.agrel.plot.estimates()
    figure.savefig(io.BytesIO(), dpi=figure.dpi)
    (ax,) = figure.axes
    assert names(ax)[:7] == sites[:7]
    boxes = [text.get_window_extent() for text in ax.get_yticklabels()]
    assert not any(box.count_overlaps(boxes) > 1 for box in boxes)
    assert all(figure.bbox.x0 <= text.get_window_extent().x0 for text in ax.get_yticklabels())
    assert all(text.get_window_extent().x1 <= figure.bbox.x1 for text in ax.texts)


def test_it_draws_on_given_axes():
    ax = Figure().add_subplot()
    assert BY_SITE.agrel.plot.estimates(ax=ax) is ax.figure
    assert len(names(ax)) == 2
