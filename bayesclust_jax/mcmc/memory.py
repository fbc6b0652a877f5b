"""The memory that a run needs, estimated before it starts."""

import math

from bayesclust_jax import devices, machine
from bayesclust_jax.blocks import block_length
from bayesclust_jax.mcmc import runner
from bayesclust_jax.mcmc.draws import ALLOCATION_BYTES
from bayesclust_jax.mcmc.initial import capacity_for
from bayesclust_jax.mcmc.plan import Plan
from bayesclust_jax.mcmc.state import Problem


def slot_bytes(problem: Problem) -> int:
    """Of one cluster's sums and parameters."""
    retained = sum(math.prod(p.shape()) for p in problem.model.family.retained_priors.values())
    return 8 * (problem.items.statistics.shape[1] + retained + 2)


def chain_bytes(problem: Problem, capacity: int) -> int:
    """Roughly the most that one chain holds during a chunk of sweeps."""
    (length, width), rows = problem.items.statistics.shape, runner.chunk_length(problem)
    per_item = 100 + 4 * rows + 8 * width * 4 * (problem.items.latents is not None)
    per_item += (
        8 * capacity * (devices.is_accelerator() or bool(problem.model.family.gradient_scales))
    )
    block = 8 * min(length, 2 * block_length()) * (width + 4 * capacity)
    return length * per_item + block + (20 + 2 * rows) * capacity * slot_bytes(problem)


def require_for_draws(problem: Problem, plan: Plan, num_items: int) -> None:
    """The kept draws and their summaries, supposing that the first slots suffice."""
    capacity = capacity_for(1, problem)
    each = capacity * slot_bytes(problem)
    per_chain = plan.num_samples // plan.thinning if plan.num_samples else plan.first_check
    count, fewest = plan.num_chains * per_chain, 16 * plan.num_chains
    allocations = min(count * num_items, max(ALLOCATION_BYTES, fewest * num_items))
    states = 4 * plan.num_chains * plan.num_replicas * (4 * num_items + each)
    machine.require_memory(
        count * each + 3 * allocations + states + 24 * num_items * capacity,
        f"Keeping {count:,} draws for {num_items:,} items",
        "Raise thinning, lower num_samples or num_chains, or use fewer features.",
    )
