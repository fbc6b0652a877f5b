from collections import Counter
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import bayesclust_jax as bc
from bayesclust_jax.data import sequences
from bayesclust_jax.data.ragged import packed
from bayesclust_jax.data.states import states_by_row

ROLES = {"id": "user", "state": "page", "order": "at"}
LOG = pd.DataFrame(
    {
        "user": ["bob", "ann", "ann", "ann", "bob", "ann"],
        "at": pd.to_datetime(
            ["2024-03-01 " + t for t in ["9:00", "12:00", "9:00", "9:30", "9:00", "9:10"]]
        ),
        "page": ["news", "shop", "home", "home", "home", "news"],
        "plan": ["free", "paid", "paid", "paid", "free", "paid"],
    }
)
CUT = {"ann": [["home", "news", "home"], ["shop"]], "bob": [["news", "home"]]}
PEOPLE = st.lists(
    st.lists(st.lists(st.integers(8, 11), min_size=1, max_size=4), min_size=1, max_size=3),
    min_size=1,
    max_size=11,
)


def written_out(data):
    data = packed(data)
    names, people = np.append(data["state"], None)[states_by_row(data)], {}
    for item, first, count in zip(
        *(data[n].values for n in ("item", "first_row", "num_rows")), strict=True
    ):
        cuts = np.flatnonzero(data["opens"].values[first : first + count])
        people[item] = [part.tolist() for part in np.split(names[first : first + count], cuts)[1:]]
    return people


def as_log(people):
    return pd.DataFrame(
        [
            (user, visit, at, page)
            for user, visits in enumerate(people)
            for visit, pages in enumerate(visits)
            for at, page in enumerate(pages)
        ],
        columns=["user", "visit", "at", "page"],
    )


@given(PEOPLE, st.sampled_from([int, float, str, "category", "Int64"]), st.integers(0, 99))
def test_types_and_row_order_do_not_matter(people, kind, seed):
    log = as_log(people).sample(frac=1, random_state=seed).astype({"page": kind, "user": kind})
    data = sequences(log, session="visit", **ROLES)
    xr.testing.assert_equal(data, sequences(people))
    assert written_out(data) == {
        str(user): [list(map(str, pages)) for pages in visits] for user, visits in enumerate(people)
    }


@given(PEOPLE)
def test_statistics_count_no_transition_across_sessions(people):
    family = bc.MarkovChain(end_state=True, count_sessions=True, states=range(8, 12))
    data = family.check(people)
    for visits, row in zip(people, family.resolve(data).reduce(data).statistics, strict=True):
        firsts = Counter(pages[0] for pages in visits)
        steps = Counter(step for pages in visits for step in pairwise([*pages, 12]))
        expected = [firsts[a] for a in range(8, 12)]
        expected += [steps[a, b] for a in range(8, 12) for b in range(8, 13)]
        assert row.tolist() == [*expected, 1, len(visits) - 1]


@pytest.mark.parametrize(
    ("times", "gap"),
    [
        (LOG["at"], "20min"),
        (LOG["at"].dt.tz_localize("Asia/Tokyo"), pd.Timedelta(minutes=20)),
        (LOG["at"].astype(str), np.timedelta64(20, "m")),
        (LOG["at"] - LOG["at"].min(), "0.5h"),
        (LOG["at"].astype("datetime64[s]").astype(int), 1200),
        ((LOG["at"].dt.hour + LOG["at"].dt.minute / 60).astype(str), "0.5"),
    ],
)
def test_a_pause_cuts_visits_and_ties_keep_their_order(times, gap):
    data = sequences(LOG.assign(at=times), session_gap=gap, **ROLES)
    assert written_out(data) == CUT
    assert data["plan"].values.tolist() == ["paid", "free"]


@pytest.mark.parametrize("copies", [1, 2000])  # large files take another path
def test_a_file_reads_as_its_table(copies, tmp_path):
    log = pd.concat(LOG.assign(user=LOG["user"] + str(n)) for n in range(copies))
    log.to_csv(tmp_path / "log.csv", sep=";", index=False)
    data = sequences(log, session_gap="20min", **ROLES)
    xr.testing.assert_equal(sequences(tmp_path / "log.csv", session_gap="20min", **ROLES), data)
    xr.testing.assert_equal(bc.MarkovChain().check(tmp_path / "log.csv", like=data), data)


def test_rows_of_states_and_strings():
    wide = pd.DataFrame({"id": ["p", "q"], "m1": ["A", "C"], "m2": ["C", None], "sex": ["f", "m"]})
    expected = {"p": [["A", "C"]], "q": [["C"]]}
    assert written_out(sequences(wide, exclude="sex")) == expected
    assert written_out(sequences({"p": "AC", "q": "C"})) == expected
    assert written_out(sequences(np.array([[1, 2], [2, np.nan]]))) == {
        "0": [["1", "2"]],
        "1": [["2"]],
    }


def test_no_transition_touches_a_missing_state():
    data = sequences([["a", None, "none", "a"], [-9, "a"]], missing=-9)
    assert data["state"].values.tolist() == ["a", "none"]
    counts = bc.Mixture(bc.MarkovChain()).prepare(data).items.statistics
    assert counts.tolist() == [[1, 0, 0, 0, 1, 0], [0] * 6]


def test_min_count_pools_rare_and_unseen_states():
    data = sequences(LOG, min_count=2, **ROLES)
    assert written_out(data)["ann"] == [["home", "news", "home", "(other)"]]
    # What was rare among the new data need not have been among the old.
    new = bc.MarkovChain().check(
        sequences({"cy": ["news", "help", "help"]}, min_count=2), like=data
    )
    assert written_out(new) == {"cy": [["news", "(other)", "(other)"]]}


def test_a_subset_keeps_each_individual_s_events():
    data = sequences(LOG, session_gap="20min", **ROLES)
    assert written_out(bc.MarkovChain().check(data.isel(item=[1, 0]))) == CUT
    old = sequences([["home", "news"]])
    assert written_out(bc.MarkovChain().check(data.sel(item=["bob"]), like=old)) == {
        "bob": CUT["bob"]
    }
    with pytest.raises(ValueError, match="'ann' has the unknown state 'shop'"):
        bc.MarkovChain().check(data, like=old)


@pytest.mark.parametrize(
    ("changes", "arguments", "message"),
    [
        ({}, {"states": ["home", "shop"]}, "'ann' has the unknown state 'news'"),
        ({}, {"states": ["home", "home"]}, "twice"),
        ({}, {"session_gap": 30}, "duration such as"),
        ({}, {"session_gap": "soon"}, "duration such as"),
        ({"at": range(6)}, {"session_gap": "30min"}, "must be a number"),
        ({}, {"order": None}, "'at' of the table varies"),
        ({}, {"order": None, "exclude": "at", "session_gap": 1}, "needs the column of times"),
        ({}, {"state": None}, "with state="),
        ({}, {"state": None, "order": None, "id": None}, "For a row per event"),
        ({}, {"state": "user"}, "both name 'user'"),
        ({"at": LOG["at"].shift()}, {}, "row 1, item 'bob', column 'at'.* is not a time"),
        ({"at": "01/02/2024"}, {}, "item 'bob'.*dayfirst="),
        ({"user": [*"aaab", None, "b"]}, {}, "row 5, column 'user' is empty"),
        ({"page": None}, {}, "no event with a state"),
    ],
)
def test_faults_are_named(changes, arguments, message):
    with pytest.raises(ValueError, match=message):
        sequences(LOG.assign(**changes), **(ROLES | arguments))
