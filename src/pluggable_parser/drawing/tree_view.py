"""The content of one tree drawing, for any output format. All its strings are escaped."""

import itertools
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self
from unicodedata import bidirectional

import numpy as np
from conllu import TokenList

from pluggable_parser.drawing.escaping import escape_to_line
from pluggable_parser.errors import InputError
from pluggable_parser.treebank.corpus import EMPTY, INVALID_HEAD, MAX_SENTENCE_WORDS, NO_HEAD
from pluggable_parser.treebank.token_lists import to_token_list, to_treebank
from pluggable_parser.treebank.trees import find_cycles

_CONFIDENCE_PATTERN = re.compile(r"(?:^|\|)Confidence=([^|]*)")
_MAX_SHORT_FORM_LENGTH = 60


class Arc(NamedTuple):
    """A labelled arc between two word positions, counted from 1."""

    head: int  # 0 is the root
    dependent: int
    label: str


class WordView(NamedTuple):
    """The displayed attributes of one word."""

    number: int  # 0 for an ellipsis
    form: str
    tag: str
    label: str
    head: int | None  # the head's position in the drawing; None if it is missing or invalid
    head_error: str  # why its head cannot be drawn
    confidence: float | None
    gold_arc: Arc | None  # the gold arc, if this word's is wrong
    highlight: str | None  # the highlight's name, which may be empty; None if not highlighted

    @property
    def short_form(self) -> str:
        """The truncated form, for naming a head, which is repeated for each of its dependents."""
        return (
            self.form
            if len(self.form) <= _MAX_SHORT_FORM_LENGTH
            else self.form[:_MAX_SHORT_FORM_LENGTH] + "…"
        )


_ELLIPSIS = WordView(0, "…", "", "", None, "", None, None, None)


@dataclass(frozen=True)
class TreeView:
    """The words, text and name of one sentence, ready to be rendered."""

    words: list[WordView]
    text: str
    name: str = ""
    has_gold: bool = False  # whether it was compared with a gold tree
    right_to_left: bool = False

    @classmethod
    def from_sentence(
        cls,
        sentence: TokenList,
        name: str = "",
        gold_arcs: Mapping[int, Arc] | None = None,
        highlights: Mapping[int, str] | None = None,
    ) -> Self:
        """Build the view of `sentence`. `gold_arcs` has the gold arc of each wrong word, by ID.

        `highlights` maps the ID of each word to highlight to a short name, or to "" for no name.
        Heads may be missing, out of range or on a cycle, because invalid trees need inspecting too.
        """
        # `TokenList.filter` leaves gaps, so heads refer to IDs, not to positions.
        tokens = [token for token in sentence if not isinstance(token.get("id"), tuple)]
        if len(tokens) > MAX_SENTENCE_WORDS:
            raise InputError(
                f"{escape_to_line(name) or 'the sentence'} has {len(tokens):,} words; the limit "
                f"for drawing is {MAX_SENTENCE_WORDS:,}"
            )
        numbers = [int(token.get("id") or position) for position, token in enumerate(tokens, 1)]
        renumbered = to_token_list({**token, "id": None} for token in tokens)
        heads = _resolve_heads(to_treebank([renumbered], []).heads.tolist(), numbers)
        highlight_names = {
            number: escape_to_line(text) for number, text in (highlights or {}).items()
        }
        words = [
            WordView(
                number,
                escape_to_line(token["form"]),
                _format_cell(token["upos"]) or _format_cell(token["xpos"]),
                _format_cell(token["deprel"]),
                head,
                head_error,
                parse_confidence(token["misc"]),
                (gold_arcs or {}).get(number),
                highlight_names.get(number),
            )
            for number, token, (head, head_error) in zip(numbers, renumbered, heads, strict=True)
        ]
        return cls(
            words,
            escape_to_line(get_sentence_text(sentence)),
            escape_to_line(name),
            gold_arcs is not None,
            is_right_to_left("".join(word.form for word in words)),
        )

    def crop_words(self, positions: Collection[int]) -> Self:
        """Return a view of the words at `positions`, with an ellipsis for each omitted range.

        An arc from an omitted head is not drawn.
        """
        words: list[WordView] = []
        new_positions: dict[int | None, int] = {0: 0}
        for is_retained, group in itertools.groupby(
            range(1, len(self.words) + 1), positions.__contains__
        ):
            if not is_retained:
                words.append(_ELLIPSIS)
                continue
            for position in group:
                words.append(self.words[position - 1])
                new_positions[position] = len(words)

        def renumber_heads(word: WordView, position: int) -> WordView:
            gold_arc = None
            if word.gold_arc and word.gold_arc.head in new_positions:
                gold_arc = Arc(new_positions[word.gold_arc.head], position, word.gold_arc.label)
            return word._replace(head=new_positions.get(word.head), gold_arc=gold_arc)

        return replace(self, words=list(map(renumber_heads, words, itertools.count(1))))

    @property
    def error_count(self) -> int:
        return sum(word.gold_arc is not None for word in self.words)

    @property
    def expected_error_count(self) -> float | None:
        """The sum of 1 - confidence over the words, or `None` if no word has a confidence."""
        error_probabilities = [
            1 - word.confidence for word in self.words if word.confidence is not None
        ]
        return sum(error_probabilities) if error_probabilities else None

    @property
    def caption(self) -> str:
        parts = [self.name]
        if self.has_gold:
            parts.append(f"{self.error_count} wrong of {len(self.words)}")
        if self.expected_error_count is not None:
            parts.append(f"{self.expected_error_count:.1f} expected wrong")
        return " · ".join(filter(None, parts))


def get_sentence_text(sentence: TokenList) -> str:
    """Return the `# text` comment of `sentence`, or else its forms joined by spaces."""
    forms = (token["form"] for token in sentence if not isinstance(token.get("id"), tuple))
    return str(sentence.metadata.get("text") or " ".join(forms))


def is_right_to_left(text: str) -> bool:
    """Return whether `text` has more right-to-left than left-to-right characters."""
    bidi_classes = [bidirectional(character) for character in text]
    return bidi_classes.count("R") + bidi_classes.count("AL") > bidi_classes.count("L")


def _resolve_heads(heads: list[int], word_ids: list[int]) -> list[tuple[int | None, str]]:
    """Return `WordView.head` and `WordView.head_error` for each word, given its head's ID."""
    positions_by_id = {word_id: position for position, word_id in enumerate([0, *word_ids])}
    head_positions = np.array([positions_by_id.get(head, 0) for head in heads], np.int32)
    on_cycle = find_cycles(np.array([0, len(heads)], np.int32), head_positions)

    def resolve_head(head: int, in_cycle: bool) -> tuple[int | None, str]:
        if head == NO_HEAD:
            return None, ""
        if head == INVALID_HEAD:
            return None, "head is not a number"
        if head not in positions_by_id:
            return None, f"head {head} is missing"
        return (None, f"head {head}: a cycle") if in_cycle else (positions_by_id[head], "")

    return list(map(resolve_head, heads, on_cycle.tolist(), strict=True))


def _format_cell(value: object) -> str:
    return "" if value in (None, EMPTY) else escape_to_line(str(value))


def parse_confidence(misc: str | Mapping[str, str] | None) -> float | None:
    """Return the `Confidence` value in the MISC cell `misc`, or `None` unless it is in [0, 1]."""
    if isinstance(misc, str):
        value = match[1] if (match := _CONFIDENCE_PATTERN.search(misc)) else None
    else:
        value = (misc or {}).get("Confidence")
    try:
        return float(value) if value is not None and 0 <= float(value) <= 1 else None
    except ValueError:  # MISC is free text, and another tool may use the same key
        return None
