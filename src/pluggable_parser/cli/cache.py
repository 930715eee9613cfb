"""`pparse cache`: list or remove the downloaded treebanks and the models trained on them."""

import click

from pluggable_parser.cli.console import print_table
from pluggable_parser.drawing.escaping import escape_control_characters


@click.command("cache", epilog="Example: `pparse cache --clear`")
@click.option("--clear", is_flag=True, help="Remove all cached treebanks and models.")
def command(clear: bool) -> None:
    """List the treebanks and models that `ud:` names have cached.

    The environment variable PPARSE_CACHE_DIR overrides the directory.
    """
    from pluggable_parser.ud.cache import clear_cache, get_cache_directory, list_cached_files

    megabytes = {path: path.stat().st_size / 1e6 for path in list_cached_files()}
    if clear:
        clear_cache()
    elif megabytes:
        rows = [
            (path.parent.name, "model" if path.suffix == ".pparse" else "data", path.name, size)
            for path, size in megabytes.items()
        ]
        print_table(rows, ["Treebank", "Kind", "File", "MB"])
    summary = (
        f"{'Removed ' * clear}{len(megabytes):,} file{'s' * (len(megabytes) != 1)} "
        f"({sum(megabytes.values()):,.1f} MB) in {get_cache_directory()}"
    )
    click.echo(escape_control_characters(summary))
