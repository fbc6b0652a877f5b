"""Which moves make up a sweep."""

import math
from collections.abc import Callable, Sequence

from bayesclust_jax import devices
from bayesclust_jax.arguments import check_names
from bayesclust_jax.families import Items
from bayesclust_jax.mcmc import moves as m
from bayesclust_jax.mcmc.moves.occasional import Occasional
from bayesclust_jax.mcmc.moves.prior_births import BarelyObserved
from bayesclust_jax.mcmc.moves.twins import MergeTwins
from bayesclust_jax.mcmc.moves.walks import walked
from bayesclust_jax.mcmc.state import Model
from bayesclust_jax.partitions import FiniteMixture

type Moves = Sequence[m.Move | str] | str | None

BY_NAME: dict[str, Callable[[], m.Move]] = {
    move.name: move for move in (getattr(m, name) for name in m.__all__) if hasattr(move, "name")
}
FEW_ITEMS = 300  # up to which a cheap predictive makes a full collapsed pass the best
TEXTBOOK = ("collapsed_gibbs", "m1", "m2", "m3", "eject_absorb")


def check_moves(moves: Moves) -> list[m.Move] | None:
    """Moves, from themselves, their names or "textbook"."""
    if moves is None:
        return None
    if isinstance(moves, str) and moves == "textbook":
        moves = TEXTBOOK
    if not isinstance(moves, list | tuple) or not all(isinstance(x, m.Move | str) for x in moves):
        raise ValueError(
            f'moves must be a list such as [bc.moves.FRBT(), "m3"], or "textbook", not {moves!r}.'
        )
    check_names({move: None for move in moves if isinstance(move, str)}, BY_NAME, "move")
    return [BY_NAME[move]() if isinstance(move, str) else move for move in moves]


def _default(model: Model, items: Items, heated: bool, sharded: bool) -> list[m.Move]:
    """Counts that give each kind of move a similar share of the time, at any size.

    A parallel pass moves items among large clusters at a thirtieth of the cost of a collapsed one,
    which is therefore spent on the small clusters.
    """
    num_items, family = len(items.statistics), model.family
    block = 4 if num_items < 1000 else 32 if num_items < 50_000 else 256
    visits = min(max(3, math.isqrt(num_items) // 4), 256)
    if sharded or devices.is_accelerator():  # where a step costs much the same, however wide
        block, visits = max(block, num_items // 64), min(visits, 16)
    # With every component taken, a split must wait for a merge, which M3 makes in one step.
    fixed = isinstance(model.partition, FiniteMixture) and model.partition.is_fixed
    regrouping = [m.M3(tries=2, block=block)] if fixed else []
    few = (items.num_real if sharded else num_items) <= FEW_ITEMS
    if family.affinity_is_predictive and not heated and few:
        return [m.CollapsedGibbs(), m.SplitMerge(12), *regrouping]

    passes = 1 if family.gradient_scales else min(5, 1 + 1000 // num_items)
    labels: list[m.Move] = [m.ParallelGibbs(repeats=passes)]
    if items.barely_observed is not None:
        labels.append(BarelyObserved())
    gibbs = m.CollapsedGibbs(visits=visits)
    if family.gradient_scales:
        costly = [gibbs, m.SplitMerge(2, tries=2, block=block), *regrouping]
        labels += [MergeTwins()] if num_items > FEW_ITEMS else []
        return [*labels, *(Occasional(move, 0.02) if fixed else move for move in costly)]
    if not family.retained_priors:
        attempts = min(12, 2 + 15_000 // num_items)
        return [*labels, gibbs, m.SplitMerge(attempts, block=block), *regrouping]
    split_merge = m.SplitMerge(min(30, 1 + num_items // 2, 4 + 30_000 // num_items), block=block)
    return [m.Refresh(), m.RandomWalk(), *labels, gibbs, split_merge, *regrouping]


def schedule(
    model: Model,
    items: Items,
    moves: Sequence[m.Move] | None,
    heated: bool = False,
    sharded: bool = False,
) -> tuple[m.Move, ...]:
    """The given moves or the best we know, then one for each unknown that they leave out."""
    if moves is None:
        moves = _default(model, items, heated, sharded)
    hyper = m.ConcentrationGibbs() if model.partition.conjugate else m.ConcentrationWalk(repeats=3)
    retained, shared = model.family.retained_priors, model.family.shared_priors
    needs = {
        "retained": (walked(retained, model), m.RandomWalk()),
        "shared": (walked(shared, model), m.SharedWalk()),
        "gradient": (retained.keys() & model.family.gradient_scales, m.Hamiltonian()),
        "shared gradient": (shared.keys() & model.family.gradient_scales, m.SharedHamiltonian()),
        "latents": (items.latents is not None, m.ParallelGibbs()),
        "partition": (True, m.CollapsedGibbs()),
        "hyper": (model.partition.hyper_priors, hyper),
    }
    covered = {kind for move in moves for kind in move.updates}
    added = [move for kind, (exists, move) in needs.items() if exists and kind not in covered]
    if sharded and (unfit := [move.name for move in (*moves, *added) if not move.shardable]):
        raise ValueError(f'The move {unfit[0]} needs all items on one device. Use shard="chains".')
    return (*moves, *added)
