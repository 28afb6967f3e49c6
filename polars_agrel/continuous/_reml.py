"""REML for two crossed factors, with the larger one absorbed."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from polars_agrel._arrays import cholesky
from polars_agrel._arrays.laplacian import stacks
from polars_agrel._arrays.segments import Array, Segments, sparse, sparse_rows
from polars_agrel._base.progress import progress
from polars_agrel.continuous._crossed import Crossed
from polars_agrel.continuous._newton import from_search_scale, minimise

if TYPE_CHECKING:
    from scipy.sparse import csc_array, csr_array

# The likelihood has no maximum at a residual of zero; this share of the lesser factor's sum stands in for it.
_LEAST_RESIDUAL = 1e-10
# The kept factor's variance ratio divides, so it is held off zero.
LEAST_RATIO = 1e-14
# Where a design falls into separate panels, one of its two ratios must stay below this to be factorised.
MOST_RATIO = 1e12
# The last pivot is what is left of a larger sum. Past this ratio, too few of its digits guide the search.
_MOST_CANCELLATION = 1e10


class _Sums(NamedTuple):
    """What the likelihood needs of the data. A base is an absorbed level's mean, less the kept effects."""

    effect: Array
    """Of each kept level, by least squares."""
    of_classes: Array
    """The sums of the bases' powers 0, 1 and 2."""
    of_cells: Array
    """The sums of their powers 0 and 1."""
    residual: Array


def crossed_variances(design: Crossed, wanted: Array) -> tuple[Array, Array]:
    """The variances of subjects, raters and the residual, NaN unless wanted; and where the search failed."""
    sums = _sums(design)
    n, components = design.groups.lengths, design.network.n_components
    levels = np.column_stack((design.absorbed.lengths, design.kept.lengths))
    df, residual_df = levels - components[:, None], n - levels.sum(axis=1) + components
    # The search is over each variance ratio times the ratings per level. Henderson's method 3 starts it.
    per_level = n[:, None] / levels
    f = np.column_stack(design.adjusted_sums) / df / (sums.residual / residual_df)[:, None]
    guess = (f - 1) * df / (n[:, None] - levels[:, ::-1]) * per_level
    least_df = np.minimum(df[:, 0], residual_df)

    variances, failed = np.full((3, design.groups.n), np.nan), np.zeros(design.groups.n, bool)
    with progress("REML", total=int(wanted.sum())) as bar:
        for stack, members in stacks(design.kept, wanted):
            likelihood = _Likelihood(design, sums, stack, members, per_level[stack], bar.update)
            best = minimise(likelihood.deviance, guess[stack], least_df[stack])
            variances[:, stack], is_unsure = likelihood.variances(best.point)
            failed[stack] = ~best.converged | is_unsure
            likelihood.advance(1)
    # Where the floor stood in, the effects are as good as fixed, and the residual is that of least squares.
    variances[2] = np.where(
        wanted & (sums.residual > design.residual), design.residual / residual_df, variances[2]
    )
    return design.unswapped(*variances), failed


def _sums(design: Crossed) -> _Sums:
    effect, base = effects_and_bases(design)
    by_class = Segments(design.class_of, len(design.class_size))
    return _Sums(
        effect,
        np.array([by_class.sum(base**power) for power in range(3)]),
        np.array([design.by_cell.lengths, design.by_cell.sum(base[design.by_absorbed.ids])]),
        np.maximum(design.residual, _LEAST_RESIDUAL * np.minimum(*design.adjusted_sums)),
    )


def effects_and_bases(design: Crossed) -> tuple[Array, Array]:
    """Least squares cannot say which factor a separate panel's mean belongs to.

    The likelihood is the same either way, but it keeps its digits only if the more variable one gets it.
    """
    panels = design.network.components
    effect = design.effect - panels.mean(design.effect)[panels.ids]
    base = design.by_absorbed.mean(design.value - effect[design.by_kept.ids])
    panel = np.empty(len(base), panels.ids.dtype)
    panel[design.by_absorbed.ids] = panels.ids[design.by_kept.ids]
    kept_varies_more = np.less(*design.adjusted_sums)
    moved = Segments(panel, panels.n).mean(base)
    effect += moved[panels.ids] * kept_varies_more[design.kept.ids]
    base -= moved[panel] * kept_varies_more[design.absorbed.ids]
    return effect - design.kept.mean(effect)[design.kept.ids], base - design.absorbed.mean(base)[
        design.absorbed.ids
    ]


class _Likelihood:
    """The profiled REML deviance of a stack of groups, from one Cholesky factorisation each.

    The unknowns are the kept effects and the mean; a last row and column hold the data. The effects
    are measured from near their solution, so that a small residual loses no digits.
    """

    def __init__(
        self,
        design: Crossed,
        sums: _Sums,
        stack: Array,
        members: Array,
        per_level: Array,
        report: Callable[[float], object],
    ) -> None:
        self.classes, chosen = design.classes.items_of(stack)
        self.size, self.count = design.class_size[chosen].astype(float), sums.of_classes[0, chosen]
        self.residual, self.per_level = sums.residual[stack], per_level
        self.effect, self.df = sums.effect[members], design.groups.lengths[stack] - 1
        self.has_panels = design.network.n_components[stack] > 1
        self._report, self._work_left = report, float(len(stack))

        self.width = members.shape[1] + 2
        self.matrix = np.zeros((len(stack), self.width, self.width))
        # The kept effects' sum is confounded with the mean, so penalising it only helps the conditioning.
        np.add(design.network.laplacians(members), 1, out=self.matrix[:, :-2, :-2])
        self.advance(0)
        # A crowd leaves most entries the same at every point, so only the others are ever rewritten.
        parts = self._outer_products(design, chosen, sums.of_classes[:, chosen], sums.of_cells)
        self.varying, self.outer_products = _without_empty_columns(parts)
        self.within = self.matrix.take(self.varying)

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

    def advance(self, share: float) -> None:
        """The number of steps is not known in advance, so each covers a share of what is left."""
        self._report(share * self._work_left)
        self._work_left *= 1 - share

    def _is_out_of_reach(self, point: Array) -> Array:
        return self.has_panels & (from_search_scale(point).min(axis=1) > MOST_RATIO)

    def deviance(self, point: Array, rows: Array) -> Array:
        self.advance(0.05)
        return self._fit(point, rows)[0]

    def variances(self, point: Array) -> tuple[Array, Array]:
        """Of the absorbed factor, the kept one and the residual; and where rounding makes them unsure."""
        ratios, residual = (
            from_search_scale(point) / self.per_level,
            self._fit(point, np.ones(len(point), bool))[1],
        )
        has_cancelled = self.matrix[:, -1, -1] > _MOST_CANCELLATION * residual * self.df
        return residual * np.array([*ratios.T, np.ones(len(point))]), has_cancelled | self._is_out_of_reach(
            point
        )

    def _fit(self, point: Array, rows: Array) -> tuple[Array, Array]:
        """The deviance and the residual variance, which have a meaning only in these rows."""
        ratios = from_search_scale(point) + np.array([0, LEAST_RATIO])
        ratios[self._is_out_of_reach(point), 1] = MOST_RATIO
        absorbed, kept = (ratios / self.per_level).T
        inflation = 1 + self.size * absorbed[self.classes.ids]
        weight, matrix, n_kept = 1 / (self.size * inflation), self.matrix, self.width - 2
        matrix.ravel()[self.varying] = sum((part @ weight for part in self.outer_products), self.within)
        matrix[:, -1, -1] += self.residual
        penalise(matrix, self.effect, kept, self.per_level[:, 1])
        pivots = np.ones(matrix.shape[:2])
        pivots[rows] = cholesky.pivots(matrix if rows.all() else matrix[rows])
        determinants = (
            self.classes.sum(self.count * np.log(inflation))
            + (n_kept - 1) * np.log(kept)
            - np.log(1 / kept + n_kept)
            + np.log(pivots[:, :-1]).sum(axis=1)
        )
        return determinants + self.df * np.log(pivots[:, -1] / self.residual), pivots[:, -1] / self.df


def penalise(matrix: Array, effect: Array, kept: Array, per_level: Array) -> None:
    """Turn the equations for the kept effects, the mean and the data into those of the mixed model.

    `effect` is the least-squares solution, which the data are measured from, and `kept` its variance ratio.
    """
    n_kept = effect.shape[1]
    square, to_mean, to_data = matrix[:, :n_kept, :n_kept], matrix[:, -2, :n_kept], matrix[:, -1, :n_kept]
    # Move the origin from the least-squares effects to about where the penalty shrinks them.
    shrinkage = effect / (1 + kept * per_level)[:, None]
    origin, pulled = effect - shrinkage, (square @ shrinkage[:, :, None])[:, :, 0]
    matrix[:, -1, -1] += (shrinkage * (pulled + 2 * to_data) + origin**2 / kept[:, None]).sum(axis=1)
    matrix[:, -1, -2] += (shrinkage * to_mean).sum(axis=1)
    to_data += pulled - origin / kept[:, None]
    square[:, np.arange(n_kept), np.arange(n_kept)] += 1 / kept[:, None]
    matrix[:, -1, -1] *= 1 + 1e-14  # so that rounding cannot make the last pivot negative


def _without_empty_columns(parts: list[csr_array]) -> tuple[Array, list[csc_array]]:
    """The columns that any part uses, and each part with only those, transposed."""
    is_used = np.zeros(parts[0].shape[1], bool)
    for part in parts:
        is_used[part.indices] = True
    used, renumbered = np.flatnonzero(is_used), np.empty(len(is_used), np.int32)
    renumbered[used] = np.arange(len(used))
    return used, [
        sparse_rows(part.data, renumbered.take(part.indices), np.diff(part.indptr), len(used)).T
        for part in parts
    ]
