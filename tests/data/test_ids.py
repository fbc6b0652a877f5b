"""Ids in tables that have several rows per item."""

import pandas as pd
import pytest

import bayesclust_jax as bc

CURVES = {"time": "hour", "value": "level", "exclude": "arm"}
READERS = {
    "timecourse": (bc.data.timecourse, CURVES),
    "conditions": (bc.data.timecourse, {"time": "hour", "value": "level", "condition": "arm"}),
    "curves": (bc.data.curves, CURVES),
    "vectors": (bc.data.vectors, {"columns": "level"}),
    "sequences": (bc.data.sequences, {"state": "arm", "order": "hour"}),
}


def table(later):
    """Adh, whose id is written as `later` in its last two rows, and eve."""
    genes = ["Adh", "Adh", later, later, *["eve"] * 4]
    columns = {"hour": [0, 1, 2, 3] * 2, "arm": list("aabb") * 2, "level": 0.5}
    return pd.DataFrame({"gene": genes} | columns)


@pytest.mark.parametrize("slip", ["ADH", "Adh.", "A dh", "\uff21dh"])
@pytest.mark.parametrize("name", READERS)
def test_a_slip_in_an_id_does_not_silently_divide_an_item(name, slip, write):
    read, options = READERS[name]
    assert read(write(table("Adh").to_csv(index=False)), id="gene", **options).sizes["item"] == 2
    file = write(table(slip).to_csv(index=False))
    with pytest.raises(ValueError, match=f"line 4, column 'gene': '{slip}' differs from 'Adh'"):
        read(file, id="gene", **options)
    kept = read(file, id="gene", exact_ids=True, **options)
    assert set(kept["item"].values) == {"Adh", slip, "eve"}


def test_items_of_one_row_may_differ_only_in_case():
    genes = pd.DataFrame({"gene": ["Dl", "dl"], "level": [0.5, 1.5]})
    assert bc.data.vectors(genes, id="gene")["item"].values.tolist() == ["Dl", "dl"]


def test_new_data_keep_the_choice():
    like = bc.data.curves(table("ADH"), id="gene", exact_ids=True, **CURVES)
    assert bc.Curves().check(table("adh"), like=like).sizes["item"] == 3
