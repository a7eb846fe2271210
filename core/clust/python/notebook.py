"""A run as a figure, and as a notebook shows it."""

from __future__ import annotations

import base64
from collections.abc import Iterator
from contextlib import suppress
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from clust.errors import UnreadableItemError
from clust.escaping import counted, printable
from clust.io.cluster_table import cluster_table
from clust.io.run import Run
from clust.linalg import spaced_rows
from clust.report.positions import map_positions

_MOST_POINTS, _MOST_TITLES = 50_000, 20
_CLUSTERS_SHOWN, _PROFILE_ROWS, _PICTURES = 30, 60, 6
_HEADLINE = ("cluster", "name", "size", "share", "stability", "rule", "precision", "recall")


def plot(run: Run, axes: Any) -> Any:
    try:
        from matplotlib import colormaps, pyplot
    except ImportError:
        raise ImportError("plot() needs: pip install 'clust-framework[plot]'") from None

    items, clusters = spaced_rows(np.arange(len(run.names)), _MOST_POINTS), run.clusters
    points, labels = (
        map_positions(run.model, run.model.rows.of_item[items]),
        clusters.of_item[items],
    )
    axes = axes or pyplot.subplots(figsize=(10, 5.5), layout="constrained")[1]
    colours = colormaps["tab20"](np.r_[0:20:2, 1:20:2])
    size = float(np.clip(15_000 / len(items), 1, 30))
    for cluster, count in zip(clusters.ids[:_MOST_TITLES], clusters.sizes, strict=False):
        # A dollar sign would start a formula.
        title = printable(f"{cluster} {clusters.names.get(cluster, '')}").replace("$", r"\$")
        own, label = points[labels == cluster], f"{title.strip()} ({count:,})"
        axes.scatter(*own.T, size, color=colours[cluster % 20], linewidths=0, label=label)
        if len(own):
            middle = own[np.abs(own - np.median(own, axis=0)).sum(axis=1).argmin()]
            axes.text(*middle, str(cluster), ha="center", va="center", weight="bold")
    if (is_rest := ~np.isin(labels, clusters.ids[:_MOST_TITLES])).any():
        axes.scatter(*points[is_rest].T, size, color=colours[labels[is_rest] % 20], linewidths=0)
    axes.legend(
        loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, markerscale=7 / size**0.5
    )
    axes.set(title=_title(run), xticks=[], yticks=[])
    return axes


def notebook_view(run: Run) -> str:
    """HTML without scripts: the clusters, their profile, and what the fit said."""
    table = pd.DataFrame(cluster_table(run)).drop(columns=["parent", "parent_name"])[
        :_CLUSTERS_SHOWN
    ]
    headline = table[[name for name in _HEADLINE if name in table]]
    cells = headline.map(_cell).assign(share=table["share"].map("{:.1%}".format))
    cells["typical"] = list(_pictures(run, table["cluster"].tolist()))
    parts = [f"<p><b>{escape(_title(run))}</b></p>", _html(cells.loc[:, (cells != "").any()])]
    if rest := len(run.clusters.ids) - len(table):
        parts.append(f"<p>{rest:,} more are in <code>clusters_</code>.</p>")
    if len(profile := table.set_index("cluster").drop(columns=list(headline)[1:]).T):
        shown = profile[:_PROFILE_ROWS].rename_axis(index="", columns=None).reset_index()
        parts.append(_folded("Profile", _html(shown.map(_cell))))
    if told := "".join(f"<li>{_cell(text)}</li>" for _, text in run.told()):
        parts.append(_folded("Notes", f"<ul>{told}</ul>"))
    return "".join(parts)


def _title(run: Run) -> str:
    count, verdict = len(run.clusters.ids), run.model.verdict
    title = f"{counted(count, 'cluster')} in {counted(len(run.names), run.kind.noun)}"
    return f"{title}: {verdict.replace('none', 'no')} groups" if verdict else title


def _pictures(run: Run, ids: list[int]) -> Iterator[str]:
    for cluster in ids:
        members, tags = run.clusters.members(cluster), []
        for item in members[np.argsort(run.labelling.outlier[members])[:_PICTURES]].tolist():
            with suppress(UnreadableItemError):
                if run.items is not None and (jpeg := run.items.kept_preview(item)):
                    source = f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
                    tags.append(f'<img src="{source}" style="height:64px;display:inline">')
        yield " ".join(tags)


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return "" if value != value else f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    # Notebooks read text between dollar signs as a formula.
    return "" if value is None else escape(printable(str(value))).replace("$", "<span>$</span>")


def _html(cells: pd.DataFrame) -> str:
    def row(tag: str, values: Any) -> str:
        return "<tr>" + "".join(f"<{tag}>{value}</{tag}>" for value in values) + "</tr>"

    body = "".join(row("td", values) for values in cells.to_numpy())
    return f"<table><thead>{row('th', cells.columns)}</thead><tbody>{body}</tbody></table>"


def _folded(title: str, content: str) -> str:
    return f"<details><summary>{title}</summary>{content}</details>"
