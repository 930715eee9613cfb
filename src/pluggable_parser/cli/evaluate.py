"""`pparse eval`: score predicted trees against gold trees."""

import json
from dataclasses import asdict, astuple
from typing import TYPE_CHECKING, Any

import click

from pluggable_parser.cli import shared_options as options
from pluggable_parser.cli.console import print_table

if TYPE_CHECKING:
    from pluggable_parser.evaluation.analysis import Analysis

_ARC_COLUMNS = ("Gold", "Predicted", "Precision", "Recall", "F1")
_SENTENCE_COLUMNS = ("Sentence length", "Sentences", "Words", "UAS", "LAS")
_CONFUSION_COLUMNS = ("Gold label", "Predicted label", "Count", "With wrong head", "Examples")


@click.command("eval", epilog="Example: `pparse eval test.conllu parsed.conllu`")
@click.argument("gold", type=options.INPUT_PATH)
@click.argument("predicted", type=options.INPUT_PATH)
@options.scheme
@click.option(
    "--details", is_flag=True, help="Add scores by label and by length, and frequent errors."
)
@options.as_json
@options.add_reading_options()
@options.quiet
def command(details: bool, as_json: bool, quiet: bool, **option_values: Any) -> None:
    """Score parsed sentences against gold trees.

    The two files must have the same text, but may differ in tokenisation and sentence boundaries.
    `--format` and `--encoding` describe GOLD.
    """
    from pluggable_parser.evaluation.analysis import analyse
    from pluggable_parser.evaluation.scores import evaluate

    if not details:
        scores = evaluate(**option_values)
        click.echo(json.dumps(asdict(scores)) if as_json else str(scores))
    elif as_json:
        sections = asdict(analyse(**option_values))
        click.echo(json.dumps(sections.pop("scores") | sections))
    else:
        _print_details(analyse(**option_values))


def _print_details(analysis: Analysis) -> None:
    """Print the overall scores of `analysis`, then each of its non-empty tables."""
    confusion_rows = [
        (
            confusion.gold,
            confusion.predicted,
            confusion.count,
            confusion.wrong_head,
            "\n".join(example.text for example in confusion.examples),
        )
        for confusion in analysis.confusions
    ]
    tables: list[tuple[tuple[str, ...], list[Any]]] = [
        (("Label", *_ARC_COLUMNS), [*map(astuple, analysis.labels)]),
        (("Arc length", *_ARC_COLUMNS), [*map(astuple, analysis.arc_lengths)]),
        (("Arcs", *_ARC_COLUMNS), [*map(astuple, analysis.projectivity)]),
        (_SENTENCE_COLUMNS, [*map(astuple, analysis.sentence_lengths)]),
        (_CONFUSION_COLUMNS, confusion_rows),
    ]
    click.echo(str(analysis.scores))
    for header, rows in tables:
        if rows:
            click.echo()
            print_table(rows, header)
