"""`pparse treebanks`: list the UD treebanks that `ud:` names refer to."""

import json
from typing import TYPE_CHECKING, Any

import click

from pluggable_parser.cli import shared_options as options
from pluggable_parser.cli.console import print_table
from pluggable_parser.ud import PREFIX

if TYPE_CHECKING:
    from pluggable_parser.ud.catalogue import CatalogueEntry


@click.command("treebanks", epilog="Example: `pparse treebanks english`")
@click.argument("language", required=False)
@options.as_json
def command(language: str | None, as_json: bool) -> None:
    """List the Universal Dependencies treebanks, or those of one LANGUAGE (a name or a code).

    Use `ud:NAME` in place of a treebank file or a model. The treebank is downloaded, and a model is
    trained, on first use.
    """
    from pluggable_parser.ud.catalogue import filter_entries, get_newest_release, load_catalogue

    entries = (
        filter_entries(language.removeprefix(PREFIX)) if language else load_catalogue().entries
    )
    records = [_describe_entry(entry) for entry in entries]
    if as_json:
        click.echo(json.dumps(records))
        return
    print_table(
        map(_make_row, records),
        ["Name", "Default", "Language", "Words", "Training", "Splits", "Licence"],
        f"Universal Dependencies {get_newest_release()}",
    )


def _describe_entry(entry: CatalogueEntry) -> dict[str, Any]:
    from pluggable_parser.ud.catalogue import SPLITS, get_newest_release

    release = get_newest_release()
    record = {key: value for key, value in vars(entry).items() if key != "history"}
    files = {split: entry.get_files(split, release) for split in SPLITS}
    return record | {"language_code": entry.language_code, "release": release, "files": files}


def _make_row(record: dict[str, Any]) -> list[object]:
    splits = [
        split if names else f"{split}?" for split, names in record["files"].items() if names != []
    ]
    return [
        PREFIX + record["name"],
        PREFIX + record["language_code"] if record["is_default"] else "",
        record["language"],
        record["words"],
        record["training_words"] if record["checked_release"] == record["release"] else None,
        " ".join(splits) if record["has_text"] else "text withheld",
        record["licence"],
    ]
