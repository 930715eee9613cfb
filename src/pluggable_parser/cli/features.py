"""`pparse features`: convert feature specs, and print their values for a sentence."""

from typing import Any

import click

from pluggable_parser.cli import shared_options as options
from pluggable_parser.core.files import check_output_path, open_atomic_output
from pluggable_parser.drawing.escaping import escape_control_characters
from pluggable_parser.stages.options import TrainingConfig


@click.group("features", epilog="Example: `pparse features explain train.conllu --sentence 3`")
def command() -> None:
    """Convert and explain feature specs."""


@command.command("convert", epilog="Example: `pparse features convert NivreEager.xml -o spec.toml`")
@click.argument("spec", metavar="NAME|FILE")
@click.option(
    "-o", "--output", type=click.Path(), help="The TOML file.  [default: standard output]"
)
@click.option(
    "--system",
    metavar="NAME",
    help="The transition system.  [default: the one that an XML file names, or arc-eager]",
)
def convert_spec(spec: str, output: str | None, system: str | None) -> None:
    """Write a MaltParser XML feature model, or a built-in spec, as TOML."""
    from pluggable_parser.experiments.runner.dependencies import find_spec_inputs
    from pluggable_parser.features.spec import to_toml

    check_output_path(output or "-", find_spec_inputs(spec))
    text = to_toml(spec, system)
    if not output or output == "-":
        click.echo(text, nl=False)
        return
    with open_atomic_output(output) as file:
        file.write(text.encode())


@command.command(
    "explain", epilog="Example: `pparse features explain train.conllu --features malt`"
)
@click.argument("treebank", type=options.INPUT_PATH)
@click.option(
    "--sentence", default=1, show_default=True, metavar="N", help="The sentence number, from 1."
)
@options.add_field_options(
    TrainingConfig, include=["system", "features", "columns", "pseudo_projective"]
)
@options.add_reading_options()
@options.quiet
def explain_features(treebank: str, quiet: bool, **option_values: Any) -> None:
    """Show each state of one sentence, its feature values and the oracle's move."""
    from pluggable_parser.tools.explanation.oracle_states import describe_states

    for line in describe_states(treebank, **option_values):
        click.echo(escape_control_characters(line))
