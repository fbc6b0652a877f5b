"""Series that strain the arithmetic, and what must hold of any result."""

import numpy as np
from hypothesis import strategies as st

RAGGED = {"plain_maps", "core_maps", "mixed_maps", "contrast", "grid_contrast", "best_contrast"}
units = st.integers(-8, 8).map(lambda power: 10.0**power)
seeds = st.integers(0, 2**32 - 1)
shapes = st.sampled_from([(3, 2), (5, 2), (41, 12), (48, 12)])  # each two share compiled code


@st.composite
def awkward_series(draw, shapes=shapes):
    """Regions in mixed units: noise, copies of one another, or flat but for one spike."""
    (length, size), rng = draw(shapes), np.random.default_rng(draw(seeds))
    kinds = np.hstack([rng.normal(size=(length, size)), np.eye(length)[:, :size]])
    values = kinds[:, rng.integers(2 * size, size=size)] + draw(st.sampled_from([0, 1e6]))
    return values * [draw(units) for _ in range(size)]


def assert_finite(result):
    """NaN stands only for the clusters and cuts that a scale lacks."""
    for name, values in result.data_vars.items():
        if name in RAGGED and "scale" in result.dims:
            assert not np.isinf(values).any() and np.isfinite(values.values).any(-1).all(), name
        else:
            assert np.isfinite(values).all(), name
