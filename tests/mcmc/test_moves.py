"""Each move, alone and heated, applied to independent draws from an enumerated posterior."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from bayesclust_jax.devices import CPU_OPTIONS
from bayesclust_jax.keys import light
from bayesclust_jax.mcmc import choices
from bayesclust_jax.mcmc import moves as m
from bayesclust_jax.mcmc.moves.occasional import Occasional
from bayesclust_jax.mcmc.moves.prior_births import BarelyObserved
from bayesclust_jax.mcmc.target import UNHEATED
from bayesclust_jax.partitions import DirichletProcess
from bayesclust_jax.runtime import full_precision
from tests.support import exact
from tests.support.sharded import in_shards

REPEATS = 4
# Some fifty statistics in each of forty cases: sound moves all pass 4.5 about 99 times in 100.
SOUND, BROKEN = 4.5, 6.0

# name: move, posterior, the decision to corrupt, and what must change
MOVES = {
    "gibbs": (m.CollapsedGibbs(), exact.timecourse, "choose", "together"),
    "gibbs on a subset": (m.CollapsedGibbs(visits=1), exact.timecourse, "choose", "together"),
    "parallel": (m.ParallelGibbs(), exact.timecourse, "choose", "latent"),
    "split-merge": (m.SplitMerge(2, block=1), exact.timecourse, "accept", "together"),
    "split-merge, one try": (m.SplitMerge(4, tries=1), exact.timecourse, "accept", "together"),
    "neal": (m.Neal(2), exact.timecourse, "accept", "together"),
    "frbt": (m.FRBT(2), exact.timecourse, "accept", "together"),
    "barely observed": (BarelyObserved(), exact.timecourse, "accept", "together"),
    "refresh": (m.Refresh(), exact.timecourse, "choose", "within_sd"),
    "walk": (m.RandomWalk(), exact.timecourse, "accept", "within_sd"),
    "reflected": (m.ReflectedWalk({"sampling_sd": 0.8}), exact.timecourse, "accept", "sampling_sd"),
    "conjugate": (m.ConcentrationGibbs(), exact.timecourse, "count", "concentration"),
    "toy gibbs": (m.CollapsedGibbs(3), exact.toy, "choose", "together"),
    "toy parallel": (m.ParallelGibbs(2), exact.toy, "choose", "together"),
    "toy split-merge": (m.SplitMerge(3), exact.toy, "accept", "together"),
    "toy frbt": (m.FRBT(), exact.toy, "accept", "together"),
    "toy refresh": (m.Refresh(), exact.toy, "choose", "location"),
    "toy walk": (m.RandomWalk(repeats=2), exact.toy, "accept", "location"),
    "toy shared": (m.SharedWalk(), exact.toy, "accept", "scale"),
    "toy concentration": (m.ConcentrationWalk(), exact.toy, "accept", "concentration"),
    "toy m3": (m.M3(2, block=2), partial(exact.toy, limit=4), "accept", "together"),
    "toy eject": (m.EjectAbsorb(3, 0.4), partial(exact.toy, limit=4), "accept", "together"),
    "hamiltonian": (m.Hamiltonian(0.8), exact.numpyro_toy, "accept", "location"),
    "shared hamiltonian": (m.SharedHamiltonian(2.0), exact.numpyro_toy, "accept", "scale"),
    "occasional": (
        Occasional(m.Refresh(), 0.5)._with(vacancy=0.0),
        partial(exact.toy, limit=4),
        "choose",
        "location",
    ),
    "numpyro gibbs": (m.CollapsedGibbs(visits=2), exact.numpyro_toy, "choose", "together"),
    "numpyro split-merge": (m.SplitMerge(1, tries=2), exact.numpyro_toy, "accept", "together"),
    "binary gibbs": (m.CollapsedGibbs(), exact.bernoulli, "choose", "together"),
    "binary gibbs, unheated": (
        m.CollapsedGibbs(visits=2),
        partial(exact.bernoulli, heat=1.0),
        "choose",
        "together",
    ),
    "binary parallel": (m.ParallelGibbs(), exact.bernoulli, "choose", "together"),
    "binary split-merge": (m.SplitMerge(2), exact.bernoulli, "accept", "together"),
    "binary frbt": (m.FRBT(), exact.bernoulli, "accept", "together"),
    "m1": (m.M1(2), exact.bernoulli, "accept", "together"),
    "m2": (m.M2(2), exact.bernoulli, "accept", "together"),
    "m3": (m.M3(4), partial(exact.bernoulli, heat=0.9), "accept", "together"),
    "eject": (m.EjectAbsorb(3), exact.bernoulli, "accept", "together"),
    "eject, two at most": (m.EjectAbsorb(3), partial(exact.bernoulli, 2), "accept", "together"),
    "levels gibbs, unheated": (
        m.CollapsedGibbs(),
        partial(exact.categorical, heat=1.0),
        "choose",
        "together",
    ),
    "levels parallel": (m.ParallelGibbs(), exact.categorical, "choose", "together"),
    "levels split-merge": (m.SplitMerge(2), exact.categorical, "accept", "together"),
    "gibbs in shards": (m.CollapsedGibbs(), exact.categorical, "choose", "together"),
    "subset in shards": (m.CollapsedGibbs(visits=2), exact.bernoulli, "choose", "together"),
    "parallel in shards": (m.ParallelGibbs(), exact.timecourse, "choose", "latent"),
    "split-merge in shards": (m.SplitMerge(2, block=2), exact.bernoulli, "accept", "together"),
    "curves split-merge in shards": (m.SplitMerge(2), exact.timecourse, "accept", "together"),
    "m3 in shards": (m.M3(4), partial(exact.bernoulli, heat=0.9), "accept", "together"),
}


def corrupt(monkeypatch, decision, amount):
    """Flatten a move's log ratio or log weights, or miscount the clusters, by a traced amount."""
    if decision == "count":
        sound = DirichletProcess.draw_hyper
        monkeypatch.setattr(
            DirichletProcess,
            "draw_hyper",
            lambda s, key, k, *rest: sound(s, key, k + amount, *rest),
        )
    else:
        sound = getattr(choices, decision)
        monkeypatch.setattr(choices, decision, lambda u, logs: sound(u, logs * (1 - amount)))


def features(states):
    """Label-free (draw, feature) functions of the state, by kind."""
    labels = states.labels
    first, second = np.triu_indices(labels.shape[1], 1)
    count = (states.sizes > 0).sum(1, keepdims=True)
    found = {
        "together": labels[:, first] == labels[:, second],
        "count": count == np.arange(1, labels.shape[1] + 1),
    }
    if states.item_statistics is not None:
        found["latent"] = states.item_statistics.reshape(len(labels), -1).round(8)
    size = np.take_along_axis(states.sizes, labels, axis=1)
    for name, values in states.retained.items():
        values = np.take_along_axis(values, labels, axis=1)
        found[name] = np.hstack([values, values[:, :2] ** 2, values[:, :2] * size[:, :2]])
    for name, values in (states.shared | states.hyper).items():
        found[name] = np.log(values)[:, None] * np.hstack(
            [count**0, count, np.log(values)[:, None]]
        )
    return {name: values.astype(float) for name, values in found.items()}


def largest_drift(before, after):
    """The largest mean change of any feature, in standard errors."""
    changes = np.hstack([after[name] - before[name] for name in before])
    changes = changes[:, (changes != 0).sum(0) > 30]
    return np.abs(changes.mean(0) / stats.sem(changes)).max()


def partition_p_value(labels, posterior):
    def code(labels):
        first, second = np.triu_indices(labels.shape[1], 1)
        return (labels[:, first] == labels[:, second]) @ (1 << np.arange(len(first)))

    possible = posterior.probabilities > 0
    seen = (code(labels)[:, None] == code(posterior.partitions[possible])).sum(0)
    expected = posterior.probabilities[possible] * len(labels)
    bins = np.unique(np.where(expected < 10, -1, np.arange(len(expected))), return_inverse=True)[1]
    return stats.chisquare(np.bincount(bins, seen), np.bincount(bins, expected)).pvalue


@pytest.mark.parametrize("case", MOVES)
def test_move_preserves_the_posterior_until_corrupted(case, monkeypatch):
    move, make_posterior, decision, changed = MOVES[case]

    @jax.jit(compiler_options=CPU_OPTIONS)
    def apply(states, model, items, amount):
        corrupt(monkeypatch, decision, amount)
        prepared = move.prepare(model, items)
        if case.endswith("in shards"):
            prepared = in_shards(prepared, posterior, monkeypatch)
        heat = UNHEATED if posterior.heat == 1 else jnp.asarray(posterior.heat)

        def repeat(inputs):
            def step(state, key):
                return prepared(key, state, model, items, heat)[0], None

            return jax.lax.scan(step, *inputs)[0]

        keys = jax.random.split(light(jax.random.key(0)), (exact.NUM_DRAWS, REPEATS))
        return jax.lax.map(repeat, (states, keys))

    with full_precision():
        posterior = make_posterior()
        arguments = posterior.states, posterior.model, posterior.items
        sound, broken = (jax.device_get(apply(*arguments, amount)) for amount in (0.0, 0.5))
        recounted = jax.device_get(jax.vmap(lambda state: state.recounted(posterior.items))(sound))
    before, after = features(jax.device_get(posterior.states)), features(sound)

    assert (before[changed] != after[changed]).any(1).mean() > 0.2
    assert largest_drift(before, after) < SOUND
    assert partition_p_value(sound.labels, posterior) > 1e-4
    assert largest_drift(before, features(broken)) > BROKEN
    assert not sound.overflow.any()
    np.testing.assert_array_equal(sound.sizes, recounted.sizes)
    np.testing.assert_allclose(sound.statistics, recounted.statistics, atol=1e-10)


def test_every_move_is_in_the_table():
    exported = {getattr(m, name) for name in m.__all__} - {m.Move, m.Info}
    assert exported <= {type(move) for move, *_ in MOVES.values()}
