import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from hypothesis.strategies import sampled_from

from bayesclust_jax.summaries import coclustering


def by_definition(allocations):
    return (allocations[:, :, None] == allocations[:, None, :]).mean(axis=0)


def test_known_shares():
    shares = coclustering(np.array([[0, 0, 5], [7, 2, 2], [3, 3, 3], [1, 1, 0]]))
    assert shares.tolist() == [[1, 0.75, 0.25], [0.75, 1, 0.5], [0.25, 0.5, 1]]


@given(arrays(np.int8, array_shapes(min_dims=2, max_dims=2), elements=sampled_from([0, 3, 127])))
def test_matches_the_definition(allocations):
    np.testing.assert_array_equal(coclustering(allocations), by_definition(allocations))


def test_counts_every_draw_once_across_blocks():
    allocations = np.random.default_rng(0).integers(6, size=(1501, 9), dtype=np.int16)
    np.testing.assert_array_equal(coclustering(allocations), by_definition(allocations))


def test_memory_does_not_grow_with_the_draws():
    allocations = np.random.default_rng(0).integers(20, size=(2000, 100), dtype=np.int8)
    tracemalloc.start()
    coclustering(allocations)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < allocations.size * 20


@pytest.mark.parametrize("shape", [(3,), (0, 3), (2, 3, 4)])
def test_rejects_other_shapes(shape):
    with pytest.raises(ValueError, match=r"\(draw, item\)"):
        coclustering(np.zeros(shape, int))
