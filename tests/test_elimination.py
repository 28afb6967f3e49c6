"""Sparse elimination gives the determinants and solutions of the dense matrices."""

import numpy as np
import pytest
from helpers import assert_close

from polars_agrel._arrays.elimination import Elimination


@pytest.mark.parametrize("width", [2, 30, 70, 160])
@pytest.mark.parametrize("densities", [(0, 0.02, 0.5), (0.01, 0.03, 0.05), (1, 1, 1)])
def test_determinants_and_solutions_are_those_of_the_dense_matrices(width, densities):
    random = np.random.default_rng(width)
    is_set = random.random((3, width, width)) < np.array(densities)[:, None, None]
    is_set[:, -1] = True
    is_set[1] |= np.eye(width, k=-1, dtype=bool)
    matrix, row, column = random.permutation(np.argwhere(np.tril(is_set, -1))).T
    plan = Elimination(3, width, matrix * width + row, matrix * width + column)
    for wanted in np.array([[True, True, True], [False, True, True]]):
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
