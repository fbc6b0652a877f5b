"""Items divided among devices, each process holding only its own."""

from collections.abc import Callable
from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import multihost_utils
from jax.interpreters.partial_eval import dce_jaxpr
from jax.sharding import Mesh
from jax.sharding import PartitionSpec as Spec

from bayesclust_jax import devices
from bayesclust_jax.families import Cluster, Data, Family, Items
from bayesclust_jax.families.sparse import Sparse
from bayesclust_jax.mcmc import blanks, choices, runner, shards
from bayesclust_jax.mcmc import chain as chains
from bayesclust_jax.mcmc.moves import Move
from bayesclust_jax.mcmc.placement import Placement
from bayesclust_jax.mcmc.plan import FEWEST_CHAINS
from bayesclust_jax.mcmc.replicas import Replicas, Walker
from bayesclust_jax.mcmc.state import Model, Problem, State
from bayesclust_jax.processes import Processes

MAX_ITEMS = 2**31 - 1  # ranks and sizes are 32-bit
SPLIT, WHOLE = Spec(shards.AXIS), Spec()


class ItemShards(Placement):
    """Every device takes part in every chain, with its share of the items."""

    shards_items = True

    def __init__(self, model: Model, data: Data, mesh: Mesh, processes: Processes) -> None:
        self.mesh: Mesh = Mesh(mesh.devices, (shards.AXIS,))
        own = _divided(model.family, data, len(mesh.local_devices), processes)
        length, counts = len(own[0].statistics), processes.joined(np.array([data.sizes["item"]]))
        if length * mesh.size > MAX_ITEMS:
            raise ValueError(f"There are {counts.sum():,} items. The limit is {MAX_ITEMS:,}.")
        self.problem = Problem(model, own[0]._replace(count=counts.sum()))
        self.real = np.concatenate([np.arange(length) < shard.count for shard in own])
        self.budgeted_items = int(counts.max())
        self._placed = self._to_devices((model, runner.stack(own)), (WHOLE, SPLIT))

    def default_chains(self, num_replicas: int) -> int:
        return FEWEST_CHAINS

    def start(self, key: np.ndarray, moves: tuple[Move, ...], *arguments: Any) -> chains.Chain:
        *counts, given, capacity = arguments
        labels = self._to_devices({n: v for n, v in given.items() if n == "labels"}, SPLIT)
        others = {name: value for name, value in given.items() if name != "labels"}
        begun = _start(self.mesh, capacity)(*self._placed, labels, (key, moves, counts, others))
        return self._from_devices(begun, _specs(replicas=False))

    def advance(self, keys: np.ndarray, group: list[Walker], *counts: Any) -> runner.Advanced:
        replicas, results = isinstance(group[0], Replicas), []
        call = _advance(self.mesh, replicas, runner.chunk_length(self.problem))
        for key, chain in zip(keys, group, strict=True):
            result = call(*self._placed, self._to_devices(chain, _specs(replicas)), (key, counts))
            chain, allocation, others = self._from_devices(result, _advanced_specs(replicas))
            results.append((chain, others | {"allocation": allocation}))
        return results

    def _to_devices(self, tree: Any, specs: Any) -> Any:
        return multihost_utils.host_local_array_to_global_array(tree, self.mesh, specs)

    def _from_devices(self, tree: Any, specs: Any) -> Any:
        own = multihost_utils.global_array_to_host_local_array(tree, self.mesh, specs)
        return jax.device_get(own)


def _divided(family: Family, data: Data, count: int, processes: Processes) -> list[Items]:
    """This process's items in `count` parts, whose arrays have the same shapes everywhere."""
    parts, last = np.array_split(np.arange(data.sizes["item"]), count), blanks.witnesses(data)
    if processes.count > 1 and (lent := processes.pooled(data, last)).sizes["item"]:
        # The pattern of missing cells decides the form of the arrays, so all must see every one.
        last = data.sizes["item"] + np.arange(lent.sizes["item"])
        data = processes.concatenated([data, lent])
    items = family.prepare(data)
    if not blanks.can_have_blanks(family, data, items) or _reads_members(family, items):
        raise ValueError(
            f'These items of {type(family).__name__} must be on one device. Use shard="chains".'
        )
    length = processes.joined(np.array([len(parts[0])])).max() + len(last)
    own = [blanks.with_blanks(family, data, items, part, last, length) for part in parts]
    return equalized(own, processes)


def _reads_members(family: Family, items: Items) -> bool:
    """Whether a cluster's sums, which are all that shards exchange, leave its density open."""

    def density(members: Any) -> Any:
        cluster = Cluster(jnp.ones(()), jnp.ones(items.statistics.shape[1]), members)
        return family.log_marginal(
            cluster, *family.retained_and_shared_medians, items, jnp.ones(())
        )

    program = jax.make_jaxpr(density)(np.zeros(len(items.statistics), bool)).jaxpr
    return dce_jaxpr(program, [True])[1][0]


def equalized(own: list[Items], processes: Processes) -> list[Items]:
    """Shards of one length, with their other arrays brought to one type and shape."""
    # Counts come in the smallest type that holds those of one process.
    kind, size = own[0].statistics.dtype.kind, np.array([own[0].statistics.dtype.itemsize])
    own = [_detached(shard, np.dtype(f"{kind}{processes.joined(size).max()}")) for shard in own]
    forms = [(leaf.dtype, leaf.shape[1:]) for leaf in jax.tree.leaves(own[0])]
    processes.require_same(str(forms), "are not all sparse or all dense: share them out evenly")
    lengths = [[np.size(leaf, 0) if leaf.ndim else 0 for leaf in jax.tree.leaves(s)] for s in own]
    return [blanks.lengthened(shard, processes.joined(np.array(lengths)).max(0)) for shard in own]


def _detached(shard: Items, dtype: np.dtype) -> Items:
    """With no entries of other shards' items."""
    statistics = shard.statistics
    if isinstance(statistics, Sparse):
        statistics = Sparse(statistics.tocsr().astype(dtype))
    else:
        statistics = statistics.astype(dtype, copy=False)
    return shard._replace(statistics=statistics, barely_observed=None)


def _specs(replicas: bool) -> Any:
    """Which parts of a chain belong to a shard."""
    split: Any = Spec(None, shards.AXIS) if replicas else SPLIT
    whole: Any = WHOLE
    state = State(*[whole] * len(State._fields))._replace(labels=split, item_statistics=split)
    chain = chains.Chain(*[whole] * len(chains.Chain._fields))._replace(state=state)
    return Replicas(*[whole] * len(Replicas._fields))._replace(chains=chain) if replicas else chain


def _advanced_specs(replicas: bool) -> Any:
    return _specs(replicas), Spec(None, shards.AXIS), WHOLE


def _compiled(function: Callable[..., Any], mesh: Mesh, own: Any, result: Any) -> Any:
    """Of (model, items, what belongs to shards, what does not)."""
    mapped = jax.shard_map(
        lambda model, items, *others: function(Problem(model, choices.take(items, 0)), *others),
        mesh=mesh, in_specs=(WHOLE, SPLIT, own, WHOLE), out_specs=result, check_vma=False,
    )  # fmt: skip
    return jax.jit(mapped, compiler_options=devices.compiler_options(mesh))


@cache
def _start(mesh: Mesh, capacity: int) -> Callable[..., Any]:
    def start(problem: Problem, labels: Any, common: Any) -> chains.Chain:
        key, moves, counts, given = common
        return chains.start(key, *problem, moves, *counts, given | labels, capacity)

    return _compiled(start, mesh, SPLIT, _specs(replicas=False))


@cache
def _advance(mesh: Mesh, replicas: bool, length: int) -> Callable[..., Any]:
    def advance(problem: Problem, chain: Walker, common: Any) -> Any:
        key, (num_sweeps, thinning) = common
        chain, buffer = runner.advance(key, chain, problem, num_sweeps, thinning, length)
        return chain, buffer.pop("allocation"), buffer

    return _compiled(advance, mesh, _specs(replicas), _advanced_specs(replicas))
