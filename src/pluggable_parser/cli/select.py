"""`pparse select`: choose sentences to annotate, by active learning."""

from typing import Any

import click

from pluggable_parser.cli import shared_options as options
from pluggable_parser.core.files import check_output_path
from pluggable_parser.stages.options import ParseOptions
from pluggable_parser.tools.annotation.limits import DEFAULT_MAX_SELECTED_LENGTH


@click.command(
    "select", epilog="Example: `pparse select model.pparse pool.conllu --words 2000 -o next.conllu`"
)
@click.argument("model", type=options.INPUT_PATH)
@click.argument("pool", metavar="POOL...", nargs=-1, required=True, type=options.INPUT_PATH)
@click.option(
    "--words", type=int, required=True, metavar="N", help="The maximum number of words to select."
)
@click.option(
    "--max-length",
    type=int,
    default=DEFAULT_MAX_SELECTED_LENGTH,
    show_default=True,
    metavar="N",
    help="The maximum number of words in a selected sentence.",
)
@click.option(
    "-o",
    "--output",
    default="-",
    type=options.OUTPUT_PATH,
    help="The output file.  [default: standard output]",
)
@click.option(
    "--done",
    multiple=True,
    type=options.INPUT_PATH,
    help="Sentences that are already annotated, and are excluded. May be repeated.",
)
@options.add_field_options(ParseOptions, exclude=["confidence", "n_best"])
@options.trust
@options.quiet
def command(
    model: str,
    pool: tuple[str, ...],
    words: int,
    output: str,
    done: tuple[str, ...],
    trusted: tuple[str, ...],
    quiet: bool,
    **option_values: Any,
) -> None:
    """Select the sentences that are most useful to annotate.

    They are written parsed, with low-confidence arcs marked. MODEL must have been trained with
    `--calibrate` or `--dev`, and for `--format raw` it must be a pipeline.
    """
    from pluggable_parser.pipeline.bulk.directories import expand_inputs
    from pluggable_parser.pipeline.loading import load
    from pluggable_parser.pipeline.storage.provenance import check_not_training_file
    from pluggable_parser.tools.annotation.selection import select_as_conllu
    from pluggable_parser.treebank.formats.writer import open_output

    parser = load(model, trusted=trusted)
    pool_files = [file for file, _ in expand_inputs(pool)]
    # After `load`, which imports the model's plug-ins.
    check_output_path(output, [model, *pool, *pool_files, *done])
    check_not_training_file(output, parser.training)
    text = select_as_conllu(
        parser, pool_files, words, done=done or None, progress=not quiet, **option_values
    )
    with open_output(output) as write:
        write(text.encode())
