"""One partition that stands for the posterior (Wade and Ghahramani 2018).

With f(x) = x log x, the mean variation of information between a partition and the draws is, up to
a constant and a factor of 1 / items, a sum over the partition's clusters S of

    f(|S|) - 2 / draws * (sum over the blocks B of all draws of f(|S & B|)).

Here a *block* is a cluster of one draw, and a *cluster* belongs to the partition being improved.
The draws' contingency tables, stacked into one (block, cluster) table, thus price every change.
"""

import numpy as np
from scipy import sparse
from scipy.special import xlogy

from bayesclust_jax.summaries.subsampling import from_every_cluster

# Smaller gains are rounding error, and acting on them could cycle.
MIN_GAIN = 1e-8
MAX_SEARCHED_ITEMS = 20_000
MIN_SIZE, MIN_SHARE = 10, 0.03  # of the items, in a sizeable cluster
LLOYD_ROUNDS = 5


def point_partition(
    allocations: np.ndarray, max_clusters: int | None = None, keep_apart: bool = False
) -> np.ndarray:
    """The partition with the least mean variation of information to the draws.

    `allocations` is a (draw, item) array of integer labels, which may differ between draws. The
    result numbers the clusters from 0 by decreasing size, and equal sizes by their first item.
    It has at most `max_clusters`. This loss merges clusters that overlap. With `keep_apart`, if it
    leaves fewer sizeable clusters than nine draws in ten have, the result is instead a typical draw
    whose items have been moved to the cluster that they are most often with.

    The search is greedy and deterministic. It moves items, merges clusters and splits them, from
    several starts, so it can end at a local optimum. Time is linear in draws and in items.
    """
    allocations = np.asarray(allocations)
    if allocations.ndim != 2 or allocations.size == 0:
        raise ValueError(
            f"allocations must be a non-empty (draw, item) array, not of shape {allocations.shape}"
        )
    if allocations.shape[1] > MAX_SEARCHED_ITEMS:
        return _from_a_sample(allocations, max_clusters, keep_apart)
    return _searched(allocations, max_clusters, keep_apart)


def _from_a_sample(
    allocations: np.ndarray, max_clusters: int | None, keep_apart: bool
) -> np.ndarray:
    """Search among items from every cluster of one draw, and give the rest their best cluster."""
    chosen, stands_for = representatives(allocations, MAX_SEARCHED_ITEMS)
    labels = _searched(allocations[:, chosen], max_clusters, keep_apart)
    extended = nearest_clusters(allocations, allocations[:, chosen], labels, stands_for)
    extended[chosen] = labels
    return _number_by_size(extended)


def representatives(allocations: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Items from every cluster of the last draw, and how many of its members each stands for."""
    chosen = from_every_cluster(allocations[-1], most)
    strata = allocations[-1, chosen]
    return chosen, np.bincount(allocations[-1])[strata] / np.bincount(strata)[strata]


def nearest_clusters(
    allocations: np.ndarray, sample: np.ndarray, labels: np.ndarray, stands_for: np.ndarray
) -> np.ndarray:
    """Each item's best among the clusters that `labels` makes of a (draw, item) `sample`."""
    sizes = np.bincount(labels, stands_for)
    costs = np.tile(np.log1p(sizes), (allocations.shape[1], 1)).astype(np.float32)
    for draw, sampled in zip(allocations, sample, strict=True):
        table = np.zeros((int(max(draw.max(), sampled.max())) + 1, len(sizes)), np.float32)
        np.add.at(table, (sampled, labels), stands_for)
        costs -= (2 / len(allocations) * np.log1p(table)).take(draw, axis=0)
    return costs.argmin(1)


def _searched(allocations: np.ndarray, max_clusters: int | None, keep_apart: bool) -> np.ndarray:
    draws = _Draws(allocations, max_clusters)
    visited: set[bytes] = set()
    optima = [_descend(draws, start, visited) for start in _starts(allocations, draws.max_clusters)]
    best = min((labels for labels in optima if labels is not None), key=draws.loss)
    if keep_apart:
        counts = np.array([_num_sizeable(draw) for draw in allocations])
        if _num_sizeable(best) < (least := np.quantile(counts, 0.1, method="lower")):
            typical = _starts(allocations[counts >= least], draws.max_clusters)[0]
            return max(best, _centred(draws, _number_by_size(typical)), key=_num_sizeable)
    return best


def _num_sizeable(labels: np.ndarray) -> int:
    sizes = np.bincount(labels)
    return int((sizes >= max(MIN_SIZE, MIN_SHARE * len(labels))).sum())


def _centred(draws: "_Draws", labels: np.ndarray) -> np.ndarray:
    """Lloyd's k-means on the items' vectors of blocks."""
    for _ in range(LLOYD_ROUNDS):
        centres = draws.table(labels) / np.bincount(labels)
        nearness = 2 * (draws.item_in_block @ centres) - (centres**2).sum(0)
        labels, before = _number_by_size(nearness.argmax(1)), labels
        if np.array_equal(labels, before):
            break
    return labels


class _Draws:
    """The draws as sets of blocks, and the loss that they define."""

    def __init__(self, allocations: np.ndarray, max_clusters: int | None = None) -> None:
        self.num_draws, self.num_items = allocations.shape
        self.max_clusters = max_clusters or self.num_items
        index_type = sparse.get_index_dtype(maxval=allocations.size)
        self.blocks = np.empty((self.num_items, self.num_draws), index_type)
        self.num_blocks = 0
        for index, draw in enumerate(allocations):
            slots = np.unique(draw)
            self.blocks[:, index] = self.num_blocks + np.searchsorted(slots, draw)
            self.num_blocks += len(slots)
        row_starts = np.arange(self.num_items + 1, dtype=index_type) * self.num_draws
        self.item_in_block = sparse.csr_array(
            (np.ones(allocations.size), self.blocks.ravel(), row_starts)
        )
        counts = np.arange(self.num_items + 2)
        self.xlogx = xlogy(counts, counts)
        self.xlogx_step = np.diff(self.xlogx)

    def overlaps(self, items: np.ndarray) -> np.ndarray:
        """How many of these items each block holds."""
        return np.bincount(self.blocks[items].ravel(), minlength=self.num_blocks)

    def table(self, labels: np.ndarray) -> np.ndarray:
        """The (block, cluster) contingency table."""
        width = int(labels.max()) + 1
        cells = self.blocks * np.intp(width)
        cells += labels[:, None]
        return np.bincount(cells.ravel(), minlength=self.num_blocks * width).reshape(-1, width)

    def cost(self, overlaps: np.ndarray) -> np.ndarray:
        """The term of the loss for one cluster's overlaps, or for each column of a table."""
        sizes = overlaps.sum(axis=0) // self.num_draws
        return self.xlogx[sizes] - 2 * self.xlogx[overlaps].sum(axis=0) / self.num_draws

    def loss(self, labels: np.ndarray) -> float:
        return float(self.cost(self.table(labels)).sum())


def _starts(allocations: np.ndarray, max_clusters: int) -> list[np.ndarray]:
    """The draws that look best on a sample of the draws and items, and a single cluster."""
    num_draws, num_items = allocations.shape
    rng = np.random.default_rng(0)
    pool = allocations[rng.permutation(num_draws)[:100]]
    sample = pool[:, rng.permutation(num_items)[:500]]
    sample_draws = _Draws(sample)
    losses = [sample_draws.loss(_number_by_size(draw)) for draw in sample]
    # Small problems have the most local optima, and can afford the most starts.
    num_starts = np.clip(1_500_000 // allocations.size, 3, 20)
    best = pool[np.argsort(losses, kind="stable")]
    allowed = [draw for draw in best if len(np.unique(draw)) <= max_clusters]
    return [*allowed[:num_starts], np.zeros(num_items, int)]


def _descend(draws: _Draws, labels: np.ndarray, visited: set[bytes]) -> np.ndarray | None:
    """A local optimum, or None on joining the path of an earlier descent."""
    while True:
        labels = _number_by_size(labels)
        if labels.tobytes() in visited:
            return None
        visited.add(labels.tobytes())
        table = draws.table(labels)
        for change in (_move_items, _merge_clusters, _split_clusters):
            changed = change(draws, labels, table)
            if not np.array_equal(changed, labels):
                labels = changed
                break
        else:
            return labels


def _move_items(draws: _Draws, labels: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Move the items that are better off in another cluster, or in a new one."""
    step, weight = draws.xlogx_step, 2 / draws.num_draws
    table = np.pad(table, [(0, 0), (0, 1)])
    sizes = np.bincount(labels, minlength=table.shape[1])

    # What each item would add to each cluster's cost, with the item first taken out of its own.
    costs = step[sizes] - weight * (draws.item_in_block @ step[table])
    own_steps = step[table - 1][draws.blocks, labels[:, None]]
    own_costs = step[sizes[labels] - 1] - weight * own_steps.sum(axis=1)
    costs[np.arange(draws.num_items), labels] = own_costs
    gains = own_costs - costs.min(axis=1)
    movers = np.flatnonzero(gains > MIN_GAIN)

    # Each move changes the others' gains, so price them again one by one, the largest first.
    labels = labels.copy()
    for item in movers[np.argsort(-gains[movers], kind="stable")]:
        blocks, source = draws.blocks[item], labels[item]
        overlaps = table[blocks]
        overlaps[:, source] -= 1
        sizes[source] -= 1
        item_costs = step[sizes] - weight * step[overlaps].sum(axis=0)
        if np.count_nonzero(sizes) >= draws.max_clusters:
            item_costs[sizes == 0] = np.inf
        target = item_costs.argmin()
        if item_costs[source] - item_costs[target] > MIN_GAIN:
            labels[item] = target
            table[blocks, source] -= 1
            table[blocks, target] += 1
        sizes[labels[item]] += 1
        if sizes.all():
            table, sizes = np.pad(table, [(0, 0), (0, 1)]), np.append(sizes, 0)
    return labels


def _merge_clusters(draws: _Draws, labels: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Merge disjoint pairs of clusters, those that gain most first."""

    def growth(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return draws.xlogx[first + second] - draws.xlogx[first] - draws.xlogx[second]

    sizes = np.bincount(labels)
    gains = np.zeros((len(sizes), len(sizes)))
    for cluster in range(1, len(sizes)):
        touched = table[table[:, cluster] > 0]
        shared = growth(touched[:, [cluster]], touched[:, :cluster]).sum(axis=0)
        gains[cluster, :cluster] = 2 * shared / draws.num_draws
        gains[cluster, :cluster] -= growth(sizes[cluster], sizes[:cluster])

    merged_into = np.arange(len(sizes))
    while gains.max() > MIN_GAIN:
        pair = list(np.unravel_index(gains.argmax(), gains.shape))
        merged_into[pair[0]] = pair[1]
        gains[pair, :] = gains[:, pair] = 0
    return merged_into[labels]


def _split_clusters(draws: _Draws, labels: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Cut each cluster in two along the direction in which its items differ most, if that pays."""
    labels = labels.copy()
    for cluster, overlaps in enumerate(table.T):
        if labels.max() + 1 >= draws.max_clusters:
            break
        members = np.flatnonzero(labels == cluster)
        scores = _principal_scores(draws.item_in_block[members])
        part = members[scores > 0]
        part_overlaps = draws.overlaps(part)
        split_cost = draws.cost(part_overlaps) + draws.cost(overlaps - part_overlaps)
        if draws.cost(overlaps) - split_cost > MIN_GAIN:
            labels[part] = labels.max() + 1
    return labels


def _principal_scores(rows: sparse.csr_array) -> np.ndarray:
    """Roughly the rows' first principal component, up to scale, by power iteration."""
    columns = rows.T
    scores = np.random.default_rng(0).normal(size=rows.shape[0])
    for _ in range(6):
        scores = rows @ (columns @ (scores - scores.mean()))
    return scores - scores.mean()


def _number_by_size(labels: np.ndarray) -> np.ndarray:
    _, first_items, clusters, sizes = np.unique(
        labels, return_index=True, return_inverse=True, return_counts=True
    )
    return np.argsort(np.lexsort((first_items, -sizes)))[clusters]
