"""The figure of `rater_confusion`."""

import io

import polars as pl
import pytest
from helpers import assert_close
from matplotlib.figure import Figure

import polars_agrel as agrel

CROWD = agrel.datasets.simulate(n_subjects=400, rater_pool=120, rng=0).with_columns(
    rater=pl.format("$r^{}", "rater")
)


def test_chosen_raters_are_drawn_from_the_fit_to_everyone():
    with pytest.raises(agrel.TooLargeError, match="raters="):
        CROWD.agrel.plot.rater_confusion()
    names, table = ["$r^7", "$r^10"], CROWD.agrel.rater_confusion()
    figure = CROWD.lazy().agrel.plot.rater_confusion(raters=names)
    figure.savefig(io.BytesIO(), format="svg")
    for panel, name in zip(figure.axes[:2], names, strict=True):
        assert panel.get_title() == name
        assert_close(panel.images[0].get_array(), table.sel(rater=name))
    ax = Figure().add_subplot()
    assert CROWD.agrel.plot.rater_confusion(raters="$r^7", ax=ax) is ax.figure
    assert (ax.get_ylabel(), ax.get_xlabel()) == ("True", "Given")


def test_each_group_has_panels_for_its_own_raters():
    frame = agrel.datasets.simulate(n_subjects=20, n_sites=2, n_raters=2, rng=0)
    figure = frame.with_columns(pl.col("rater") + pl.col("site")).agrel.plot.rater_confusion(by="site")
    titles = [f"site {site}\nrater {rater}" for site, rater in ((0, 0), (0, 1), (1, 1), (1, 2))]
    assert [panel.get_title() for panel in figure.axes[:-1]] == titles
    with pytest.raises(agrel.AgrelError, match="nothing to draw"):
        frame.clear().agrel.plot.rater_confusion()
