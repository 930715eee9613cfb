"""The catalogue of UD treebanks. `scripts/build_catalogue.py` generates its data."""

import difflib
import functools
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from pluggable_parser.errors import InputError

CATALOGUE_PATH = Path(__file__).with_name("catalogue.json")
SPLITS = ("train", "dev", "test")
# The model of a `ud:` name is trained on a sample of this size, which bounds its time and memory.
MAX_TRAINING_WORDS = 250_000


@dataclass(frozen=True)
class CatalogueEntry:
    """One treebank, as of the newest release. A value of None is not known."""

    name: str
    language: str
    repository: str
    words: int
    genres: list[str]
    licence: str
    credit: str
    has_text: bool
    # The `files` of each split, and any other `licence`, by the release since which they apply.
    # None marks a release from which the treebank is absent.
    history: dict[str, dict[str, Any] | None]
    checked_release: str | None = None  # the release that the next three fields describe
    training_words: int | None = None
    has_lemmas: bool | None = None
    has_features: bool | None = None
    is_default: bool = False

    @property
    def language_code(self) -> str:
        return self.name.partition("_")[0]

    def get_release_facts(self, release: str) -> dict[str, Any] | None:
        """Return the value of `history` that applies to `release`; {} if it is not catalogued."""
        version = parse_release(release)
        if version > parse_release(get_newest_release()):
            return {}
        earlier = [key for key in self.history if parse_release(key) <= version]
        return self.history[earlier[-1]] if earlier else None

    def get_files(self, split: str, release: str) -> list[str] | None:
        """Return the file names of `split`: [] if it does not exist, None if that is not known."""
        names: list[str] | None = (
            (self.get_release_facts(release) or {}).get("files", {}).get(split)
        )
        return names


class Catalogue(NamedTuple):
    releases: list[str]  # oldest first
    entries: list[CatalogueEntry]


@functools.cache
def load_catalogue() -> Catalogue:
    data = json.loads(CATALOGUE_PATH.read_bytes())
    return Catalogue(data["releases"], [CatalogueEntry(**entry) for entry in data["treebanks"]])


def get_newest_release() -> str:
    return load_catalogue().releases[-1]


def parse_release(release: str) -> tuple[int, ...]:
    """Return the sort key of `release`, by which 2.9 precedes 2.10."""
    return tuple(map(int, release.split(".")))


def find_entry(name: str) -> CatalogueEntry:
    """Return the treebank `name`, or the default treebank of the language `name`."""
    entries, key = _index_entries(), _normalize_name(name)
    if key in entries:
        return entries[key]
    # A word of a longer name, as `greek` is of `ancient_greek`, is the most likely intent.
    keys = [other for other in entries if key in other.split("_")]
    keys += difflib.get_close_matches(key, entries, n=10, cutoff=0.7)
    matches = list({entries[other].name: entries[other] for other in keys}.values())[:3]
    suggestions = ", ".join(f"ud:{entry.name} ({entry.language})" for entry in matches)
    hint = f" The nearest matches are {suggestions}." if matches else ""
    raise InputError(
        f"unknown UD treebank or language {name!r}.{hint} To list all, run: pparse treebanks"
    )


def filter_entries(name: str) -> list[CatalogueEntry]:
    """Return the treebanks of the language `name`, or only the treebank `name`."""
    match = find_entry(name)
    if _normalize_name(name) not in (match.language_code, _normalize_name(match.language)):
        return [match]
    return [entry for entry in load_catalogue().entries if entry.language == match.language]


@functools.cache
def _index_entries() -> dict[str, CatalogueEntry]:
    """Return the entries by each accepted name. A language code overrides an equal name."""
    entries = load_catalogue().entries
    defaults = [entry for entry in entries if entry.is_default]
    return (
        {_normalize_name(entry.language): entry for entry in defaults}
        | {entry.language_code: entry for entry in defaults}
        | {entry.name: entry for entry in entries}
        | {_normalize_name(entry.repository): entry for entry in entries}
    )


def _normalize_name(name: str) -> str:
    return re.sub(r"[ -]", "_", name.casefold()).removeprefix("ud_")
