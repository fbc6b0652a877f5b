import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pytest
from IPython.core.formatters import DisplayFormatter

import bayesclust_jax as bc
from tests.summaries.handmade import TIMES, curves_for, data_for, fit_for, fit_from

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

PLOTS = ["clusters", "standard_deviations", "membership_pca", "coclustering", "num_clusters"]
LABELS = np.array([1, 0, 0, 2, 0, 1, 0, 0, 1, 0])
NAME = r"$\nonsense_$ <b>&"


def words(figure):
    return " ".join(" ".join(text.get_text() for text in figure.texts).split())


@pytest.fixture(scope="module")
def fit():
    data = data_for(LABELS).assign_coords(item=[NAME, "x" * 200, *"abcdefgh"])
    data[1, 1], data[2, :3], data[4] = np.nan, np.nan, np.nan
    usual, merged = (LABELS, curves_for(3)), (np.minimum(LABELS, 1), curves_for(2))
    return fit_from(data, [usual, usual, usual, merged] * 5)


@pytest.fixture(scope="module")
def single():
    return fit_for([0], data_for([0], replicates=1))


@pytest.fixture(scope="module")
def large():
    return fit_for(np.r_[np.zeros(19_901, int), 1:100], num_draws=2, capacity=128)


@pytest.mark.parametrize("plot", PLOTS)
@pytest.mark.parametrize("case", ["fit", "single", "large"])
def test_every_plot_shows_once_in_a_notebook(case, plot, request):
    before = plt.get_fignums()
    figure = getattr(request.getfixturevalue(case), f"plot_{plot}")()
    assert "image/png" in DisplayFormatter().format(figure)[0]
    assert plt.get_fignums() == before  # pyplot would show it a second time


def test_clusters_show_members_mean_and_band(fit):
    figure = fit.plot_clusters()
    assert "95% credible interval" in words(figure)
    titles = [axes.get_title("left") for axes in figure.axes]
    assert titles == ["Cluster 0: 6 items", "Cluster 1: 3 items", "Cluster 2: 1 item"]
    (axes,) = fit.plot_clusters([1]).axes
    members, band = axes.collections
    expected = fit.data[LABELS == 1].mean("replicate")
    np.testing.assert_allclose([line[:, 1] for line in members.get_segments()], expected)
    curve = fit.parameters["mean_curve"].sel(cluster=1)
    np.testing.assert_allclose(axes.lines[0].get_xydata().T, [TIMES, curve.sel(statistic="mean")])
    edges = curve.sel(statistic=["lower", "upper"]).values.ravel()
    assert set(band.get_paths()[0].vertices[:, 1]) == set(edges)


def test_members_with_missing_times_stay_visible(fit):
    lines, dots, _ = fit.plot_clusters([0]).axes[0].collections
    assert lines.get_segments()[0][:, 0].tolist() == [0, 10, 30]
    assert dots.get_offsets()[:, 0].tolist() == [30]


@pytest.mark.parametrize("clusters", [[3], [-1], [], ["a"], [0.5]])
def test_unknown_clusters_are_refused(fit, clusters):
    with pytest.raises(ValueError, match="from 0 to 2"):
        fit.plot_clusters(clusters)


def test_standard_deviations(fit, single):
    def names(figure):
        return [axes.get_title("left").split(":")[0] for axes in figure.axes]

    figure = fit.plot_standard_deviations()
    assert names(figure) == ["within_sd", "sampling_sd", "residual_sd"]
    assert names(single.plot_standard_deviations()) == ["within_sd", "noise_sd"]
    bars, dots = figure.axes[2].collections
    np.testing.assert_allclose(dots.get_offsets()[:, 1], fit.clusters["residual_sd_median"])
    intervals = fit.clusters[["residual_sd_lower", "residual_sd_upper"]]
    np.testing.assert_allclose(np.array(bars.get_segments())[..., 1], intervals)


def test_coclustering_is_ordered_and_names_stay_text(fit):
    axes = fit.plot_coclustering().axes[0]
    order = np.sort(LABELS)
    expected = np.array([[1, 0, 0], [0, 1, 0.25], [0, 0.25, 1]])[order][:, order]
    np.testing.assert_allclose(axes.images[0].get_array(), expected)
    names = [label.get_text() for label in axes.get_yticklabels()]
    assert NAME in names[6:9] and max(map(len, names)) == 20


def test_num_clusters(fit):
    bars = fit.plot_num_clusters().axes[0].patches
    assert {round(bar.get_center()[0]): bar.get_height() for bar in bars} == {2: 0.25, 3: 0.75}


def test_a_large_fit_says_what_it_leaves_out(large):
    figure = large.plot_clusters()
    assert "36 largest of 100" in words(figure) and "At most 150 members" in words(figure)
    assert len(figure.axes) == 36 and len(figure.axes[0].collections[0].get_segments()) == 150
    assert "400 of 20,000 items" in words(large.plot_coclustering())
    assert len(large.plot_membership_pca().axes[0].collections[0].get_offsets()) == 100


def test_simulation_shows_the_true_curves():
    curves = curves_for(2)
    data = bc.Mixture(bc.TimeCourse()).simulate(
        sizes=[2, 5], times=TIMES, parameters={"mean_curve": curves}
    )
    figure = bc.plots.simulation(data)
    np.testing.assert_allclose([axes.lines[0].get_ydata() for axes in figure.axes], curves)
    assert [len(axes.collections[0].get_segments()) for axes in figure.axes] == [2, 5]
    with pytest.raises(ValueError, match="true_cluster"):
        bc.plots.simulation(data_for(LABELS))


def test_matplotlib_waits_for_a_plot():
    code = "import sys; from bayesclust_jax import *; sys.exit('matplotlib' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
