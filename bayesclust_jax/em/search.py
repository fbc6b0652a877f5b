"""The search for the best optimum: many short runs, of which the best go on and are perturbed."""

from collections.abc import Iterable
from functools import partial
from itertools import batched, chain

import numpy as np

from bayesclust_jax.em import starts
from bayesclust_jax.em.runs import Mass, Run, Runner, ranked

SHORT_STEPS, LONG_STEPS = 20, 100
TOLERANCE = 1e-5  # gain per step and item, below which a run is near enough its top to be compared
SAME = 1e-4  # per item: optima that are nearer than this count as one
GROUP = 32  # starts that search together; separate groups seldom get stuck in the same place
MOST_GROUPS = 16  # whose runs are held at once
STARTS_PER_WAIT = 8  # a larger group waits more rounds for a gain
NUM_CONTINUED, NUM_PARENTS, MAX_ROUNDS = 8, 4, 40


def search(
    runner: Runner, rng: np.random.Generator, num_starts: int, smaller: np.ndarray | None = None
) -> list[Run]:
    """The best distinct optima, best first. `smaller` is the membership found with a lower K."""
    if runner.num_components == 1:
        return runner.start([(rng, [lambda _: runner.counts[:, None]])], 2, 0.0)[0]
    best: list[Run] = []
    for firsts in batched(range(0, num_starts, GROUP), MOST_GROUPS):
        sizes = [min(GROUP, num_starts - first) for first in firsts]
        active = groups = [_Group(runner, rng.spawn(1)[0], size, smaller) for size in sizes]
        while active := [group for group in active if not group.done]:
            for group, runs in zip(active, _race(runner, active), strict=True):
                group.take(runs)
        best = _distinct(chain(best, *(group.best for group in groups)), groups[0].same)
    return best


class _Group:
    """A search of its own, a round at a time, so that the rounds of several share the devices."""

    def __init__(
        self, runner: Runner, rng: np.random.Generator, size: int, smaller: np.ndarray | None
    ) -> None:
        self.runner, self.rng, self.size, self.smaller = runner, rng, size, smaller
        self.same, self.patience = SAME * runner.counts.sum(), size // STARTS_PER_WAIT
        self.num_rounds, self.idle, self.done = 0, 0, False
        self.best: list[Run] = []
        self.parents: dict[tuple[bool, float], np.ndarray] = {}

    def masses(self) -> list[Mass]:
        """The starts of the next round."""
        counts, count, size = self.runner.counts, self.runner.num_components, self.size
        if self.best:
            known = self.parents
            self.parents = {
                run.rank: known[run.rank] if run.rank in known else self.runner.memberships(run)[0]
                for run in self.best
            }
            return [
                partial(starts.perturbed, counts=counts, parents=[*self.parents.values()])
            ] * size
        masses: list[Mass] = [partial(starts.fresh, counts=counts, num_components=count)] * size
        if self.smaller is not None:
            mass, num_new = self.smaller * counts[:, None], count - self.smaller.shape[1]
            masses[: size // 3] = [partial(starts.split, mass=mass, num_new=num_new)] * (size // 3)
        return masses

    def take(self, runs: list[Run]) -> None:
        """The runs of a round, best first."""
        before, self.best = self.best, _distinct(self.best + runs, self.same)
        if not before:
            # If most starts end at the best optimum, there is hardly a better one to find.
            self.done = not _beats(self.best[0], runs[3 * len(runs) // 4], self.same)
            return
        improved = _beats(self.best[0], before[0], self.same)
        # Each gain is a sign of a rugged objective, which deserves a longer wait for the next.
        self.idle, self.patience = 0 if improved else self.idle + 1, self.patience + improved
        self.num_rounds += 1
        self.done = self.idle >= self.patience or self.num_rounds == MAX_ROUNDS


def _race(runner: Runner, groups: list[_Group]) -> list[list[Run]]:
    """Short runs from every start, and longer ones from each group's best; all, best first."""
    tolerance = TOLERANCE * runner.counts.sum()
    short = runner.start([(group.rng, group.masses()) for group in groups], SHORT_STEPS, tolerance)

    def promising(runs: list[Run]) -> list[Run]:
        count = min(NUM_CONTINUED, -(-len(runs) // 2))
        return runs[: count + -count % runner.batch_size]

    longer = runner.resume([promising(runs) for runs in short], LONG_STEPS, tolerance)
    return [ranked(new + old[len(new) :]) for new, old in zip(longer, short, strict=True)]


def _beats(run: Run, other: Run, margin: float) -> bool:
    return run.rank < (other.rank[0], other.rank[1] - margin)


def _distinct(runs: Iterable[Run], same: float) -> list[Run]:
    kept: list[Run] = []
    for run in ranked(runs):
        if not kept or run.rank[1] - kept[-1].rank[1] > same:
            kept.append(run)
    return kept[:NUM_PARENTS]
