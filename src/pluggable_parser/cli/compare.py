"""`pparse compare`: test the difference between two parses for statistical significance."""

import json
from dataclasses import asdict
from typing import Any

import click

from pluggable_parser.cli import shared_options as options


@click.command("compare", epilog="Example: `pparse compare test.conllu old.conllu new.conllu`")
@click.argument("gold", type=options.INPUT_PATH)
@click.argument("a", type=options.INPUT_PATH)
@click.argument("b", type=options.INPUT_PATH)
@options.scheme
@click.option(
    "--samples",
    default=10_000,
    show_default=True,
    metavar="N",
    help="The number of bootstrap samples.",
)
@click.option("--seed", default=0, show_default=True, metavar="N", help="The random seed.")
@options.as_json
@options.add_reading_options()
@options.quiet
def command(as_json: bool, quiet: bool, **option_values: Any) -> None:
    """Test whether the parses A and B of GOLD differ significantly in LAS."""
    from pluggable_parser.evaluation.significance import compare

    comparison = compare(**option_values)
    click.echo(json.dumps(asdict(comparison)) if as_json else str(comparison))
