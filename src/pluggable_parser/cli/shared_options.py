"""Parameter types and options that several commands share."""

import ast
import logging
import re
import tomllib
from collections.abc import Callable, Collection, Sequence
from dataclasses import Field, fields
from pathlib import Path
from typing import Any

import click

from pluggable_parser.core.files import check_output_path
from pluggable_parser.core.registry import get_plugin_file
from pluggable_parser.stages.options import ParseOptions, ReadingOptions

type Command = Callable[..., Any]
type Decorator = Callable[[Command], Command]

_FORMAT_DESCRIPTIONS = {
    "conll": "CoNLL-U or CoNLL-X",
    "malttab": "Malt-TAB",
    "text": "one tokenised sentence per line",
    "raw": "untokenised text",
}
TREE_FORMATS = ("conll", "malttab")  # the formats that can contain heads

_GRID_COMMANDS = ("curve", "tune")  # these accept a list of values for a setting
_VALUE_LIST = re.compile(r"\[?([\w.+-]+(?:, *[\w.+-]+)+)\]?")


class _InputPath(click.Path):
    """A file to read. Standard output must not be redirected to it, as in `check a >> a`."""

    def convert(self, value: Any, parameter: Any, context: Any) -> Any:
        check_output_path("-", [value])
        return super().convert(value, parameter, context)


class _PluginName(click.types.StringParamType):
    """A name or an import path. Standard output must not be the file in `file.py:Class`."""

    def convert(self, value: Any, parameter: Any, context: Any) -> Any:
        check_output_path("-", filter(None, [get_plugin_file(value)]))
        return super().convert(value, parameter, context)


INPUT_PATH = _InputPath(allow_dash=True, readable=False)
PLUG_IN = _PluginName()
OUTPUT_PATH = click.Path(allow_dash=True, readable=False)
_TYPES_BY_METAVAR = {"N": int, "FILE": INPUT_PATH, "MODEL": INPUT_PATH, "NAME": PLUG_IN}


def add_field_options(
    cls: type, include: Collection[str] = (), exclude: Collection[str] = ()
) -> Decorator:
    """Add an option for each field of the dataclass `cls`. An omitted option's value is None."""
    formats = tuple(_FORMAT_DESCRIPTIONS) if cls is ParseOptions else TREE_FORMATS
    # List the fields that `cls` declares before those that it inherits.
    sorted_fields = sorted(fields(cls), key=lambda field: field.name not in cls.__annotations__)

    def add_options(command: Command) -> Command:
        for field in reversed(sorted_fields):  # click lists the last added option first
            if field.name not in exclude and (not include or field.name in include):
                command = _make_field_option(field, formats)(command)
        return command

    return add_options


def add_reading_options(formats: Sequence[str] = TREE_FORMATS) -> Decorator:
    """Add `--format` and `--encoding` with their defaults. The help lists only `formats`."""

    def add_options(command: Command) -> Command:
        for field in reversed(fields(ReadingOptions)):
            command = _make_field_option(field, formats, field.default)(command)
        return command

    return add_options


def _make_field_option(field: Field[Any], formats: Sequence[str], default: Any = None) -> Decorator:
    """Return the option for `field`. `formats` are the values that the help of `--format` lists."""
    help, metavar, choices = (field.metadata[key] for key in ("help", "metavar", "choices"))
    flag = field.metadata["flag"] or f"--{field.name.replace('_', '-')}"
    if field.type is bool:
        return click.option(flag, is_flag=True, default=None, help=help)
    if field.name == "settings":
        return click.option(
            "--set", "settings", multiple=True, metavar=metavar, callback=_parse_settings, help=help
        )
    if field.name == "token_pattern":
        return click.option(flag, multiple=True, metavar=metavar, help=help)
    if field.name == "features":
        return click.option(
            flag, metavar=metavar, callback=lambda _, __, text: parse_spec_option(text), help=help
        )
    if field.name == "format":
        descriptions = "; ".join(f"{name}: {_FORMAT_DESCRIPTIONS[name]}" for name in formats)
        help = f"The input format. {descriptions}."
    if field.default not in (None, ()):
        help += f"  [default: {field.default}]"
    value_type: Any = click.Choice(choices) if choices else _TYPES_BY_METAVAR.get(metavar, str)
    return click.option(
        flag, field.name, type=value_type, default=default, metavar=metavar or None, help=help
    )


def _set_log_level(context: click.Context, parameter: click.Parameter, quiet: bool) -> bool:
    if quiet:
        logging.getLogger("pluggable_parser").setLevel(logging.WARNING)
    return quiet


def parse_spec_option(text: str | None) -> Any:
    """Return the value of `--features`: a name, a path, or the dict of an inline TOML table."""
    if text and Path(text).suffix:  # the name of a built-in spec has no suffix
        check_output_path("-", [text])
    try:
        return tomllib.loads(f"spec = {text}")["spec"] if text and text.startswith("{") else text
    except ValueError as error:
        raise click.BadParameter(f"{text!r} is not a TOML table: {error}") from None


def _parse_settings(
    context: click.Context, parameter: click.Parameter, pairs: tuple[str, ...]
) -> dict[str, Any]:
    """Convert the `KEY=VALUE` arguments of `--set` to a dict."""
    settings: dict[str, Any] = {}
    for pair in pairs:
        key, separator, text = (part.strip() for part in pair.partition("="))
        if not key or not separator:
            raise click.BadParameter(f"expected KEY=VALUE, got {pair!r}")
        value = _parse_value(text, allow_list=context.command.name in _GRID_COMMANDS)
        if settings.setdefault(key, value) != value:
            raise click.BadParameter(f"{key} is given twice, as {settings[key]} and as {value}")
    return settings


def _parse_value(text: str, allow_list: bool) -> Any:
    """Parse `text` as a Python literal, or else return it. With `allow_list`, `a,b` is a list."""
    if allow_list and (match := _VALUE_LIST.fullmatch(text)):
        return [_parse_value(item.strip(), allow_list=False) for item in match[1].split(",")]
    try:
        is_constant = text.lower() in ("true", "false", "none")
        return ast.literal_eval(text.capitalize() if is_constant else text)
    except ValueError, SyntaxError:
        return text


treebanks = click.argument(
    "treebanks", metavar="TREEBANK...", nargs=-1, required=True, type=INPUT_PATH
)
quiet = click.option(
    "-q",
    "--quiet",
    is_flag=True,
    callback=_set_log_level,
    help="Suppress progress bars and informational messages.",
)
jobs = click.option(
    "--jobs", type=int, metavar="N", help="The number of CPU cores to use.  [default: all]"
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
trust = click.option(
    "--trust",
    "trusted",
    type=PLUG_IN,
    multiple=True,
    metavar="NAME",
    help="Allow the model to import this plug-in, given as module:Class or file.py:Class. The name "
    "sklearn allows scikit-learn estimators whose state cannot be validated. May be repeated.",
)
config = click.option(
    "--config",
    type=INPUT_PATH,
    help="A TOML file of training options. Options on the command line override it.",
)
helper = click.option(
    "--helper",
    multiple=True,
    type=INPUT_PATH,
    help="Additional training trees that are never held out, such as a related language's or "
    "model-labelled ones. May be repeated.",
)
scheme = click.option(
    "--scheme",
    type=click.Choice(["ud", "conllx", "strict"]),
    default="ud",
    show_default=True,
    help="The scoring scheme. ud counts punctuation and ignores label subtypes; conllx skips "
    "punctuation and compares whole labels; strict counts punctuation and compares whole labels.",
)
scheduler = click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="Run on the Dask cluster whose scheduler has this address, as `tcp://host:port`.",
)
