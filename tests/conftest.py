from pathlib import Path

import pytest
from hypothesis import settings

from bayesclust_jax.mcmc.placement import Placement
from bayesclust_jax.mcmc.plan import FEWEST_CHAINS

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def default_chains():
    """Four on any machine, so that seeded results are the same. Yields the rule set aside."""
    with pytest.MonkeyPatch.context() as patch:
        rule = Placement.default_chains
        patch.setattr(Placement, "default_chains", lambda *_: FEWEST_CHAINS)
        yield rule


@pytest.fixture(scope="session")
def shared():
    """The folder of reference values and real data that sits beside the checkout."""
    path = Path(__file__).resolve().parents[2] / "shared"
    if not path.is_dir():
        pytest.skip("needs the reference data in ../shared, which is not redistributed")
    return path
