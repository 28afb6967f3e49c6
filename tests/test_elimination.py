"""Sparse elimination gives the determinants and solutions of the dense matrices."""

import numpy as np
import pytest
from helpers import assert_close

from polars_agrel._arrays import laplacian
from polars_agrel._arrays.elimination import Elimination
from polars_agrel._arrays.segments import Segments


@pytest.mark.parametrize("width", [2, 30, 70, 160])
@pytest.mark.parametrize("densities", [(0, 0.02, 0.5, 0), (0.01, 0.03, 0.05, 0.02), (1, 1, 1, 1)])
def test_determinants_and_solutions_are_those_of_the_dense_matrices(width, densities):
    random = np.random.default_rng(width)
    is_set = random.random((4, width, width)) < np.array(densities)[:, None, None]
    is_set[:, -1] = True
    is_set[1] |= np.eye(width, k=-1, dtype=bool)
    matrix, row, column = random.permutation(np.argwhere(np.tril(is_set, -1))).T
    plan = Elimination(4, width, matrix * width + row, matrix * width + column)
    for wanted in np.array([[1, 1, 1, 1], [0, 1, 1, 0], *np.eye(4)], bool):
        dense = np.zeros(is_set.shape)
        dense[matrix, row, column] = dense[matrix, column, row] = below = random.normal(size=len(row))
        diagonal = np.abs(dense).sum(axis=2) + 0.1
        dense += diagonal[:, None] * np.eye(width)
        whole, leading = (np.linalg.slogdet(part)[1] for part in (dense, dense[:, :-1, :-1]))
        found, last = plan.factorise(diagonal, below, wanted)
        assert_close(found[wanted], leading[wanted], 1e-11)
        assert_close(last[wanted], np.exp(whole - leading)[wanted], 1e-11)
        want = np.linalg.solve(dense[:, :-1, :-1], dense[:, :-1, -1:])[:, :, 0]
        assert_close(plan.solve(diagonal, below), want, 1e-11)


@pytest.mark.parametrize("most_planned", [0, 10**6])
def test_a_network_is_solved_in_each_of_its_components(most_planned, monkeypatch):
    monkeypatch.setattr(laplacian, "_MOST_LINKS_PLANNED", most_planned)
    random, nodes = np.random.default_rng(0), Segments.of_lengths(np.array([1, 0, 2, 9, 70, 77, 150, 75]))
    first = random.integers(nodes.n_items, size=400)
    second = nodes.starts[nodes.ids[first]] + random.integers(nodes.lengths[nodes.ids[first]])
    network = laplacian.Network.of_edges(nodes, first, second, random.random(400))
    weights = network.weights.toarray()
    dense = np.diag(weights.sum(axis=1)) - weights
    assert network.n_components.sum() == len(dense) - np.linalg.matrix_rank(dense) > nodes.n
    for flows in random.normal(size=(2, len(dense))) @ dense:
        assert_close(dense @ network.solve(flows), flows, 1e-10)
