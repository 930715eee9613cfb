"""Validate a treebank chunk by chunk, and collect its statistics for `pparse check`."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from pluggable_parser.core.arrays import Bools
from pluggable_parser.treebank.corpus import EMPTY, NO_HEAD, WORD_COLUMNS, Problem, Treebank
from pluggable_parser.treebank.formats.reader import Chunk
from pluggable_parser.treebank.formats.writer import LOW_CONFIDENCE_FLAG
from pluggable_parser.treebank.partial_annotation import find_missing_arcs
from pluggable_parser.treebank.trees import find_crossing_arcs
from pluggable_parser.treebank.universal import UNIVERSAL_LABELS, UNIVERSAL_TAGS
from pluggable_parser.treebank.validation import find_tree_problems

_COLUMN_TITLES = {"upos": "UPOS", "xpos": "XPOS", "deprel": "Labels"}
_MAX_LISTED_VALUES = 200
_MIN_FREQUENCY_RATIO = 20  # of a correction to its typo, unless the correction is a UD value
_MAX_CORRECTION_CANDIDATES = 200  # a tagset may have thousands of tags


@dataclass
class TreebankProfile:
    """Statistics that are accumulated over the chunks of a treebank."""

    problem_count: int = 0
    sentence_count: int = 0
    word_count: int = 0
    max_sentence_length: int = 0
    tree_count: int = 0
    non_projective_count: int = 0
    multi_root_count: int = 0
    filled_counts: Counter[str] = field(default_factory=Counter)
    head_count: int = 0
    value_counts: dict[str, Counter[str]] = field(
        default_factory=lambda: {name: Counter() for name in _COLUMN_TITLES}
    )
    first_locations: dict[tuple[str, str], str] = field(default_factory=dict)
    missing_head_count: int = 0
    missing_label_count: int = 0
    first_missing_location: str = ""
    flagged_arc_count: int = 0
    first_flagged_location: str = ""

    def add_chunk(self, chunk: Chunk) -> list[Problem]:
        """Add `chunk` to the statistics, and return its problems."""
        treebank = chunk.to_treebank([*WORD_COLUMNS, "deprel", "misc"])
        problems = find_tree_problems(treebank)
        self.problem_count += len(problems)
        self.sentence_count += len(treebank)
        self.word_count += treebank.word_count
        self.max_sentence_length = max(
            self.max_sentence_length, int(treebank.lengths.max(initial=0))
        )
        for name in WORD_COLUMNS:
            self.filled_counts[name] += int(treebank.columns[name].is_filled().sum())
        self.head_count += int((treebank.heads != NO_HEAD).sum())
        if (is_flagged := find_flagged_arcs(treebank)).any():
            self.flagged_arc_count += int(is_flagged.sum())
            self.first_flagged_location = self.first_flagged_location or treebank.get_location(
                int(is_flagged.argmax())
            )
        if problems:
            invalid_indices = [problem.sentence for problem in problems]
            treebank = treebank.select_sentences(
                np.setdiff1d(np.arange(len(treebank)), invalid_indices)
            )
        self._count_values(treebank)
        if (missing := find_missing_arcs(treebank)).head_or_label.any():
            self.missing_head_count += int(missing.heads.sum())
            self.missing_label_count += int(missing.labels.sum())
            self.first_missing_location = self.first_missing_location or treebank.get_location(
                int(missing.head_or_label.argmax())
            )
            treebank = treebank.select_sentences(
                np.flatnonzero(treebank.count_by_sentence(missing.heads) == 0)
            )
        self.tree_count += len(treebank)
        is_crossing = find_crossing_arcs(treebank.starts, treebank.heads)
        self.non_projective_count += int((treebank.count_by_sentence(is_crossing) > 0).sum())
        self.multi_root_count += int((treebank.count_by_sentence(treebank.heads == 0) > 1).sum())
        return problems

    def _count_values(self, treebank: Treebank) -> None:
        """Count the tags and labels of `treebank`, and record where each first occurs."""
        for name, counts in self.value_counts.items():
            column = treebank.columns[name]
            for code, (value, count) in enumerate(
                zip(column.values, column.count_values().tolist(), strict=True)
            ):
                if count and value != EMPTY:
                    if value not in counts:
                        self.first_locations[name, value] = treebank.get_location(
                            int((column.codes == code).argmax())
                        )
                    counts[value] += count

    def describe_typos(self) -> list[str]:
        """Return a message for each rare tag or label that is probably a typo."""
        return [
            f"{self.first_locations[name, rare]}: {name.upper()} {rare} "
            f"({counts[rare]:,} in total) may be a typo for {common} ({counts[common]:,})"
            for name, counts in self.value_counts.items()
            for rare, common in find_typos(name, counts)
        ]

    def format_rows(self) -> list[tuple[str, str]]:
        """Return the (title, value) rows of the report."""
        columns = [
            f"{name} {count / self.word_count:.0%}"
            for name, count in self.filled_counts.items()
            if count
        ]
        missing = f"{self.missing_head_count:,} heads and {self.missing_label_count:,} labels"
        flagged = f"{self.flagged_arc_count:,}; the first at {self.first_flagged_location}"
        return [
            ("Problems", f"{self.problem_count:,}"),
            ("Sentences", f"{self.sentence_count:,}, of which {self.tree_count:,} are valid trees"),
            (
                "Words",
                f"{self.word_count:,}; the longest sentence has {self.max_sentence_length:,}",
            ),
            (
                "Non-projective",
                f"{self.non_projective_count / max(self.tree_count, 1):.1%} of the trees",
            ),
            ("Multi-root", f"{self.multi_root_count / max(self.tree_count, 1):.1%} of the trees"),
            ("Filled columns", ", ".join(columns)),
            *[("Not annotated", f"{missing}; the first at {self.first_missing_location}")]
            * bool(self.first_missing_location),
            *[("Arcs marked ToDo", flagged)] * bool(self.flagged_arc_count),
            *(
                (f"{_COLUMN_TITLES[name]} ({len(counts)})", _format_value_counts(counts))
                for name, counts in self.value_counts.items()
                if counts
            ),
        ]


def find_flagged_arcs(treebank: Treebank) -> Bools:
    """Mask the words that have a head and still have the flag that `select` writes to MISC."""
    if "misc" not in treebank.columns:
        return np.zeros(treebank.word_count, bool)
    has_flag = treebank.columns["misc"].mask_where(
        lambda cell: LOW_CONFIDENCE_FLAG in map(str.strip, cell.split("|"))
    )
    is_flagged: Bools = has_flag & (treebank.heads != NO_HEAD)
    return is_flagged


def _format_value_counts(counts: Counter[str]) -> str:
    entries = [f"{value} {count:,}" for value, count in counts.most_common(_MAX_LISTED_VALUES)]
    return ", ".join(entries + ["..."] * (len(counts) > _MAX_LISTED_VALUES))


def find_typos(column: str, counts: Counter[str]) -> Iterator[tuple[str, str]]:
    """Yield (typo, correction) pairs among the values of `column`, which have `counts`."""
    values = [value for value, _ in counts.most_common()]
    for rank, rare in enumerate(values):
        if rare in UNIVERSAL_TAGS or rare in UNIVERSAL_LABELS:
            continue
        for common in values[: min(rank, _MAX_CORRECTION_CANDIDATES)]:
            is_universal = common in UNIVERSAL_TAGS or common in UNIVERSAL_LABELS
            if counts[common] < (1 if is_universal else _MIN_FREQUENCY_RATIO) * counts[rare]:
                continue
            # In a tagset of codes, such as NN, NNS and NNP, valid tags differ by one letter.
            is_word = is_universal or (column == "deprel" and len(common) > 4)
            if _is_misspelling(rare, common, is_word) or (
                is_word and _is_within_one_edit(rare, common)
            ):
                yield rare, common
                break


def _is_misspelling(rare: str, common: str, is_word: bool) -> bool:
    """Return whether `rare` differs from `common` by case or by one adjacent transposition."""
    transpositions = (
        rare[:index] + rare[index + 1] + rare[index] + rare[index + 2 :]
        for index in range(len(rare) - 1)
    )
    return rare.casefold() == common.casefold() or (
        (len(rare) > 3 or is_word) and common in transpositions
    )


def _is_within_one_edit(first: str, second: str) -> bool:
    """Return whether one insertion, deletion or substitution turns `first` into `second`."""
    shorter, longer = sorted([first, second], key=len)
    same_length = len(shorter) == len(longer)
    return any(
        longer[:index] + longer[index + 1 :] == shorter[:index] + shorter[index + same_length :]
        for index in range(len(longer))
    )
