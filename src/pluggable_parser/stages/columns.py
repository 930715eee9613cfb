"""Determine which columns a model reads, and which of them is its tag column."""

from collections.abc import Iterable

from pluggable_parser.core.parameters import check_type
from pluggable_parser.errors import InputError, UserError, format_unknown_name
from pluggable_parser.features.attributes import FEATURE_COLUMNS
from pluggable_parser.features.template_language import Atom
from pluggable_parser.treebank.corpus import EXTRA_COLUMNS, Treebank
from pluggable_parser.treebank.universal import UNIVERSAL_TAGS

_CONLL_X_NAMES = {"cpostag": "upos", "postag": "xpos"}
_MIN_FILL_RATE = 0.01  # a model should not depend on a column that has only a few stray values


def parse_column_names(columns: str | Iterable[str]) -> list[str]:
    """Validate and normalise `columns`, a list of names or a comma-separated string."""
    check_type("columns", columns, Iterable, "a list of names")
    joined_names = columns if isinstance(columns, str) else ",".join(map(str, columns))
    lowercased_names = [name.strip().lower() for name in joined_names.split(",")]
    names = [_CONLL_X_NAMES.get(name, name) for name in lowercased_names]
    for name in names:
        if name not in FEATURE_COLUMNS:
            raise UserError(format_unknown_name("column", name, FEATURE_COLUMNS))
    return list(dict.fromkeys(names))


def resolve_columns(treebank: Treebank, columns: Iterable[str] | None) -> tuple[list[str], str]:
    """Return the columns to train on, and the tag column: UPOS in CoNLL-U, POSTAG in CoNLL-X.

    If `columns` is `None`, every column that is filled in `treebank` is used.
    """
    requested_columns = None if columns is None else parse_column_names(columns)
    fill_rates = dict.fromkeys(FEATURE_COLUMNS, 0.0)
    for name, column in treebank.columns.items():
        fill_rates[name] = float(column.is_filled().mean())
    if empty_columns := [name for name in requested_columns or () if not fill_rates[name]]:
        raise InputError(
            f"--columns includes {empty_columns[0]}, but that column is empty in the treebank"
        )
    usable_columns = requested_columns or [
        name for name in FEATURE_COLUMNS if fill_rates[name] >= _MIN_FILL_RATE
    ]
    if "upos" not in usable_columns or "xpos" not in usable_columns:
        return usable_columns, "xpos" if "xpos" in usable_columns else "upos"
    coarse_tags, fine_tags = treebank.columns["upos"], treebank.columns["xpos"]
    tag_column, other_column = "xpos", "upos"
    if coarse_tags.mask_where(UNIVERSAL_TAGS.__contains__).mean() > 0.8:
        tag_column, other_column = other_column, tag_column
    if not requested_columns and (coarse_tags.get_codes_in(fine_tags) == fine_tags.codes).all():
        usable_columns.remove(
            other_column
        )  # it duplicates the tag column, so parsing should not need it
    return usable_columns, tag_column


def describe_missing_column(atoms: Iterable[Atom], treebank: Treebank) -> str | None:
    """Return an error message if `atoms` read a CoNLL-U Plus column that `treebank` lacks."""
    for attribute in (atom.attribute for atom in atoms if atom.attribute):
        if attribute.column == EXTRA_COLUMNS and treebank.word_count:
            entries = treebank.columns[EXTRA_COLUMNS].get_value(0).split("\t")
            names = [entry.partition("=")[0].upper() for entry in entries if "=" in entry]
            if (name := str(attribute.key).upper()) not in names:
                message = format_unknown_name("column", name, names)
                return f"{treebank.get_location(0)}: a template reads {attribute}: {message}"
    return None
