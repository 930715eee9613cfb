"""`pparse malt`: accept MaltParser's command line."""

import logging
from typing import TYPE_CHECKING

import click

from pluggable_parser.cli import info, train
from pluggable_parser.cli import shared_options as options
from pluggable_parser.errors import InputError

if TYPE_CHECKING:
    from pluggable_parser.integrations.malt.request import MaltArguments

_MODES = ("learn", "parse", "info", "unpack", "proj", "deproj", "convert")
_LOG_LEVELS = {
    "debug": logging.INFO,
    "info": logging.INFO,
    "warn": logging.WARNING,
    "error": logging.ERROR,
    "fatal": logging.ERROR,
    "off": logging.ERROR,
}


@click.command(
    "malt",
    epilog="Example: `pparse malt -c model -m learn -i train.conll -a stacklazy`",
    context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]},
)
@click.argument("arguments", metavar="OPTION...", nargs=-1, type=click.UNPROCESSED)
@options.trust
@click.pass_context
def command(context: click.Context, arguments: tuple[str, ...], trusted: tuple[str, ...]) -> None:
    """Run a MaltParser command line: a replacement for `java -jar maltparser.jar`.

    \b
    -m learn|parse|info|unpack|proj|deproj|convert    -f OPTION_FILE    -v LEVEL
    -c NAME  -w DIR      the model, which is DIR/NAME.pparse
    -i FILE  -if FORMAT  -ic CHARSET      -o FILE  -of FORMAT  -oc CHARSET
    -a ALGORITHM  -pp ENCODING  -F FEATURES.xml  -gds STRATEGY
    -l liblinear|libsvm  -lo OPTIONS  -d COLUMN  -s ADDRESS  -T THRESHOLD

    Long names such as `--config-name=NAME` are also accepted. The equivalent pparse command is
    printed.
    """
    from pluggable_parser.integrations.malt.request import MaltArguments

    request = MaltArguments(arguments)
    if not arguments or request.consume_option("h"):
        click.echo(context.get_help())
        return
    level_names = [request.get_choice(flag, _LOG_LEVELS, "info") for flag in ("v", "cl")]
    log_level = max(_LOG_LEVELS[name] for name in level_names)
    logging.getLogger("pluggable_parser").setLevel(log_level)

    try:
        _run_mode(context, request, log_level, trusted)
    except InputError as error:
        if " --" in str(error):
            hint = "Options with -- are for the equivalent pparse command, not for `pparse malt`."
            raise InputError(f"{error}\n{hint}") from None
        raise


def _run_mode(
    context: click.Context, request: MaltArguments, log_level: int, trusted: tuple[str, ...]
) -> None:
    """Run the mode that `-m` or `-sm` selects in `request`."""
    from pluggable_parser.integrations.malt import modes
    from pluggable_parser.integrations.malt.translation import build_training_arguments

    mode = request.get_choice("m", _MODES) or request.get_choice("sm", ("learn", "parse"), "parse")
    if mode == "learn":
        output_charset = request.get_charset("oc")
        train_arguments = build_training_arguments(request)
        modes.log_equivalent_command(request, "train", *train_arguments)
        with train.command.make_context("train", train_arguments) as train_context:
            train_context.params["quiet"] = log_level > logging.INFO
            train.command.invoke(train_context)
        modes.store_output_charset(request.get_model_path(), output_charset)
    elif mode == "info":
        model_path = modes.locate_trained_model(request)
        modes.log_equivalent_command(request, "info", model_path)
        context.invoke(info.command, model=str(model_path), trusted=trusted)
    elif mode == "parse":
        show_progress = log_level == logging.INFO and bool(request.consume_option("o"))
        modes.run_parse_mode(request, show_progress, trusted)
    elif mode == "unpack":
        modes.unpack_model(request, trusted)
    else:
        modes.transform_treebank(request, mode)
