"""Combine parses by voting, reading files or sentences in chunks."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from conllu import TokenList

from pluggable_parser.core.files import File, check_output_path
from pluggable_parser.core.parameters import check_number
from pluggable_parser.errors import InputError, UserError
from pluggable_parser.tools.voting.arc_voting import vote_on_arcs
from pluggable_parser.treebank.corpus import TREE_COLUMNS, Annotation, Treebank
from pluggable_parser.treebank.formats.reader import make_chunk, read_chunks
from pluggable_parser.treebank.formats.writer import open_output, render_chunk
from pluggable_parser.treebank.sentence_queue import SentenceQueue
from pluggable_parser.treebank.sources import Source, is_file, iter_treebank_chunks

_BATCH_WORD_COUNT = 10_000


def vote(
    parses: Sequence[Source],
    *,
    weights: Sequence[float] | None = None,
    confidence: bool = True,
    keep_deps: bool = False,
) -> Iterator[TokenList]:
    """Combine several parses of the same words into one tree per sentence.

    Everything except the arcs is copied from the first parse, which also wins ties.

    Args:
        parses: Two or more parses. Each is a path, an open file or sentences.
        weights: One positive weight per parse. By default, the weights are equal.
        confidence: Whether to write `Confidence` in MISC: the fraction of the total weight that
            agrees with the chosen head and label.
        keep_deps: Whether to retain the DEPS column and empty nodes of the first parse. By default,
            DEPS is blanked and empty nodes are removed.

    Returns:
        A lazy iterator over the combined sentences, in input order.

    Raises:
        InputError: During iteration, if the parses differ in their sentences or words, or are not
            trees.
        UserError: If there are fewer than two parses, or `weights` is invalid.

    Example:
        >>> def make_parse(label):
        ...     return [[{"form": "Dogs", "head": 2, "deprel": label},
        ...              {"form": "bark", "head": 0, "deprel": "root"}]]
        >>> [tree] = vote([make_parse("obj"), make_parse("nsubj"), make_parse("nsubj")])
        >>> tree[0]["deprel"], tree[0]["misc"]
        ('nsubj', {'Confidence': '0.667'})
    """
    from pluggable_parser.drawing.notebook import Tree
    from pluggable_parser.treebank import token_lists

    voter = _StreamingVoter(parses, weights, confidence, keep_deps)

    def iter_trees(first: Any) -> Iterator[TokenList]:
        if is_file(first):
            for text in voter.render_chunks(first):
                yield from token_lists.iter_token_lists(make_chunk(text, "the votes", False), Tree)
            return
        for batch in token_lists.iter_sentence_batches(
            token_lists.copy_sentences(first, cls=Tree), _BATCH_WORD_COUNT
        ):
            treebank = token_lists.to_treebank(
                batch, TREE_COLUMNS, first_number=voter.sentence_count + 1
            )
            token_lists.apply_annotation(batch, voter.vote_on_chunk(treebank))
            yield from batch
        voter.check_exhausted()

    return iter_trees(parses[0])


def vote_files(
    parses: Sequence[File],
    output: File,
    *,
    weights: Sequence[float] | None = None,
    confidence: bool = True,
    keep_deps: bool = False,
) -> None:
    """Combine parsed files into one output file. This is much faster than `vote`.

    Args:
        parses: Two or more paths or open files, with the same sentences and words.
        output: The path or open file to write. It must not be one of `parses`.
        weights: One positive weight per parse. By default, the weights are equal.
        confidence: Whether to write `Confidence` in MISC, as in `vote`.
        keep_deps: Whether to retain the DEPS column and empty nodes of the first parse.

    Raises:
        InputError: If the parses differ in their sentences or words, or are not trees.
        UserError: If there are fewer than two parses, `weights` is invalid, or `output` is an
            input.

    Example:
        >>> import io
        >>> from pluggable_parser import sample
        >>> output = io.BytesIO()
        >>> vote_files([sample.TEST, sample.TEST], output)
        >>> b"Confidence=1.000" in output.getvalue()
        True
    """
    voter = _StreamingVoter(parses, weights, confidence, keep_deps)
    check_output_path(output, parses)
    with open_output(output) as write:
        for text in voter.render_chunks(parses[0]):
            write(text)


class _StreamingVoter:
    """Votes on successive chunks of the first parse, reading the other parses in step with it."""

    def __init__(
        self,
        parses: Sequence[Source],
        weights: Sequence[float] | None,
        confidence: bool,
        keep_deps: bool,
    ) -> None:
        if is_file(parses) or len(parses) < 2:
            actual = "a single file" if is_file(parses) else len(parses)
            raise UserError(f"parses must be a list of two parses or more, got {actual}")
        if weights is not None and len(weights) != len(parses):
            raise UserError(
                f"weights must have one entry per parse: there are {len(parses)} parses, "
                f"but {len(weights)} weights"
            )
        for weight in () if weights is None else weights:
            check_number("weights", weight, 0)
        weight_array = np.ones(len(parses)) if weights is None else np.array(weights, np.float64)
        self._weights = weight_array / weight_array.sum()
        self._confidence = confidence
        self.sentence_count = 0
        self._keep_deps = keep_deps
        self._other_queues = [
            SentenceQueue(iter_treebank_chunks(parse, TREE_COLUMNS, "conll", "utf-8"), TREE_COLUMNS)
            for parse in parses[1:]
        ]

    def render_chunks(self, first: File) -> Iterator[bytes]:
        """Yield each chunk of the file `first`, rendered with the voted arcs."""
        for chunk in read_chunks(first):
            yield render_chunk(chunk, self.vote_on_chunk(chunk.to_treebank(TREE_COLUMNS)))
        self.check_exhausted()

    def vote_on_chunk(self, first: Treebank) -> Annotation:
        """Return the voted arcs for `first`, the next sentences of the first parse."""
        other_parses = [queue.pop_sentences(len(first)) for queue in self._other_queues]
        for number, other_parse in enumerate(other_parses, 2):
            if len(other_parse) < len(first):
                location = first.get_location(first.starts[len(other_parse)])
                raise InputError(f"parse {number} has ended, but the first continues at {location}")
        self.sentence_count += len(first)
        stale_deps = None if self._keep_deps else np.ones(first.word_count, np.bool_)
        annotation = vote_on_arcs([first, *other_parses], self._weights, self._confidence)
        return annotation._replace(stale_deps=stale_deps)

    def check_exhausted(self) -> None:
        """Raise `InputError` if another parse has more sentences than the first."""
        for remainder in filter(len, (queue.peek(1) for queue in self._other_queues)):
            raise InputError(
                f"the first parse has ended, but another continues at {remainder.get_location(0)}"
            )
