"""Token classes that look alike in every language: addresses, mentions, hashtags and emoji.

The stages read each such token as its class's placeholder, which is itself a member of the class.
"""

import functools
from collections.abc import Collection, Iterator
from typing import Any

import regex

URL, EMAIL, MENTION, HASHTAG, EMOJI = "url", "email", "mention", "hashtag", "emoji"
PLACEHOLDERS = {
    URL: "http://example.org",
    EMAIL: "user@example.org",
    MENTION: "@user",
    HASHTAG: "#topic",
    EMOJI: "🙂",
}

_MAX_ADDRESS_LENGTH = 2048
# In scripts without spaces, nothing else separates an address from the adjacent words.
_ADDRESS_CHARACTER = (
    r"[\S--[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
    r"\u3000-\u303f\uff00-\uffef\p{Extended_Pictographic}]]"
)
_ADDRESS_CANDIDATE = regex.compile(rf"{_ADDRESS_CHARACTER}{{1,{_MAX_ADDRESS_LENGTH}}}", regex.V1)
_ADDRESS_HINT = regex.compile(r"://|\.\p{L}{2}")
_TAG_START = r"(?<![[\w&/@#]--[\p{Han}\p{Hiragana}\p{Katakana}]])"
_TAG_OR_EMOJI = regex.compile(
    rf"(?<{MENTION}>{_TAG_START}@\w*\p{{L}}\w*(?:[.-]\p{{Ll}}\w*)*(?:@\w+(?:[.-]\w+)+)?)"
    rf"|(?<{HASHTAG}>(?:{_TAG_START}|(?<=#\w{{1,100}}))#\w*\p{{L}}\w*)"
    # One grapheme cluster. The symbols below U+2300, such as © and ™, are emoji only with U+FE0F.
    rf"|(?<{EMOJI}>(?=[\p{{Extended_Pictographic}}--[\x00-\u22ff]]|\p{{RI}}|.\ufe0f|[\d#*]\u20e3)\X)",
    regex.V1,
)
# A cheap test that excludes nearly all words.
_CLASS_HINT = regex.compile(r"[@#\u20e3\ufe0f\p{Extended_Pictographic}\p{RI}]|://|\.\p{L}{2}")

type ClassSpan = tuple[int, int, str]  # start and end offsets, and the class


def find_class_spans(
    strings: list[str], classes: Collection[str] = PLACEHOLDERS
) -> dict[int, list[ClassSpan]]:
    """Return the tokens of `classes` in each of `strings` that has any, by index."""
    spans = {}
    for index, string in enumerate(strings if classes else ()):
        if string.isalnum() or not _CLASS_HINT.search(string):
            continue
        if string_spans := [span for span in _find_spans(string) if span[2] in classes]:
            spans[index] = string_spans
    return spans


def classify_tokens(tokens: list[str]) -> dict[int, str]:
    """Return the class of each of `tokens` that belongs to one, by index."""
    return {
        index: spans[0][2]
        for index, spans in find_class_spans(tokens).items()
        if spans[0][:2] == (0, len(tokens[index]))
    }


def is_placeholder(form: str) -> bool:
    """Return whether `form` is the placeholder of a class."""
    return form in PLACEHOLDERS.values()


def _find_spans(string: str) -> list[ClassSpan]:
    """Return the spans in `string` in order. Of two that overlap, the earlier is retained."""
    candidates = [
        *(
            (match.start(), match.end(), str(match.lastgroup))
            for match in _TAG_OR_EMOJI.finditer(string)
        ),
        *_iter_addresses(string),
    ]
    spans: list[ClassSpan] = []
    for span in sorted(candidates):
        if not spans or span[0] >= spans[-1][1]:
            spans.append(span)
    return spans


def _iter_addresses(string: str) -> Iterator[ClassSpan]:
    for candidate in _ADDRESS_CANDIDATE.finditer(string):
        if not _ADDRESS_HINT.search(candidate[0]):
            continue
        for match in _load_link_finder().match(candidate[0]) or ():
            # "home.It" is a missing space, although `it` is a top-level domain.
            if match.schema or not match.raw.rpartition(".")[2].istitle():
                start, end = candidate.start() + match.index, candidate.start() + match.last_index
                yield start, end, EMAIL if match.schema == "mailto:" else URL


@functools.cache
def _load_link_finder() -> Any:
    """The import and its patterns take a tenth of a second, which most short texts avoid."""
    from linkify_it import LinkifyIt

    return LinkifyIt({"fuzzy_link": True})
