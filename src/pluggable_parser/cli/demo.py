"""`pparse demo`: train and run a pipeline on the sample treebank."""

import click

from pluggable_parser.cli import shared_options as options

_NEXT_STEPS = """\
Real treebanks, in over 150 languages, are at https://universaldependencies.org. With one:

    pparse train en_ewt-ud-train.conllu --pipeline -o en.pparse
    pparse parse en.pparse novel.txt --format raw -o novel.conllu"""
_EXAMPLE_TEXT = "The children found a small boat. Where did they leave it?"


@click.command("demo", epilog="Example: `pparse demo`")
@options.quiet
def command(quiet: bool) -> None:
    """Train on a small sample treebank, then tokenise, tag and parse plain text."""
    import pluggable_parser as pp
    from pluggable_parser import sample
    from pluggable_parser.drawing.terminal import draw

    parser = pp.train(sample.TRAIN, pipeline=True, progress=not quiet)
    click.echo(f"\nPlain text: {_EXAMPLE_TEXT}")
    for tree in parser.parse_text(_EXAMPLE_TEXT):
        click.echo(f"\n{draw(tree)}")
    test_text = " ".join(tree.metadata["text"] for tree in pp.read(sample.TEST))
    scores = pp.evaluate(sample.TEST, parser.parse_text(test_text))
    click.echo(
        f"\nOn held-out text: UPOS {scores.upos:.1f}, UAS {scores.uas:.1f}, LAS {scores.las:.1f} "
        "(the sample is small, and model-labelled)."
    )
    click.echo(f"\n{_NEXT_STEPS}")
