"""Dawid and Skene's model: each subject has a true category, and each rater has error rates.

EM works on expected counts, with a column for each true category. There is a row for each *answer*, which
is a rater with a category that they gave, and then a row for each group, which counts its subjects.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from polars_agrel._arrays.segments import Array, Segments
from polars_agrel._base.caching import cached_property

if TYPE_CHECKING:
    from scipy.sparse import csc_array, csr_array

LEAST_COUNT = 1e-10
LEAST_SMOOTHING, MOST_SMOOTHING = 12, 500
"""The range of the smoothing that is estimated from the ratings."""
MOST_PSEUDO_SUBJECTS = 8
"""In each category. Without them, a chance excess of one category in a small study feeds on itself."""
MOST_TRUST = 2
"""Right pseudo-ratings in a group's accuracy. Without them, a small study's raters may all seem to guess."""
_PILOT_STEPS = 2


@dataclass(frozen=True)
class Chunk:
    """Some subjects, each of which stands for all with the same ratings."""

    group: Array
    frequency: Array
    links: csr_array
    """Subjects by rows of the counts: 1 for each of the subject's ratings, and 1 for its group."""

    @cached_property
    def adder(self) -> csc_array:
        return self.links.T


@dataclass(frozen=True)
class Model:
    """Of groups that used the same number of categories."""

    n_categories: int
    smoothing: Array
    """For each group."""
    raters: Segments
    """The group of each rater."""
    answers: Segments
    """The rater of each answer."""
    given: Array
    """The category of each answer, as its place among those that the group used."""
    chunks: list[Chunk]
    tick: Callable[[], None]
    """Called after each small piece of work."""

    # The two steps of EM

    def step(self, counts: Array) -> Array:
        return self.count(self.posteriors(counts))

    def posteriors(self, counts: Array) -> Iterator[Array]:
        """True categories by subjects, a chunk at a time: the prior times the rates of the ratings."""
        answered, subjects = np.split(counts, [len(self.given)])
        rates = self.error_rates(counts, self.answers.ids, self.given, answered)
        prior = subjects + np.clip(self.smoothing, LEAST_COUNT, MOST_PSEUDO_SUBJECTS)[:, None]
        log_factors = np.log(np.concatenate((rates, prior)))
        for chunk in self.chunks:
            posterior = np.ascontiguousarray((chunk.links @ log_factors).T)
            posterior -= posterior.max(axis=0)
            np.exp(posterior, out=posterior)
            posterior /= posterior.sum(axis=0)
            yield posterior

    def count(self, posteriors: Iterable[Array]) -> Array:
        total = 0
        for chunk, posterior in zip(self.chunks, posteriors, strict=True):
            total += chunk.adder @ (posterior * chunk.frequency).T
            self.tick()
        return np.asarray(total)

    def error_rates(self, counts: Array, rater: Array, given: Array, observed: Array) -> Array:
        """For each true category, the chance that `rater` says `given`, whose counts are `observed`."""
        seen = self.answers.sum(counts[: len(self.given)])
        n_right, n_rated = self._right(counts), seen.sum(axis=1)
        smoothing = self.smoothing[self.raters.ids]
        pooled = self._pooled_accuracy(n_right, n_rated)[self.raters.ids]
        accuracy = (n_right + smoothing * pooled) / (n_rated + smoothing)
        pseudo = smoothing[rater, None] * self._even_rates(accuracy[rater], given)
        total = seen + (smoothing[:, None] + self.n_categories * LEAST_COUNT)
        return (observed + pseudo + LEAST_COUNT) / total[rater]

    def _right(self, counts: Array) -> Array:
        return np.bincount(self.answers.ids, counts[np.arange(len(self.given)), self.given])

    def _pooled_accuracy(self, n_right: Array, n_rated: Array) -> Array:
        trust = np.minimum(self.smoothing, MOST_TRUST)
        return (np.bincount(self.raters.ids, n_right) + trust) / (
            np.bincount(self.raters.ids, n_rated) + trust
        )

    def _even_rates(self, accuracy: Array, given: Array) -> Array:
        """The error rates of raters who are as accurate in every category, and spread their errors evenly."""
        each_error = np.maximum(1 - accuracy, 0) / max(self.n_categories - 1, 1)
        return np.where(
            given[:, None] == np.arange(self.n_categories), accuracy[:, None], each_error[:, None]
        )

    # Where it starts

    def vote_counts(self) -> Array:
        """The counts if each subject's posterior were its shares of the votes."""
        votes = np.zeros((len(self.row_group), self.n_categories))
        votes[np.arange(len(self.given)), self.given] = 1
        tallies = (np.ascontiguousarray((chunk.links @ votes).T) for chunk in self.chunks)
        return self.count(tally / tally.sum(axis=0) for tally in tallies)

    def estimate_smoothing(self) -> Array:
        """For each group, few pseudo-ratings if its raters differ and many if they do not.

        In a pilot fit all raters have the same accuracy and even errors. If in truth each row of error rates
        is Dirichlet around those with strength s, then a row's squared residuals exceed their variance V
        under the pilot by about V² / ((s + 1)(1 − Σ rate²)). This solves for s, after taking one standard
        error off the excess, since smoothing too little costs more than smoothing too much.
        """
        alike = replace(self, smoothing=np.full(self.raters.n, 1e12))
        counts = self.vote_counts()
        for _ in range(_PILOT_STEPS):
            counts = alike.step(counts)
        moments = self.count(np.vstack((posterior, posterior**2)) for posterior in alike.posteriors(counts))
        answered, squared = np.hsplit(moments[: len(self.given)], 2)
        by_rater, seen = self.answers.sum, self.answers.sum(answered)
        accuracy = self._pooled_accuracy(self._right(answered), seen.sum(axis=1))
        rate = self._even_rates(accuracy[self.raters.ids][self.answers.ids], self.given)
        purity = accuracy**2 + (1 - accuracy) ** 2 / max(self.n_categories - 1, 1)
        own_purity = purity[self.raters.ids, None]
        residuals = by_rater(answered**2) - 2 * seen * by_rater(answered * rate) + seen**2 * own_purity
        variance = by_rater(squared * (1 - 2 * rate + own_purity[self.answers.ids]))
        excess, information = (
            np.bincount(self.raters.ids, values.sum(axis=1)) for values in (residuals - variance, variance**2)
        )
        spread = (1 - purity) * (excess - np.sqrt(2 * information)) / information
        return np.clip(np.where(spread > 0, 1 / spread - 1, np.inf), LEAST_SMOOTHING, MOST_SMOOTHING)

    # Its layout

    @cached_property
    def row_group(self) -> Array:
        """The group of each row of the counts."""
        return np.concatenate((self.raters.ids[self.answers.ids], np.arange(self.raters.n)))

    def subset(self, groups: Array) -> Model:
        """The groups at which a mask is true."""

        def renumbered(segments: Segments, kept: Array) -> Segments:
            return Segments((kept.cumsum() - 1)[segments.ids[kept[segments.ids]]], int(kept.sum()))

        def part(chunk: Chunk) -> Chunk:
            kept = groups[chunk.group]
            group = renumbered(Segments(chunk.group, len(groups)), groups).ids
            return Chunk(group, chunk.frequency[kept], chunk.links[kept][:, groups[self.row_group]])

        raters = groups[self.raters.ids]
        return replace(
            self,
            smoothing=self.smoothing[groups],
            raters=renumbered(self.raters, groups),
            answers=renumbered(self.answers, raters),
            given=self.given[raters[self.answers.ids]],
            chunks=[part(chunk) for chunk in self.chunks],
        )
