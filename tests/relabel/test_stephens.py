import json
import sys
from itertools import permutations
from unittest.mock import Mock, patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayesclust_jax.relabel import memberships, stephens
from bayesclust_jax.relabel.stephens import stephens_streamed


def permute(p, orders):
    return np.take_along_axis(p, orders[:, None, :], axis=2)


def clipped(p):
    p = p.clip(1e-6, 1 - 1e-6)
    return p / p.sum(axis=-1, keepdims=True)


def scrambled_draws(num_clusters, num_empty=0, seed=0):
    """The true labels, aligned memberships, and the same with each draw's labels shuffled."""
    rng = np.random.default_rng(seed)
    truth = np.arange(24) % num_clusters
    weights = rng.gamma(0.5 + 8 * np.eye(num_clusters)[truth], size=(30, 24, num_clusters))
    p = np.pad(weights / weights.sum(axis=2, keepdims=True), [(0, 0), (0, 0), (0, num_empty)])
    return truth, p, permute(p, np.array([rng.permutation(p.shape[2]) for _ in p]))


def test_matches_the_r_package(shared):
    folder = shared / "reference" / "relabel"
    expected = json.loads((folder / "expected.json").read_text())["stephens"]
    result = stephens(json.loads((folder / "input.json").read_text())["p"])
    assert result.permutations.tolist() == expected["permutations"]


@pytest.mark.parametrize("num_clusters", [1, 3, 4, 6])
def test_undoes_scrambling_up_to_one_common_permutation(num_clusters):
    _, p, scrambled = scrambled_draws(num_clusters)
    result = stephens(scrambled)
    common = result.probabilities[:num_clusters].argmax(axis=0)
    np.testing.assert_array_equal(permute(scrambled, result.permutations), p[:, :, common])
    np.testing.assert_allclose(result.probabilities, clipped(p).mean(axis=0)[:, common])


@settings(deadline=None, max_examples=30)
@given(seed=st.integers(0, 2**32), num_clusters=st.integers(2, 4))
def test_no_other_permutation_is_closer_to_the_mean(seed, num_clusters):
    p = np.random.default_rng(seed).dirichlet(np.full(num_clusters, 0.3), size=(8, 6))
    result = stephens(p)
    aligned = clipped(permute(p, result.permutations))
    np.testing.assert_allclose(result.probabilities, aligned.mean(axis=0))

    def divergence(draws):
        return (draws * np.log(draws / result.probabilities)).sum(axis=(1, 2))

    for order in permutations(range(num_clusters)):
        assert (divergence(aligned) <= divergence(aligned[:, :, order]) + 1e-9).all()


@settings(deadline=None, max_examples=30)
@given(seed=st.integers(0, 2**32), num_batches=st.integers(1, 40))
def test_batching_changes_nothing(seed, num_batches):
    *_, scrambled = scrambled_draws(4, seed=seed)
    streamed = stephens_streamed(lambda: iter(np.array_split(scrambled, num_batches)))
    whole = stephens(scrambled)
    np.testing.assert_equal(streamed[::2], whole[::2])
    np.testing.assert_allclose(streamed.probabilities, whole.probabilities, rtol=1e-12)


def test_a_start_fixes_the_labels_and_empty_clusters_cost_no_rounds():
    truth, p, scrambled = scrambled_draws(4, num_empty=3)
    passes = []

    def batches():
        passes.append(None)
        return iter([scrambled[:7], scrambled[7:]])

    result = stephens_streamed(batches, start=np.eye(7)[truth], tolerance=0)
    np.testing.assert_array_equal(permute(scrambled, result.permutations), p)
    assert result.rounds == len(passes) == 2


def test_aligned_draws_stay_as_they_are_after_one_round():
    _, p, _ = scrambled_draws(3, num_empty=3)
    result = stephens(p)
    assert (result.permutations == np.arange(6)).all()
    assert result.rounds == 1


@settings(max_examples=100)
@given(seed=st.integers(0, 2**32), clarity=st.floats(0, 30), size=st.integers(2, 5))
def test_a_round_is_skipped_only_if_it_would_change_nothing(seed, clarity, size):
    rng = np.random.default_rng(seed)
    weights = rng.gamma(0.3 + clarity * np.eye(size)[np.arange(9) % size], size=(12, 9, size))
    p = weights / weights.sum(axis=2, keepdims=True)
    p = permute(p, np.array([rng.permutation(size) for _ in p]))
    with patch.object(sys.modules[stephens.__module__], "_margin", lambda *_: 0):
        in_full = stephens(p)
    np.testing.assert_equal(stephens(p), in_full)


def test_clear_clusters_need_no_pass_to_confirm_them():
    truth, _, scrambled = scrambled_draws(4)
    batches = Mock(return_value=[scrambled])
    mean = stephens_streamed(batches, start=np.eye(4)[truth]).probabilities
    batches.reset_mock()
    assert (stephens_streamed(batches, start=mean).rounds, batches.call_count) == (2, 1)


def test_tolerance_and_max_rounds_stop_early():
    p = np.random.default_rng(0).dirichlet(np.ones(4), size=(60, 20))
    assert stephens(p).rounds > 3
    assert stephens(p, max_rounds=3).rounds == 3
    assert stephens(p, tolerance=1e9).rounds == 2


@pytest.mark.parametrize(
    ("p", "options", "message"),
    [
        (np.ones((3, 1)), {}, "not of shape"),
        (np.ones((0, 3, 1)), {}, "non-empty"),
        ([[[1.0]], [[0.5, 0.5]]], {}, "pad draws"),
        ([[["a"]]], {}, "real numbers"),
        ([[[np.nan, 1.0]]], {}, "NaN"),
        ([[[-0.5, 0.5, 1.0]]], {}, "between 0 and 1"),
        ([[[0.5, 0.5], [0.2, 0.2]]], {}, r"p\[0, 1\] sums to 0.4"),
        ([[[1.0]]], {"max_rounds": 0}, "max_rounds"),
        ([[[1.0]]], {"tolerance": -1}, "tolerance"),
    ],
)
def test_bad_input_is_explained(p, options, message):
    with pytest.raises(ValueError, match=message):
        stephens(p, **options)


def test_a_spent_iterator_and_a_misshapen_start_are_explained():
    _, p, _ = scrambled_draws(3)
    spent = iter([p])
    with pytest.raises(ValueError, match="fresh iterator"):
        stephens_streamed(lambda: spent)
    with pytest.raises(ValueError, match=r"shape \(24, 2\)"):
        stephens_streamed(lambda: [p], start=np.ones((24, 2)))


@given(seed=st.integers(0, 2**32), num_draws=st.integers(1, 90), cores=st.integers(1, 5))
def test_blocks_and_cores_change_nothing(seed, num_draws, cores):
    """Draws without structure take many rounds, in which only some blocks change."""
    p = np.random.default_rng(seed).dirichlet(np.ones(4), size=(num_draws, 20))
    given_p, whole = p.copy(), stephens(p)
    with patch.multiple(memberships, BLOCK_CELLS=1, num_cores=lambda: cores):
        divided = stephens(p)
    np.testing.assert_equal(divided[::2], whole[::2])
    np.testing.assert_allclose(divided.probabilities, whole.probabilities, rtol=1e-12)
    np.testing.assert_array_equal(p, given_p)
