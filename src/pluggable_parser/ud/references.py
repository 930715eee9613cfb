"""Resolve a name such as `ud:en_ewt/dev@2.16` to a treebank, a split and a release."""

import re
from typing import NamedTuple

from pluggable_parser.errors import InputError, format_unknown_name
from pluggable_parser.ud import PREFIX, is_ud_name
from pluggable_parser.ud.catalogue import (
    SPLITS,
    CatalogueEntry,
    find_entry,
    get_newest_release,
    load_catalogue,
    parse_release,
)

_NAME = re.compile(
    rf"{PREFIX}(?P<treebank>[^/@]+)(?:/(?P<split>[^/@]+))?(?:@r?(?P<release>[0-9]+\.[0-9]+))?"
)


class Reference(NamedTuple):
    """One split of one release of a treebank."""

    entry: CatalogueEntry
    split: str
    release: str

    def __str__(self) -> str:
        """Return the `ud:` name, without the split and the release if they are the defaults."""
        split = "" if self.split == "train" else f"/{self.split}"
        release = "" if self.release == get_newest_release() else f"@{self.release}"
        return f"{PREFIX}{self.entry.name}{split}{release}"

    @property
    def stem(self) -> str:
        """The name in a form that suits a file name, such as `en_ewt-dev-2.16`."""
        return re.sub("[/@]", "-", str(self).removeprefix(PREFIX))

    @property
    def files(self) -> list[str] | None:
        """The file names in the repository: [] if there are none, None if they are not known."""
        return self.entry.get_files(self.split, self.release)

    def describe_source(self) -> dict[str, str]:
        """Return the treebank's name, release, licence, credit and address."""
        entry = self.entry
        return {
            "name": entry.name,
            "release": self.release,
            "licence": (entry.get_release_facts(self.release) or {}).get("licence", entry.licence),
            "credit": entry.credit,
            "url": f"https://github.com/UniversalDependencies/{entry.repository}",
        }

    def suggest_alternative(self) -> str:
        """Return a sentence that names data to use instead of this reference."""
        default = Reference(find_entry(self.entry.language_code), self.split, get_newest_release())
        is_available = default.files or (default.files is None and default.entry.training_words)
        if default != self and default.entry.has_text and is_available:
            return f"Use {default} instead"
        if self.entry.has_text and self.split != "test":
            return f"Its test file is {self._replace(split='test')}, which can be used instead"
        return f"To list the alternatives, run: pparse treebanks {self.entry.language_code}"


def parse_reference(name: str) -> Reference:
    """Return what the `ud:` name `name` refers to. Raise `InputError` if it is not available."""
    match = _NAME.fullmatch(re.sub(r"(@[^/@]*)(/[^/@]*)$", r"\2\1", name))  # accept both orders
    if not match:
        raise InputError(
            f"a UD name must be ud:NAME[/SPLIT][@RELEASE], such as ud:en_ewt/dev@2.16, got {name!r}"
        )
    entry, split = find_entry(match["treebank"]), match["split"] or "train"
    if split not in SPLITS:
        raise InputError(f"{name}: {format_unknown_name('split', split, SPLITS)}")
    reference = Reference(entry, split, match["release"] or get_newest_release())
    releases = [
        key for key in load_catalogue().releases if entry.get_release_facts(key) is not None
    ]
    is_newer = parse_release(reference.release) > parse_release(get_newest_release())
    if reference.release not in releases and not is_newer:
        raise InputError(
            f"{name}: the release of {entry.name} must be one of {', '.join(releases)}, "
            f"got {reference.release}"
        )
    if not entry.has_text:
        raise InputError(
            f"{name}: the text of {entry.name} is withheld and must be obtained separately. "
            f"{reference.suggest_alternative()}"
        )
    if reference.files == []:
        raise InputError(
            f"{name}: {entry.name} has no {'training' if split == 'train' else split} file in UD "
            f"{reference.release}. {reference.suggest_alternative()}"
        )
    return reference


def find_held_out_split(source: object, split: str) -> str | None:
    """Return the name of `split`, if `source` is one `ud:` training set that has such a split."""
    if isinstance(source, list | tuple) and len(source) == 1:
        source = source[0]
    if not is_ud_name(source) or (reference := parse_reference(source)).split != "train":
        return None
    held_out = reference._replace(split=split)
    files = held_out.files
    if files is None and (checked_release := reference.entry.checked_release):
        # If the split has since been removed, its download fails with an explicit error.
        files = reference.entry.get_files(split, checked_release)
    return str(held_out) if files or split == "test" else None  # UD requires a test file
