"""Active learning: select the sentences of a pool to annotate next, within a budget of words.

The utility of a sentence is the number of errors that the model expects in it, per word. The
uncertainty of a word is discounted if a selected sentence has the same form, which makes the
selection diverse.
"""

import heapq
import io
import itertools
import logging
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from conllu import TokenList

from pluggable_parser.core.files import File
from pluggable_parser.core.parameters import check_number
from pluggable_parser.core.progress import Progress, ProgressCallback
from pluggable_parser.errors import InputError
from pluggable_parser.pipeline.bulk.directories import expand_inputs
from pluggable_parser.pipeline.bulk.input_chunks import read_sentence_chunks, segment_files
from pluggable_parser.pipeline.parser import Parser
from pluggable_parser.pipeline.pipeline import Pipeline
from pluggable_parser.pipeline.sentence_reader import read
from pluggable_parser.tools.annotation.limits import DEFAULT_MAX_SELECTED_LENGTH
from pluggable_parser.treebank.corpus import ALL_COLUMNS, FIELDS, Treebank
from pluggable_parser.treebank.formats.conllu_plus import format_columns_header
from pluggable_parser.treebank.formats.reader import Chunk
from pluggable_parser.treebank.formats.writer import (
    CONFIDENCE_KEY,
    LOW_CONFIDENCE_FLAG,
    render_sentences,
)
from pluggable_parser.treebank.running_text import to_raw_text
from pluggable_parser.treebank.sources import Source, read_treebank, to_file_list
from pluggable_parser.treebank.tokens import TOKEN_COLUMNS
from pluggable_parser.treebank.validation import report_skipped

_SENTENCE_OVERHEAD_WORDS = 3  # without a fixed cost per sentence, fragments would rank first
# Half of a word's uncertainty is multiplied by this for each occurrence that is already selected.
_REPEATED_WORD_DECAY = 0.6
_SHORTLIST_BUDGET_FACTOR = 8  # the shortlist holds this multiple of the word budget
_MIN_BIGRAM_OVERLAP = 0.7  # the fraction of its word bigrams that a near-duplicate shares
_LOW_CONFIDENCE_PATTERN = re.compile(rf"\b{CONFIDENCE_KEY}=0\.[0-7]\d\d(?=[\t\n])")
_COLUMNS_HEADER_PATTERN = re.compile(r"^#\s*global\.columns\s*=.*\n", re.MULTILINE)
_BOUNDARY_COMMENT_PATTERN = re.compile(
    r"^(?:#\s*(?:newdoc|newpar|global\.columns)\b.*)?\n", re.MULTILINE
)

type _Bigram = tuple[str, str]

logger = logging.getLogger(__name__)


class Candidate(NamedTuple):
    """A parsed sentence of the pool, with 1 - confidence for each word and its rendered lines."""

    number: int  # in the pool, from 1
    forms: list[str]  # in lower case
    uncertainties: list[float]
    header: str  # the `# global.columns` line that applies to it, if any
    comments: str
    lines: str


class NearDuplicateIndex:
    """An inverted index from word bigrams to sentences, for detecting near-duplicates."""

    def __init__(self) -> None:
        self._sentences_by_bigram: dict[_Bigram, list[frozenset[_Bigram]]] = {}

    def add_sentence(self, forms: list[str]) -> None:
        for bigram in (bigrams := _extract_bigrams(forms)):
            self._sentences_by_bigram.setdefault(bigram, []).append(bigrams)

    def has_near_duplicate(self, forms: list[str]) -> bool:
        """Return whether an indexed sentence shares enough of the bigrams of `forms`."""
        bigrams = _extract_bigrams(forms)
        min_shared_count = math.ceil(_MIN_BIGRAM_OVERLAP * len(bigrams))
        # Prefix filtering: a near-duplicate must contain at least one of the rarest bigrams.
        postings = sorted(
            (self._sentences_by_bigram.get(bigram, []) for bigram in bigrams), key=len
        )
        candidates = itertools.chain.from_iterable(postings[: len(bigrams) - min_shared_count + 1])
        return any(len(bigrams & candidate) >= min_shared_count for candidate in candidates)


def _extract_bigrams(forms: list[str]) -> frozenset[_Bigram]:
    return frozenset(itertools.pairwise(["", *forms, ""]))


def select(
    parser: Parser,
    pool: File | Iterable[File],
    words: int,
    *,
    max_length: int = DEFAULT_MAX_SELECTED_LENGTH,
    **options: Any,
) -> list[TokenList]:
    """Select and parse the sentences of a pool that are most useful to annotate.

    Args:
        parser: A parser that can give confidence: one trained with `dev` or `calibrate=True`.
        pool: The paths or open files to select from, of any size.
        words: The budget: the maximum total number of words to select.
        max_length: The maximum number of words in a selected sentence.
        **options: Parsing options, such as `format="raw"`; `progress`; and `done`, the sentences
            that are already annotated. Sentences in `done`, and their near-duplicates, are
            excluded.

    Returns:
        The parsed sentences, the most useful first. Each word has `Confidence` in MISC.

    Raises:
        InputError: If `pool` has no new sentence that fits in `words` and `max_length`.
        UserError: If `words` or `max_length` is not a positive integer, or `parser` cannot give
            confidence.

    Example:
        >>> import pluggable_parser as pp
        >>> from pluggable_parser import sample
        >>> parser = pp.train(sample.TRAIN, sentences=30, calibrate=True)
        >>> trees = select(parser, sample.TEST, words=20)
        >>> 0 < sum(len(tree) for tree in trees) <= 20
        True
    """
    text = select_as_conllu(parser, pool, words, max_length=max_length, **options)
    return list(read(io.StringIO(text)))


def select_as_conllu(
    parser: Parser,
    pool: File | Iterable[File],
    words: int,
    *,
    max_length: int = DEFAULT_MAX_SELECTED_LENGTH,
    done: Source | None = None,
    progress: bool = False,
    **options: Any,
) -> str:
    """Return the result of `select` as CoNLL-U, retaining cells and comments as `parse` does."""
    check_number("words", words, 0, integer=True)
    check_number("max_length", max_length, 0, integer=True)
    pipeline = parser.make_pipeline(**options | {"confidence": True})
    duplicate_index = NearDuplicateIndex()
    if done is not None:
        format = "malttab" if pipeline.options.format == "malttab" else "conll"
        annotated = read_treebank(done, ["form"], format=format, encoding=pipeline.options.encoding)
        for forms in _get_lowercase_forms(annotated):
            duplicate_index.add_sentence(forms)
    with Progress(progress).track_task("Words parsed") as advance:
        files = [file for file, _ in expand_inputs(to_file_list(pool))]
        candidates = _exclude_long_sentences(_iter_candidates(pipeline, files, advance), max_length)
        shortlist = _build_shortlist(candidates, duplicate_index, words)
    if not (selected := list(_select_greedily(shortlist, words))):
        limit = "--max-length" if max_length < words else "--words"
        raise InputError(
            f"the pool has no new sentence of at most {min(words, max_length):,} words ({limit})"
        )
    word_count = sum(len(candidate.forms) for candidate in selected)
    logger.info("Sentences chosen: %s, with %s words.", f"{len(selected):,}", f"{word_count:,}")
    return "".join(_render_candidates(selected))


def _iter_candidates(
    pipeline: Pipeline, files: list[File], advance: ProgressCallback
) -> Iterator[Candidate]:
    """Parse `files` with `pipeline`, and yield each sentence that was not skipped."""
    numbers, header = itertools.count(1), ""
    is_raw = pipeline.options.format == "raw"
    for chunk in (
        segment_files(pipeline, files) if is_raw else read_sentence_chunks(pipeline, files)
    ):
        treebank = chunk.to_treebank(dict.fromkeys(["form", *pipeline.input_columns]))
        [parsed], skipped = pipeline.annotate(treebank)
        report_skipped(skipped)
        assert parsed.confidence is not None
        uncertainties = (1 - parsed.confidence).tolist()
        spans = itertools.pairwise(treebank.starts.tolist())
        rendered_sentences = (
            render_sentences(chunk, parsed)
            if isinstance(chunk, Chunk)
            else chunk.with_annotation(parsed).render_sentences()
        )
        for (comments, lines), forms, (start, stop), number in zip(
            rendered_sentences,
            _get_lowercase_forms(treebank),
            spans,
            numbers,
            strict=False,
        ):
            header = "".join(_COLUMNS_HEADER_PATTERN.findall(comments.decode())[-1:]) or header
            if parsed.arcs.heads[start] >= 0:
                yield Candidate(
                    number,
                    forms,
                    uncertainties[start:stop],
                    header,
                    comments.decode(),
                    lines.decode(),
                )
        advance(treebank.word_count)


def _exclude_long_sentences(pool: Iterable[Candidate], max_length: int) -> Iterator[Candidate]:
    """Yield the candidates of at most `max_length` words, and log the number of the others."""
    excluded_count = 0
    for candidate in pool:
        if len(candidate.forms) <= max_length:
            yield candidate
        else:
            excluded_count += 1
    if excluded_count:
        logger.info(
            "Sentences excluded for having over %s words (--max-length): %s.",
            f"{max_length:,}",
            f"{excluded_count:,}",
        )


def _compute_utility(candidate: Candidate, form_counts: Counter[str] | None = None) -> float:
    """Return the expected errors per word of `candidate`, discounting words in `form_counts`."""
    uncertainties = candidate.uncertainties
    if form_counts:
        discounts = (
            (1 + _REPEATED_WORD_DECAY ** form_counts[form]) / 2 for form in candidate.forms
        )
        uncertainties = [
            uncertainty * discount
            for uncertainty, discount in zip(uncertainties, discounts, strict=True)
        ]
    return sum(uncertainties) / (len(uncertainties) + _SENTENCE_OVERHEAD_WORDS)


def _build_shortlist(
    pool: Iterable[Candidate], duplicate_index: NearDuplicateIndex, budget: int
) -> list[Candidate]:
    """Return the candidates with the highest utility, without near-duplicates.

    The rest of `pool` is discarded as it is read, so the pool need not fit in memory.
    """
    heap: list[tuple[float, Candidate]] = []  # a min-heap, by utility
    word_count = 0
    max_word_count = _SHORTLIST_BUDGET_FACTOR * budget
    for candidate in pool:
        utility, length = _compute_utility(candidate), len(candidate.forms)
        is_competitive = word_count < max_word_count or utility > heap[0][0]
        if (
            is_competitive
            and length <= budget
            and not duplicate_index.has_near_duplicate(candidate.forms)
        ):
            duplicate_index.add_sentence(candidate.forms)
            heapq.heappush(heap, (utility, candidate))
            word_count += length
            while word_count - len(heap[0][1].forms) >= max_word_count:
                word_count -= len(heapq.heappop(heap)[1].forms)
    return [candidate for _, candidate in heap]


def _select_greedily(shortlist: list[Candidate], budget: int) -> Iterator[Candidate]:
    """Yield the candidate with the highest utility that fits in `budget`, until none fits.

    Utility can only decrease as sentences are selected, so only that of the top one is recomputed.
    """
    heap = sorted((-_compute_utility(candidate), candidate) for candidate in shortlist)
    form_counts = Counter[str]()
    while heap:
        _, candidate = heapq.heappop(heap)
        if len(candidate.forms) > budget:
            continue
        if heap and (utility := _compute_utility(candidate, form_counts)) < -heap[0][0]:
            heapq.heappush(heap, (-utility, candidate))
        else:
            form_counts.update(candidate.forms)
            budget -= len(candidate.forms)
            yield candidate


def _render_candidates(selected: list[Candidate]) -> Iterator[str]:
    """Yield the CoNLL-U text of `selected`, with low-confidence arcs flagged.

    Annotation editors need `sent_id` and `text`, so these are added if missing. `newdoc` and
    `newpar` are removed, because the sentences are out of context.
    """
    current_header = ""
    for number, _, _, header, comments, lines in selected:
        if header != current_header:
            yield header or f"{format_columns_header(map(str.upper, FIELDS))}\n"
            current_header = header
        yield _BOUNDARY_COMMENT_PATTERN.sub("", comments)
        if not re.search(r"^#\s*sent_id\s*=", comments, re.MULTILINE):
            yield f"# sent_id = pool-{number}\n"
        if not re.search(r"^#\s*text\s*=", comments, re.MULTILINE):
            words = read_treebank(io.StringIO(header + lines), [*ALL_COLUMNS, *TOKEN_COLUMNS])
            yield f"# text = {to_raw_text(words)}\n"
        yield _LOW_CONFIDENCE_PATTERN.sub(rf"\g<0>|{LOW_CONFIDENCE_FLAG}", lines)


def _get_lowercase_forms(treebank: Treebank) -> list[list[str]]:
    forms = treebank.columns["form"].map(str.lower).strings()
    return [forms[start:stop] for start, stop in itertools.pairwise(treebank.starts.tolist())]
