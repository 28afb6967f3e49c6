"""Resampling subjects, as multinomial draws of the rows' frequencies."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from polars_agrel._arrays.keys import run_heads
from polars_agrel._arrays.segments import Array, blocks
from polars_agrel._base import size_limits
from polars_agrel._base.progress import progress
from polars_agrel._base.threads import Threads
from polars_agrel._inference.statistic import Bounds, Statistic

Keys: TypeAlias = Callable[[], Sequence[tuple[Any, ...]]]
"""Lists each group's key. Only the bootstrap needs them, so they are made on demand."""

# A block of groups is resampled together, which bounds the draws and the values held.
_ROWS_PER_BLOCK = 20_000
# Independent streams for each group. Fixed, so that the draws do not depend on the number of threads.
_LANES = 4


@dataclass(frozen=True)
class Bootstrap:
    n_resamples: int
    seed: int
    threads: Threads = field(default_factory=Threads)

    def percentiles(self, statistic: Statistic, keys: Keys, confidence: float) -> Bounds:
        lower, upper, se, undefined = np.full((4, statistic.groups.n), np.nan)
        costs = statistic.groups.lengths + self.n_resamples * _ROWS_PER_BLOCK / size_limits.BLOCK
        all_keys = keys()
        with progress("bootstrap", total=len(statistic.frequency) * self.n_resamples) as bar:
            for block in blocks(costs, _ROWS_PER_BLOCK):
                part = statistic if block == slice(0, len(costs)) else statistic.subset(block)
                values = self._resampled(part, all_keys[block], bar.update)
                lower[block], upper[block], se[block], undefined[block] = _summarise(values, confidence)
        reasons = [
            (
                undefined == count,
                f"undefined in {int(count):,} of {self.n_resamples:,} resamples, which are left out",
            )
            for count in np.unique(undefined[undefined > 0])
        ]
        return Bounds(lower, upper, se, reasons)

    def _resampled(
        self, statistic: Statistic, keys: Sequence[tuple[Any, ...]], advance: Callable[[int], Any]
    ) -> Array:
        groups, frequency = statistic.groups, statistic.frequency
        # Each sample draws from its own stream, over its rows in an order that only they decide.
        sample = 2 * groups.ids + (0 if statistic.strata is None else statistic.strata)
        order = np.lexsort((frequency, statistic.fingerprints(), sample))
        samples = np.split(order, np.flatnonzero(run_heads(sample[order])))[1:]
        members = [((*keys[groups.ids[rows[0]]], int(sample[rows[0]] % 2)), rows) for rows in samples]
        height = max(1, statistic.height)

        def lane(number: int) -> Array:
            generators = [self._generator(key, number) for key, _ in members]
            values = np.empty((groups.n, len(range(number, self.n_resamples, _LANES))))
            for batch in blocks(np.full(values.shape[1], height)):
                draws = np.empty((len(frequency), batch.stop - batch.start))
                for generator, (_, rows) in zip(generators, members, strict=True):
                    draws[rows] = _resample(generator, frequency[rows], draws.shape[1]).T
                values[:, batch] = statistic.reweighted(draws)
                advance(draws.size)
            return values

        return np.hstack(self.threads.map(lane, range(_LANES)))

    def _generator(self, key: tuple[Any, ...], lane: int) -> np.random.Generator:
        digest = hashlib.blake2b(repr(key).encode(), digest_size=16).digest()
        return np.random.default_rng([self.seed, lane, int.from_bytes(digest)])


def _resample(generator: np.random.Generator, frequency: Array, times: int) -> Array:
    n = round(frequency.sum())
    if n > 6 * len(frequency):
        return generator.multinomial(n, frequency / n, size=times)
    # With few subjects in each row, picking subjects is faster than a binomial draw for each row.
    row_of_subject = np.arange(len(frequency)).repeat(frequency.astype(np.int64))
    picked = row_of_subject[generator.integers(n, size=(times, n))]
    picked += np.arange(times)[:, None] * len(frequency)
    return np.bincount(picked.ravel(), minlength=times * len(frequency)).reshape(times, -1)


def _summarise(values: Array, confidence: float) -> tuple[Array, Array, Array, Array]:
    """Like NumPy's `nanquantile` and `nanstd`, which loop over rows and warn about empty ones."""
    ordered = np.sort(values, axis=1)
    defined = np.count_nonzero(~np.isnan(ordered), axis=1)
    rows, last = np.arange(len(ordered)), np.maximum(defined - 1, 0)
    quantiles = []
    for share in ((1 - confidence) / 2, (1 + confidence) / 2):
        below = (last * share).astype(np.int64)
        low, high = ordered[rows, below], ordered[rows, np.minimum(below + 1, last)]
        quantiles.append(np.where(defined > 1, low + (last * share - below) * (high - low), np.nan))
    shifted = ordered - ordered[:, :1]
    centred = shifted - (np.nansum(shifted, axis=1) / defined)[:, None]
    se = np.sqrt(np.nansum(centred**2, axis=1) / last)
    se[se < 1e-14] = 0.0
    return quantiles[0], quantiles[1], se, values.shape[1] - defined
