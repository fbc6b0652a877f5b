"""Counting sequences' outcomes."""

import numpy as np
import xarray as xr
from scipy import sparse

from bayesclust_jax.data.ragged import item_of_row
from bayesclust_jax.data.states import states_by_row


def tally(data: xr.Dataset, end_state: bool, count_sessions: bool) -> sparse.csr_array:
    """(item, outcome) counts of packed data.

    The outcomes are the first states; the transitions row by row, each row's end last; and a
    session's being its individual's last, or not.
    """
    states, opens, items = states_by_row(data), data["opens"].to_numpy(), item_of_row(data)
    count, known = data.sizes["state"], states >= 0
    stride, before = count + end_state, np.roll(states, 1)
    width = count + count * stride
    counted = known & (opens | (before >= 0))
    parts = [(items[counted], np.where(opens, states, count + before * stride + states)[counted])]
    if end_state:
        closes = known & np.roll(opens, -1)
        parts.append((items[closes], count + states[closes] * stride + count))
    if count_sessions:
        owners = items[opens]
        parts.append((owners, np.int32(width) + (np.diff(owners, append=-1) == 0)))
    rows, columns = map(np.concatenate, zip(*parts, strict=True))
    shape = data.sizes["item"], width + 2 * count_sessions
    return sparse.csr_array((np.ones(len(rows), np.int32), (rows, columns)), shape)
