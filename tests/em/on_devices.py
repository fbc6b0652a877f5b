"""Run by `test_devices` in new processes: prints each case's result on one device and on all.

python -m tests.em.on_devices [ADDRESS PROCESS]
"""

import json
import sys
import warnings

import jax
import numpy as np

import bayesclust_jax as bc


def cases():
    """No number of rows divides by the devices."""
    from bayesclust_jax.em import layouts, optimizer, rows
    from tests.em.cases import answers, model, sequences

    rng, (values, truth) = np.random.default_rng(0), answers(num_items=61)
    one_run = {"init": rng.dirichlet(np.ones(3), 61), "max_steps": 6, "tolerance": 0}
    layouts.BLOCK, rows.MAX_SPARSE_DENSITY = 8, 0.3
    optimizer.SAMPLE_SIZE, optimizer.SAMPLE_PER_COMPONENT = 25, 1

    def select(**options):
        found = model(bc.Bernoulli()).select(values, [2, 3], num_starts=40, **options)
        return found[3]

    def of(family, data, **given):
        return lambda **options: model(family).optimize(data, **one_run, **given, **options)

    counts = rng.negative_binomial(3, 0.5 / (1 + 3 * truth[:, None]), (61, 2))
    visits = sequences(25).isel(item=slice(59))
    return {
        "search": select,
        "sparse with covariates": lambda **options: model(bc.MarkovChain()).optimize(
            visits, covariates=np.sin(np.arange(59)), init=truth[:59], max_steps=6, **options
        ),
        "gradients": of(bc.NegativeBinomial(), counts),
    }


def outcome(fit):
    parts = fit.trace, fit.membership, fit.coefficients, fit.score_samples(), fit.num_steps
    return np.concatenate([np.ravel(part) for part in parts]).tolist()


def main(address=None, process=None):
    jax.config.update("jax_num_cpu_devices", 2 if address else 3)
    if address:
        jax.distributed.initialize(
            address, 2, int(process), cluster_detection_method="deactivate",
            coordinator_bind_address=address,
        )  # fmt: skip
    warnings.simplefilter("ignore", bc.ConvergenceWarning)
    if address:
        found = {"search": outcome(cases()["search"](devices="all"))}
        try:
            model = bc.Mixture(bc.Bernoulli(), bc.FiniteMixture(2))
            model.optimize(np.roll(np.eye(4), int(process), 0), devices="all")
        except ValueError as error:
            found["refusal"] = str(error)
    else:
        found = {
            name: [outcome(run()), outcome(run(devices="all"))] for name, run in cases().items()
        }
    print(json.dumps(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
