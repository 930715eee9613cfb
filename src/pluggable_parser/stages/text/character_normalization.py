"""Remove invisible characters, and fold typographic variants to what the training data uses."""

import itertools
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self
from unicodedata import east_asian_width, name, normalize

import regex

from pluggable_parser.core.arrays import (
    Array,
    SerializedState,
    compute_offsets,
    require,
    validate_cells,
)

# Format characters that never affect spelling. The exceptions are the joiners, the Mongolian vowel
# separator, and the tags that spell regional flags.
_INVISIBLE = (
    r"[[\p{Cf}&&\p{Default_Ignorable_Code_Point}]--[\u200c\u200d\u180e\p{Emoji_Component}]]"
)
# A joiner is spelling only inside an emoji, or after a letter of a script that has joining forms.
_JOINING = r"[[\p{L}\p{M}\p{Extended_Pictographic}\p{EMod}]--[\p{Latin}\p{Greek}\p{Cyrillic}]]"
_IGNORABLE = regex.compile(rf"{_INVISIBLE}|[\u200c\u200d](?<!{_JOINING}.)", regex.V1)
# Between spaces, these have no base character, and so look like more whitespace.
_ZERO_WIDTH = r"\p{Default_Ignorable_Code_Point}"
_INVISIBLE_RUN = regex.compile(rf"{_ZERO_WIDTH}(?<!\S.){_ZERO_WIDTH}*+(?!\S)")
_DELETED = "\u00ad"  # marks the index of an ignorable character
_LIGATURES = {ord(character): normalize("NFKC", character) for character in "ﬀﬁﬂﬃﬄﬅﬆĳĲﬓﬔﬕﬖﬗ"}

_FULL_WIDTH_OFFSET = 0xFEE0  # from an ASCII code point to its full-width form
# The characters of one class differ in typography, but mark the same boundaries.
_QUOTE_CLASSES = "'’‘‚‛′＇‹›", '"“”„‟«»″＂「」『』'
_DASHES, _SHORT_DASHES = "—―–‒−", "–‒−"
_EQUIVALENCE_CLASSES = [
    *_QUOTE_CLASSES,
    "'ʼ",  # in some alphabets the second is a letter, and then it is frequent
    "-‐‑－",
    _DASHES,
    ".．。｡",
    ",，、､",
    *(
        chr(code) + chr(code + _FULL_WIDTH_OFFSET)
        for code in range(33, 127)
        if chr(code) not in "'\"-.,"
    ),
]
_MIN_FREQUENT_COUNT = 20


@dataclass(frozen=True)
class CharacterNormalizer:
    """Replaces each rare character with the most frequent one of its equivalence class."""

    replacements: dict[str, str]

    @classmethod
    def from_words(cls, words: Iterable[str]) -> Self:
        """Choose the replacements from the character frequencies in `words`."""
        word_counts = Counter(words)
        counts = Counter("".join(word_counts.elements()))
        ideograph_count = sum(count for key, count in counts.items() if is_ideograph(key))
        # Spacing shows whether a quote opens or closes. Without spaces, only its shape does.
        has_spaces = 2 * ideograph_count < counts.total()
        replacements = dict[str, str]()
        for characters in _EQUIVALENCE_CLASSES:
            target = max(characters, key=counts.__getitem__)
            target = replacements.get(target, target)
            threshold = min(_MIN_FREQUENT_COUNT, counts[target])
            folds_all = has_spaces and characters in _QUOTE_CLASSES
            replacements |= {
                source: target
                for source in characters
                if source != target and (folds_all or counts[source] < threshold)
            }
        if max(counts[dash] for dash in _DASHES) < _MIN_FREQUENT_COUNT:
            long_dash = "--" if word_counts["--"] >= _MIN_FREQUENT_COUNT else "-"
            replacements |= dict.fromkeys(_DASHES, long_dash) | dict.fromkeys(_SHORT_DASHES, "-")
        return cls(replacements)

    def normalize_characters(self, words: list[str]) -> list[str]:
        """Return `words` in NFC, folded. A word that would become empty is left as it is."""
        text = "\n".join(words)
        visible = text if text.isascii() else _IGNORABLE.sub("", text)
        # Few characters are replaced, so this is faster than `str.translate`.
        folded = normalize("NFC", self._replacement_pattern.sub(self._replace_match, visible))
        if folded == text:
            return list(words)
        if len(visible) == len(text):
            return folded.split("\n")
        return [new.strip() or old for new, old in zip(folded.split("\n"), words, strict=True)]

    def is_folded(self, word: str) -> bool:
        """Return whether `word` has a character that is replaced."""
        return bool(self._replacement_pattern.search(word))

    def align_normalized(self, original: str, normalized: str) -> tuple[Array, Array]:
        """Map each offset in `normalized` to one in `original`, and mask the exact mappings.

        An offset inside the expansion of one character is not exact. Ignorable characters join
        the following character, except at the end.
        """
        masked = _IGNORABLE.sub(_DELETED, original)
        source_offsets = _compute_nfd_offsets(map(self._table.get, masked, masked, strict=True))
        target_offsets = _compute_nfd_offsets(normalized)
        offsets = source_offsets.searchsorted(target_offsets).clip(max=len(original))
        is_exact = source_offsets[offsets] == target_offsets
        offsets[-1], is_exact[-1] = len(original), True
        return offsets, is_exact

    @cached_property
    def _table(self) -> dict[str, str]:
        ligatures = {chr(code): letters for code, letters in _LIGATURES.items()}
        ellipsis = 3 * self.replacements.get(".", ".")
        return ligatures | {"…": ellipsis, _DELETED: ""} | self.replacements

    @cached_property
    def _replacement_pattern(self) -> regex.Pattern[str]:
        return regex.compile(f"[{regex.escape(''.join(self._table))}]")

    def _replace_match(self, match: regex.Match[str]) -> str:
        return self._table[match[0]]

    def stored(self) -> SerializedState:
        return {"rare": "".join(self.replacements), "known": list(self.replacements.values())}

    @classmethod
    def restore(cls, stored: SerializedState) -> Self:
        targets = validate_cells("known", list(stored["known"]))
        characters = set(itertools.chain(stored["rare"], *targets))
        unexpected = characters - set("".join(_EQUIVALENCE_CLASSES))
        require(not unexpected, f"alphabet contains {sorted(unexpected)}, expected punctuation")
        return cls(dict(zip(stored["rare"], targets, strict=True)))


def remove_typography(word: str) -> str:
    """Return `word` without ignorable characters and ligatures, or unchanged if nothing remains."""
    return _IGNORABLE.sub("", word).translate(_LIGATURES) or word


def blank_invisible_runs(text: str) -> tuple[str, list[tuple[int, int]]]:
    """Replace the runs of only zero-width characters with spaces, and also return their spans."""
    spans = [] if text.isascii() else [match.span() for match in _INVISIBLE_RUN.finditer(text)]
    return _INVISIBLE_RUN.sub(lambda match: " " * len(match[0]), text) if spans else text, spans


def is_ideograph(character: str) -> bool:
    """Return whether `character` is a wide character of a script without spaces."""
    return east_asian_width(character) in ("W", "F") and not name(character, "").startswith(
        "HANGUL"
    )


def normalize_nfc(words: list[str]) -> list[str]:
    """Return `words` in Unicode NFC, the form in which treebanks are read."""
    return normalize("NFC", "\n".join(words)).split("\n")


def _compute_nfd_offsets(strings: Iterable[str]) -> Array:
    return compute_offsets([len(normalize("NFD", string)) for string in strings])
