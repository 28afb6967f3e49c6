"""REML for two crossed factors and their interaction, from the cells' means and the sum of squares within.

A cell's mean has the variance interaction + residual / readings, so this is the model of `_reml.py` with
a weight for each cell. The larger factor is absorbed in the same way.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from polars_agrel._arrays import cholesky
from polars_agrel._arrays.bordered import BORDER
from polars_agrel._arrays.keys import factorize, factorize_bags, pack
from polars_agrel._arrays.laplacian import stacks
from polars_agrel._arrays.segments import Array, Segments, blocks, sparse
from polars_agrel._base.progress import progress
from polars_agrel.continuous._crossed import Crossed
from polars_agrel.continuous._equations import factor_ratios, is_out_of_reach, penalise
from polars_agrel.continuous._layout import Term
from polars_agrel.continuous._newton import from_search_scale, minimise
from polars_agrel.continuous._reml import effects_and_bases, has_far_panels

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# In 16,000 simulated designs, the largest where the first start missed the best fit had 4 degrees of freedom.
_FEW_DEGREES = 12
# A dense product does about this many multiplications in the time that a sparse one takes for one.
_DENSE_SPEEDUP = 100
# Below this many kept levels, the sparse sums are small whatever the design.
_LEAST_DENSE_WIDTH = 32


def interaction_variances(design: Crossed, size: Array, within: Term, wanted: Array) -> tuple[Array, Array]:
    """The variances of subjects, raters, the interaction and the residual; and where the search failed.

    `design` holds the cells' means, and `size` their numbers of readings.
    """
    n, components = design.groups.lengths, design.network.n_components
    levels = np.column_stack((design.absorbed.lengths, design.kept.lengths))
    df, interaction_df = levels - components[:, None], n - levels.sum(axis=1) + components
    per_level, per_cell = n[:, None] / levels, n / design.groups.sum(1 / size)
    # The analysis of unweighted means starts the search.
    error = within.mean_sq / per_cell
    of_cell = np.maximum(design.residual / interaction_df, error)
    f = np.column_stack(design.adjusted_sums) / df / of_cell[:, None]
    guess = np.column_stack(((f - 1) * df / (n[:, None] - levels[:, ::-1]) * per_level, of_cell / error - 1))
    least_df = np.minimum(df[:, 0], interaction_df)

    effect, base = effects_and_bases(design)
    variances, failed = np.full((4, design.groups.n), np.nan), np.zeros(design.groups.n, bool)
    with progress("REML", total=int(wanted.sum())) as bar:
        for stack, members in stacks(design.kept, wanted):
            likelihood = _Likelihood(
                _Sums(design, stack, size, base),
                effect[members],
                Term(within.sum_sq[stack], within.df[stack]),
                (per_level[stack], per_cell[stack]),
                components[stack] > 1,
                bar.update,
            )
            best = minimise(likelihood.deviance, guess[stack], least_df[stack], _FEW_DEGREES)
            variances[:, stack] = likelihood.variances(best.point)
            failed[stack] = ~best.converged | is_out_of_reach(best.point, likelihood.has_panels)
            bar.update(len(stack))
    failed |= wanted & has_far_panels(design)
    return np.array([*design.unswapped(*variances[:3]), variances[3]]), failed


class _Sums:
    """What the likelihood needs of a stack of groups, whatever the weights.

    A cell's mean is its absorbed level's base + its kept level's effect + a remainder. The columns are
    the kept levels, the remainder, a constant and the base. Absorbed levels whose cells have the same
    sizes form a class, the cells of one size in a class form a kind, and a slot is a column of a kind.
    """

    def __init__(self, design: Crossed, stack: Array, size: Array, base: Array) -> None:
        groups, cells = design.groups.items_of(stack)
        absorbed, kept, size = design.by_absorbed.ids[cells], design.by_kept.ids[cells], size[cells]
        remainder = design.deviation[cells] - design.explained[cells]
        self.n_cells, n_kept = groups.lengths, int(design.kept.lengths[stack[0]])
        self.width = width = n_kept + 3

        # A part is the cells of one size in an absorbed level.
        level, level_example = factorize(pack(groups.ids, absorbed))
        part, example = factorize(pack(level, size))
        part_level, part_count = level[example], np.bincount(part)
        levels = Segments(groups.ids[level_example], groups.n)
        contents = factorize(pack(size[example], part_count))[0]
        class_of, examples = factorize_bags(
            levels.ids, Segments(part_level, len(levels.ids)).starts, contents, 1
        )
        self.classes, self.class_count = Segments(levels.ids[examples], groups.n), np.bincount(class_of)
        part_kind, examples = factorize(pack(class_of[part_level], size[example]))
        self.kinds = Segments(class_of[part_level[examples]], len(self.class_count))
        self.kind_group = self.classes.ids[self.kinds.ids]
        self.kind_size, self.kind_count = size[example[examples]], part_count[examples]

        # For each absorbed level, each slot's sum over its cells.
        border = [np.bincount(part, remainder), part_count, part_count * base[absorbed[example]]]
        kind = np.concatenate((part_kind[part], np.tile(part_kind, 3)))
        column = np.concatenate((design.kept.positions[kept], np.arange(n_kept, width).repeat(len(example))))
        slot, examples = factorize(kind * width + column)
        self.slot_kind, self.slot_column = kind[examples], column[examples]
        totals = sparse(
            np.concatenate((np.ones(len(cells)), *border)),
            np.concatenate((level, np.tile(part_level, 3))),
            slot,
            (len(class_of), len(examples)),
        )
        self._outer = self._summed_outer_products(totals, levels, class_of)

        # The products of a cell with itself, which only the kept levels and the remainder need.
        of_cell, corner = slot[: len(cells)], self.kind_group * width**2
        own = np.flatnonzero(self.slot_column < n_kept)
        own_kind, own_column = self.slot_kind[own], self.slot_column[own]
        pieces = [
            (np.bincount(of_cell)[own], corner[own_kind] + own_column * (width + 1), own_kind),
            (np.bincount(of_cell, remainder)[own], corner[own_kind] + n_kept * width + own_column, own_kind),
            (
                np.bincount(part_kind[part], remainder**2),
                corner + n_kept * (width + 1),
                np.arange(len(corner)),
            ),
        ]
        values, at, kind = (np.concatenate(piece) for piece in zip(*pieces, strict=True))
        self._squares = sparse(values, at, kind, (groups.n * width**2, len(corner))).tocsc()

    def _summed_outer_products(
        self, totals: csr_array, levels: Segments, class_of: Array
    ) -> Callable[[Array, Array, Array], Array]:
        n_slots = np.bincount(self.kinds.ids[self.slot_kind])
        n_products = min(np.square(np.diff(totals.indptr), dtype=float).sum(), (n_slots**2.0).sum())
        if self.width > _LEAST_DENSE_WIDTH and _DENSE_SPEEDUP * n_products > len(class_of) * self.width**2:
            return _ByLevel(self, totals, levels, class_of)
        return _ByPairOfKinds(self, totals)

    def matrices(self, weight: Array, within: Array, between: Array) -> Array:
        """The lower triangle of X'V⁻¹X, given each kind's weight and two factors for each class.

        Of a level's weighted sums, `within` times the outer product comes off the cells' own squares,
        and `between` times it goes back on. The constant and the base have only the second part, so a
        large variance between levels cancels no digits.
        """
        matrices = self._outer(weight, between - within, between)
        matrices += (self._squares @ weight).reshape(matrices.shape)
        return matrices


class _ByPairOfKinds:
    """The outer products, summed in advance over the absorbed levels of each class."""

    def __init__(self, sums: _Sums, totals: csr_array) -> None:
        products, width = (totals.T @ totals).tocoo(), sums.width
        row, column = sums.slot_column[products.row], sums.slot_column[products.col]
        lower = np.flatnonzero(row >= column)
        row, column = row[lower], column[lower]
        first, second = sums.slot_kind[products.row[lower]], sums.slot_kind[products.col[lower]]
        is_border, place = row >= width - 2, sums.kinds.positions
        pair, examples = factorize(pack(is_border.astype(np.int64), first, place[second]))
        self._first, self._second = first[examples], second[examples]
        self._factor = sums.kinds.ids[self._first] + sums.kinds.n * is_border[examples]
        self._shape = (sums.classes.n, width, width)
        at = (sums.kind_group[first] * width + row) * width + column
        self._products = sparse(products.data[lower], pair, at, (len(examples), sums.classes.n * width**2)).T

    def __call__(self, weight: Array, inner: Array, border: Array) -> Array:
        factors = np.concatenate((inner, border)).take(self._factor)
        factors *= weight.take(self._first) * weight.take(self._second)
        summed: Array = self._products @ factors
        return summed.reshape(self._shape)


class _ByLevel:
    """The same from dense products, for wide designs in which few absorbed levels are alike."""

    def __init__(self, sums: _Sums, totals: csr_array, levels: Segments, class_of: Array) -> None:
        self._slots, self._width = (sums.slot_kind, sums.slot_column), sums.width
        self._blocks = [
            [
                (totals[start:stop][rows], class_of[start:stop][rows])
                for rows in blocks(np.full(stop - start, sums.width))
            ]
            for start, stop in zip(levels.starts, levels.starts + levels.lengths, strict=True)
        ]

    def __call__(self, weight: Array, inner: Array, border: Array) -> Array:
        kind, column = self._slots
        to_columns = sparse(weight[kind], np.arange(len(kind)), column, (len(kind), self._width))
        matrices = np.zeros((len(self._blocks), self._width, self._width))
        for matrix, own in zip(matrices, self._blocks, strict=True):
            for totals, class_of in own:
                weighted = (totals @ to_columns).toarray()
                matrix[-2:] += (weighted[:, -2:] * border[class_of, None]).T @ weighted
                scaled = weighted[:, :-2] * np.sqrt(np.abs(inner))[class_of, None]
                matrix[:-2, :-2] -= scaled.T @ scaled
        return matrices


class _Likelihood:
    """The profiled REML deviance of a stack of groups, in units of the variance of a typical cell's mean.

    A point holds the absorbed and the kept variance, each times its cells per level, and the ratio of the
    interaction to the error of a typical cell's mean.
    """

    def __init__(
        self,
        sums: _Sums,
        effect: Array,
        within: Term,
        sizes: tuple[Array, Array],
        has_panels: Array,
        report: Callable[[float], object],
    ) -> None:
        self.sums, self.effect, self.within, self.has_panels = sums, effect, within, has_panels
        self.per_level, self.per_cell = sizes
        self.df = sums.n_cells + within.df - 1
        self._report = report

    def deviance(self, point: Array, rows: Array) -> Array:
        self._report(0)
        return self._fit(point, rows)[0]

    def variances(self, point: Array) -> Array:
        """Of the absorbed factor, the kept one, the interaction and the residual."""
        ratios, unit = from_search_scale(point), self._fit(point, np.ones(len(point), bool))[1]
        error = 1 / (1 + ratios[:, 2])
        return unit * np.array(
            [*(ratios[:, :2] / self.per_level).T, ratios[:, 2] * error, self.per_cell * error]
        )

    def _fit(self, point: Array, rows: Array) -> tuple[Array, Array]:
        """The deviance and the unit of variance, which have a meaning only in these rows."""
        sums, ratios = self.sums, from_search_scale(point)
        absorbed, kept = (factor_ratios(point, self.has_panels) / self.per_level).T
        error = 1 / (1 + ratios[:, 2])
        interaction, residual = ratios[:, 2] * error, self.per_cell * error

        weight = 1 / (interaction[sums.kind_group] + residual[sums.kind_group] / sums.kind_size)
        total = sums.kinds.sum(sums.kind_count * weight)
        inflation = 1 + absorbed[sums.classes.ids] * total
        matrix = sums.matrices(weight, 1 / total, 1 / (total * inflation))
        chosen = slice(None) if rows.all() else rows
        pivots = np.ones((len(point), sums.width - 1))
        system = _equations(matrix[chosen])
        system[:, -1, -1] += self.within.sum_sq[chosen] / residual[chosen]
        effect, diagonal = self.effect[chosen], np.einsum("gii->gi", system)[:, :-BORDER]
        pull = (system[:, :-2, :-2] @ effect[:, :, None])[:, :, 0]
        penalise(diagonal, system[:, -BORDER:], pull, effect, kept[chosen], self.per_level[chosen, 1])
        pivots[chosen] = cholesky.pivots(system)

        of_class = np.log(inflation) - sums.kinds.sum(sums.kind_count * np.log(weight))
        n_kept, squares = sums.width - 3, pivots[:, -1]
        determinants = (
            sums.classes.sum(sums.class_count * of_class)
            + self.within.df * np.log(residual)
            + n_kept * np.log(kept)
            + np.log(pivots[:, :-1]).sum(axis=1)
        )
        return determinants + self.df * np.log(squares / self.within.sum_sq), squares / self.df


def _equations(matrix: Array) -> Array:
    """For the kept effects and the mean. The last row is for the data: the remainder plus the base."""
    n_kept = matrix.shape[1] - 3
    remainder, mean, base = n_kept, n_kept + 1, n_kept + 2
    system, lower = np.zeros((len(matrix), n_kept + 2, n_kept + 2)), matrix[:, :n_kept, :n_kept]
    system[:, :n_kept, :n_kept] = np.where(np.tri(n_kept, dtype=bool), lower, lower.transpose(0, 2, 1))
    system[:, -2, :n_kept], system[:, -2, -2] = matrix[:, mean, :n_kept], matrix[:, mean, mean]
    system[:, -1, :n_kept] = matrix[:, remainder, :n_kept] + matrix[:, base, :n_kept]
    system[:, -1, -2] = matrix[:, mean, remainder] + matrix[:, base, mean]
    system[:, -1, -1] = (
        matrix[:, remainder, remainder] + 2 * matrix[:, base, remainder] + matrix[:, base, base]
    )
    return system
