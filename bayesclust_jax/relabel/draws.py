"""Whatever a sampler gave, and what the methods need worked out from it."""

from collections.abc import Mapping
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from .allocations import shares
from .checks import (
    Parameters,
    check_allocations,
    check_parameters,
    check_same,
    check_size,
    real_array,
)
from .likelihood import LogJoint, complete_log_likelihood, highest, tables
from .memberships import Memberships


class Draws:
    """The inputs of `run`, checked against each other."""

    def __init__(
        self,
        *,
        z: ArrayLike | None = None,
        p: ArrayLike | None = None,
        parameters: Parameters = None,
        data: ArrayLike | None = None,
        log_likelihood: ArrayLike | None = None,
        log_joint: LogJoint | None = None,
        shared: Mapping[str, ArrayLike] | None = None,
        num_components: int | None = None,
    ) -> None:
        self.data, self.log_joint, self.parameters = data, log_joint, parameters
        self.named = {} if parameters is None else check_parameters(parameters)
        self.shared = {name: np.asarray(values) for name, values in (shared or {}).items()}
        self.given_p = None if p is None else real_array("p", p, "(draw, item, K)", 3)
        if self.shared and not isinstance(parameters, Mapping):
            raise ValueError("shared= needs parameters= to be a mapping too")
        if log_joint is not None and not self.named:
            raise ValueError("log_joint= needs the parameters= to call it with")

        sizes = {} if num_components is None else {"num_components": num_components}
        draws = {name: len(values) for name, values in self.shared.items()}
        if self.named:
            draws["parameters"], sizes["parameters"] = next(iter(self.named.values())).shape[:2]
        if self.given_p is not None:
            draws["p"], _, sizes["p"] = self.given_p.shape
        check_same("components", **sizes)
        self.given_z, self.num_components = None, next(iter(sizes.values()), None)
        if z is not None:
            self.given_z, self.num_components = check_allocations(z, self.num_components)
            draws["z"] = len(self.given_z)
            if self.given_p is not None:
                check_same("items", z=self.given_z.shape[1], p=self.given_p.shape[1])
        self.log_likelihood = None
        if log_likelihood is not None:
            self.log_likelihood = real_array("log_likelihood", log_likelihood, "(draw,)", 1)
            draws["log_likelihood"] = len(self.log_likelihood)
        check_same("draws", **draws)

    @property
    def has_memberships(self) -> bool:
        return self.given_p is not None or self.log_joint is not None

    @property
    def has_items(self) -> bool:
        return self.has_memberships or self.given_z is not None

    @cached_property
    def p(self) -> np.ndarray:
        if self.given_p is not None:
            return self.given_p
        assert self.log_joint is not None
        each = tables(self.named, self.shared, self.log_joint)
        first, num_draws = next(each), len(next(iter(self.named.values())))
        check_size((num_draws, *first.shape), extra_bytes=18 * num_draws * first.size)
        p = np.empty((num_draws, *first.shape))
        for draw, table in enumerate(chain([first], each)):
            check_same("items", first_draw=len(first), log_joint=len(table))
            p[draw] = softmax(table, axis=1)
        return p

    @cached_property
    def z(self) -> np.ndarray:
        """The allocations, or else each item's most probable component in each draw."""
        return self.p.argmax(axis=2) if self.given_z is None else self.given_z

    @cached_property
    def best(self) -> int:
        """The draw of highest complete-data likelihood; the last, if there is no way to tell."""
        if self.log_likelihood is not None:
            return highest(self.log_likelihood)
        if self.log_joint is not None:
            return highest(complete_log_likelihood(self.named, self.shared, self.z, self.log_joint))
        return -1

    def mean_membership(self, permutations: np.ndarray) -> Any:
        if self.given_z is not None:
            return shares(self.given_z, permutations)
        if self.has_memberships:
            return Memberships.on_device(self.p).total(permutations) / len(permutations)
        return None
