"""Sparse matrices with the pattern of a network, and a border of full rows."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from polars_agrel._arrays.elimination import Elimination
from polars_agrel._arrays.keys import places_among, sorted_with_order
from polars_agrel._arrays.segments import Array, Segments

if TYPE_CHECKING:
    from scipy.sparse import csr_array

BORDER = 3
"""The row of a group's last node, a spare row, and the row for the right-hand side."""


class BorderedStack:
    """A matrix for each of some groups, and one plan to factorise them whatever their values.

    Groups are brought to `n_places` nodes with idle ones at the start. Only what is on or below the
    diagonal counts. An edge is a link between two nodes, neither of which is in the border.
    """

    def __init__(self, nodes: Segments, weights: csr_array, groups: Array, n_places: int) -> None:
        self.groups, self.n_places, self._width = groups, n_places, n_places + BORDER - 1
        own, self.nodes = nodes.items_of(groups)
        self._nodes_of_all, self._n_idle = nodes, n_places - own.lengths
        self.places = own.ids * n_places + self.place(own.ids, self.nodes)
        """Of each of `nodes`, in an array with a row for each group."""

        links = weights[self.nodes]
        lengths = np.diff(links.indptr)
        group, node = own.ids.repeat(lengths), self.nodes.repeat(lengths)
        self.degree = self.by_place(Segments.of_lengths(lengths).sum(links.data * (links.indices != node)))
        place, other = self.place(group, node), self.place(group, links.indices)
        edges = np.flatnonzero(self.is_edge(place, other))
        order, self._keys = sorted_with_order(self._key(group, place, other).take(edges))
        group, place, other, self.edge_weights = (
            own.take(edges.take(order)) for own in (group, place, other, links.data)
        )
        self.edge_ends = group * n_places + place, group * n_places + other
        """In an array with a row for each group."""

        width = self._width
        row, column = group * width + place, group * width + other
        self._in_border = np.tri(BORDER, width, width - BORDER - 1, bool).nonzero()
        first = width * np.arange(len(groups))[:, None]
        self._elimination = Elimination(
            len(groups),
            width,
            np.append(row, first + width - BORDER + self._in_border[0]),
            np.append(column, first + self._in_border[1]),
        )

    def place(self, group: Array, node: Array) -> Array:
        """Within its matrix. Groups are numbered within the stack."""
        return self._nodes_of_all.positions.take(node) + self._n_idle.take(group)

    def by_place(self, values: Array, if_idle: float = 0.0) -> Array:
        """From a value for each of `nodes` to a row for each group."""
        placed = np.full((len(self.groups), self.n_places), if_idle)
        placed.ravel()[self.places] = values
        return placed

    def is_edge(self, place: Array, other: Array) -> Array:
        """Which links between these places are edges."""
        return (other < place) & (place < self.n_places - 1)

    def edge_numbers(self, group: Array, place: Array, other: Array) -> Array:
        return places_among(self._keys, self._key(group, place, other), len(self.groups) * self.n_places**2)

    def _key(self, group: Array, place: Array, other: Array) -> Array:
        return (group * self.n_places + place) * self.n_places + other

    def empty_border(self) -> Array:
        return np.zeros((len(self.groups), BORDER, self._width))

    def factorise(self, diagonal: Array, edges: Array, border: Array, wanted: Array) -> tuple[Array, Array]:
        """As `Elimination.factorise`. `diagonal` is that of the rows above the border."""
        return self._elimination.factorise(*self._entries(diagonal, edges, border), wanted)

    def solve(self, diagonal: Array, edges: Array, border: Array) -> Array:
        """A value for each of `nodes`."""
        return self._elimination.solve(*self._entries(diagonal, edges, border))[:, :-1].take(self.places)

    def _entries(self, diagonal: Array, edges: Array, border: Array) -> tuple[Array, Array]:
        return (
            np.hstack((diagonal, border.diagonal(self.n_places - 1, 1, 2))),
            np.append(edges, border[:, self._in_border[0], self._in_border[1]]),
        )
