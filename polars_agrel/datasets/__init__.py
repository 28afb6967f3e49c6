"""Published ratings to try things on, and simulated ones whose true agreement is known."""

from polars_agrel.datasets._published import load
from polars_agrel.datasets._simulated import simulate

__all__ = ["load", "simulate"]
