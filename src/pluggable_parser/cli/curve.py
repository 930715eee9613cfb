"""`pparse curve`: run a learning-curve experiment."""

from typing import Any

import click
from click.core import ParameterSource

from pluggable_parser.cli import shared_options as options
from pluggable_parser.cli.console import print_table
from pluggable_parser.errors import UserError
from pluggable_parser.stages.options import TrainingConfig


def _parse_sizes(context: click.Context, parameter: click.Parameter, text: str | None) -> Any:
    try:
        return text and [int(size) for size in text.split(",")]
    except ValueError:
        raise click.BadParameter(f"expected integers like 100,500,2000, got {text!r}") from None


def _add_repeatable_option(flag: str, name: str, metavar: str, help: str) -> options.Decorator:
    value_type = options.INPUT_PATH if metavar == "FILE" else options.PLUG_IN
    return click.option(flag, name, type=value_type, multiple=True, metavar=metavar, help=help)


@click.command(
    "curve",
    epilog="Example: `pparse curve train.conllu --test dev.conllu --classifier linearsvm "
    "--classifier tree -o curves`",
)
@options.treebanks
@click.option("-o", "--output", required=True, metavar="DIR", help="The output directory.")
@_add_repeatable_option(
    "--test", "test", "FILE", "Gold trees to score on: one file, or one per treebank."
)
@_add_repeatable_option(
    "--dev", "dev", "FILE", "Held-out trees, as for `train`: one file, or one per treebank."
)
@options.helper
@click.option("--folds", type=int, metavar="N", help="Without `--test`, cross-validate on N folds.")
@_add_repeatable_option(
    "--classifier", "classifiers", "NAME", "A classifier. May be repeated.  [default: linearsvm]"
)
@_add_repeatable_option(
    "--system", "systems", "NAME", "A transition system. May be repeated.  [default: arc-eager]"
)
@_add_repeatable_option(
    "--features",
    "features",
    "NAME|FILE",
    "A feature spec. May be repeated.  [default: default, or compact]",
)
@click.option(
    "--step", type=int, metavar="N", help="The number of sentences between points.  [default: 1000]"
)
@click.option(
    "--sizes",
    metavar="LIST",
    callback=_parse_sizes,
    help="Training set sizes in sentences, such as 100,500,2000, instead of `--step`.",
)
@click.option("--seeds", type=int, metavar="N", help="Repeat each run with the seeds 0 to N-1.")
@click.option(
    "--seed",
    type=int,
    multiple=True,
    metavar="N",
    help="A seed, instead of `--seeds`. May be repeated.",
)
@options.config
@options.add_field_options(TrainingConfig, exclude=["classifier", "system", "features", "seed"])
@options.scheme
@click.option("--timeout", type=float, metavar="SECONDS", help="The time limit for one run.")
@click.option("--data", metavar="DIR", help="The directory of an experiment file's treebanks.")
@options.jobs
@options.scheduler
@options.quiet
def command(
    treebanks: tuple[str, ...], seed: tuple[int, ...], quiet: bool, **option_values: Any
) -> None:
    """Plot learning curves: accuracy by classifier and training set size.

    Each TREEBANK is plotted in its own panel. A .toml experiment file may be passed instead of
    treebanks. Running the command again resumes it. `--set NAME.KEY=VALUE` applies only to the
    classifier NAME. With `--pipeline`, each model is scored on the raw text of the test set.
    Without `--test` and `--folds`, a `ud:` treebank uses its own test and dev files.
    """
    get_source = click.get_current_context().get_parameter_source
    explicit_options = {
        name: value
        for name, value in option_values.items()
        if get_source(name) != ParameterSource.DEFAULT
    }
    if specs := explicit_options.get("features"):
        explicit_options["features"] = tuple(map(options.parse_spec_option, specs))
    if seed and explicit_options.setdefault("seeds", seed) != seed:
        raise click.UsageError("pass --seed or --seeds, not both")

    from pluggable_parser.experiments.curves.experiment import learning_curve

    experiment = learning_curve(
        treebanks[0] if len(treebanks) == 1 else treebanks, progress=not quiet, **explicit_options
    )
    if experiment.failures == experiment.results:
        raise UserError(f"no run finished: {experiment.failures[0].cause}")
    for table in experiment.tables:
        print_table(table.rows, table.header, table.title)
        click.echo()
