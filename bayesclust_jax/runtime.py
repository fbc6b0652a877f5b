"""How our objects and numbers meet JAX."""

import copy
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import jax


@contextmanager
def full_precision() -> Iterator[None]:
    """Use float64, and no TF32 in matrix products, in this thread only.

    It also pins the layout of random bits under which more slots leave earlier slots' draws alone.
    """
    with (
        jax.enable_x64(True),
        jax.default_matmul_precision("highest"),
        jax.threefry_partitionable(True),
    ):
        yield


def bind_submodules(package: str) -> None:
    """Restore a package's dotted names, which it loses if it is run a second time."""
    for name, module in list(sys.modules.items()):
        if name.startswith(f"{package}."):
            parent, _, child = name.rpartition(".")
            vars(sys.modules[parent]).setdefault(child, module)


class _Steady:
    """A NumPyro distribution whose arrays come in the same order in every process.

    NumPyro lists them in the order of a set, which Python shuffles at each start. Processes that
    work together would compile different programs, and wait for each other at different steps.
    """

    def __init__(self, distribution: Any) -> None:
        self.distribution = distribution

    @classmethod
    def throughout(cls, tree: Any) -> Any:
        def is_distribution(part: Any) -> bool:
            return hasattr(type(part), "gather_pytree_data_fields")

        return jax.tree.map(
            lambda part: cls(part) if is_distribution(part) else part,
            tree,
            is_leaf=lambda part: is_distribution(part) or isinstance(part, Node),
        )

    def flatten(self) -> tuple[tuple[Any], Any]:
        kind, (fields, static) = type(self.distribution), self.distribution.tree_flatten()
        names = kind.gather_pytree_data_fields()
        keys = tuple(names if len(names) == len(fields) else range(len(fields)))
        return (self.throughout(dict(zip(keys, fields, strict=True))),), (kind, static, keys)

    @staticmethod
    def unflatten(form: Any, children: Any) -> Any:
        kind, static, keys = form
        return kind.tree_unflatten(static, tuple(children[0][key] for key in keys))


jax.tree_util.register_pytree_node(_Steady, _Steady.flatten, _Steady.unflatten)


class Node:
    """An object whose attributes are pytree children, so new values reuse compiled code.

    Attributes named in `static` shape the program instead, and must be hashable. Those
    in `unused` are left out, so that their shapes do not matter; compiled code cannot read them.
    """

    static: ClassVar[tuple[str, ...]] = ()
    unused: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        jax.tree_util.register_pytree_node(cls, cls._flatten, cls._unflatten)

    def _flatten(self) -> tuple[tuple[dict[str, Any]], tuple[Any, ...]]:
        left_out = self.static + self.unused
        children = {name: value for name, value in vars(self).items() if name not in left_out}
        return (_Steady.throughout(children),), tuple(getattr(self, name) for name in self.static)

    @classmethod
    def _unflatten(cls, static: tuple[Any, ...], children: Any) -> Self:
        node = object.__new__(cls)
        vars(node).update(zip(cls.static, static, strict=True), **children[0])
        return node

    def _with(self, **changes: Any) -> Self:
        node = copy.copy(self)
        vars(node).update(changes)
        return node
