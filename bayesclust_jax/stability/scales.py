"""Which scales matter: peaks of contrast, and MSTEPS. Ratios such as 0.7 are kept exact."""

from collections.abc import Iterable, Sequence

import numpy as np

TOLERANCE = 0.05  # the share of the grid's stability that MSTEPS may leave unexplained
NUM_RANDOM_SETS = 100
DECAY = 0.25
BLOCK_CELLS = 2**20


def default_grid(num_regions: int) -> list[int]:
    """Each about 1.4 times the last, from 2 to a third of the regions or 200."""
    largest = int(np.clip(num_regions // 3, 2, 200))
    count = 1 + round(np.log(largest / 2) / np.log(1.4))
    return np.unique(np.geomspace(2, largest, count).round().astype(int)).tolist()


def neighbours(scale: int, num_regions: int) -> list[int]:
    """The seven group scales tried for a subject scale, which may repeat."""
    return [min(num_regions, -(-scale * tenths // 10)) for tenths in range(7, 14)]


def best_of(curve: np.ndarray, least: int = 1, most: int | None = None) -> int:
    """The fewest clusters at which contrast is best, rounding aside."""
    allowed = curve[least - 1 : most]
    return least + int(np.argmax(allowed >= allowed.max() - 1e-12 * np.abs(curve).max()))


def best_cut(curve: np.ndarray, scale: int) -> int:
    """The cut of best contrast from scale / 1.3 to scale / 0.7."""
    return best_of(curve, -(-10 * scale // 13), 10 * scale // 7)


def peaks(scales: Sequence[int], curves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By cut, the best contrast among the scales near it, and whether no near cut beats it."""
    cuts = np.arange(1, curves.shape[1] + 1)

    def best_near(positions: np.ndarray, values: np.ndarray) -> np.ndarray:
        near = (positions[:, None] >= 7 * cuts // 10) & (positions[:, None] <= -(-13 * cuts // 10))
        return np.fmax.reduce(np.where(near, values, np.nan), axis=0)

    best = best_near(np.array(scales), curves)
    return best, (best >= best_near(cuts, best[:, None])) & (cuts > 1)


def select(
    scales: Sequence[int],
    matrices: Sequence[np.ndarray],
    unit: int,
    contrasts: Sequence[float],
    seed: int,
) -> tuple[list[int], float]:
    """MSTEPS: a few scales whose matrices predict the others, and the share they leave over.

    `scales` increase, and a matrix divided by `unit` is a stability matrix.
    """
    grid, num_regions = np.array(scales), len(matrices[0])
    gram = _gram(grid, matrices, unit)
    nearest = np.searchsorted(grid[:-1] + grid[1:], 2 * np.arange(2, grid[-1] + 1), side="right")
    weights = np.maximum(contrasts, 0) * np.bincount(nearest, minlength=len(grid))
    total = weights @ gram.diagonal()
    if total <= 0:
        return [scales[0]], 0.0

    def residuals(chosen: list[int]) -> np.ndarray:
        errors = np.eye(len(grid)) - _coefficients(grid, sorted(chosen), num_regions)
        return weights * np.maximum(((errors @ gram) * errors).sum(axis=1), 0) / total

    def score(chosen: list[int]) -> float:
        return float(residuals(chosen).sum())

    def additions(chosen: list[int]) -> Iterable[list[int]]:
        return ([*chosen, other] for other in range(len(grid)) if other not in chosen)

    def random_set(size: int) -> list[int]:
        chosen: list[int] = []
        while len(chosen) < size and (left := residuals(chosen)).any():
            chosen.append(int(rng.choice(len(grid), p=left / left.sum())))
        return chosen

    greedy: list[int] = []
    while score(greedy) > TOLERANCE:
        greedy = min(additions(greedy), key=score)
    rng = np.random.default_rng(seed)
    best = min([greedy, *(random_set(len(greedy)) for _ in range(NUM_RANDOM_SETS))], key=score)
    while True:
        swaps = (swap for out in best for swap in additions([at for at in best if at != out]))
        swapped = min(swaps, key=score)
        if score(swapped) >= score(best):
            return sorted(grid[best].tolist()), score(best)
        best = swapped


def _gram(grid: np.ndarray, matrices: Sequence[np.ndarray], unit: int) -> np.ndarray:
    """Dot products, over pairs of regions, of the stabilities in excess of chance."""
    size, chance = len(matrices[0]), 1 / grid[:, None]
    gram, step = np.zeros((len(grid), len(grid))), max(1, BLOCK_CELLS // (size * len(grid)))
    for start in range(0, size, step):
        upper = np.arange(start, size)[:step, None] < np.arange(size)
        pairs = np.stack([matrix[start : start + step][upper] for matrix in matrices])
        excess = np.maximum(pairs / unit - chance, 0) / (1 - chance)
        gram += excess @ excess.T
    return gram


def _coefficients(grid: np.ndarray, chosen: list[int], num_regions: int) -> np.ndarray:
    """Row k weighs the chosen scales' matrices to predict that of scale k."""
    coefficients = np.zeros((len(grid), len(grid)))
    for at in chosen:
        coefficients[:, at] = np.interp(grid, grid[chosen], np.equal(chosen, at))
    if chosen:
        top, height = chosen[-1], grid**-DECAY - num_regions**-DECAY
        coefficients[top + 1 :, top] = height[top + 1 :] / height[top]
    return coefficients
