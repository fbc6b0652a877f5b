"""A whole run: dispersed starts, warm-up, and sampling until the chains agree.

Each step reads from `Progress` what is left to do, so a restored run goes on where it stopped.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from bayesclust_jax.mcmc import choices, memory, runner
from bayesclust_jax.mcmc.draws import Draws, Store
from bayesclust_jax.mcmc.initial import capacity_for, most_clusters
from bayesclust_jax.mcmc.placement import Placement
from bayesclust_jax.mcmc.plan import Plan, default_budget
from bayesclust_jax.mcmc.progress import Arrays, Progress, sweeps_since_warmup
from bayesclust_jax.mcmc.replicas import Replicas, Walker
from bayesclust_jax.mcmc.schedule import Moves, check_moves, schedule
from bayesclust_jax.summaries.convergence import diagnose

JUDGED = ("lp", "entropy", "num_clusters")
GROWTH = 1.25  # of a run between checks
MAX_RESTARTS = 3


class Run:
    """Chains that take their initial values from `starts` in turn. It needs `full_precision`."""

    def __init__(
        self,
        placement: Placement,
        plan: Plan,
        moves: Moves = None,
        starts: Sequence[Arrays] = ({},),
    ) -> None:
        self.placement, self.problem = placement, placement.problem
        self.plan, self.starts, (model, items) = plan, starts, self.problem
        self.moves = schedule(
            model, items, check_moves(moves), plan.ladder is not None, placement.shards_items
        )
        self._reserved = 0
        memory.require_for_draws(self.problem, plan, placement.budgeted_items)
        # Raw key data, since NumPy cannot hold typed keys.
        words = np.random.SeedSequence(plan.seed).generate_state(4 * plan.num_chains)
        self._start_keys, self._keys = words.reshape(-1, 2, 2).swapaxes(0, 1)
        shared = model.family.shared_priors
        self.progress = Progress(Store(plan.thinning, shared, placement.budgeted_items))

    def begin(self, index: int, num_clusters: int, capacity: int = 0) -> Walker:
        capacity = capacity or max(capacity_for(num_clusters, self.problem), self.progress.capacity)
        self._reserve(capacity)
        # An earlier fit's chains may be branches, so the starts are spread over all of them.
        stride = max(1, len(self.starts) // self.plan.num_superchains)
        given = dict(self.starts[index * stride % len(self.starts)])
        if "labels" in given:
            given["labels"] = self.placement.with_blanks(given["labels"])
        counts = np.int64(self.plan.num_warmup), np.int64(num_clusters)
        chain = self.placement.start(self._start_keys[index], self.moves, *counts, given, capacity)
        if chain.overflow:  # which more slots would never mend
            raise ValueError(
                "The chains' start is impossible under the prior on partitions. Give other "
                "initial values with init=, or a less extreme prior."
            )
        return Replicas.of(chain, self.plan.ladder) if self.plan.ladder else chain

    def restore(self, arrays: Arrays) -> None:
        if (then := int(arrays["num_items"])) != (now := int(self.problem.items.num_real)):
            raise ValueError(
                f"These chains cover {then:,} items, and {now:,} are here. Every process must "
                'extend its own fit, with devices="all" and shard="items".'
            )
        self.progress.restore(arrays, self.begin(0, 1, int(arrays["capacity"])), self.placement)

    def complete(
        self, progress_bar: bool = False, after_chunk: Callable[[], Any] = lambda: None
    ) -> Draws:
        """Run for `num_samples` sweeps after warm-up or, without it, until converged."""
        plan, progress, self._after_chunk = self.plan, self.progress, after_chunk
        planned = plan.num_superchains * plan.num_warmup
        planned += plan.num_chains * (plan.num_samples or plan.first_check * plan.thinning)
        with tqdm(total=planned, desc="warm-up", unit=" sweeps", disable=not progress_bar) as bar:
            self._bar = bar
            if not progress.goal:
                self._warm_up()
            bar.set_description("sampling")
            while not progress.finished:
                left = progress.goal - sweeps_since_warmup(progress.chains[0])
                bar.total = bar.n + plan.num_chains * left
                self._advance(slice(None), progress.goal)
                if plan.num_samples is None:
                    self._judge()
                else:
                    progress.finished = 1
        return self.draws()

    def draws(self) -> Draws:
        return self.progress.store.collected([m.name for m in self.moves], self.plan.num_warmup)

    def aim_at(self, goal: int) -> None:
        """Set where sampling next stops. A run of no set length is thinned to stay in bounds."""
        store = self.progress.store
        if self.plan.num_samples is None:
            goal = min(goal, self.budget)
            while goal > self.plan.most_draws(store.bytes_per_draw) * store.thinning:
                store.keep(0, 2 * store.thinning)
        self.progress.goal, self.progress.finished = self.plan.num_samples or goal, 0

    @property
    def budget(self) -> int:
        return self.plan.max_sweeps or default_budget(self.problem) * self.plan.thinning

    def _warm_up(self) -> None:
        """Of the superchains. Branching only afterwards, they cannot hide separate modes."""
        plan, progress = self.plan, self.progress
        given, count = "labels" in self.starts[0], plan.num_superchains
        half = count if given else (count + 1) // 2
        most = max(int(start["labels"].max()) + 1 for start in self.starts) if given else 1
        if not progress.chains:
            progress.chains = [self.begin(index, most) for index in range(half)]
        self._advance(slice(half), 0)
        if half < count and len(progress.chains) <= count:
            self._warm_up_from_above(half, count)
        # Warm-up leaves idle slots, for which every sweep and summary would pay. Fewer slots than
        # the chains started with would have to be compiled.
        found, widest = max(chain.most_occupied for chain in progress.chains), progress.capacity
        capacity = capacity_for(min(max(most, found + 2 + found // 4), widest - 1), self.problem)
        packed = [chain.widened(widest).packed(capacity) for chain in progress.chains]
        size = plan.num_chains // len(packed)
        progress.chains = [chain for chain in packed for _ in range(size)]
        self.aim_at(plan.first_check * plan.thinning)

    def _warm_up_from_above(self, half: int, count: int) -> None:
        """Half the chains started from one cluster. The rest start from more than are found."""
        progress, limit = self.progress, most_clusters(self.problem)
        while True:
            self._advance(slice(half, None), 0)
            latest = progress.chains[half:] or progress.chains
            found = max(int(chain.cold.state.num_clusters) for chain in latest)
            if found <= progress.high_start or progress.restarts == MAX_RESTARTS:
                return
            start = min(limit, found + max(3, found // 5))
            high = [self.begin(index, start) for index in range(half, count)]
            progress.chains[half:], progress.high_start = high, start
            progress.restarts += 1

    def _judge(self) -> None:
        progress, store, done = self.progress, self.progress.store, self.progress.goal
        # If warm-up was too short, part of the run so far has to serve as more of it.
        for dropped in (0, done // 5, done // 2):
            traces = {name: store.trace(name, dropped) for name in JUDGED}
            failed = [d for d in diagnose(traces, self.plan.num_superchains) if not d.passed]
            if not failed or dropped == 0:
                self._bar.set_postfix_str(
                    f"{failed[0].name}: {failed[0].reason}" if failed else "converged"
                )
            if not failed:
                break
        if failed and done < self.budget:
            self.aim_at(int(done * GROWTH))
        else:
            store.keep(dropped, store.thinning)
            progress.finished = 1

    def _advance(self, which: slice, goal: int) -> None:
        """Take these chains to the sweep `goal`, counted from the end of warm-up.

        A chunk that runs out of slots is replayed with twice as many, so the draws are those of a
        chain with no limit.
        """
        progress, store, capacity = self.progress, self.progress.store, self.progress.capacity
        while (group := progress.chains[which]) and (done := sweeps_since_warmup(group[0])) < goal:
            self._reserve(capacity)
            length = min(goal - done, runner.chunk_length(self.problem, store.thinning))
            group, keys = [c.widened(capacity) for c in group], self._keys[: len(progress.chains)]
            counts = np.int64(length), np.int64(store.thinning)
            results = self.placement.advance(keys[which], group, *counts)
            if any(chain.overflow for chain, _ in results):
                capacity = capacity_for(capacity, self.problem)
                continue
            self._keep([buffer for _, buffer in results], range(done + 1, done + length + 1))
            progress.chains[which] = [chain for chain, _ in results]
            self._bar.update(length * len(group))
            self._after_chunk()

    def _keep(self, buffers: list[Any], sweeps: range) -> None:
        store = self.progress.store
        kept = [number for number in sweeps if number > 0 and number % store.thinning == 0]
        rows = runner.stack([choices.take(buffer, slice(len(kept))) for buffer in buffers])
        rows["allocation"] = self.placement.without_blanks(rows["allocation"])
        for row, number in enumerate(kept):
            store.add(number, {name: values[:, row] for name, values in rows.items()})

    def _reserve(self, capacity: int) -> None:
        if capacity > self._reserved:
            self.placement.reserve(self.plan.num_chains, self.plan.num_replicas, capacity)
            self._reserved = capacity
