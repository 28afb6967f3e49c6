"""The Bland-Altman plot, for two raters and for many."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, get_args

import numpy as np

from polars_agrel._arrays.segments import Array, Segments
from polars_agrel._base.errors import AgrelError, require_choice
from polars_agrel._base.results import ESTIMATE, NO_PAIRS
from polars_agrel._base.vocabulary import AnyFrame, DeviationsMethod, Labels, Names, documented
from polars_agrel._inference.intervals import require_level
from polars_agrel._ratings.model import Ratings
from polars_agrel._ratings.names import require_two
from polars_agrel._ratings.reduction import Detail
from polars_agrel._ratings.source import Source
from polars_agrel.continuous.two_raters import bland_altman_table, paired_values
from polars_agrel.continuous.with_the_mean import deviation_table, measurements, upper_limit
from polars_agrel.plot.canvas import (
    COLOURS,
    INK,
    PLAIN,
    label,
    panels,
    reading_order,
    say_empty,
    title_panels,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Seven colours and ten markers share no factor, so combinations repeat only after seventy.
_MARKERS = "os^Dv<>PX*"
_MOST_IN_LEGEND = 30
_MOST_VECTOR_POINTS = 5000
_PANEL = (6.2, 4.2)


@documented(
    method="Draw every rating against its subject's mean, with these limits of `deviations`. By default "
    "Christensen's, unless no group has more than two raters.",
    raters="Two raters, for the classic plot of the first minus the second. By default each group's own "
    "two, in sorted order, if none has more.",
)
def bland_altman(
    frame: AnyFrame,
    *,
    method: DeviationsMethod | None = None,
    raters: Labels | None = None,
    subject: Names = "subject",
    rater: str | None = "rater",
    rating: str = "rating",
    by: Names | None = None,
    missing: Labels | None = None,
    confidence_level: float = 0.95,
    ax: Axes | None = None,
) -> Figure:
    """Differences against means, with the limits of agreement and their confidence bands.

    The numbers behind it are those of `deviations` and `limits_of_agreement` or, for two `raters`, of
    `bland_altman`. Up to 30 raters each have a marker and a legend entry.

    Examples
    --------
    >>> from polars_agrel import datasets
    >>> datasets.load("judges").agrel.plot.bland_altman().axes[0].get_xlabel()
    'Mean rating of the subject'
    """
    limits = "christensen" if method is None else method
    require_choice("method", limits, get_args(DeviationsMethod))
    source: Source[Any] = measurements(frame, subject, rater, rating, by, missing, limits)
    level, pair = require_level(confidence_level), require_two("raters", raters)
    if pair is not None:
        source.require_raters("raters=")
        if limits != "christensen":
            raise AgrelError("`method` is for the plot against the mean; leave out `method` or `raters`")

    def draw(ratings: Ratings) -> Figure:
        figure, axes = panels(ratings.n_groups, _PANEL, ax)
        title_panels(axes, source.columns.by, ratings.group_keys())
        if pair is not None or (method is None and rater is not None and ratings.n_raters.max() == 2):
            pairs = [pair or _roster(ratings, group) for group in range(ratings.n_groups)]
            _classic(axes, ratings.two_raters(pair), pairs, level)
        else:
            _against_the_mean(axes, ratings, limits, level, rating, own_figure=ax is None)
        for panel in axes:
            panel.axhline(0, color=INK, linewidth=0.8, zorder=1)
            panel.spines[["top", "right"]].set_visible(False)
        return figure

    return source.evaluate(draw, Detail.SUBJECTS)


def _roster(ratings: Ratings, group: int) -> list[Any]:
    assert ratings.rater_names is not None
    return ratings.rater_names[ratings.roster[1][ratings.roster[0] == group]].to_list()


def _classic(axes: list[Axes], ratings: Ratings, pairs: list[Any], level: float) -> None:
    groups, first, second = paired_values(ratings)
    table = bland_altman_table(ratings, level)
    lines = np.column_stack([table[name] for name in ESTIMATE]).reshape(-1, 3, 3)
    for group, ax in enumerate(axes):
        rows, _ = groups.cut(slice(group, group + 1))
        x, y = first[rows], second[rows]
        _scatter(ax, (x + y) / 2, x - y, 0, len(x))
        for name, (value, low, high) in zip(("Bias", "−1.96 SD", "+1.96 SD"), lines[group], strict=True):
            _limit(ax, name, value, low, high, style="-" if name == "Bias" else "--")
        if not len(x):
            say_empty(ax, NO_PAIRS)
            continue
        names = [label(name, 30, 1) for name in pairs[group]]
        ax.set_xlabel(f"Mean of {names[0]} and {names[1]}", **PLAIN)
        ax.set_ylabel(f"{names[0]} − {names[1]}", **PLAIN)


def _against_the_mean(
    axes: list[Axes], ratings: Ratings, method: str, level: float, rating: str, *, own_figure: bool
) -> None:
    table = deviation_table(ratings, method)
    limit = None if method == "loess" else upper_limit(ratings, method, level)
    groups, drawn = Segments(ratings.units.row_group, ratings.n_groups), ~np.isnan(table["difference"])
    everyone = np.unique(ratings.roster[1])
    # One legend serves all panels unless they have too many raters between them.
    shared = len(everyone) <= _MOST_IN_LEGEND
    for group, ax in enumerate(axes):
        rows = np.flatnonzero(drawn & (groups.ids == group))
        x, y, rater = table["mean"][rows], table["difference"][rows], ratings.units.rater[rows]
        roster = everyone if shared else np.unique(rater)
        if ratings.rater_names is None or len(roster) > _MOST_IN_LEGEND:
            _scatter(ax, x, y, 0, len(x))
        else:
            roster = roster[reading_order(ratings.rater_names[roster])]
            # In slices, so that no rater's points hide all the others'.
            slices = 1 + min(len(x) // _MOST_VECTOR_POINTS, 9)
            for part in range(slices):
                for style, code in enumerate(roster):
                    own = np.flatnonzero(rater == code)[part::slices]
                    _scatter(ax, x[own], y[own], style, len(x))
            if not shared or group == 0:
                _legend(ax, ratings.rater_names[roster].to_list(), for_figure=shared and own_figure)
        if limit is None:
            order = x.argsort()
            for name in ("lower_limit", "upper_limit"):
                ax.plot(x[order], table[name][rows][order], "--", color=INK, linewidth=1.3)
        else:
            upper = np.array([limit[name][group] for name in ESTIMATE])
            _limit(ax, "Lower limit", *-upper)
            _limit(ax, "Upper limit", *upper)
        ax.set_xlabel(f"Mean {label(rating, 40, 1)} of the subject", **PLAIN)
        ax.set_ylabel("Difference from the mean")
        if not len(x):
            say_empty(ax, NO_PAIRS)


def _style(number: int) -> dict[str, Any]:
    return {"marker": _MARKERS[number % len(_MARKERS)], "color": COLOURS[number % len(COLOURS)]}


def _scatter(ax: Axes, x: Array, y: Array, style: int, crowd: int) -> None:
    ax.scatter(
        x,
        y,
        s=np.clip(450 / np.sqrt(crowd + 1), 1.5, 30),
        alpha=float(np.clip(40 / np.sqrt(crowd + 1), 0.2, 0.85)),
        linewidths=0,
        rasterized=crowd > _MOST_VECTOR_POINTS,
        **_style(style),
    )


def _legend(ax: Axes, names: list[Any], *, for_figure: bool) -> None:
    from matplotlib.lines import Line2D

    handles = [Line2D([], [], linestyle="", markersize=5, **_style(number)) for number in range(len(names))]
    options: dict[str, Any] = {
        "title": "Rater",
        "frameon": False,
        "fontsize": 8,
        "ncols": 1 + (len(names) > 18),
    }
    # Set afterwards, because matplotlib drops a label that starts with an underscore.
    placeholders = ["rater"] * len(names)
    if for_figure:
        legend = ax.figure.legend(handles, placeholders, loc="outside right center", **options)
        ax.figure.figure.set_figwidth(ax.figure.figure.get_figwidth() + options["ncols"])
    else:
        legend = ax.legend(handles, placeholders, loc="center left", bbox_to_anchor=(1.2, 0.5), **options)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=label(name, 24, 1), **PLAIN)


def _limit(ax: Axes, name: str, value: float, one_end: float, other_end: float, style: str = "--") -> None:
    if np.isnan(value):
        return
    ax.axhline(value, color=INK, linestyle=style, linewidth=1.2)
    if not np.isnan(one_end):
        ax.axhspan(one_end, other_end, color=INK, alpha=0.1, linewidth=0, zorder=0)
    shown = f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    where = ax.get_yaxis_transform()
    ax.text(
        1.01, value, f"{name}\n{shown}".replace("-", "−"), transform=where, va="center", fontsize=8, color=INK
    )
