"""What one replicate clusters: a resampled series, or a resampled average of subjects."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bayesclust_jax.runtime import Node
from bayesclust_jax.stability.bootstrap import block_lengths, sampler, unit_columns
from bayesclust_jax.stability.chain import width_for
from bayesclust_jax.stability.checks import check_indices
from bayesclust_jax.stability.kmeans import kmeans
from bayesclust_jax.stability.settings import Settings
from bayesclust_jax.stability.tree import lowest_members, tree_of

MATRIX_BYTES = 12  # by cell of a replicate's similarity matrix


class Source(Node):
    """The data that all replicates share. Each replicate adds a small array, its draw."""

    method: str
    algorithm: str

    @property
    def num_regions(self) -> int:
        raise NotImplementedError

    @property
    def nbytes(self) -> int:
        return sum(leaf.nbytes for leaf in jax.tree.leaves(self))

    @property
    def replicate_bytes(self) -> int:
        """What one replicate needs while it runs."""
        return MATRIX_BYTES * self.num_regions**2

    def labeller(self, scales: Array) -> Callable[[Array], Array]:
        """The function from one replicate's draw to its (scale, region) labels."""
        raise NotImplementedError

    def labels_in_turn(self, draws: Array, scales: Array, count: Array) -> Array:
        """(draw, scale, region) labels, of which only the first `count` are worked out."""
        label = self.labeller(scales)
        blank = jnp.zeros((len(draws), len(scales), self.num_regions), jnp.int32)
        return lax.fori_loop(0, count, lambda at, done: done.at[at].set(label(draws[at])), blank)

    def _cuts(self, similarity: Array, scales: Array) -> Array:
        tree = tree_of(similarity, self.num_regions, self.method, self.algorithm)
        return jax.vmap(lowest_members, (None, 0))(tree, scales)


class Resampled(Source):
    """One subject's series. A draw is the replicate's number, and then any rows given for it."""

    static = ("method", "algorithm", "bootstrap", "capacity")
    # NumPy arrays when built, and JAX's within a replicate.
    series: Any
    length: Any
    block_lengths: Any
    seed: Any

    def __init__(self, series: np.ndarray, settings: Settings, subject: int = 0) -> None:
        self.method, self.algorithm = settings.method, settings.algorithm
        self.capacity = max(settings.subject_scales) if self.method == "kmeans" else 0
        self.seed = np.random.SeedSequence([settings.seed, subject]).generate_state(2)
        self.length = np.int32(len(series))
        self.bootstrap, self.block_lengths = "given", np.ones(1, int)
        if isinstance(settings.resamples, int):
            self.bootstrap = settings.bootstrap
            self.block_lengths = block_lengths(self.bootstrap, settings.block_length, len(series))
        else:
            check_indices("resamples", settings.resamples, len(series), "observations")
        # Centred on a typical value, which an outlier cannot move, float32 keeps the detail.
        centred = series - np.median(series[:: -(-len(series) // 15)], axis=0)
        scaled = (centred / np.abs(centred).max(axis=0)).astype(np.float32)
        self.series = np.pad(scaled, ((0, _padded(len(series)) - len(series)), (0, 0)))

    @property
    def num_regions(self) -> int:
        return self.series.shape[1]

    @property
    def replicate_bytes(self) -> int:
        return super().replicate_bytes + 3 * self.series.nbytes

    def labeller(self, scales: Array) -> Callable[[Array], Array]:
        if self.bootstrap != "given":
            sample = sampler(self.series, self.length, self.bootstrap, self.block_lengths)

        def label(draw: Array) -> Array:
            key = jax.random.wrap_key_data(self.seed, impl="threefry2x32")
            key = jax.random.fold_in(key, draw[0])
            if self.bootstrap == "given":
                unit = unit_columns(self.series[draw[1:]], len(draw) - 1)
            else:
                unit = unit_columns(sample(key), self.length)
            if self.method == "kmeans":
                key = jax.random.fold_in(key, 2**32 - 1)  # a counter that the sample never reaches
                products = unit.T @ unit
                return lax.map(lambda scale: kmeans(key, products, scale, self.capacity), scales)
            if self.algorithm == "chain":
                unit = jnp.pad(unit, ((0, 0), (0, width_for(self.num_regions) - self.num_regions)))
            return self._cuts(unit.T @ unit, scales)

        return label


def draws_for(resamples: int | np.ndarray) -> np.ndarray:
    rows = np.empty((resamples, 0), int) if isinstance(resamples, int) else resamples
    return np.column_stack([np.arange(len(rows)), rows]).astype(np.int32)


def _padded(length: int) -> int:
    """At most an eighth more, so that subjects of similar lengths share compiled code."""
    step = 1 << max(length.bit_length() - 4, 3)
    return -(-length // step) * step


class Averaged(Source):
    """The subjects' stability matrices, in any unit. A draw is a weight for each subject."""

    static = ("method", "algorithm")

    def __init__(self, matrices: np.ndarray, method: str, algorithm: str) -> None:
        self.matrices, self.method, self.algorithm = matrices, method, algorithm

    @property
    def num_regions(self) -> int:
        return self.matrices.shape[-1]

    def labeller(self, scales: Array) -> Callable[[Array], Array]:
        def add(total: Array, subject: Any) -> tuple[Array, None]:
            weight, matrix = subject
            return total + weight * matrix.astype(total.dtype), None

        def label(weights: Array) -> Array:
            # A product would first copy all the subjects' one-byte counts as floats.
            zero = jnp.zeros(self.matrices.shape[1:], weights.dtype)
            total, _ = lax.scan(add, zero, (weights, self.matrices), unroll=8)
            return self._cuts(total, scales)

        return label
