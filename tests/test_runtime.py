import subprocess
import sys

import jax
import numpy as np
import numpyro.distributions as dist
import pytest

from bayesclust_jax.runtime import Node


class Holder(Node):
    def __init__(self, prior):
        self.priors = {"one": prior}


@pytest.mark.parametrize(
    "prior",
    [dist.Gamma(2.0, 3.0), dist.TruncatedNormal(1.0, 2.0, low=0.5), dist.LogNormal(1.0, 2.0)],
)
def test_a_priors_arrays_keep_their_order_however_numpyro_lists_them(prior, monkeypatch):
    leaves, listed = jax.tree.leaves(Holder(prior)), dist.Distribution.gather_pytree_data_fields
    backwards = classmethod(lambda kind: listed.__func__(kind)[::-1])
    monkeypatch.setattr(dist.Distribution, "gather_pytree_data_fields", backwards)
    assert jax.tree.leaves(Holder(prior)) == leaves
    rebuilt = jax.tree.map(np.asarray, Holder(prior)).priors["one"]
    assert rebuilt.log_prob(1.5) == pytest.approx(prior.log_prob(1.5))


@pytest.mark.parametrize("first", ["", "import numpyro.distributions"])
def test_numpyro_is_whole_though_arviz_came_first(first):
    script = f"""
import arviz
{first}
from bayesclust_jax import NumPyroFamily
import numpyro
numpyro.handlers.trace(lambda: numpyro.factor("penalty", -1.0)).get_trace()
"""
    subprocess.run([sys.executable, "-c", script], check=True)
