"""Read files, and copy callers' sentences, as `conllu.TokenList` objects."""

import itertools
from collections.abc import ItemsView, Iterable, Iterator
from dataclasses import replace

import numpy as np
from conllu import TokenList

from pluggable_parser.core.files import File
from pluggable_parser.drawing.notebook import Tree
from pluggable_parser.errors import InputError
from pluggable_parser.treebank.formats.reader import Chunk, read_joined_chunks
from pluggable_parser.treebank.formats.scanner import SentenceSpans
from pluggable_parser.treebank.sources import to_file_list
from pluggable_parser.treebank.token_lists import (
    Sentence,
    copy_sentences,
    expand_documents,
    iter_token_lists,
)
from pluggable_parser.treebank.validation import format_problems, report_skipped


def read(
    files: File | Iterable[File], *, format: str = "conll", encoding: str = "utf-8"
) -> Iterator[TokenList]:
    r"""Read sentences from files, which may be compressed.

    Args:
        files: A path, an open file, or a list of those.
        format: `conll` (CoNLL-U, CoNLL-U Plus and CoNLL-X), `malttab`, or `text` (one tokenised
            sentence per line).
        encoding: The text encoding of the files.

    Returns:
        A lazy iterator over the sentences, as `conllu.TokenList` objects.

    Raises:
        InputError: When the iterator reaches a file or a sentence that cannot be read.

    Example:
        >>> import io
        >>> import pluggable_parser as pp
        >>> [len(tree) for tree in pp.read(io.StringIO("Dogs bark .\nHush\n"), format="text")]
        [3, 1]
    """
    return itertools.chain.from_iterable(
        map(iter_chunk_trees, read_joined_chunks(to_file_list(files), format, encoding))
    )


def copy_sentence(sentence: Sentence, tag_column: str) -> TokenList:
    """Return a copy of `sentence` to annotate. The tag of a pair goes into `tag_column`."""
    if isinstance(sentence, set | frozenset | ItemsView):
        raise InputError(f"a sentence must be a list of words, got a {type(sentence).__name__}")
    if hasattr(sentence, "to_token_lists"):
        raise InputError("a sentence must be a list of words, got a Document; use parse_all")
    return next(copy_sentences([sentence], tag_column, Tree))


def copy_input_sentences(sentences: Iterable[Sentence], tag_column: str) -> Iterator[TokenList]:
    """Yield a copy of each of `sentences`. An error names the index of the invalid one."""
    for index, sentence in enumerate(expand_documents(sentences)):
        try:
            tree = copy_sentence(sentence, tag_column)
        except InputError as error:
            raise InputError(f"the sentence at index {index}: {error}") from None
        yield tree


def iter_chunk_trees(chunk: Chunk, skip_invalid: bool = False) -> Iterator[TokenList]:
    """Yield the sentences of `chunk`.

    An unreadable sentence raises `InputError` when it is reached. With `skip_invalid`, it is
    reported and omitted instead.
    """
    problems = sorted(chunk.to_treebank([]).problems, key=lambda problem: problem.sentence)
    if problems and skip_invalid:
        report_skipped(problems)
        invalid, (first, stop) = [problem.sentence for problem in problems], chunk.spans
        chunk = replace(
            chunk, spans=SentenceSpans(np.delete(first, invalid), np.delete(stop, invalid))
        )
        problems = []
    yield from itertools.islice(
        iter_token_lists(chunk, Tree), problems[0].sentence if problems else None
    )
    if problems:
        raise InputError(format_problems(problems))
