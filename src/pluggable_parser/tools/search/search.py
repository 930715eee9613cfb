"""Search files and documents."""

import itertools
import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from pluggable_parser.core.files import File
from pluggable_parser.core.parallel.ordered_map import map_in_order
from pluggable_parser.documents.batch import DocumentBatch
from pluggable_parser.documents.conll_batch import expand_directory
from pluggable_parser.documents.reading import DocumentSource, iter_document_batches
from pluggable_parser.documents.views import Sentence, Word
from pluggable_parser.errors import InputError
from pluggable_parser.tools.search.features import (
    get_source_columns,
    is_defined_anywhere,
    load_features,
)
from pluggable_parser.tools.search.grammar import parse_request
from pluggable_parser.tools.search.matcher import ANCHOR, MatchBlock, iter_match_blocks
from pluggable_parser.tools.search.plan import Plan, compile_request
from pluggable_parser.tools.search.request import Request
from pluggable_parser.treebank.corpus import NO_HEAD, Problem, Treebank
from pluggable_parser.treebank.formats import streams
from pluggable_parser.treebank.formats.reader import InputChunk, read_input_chunks
from pluggable_parser.treebank.validation import (
    find_head_problems,
    report_skipped,
    select_valid_sentences,
)

_COUNT_FILL_RATIO = 0.5  # smaller chunks have more call overhead, and larger ones more page faults
_MAX_FILE_TASK_BLOCKS = 4  # a larger file is divided among the workers

logger = logging.getLogger(__name__)


class Match(Mapping[str, Word | None]):
    """A mapping from each node name of a pattern to its `Word`, or to None for the anchor node.

    Attributes:
        sentence: The `Sentence` that matched.

    Example:
        >>> import pluggable_parser as pp
        >>> from pluggable_parser import sample
        >>> match = next(pp.search("pattern { V -[obj]-> O }", sample.TEST))
        >>> list(match), match["O"].head == match["V"], match["O"] in match.sentence
        (['V', 'O'], True, True)
    """

    __slots__ = ("_words", "sentence")

    def __init__(self, sentence: Sentence, words: dict[str, Word | None]) -> None:
        self.sentence, self._words = sentence, words

    def __getitem__(self, node: str) -> Word | None:
        return self._words[node]

    def __iter__(self) -> Iterator[str]:
        return iter(self._words)

    def __len__(self) -> int:
        return len(self._words)

    def __repr__(self) -> str:
        location = f"{self.sentence.document_id!r}, sentence {self.sentence.id}"
        nodes = "".join(f", {node}={word and word.form!r}" for node, word in self.items())
        return f"<Match in {location}{nodes}>"

    def _repr_html_(self) -> str:
        from pluggable_parser.drawing.markup import render_html_fragment
        from pluggable_parser.tools.search.match_trees import make_tree_view

        return render_html_fragment(make_tree_view(self.sentence, [self]))


class BatchMatches(NamedTuple):
    """A block of matches, and the batch that its indices refer to."""

    batch: DocumentBatch
    block: MatchBlock


def search(
    pattern: str,
    documents: DocumentSource,
    *,
    format: str = "conll",
    encoding: str = "utf-8",
    skip_invalid: bool = False,
) -> Iterator[Match]:
    """Find the matches of a request in Grew's language.

    Args:
        pattern: The request, such as ``"pattern { V -[nsubj]-> S; V -[obj]-> O }"``.
        documents: A `Document`, a parsed file, a directory of `.conllu` files, or an iterable
            of those.
        format: The format of the files: `conll`, `malttab` or `text`.
        encoding: The text encoding of the files.
        skip_invalid: Whether to report and omit sentences with malformed lines or invalid heads.

    Returns:
        A lazy iterator over the matches, in sentence order. ``match["V"]`` is a `Word`.

    Raises:
        UserError: If `pattern` is invalid, too large, or uses an unsupported part of Grew's
            language; or, during iteration, if one sentence exceeds the limit on operations.
        InputError: During iteration, if a file is invalid, or if `pattern` has an edge and no
            word has a head.

    Example:
        >>> import pluggable_parser as pp
        >>> from pluggable_parser import sample
        >>> matches = pp.search("pattern { N [upos=NOUN]; N -[amod]-> A }", sample.TEST)
        >>> {match["A"].deprel for match in matches}
        {'amod'}
    """
    request = parse_request(pattern)
    batches = iter_document_batches(
        documents, format=format, encoding=encoding, skip_invalid=skip_invalid
    )
    return iter_matches(request, search_batches(request, batches))


def search_batches(request: Request, batches: Iterable[DocumentBatch]) -> Iterator[BatchMatches]:
    """Yield the matches in `batches`, decoding only the columns that `request` reads."""
    plan, coverage = compile_request(request), _Coverage.from_request(request)
    for batch in batches:
        treebank = load_features(batch, request.features)
        coverage.add_treebank(treebank)
        for block in iter_match_blocks(plan, treebank):
            yield BatchMatches(batch, block)
    coverage.check_annotation(request)


def iter_matches(request: Request, results: Iterable[BatchMatches]) -> Iterator[Match]:
    """Yield a `Match` for each row of `results`. Those of one sentence share a `Sentence`."""
    current_batch, current_index = None, 0
    for batch, block in results:
        for index, words in zip(block.sentences.tolist(), block.words.tolist(), strict=True):
            if batch is not current_batch or index != current_index:
                current_batch, current_index, sentence = batch, index, Sentence(batch, index)
            views = (None if word == ANCHOR else Word(sentence, word) for word in words)
            yield Match(sentence, dict(zip(request.pattern.nodes, views, strict=True)))


def count_matches(
    request: Request, files: Sequence[str], *, format: str, encoding: str, skip_invalid: bool
) -> int:
    """Return the number of matches in `files`.

    A count needs neither document boundaries nor offsets, so workers scan and search the chunks.
    """
    paths = (path for file in files for path in expand_directory(file))
    tasks = _iter_count_tasks(paths, format, encoding)
    run_task = partial(_run_count_task, request, compile_request(request), skip_invalid)
    total_count, coverage = 0, _Coverage.from_request(request)
    with closing(map_in_order(run_task, tasks, is_fork_safe=True)) as results:
        for match_count, chunk_coverage, skipped in itertools.chain.from_iterable(results):
            report_skipped(skipped)
            coverage.merge_coverage(chunk_coverage)
            total_count += match_count
    coverage.check_annotation(request)
    return total_count


class _FileTask(NamedTuple):
    """A file that a worker reads itself, which saves copying its text between processes."""

    file: File
    format: str
    encoding: str
    fill_ratio: float
    is_paused: bool = False


def _iter_count_tasks(
    files: Iterable[File], format: str, encoding: str
) -> Iterator[_FileTask | InputChunk]:
    """Yield each small regular file as one task, and any other file as chunks."""
    for file in files:
        if isinstance(file, str | os.PathLike) and file != "-" and os.path.isfile(file):
            fill_ratio = os.path.getsize(file) / streams.BLOCK_BYTES
            if fill_ratio <= _MAX_FILE_TASK_BLOCKS:
                yield _FileTask(file, format, encoding, fill_ratio)
                continue
        yield from read_input_chunks(file, format, encoding)


def _run_count_task(
    request: Request, plan: Plan, skip_invalid: bool, task: _FileTask | InputChunk
) -> list[tuple[int, _Coverage, list[Problem]]]:
    """Return the result for each chunk of `task`. Runs in a worker."""
    chunks: Iterable[InputChunk] = (
        read_input_chunks(task.file, task.format, task.encoding, _COUNT_FILL_RATIO)
        if isinstance(task, _FileTask)
        else [task]
    )
    return [_count_chunk_matches(request, plan, skip_invalid, chunk) for chunk in chunks]


def _count_chunk_matches(
    request: Request, plan: Plan, skip_invalid: bool, chunk: InputChunk
) -> tuple[int, _Coverage, list[Problem]]:
    """Return the match count, the coverage and the skipped sentences of `chunk`."""
    treebank = chunk.to_chunk().to_treebank(get_source_columns(request.features))
    if problems := sorted([*treebank.problems, *find_head_problems(treebank)]):
        valid_sentences = select_valid_sentences(treebank, problems, skip_invalid)
        treebank = treebank.select_sentences(valid_sentences)
    coverage = _Coverage.from_request(request)
    coverage.add_treebank(treebank)
    match_count = sum(len(block.sentences) for block in iter_match_blocks(plan, treebank))
    return match_count, coverage, problems


@dataclass
class _Coverage:
    """Whether the treebanks searched so far have the annotation that a request reads."""

    absent_features: list[str]
    has_words: bool = False
    has_heads: bool = False

    @classmethod
    def from_request(cls, request: Request) -> _Coverage:
        return cls([name for name in request.features if ":" not in name])

    def add_treebank(self, treebank: Treebank) -> None:
        self.has_words |= treebank.word_count > 0
        self.has_heads = self.has_heads or bool(np.any(treebank.heads != NO_HEAD))
        self.absent_features = [
            name for name in self.absent_features if not is_defined_anywhere(treebank, name)
        ]

    def merge_coverage(self, other: _Coverage) -> None:
        self.has_words |= other.has_words
        self.has_heads |= other.has_heads
        self.absent_features = [
            name for name in self.absent_features if name in other.absent_features
        ]

    def check_annotation(self, request: Request) -> None:
        """Explain an empty result that is due to unparsed input or to a misspelt feature."""
        if self.has_words and request.needs_heads and not self.has_heads:
            raise InputError(
                "the pattern has edges, but no word of the input has a head. Parse it first, with "
                "`pparse parse`"
            )
        for name in self.absent_features if self.has_words else ():
            logger.warning("No word of the input has the feature %s.", name)
