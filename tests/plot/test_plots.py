"""Figures draw the numbers of the public tables, and users' text stays text."""

import io

import numpy as np
import polars as pl
import pytest
from helpers import assert_close, long
from matplotlib.figure import Figure
from matplotlib.text import Text

import polars_agrel as agrel

ODD = ["$\\broken{$", "_é"]
PLOTS = ["bland_altman", "contingency_table", "kappa_matrix", "pairwise_kappa", "forest"]


def points(ax):
    return sorted(map(tuple, np.vstack([layer.get_offsets() for layer in ax.collections])))


def levels(ax):
    return sorted(line.get_ydata()[0] for line in ax.lines)


def bands(ax):
    return [sorted([band.get_y(), band.get_y() + band.get_height()]) for band in ax.patches]


def test_bland_altman_against_the_mean(judges):
    figure = judges.lazy().agrel.plot.bland_altman()
    (ax,), limits = figure.axes, judges.agrel.limits_of_agreement()
    assert_close(points(ax), sorted(judges.agrel.deviations().select("mean", "difference").rows()))
    assert_close(levels(ax), sorted([0, *limits["estimate"]]))
    assert_close(bands(ax), limits[:, 2:4])
    assert [text.get_text() for text in figure.legends[0].get_texts()] == ["J1", "J2", "J3", "J4"]


def test_classic_and_loess_plots(judges):
    (ax,) = judges.agrel.plot.bland_altman(raters=["J4", "J2"]).axes
    assert_close(levels(ax), sorted([0, *judges.agrel.bland_altman(raters=["J4", "J2"])["estimate"]]))
    assert (ax.get_ylabel(), len(points(ax))) == ("J4 − J2", 6)
    curve = judges.agrel.plot.bland_altman(method="loess").axes[0].lines[1].get_xydata()
    assert_close(curve, judges.agrel.deviations(method="loess").sort("mean").select("mean", "upper_limit"))


def test_two_raters_get_the_classic_plot(judges):
    pairs = {"x": ["J1", "J4"], "y": ["J2", "J3"]}
    sites = [
        judges.filter(pl.col("rater").is_in(pair)).with_columns(site=pl.lit(site))
        for site, pair in pairs.items()
    ]
    frame = pl.concat(sites).reverse()
    axes = frame.agrel.plot.bland_altman(by="site", confidence_level=0.8).axes
    assert [ax.get_ylabel() for ax in axes] == ["J1 − J4", "J2 − J3"]
    for ax, site in zip(axes, sites, strict=True):
        want = site.agrel.bland_altman(confidence_level=0.8)
        x, y = site.sort("subject", "rater")["rating"].to_numpy().reshape(-1, 2).T
        assert_close(points(ax), sorted(zip((x + y) / 2, x - y, strict=True)))
        assert_close(levels(ax), sorted([0, *want["estimate"]]))
        assert_close(bands(ax), want.select("ci_lower", "ci_upper"))


@pytest.mark.parametrize("options", [{"method": "christensen"}, {"rater": None}])
def test_two_raters_can_be_drawn_against_the_mean(judges, options):
    two = judges.filter(pl.col("rater") < "J3")
    (ax,) = two.agrel.plot.bland_altman(**options).axes
    assert_close(levels(ax), sorted([0, *two.agrel.limits_of_agreement(**options)["estimate"]]))


def test_heatmaps_show_their_tables(diagnoses, sclerosis):
    layers = [image.get_array().filled(0) for image in diagnoses.agrel.plot.kappa_matrix().axes[0].images]
    assert_close(sum(layers), diagnoses.agrel.kappa_matrix())
    panels = sclerosis.agrel.plot.contingency_table(by="site").axes
    assert [ax.get_title() for ax in panels] == ["New Orleans", "Winnipeg"]
    assert_close([ax.images[0].get_array() for ax in panels], sclerosis.agrel.contingency_table(by="site"))
    drawn = diagnoses.agrel.plot.pairwise_kappa().axes[0].images[0].get_array()
    assert_close(drawn[np.triu_indices(6, 1)], diagnoses.agrel.pairwise_kappa()["estimate"])


def test_forest_shows_the_sites_and_their_pool(sclerosis):
    (ax,) = sclerosis.agrel.plot.forest(by="site").axes
    assert_close(
        [segment[:, 0] for segment in ax.collections[0].get_segments()],
        sclerosis.agrel.fleiss_kappa(by="site")[:, 2:4],
    )
    pooled = sclerosis.agrel.heterogeneity(across="site").select("ci_lower", "estimate", "ci_upper").row(0)
    assert_close(ax.patches[-1].get_xy()[:3, 0], pooled)


@pytest.mark.parametrize("name", PLOTS)
def test_odd_labels_and_empty_groups_render(name):
    sites = [long([[0, 0], [0, 1], [1, 1], [1, 1]], site=ODD[0]), long([[0, 0], [0, 0]], site=ODD[1])]
    frame = pl.concat([*sites, long([[1]], site="single")]).with_columns(
        pl.col("rater").replace(["A", "B"], ODD)
    )
    if name != "bland_altman":
        frame = frame.with_columns(pl.col("rating").replace_strict([0, 1], ODD))
    figure = getattr(frame.rename({"site": "^s$"}).agrel.plot, name)(by="^s$")
    figure.savefig(io.BytesIO(), dpi=40)
    assert set(ODD) <= {text.get_text() for text in figure.findobj(Text)}


@pytest.mark.parametrize("name", PLOTS)
def test_drawing_on_given_axes(name):
    frame, figure = long([[0, 0], [0, 1], [1, 1]], site="a"), Figure()
    assert getattr(agrel.plot, name)(frame, by="site", ax=figure.add_subplot()) is figure
    with pytest.raises(agrel.AgrelError, match="nothing to draw"):
        getattr(agrel.plot, name)(frame.clear(), by="site")


def test_one_axes_cannot_hold_two_panels(sclerosis):
    with pytest.raises(agrel.AgrelError, match="2 groups"):
        sclerosis.agrel.plot.kappa_matrix(by="site", ax=Figure().add_subplot())
