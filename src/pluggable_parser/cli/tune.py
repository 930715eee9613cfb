"""`pparse tune`: search for the training configuration that suits a treebank."""

from pathlib import Path
from typing import Any

import click

from pluggable_parser.cli import shared_options as options
from pluggable_parser.cli.console import print_table
from pluggable_parser.drawing.escaping import escape_control_characters
from pluggable_parser.stages.options import TrainingConfig


@click.command("tune", epilog="Example: `pparse tune train.conllu --dev dev.conllu -o tuned`")
@options.treebanks
@click.option("-o", "--output", required=True, metavar="DIR", help="The directory for best.toml.")
@click.option(
    "--dev",
    type=options.INPUT_PATH,
    help="Held-out trees to validate the result on.  "
    "[default: the dev file of a `ud:` treebank, or the last fifth]",
)
@click.option("--minutes", default=5.0, show_default=True, metavar="M", help="The time budget.")
@click.option(
    "--max-templates", type=int, metavar="N", help="Find the best spec of at most N templates."
)
@click.option(
    "--folds",
    default=3,
    show_default=True,
    metavar="N",
    help="The number of cross-validation folds.",
)
@click.option(
    "--search-on",
    type=click.Choice(["folds", "dev"]),
    default="folds",
    show_default=True,
    help="Score candidates by cross-validation, or on half of `--dev` (faster but noisier).",
)
@options.helper
@options.config
@options.add_field_options(TrainingConfig, exclude=["calibrate"])
@options.scheme
@options.jobs
@options.scheduler
@options.quiet
def command(
    treebanks: tuple[str, ...], helper: tuple[str, ...], quiet: bool, **option_values: Any
) -> None:
    """Search for the templates, settings, system and encoding that suit a treebank.

    The training options define the initial configuration. A system, encoding or setting that you
    specify stays fixed, and `--set KEY=A,B,C` lists values to choose from. Running the command
    again resumes the search.
    """
    from pluggable_parser.experiments.tuning.tune import tune

    result = tune(treebanks, helper=helper or None, progress=not quiet, **option_values)
    print_table(result.table.rows, result.table.header)
    config_path = Path(option_values["output"], "best.toml")
    click.echo(escape_control_characters(f"\n{result.summary}\nTrain with --config {config_path}"))
