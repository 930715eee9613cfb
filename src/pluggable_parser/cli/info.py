"""`pparse info`: print a model's metadata and training configuration."""

import json

import click

from pluggable_parser.cli import shared_options as options
from pluggable_parser.cli.console import print_table
from pluggable_parser.drawing.escaping import escape_control_characters
from pluggable_parser.stages.options import to_toml_value

# Other keys are omitted from the table if the configuration below it has the same value.
_ALWAYS_SHOWN_KEYS = "classifier", "system", "features", "pipeline", "tagger", "settings"


@click.command("info", epilog="Example: `pparse info en.pparse`")
@click.argument("model", type=options.INPUT_PATH)
@options.as_json
@options.trust
@options.quiet
def command(model: str, as_json: bool, trusted: tuple[str, ...], quiet: bool) -> None:
    """Show a model's metadata and training configuration."""
    import tomli_w

    from pluggable_parser.pipeline.loading import load
    from pluggable_parser.ud.notices import format_source

    info = load(model, trusted=trusted).info
    if as_json:
        click.echo(json.dumps(info, default=str))
        return
    info["files"] = [file["name"] for file in info["files"]]
    if "treebanks" in info:
        info["treebanks"] = "; ".join(map(format_source, info["treebanks"]))
    config = info.pop("config")
    print_table(
        (key.replace("_", " "), _format_value(value))
        for key, value in info.items()
        if key not in config or value != config[key] or key in _ALWAYS_SHOWN_KEYS
    )
    click.echo("\n# The configuration, as `pparse train --config` reads it")
    click.echo(escape_control_characters(tomli_w.dumps(to_toml_value(config))), nl=False)


def _format_value(value: object) -> str:
    """Format `value` on one line, without brackets or quotes."""
    match value:
        case dict():
            return ", ".join(f"{key}={_format_value(item)}" for key, item in value.items())
        case list():
            return ", ".join(map(_format_value, value))
        case float():
            return f"{value:.4g}"
    return str(value)
