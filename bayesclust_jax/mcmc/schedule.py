"""Which moves make up a sweep."""

from collections.abc import Sequence

from bayesclust_jax.families import Items
from bayesclust_jax.mcmc import moves as m
from bayesclust_jax.mcmc.moves.prior_births import BarelyObserved
from bayesclust_jax.mcmc.state import Model
from bayesclust_jax.priors import unknowns

LARGE = 1000  # items beyond which the parallel sweep replaces most sequential updates


def _default(model: Model, items: Items) -> list[m.Move]:
    num_items = len(items.statistics)
    moves: list[m.Move] = [m.Refresh(), m.RandomWalk()] if model.family.retained_priors else []
    if num_items > LARGE or items.latents is not None:
        moves.append(m.ParallelGibbs())
    if items.barely_observed is not None:
        moves.append(BarelyObserved())
    if num_items > LARGE:
        return [
            *moves,
            m.CollapsedGibbs(visits=max(32, num_items // 500)),
            m.SplitMerge(4, block=32, particles=2),
        ]
    return [*moves, m.CollapsedGibbs(), m.SplitMerge(min(20, num_items // 4 + 1))]


def schedule(model: Model, items: Items, moves: Sequence[m.Move] | None) -> tuple[m.Move, ...]:
    """The given moves or the best we know, then one for every unknown that they leave unexplored."""
    if moves is None:
        moves = _default(model, items)
    elif not isinstance(moves, Sequence) or not all(isinstance(move, m.Move) for move in moves):
        raise ValueError(f"moves must be a list such as [bc.moves.FRBT()], not {moves!r}.")
    hyper = m.ConcentrationGibbs() if model.partition.conjugate else m.ConcentrationWalk(repeats=3)
    needs = {
        "retained": (model.family.retained_priors, m.RandomWalk()),
        "shared": (model.family.shared_priors, m.SharedWalk()),
        "latents": (items.latents is not None, m.ParallelGibbs()),
        "partition": (True, m.CollapsedGibbs()),
        "hyper": (unknowns(model.partition.priors), hyper),
    }
    covered = {kind for move in moves for kind in move.updates}
    added = [move for kind, (exists, move) in needs.items() if exists and kind not in covered]
    return (*moves, *added)
