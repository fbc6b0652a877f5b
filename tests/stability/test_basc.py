from functools import partial
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score

import bayesclust_jax as bc
from bayesclust_jax import machine, stability
from bayesclust_jax.stability import analysis, group, memory
from bayesclust_jax.stability.kmeans import kmeans
from tests.stability.awkward import assert_finite, awkward_series
from tests.stability.known import TRUTH, assert_same_partition, networks, scipy_stability, together
from tests.support.compiling import compilations

NAMES = list("abcdefghijkl")
ROWS = np.random.default_rng(0).integers(48, size=(21, 48))
basc = partial(bc.basc, scales=[3, 5], progress_bar=False)


def frame(seed=0, length=48):
    return pd.DataFrame(networks(seed, length), columns=NAMES)


@pytest.mark.parametrize("algorithm", ["chain", "rounds"])
@given(seed=st.integers(0, 1000), count=st.integers(1, 21))
def test_stability_equals_a_loop_over_scipy(algorithm, seed, count):
    series = networks(seed, signal=0.5)
    result = basc(series, resamples=ROWS[:count], algorithm=algorithm)
    similarities = [np.corrcoef(series[rows].T) for rows in ROWS[:count]]
    assert_array_equal(result["stability"], [scipy_stability(similarities, k) for k in (3, 5)])


@pytest.mark.parametrize("options", [{}, {"bootstrap": "ar1b"}, {"method": "kmeans"}], ids=str)
def test_networks_are_found(options):
    result = basc(frame(), **options)
    assert result["stability"].dims == ("scale", "region", "other_region")
    assert result["region"].values.tolist() == result["other_region"].values.tolist() == NAMES
    assert_same_partition(result["consensus"].sel(scale=3), TRUTH)
    assert_allclose(result["stability"].sel(scale=3), together(TRUTH), atol=0.3)
    assert 0.3 < result["stability"].sel(scale=5).values[together(TRUTH)].mean() < 0.85
    assert result["core_maps"].count("cluster").values.tolist() == [[3] * 12, [5] * 12]
    assert result["peak"].sel(cut=3) and not jax.config.jax_enable_x64


@pytest.mark.parametrize("options", [{"bootstrap": "ar1b"}, {"method": "kmeans"}], ids=str)
@given(series=awkward_series(st.just((48, 12))))
def test_other_bootstraps_and_methods_stay_finite(options, series):
    assert_finite(basc(series, resamples=4, **options))


def test_consensus_beats_one_clustering_in_the_tutorial():
    gains = []
    for seed in range(12):
        data = stability.simulate_networks(seed=seed)
        once = stability.cut(stability.agglomerate(np.corrcoef(data.T)), 3)
        stable = basc(data, resamples=30, block_length=1, seed=seed)["consensus"][0]
        scores = [adjusted_rand_score(data["truth"], np.asarray(found)) for found in (once, stable)]
        gains.append(scores[1] - scores[0])
    assert np.mean(gains) > 0.05


def test_the_seed_alone_decides(monkeypatch):
    result = basc(frame(), seed=1)
    monkeypatch.setattr(memory, "num_workers", lambda _: 3)
    xr.testing.assert_identical(basc(frame(), seed=1), result)
    assert not basc(frame(), seed=2)["stability"].equals(result["stability"])


def test_similar_lengths_and_other_settings_compile_nothing():
    basc(frame())
    with compilations() as compiled:
        basc(frame(1, length=43), scales=[2, 7], resamples=37, seed=5)
    assert compiled == []


def test_counts_go_beyond_one_byte():
    result = basc(networks(signal=9), resamples=300).sel(scale=3)
    assert_array_equal(result["stability"], together(TRUTH))


def test_units_offsets_and_an_unsampled_outlier_do_not_matter():
    rows, series = np.maximum(ROWS, 1), networks()
    changed = (series + 1e7) * np.logspace(-200, 200, 12)
    changed[0] *= 1e5
    assert_array_equal(*(basc(each, resamples=rows)["stability"] for each in (changed, series)))


def test_a_region_constant_in_a_resample_has_correlation_zero_there():
    rows, series = np.maximum(ROWS, 1), networks()
    series[1:, 0] = 0.1
    similarities = np.array([np.eye(12)] * len(rows))
    similarities[:, 1:, 1:] = [np.corrcoef(series[each, 1:].T) for each in rows]
    result = basc(series, resamples=rows)["stability"].sel(scale=5)
    assert_array_equal(result, scipy_stability(similarities, 5))


def test_the_size_of_the_consensus():
    assert basc(frame(), num_clusters="contrast")["num_clusters"].values.tolist() == [3, 3]
    assert basc(frame(), num_clusters=[2, 11])["consensus"].max("region").values.tolist() == [1, 10]


def test_contrast_reaches_twice_the_scale_and_at_least_20():
    result = basc(stability.simulate_networks(), scales=[3, 15], resamples=2, block_length=1)
    assert result["contrast"].count("cut").values.tolist() == [20, 30]
    at_scale = result.sel(scale=15)
    assert_allclose(at_scale["contrast"].sel(cut=15), at_scale["silhouette"].mean())


def test_kmeans_leaves_no_point_that_would_gain_by_moving():
    points = networks(signal=0.3)
    points = (points - points.mean(axis=0)) / points.std(axis=0)
    run = jax.jit(kmeans, static_argnums=3)
    labels = np.asarray(run(jax.random.key(0), np.corrcoef(points.T), 5, 7))

    def cost(labels):
        return sum(points[:, labels == k].var(axis=1).sum() * sum(labels == k) for k in set(labels))

    moves = [np.where(np.arange(12) == at, k, labels) for at in range(12) for k in set(labels)]
    assert len(set(labels)) == 5 and min(map(cost, moves)) > cost(labels) - 1e-3


def test_by_default_msteps_chooses_from_a_grid():
    result = basc(frame(), scales=None)
    assert result["grid_scale"].values.tolist() == [2, 3, 4]
    assert 3 in result["num_clusters"] and result.attrs["msteps_score"] <= 0.05


def test_two_levels_equal_a_loop_over_scipy():
    subjects = {name: networks(seed, signal=0.5) for seed, name in enumerate("wxyz")}
    drawn = np.array([[0, 1, 2, 3], [0, 0, 2, 3], [1, 1, 1, 3], [2, 1, 2, 3]])
    options = {"strata": {"z": "ill", "x": "well", "y": "well", "w": "well"}, "resamples": ROWS}
    result = basc(subjects, subject_scales=[5, 3], group_resamples=drawn, **options)
    assert result["stratum"].values.tolist() == ["well", "well", "well", "ill"]
    for scale, own in [(3, 5), (5, 3)]:
        ours = result.sel(scale=scale)
        each = np.array(
            [basc(x, resamples=ROWS)["stability"].sel(scale=own) for x in subjects.values()]
        )
        means = [(each[row[:3]].mean(axis=0) + each[3]) / 2 for row in drawn]
        assert_array_equal(ours["stability"], scipy_stability(means, scale))
        mixed = stability.maps(each[1], ours["consensus"].values)
        assert_allclose(ours["mixed_maps"].sel(subject="x")[:, :scale], mixed["core_maps"], 1e-6)
        assert_array_equal(ours["mixed_adjusted"].sel(subject="x"), mixed["adjusted"])


def test_subjects_are_resampled_within_strata():
    weights = group.draw_weights(2000, list("abaab"), seed=0)
    assert_allclose(weights[:, [0, 2, 3]].sum(axis=1), weights[:, [1, 4]].sum(axis=1))
    assert_allclose(weights.mean(axis=0) / 6, [1 / 6, 1 / 4, 1 / 6, 1 / 6, 1 / 4], atol=0.015)
    assert abs((weights[:, 1] == 0).mean() - 0.25) < 0.04


def test_subjects_stream_from_files_of_any_length_and_column_order(tmp_path, monkeypatch):
    frames = {"a": [frame(0, 20), frame(1, 25)], "b": [frame(2)], "c": [frame(3, 41)]}
    files = {
        name: [tmp_path / f"{name}{at}.csv" for at in range(len(runs))]
        for name, runs in frames.items()
    }
    for name, runs in frames.items():
        for path, run in zip(files[name], runs, strict=True):
            run[NAMES if path.stem == "a0" else NAMES[::-1]].to_csv(path)
    result = basc(frames)
    monkeypatch.setattr(analysis, "KEPT_BYTES", 0)
    xr.testing.assert_equal(basc(files), result)
    assert_same_partition(result["consensus"].sel(scale=3), TRUTH)


def test_group_msteps_takes_the_best_subject_scale_for_each_scale():
    subjects = [frame(seed) for seed in range(4)]
    result = basc(subjects, msteps=True)
    assert result["grid_scale"].values.tolist() == [3, 4, 5, 6, 7]
    rivals = [basc(subjects, scales=[4, 7], subject_scales=own)["contrast"][0] for own in (3, 5)]
    best = max(rivals, key=lambda curve: curve.sel(cut=[4, 5]).max())
    assert_allclose(result["grid_contrast"].sel(grid_scale=4), best)
    assert 3 in result["num_clusters"]


def test_a_result_is_saved_and_loaded(tmp_path):
    result = basc({"Δ": frame(0), "=b": frame(1)})
    stability.save(result, tmp_path / "ours.nc")
    result.to_netcdf(tmp_path / "plain.nc")
    for name in ("ours.nc", "plain.nc"):
        xr.testing.assert_identical(bc.load(tmp_path / name), result)
    with pytest.raises(FileExistsError):
        stability.save(result, tmp_path / "ours.nc")


def test_format_1_still_opens():
    result = bc.load(Path(__file__).parents[1] / "saved/basc-format-1.nc")
    assert_same_partition(result["consensus"].sel(scale=3), TRUTH)
    assert result["subject"].values.tolist() == ["a", "b"]
    assert stability.plot_maps(result.sel(subject="a"), 3, kind="mixed").axes


@pytest.mark.parametrize(
    ("series", "options", "message"),
    [
        (frame().assign(c=2.5), {}, "region 'c' is constant"),
        (frame().assign(d=[np.nan, *range(47)]), {}, "region 'd' is NaN at observation 1"),
        (frame(), {"scales": [3, 13]}, "scale is 13, but there are only 12 regions"),
        (frame(), {"scales": [3, 3]}, "has 3 twice"),
        (frame(), {"scales": [2.5]}, "whole number"),
        (frame(), {"resamples": 10**13}, "10,000,000,000,000 replicates .* would need"),
        (frame(), {"devices": 10**6}, "devices must be"),
        ([frame(), frame(1)], {"group_resamples": 10**13}, "group replicates would need"),
        (frame()[:2], {}, "too few observations: 2"),
        (frame()[:10], {}, "too few observations, 10, for blocks of 12"),
        (frame(), {"block_length": 0}, "block_length must be"),
        (frame(), {"bootstrap": "ar1b", "block_length": 3}, "block_length is for"),
        (frame(), {"resamples": ROWS + 1}, "index 48, but the observations are numbered 0 to 47"),
        (frame(), {"resamples": 0}, "resamples must be"),
        (frame(), {"strata": [1, 2]}, "need several subjects"),
        (frame(), {"exlude": "a"}, "named 'exlude'"),
        (frame(), {"num_clusters": [2, 3, 4]}, "3 values, for 2 scales"),
        ([frame()], {}, "at least 2 subjects"),
        (
            {"x": frame(), "y": frame().rename(columns={"c": "q"})},
            {},
            "'y'.*lacks 'c' and adds 'q'",
        ),
        (
            {"x": frame(), "y": [frame(), frame().assign(b=0)]},
            {},
            "'y': run 2: region 'b' is const",
        ),
        ({"x": frame(), "y": frame()}, {"strata": {"x": 1}}, "Subject 'y' has no stratum"),
        ({"x": frame(), "y": frame()}, {"strata": [1, 2]}, "Every stratum has one subject"),
    ],
)
def test_mistakes_are_named_before_any_replicate(series, options, message, monkeypatch):
    monkeypatch.setattr(analysis, "count_together", None)
    with pytest.raises(ValueError, match=message):
        basc(series, **options)


def test_a_job_too_large_is_refused_with_the_estimate(monkeypatch):
    monkeypatch.setattr(machine, "available_bytes", lambda: 8e9)
    with pytest.raises(ValueError, match=r"20,000 regions at 2 scales would need about 23\.2 GB"):
        basc(np.random.default_rng(0).normal(size=(20, 20_000)))
