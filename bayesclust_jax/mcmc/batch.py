"""Whole runs under different priors, whose chains advance together through one program.

Each run is the ordinary driver, in a thread that pauses whenever it needs sweeps. When all have
paused, their chains are advanced as one batch.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from queue import SimpleQueue
from typing import Any, NamedTuple

import jax
import numpy as np

from bayesclust_jax import devices
from bayesclust_jax.families import Items
from bayesclust_jax.mcmc import choices, runner
from bayesclust_jax.mcmc.replicas import Walker
from bayesclust_jax.mcmc.state import Problem
from bayesclust_jax.runtime import full_precision


class Lane(NamedTuple):
    """The arguments that advance one chain."""

    key: np.ndarray
    chain: Walker
    problem: Problem
    num_sweeps: Any
    thinning: Any


_advance_lanes = jax.jit(
    jax.vmap(runner.advance, (0, 0, Problem(0, None), 0, 0, None)),  # type: ignore[arg-type]
    static_argnums=5,
)


def in_threads(lanes: list[Lane], width: int) -> list[Any]:
    """For a CPU."""
    return runner.threaded(lanes)


def vectorized(lanes: list[Lane], width: int) -> list[Any]:
    """For an accelerator. Idle lanes fill the `width`, so that finished runs compile nothing."""
    capacity = max(lane.chain.cold.state.capacity for lane in lanes)
    alike, results = defaultdict(list), dict[int, Any]()
    for index, lane in enumerate(lanes):
        own = lane._replace(
            chain=lane.chain.widened(capacity), problem=lane.problem._replace(items=Items(None))
        )
        leaves, structure = jax.tree.flatten(own)
        alike[structure, tuple(map(np.shape, leaves)), id(lane.problem.items)].append((index, own))
    for members in alike.values():
        indices, group = zip(*members, strict=True)
        idle = [group[0]._replace(num_sweeps=np.int64(0))] * (width - len(group))
        batch = runner.stack([*group, *idle])
        problem = batch.problem._replace(items=lanes[indices[0]].problem.items)
        length = runner.chunk_length(problem)
        advanced = jax.device_get(_advance_lanes(*batch._replace(problem=problem), length))
        results |= {index: choices.take(advanced, row) for row, index in enumerate(indices)}
    return [results[index] for index in range(len(lanes))]


def run_together[T](
    run: Callable[[Problem, runner.Advance], T], problems: Sequence[Problem], num_chains: int
) -> list[T]:
    """`run(problem, advance)` for every problem. The draws are those of separate runs."""
    execute = vectorized if devices.is_accelerator() else in_threads
    paused: SimpleQueue[list[Lane] | None] = SimpleQueue()
    replies: list[SimpleQueue[Any]] = [SimpleQueue() for _ in problems]
    futures: list[Future[T]] = []
    waiting: dict[int, list[Lane]] = {}

    def work(problem: Problem, reply: SimpleQueue[Any]) -> T:
        def advance(keys: np.ndarray, group: list[Walker], _: Problem, *counts: Any) -> Any:
            paused.put([Lane(k, c, problem, *counts) for k, c in zip(keys, group, strict=True)])
            if (results := reply.get()) is None:
                raise CancelledError
            return results

        try:
            with full_precision():
                return run(problem, advance)
        finally:
            paused.put(None)

    def await_pause(index: int) -> None:
        if (lanes := paused.get()) is None:
            futures[index].result()  # which raises what the run raised
        else:
            waiting[index] = lanes

    with full_precision(), ThreadPoolExecutor(len(problems)) as pool:
        try:
            for index, problem in enumerate(_on_device(problems)):
                futures.append(pool.submit(work, problem, replies[index]))
                await_pause(index)
            while waiting:
                lanes = [lane for own in waiting.values() for lane in own]
                results = iter(execute(lanes, len(problems) * num_chains))
                for index in list(waiting):
                    replies[index].put([next(results) for _ in waiting.pop(index)])
                    await_pause(index)
        finally:
            for reply in replies:
                reply.put(None)
    return [future.result() for future in futures]


def _on_device(problems: Sequence[Problem]) -> list[Problem]:
    """Problems that hold the same items share one copy of them."""
    placed = {id(items): items for _, items in problems}
    placed = {key: jax.device_put(items) for key, items in placed.items()}
    return [Problem(jax.device_put(model), placed[id(items)]) for model, items in problems]
