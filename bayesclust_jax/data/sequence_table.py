"""The reader of sequences of states."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayesclust_jax.arguments import check_count

from .cells import NumberFormat
from .events import Events, from_lists, from_log, from_wide
from .file import as_file, is_path
from .ragged import already_read, arguments_of, ragged
from .rows import find_roles
from .sources import is_labelled, read_table
from .states import (
    POOLED,
    check_spellings,
    checked_alphabet,
    label_counts,
    state_names,
    with_alphabet,
)
from .table import as_list

GAPS = ("", "NA", "N/A", "#N/A", "<NA>", "NaN", "nan", "?")  # not "none", which is a common state
ROLES = ("id", "state", "order", "session")


def sequences(
    source: Any,
    *,
    id: str | None = None,
    state: str | None = None,
    order: str | None = None,
    session: str | None = None,
    session_gap: Any = None,
    states: Any = None,
    min_count: int | None = None,
    exact_ids: bool = False,
    exclude: Any = (),
    missing: Any = (),
    decimal: str | None = None,
    dayfirst: bool | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    sep: str | None = None,
) -> xr.Dataset:
    """Read each individual's sequences of states, for `MarkovChain`.

    Parameters
    ----------
    source
        A file or DataFrame with a row per event, or with a row per individual and a numbered
        column per step; a 2-D array; or a list or mapping that gives each individual a sequence,
        a string of letters, or a list of sequences.
    id, state
        The columns that say whose event it is, and which.
    order
        The column of positions or timestamps. Ties, or all events if it is left out, keep the
        order of their rows.
    session
        The column that divides an individual's events into separate sequences.
    session_gap
        A longer pause starts a new sequence: a duration such as "30min" for timestamps, or else a
        number in the unit of `order`.
    states
        The alphabet, in order. By default, the states that occur.
    min_count
        Pool the states with fewer events, and any that only new data have, as "(other)".
    exact_ids
        Whether ids that differ only in case or spacing are different individuals, not a slip.
    exclude
        Columns that are not data. Those with one value per individual stay as coordinates.
    missing
        Codes for an unrecorded state besides empty, NA, NaN and ?. No transition is counted into
        or out of one.
    decimal, dayfirst
        The decimal mark, and whether 01/02/2024 is in February, for a file that leaves them open.
    sheet, encoding, separator
        For a file that leaves them in doubt: a workbook's sheet, a text's encoding if it is not
        UTF-8, and the character between cells. `sep` is short for `separator`.

    Examples
    --------
    >>> data = sequences({"ann": [["home", "news"], ["home"]], "bob": ["news", "news"]})
    >>> data["state"].values.tolist(), data["num_rows"].values.tolist()
    (['home', 'news'], [3, 2])
    """
    sep = separator or sep
    source = as_file(source, sheet, encoding, sep)
    alphabet = None if states is None else checked_alphabet(states)
    least = None if min_count is None else check_count("min_count", min_count)
    arguments: dict[str, Any] = {"id": id, "state": state, "order": order, "session": session}
    arguments |= {"session_gap": session_gap, "missing": as_list(missing), "decimal": decimal}
    arguments |= {"dayfirst": dayfirst, "exact_ids": exact_ids or None}
    if isinstance(source, xr.Dataset):
        data = already_read(source, "sequences", exclude=exclude, **arguments)
        if alphabet is None and least is None:
            return data
    else:
        data = _read(source, arguments | {"sep": sep}, as_list(exclude), alphabet or [])
    if alphabet is None:
        alphabet = data["label"].to_numpy()[label_counts(data) >= (least or 1)].tolist()
        if is_path(source):
            check_spellings(alphabet)
    if least is not None and POOLED not in alphabet:
        alphabet.append(POOLED)
    return with_alphabet(data, alphabet)


def sequences_like(source: Any, like: xr.Dataset) -> xr.Dataset:
    """New sequences with the columns and the alphabet of earlier ones."""
    alphabet = like["state"].to_numpy().tolist()
    if isinstance(source, xr.Dataset):
        return with_alphabet(already_read(source, "sequences"), alphabet)
    arguments = arguments_of(like)
    if not is_labelled(source):
        arguments = {"missing": arguments.get("missing", [])}
    return with_alphabet(_read(source, arguments, None, alphabet), alphabet)


def _read(
    source: Any, arguments: dict[str, Any], exclude: list[Any] | None, declared: list[str]
) -> xr.Dataset:
    """`exclude` is None for new data, which may lack the columns that were excluded before."""
    events = _events(source, arguments, exclude)
    gaps = {*GAPS} - {*declared} | {*state_names(arguments.get("missing"))}
    real = ~pd.Index(events.labels, object).isin(gaps)
    recoded = np.where(real, real.cumsum() - 1, -1).astype(np.min_scalar_type(-len(real) - 1))
    codes = recoded[events.codes]
    num_gaps = np.count_nonzero(codes < 0)
    if num_gaps == len(codes):
        raise ValueError("The data have no event with a state.")
    layout = f"sequences, {events.layout}" + f"; {num_gaps:,} states are missing" * bool(num_gaps)
    variables = {"code": ("row", codes), "opens": ("row", events.opens)}
    recorded = arguments if exclude is None else arguments | {"exclude": exclude}
    data = ragged(
        "sequences", events.items, events.num_rows, variables, events.annotations, layout, recorded
    )
    return data.assign_coords(label=pd.Index(events.labels[real], dtype=object))


def _events(source: Any, arguments: dict[str, Any], exclude: list[Any] | None) -> Events:
    names, gap = {role: arguments.get(role) for role in ROLES}, arguments.get("session_gap")
    is_long = gap is not None or any(names[role] is not None for role in ROLES[1:])
    is_array = isinstance(source, np.ndarray | xr.DataArray) and source.ndim == 2
    if not is_array and not is_labelled(source):
        if is_long or names["id"] is not None or not pd.api.types.is_list_like(source):
            raise ValueError(
                "Give a path or a DataFrame with the names of its columns, or else a list or "
                f"mapping of sequences on its own; got {type(source).__name__}."
            )
        return from_lists(source)
    source = as_file(source, separator=arguments.get("sep"))
    table = read_table(source, row_names=not is_long and not names["id"])
    roles = find_roles(table, ROLES[:2] if is_long else (), **names)
    earlier = [name for name in arguments.get("exclude", ()) if table.matches(name)]
    excluded = table.find_all(exclude or earlier, "exclude=")
    numbers = NumberFormat.of(arguments | {"missing": ()})
    if is_long:
        return from_log(table, roles, gap, None if exclude is None else excluded, numbers)
    return from_wide(table, roles.get("id"), excluded, numbers)
