"""Sequences of states, a panel per cluster."""

from typing import TYPE_CHECKING, Any

import numpy as np

from bayesclust_jax.plots import panels, style
from bayesclust_jax.plots.clustering import Clustering
from bayesclust_jax.summaries import ragged_views as views

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_PANELS = 16  # unless the clusters are named
MAX_STATES, MAX_COLOURS = 24, 18
MAX_POOLED = 50_000  # members of a cluster whose events are counted
MAX_MEMBERS, MAX_STEPS = 60, 200
MAX_ARROWS = 25


class _Panels:
    """The figure, the states that it shows, and a sample of each panel's members."""

    def __init__(
        self, clustering: Clustering, title: str, note: str, most_states: int, shape: float
    ) -> None:
        self.data, self.labels = clustering.data, clustering.labels.to_numpy()
        self.clusters, remark = clustering.shown(MAX_PANELS)
        self.states = views.frequent_states(self.data, most_states)
        self.names = [style.shortened(n, 14) for n in self.data["state"].values[self.states]]
        self.has_others = len(self.states) < (count := self.data.sizes["state"])
        remark += f" Showing the {most_states} commonest of {count:,} states." * self.has_others
        self.figure, self.grid = panels.grid(
            self.clusters, self.labels, title, note + remark, shape, 3.6
        )

    def members(self, most: int = MAX_POOLED) -> list[Any]:
        return [views.some(self.data, self.labels == cluster, most) for cluster in self.clusters]

    def colours(self) -> list[Any]:
        """One per state and one for the others, which a legend explains."""
        from matplotlib import colormaps

        order = [n for n in (*range(0, 20, 2), *range(1, 20, 2)) if n not in (14, 15)]  # no greys
        colours: list[Any] = [colormaps["tab20"](n) for n in order[: len(self.states)]] + [
            "#c7c7c7"
        ]
        names = self.names + ["all others"] * self.has_others
        panels.legend(self.figure, names, colours[: len(names)])
        return colours

    def heat_maps(self, tables: Any, columns: list[str], label: str) -> "Figure":
        from matplotlib.colors import PowerNorm

        scale = PowerNorm(0.5, 0, np.max(tables) or 1)
        for axes, table in zip(self.grid, tables, strict=True):
            image = axes.imshow(table, cmap="Blues", norm=scale, aspect="auto")
            axes.set_xticks(range(len(columns)), columns, rotation=90, size=7, **style.AS_TEXT)
            axes.set_yticks(range(len(self.names)), self.names, size=7, **style.AS_TEXT)
        self.figure.colorbar(image, ax=self.grid, shrink=0.6, label=label)
        panels.name_axes(self.figure, "to", "from")
        return self.figure


def joint(clustering: Clustering) -> "Figure":
    """The joint probability of a state and the next, as in Cadez, Gaffney and Smyth (2000)."""
    note = "Each cell is a share of all the transitions of the cluster's members."
    own = _Panels(clustering, "Joint transition probabilities", note, MAX_STATES, 0.9)
    tables = [views.joint_transitions(members, own.states) for members in own.members()]
    return own.heat_maps(tables, own.names, "share of transitions")


def transitions(clustering: Clustering) -> "Figure":
    """The fitted probability of the next state, given the present one."""
    note = "Each row is the fitted distribution of the next state."
    own = _Panels(clustering, "Transition probabilities", note, MAX_STATES, 0.9)
    tables = clustering.estimate("transition")[own.clusters][:, own.states]
    end = np.arange(own.data.sizes["state"], tables.shape[-1])
    columns = [*own.names, *clustering.parameters["next_state"].values[end]]
    return own.heat_maps(tables[..., np.append(own.states, end)], columns, "probability")


def graph(clustering: Clustering) -> "Figure":
    """States on a circle, with arrows for the commonest moves between them."""
    note = (
        f"Discs: how often members are in a state. Arrows: their {MAX_ARROWS} commonest moves to "
        "another, wider where commoner."
    )
    own = _Panels(clustering, "Transition graphs", note, MAX_STATES, 0.9)
    angles = 2 * np.pi * np.arange(len(own.names)) / len(own.names)
    places = np.column_stack([np.sin(angles), np.cos(angles)])
    for axes, cluster, members in zip(own.grid, own.clusters, own.members(), strict=True):
        shares = views.joint_transitions(members, own.states)
        sizes = 8 + 600 * shares.sum(1)
        axes.scatter(places[:, 0], places[:, 1], sizes, color=style.colour(cluster), zorder=3)
        for name, (x, y) in zip(own.names, 1.17 * places, strict=True):
            side = "center" if abs(x) < 0.1 else "left" if x > 0 else "right"
            axes.text(x, y, name, size=7, ha=side, va="center", zorder=4, **style.AS_TEXT)
        _draw_arrows(axes, places, shares - np.diag(np.diag(shares)))
        axes.set(xlim=(-1.6, 1.6), ylim=(-1.3, 1.3), aspect="equal")
        axes.set_axis_off()
    return own.figure


def _draw_arrows(axes: "Axes", places: np.ndarray, moves: np.ndarray) -> None:
    for index in np.argsort(-moves, axis=None)[: min(MAX_ARROWS, np.count_nonzero(moves))]:
        source, target = divmod(index, len(moves))
        weight = moves[source, target] / moves.max()
        look = {"arrowstyle": "-|>", "connectionstyle": "arc3,rad=0.15", "shrinkA": 6, "shrinkB": 7}
        look |= {"linewidth": 0.3 + 2.7 * weight, "alpha": 0.3 + 0.6 * weight, "color": style.GREY}
        axes.annotate("", places[target], places[source], arrowprops=look)


def members(clustering: Clustering) -> "Figure":
    """Some members' sequences as coloured rows."""
    from matplotlib.colors import ListedColormap

    note = f"A row for each of up to {MAX_MEMBERS} members. White: between sessions, or missing."
    own = _Panels(clustering, "Members' sequences", note, MAX_COLOURS, 0.8)
    colours = own.colours()
    length = int(np.clip(np.quantile(own.data["num_rows"], 0.9), 2, MAX_STEPS))
    palette = ListedColormap(["white", *colours])
    for axes, some in zip(own.grid, own.members(MAX_MEMBERS), strict=True):
        rows = views.state_rows(some, own.states, length)
        box = 0.5, length + 0.5, len(rows) or 1, 0
        limits: dict[str, Any] = {"vmin": views.GAP - 0.5, "vmax": len(colours) - 0.5}
        axes.imshow(rows, palette, aspect="auto", interpolation="none", extent=box, **limits)
        axes.set_yticks([])
    panels.name_axes(own.figure, "event", "member")
    return own.figure


def shares(clustering: Clustering) -> "Figure":
    """The share of each state, step by step."""
    note = "Among the members' sessions that last to each step."
    own = _Panels(clustering, "States over time", note, MAX_COLOURS, 0.8)
    colours, length = own.colours(), views.usual_length(own.data, MAX_STEPS)
    for axes, some in zip(own.grid, own.members(), strict=True):
        table = views.state_shares(some, own.states, length)
        edges, heights = np.arange(length + 1) + 0.5, np.vstack([table, table[-1]]).T
        axes.stackplot(edges, heights, colors=colours, step="post", linewidth=0)
        axes.set(xlim=(0.5, length + 0.5), ylim=(0, 1), yticks=[0, 0.5, 1])
    panels.name_axes(own.figure, "step of the session", "share")
    return own.figure
