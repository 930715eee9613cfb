"""Write an experiment's plots, tables and HTML report."""

import base64
from collections.abc import Mapping

from pluggable_parser.drawing.markup import create_template_environment
from pluggable_parser.evaluation.scores import SCHEMES
from pluggable_parser.experiments.curves.plots import plot_curves, plot_speed
from pluggable_parser.experiments.runner.design import ExperimentDesign
from pluggable_parser.experiments.runner.results import RunResult, make_panels
from pluggable_parser.experiments.runner.run_store import REPORT_FILENAME, RunStore
from pluggable_parser.experiments.runner.runs import OK, Run, RunOutcome
from pluggable_parser.experiments.runner.tables import (
    build_final_tables,
    build_significance_tables,
    build_size_tables,
)
from pluggable_parser.stages.columns import parse_column_names


def write_report(
    run_store: RunStore, design: ExperimentDesign, outcomes: Mapping[Run, RunOutcome]
) -> None:
    """Write the plots, the tables and a self-contained HTML report of `outcomes` to `run_store`."""
    panels = make_panels(outcomes)
    images = {"curves": plot_curves(panels), "speed": plot_speed(panels)}
    for name, image in images.items():
        for extension, content in image.items():
            run_store.write_file(f"{name}.{extension}", content)
    final_tables = build_final_tables(panels)
    size_tables = build_size_tables(panels)
    significance_tables = build_significance_tables(panels)
    tables = final_tables + size_tables + significance_tables
    run_store.write_file("tables.md", "\n".join(table.to_markdown() for table in tables))
    run_store.write_file("tables.tex", "\n".join(table.to_latex() for table in tables))

    versions: dict[str, set[str]] = {}
    for outcome in outcomes.values():
        for library, version in outcome.versions.items():
            versions.setdefault(library, set()).add(version)
    page = (
        create_template_environment("pluggable_parser.experiments")
        .get_template("curves/report.html.jinja")
        .render(
            design=design,
            columns=parse_column_names(design.config.columns) if design.config.columns else [],
            tagger=next(iter(outcomes)).setup.tagger,
            scheme=SCHEMES[design.scheme],
            images={
                name: base64.b64encode(image["svg"]).decode() for name, image in images.items()
            },
            final_tables=final_tables,
            size_tables=size_tables,
            significance_tables=significance_tables,
            results=[RunResult.from_run(*pair) for pair in outcomes.items()],
            failures={
                str(run): outcome for run, outcome in outcomes.items() if outcome.status != OK
            },
            splits={run.split.treebank: run.split for run in outcomes}.values(),
            setups={run.setup: None for run in outcomes},
            versions=versions,
        )
    )
    run_store.write_file(REPORT_FILENAME, page)
