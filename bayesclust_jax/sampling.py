"""From a model and data to a `Fit`: placing the run, taking it up again, and stopping it early."""

import hashlib
import warnings
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np
import xarray as xr

from bayesclust_jax import continuation, recipes, storage
from bayesclust_jax.arguments import check_count, check_names
from bayesclust_jax.checkpoint import Checkpoint
from bayesclust_jax.devices import Devices, mesh_of
from bayesclust_jax.families import Data, Items
from bayesclust_jax.fit import Fit
from bayesclust_jax.mcmc import blanks, driver
from bayesclust_jax.mcmc.draws import Draws
from bayesclust_jax.mcmc.initial import check_init
from bayesclust_jax.mcmc.item_shards import ItemShards
from bayesclust_jax.mcmc.placement import Placement
from bayesclust_jax.mcmc.plan import Plan, check_length, default_budget
from bayesclust_jax.mcmc.progress import Arrays, sweeps_since_warmup
from bayesclust_jax.mcmc.replicas import Ladder
from bayesclust_jax.mcmc.schedule import Moves, check_moves
from bayesclust_jax.mcmc.state import Model, Problem
from bayesclust_jax.mcmc.warm import last_states
from bayesclust_jax.processes import Processes
from bayesclust_jax.summaries import tables

if TYPE_CHECKING:
    from bayesclust_jax.mixture import Mixture


class ConvergenceWarning(UserWarning):
    """A run was interrupted, or was meant to converge and used up its sweeps or steps first."""


class Where(NamedTuple):
    """The arguments of `Mixture.sample` that say where it runs."""

    devices: Devices
    shard: str
    checkpoint: storage.PathLike | None
    progress_bar: bool


class Sampling:
    """One call of `Mixture.sample` or `Fit.extend`, in `full_precision`."""

    def __init__(self, mixture: "Mixture", data: Data, moves: Moves, where: Where) -> None:
        check_names({where.shard: None}, dict.fromkeys(["chains", "items"]), "way to shard")
        self.mixture, self.data, self.moves, self.where = mixture, data, check_moves(moves), where
        mesh = mesh_of(where.devices)
        if mesh is None and where.shard == "items":
            raise ValueError('shard="items" needs devices=, such as "all".')
        if mesh is not None and mesh.is_multi_process and where.checkpoint is not None:
            raise ValueError(
                "checkpoint= is for a run in one process. Across processes, sample in stages: "
                "save each process's fit, and extend it."
            )
        self.checkpoint = None if where.checkpoint is None else Checkpoint(where.checkpoint)
        self.pooled: Data = None  # items of all processes, to which priors were scaled
        self.processes = processes = Processes(mesh if where.shard == "items" else None)
        if mesh is None or where.shard == "chains":
            problem = mixture._problem(data, rounded=moves is None)
            self.placement, self.model = Placement(problem, mesh), problem.model
            self.items = problem.items.take(slice(problem.items.num_real))
            return
        if processes.count > 1:
            self.pooled = processes.sample(data, blanks.witnesses(data))
        total = int(processes.joined(np.array([data.sizes["item"]])).sum())
        family = mixture.family.resolve(data if self.pooled is None else self.pooled)
        self.model = Model(family, mixture.partition.resolve(total))
        self.placement = ItemShards(self.model, data, mesh, processes)
        self.items = self.model.family.reduce(data)

    def afresh(self, plan: Plan, init: Any, num_chains: Any, num_superchains: Any) -> Fit:
        if init is not None and self.processes.count > 1:
            raise ValueError("init= cannot be used when processes have their own items.")
        if num_chains is not None:
            plan = plan.with_chains(check_count("num_chains", num_chains), num_superchains)
        else:
            # A run that is taken up on another machine keeps its chains.
            earlier = self.checkpoint.described if self.checkpoint else {}
            count = earlier.get("num_chains") or self.placement.default_chains(plan.num_replicas)
            plan = plan.with_chains(count, num_superchains or earlier.get("num_superchains"), True)
        if isinstance(init, Fit):
            starts = last_states(init.idata, self.placement.problem, self.data.indexes["item"])
        else:
            starts = [check_init(init, self.model, self.data["item"].to_numpy())]
        return self._completed(driver.Run(self.placement, plan, self.moves, starts), starts)

    def continued(self, fit: Fit, num_samples: Any, max_sweeps: Any) -> Fit:
        arrays, described = continuation.arrays_of(fit.idata), fit._run
        thinning, count = int(arrays["thinning"]), int(arrays["num_chains"])
        more, budget = check_length(num_samples, max_sweeps, thinning)
        budget = budget or default_budget(self.placement.problem) * thinning
        ladder, prefix = None, "chain."
        if "chain.ladder.heats" in arrays:
            ladder = Ladder(*(arrays[f"chain.ladder.{name}"][0] for name in Ladder._fields))
            prefix = "chain.chains."
        sweeps, num_warmup = (int(arrays[prefix + n].flat[0]) for n in ("sweeps", "num_warmup"))
        done = sweeps - num_warmup
        plan = Plan(
            count, described["num_superchains"], num_warmup, more and done + more, thinning,
            done + budget, described["seed"], ladder,
        )  # fmt: skip
        run = driver.Run(self.placement, plan, self.moves)
        if (names := [move.name for move in run.moves]) != described["moves"]:
            raise ValueError(
                f"This fit was sampled with the moves {described['moves']}, not {names}. Pass the "
                "moves= and shard= that it was given."
            )
        run.restore(arrays)
        run.aim_at(max(plan.first_check * thinning, int(done * driver.GROWTH)))
        return self._completed(run, [arrays])

    def _completed(self, run: driver.Run, origin: Sequence[Arrays]) -> Fit:
        checkpoint, progress, interrupted = self.checkpoint, run.progress, False

        def save(at_once: bool = False) -> None:
            if checkpoint is not None and progress.chains:
                checkpoint.write(lambda: progress.arrays(self.placement), at_once)

        if checkpoint is not None and (saved := checkpoint.resumed(self._described(run, origin))):
            run.restore(saved)
        try:
            draws = run.complete(self.where.progress_bar, save)
            save(at_once=True)
            fit = self._summarised(run, draws, interrupted=False)
        except KeyboardInterrupt:
            if not progress.chains or self.placement.spans_processes:
                raise
            # The interrupt may have come between a chunk's draws and its chains.
            done = sweeps_since_warmup(progress.chains[0])
            progress.store.keep(0, progress.store.thinning, until=done)
            save(at_once=True)
            if not progress.store.allocations:
                raise
            interrupted = not progress.finished
            fit = self._summarised(run, run.draws(), interrupted)
        if interrupted:
            message = f"Interrupted: these are the draws so far. {fit.verdict}"
            warnings.warn(message, ConvergenceWarning, stacklevel=4)
        elif run.plan.num_samples is None and not fit.converged:
            warnings.warn(fit.verdict, ConvergenceWarning, stacklevel=4)
        return fit

    def _summarised(self, run: driver.Run, draws: Draws, interrupted: bool) -> Fit:
        plan = run.plan
        fit = Fit._from_draws(
            draws, Problem(self.model, self.items), self.data, self.mixture, self.processes,
            seed=plan.seed, until_converged=plan.num_samples is None, interrupted=interrupted,
            num_superchains=plan.num_superchains, moves=[move.name for move in run.moves],
        )  # fmt: skip
        continuation.add(fit.idata, run.progress.arrays(self.placement))
        if self.pooled is not None:
            fit.idata[tables.POOLED] = tables.as_group(self.pooled)
        fit._moves = self.moves
        return fit

    def _described(self, run: driver.Run, origin: Sequence[Arrays]) -> dict[str, Any]:
        """Whatever decides the draws, under the names by which an error reports it."""
        data, (family, partition) = self.data, self.model
        values = list(data.data_vars.values()) if isinstance(data, xr.Dataset) else [data]
        plan = run.plan._asdict()
        return {
            "data": _digest([*values, *data.indexes.values()]),
            "model": [type(family).__name__, family.settings, type(partition).__name__],
            "priors": recipes.of_model(Model(self.mixture.family, self.mixture.partition)),
            "priors in force": family.described_priors | partition.described_priors,
            "model function": float(_probe(self.model, self.items.take(slice(100)))),
            "moves": [[move.name, str(vars(move))] for move in self.moves or []],
            "schedule of moves": [move.name for move in run.moves],
            "start": _digest(own[name] for own in origin for name in sorted(own)),
            "heats": _digest(plan.pop("ladder") or []),
            **plan,
        }


def _digest(arrays: Iterable[Any]) -> str:
    digest = hashlib.sha256()
    for values in map(np.asarray, arrays):
        values = values.astype(str) if values.dtype == object else values
        digest.update(np.ascontiguousarray(values).view(np.uint8))
    return digest.hexdigest()


@jax.jit
def _probe(model: Model, items: Items) -> jax.Array:
    """A number that changes with the body of a user's function, which no name would."""
    return model.family.score_members(items, *model.family.retained_and_shared_medians).sum()
