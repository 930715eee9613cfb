"""`pparse vote`: combine several parses by weighted voting on arcs."""

import click

from pluggable_parser.cli import shared_options as options


def _parse_weights(
    context: click.Context, parameter: click.Parameter, text: str | None
) -> list[float] | None:
    try:
        return None if text is None else [float(weight) for weight in text.split(",")]
    except ValueError:
        raise click.BadParameter(f"expected numbers like 2,1,1.5, got {text!r}") from None


@click.command("vote", epilog="Example: `pparse vote a.conllu b.conllu c.conllu -o best.conllu`")
@click.argument(
    "parses", metavar="PARSED PARSED...", nargs=-1, required=True, type=options.INPUT_PATH
)
@click.option(
    "-o",
    "--output",
    default="-",
    type=options.OUTPUT_PATH,
    help="The output file.  [default: standard output]",
)
@click.option(
    "--weights",
    metavar="LIST",
    callback=_parse_weights,
    help="Comma-separated weights, one per file.  [default: equal]",
)
@click.option(
    "--confidence/--no-confidence",
    default=True,
    show_default=True,
    help="Write the fraction of the total weight that voted for each arc to MISC.",
)
@click.option("--keep-deps", is_flag=True, help="Keep the first file's DEPS and empty nodes.")
@options.quiet
def command(
    parses: tuple[str, ...],
    output: str,
    weights: list[float] | None,
    confidence: bool,
    keep_deps: bool,
    quiet: bool,
) -> None:
    """Combine several parses of the same words into one tree per sentence.

    List the most accurate parse first: it wins ties, and everything except the arcs, DEPS and
    empty nodes is copied from it.
    """
    from pluggable_parser.tools.voting.vote import vote_files

    vote_files(parses, output, weights=weights, confidence=confidence, keep_deps=keep_deps)
