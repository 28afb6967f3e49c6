"""REML for two crossed factors, with the larger one absorbed."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from polars_agrel._arrays.laplacian import stacks
from polars_agrel._arrays.segments import Array, Segments, sparse, sparse_rows
from polars_agrel._base.progress import progress
from polars_agrel.continuous.crossed import Crossed
from polars_agrel.continuous.newton import from_search_scale, minimise, to_search_scale

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# The likelihood has no maximum at a residual of zero; this share of the variation stands in for it.
_LEAST_RESIDUAL = 1e-10
# The kept factor's variance ratio divides, so it is held off zero, and off infinity for the factorisation.
_LEAST_RATIO = 1e-14
_BOUNDS = np.array([40.0, 14.5])


def crossed_variances(design: Crossed, wanted: Array) -> Array:
    """The variances of subjects, raters and the residual; NaN for groups that are not wanted."""
    level = design.by_absorbed.mean(design.value - design.effect[design.by_kept.ids])
    level -= design.absorbed.mean(level)[design.absorbed.ids]
    residual = np.maximum(design.residual, _LEAST_RESIDUAL * (design.residual + design.adjusted_sums[1]))
    n, components = design.groups.lengths, design.network.n_components
    error = residual / (n - design.absorbed.lengths - design.kept.lengths + components)
    # The adjusted mean squares give a first guess at each variance ratio, times the ratings per level.
    guess = np.column_stack(
        [
            sum_sq / (factor.lengths - components) / error - 1
            for sum_sq, factor in zip(design.adjusted_sums, (design.absorbed, design.kept), strict=True)
        ]
    )
    per_level = np.column_stack((n / design.absorbed.lengths, n / design.kept.lengths))
    by_class = Segments(design.class_of, len(design.class_size))
    sums = np.array([by_class.sum(level**power) for power in range(3)])
    cell_sums = np.array([design.by_cell.lengths, design.by_cell.sum(level[design.by_absorbed.ids])])

    variances = np.full((3, design.groups.n), np.nan)
    with progress("REML", total=int(wanted.sum())) as bar:
        for stack, members in stacks(design.kept, wanted):
            likelihood = _Likelihood(
                design, stack, members, sums, cell_sums, residual[stack], per_level[stack]
            )
            # The number of steps is not known in advance, so each covers a share of what is left.
            end = bar.n + len(stack)
            best = minimise(
                likelihood.deviance, to_search_scale(guess[stack]), _BOUNDS, partial(_advance, bar, end)
            )
            ratios = from_search_scale(best) / per_level[stack]
            variances[:, stack] = likelihood.fit(best)[1] * np.array([*ratios.T, np.ones(len(stack))])
            bar.update(end - bar.n)
    return design.unswapped(*variances)


def _advance(bar: Any, end: float) -> None:
    bar.update((end - bar.n) / 4)


class _Likelihood:
    """The profiled REML deviance of a stack of groups, from one Cholesky factorisation each.

    The unknowns are the kept effects and the mean; a last row and column hold the data. The effects
    are measured from near their solution, so that a small residual loses no digits.
    """

    def __init__(
        self,
        design: Crossed,
        stack: Array,
        members: Array,
        sums: Array,
        cell_sums: Array,
        residual: Array,
        per_level: Array,
    ) -> None:
        self.classes, chosen = design.classes.items_of(stack)
        self.size, self.count = design.class_size[chosen].astype(float), sums[0, chosen]
        self.residual, self.per_level = residual, per_level
        self.effect, self.df = design.effect[members], design.groups.lengths[stack] - 1
        # The kept effects' sum is confounded with the mean, so penalising it only helps the conditioning.
        self.within = design.network.laplacians(members) + 1
        self.width = members.shape[1] + 2
        self.outer_products = self._outer_products(design, chosen, sums[:, chosen], cell_sums)

    def _outer_products(
        self, design: Crossed, chosen: Array, sums: Array, cell_sums: Array
    ) -> list[csr_array]:
        """Each class's part of its group's matrix, flattened over the stack: the square, and its border."""
        width, mean, data = self.width, self.width - 2, self.width - 1
        owners, cells = Segments(design.cell_class, len(design.class_size)).items_of(chosen)
        together = design.together if len(cells) == len(design.cell_class) else design.together[cells]
        place, corner, n_entries = (
            design.kept.positions,
            self.classes.ids * width**2,
            self.classes.n * width**2,
        )
        own, lengths = place[design.cell_level[cells]], np.diff(together.indptr)
        at = (corner[owners.ids] + own * width).repeat(lengths)
        at += place.take(together.indices)
        square = sparse_rows(together.data, at, owners.sum(lengths).astype(np.int64), n_entries)

        every, size = np.arange(len(chosen)), self.size
        parts = [
            (owners.ids, mean * width + own, size[owners.ids] * cell_sums[0, cells]),
            (owners.ids, data * width + own, size[owners.ids] * cell_sums[1, cells]),
            (every, 0 * every + mean * width + mean, size**2 * sums[0]),
            (every, 0 * every + data * width + mean, size**2 * sums[1]),
            (every, 0 * every + data * width + data, size**2 * sums[2]),
        ]
        row, at, values = (np.concatenate(pieces) for pieces in zip(*parts, strict=True))
        return [square, sparse(values, row, corner[row] + at, square.shape)]

    def fit(self, point: Array) -> tuple[Array, Array]:
        """The deviance and the residual variance."""
        absorbed, kept = ((from_search_scale(point) + np.array([0, _LEAST_RATIO])) / self.per_level).T
        inflation = 1 + self.size * absorbed[self.classes.ids]
        matrix, border = (1 / (self.size * inflation) @ part for part in self.outer_products)
        matrix = np.add(matrix, border, out=matrix).reshape(-1, self.width, self.width)
        n_kept = self.width - 2
        square, to_mean, to_data = matrix[:, :n_kept, :n_kept], matrix[:, -2, :n_kept], matrix[:, -1, :n_kept]
        square += self.within
        # Move the origin from the least-squares effects to about where the penalty shrinks them.
        shrinkage = self.effect / (1 + kept * self.per_level[:, 1])[:, None]
        origin, pulled = self.effect - shrinkage, (square @ shrinkage[:, :, None])[:, :, 0]
        matrix[:, -1, -1] += self.residual + (
            shrinkage * (pulled + 2 * to_data) + origin**2 / kept[:, None]
        ).sum(axis=1)
        matrix[:, -1, -2] += (shrinkage * to_mean).sum(axis=1)
        to_data += pulled - origin / kept[:, None]
        square[:, np.arange(n_kept), np.arange(n_kept)] += 1 / kept[:, None]
        pivots = np.linalg.cholesky(matrix).diagonal(axis1=1, axis2=2) ** 2
        determinants = (
            self.classes.sum(self.count * np.log(inflation))
            + (n_kept - 1) * np.log(kept)
            - np.log(1 / kept + n_kept)
            + np.log(pivots[:, :-1]).sum(axis=1)
        )
        return determinants + self.df * np.log(pivots[:, -1] / self.residual), pivots[:, -1] / self.df

    def deviance(self, point: Array) -> Array:
        return self.fit(point)[0]
