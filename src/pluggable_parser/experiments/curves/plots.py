"""Plot learning curves, and accuracy against parsing speed."""

import math
import statistics
from collections.abc import Callable
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from pluggable_parser.experiments.runner.figures import (
    render_images,
    replace_unprintable,
    use_plot_style,
)
from pluggable_parser.experiments.runner.results import Curve, Panels

# The Okabe-Ito palette is safe for colour-blind readers. Markers distinguish lines in greyscale.
_COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#888888")
_MARKERS = "os^DvPX<>"
_LINE_STYLES = ("-", "--", ":", "-.")
_LEGEND_CHARACTERS_PER_INCH = 13
_BAND_CAPTION = "Lines: mean over seeds and folds. Bands: minimum to maximum."

LineStyle = dict[str, Any]


def plot_curves(panels: Panels) -> dict[str, bytes]:
    """Plot LAS against training size for `panels`; return the images by extension.

    A band spans the minimum to the maximum LAS over seeds and folds.
    """
    has_bands = any(_has_band(curve) for curves in panels.values() for curve in curves)
    return _render_panels(
        panels, _draw_curves, "Training sentences", _BAND_CAPTION if has_bands else None
    )


def plot_speed(panels: Panels) -> dict[str, bytes]:
    """Plot LAS against speed at each largest size in `panels`; return the images by extension."""
    return _render_panels(panels, _draw_speed, "Words parsed per second, on one core")


def _has_band(curve: Curve) -> bool:
    return any(len(point.finished_outcomes) > 1 for point in curve.points)


def _draw_curves(axes: Axes, curves: list[tuple[Curve, LineStyle]]) -> None:
    for curve, style in curves:
        sizes = [point.size for point in curve.points]
        axes.plot(sizes, [point.compute_mean("las") for point in curve.points], **style)
        if _has_band(curve):
            low = [min(point.get_values("las")) for point in curve.points]
            high = [max(point.get_values("las")) for point in curve.points]
            axes.fill_between(sizes, low, high, color=style["color"], alpha=0.18, linewidth=0)
    sizes = sorted({point.size for curve, _ in curves for point in curve.points})
    if sizes and statistics.median(sizes) < sizes[-1] / 5:  # a linear axis would crowd most points
        _set_log_scale(axes, sizes[0] / 1.2, sizes[-1] * 1.2)
    else:
        axes.set_xlim(left=0)
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))


def _draw_speed(axes: Axes, curves: list[tuple[Curve, LineStyle]]) -> None:
    speeds = [curve.points[-1].compute_mean("words_per_second") for curve, _ in curves]
    for speed, (curve, style) in zip(speeds, curves, strict=True):
        axes.plot(speed, curve.points[-1].compute_mean("las"), **style, markersize=7)
    axes.margins(y=0.1)
    _set_log_scale(axes, min(speeds, default=1) / 2, max(speeds, default=1) * 2)


def _set_log_scale(axes: Axes, x_min: float, x_max: float) -> None:
    axes.set_xscale("log")
    axes.set_xlim(x_min, x_max)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if x_max < 50 * x_min else (1,)))
    axes.xaxis.set_minor_formatter(NullFormatter())


def _render_panels(
    panels: Panels,
    draw_panel: Callable[[Axes, list[tuple[Curve, LineStyle]]], None],
    x_label: str,
    legend_title: str | None = None,
) -> dict[str, bytes]:
    """Draw one subplot per treebank with `draw_panel`, above a shared legend."""
    names = [curve.name for curve in next(iter(panels.values()))]
    styles = [_get_line_style(index) for index in range(len(names))]
    column_count = min(len(panels), 2 if len(panels) <= 4 else 3)
    row_count = math.ceil(len(panels) / column_count)
    width = max(5.5, 3.7 * column_count)
    max_legend_columns = int(width * _LEGEND_CHARACTERS_PER_INCH / (max(map(len, names)) + 7))
    legend_row_count = math.ceil(len(names) / max(max_legend_columns, 1))
    height = (3.4 if column_count == 1 else 2.9) * row_count + 0.2 * (
        legend_row_count + bool(legend_title)
    )
    with use_plot_style([*names, *panels]):
        figure = Figure((width, height), layout="constrained")
        for index, (treebank, curves) in enumerate(panels.items()):
            axes = figure.add_subplot(row_count, column_count, index + 1)
            draw_panel(axes, [pair for pair in zip(curves, styles, strict=True) if pair[0].points])
            axes.set_title(replace_unprintable(treebank))
            axes.set_xlabel(x_label if index + column_count >= len(panels) else "")
            axes.set_ylabel("" if index % column_count else "LAS (%)")
            axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.0f}"))
            axes.yaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]))
        figure.legend(
            [Line2D([], [], **style) for style in styles],
            list(map(replace_unprintable, names)),
            loc="outside lower center",
            ncols=math.ceil(len(names) / legend_row_count),
            frameon=False,
            title=legend_title,
        )
        return render_images(figure)


def _get_line_style(index: int) -> LineStyle:
    return {
        "color": _COLORS[index % len(_COLORS)],
        "marker": _MARKERS[index % len(_MARKERS)],
        "linestyle": _LINE_STYLES[index // len(_COLORS) % len(_LINE_STYLES)],
    }
