"""`pparse check`: validate treebanks and print their statistics."""

import sys

import click

from pluggable_parser.cli import shared_options as options
from pluggable_parser.cli.console import print_table
from pluggable_parser.drawing.escaping import escape_control_characters


@click.command("check", epilog="Example: `pparse check train.conllu dev.conllu`")
@options.treebanks
@options.add_reading_options()
@options.quiet
def command(treebanks: tuple[str, ...], format: str, encoding: str, quiet: bool) -> None:
    """List a treebank's problems, likely typos in its tags and labels, and its statistics.

    The exit status is 1 if there is a problem.
    """
    from pluggable_parser.treebank.formats.reader import read_chunks
    from pluggable_parser.treebank.formats.streams import get_file_name
    from pluggable_parser.treebank.summary import TreebankProfile

    profile = TreebankProfile()
    for file in treebanks:
        previous_sentence_count, previous_head_count = profile.sentence_count, profile.head_count
        for chunk in read_chunks(file, format, encoding):
            for problem in profile.add_chunk(chunk):
                click.echo(escape_control_characters(str(problem)))
        if profile.head_count == previous_head_count:
            has_sentences = profile.sentence_count > previous_sentence_count
            cause = "no word has a HEAD" if has_sentences else "there are no sentences"
            click.echo(escape_control_characters(f"{get_file_name(file)}: {cause}"))
            profile.problem_count += 1
    for description in profile.describe_typos():
        click.echo(escape_control_characters(description))
    print_table(profile.format_rows())
    sys.exit(1 if profile.problem_count else 0)
