"""How many chains a run has, and how long they run."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bayesclust_jax.arguments import check_count
from bayesclust_jax.mcmc.replicas import Ladder, check_ladder
from bayesclust_jax.mcmc.state import Problem

FEWEST_CHAINS = 4
NUM_WARMUP = 150
TUNING_SWAPS = 400  # that the warm-up of a self-tuning ladder lasts
FIRST_CHECK = 250  # draws per chain, if there are few
FEWEST_DRAWS = 32  # per chain, however many there are
MOST_DRAWS = 1000  # per chain, if there are few; a run that needs more is thinned further instead
DEFAULT_BYTES = 400_000_000  # at which the kept draws of all chains aim
MOST_INDEPENDENT = 16  # chains, beyond which they branch from a few superchains


class Plan(NamedTuple):
    """The arguments of `Mixture.sample`. Counts of sweeps run from the end of warm-up."""

    num_chains: int = FEWEST_CHAINS
    num_superchains: int = FEWEST_CHAINS
    num_warmup: int = NUM_WARMUP
    num_samples: int | None = None
    thinning: int = 1
    max_sweeps: int | None = None
    seed: int = 0
    ladder: Ladder | None = None

    @property
    def num_replicas(self) -> int:
        return len(self.ladder.heats) if self.ladder else 1

    @property
    def first_check(self) -> int:
        """Draws per chain."""
        return max(FEWEST_DRAWS, FIRST_CHECK // self._sharing)

    def most_draws(self, bytes_per_draw: int) -> int:
        """Per chain; fewer when a draw is large."""
        affordable = max(self.first_check, DEFAULT_BYTES // max(bytes_per_draw, 1))
        return min(max(FEWEST_DRAWS, MOST_DRAWS // self._sharing), affordable)

    @property
    def _sharing(self) -> int:
        """Branches of one superchain share the length that it would have had."""
        return self.num_chains // self.num_superchains

    def with_chains(self, count: int, superchains: int | None, nested: bool = False) -> "Plan":
        if superchains is None:
            superchains = FEWEST_CHAINS if count <= 32 else 2 * FEWEST_CHAINS
            if count % superchains or not (nested or count > MOST_INDEPENDENT):
                superchains = count
        elif count % check_count("num_superchains", superchains):
            raise ValueError(f"num_superchains, {superchains}, must divide num_chains, {count}.")
        return self._replace(num_chains=count, num_superchains=int(superchains))


def default_budget(problem: Problem) -> int:
    """Sweeps per chain after which a run gives up on converging."""
    return int(np.clip(100_000_000 // int(problem.items.num_real), 2_000, 100_000))


def check_length(num_samples: Any, max_sweeps: Any, thinning: int) -> tuple[Any, Any]:
    if num_samples is not None and max_sweeps is not None:
        raise ValueError("max_sweeps limits a run without num_samples. Give only one of them.")
    return (
        None if num_samples is None else check_count("num_samples", num_samples, thinning),
        None if max_sweeps is None else check_count("max_sweeps", max_sweeps, 2 * thinning),
    )


def check_plan(
    num_warmup: int | None,
    num_samples: int | None,
    thinning: int,
    max_sweeps: int | None,
    seed: int,
    heats: int | str | Sequence[float] | None,
    swap_every: int,
) -> Plan:
    """A plan for the fewest chains."""
    thinning = check_count("thinning", thinning)
    num_samples, max_sweeps = check_length(num_samples, max_sweeps, thinning)
    ladder = None if heats is None else check_ladder(heats, swap_every)
    if num_warmup is None:
        num_warmup = TUNING_SWAPS * swap_every if ladder and ladder.tuned else NUM_WARMUP
    return Plan(
        num_warmup=check_count("num_warmup", num_warmup, least=0),
        num_samples=num_samples,
        thinning=thinning,
        max_sweeps=max_sweeps,
        seed=check_count("seed", seed, least=0),
        ladder=ladder,
    )
