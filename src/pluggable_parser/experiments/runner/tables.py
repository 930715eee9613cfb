"""Format scores and significance tests as tables, in Markdown and LaTeX."""

import re
import statistics
from typing import NamedTuple

from pluggable_parser.drawing.latex import escape_latex, format_table_row
from pluggable_parser.evaluation.replications import (
    SentenceCounts,
    apply_holm_correction,
    estimate_gain,
)
from pluggable_parser.evaluation.significance import SIGNIFICANCE_LEVEL, format_p_value
from pluggable_parser.experiments.runner.results import Curve, CurvePoint, Panels

MISSING_CELL = "–"
# Titles explain each ±, so that the explanation accompanies a table in every output format.
_DEVIATION_NOTE = " (mean ± standard deviation over seeds and folds)"
_SIGNIFICANCE_NOTE = (
    " (± half-width of the 95% confidence interval; two-sided paired t-test, Holm-corrected p)"
)


class Table(NamedTuple):
    """A table of formatted cells. The first column names the rows; the others contain numbers.

    Attributes:
        title: The caption, which also defines any ± in the cells.
        header: The column names.
        rows: The cells of each row.
    """

    title: str
    header: list[str]
    rows: list[list[str]]

    def to_markdown(self) -> str:
        """Return the table as GitHub-flavoured Markdown, with the title as a heading."""
        header, *rows = (
            [_escape_markdown(cell) for cell in row] for row in [self.header, *self.rows]
        )
        separator = ["---", *["---:"] * (len(header) - 1)]
        lines = [f"| {' | '.join(row)} |" for row in [header, separator, *rows]]
        return "\n".join([f"## {_escape_markdown(self.title)}", "", *lines, ""])

    def to_latex(self) -> str:
        """Return the table as a LaTeX `table` environment, which requires `booktabs`."""
        header, *rows = map(format_table_row, [self.header, *self.rows])
        return "\n".join(
            [
                r"\begin{table}",
                r"\centering",
                rf"\begin{{tabular}}{{l{'r' * (len(self.header) - 1)}}}",
                *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
                r"\end{tabular}",
                rf"\caption{{{escape_latex(self.title)}}}",
                r"\end{table}",
                "",
            ]
        )


def build_final_tables(panels: Panels) -> list[Table]:
    """Return a table for each of `panels`, with each setup's results at its largest size."""
    header = ["Setup", "Sentences", "UAS", "LAS", "Last doubling", "Training, s", "Words/s"]
    return [
        Table(
            f"{treebank}: each setup at its largest size{_describe_deviation(curves)}",
            header,
            list(map(_format_final_row, curves)),
        )
        for treebank, curves in panels.items()
    ]


def build_size_tables(panels: Panels) -> list[Table]:
    """Return a table for each of `panels`, with the LAS of each setup at each training size."""
    tables = []
    for treebank, curves in panels.items():
        columns = [
            {point.size: _format_score(point, "las") for point in curve.points} for curve in curves
        ]
        rows = [
            [f"{size:,}", *(column.get(size, MISSING_CELL) for column in columns)]
            for size in sorted(set().union(*columns))
        ]
        header = ["Sentences", *(curve.name for curve in curves)]
        tables.append(
            Table(f"{treebank}: LAS by training size{_describe_deviation(curves)}", header, rows)
        )
    return tables


def build_significance_tables(panels: Panels) -> list[Table]:
    """Return a table for each of `panels` that tests each setup against the best at its size."""
    tables, header = [], ["Setup", "Sentences", "LAS below the best", "p", "Significant"]
    for treebank, curves in panels.items():
        entries_by_size: dict[int, list[tuple[float, str, SentenceCounts]]] = {}
        for curve in curves:
            for point in curve.points:
                if point.counts:
                    entry = point.compute_mean("las"), curve.name, point.counts
                    entries_by_size.setdefault(point.size, []).append(entry)
        rows = []
        for size, entries in sorted(entries_by_size.items()):
            if len(entries) > 1:
                rows += _format_comparison_rows(size, entries)
        if rows:
            title = f"{treebank}: differences from the best setup{_SIGNIFICANCE_NOTE}"
            tables.append(Table(title, header, rows))
    return tables


def _format_comparison_rows(
    size: int, entries: list[tuple[float, str, SentenceCounts]]
) -> list[list[str]]:
    """Compare `entries`, the (mean LAS, name, counts) of each setup at `size`, with the best."""
    (_, best_name, best_counts), *other_entries = sorted(entries, key=lambda entry: -entry[0])
    gains = [estimate_gain(counts, best_counts) for _, _, counts in other_entries]
    p_values = apply_holm_correction([gain.p_value for gain in gains])
    rows = [[best_name, f"{size:,}", *[MISSING_CELL] * 3]]
    for (_, name, _), gain, p_value in zip(other_entries, gains, p_values, strict=True):
        difference = f"{gain.las:.2f} ± {gain.margin_of_error:.2f}"
        significance = "yes" if p_value < SIGNIFICANCE_LEVEL else "no"
        rows.append([name, f"{size:,}", difference, format_p_value(p_value), significance])
    return rows


def _describe_deviation(curves: list[Curve]) -> str:
    """Return the title suffix that defines ±, or "" if no point of `curves` has several runs."""
    run_counts = (len(point.finished_outcomes) for curve in curves for point in curve.points)
    return _DEVIATION_NOTE if max(run_counts, default=0) > 1 else ""


def _format_final_row(curve: Curve) -> list[str]:
    if not curve.points:
        return [curve.name, *[MISSING_CELL] * 6]
    last_point, gain = curve.points[-1], curve.compute_doubling_gain()
    speed = float(f"{last_point.compute_mean('words_per_second'):.3g}")
    return [
        curve.name,
        f"{last_point.size:,}",
        _format_score(last_point, "uas"),
        _format_score(last_point, "las"),
        MISSING_CELL if gain is None else f"{gain:+.2f}",
        f"{last_point.compute_mean('train_seconds'):,.2f}",
        f"{speed:,.0f}",
    ]


def _format_score(point: CurvePoint, measure: str) -> str:
    """Format the mean ± standard deviation of `measure`, with the run count if some runs failed."""
    values = point.get_values(measure)
    deviation = f" ± {statistics.stdev(values):.2f}" if len(values) > 1 else ""
    run_count_note = (
        f" ({len(values)} of {point.planned_run_count})"
        if len(values) < point.planned_run_count
        else ""
    )
    return f"{point.compute_mean(measure):.2f}{deviation}{run_count_note}"


def _escape_markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$#!])", r"\\\1", " ".join(text.split()))
