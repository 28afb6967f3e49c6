"""Weighted networks, one for each group, and the singular linear systems that they define."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from polars_agrel._arrays.elimination import Elimination
from polars_agrel._arrays.segments import Array, Segments, blocks, sparse
from polars_agrel._base import size_limits
from polars_agrel._base.caching import cached_property

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# A search rebuilds its stack many times, which is quickest while the stack stays in the processor's cache.
_STACK_CELLS = size_limits.BLOCK


def stacks(nodes: Segments, wanted: Array | bool = True) -> Iterator[tuple[Array, Array]]:
    """Groups with equally many nodes, a stack at a time, and the nodes of each as a row."""
    for length in np.unique(nodes.lengths[wanted & (nodes.lengths > 0)]).tolist():
        groups = np.flatnonzero(wanted & (nodes.lengths == length))
        for block in blocks(np.full(len(groups), length**2), _STACK_CELLS):
            yield groups[block], nodes.starts[groups[block], None] + np.arange(length)


@dataclass(frozen=True)
class Network:
    nodes: Segments
    """The group of each node, sorted."""
    weights: csr_array
    """Symmetric, and zero between groups. The diagonal makes no difference."""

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
        """True at one node of each connected component."""
        anchors = np.zeros(len(self.nodes.ids), bool)
        anchors[np.unique(self.components.ids, return_index=True)[1]] = True
        return anchors

    @property
    def n_components(self) -> Array:
        return self.nodes.sum(self._anchors)

    def solve(self, flows: Array) -> Array:
        """A solution of Laplacian × x = flows, where the flows of each component add up to zero."""
        solution = np.zeros(len(flows))
        for _, members in stacks(self.nodes):
            (n, size), links = members.shape, self.weights[members.ravel()]
            # Each matrix gets one more row, for the flows.
            unknown = np.arange(n * (size + 1)).reshape(n, size + 1)
            own = unknown[:, :-1].ravel()
            row = own.repeat(np.diff(links.indptr))
            column = row - row % (size + 1) + self.nodes.positions.take(links.indices)
            below = np.flatnonzero(column < row)
            row, column, weight = row.take(below), column.take(below), links.data.take(below)
            diagonal = np.zeros(unknown.size)
            diagonal[own] = self._anchors[members.ravel()]
            diagonal += np.bincount(row, weight, unknown.size) + np.bincount(column, weight, unknown.size)
            plan = Elimination(
                n, size + 1, np.append(row, unknown[:, -1].repeat(size)), np.append(column, own)
            )
            solution[members] = plan.solve(diagonal, np.append(-weight, flows[members]))
        return solution
