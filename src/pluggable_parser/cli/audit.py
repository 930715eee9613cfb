"""`pparse audit`: find likely annotation errors in a treebank."""

import json
from pathlib import Path
from typing import Any

import click

from pluggable_parser.cli import shared_options as options
from pluggable_parser.cli.console import print_table
from pluggable_parser.core.files import check_output_path
from pluggable_parser.stages.options import TrainingConfig

_DEFAULT_TOP = 50
_TABLE_HEADER = ("Location", "Word", "Form", "Column", "Current", "Suggested", "Score")


@click.command("audit", epilog="Example: `pparse audit train.conllu --top 30 -o suspects.html`")
@options.treebanks
@click.option(
    "--top",
    type=int,
    metavar="N",
    help=f"The number of errors to report.  [default: {_DEFAULT_TOP}; in JSON, all]",
)
@click.option(
    "--column",
    multiple=True,
    type=click.Choice(["head", "deprel", "upos", "xpos", "feats", "lemma"], case_sensitive=False),
    help="Audit only this column, with or without --pipeline. May be repeated.",
)
@click.option(
    "-o",
    "--output",
    type=options.OUTPUT_PATH,
    help="An .html file, which draws each suspect with its suggested correction.",
)
@options.as_json
@options.helper
@options.config
@options.add_field_options(TrainingConfig, exclude=["calibrate"])
@options.jobs
@options.quiet
def command(
    treebanks: tuple[str, ...],
    top: int | None,
    column: tuple[str, ...],
    output: str | None,
    as_json: bool,
    helper: tuple[str, ...],
    quiet: bool,
    **option_values: Any,
) -> None:
    """Find likely errors in heads and labels; with `--pipeline`, also in tags and lemmas."""
    if output and Path(output).suffix.lower() not in (".html", ".htm"):
        raise click.UsageError(
            f"-o must end in .html, got {output!r}; for JSON, redirect the output of --json"
        )

    from pluggable_parser.experiments.runner.dependencies import find_config_inputs
    from pluggable_parser.tools.annotation import audit_report
    from pluggable_parser.tools.annotation.audit import audit
    from pluggable_parser.treebank.formats.writer import open_output

    config_file, jobs = option_values.pop("config"), option_values.pop("jobs")
    config = TrainingConfig.from_options(config_file, **option_values)
    inputs = [*treebanks, *helper, *filter(None, [config_file]), *find_config_inputs(config)]
    for destination in filter(None, [output, "-"]):
        check_output_path(destination, inputs)

    if top is None and not as_json:
        top = _DEFAULT_TOP
    suspects = audit(
        treebanks,
        top=top,
        column=column,
        helper=helper or None,
        config=config,
        jobs=jobs,
        progress=not quiet,
    )
    if output:
        title = f"Likely errors in {Path(treebanks[0]).name}"
        with open_output(output) as write:
            write(audit_report.render_audit_report(suspects, title).encode())
    if as_json:
        click.echo(json.dumps([suspect.as_dict() for suspect in suspects], indent=1))
    elif not suspects:
        click.echo("No likely errors were found.")
    elif not output:
        rows = (
            [
                audit_report.format_location(suspect),
                suspect.word,
                suspect.form,
                suspect.column,
                *audit_report.format_cells(suspect),
                f"{suspect.score:.2f}",
            ]
            for suspect in suspects
        )
        print_table(rows, _TABLE_HEADER)
