"""Independent draws from small heated posteriors, found by enumerating every partition."""

from functools import cache
from typing import NamedTuple

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
from scipy import special, stats

from bayesclust_jax.data import timecourse as read
from bayesclust_jax.families import Bernoulli, Categorical, Items, NumPyroFamily, TimeCourse
from bayesclust_jax.families.timecourse import statistics
from bayesclust_jax.mcmc.state import Model, State
from bayesclust_jax.partitions import DirichletProcess, FiniteMixture
from tests.support import dense
from tests.support.toy import Toy

NUM_DRAWS = 20_000
HEAT = 0.7
WEIGHT_CONCENTRATION = 0.7


class Posterior(NamedTuple):
    model: Model
    items: Items
    states: State  # with a leading axis of draws
    partitions: np.ndarray
    probabilities: np.ndarray
    heat: float = HEAT
    data: object = None


def all_partitions(num_items):
    rows = [[0]]
    for _ in range(num_items - 1):
        rows = [[*row, label] for row in rows for label in range(max(row) + 2)]
    return np.array(rows)


def subsets_of(labels):
    """(..., slot) bit masks of each slot's members."""
    index = np.arange(labels.shape[-1])
    return (labels[..., None, :] == index[:, None]) @ (1 << index)


def members_of(subset, num_items):
    return (subset >> np.arange(num_items)) & 1 == 1


def pick(rng, log_weights, size):
    return rng.choice(len(log_weights), size, p=special.softmax(log_weights))


def midpoints(count):
    return (np.arange(count) + 0.5) / count


def chinese_restaurant(partitions, concentrations):
    """(partition, concentration) log probabilities."""
    sizes = np.bitwise_count(subsets_of(partitions)).astype(int)
    return (
        special.gammaln(np.maximum(sizes, 1)).sum(1)[:, None]
        + (sizes > 0).sum(1)[:, None] * np.log(concentrations)
        + special.gammaln(concentrations)
        - special.gammaln(concentrations + partitions.shape[1])
    )


def finite_mixture(partitions, p_components, concentration):
    """(partition, K - 1) log probabilities, summed over the labellings."""
    sizes = np.bitwise_count(subsets_of(partitions)).astype(int)
    counts, occupied = np.arange(1, len(p_components) + 1), (sizes > 0).sum(1)[:, None]
    with np.errstate(divide="ignore"):
        return (
            np.log(p_components * special.perm(counts, occupied))
            - np.log(special.poch(counts * concentration, partitions.shape[1]))
            + np.log(special.poch(concentration, sizes)).sum(1)[:, None]
        )


def draw_partitions(rng, partitions, log_likelihood, prior):
    """Labels in shuffled slots, hyperparameters, columns of the likelihood, and p(partition).

    `prior` is the law of a Dirichlet process's concentration, or a finite mixture's largest K.
    """
    if finite := isinstance(prior, int):
        log_prior = finite_mixture(partitions, np.full(prior, 1 / prior), WEIGHT_CONCENTRATION)
    else:
        grid = prior.ppf(midpoints(4000))
        log_prior = chinese_restaurant(partitions, grid)
    joint = special.logsumexp(log_prior, axis=1)[:, None] + log_likelihood
    which, column = np.unravel_index(pick(rng, joint.ravel(), NUM_DRAWS), joint.shape)
    hyper = {} if finite else {"concentration": np.empty(NUM_DRAWS)}
    for row in () if finite else np.unique(which):
        drawn = pick(rng, log_prior[row], (which == row).sum())
        hyper["concentration"][which == row] = grid[drawn]
    slots = rng.permuted(np.tile(np.arange(partitions.shape[1]), (NUM_DRAWS, 1)), axis=1)
    labels = np.take_along_axis(slots, partitions[which], axis=1).astype(np.int32)
    return labels, hyper, column, special.softmax(joint).sum(1)


def partition_prior(limit):
    """Ours and its description for `draw_partitions`; a Dirichlet process if there is no limit."""
    if limit is None:
        return DirichletProcess(dist.LogNormal(0.0, 0.8)), stats.lognorm(0.8)
    return FiniteMixture(dist.DiscreteUniform(1, limit), None, WEIGHT_CONCENTRATION), limit


def as_states(items, labels, item_statistics, retained, shared, hyper):
    overflow = np.zeros(NUM_DRAWS, bool)
    states = State(labels, item_statistics, 0.0 * labels, None, retained, shared, hyper, overflow)
    return jax.jit(jax.vmap(State.recounted, (0, None)))(states, items)


def conjugate(family, data, evidence, limit, heat):
    """The posterior of a family with no retained parameters, given each subset's log evidence."""
    num_items = data.sizes["item"]
    partitions, (partition, prior) = all_partitions(num_items), partition_prior(limit)
    log_likelihood = evidence[subsets_of(partitions)].sum(1)[:, None]
    labels, hyper, _, probabilities = draw_partitions(
        np.random.default_rng(2), partitions, log_likelihood, prior
    )
    model = Model(family.resolve(data), partition.resolve(num_items))
    items = model.family.reduce(data)
    states = as_states(items, labels, None, {}, {}, hyper)
    return Posterior(model, items, states, partitions, probabilities, heat, data)


def dirichlet_evidence(codes, priors, heat):
    """Of every subset of the rows; `priors` lists each column's Dirichlet parameters."""
    members = members_of(np.arange(1 << len(codes))[:, None], len(codes))
    total = 0.0
    for column, prior in zip(codes.T, priors, strict=True):
        counts = heat * members.astype(float) @ (column[:, None] == np.arange(len(prior)))
        total += np.log(special.poch(prior, counts)).sum(1)
        total -= np.log(special.poch(np.sum(prior), counts.sum(1)))
    return total


_ = np.nan
BINARY_VALUES = np.array(
    [[1, 1, 0, _, 1], [1, 1, 0, 0, _], [_, 1, 1, 0, 1], [0, 0, 1, 1, 0], [0, _, 1, 1, 0], [_] * 5]
)
LEVEL_CODES = np.array([[0, 1, 3], [0, _, 3], [1, 1, 2], [2, 0, 0], [2, 0, _], [_, 0, 1]])


@cache
def bernoulli(limit=4, heat=HEAT):
    """Six items with gaps, one of them empty."""
    evidence = dirichlet_evidence(BINARY_VALUES, [[0.8, 0.5]] * 5, heat)
    family = Bernoulli(dist.Beta(0.5, 0.8))
    return conjugate(family, family.check(BINARY_VALUES), evidence, limit, heat)


@cache
def categorical(limit=None, heat=HEAT):
    """Six items with gaps, whose features have 3, 2 and 4 levels."""
    evidence = dirichlet_evidence(LEVEL_CODES, [[0.6] * count for count in (3, 2, 4)], heat)
    family = Categorical(dist.Dirichlet(np.full(2, 0.6)))
    return conjugate(family, family.check(LEVEL_CODES), evidence, limit, heat)


TOY_VALUES = np.array([-1.6, -1.1, -0.1, 0.3, 1.4, 2.0])


@cache
def toy(heat=HEAT, limit=None):
    """Six numbers; the concentration has a prior with no conjugate update."""
    rng, num_items = np.random.default_rng(0), len(TOY_VALUES)
    scales = stats.lognorm(0.4, scale=np.exp(-0.5)).ppf(midpoints(2000))
    members = members_of(np.arange(1 << num_items)[:, None], num_items)
    size, total, squares = (members @ TOY_VALUES[:, None] ** power for power in range(3))
    precision = 1 / 1.5**2 + heat * size / scales**2
    mean = heat * total / scales**2 / precision
    evidence = -heat * (size * np.log(2 * np.pi * scales**2) + squares / scales**2) / 2
    evidence += (mean**2 * precision - np.log(precision * 1.5**2)) / 2

    partitions, (partition, prior) = all_partitions(num_items), partition_prior(limit)
    labels, hyper, column, probabilities = draw_partitions(
        rng, partitions, evidence[subsets_of(partitions)].sum(1), prior
    )
    at = subsets_of(labels), column[:, None]
    retained = {"location": rng.normal(mean[at], precision[at] ** -0.5)}
    data = Toy().check(TOY_VALUES)
    model = Model(Toy().resolve(data), partition.resolve(num_items))
    items = model.family.reduce(data)
    states = as_states(items, labels, None, retained, {"scale": scales[column]}, hyper)
    return Posterior(model, items, states, partitions, probabilities, heat, data)


def toy_model(value):
    location = numpyro.sample("location", dist.Normal(0.0, 1.5))
    scale = numpyro.sample("scale", dist.LogNormal(-0.5, 0.4))
    numpyro.sample("value", dist.Normal(location, scale), obs=value)


@cache
def numpyro_toy():
    """`toy`, written as a NumPyro function."""
    posterior, family = toy(), NumPyroFamily(toy_model, shared="scale")
    data = family.check(TOY_VALUES)
    family, old = family.resolve(data), posterior.states
    items = family.prepare(data)
    states = as_states(items, old.labels, None, old.retained, old.shared, old.hyper)
    return posterior._replace(
        model=posterior.model._replace(family=family), items=items, states=states
    )


@cache
def timecourse():
    """Five items with missing cells, an item with a missing time, and one barely observed."""
    rng, times, num_items = np.random.default_rng(1), [0.0, 1.0, 3.0], 5
    curves = np.array([[0, 0.8, 1], [0, 0.7, 1.2], [0, 0, 0.3], [0, -0.7, -0.6], [0, -0.5, -0.6]])
    values = curves[..., None] + rng.normal(0, 0.3, (num_items, 3, 2))
    values[0, 1, 0] = values[2, 2] = values[4, :, 1] = values[4, 0] = np.nan
    family = TimeCourse(
        within_sd=dist.HalfNormal(0.3),
        sampling_sd=dist.Uniform(0.0, 0.5),
        residual_sd=dist.Uniform(0.15, 0.6),
        start_mean=dist.Normal(0.1, 0.2),
        start_sd=0.1,
        process_mean=dist.Normal(0.0, 0.5),
        process_sd=dist.Gamma(3.0, 6.0),
        reversion_rate=dist.Gamma(2.0, 3.0),
    )
    laws = {
        "within_sd": stats.halfnorm(scale=0.3),
        "sampling_sd": stats.uniform(0, 0.5),
        "residual_sd": stats.uniform(0.15, 0.45),
        "process_sd": stats.gamma(3, scale=1 / 6),
        "reversion_rate": stats.gamma(2, scale=1 / 3),
    }
    fixed = {"start_mean": (0.1, 0.2), "start_sd": 0.1, "process_mean": (0.0, 0.5)}
    points = stats.qmc.Sobol(len(laws), rng=rng).random(2**14).T
    grid = {name: law.ppf(point) for (name, law), point in zip(laws.items(), points, strict=True)}
    subsets = range(1, 1 << num_items)
    likelihood = np.zeros((1 << num_items, points.shape[1]))
    for subset in subsets:
        inside = values[members_of(subset, num_items)]
        likelihood[subset] = dense.log_marginal(inside, "ou", times, grid | fixed, HEAT)
    evidence = special.logsumexp(likelihood, axis=1, keepdims=True) - np.log(points.shape[1])

    partitions = all_partitions(num_items)
    labels, hyper, _, probabilities = draw_partitions(
        rng, partitions, evidence[subsets_of(partitions)].sum(1), stats.gamma(2, scale=1 / 1.5)
    )
    point, held = np.zeros(labels.shape, int), subsets_of(labels)
    completed = np.tile(values, (NUM_DRAWS, 1, 1, 1))
    for subset in subsets:
        (draws, slots), members = np.nonzero(held == subset), members_of(subset, num_items)
        point[draws, slots] = chosen = pick(rng, likelihood[subset], len(draws))
        p = {name: column[chosen] for name, column in grid.items()} | fixed
        filled = dense.draw_missing(rng, values[members], "ou", times, p, HEAT)
        completed[np.ix_(draws, members)] = filled

    data = read(values, times=times)
    model = Model(family.resolve(data), DirichletProcess(dist.Gamma(2.0, 1.5)).resolve(num_items))
    means = completed.mean(3)
    scatter = ((completed - means[..., None]) ** 2).sum((2, 3))
    item_statistics = statistics.of_items(means - model.family.centre, scatter)
    retained = {name: column[point] for name, column in grid.items()}
    items = model.family.reduce(data)
    states = as_states(items, labels, item_statistics, retained, {}, hyper)
    return Posterior(model, items, states, partitions, probabilities, HEAT, data)
