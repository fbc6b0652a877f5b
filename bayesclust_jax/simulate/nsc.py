"""Two classes that differ in a few genes, among many of unequal variance."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesclust_jax.arguments import as_number, check_count, check_names
from bayesclust_jax.families.design import require_values

CLASSES = ("A", "B")


class Simulation(NamedTuple):
    """In the order that `compare` and `heterogeneity` take them."""

    X: pd.DataFrame
    y: pd.Series
    X_test: pd.DataFrame
    y_test: pd.Series


def simulate(
    train_sizes: tuple[int, int] = (15, 20),
    test_sizes: tuple[int, int] = (50, 50),
    *,
    num_genes: int = 10_000,
    num_informative: int = 20,
    sd: Any = range(1, 21),
    effect: float = 10,
    rho: float = 0.95,
    correlated: str = "B",
    seed: int = 0,
) -> Simulation:
    """Samples of the classes A and B, by the two designs of hetNSC.

    Gene i is independent noise with the i-th of `sd`, which repeats as needed. In class B, each
    of the first `num_informative` is instead `effect * i / 10` plus that sd times
    `rho ** ((i - 1) / 2)` times one normal draw per sample. With `correlated="both"`, those genes
    share a draw in class A too, with mean 0.
    """
    check_names({correlated: None}, dict.fromkeys(["B", "both"]), "design")
    if check_count("num_informative", num_informative, 0) > check_count("num_genes", num_genes):
        raise ValueError(f"num_informative is {num_informative}, more than the {num_genes} genes.")
    if not 0 <= as_number("rho", rho, "a number from 0 to 1") <= 1:
        raise ValueError(f"rho must be a number from 0 to 1, not {rho!r}.")
    spread = np.array([as_number("sd", value, "positive") for value in np.atleast_1d(sd)])
    if not len(spread) or spread.min() <= 0:
        raise ValueError(f"sd must be positive, not {sd!r}.")
    sizes = {"train": _checked("train", train_sizes), "test": _checked("test", test_sizes)}
    num_samples = sum(map(sum, sizes.values()))
    # The name of a sample or of a gene costs as much as ten values.
    count = (num_samples + 10) * (num_genes + 10)
    require_values(count, "num_genes, train_sizes or test_sizes", 24)
    spread, steps = np.resize(spread, num_genes), np.arange(num_informative)
    means = as_number("effect", effect, "a number") * (steps + 1) / 10
    loadings = spread[:num_informative] * rho ** (steps / 2)
    genes = [f"gene{number + 1}" for number in range(num_genes)]
    rng = np.random.default_rng(check_count("seed", seed, least=0))

    def draw(name: str) -> tuple[pd.DataFrame, pd.Series]:
        labels = np.repeat(CLASSES, sizes[name])
        x = rng.standard_normal((len(labels), num_genes)) * spread
        is_b = (labels == "B")[:, None]
        together = rng.standard_normal((len(labels), 1)) * loadings + is_b * means
        x[:, steps] = np.where(is_b | (correlated == "both"), together, x[:, steps])
        samples = pd.Index([f"{name}{number + 1}" for number in range(len(x))], name="sample")
        return pd.DataFrame(x, samples, genes), pd.Series(labels, samples, name="class")

    return Simulation(*draw("train"), *draw("test"))


def _checked(name: str, sizes: Any) -> list[int]:
    if np.shape(sizes) != (2,):
        raise ValueError(f"{name}_sizes must be the sizes of A and B, not {sizes!r}.")
    return [check_count(f"{name}_sizes", size, 0) for size in sizes]
