"""Weighted networks, one for each group, and the singular linear systems that they define."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from polars_agrel._arrays.bordered import BORDER, BorderedStack
from polars_agrel._arrays.elimination import common_widths
from polars_agrel._arrays.segments import Array, Segments, blocks, sparse
from polars_agrel._base import size_limits
from polars_agrel._base.caching import cached_property
from polars_agrel._base.threads import side_by_side

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# Few cells of a sparse matrix are stored, and with larger stacks threads wait less for each other.
_STACK_CELLS = 2 * size_limits.BLOCK
# A plan is slow to make, and takes about 60 bytes for each link to keep.
_MOST_LINKS_PLANNED = 2_000_000


def _stacks(n_nodes: Array) -> Iterator[tuple[Array, int]]:
    """Groups of one width, a stack at a time, and that width."""
    widths = common_widths(n_nodes)
    for width in np.unique(widths[widths > 0]).tolist():
        groups = np.flatnonzero(widths == width)
        for block in blocks(np.full(len(groups), width**2), _STACK_CELLS):
            yield groups[block], width


@dataclass(frozen=True)
class Network:
    nodes: Segments
    """The group of each node, sorted."""
    weights: csr_array
    """Symmetric, and zero between groups. The diagonal makes no difference."""
    _planned: dict[bytes, BorderedStack] = field(default_factory=dict)

    @classmethod
    def of_edges(cls, nodes: Segments, first: Array, second: Array, weight: Array) -> Network:
        one_way = sparse(weight, first, second, (len(nodes.ids), len(nodes.ids)))
        return cls(nodes, (one_way + one_way.T).tocsr())

    @cached_property
    def components(self) -> Segments:
        """The connected component of each node."""
        from scipy.sparse.csgraph import connected_components

        if not len(self.nodes.ids):
            return Segments(self.nodes.ids, 0)
        # The matrix is symmetric, so strong components are the same, and need no transposed copy.
        count, ids = connected_components(self.weights, connection="strong")
        return Segments(ids, count)

    @cached_property
    def _anchors(self) -> Array:
        """True at the last node of each connected component."""
        anchors = np.zeros(len(self.nodes.ids), bool)
        anchors[self.components.max(np.arange(len(anchors))).astype(np.int64)] = True
        return anchors

    @property
    def n_components(self) -> Array:
        return self.nodes.sum(self._anchors)

    def for_each_stack(self, work: Callable[[BorderedStack], None], wanted: Array | bool = True) -> None:
        """The matrices of the wanted groups come in stacks, which are worked on side by side."""
        is_wanted = np.broadcast_to(wanted, self.nodes.n)

        def run(groups: Array, width: int) -> None:
            key = groups.tobytes()
            stack = self._planned.get(key) or BorderedStack(self.nodes, self.weights, groups, width)
            if self.weights.nnz <= _MOST_LINKS_PLANNED:
                self._planned[key] = stack
            work(stack)

        stacks = [(groups[is_wanted[groups]], width) for groups, width in _stacks(self.nodes.lengths)]
        steps = [partial(run, groups, width) for groups, width in stacks if len(groups)]
        side_by_side(self.weights.nnz, *steps)

    def solve(self, flows: Array) -> Array:
        """A solution of Laplacian × x = flows, where the flows of each component add up to zero."""
        solution, anchors = np.zeros(len(flows)), self._anchors

        def solve_in(stack: BorderedStack) -> None:
            diagonal = stack.degree + stack.by_place(anchors[stack.nodes], if_idle=1)
            # The last node is held at zero, and so is the spare unknown.
            border = stack.empty_border()
            border[:, -1, :-BORDER] = stack.by_place(flows[stack.nodes])[:, :-1]
            border[:, 0, -BORDER] = border[:, 1, -2] = 1
            solution[stack.nodes] = stack.solve(diagonal[:, :-1], -stack.edge_weights, border)

        self.for_each_stack(solve_in)
        return solution
