"""How much more similar regions are to their own cluster than to the next best."""

import numpy as np
from scipy.sparse import csr_array

from bayesclust_jax.stability.tree import Tree, cut


def sums_by_cluster(matrix: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(region, cluster) sums over the members other than the region. Label -1 is in none."""
    members = np.argsort(labels, kind="stable")[np.count_nonzero(labels < 0) :]
    ends = np.bincount(labels[members] + 1).cumsum()
    indicator = csr_array((np.ones(len(members)), members, ends), (len(ends) - 1, len(labels)))
    sums = (indicator @ matrix).T
    sums[members, labels[members]] -= matrix[members, members]
    return sums


def within_and_between(matrix: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Mean similarity to the rest of the region's cluster, and the largest to another cluster.

    With one cluster the two are equal, so that silhouettes are 0.
    """
    sums, sizes = sums_by_cluster(matrix, labels), np.bincount(labels)
    own = np.arange(len(labels)), labels
    within, means = sums[own] / np.maximum(sizes[labels] - 1, 1), sums / sizes
    means[own] = -np.inf
    return within, means.max(axis=1) if labels.any() else within


def contrast_curve(matrix: np.ndarray, tree: Tree, last: int) -> np.ndarray:
    """The mean silhouette at each cut of the tree, from 1 to `last` clusters."""
    sums, inside, merges = _top_nodes(matrix, tree, last)
    sizes = inside.sum(axis=1)
    within = sums.sum(axis=1, where=inside) / np.maximum(sizes - 1, 1)
    means = np.divide(sums, sizes[:, None], out=sums)
    means[inside] = -np.inf

    # A union's mean lies between those of its parts, so a node that has split can stay in the
    # running for each region's best other cluster.
    curve, total, between = np.zeros(last), within[-1], np.full(len(matrix), -np.inf)
    for at, (first, second, union) in enumerate(reversed(merges), start=1):
        total += within[first] + within[second] - within[union]
        np.maximum(between, np.maximum(means[first], means[second]), out=between)
        curve[at] = total - between.sum()
    return curve / len(matrix)


def _top_nodes(
    matrix: np.ndarray, tree: Tree, last: int
) -> tuple[np.ndarray, np.ndarray, list[tuple[int, int, int]]]:
    """The (node, region) sums and members of `last` clusters and all their unions; the merges."""
    labels = np.array(cut(tree, last), dtype=np.intp)
    sums, inside = (
        np.empty((2 * last - 1, len(labels))),
        np.zeros((2 * last - 1, len(labels)), bool),
    )
    sums[:last], inside[labels, np.arange(len(labels))] = sums_by_cluster(matrix, labels).T, True
    pairs = labels[np.stack([tree.first, tree.second], axis=1)[len(labels) - last :]]
    nodes, merges = list(range(last)), []
    for union, (i, j) in enumerate(pairs.tolist(), start=last):
        first, second, nodes[i] = nodes[i], nodes[j], union
        sums[union], inside[union] = sums[first] + sums[second], inside[first] | inside[second]
        merges.append((first, second, union))
    return sums, inside, merges
