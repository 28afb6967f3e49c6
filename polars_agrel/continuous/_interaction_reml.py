"""REML for two crossed factors and their interaction, from the cells' means and the sum of squares within.

A cell's mean has the variance interaction + residual / readings, so this is the model of `_reml.py` with
a weight for each cell. The larger factor is absorbed in the same way.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import permutations

import numpy as np

from polars_agrel._arrays.bordered import BorderedStack
from polars_agrel._arrays.segments import Array
from polars_agrel._base.progress import progress
from polars_agrel.continuous._crossed import Crossed
from polars_agrel.continuous._equations import factor_ratios, is_out_of_reach, penalise
from polars_agrel.continuous._interaction_sums import InteractionSums, Products
from polars_agrel.continuous._layout import Term
from polars_agrel.continuous._newton import from_search_scale, minimise
from polars_agrel.continuous._reml import Sizes, effects_and_bases, has_far_panels

# In 16,000 simulated designs, the largest where the first start missed the best fit had 4 degrees of freedom.
_FEW_DEGREES = 12


def interaction_variances(design: Crossed, size: Array, within: Term, wanted: Array) -> tuple[Array, Array]:
    """The variances of subjects, raters, the interaction and the residual; and where the search failed.

    `design` holds the cells' means, and `size` their numbers of readings.
    """
    sizes, per_cell = Sizes.of(design), design.groups.lengths / design.groups.sum(1 / size)
    # The analysis of unweighted means starts the search.
    error = within.mean_sq / per_cell
    of_cell = np.maximum(design.residual / sizes.residual_df, error)
    guess = np.column_stack((sizes.first_ratios(design, of_cell), of_cell / error - 1))

    effect, base = effects_and_bases(design)
    variances, failed = np.full((4, design.groups.n), np.nan), np.zeros(design.groups.n, bool)

    def fit(matrices: BorderedStack) -> None:
        stack = matrices.groups
        likelihood = _Likelihood(
            InteractionSums(design, matrices, size, base),
            matrices.by_place(effect[matrices.nodes]),
            Term(within.sum_sq[stack], within.df[stack]),
            (sizes.per_level[stack], per_cell[stack]),
            design.network.n_components[stack] > 1,
            bar.update,
        )
        best = minimise(likelihood.deviance, guess[stack], sizes.least_df[stack], _FEW_DEGREES)
        variances[:, stack] = likelihood.variances(best.point)
        failed[stack] = ~best.converged | is_out_of_reach(best.point, likelihood.has_panels)
        bar.update(len(stack))

    with progress("REML", total=int(wanted.sum())) as bar:
        design.network.for_each_stack(fit, wanted)
    failed |= wanted & has_far_panels(design)
    return np.array([*design.unswapped(*variances[:3]), variances[3]]), failed


class _Likelihood:
    """The profiled REML deviance of a stack of groups, in units of the variance of a typical cell's mean.

    A point holds the absorbed and the kept variance, each times its cells per level, and the ratio of the
    interaction to the error of a typical cell's mean.
    """

    def __init__(
        self,
        sums: InteractionSums,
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
        products = sums.products(weight, 1 / total, 1 / (total * inflation))
        diagonal, border = products.diagonal.copy(), self._border(products)
        border[:, -1, -1] += self.within.sum_sq / residual
        penalise(diagonal, border, self._pull(products), self.effect, kept, self.per_level[:, 1])
        of_equations, squares = sums.matrices.factorise(diagonal, products.edges, border, rows)

        of_class = np.log(inflation) - sums.kinds.sum(sums.kind_count * np.log(weight))
        determinants = (
            sums.classes.sum(sums.class_count * of_class)
            + self.within.df * np.log(residual)
            + self.effect.shape[1] * np.log(kept)
            + of_equations
        )
        return determinants + self.df * np.log(squares / self.within.sum_sq), squares / self.df

    def _pull(self, products: Products) -> Array:
        """The kept levels' part of the matrix times their effects."""
        effect, last = self.effect, products.full_rows[:, 0, : self.effect.shape[1]]
        pull = last * effect[:, -1:]
        pull[:, :-1] += products.diagonal * effect[:, :-1]
        pull[:, -1] = (last * effect).sum(axis=1)
        for own, other in permutations(self.sums.matrices.edge_ends):
            np.add.at(pull.ravel(), own, products.edges * effect.take(other))
        return pull

    def _border(self, products: Products) -> Array:
        """Its last row is for the data: the remainder plus the base."""
        n_kept, border = self.effect.shape[1], self.sums.matrices.empty_border()
        _, remainder, mean, base = products.full_rows.swapaxes(0, 1)
        at_remainder, at_mean, at_base = n_kept, n_kept + 1, n_kept + 2
        border[:, -2, :n_kept], border[:, -2, -2] = mean[:, :n_kept], mean[:, at_mean]
        border[:, -1, :n_kept] = remainder[:, :n_kept] + base[:, :n_kept]
        border[:, -1, -2] = mean[:, at_remainder] + base[:, at_mean]
        border[:, -1, -1] = remainder[:, at_remainder] + 2 * base[:, at_remainder] + base[:, at_base]
        return border
