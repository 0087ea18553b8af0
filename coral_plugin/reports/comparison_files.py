"""A comparison as files: JSON, CSV and plots."""

import csv
import html
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from coral_plugin.core.text import one_line
from coral_plugin.reports.comparison import AXES, FIGURES, figure

_RUN_KEYS = ("seed", "state", "best", *FIGURES, "reason", "folder")
_PAIR_KEYS = ("confidence", "chance_of_winning", "p_value", "winner", "verdict")
_PLOT_CONFIG = {"displaylogo": False, "showSendToCloud": False}
_AXIS_TITLES = dict(zip(AXES, ("evaluations", "dollars", "seconds"), strict=True))


def write_files(result: dict[str, Any], folder: Path) -> list[str]:
    """Returns their names."""
    folder.mkdir(parents=True, exist_ok=True)
    texts = {"comparison.json": json.dumps(result, indent=2) + "\n", "plots.html": _plots(result)}
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8")
    sheets = {"runs.csv": _runs, "arms.csv": _arms, "differences.csv": _differences, "curves.csv": _curves}
    for name, rows in sheets.items():
        with (folder / name).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(map(_cells, rows(result)))
    return [*texts, *sheets]


def _cells(row: Iterable[Any]) -> list[Any]:
    return [_as_text(value) if isinstance(value, str) else value for value in row]


def _as_text(text: str) -> str:
    """A spreadsheet runs a cell that starts as a formula does. Where `;` is its separator, one may start after it."""
    parts = one_line(text, 2000).split(";")
    return ";".join(
        f"'{part}" if part.lstrip(' "').startswith(("=", "+", "-", "@")) else part for part in parts
    )


def _ends(interval: Sequence[float] | None) -> Sequence[float | None]:
    return interval or (None, None)


def _runs(result: dict[str, Any]) -> Iterator[list[Any]]:
    yield ["arm", *_RUN_KEYS]
    for arm in result["arms"]:
        yield from ([arm["name"], *(figure(run, key) for key in _RUN_KEYS)] for run in arm["runs"])


def _arms(result: dict[str, Any]) -> Iterator[list[Any]]:
    yield ["arm", "figure", "runs", "mean", "low", "high"]
    for arm in result["arms"]:
        yield [arm["name"], "best", arm["counted"], arm["mean"], *_ends(arm["interval"])]
        for name, summary in arm["figures"].items():
            yield [arm["name"], name, summary["runs"], summary["mean"], *_ends(summary["interval"])]


def _differences(result: dict[str, Any]) -> Iterator[list[Any]]:
    yield ["first", "second", "difference", "low", "high", *_PAIR_KEYS]
    for pair in result["differences"]:
        head = [pair["first"], pair["second"], pair["difference"], *_ends(pair["interval"])]
        yield head + [pair[key] for key in _PAIR_KEYS]


def _curves(result: dict[str, Any]) -> Iterator[list[Any]]:
    yield ["arm", "seed", *AXES, "best"]
    for arm in result["arms"]:
        for run in arm["runs"]:
            for point in run.get("curve", ()):
                yield [arm["name"], run["seed"], *(point[axis] for axis in AXES), point["score"]]


def _plots(result: dict[str, Any]) -> str:
    """One page that needs no network."""
    from plotly.colors import qualitative
    from plotly.subplots import make_subplots

    plot = make_subplots(1, len(AXES), shared_yaxes=True, horizontal_spacing=0.03)
    for column, axis in enumerate(AXES, 1):
        plot.update_xaxes(title_text=_AXIS_TITLES[axis], col=column)
        for number, arm in enumerate(result["arms"]):
            colour = qualitative.D3[number % len(qualitative.D3)]
            for trace in _traces(arm, axis, colour):
                plot.add_scatter(**trace, row=1, col=column)
        if not any(arm["curves"][axis] for arm in result["arms"]):
            centre = (column - 0.5) / len(AXES)
            text = f"No {_AXIS_TITLES[axis]} are known to have been used"
            plot.add_annotation(text=text, x=centre, y=0.5, xref="paper", yref="paper", showarrow=False)
    better = "lower" if result["direction"] == "minimize" else "higher"
    plot.update_yaxes(title_text=f"best so far ({better} is better)", col=1)
    title = (
        f"{_plain(result['task'] or '')}: the mean of the runs, with its {1 - result['level']:.0%} interval"
    )
    plot.update_layout(
        title=title, template="plotly_white", height=520, legend={"orientation": "h", "y": -0.2}
    )
    notes = "".join(f"<p>{html.escape(note)}</p>" for note in result["notes"])
    head = (
        '<!doctype html><meta charset="utf-8"><title>Comparison</title><body style="font-family: sans-serif">'
    )
    return f"{head}{plot.to_html(full_html=False, config=_PLOT_CONFIG)}{notes}"


def _plain(text: str) -> str:
    """Plotly reads a few HTML tags in its labels, links among them."""
    return html.escape(text, quote=False)


def _traces(arm: dict[str, Any], axis: str, colour: str) -> Iterator[dict[str, Any]]:
    if not (curve := arm["curves"][axis]):
        return
    name = _plain(arm["name"])
    common = {"x": curve["x"], "name": name, "legendgroup": name, "mode": "lines"}
    edge = common | {"line": {"width": 0, "shape": "hv"}, "showlegend": False, "hoverinfo": "skip"}
    red, green, blue = bytes.fromhex(colour[1:])
    yield edge | {"y": curve["low"]}
    yield edge | {"y": curve["high"], "fill": "tonexty", "fillcolor": f"rgba({red},{green},{blue},0.15)"}
    yield common | {
        "y": curve["mean"],
        "line": {"color": colour, "shape": "hv"},
        "showlegend": axis == AXES[0],
    }
