"""Figures. Each returns a matplotlib Figure, and matplotlib loads only when one is drawn."""

from polars_agrel.plot.differences import bland_altman
from polars_agrel.plot.forest_plot import forest
from polars_agrel.plot.heatmaps import contingency_table, kappa_matrix, pairwise_kappa

__all__ = ["bland_altman", "contingency_table", "forest", "kappa_matrix", "pairwise_kappa"]
