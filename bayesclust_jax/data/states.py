"""The alphabet of sequences.

A row's `code` points to a `label`, the text as it was read, and `state_of` gives each label's
state. So pooling loses nothing, and data can be given another fit's alphabet. A gap's code is -1.
"""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from .ragged import owner
from .rows import coded
from .table import as_list, first_repeat, listing
from .words import loose_word

POOLED = "(other)"
FEW_STATES = 30


def state_names(states: Any) -> list[str]:
    """States as the reader spells them."""
    codes, names = coded(np.array(as_list(states), object))
    return names[codes].tolist()


def checked_alphabet(states: Any) -> list[str]:
    names = state_names(states)
    if not names or "" in names:
        raise ValueError(f"states= must list the name of every state; got {states!r}.")
    if repeat := first_repeat(names):
        raise ValueError(f"states= lists {names[repeat[0]]!r} twice.")
    return names


def check_spellings(labels: list[str]) -> None:
    """In a small alphabet, Home beside home is a slip. Single letters, as in DNA, may differ so."""
    words = [label for label in labels if len(label) > 1] if len(labels) <= FEW_STATES else []
    if repeat := first_repeat(map(loose_word, words)):
        raise ValueError(
            f"The states {listing(words[at] for at in repeat)} differ only in case, spacing or a "
            "full stop. Spell them alike, or keep both by listing every state in states=."
        )


def label_counts(data: xr.Dataset) -> np.ndarray:
    codes = data["code"].to_numpy()
    return np.bincount(codes[codes >= 0], minlength=data.sizes["label"])


def with_alphabet(data: xr.Dataset, alphabet: list[str]) -> xr.Dataset:
    """Packed data with these states. Other labels are pooled if one of them is `POOLED`."""
    labels = data["label"].to_numpy()
    states = pd.Index(alphabet, dtype=object)
    state_of = states.get_indexer(labels)
    if POOLED in states:
        state_of[state_of < 0] = states.get_loc(POOLED)
    elif (state_of < 0).any() and (unknown := (state_of < 0) & (label_counts(data) > 0)).any():
        row = np.append(unknown, False)[data["code"].to_numpy()].argmax()
        raise ValueError(
            f"The individual {owner(data, row)!r} has the unknown state "
            f"{str(labels[data['code'].values[row]])!r}. The states are {listing(alphabet, 20)}. "
            "Declare it with states=, or fit to data read with min_count=, which pools rare and "
            "unseen states."
        )
    data = data.drop_vars("state", errors="ignore").assign_coords(state=states)
    return data.assign(state_of=("label", state_of.astype(np.int32)))


def states_by_row(data: xr.Dataset) -> np.ndarray:
    """Each row's position in the alphabet; -1 for a gap."""
    return np.append(data["state_of"].to_numpy(), np.int32(-1))[data["code"].to_numpy()]
