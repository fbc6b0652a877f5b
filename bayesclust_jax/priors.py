"""Priors are NumPyro distributions, or numbers for quantities held fixed."""

import inspect
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpyro.distributions import Distribution, ImproperUniform

from bayesclust_jax.arguments import as_number
from bayesclust_jax.runtime import bind_submodules

# ArviZ loads NumPyro lazily. The first subpackage imported after it runs twice, breaking `factor`.
bind_submodules("numpyro")

type Prior = Distribution | float | np.ndarray
type Values = dict[str, Array]

BATCH = 500


class Sketch(NamedTuple):
    """A prior's 16th, 50th and 84th percentiles: where to start, and how widely to propose."""

    low: Any
    middle: Any
    high: Any


def as_leaves(prior: Any) -> Any:
    """Make every number a float64 array, so that `2` and `2.0` share compiled code."""
    return jax.tree.map(lambda leaf: np.asarray(leaf, np.float64), prior)


def check_distribution(name: str, prior: Distribution) -> Distribution:
    """Refuse a distribution that is not one continuous scalar with valid arguments."""
    if isinstance(prior, ImproperUniform):
        raise ValueError(f"The prior on {name} must be proper, or no cluster could ever be opened.")
    if prior.shape() or prior.is_discrete:
        raise ValueError(
            f"The prior on {name} must be continuous and on a single number; "
            f"{describe(prior)} is not."
        )
    return check_arguments(name, prior)


def check_arguments(name: str, prior: Distribution) -> Distribution:
    """Refuse a distribution whose own arguments are invalid."""
    prior = as_leaves(prior)
    for argument, constraint in prior.arg_constraints.items():
        value = vars(prior).get(argument)
        if value is None:
            continue
        dependent = "Dependent" in type(constraint).__name__
        if np.isnan(value).any() or not (dependent or np.all(constraint(value))):
            raise ValueError(f"The prior on {name}, {describe(prior)}, has an invalid {argument}.")
    return prior


def check_positive(name: str, prior: Any, *, allow_zero: bool = False) -> Prior:
    """Validate the prior of a scale, rate or concentration."""
    if not isinstance(prior, Distribution):
        expected = "a positive number or a NumPyro distribution such as dist.Gamma(2.0, 1.0)"
        number = as_number(name, prior, expected)
        if number < 0 or (number == 0 and not allow_zero):
            raise ValueError(f"{name} must be {expected}, not {prior!r}.")
        return number
    prior = check_distribution(name, prior)
    low, high = bounds(prior)
    if not 0 <= low < high:
        raise ValueError(
            f"The prior on {name} must cover a range of positive values only, but "
            f"{describe(prior)} runs from {low:g} to {high:g}. "
            "Try dist.HalfNormal, dist.Gamma or dist.Uniform(0, upper)."
        )
    return prior


def per_feature(name: str, prior: Distribution, count: int, *arguments: str) -> list[np.ndarray]:
    """These arguments of a prior that is for all features or for each, with a value for each."""
    if prior.shape() not in ((), (count,)):
        raise ValueError(
            f"The prior on {name} has {prior.shape()[0]} values, but the data have "
            f"{count} features."
        )
    return [np.full(count, getattr(prior, argument)) for argument in arguments]


def for_each(prior: Any, shape: tuple[int, ...]) -> Any:
    """A prior on one number with its arguments repeated, so that it shares code with vectors."""
    if not isinstance(prior, Distribution) or prior.shape():
        return prior
    names = inspect.signature(type(prior)).parameters.keys() - {"validate_args"}
    if names != prior.arg_constraints.keys() or prior.support is not type(prior).support:
        return prior
    return type(prior)(**{name: np.full(shape, getattr(prior, name)) for name in names})


def bounds(prior: Distribution) -> tuple[Any, Any]:
    """The ends of a prior's support."""
    support = prior.support
    return getattr(support, "lower_bound", -np.inf), getattr(support, "upper_bound", np.inf)


def unknowns(priors: Mapping[str, Any]) -> dict[str, Distribution]:
    """The priors of the quantities that are not held fixed, in pytree order."""
    return {name: priors[name] for name in sorted(priors) if isinstance(priors[name], Distribution)}


def log_density(priors: Mapping[str, Distribution], values: Values) -> Array:
    """Joint log density; NumPyro's own can be finite outside the support under `jit`."""
    total = jnp.zeros(())
    for name, prior in priors.items():
        value = values[name]
        total += jnp.where(prior.support(value), prior.log_prob(value), -jnp.inf).sum()
    return total


def draw(key: Array, priors: Mapping[str, Distribution]) -> Values:
    """One draw of every quantity."""
    keys = jax.random.split(key, len(priors))
    return {name: prior.sample(k) for k, (name, prior) in zip(keys, priors.items(), strict=True)}


@jax.jit
def _sketch_draws(prior: Distribution, key: Array) -> Array:
    return prior.sample(jax.random.wrap_key_data(key), (BATCH,))


def batch_of(prior: Distribution, key: Any = (0, 0)) -> np.ndarray:
    """`BATCH` draws. Their number is fixed, so that one program serves a class of priors."""
    return np.asarray(_sketch_draws(prior, np.asarray(key, np.uint32)))


def draws_of(prior: Distribution, count: int, rng: np.random.Generator) -> np.ndarray:
    """Any number of draws."""
    keys = rng.integers(2**32, size=(-(-count // BATCH), 2))
    return np.concatenate([batch_of(prior, key) for key in keys])[:count]


@jax.jit
def _log_densities(prior: Distribution, values: Array) -> Array:
    return jax.vmap(lambda value: log_density({"x": prior}, {"x": value}))(values)


def log_densities(prior: Distribution, values: np.ndarray) -> np.ndarray:
    """Of a prior on one number, at each value."""
    return np.asarray(_log_densities(prior, values))


def sketch(name: str, prior: Distribution) -> Sketch:
    """Draws ranked by their first coordinate, so that each lies in the support, whatever it is."""
    try:
        draws = batch_of(prior)
    except NotImplementedError:
        raise ValueError(
            f"The prior on {name} must have a sample method; {describe(prior)} has none."
        ) from None
    ranked = draws[np.argsort(draws.reshape(len(draws), -1)[:, 0])]
    if not np.isfinite(ranked[250]).all():
        raise ValueError(f"The prior on {name}, {describe(prior)}, has no finite median.")
    return Sketch(*(np.asarray(ranked[rank]) for rank in (80, 250, 420)))


def brief(prior: Any) -> str:
    """`describe`, without the names of the arguments."""
    return re.sub(r"\w+=", "", describe(prior))


def describe(prior: Any) -> str:
    """A prior as it would be typed."""
    if prior is None:
        return "scaled to the data"
    if not isinstance(prior, Distribution):
        if (array := np.asarray(prior)).dtype.kind not in "fiub":
            return repr(prior)
        return np.array2string(
            array, formatter={"all": "{:.6g}".format}, separator=", ", threshold=50
        )
    arguments = [
        f"{name}={describe(value)}"
        for name in inspect.signature(type(prior)).parameters
        if type(value := getattr(prior, name, None)) in (float, int)
        or isinstance(value, Distribution)
        or hasattr(value, "dtype")
    ]
    return f"{type(prior).__name__}({', '.join(arguments)})"
