"""`pparse list`: print the available classifiers, transition systems and feature specs."""

import inspect

import click

from pluggable_parser.cli.console import print_table
from pluggable_parser.core.registry import Registry
from pluggable_parser.errors import PluginError, UserError


@click.command("list", epilog="Example: `pparse list`")
def command() -> None:
    """List the classifiers, transition systems and feature specs."""
    _print_classifiers()
    click.echo()
    _print_systems()


def _print_classifiers() -> None:
    from pluggable_parser.classifiers import CLASSIFIERS
    from pluggable_parser.classifiers.protocol import get_parameter_defaults
    from pluggable_parser.pipeline.training import TRAINERS, get_trainer_class

    names_by_class = _group_names_by_class(CLASSIFIERS)
    for name in TRAINERS:
        names_by_class[get_trainer_class(name).settings_class or object] = [name]
    rows = []
    for cls, names in names_by_class.items():
        defaults = " ".join(f"{key}={value}" for key, value in get_parameter_defaults(cls).items())
        rows.append((", ".join(names), _get_summary(cls), defaults))
    print_table(rows, header=["--classifier", "Description", "--set"])


def _print_systems() -> None:
    from pluggable_parser.features.spec import list_built_in_specs
    from pluggable_parser.transitions import SYSTEM_ALIASES, SYSTEMS

    rows = []
    for cls, names in _group_names_by_class(SYSTEMS).items():
        aliases = [alias for alias, name in SYSTEM_ALIASES.items() if name in names]
        specs = list_built_in_specs(cls)
        rows.append((", ".join(names + aliases), _get_summary(cls), ", ".join(specs)))
    print_table(rows, header=["--system", "Description", "--features"])


def _group_names_by_class(registry: Registry) -> dict[type, list[str]]:
    """Return the names of each class in `registry`, and report those that fail to load."""
    names_by_class: dict[type, list[str]] = {}
    for name in registry.list_names():
        try:
            names_by_class.setdefault(registry.find_class(name), []).append(name)
        except (UserError, PluginError) as error:  # one broken plug-in must not hide the rest
            click.echo(f"{name} is not usable: {error}", err=True)
    return names_by_class


def _get_summary(cls: type) -> str:
    """Return the first paragraph of the docstring of `cls`, on one line."""
    return " ".join((inspect.getdoc(cls) or "").partition("\n\n")[0].split())
