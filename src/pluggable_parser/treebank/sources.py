"""Read sentences from any source: paths, open files or Python objects."""

import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeGuard

from pluggable_parser.core.files import File, PathLike
from pluggable_parser.errors import InputError
from pluggable_parser.treebank.corpus import ALL_COLUMNS, Treebank, concatenate_treebanks
from pluggable_parser.treebank.formats.reader import read_chunks
from pluggable_parser.treebank.validation import reject_mapping

if TYPE_CHECKING:
    from pluggable_parser.treebank.token_lists import DocumentView, Sentence

type Source = File | Iterable[File] | Iterable[Sentence | DocumentView] | Treebank

_BATCH_WORD_COUNT = 20_000


def read_treebank(
    source: Source,
    columns: Sequence[str] = ALL_COLUMNS,
    *,
    format: str = "conll",
    encoding: str = "utf-8",
) -> Treebank:
    """Read `columns` of all of `source`. Malformed lines are recorded in `Treebank.problems`."""
    if isinstance(source, Treebank):
        return source
    return concatenate_treebanks(iter_treebank_chunks(source, columns, format, encoding), columns)


def is_file(source: object) -> TypeGuard[File]:
    """Return whether `source` is a path or an open file."""
    return isinstance(source, str | os.PathLike) or hasattr(source, "read")


def to_file_list(files: Any) -> list[File]:
    """Return `files`, one file or an iterable of files, as a list; else raise `InputError`."""
    if is_file(files):
        return [files]
    reject_mapping(files, "the input")
    if isinstance(files, bytes) or not isinstance(files, Iterable):
        raise InputError(
            f"the input must be a path, an open file or an iterable of them, got {files!r:.60}"
        )
    items = list(files)
    for index, item in enumerate(items):
        if not is_file(item):
            raise InputError(
                f"the input at index {index} must be a path or an open file, got {item!r:.60}"
            )
    return items


def filter_paths(items: Iterable[object]) -> list[PathLike]:
    return [item for item in items if isinstance(item, str | os.PathLike)]


def iter_treebank_chunks(
    source: Any, columns: Sequence[str], format: str, encoding: str
) -> Iterator[Treebank]:
    """Yield `source`, which may mix files and sentences, as treebanks of bounded size."""
    if isinstance(source, Treebank):
        yield source
        return
    reject_mapping(source, "the input")
    sentence_count = 0
    all_items: Iterable[Any] = [source] if is_file(source) else source
    for are_files, items in itertools.groupby(all_items, is_file):
        if are_files:
            for file in items:
                yield from (
                    chunk.to_treebank(columns) for chunk in read_chunks(file, format, encoding)
                )
            continue
        from pluggable_parser.treebank.token_lists import (
            copy_sentences,
            iter_sentence_batches,
            to_treebank,
        )

        for batch in iter_sentence_batches(copy_sentences(items), _BATCH_WORD_COUNT):
            yield to_treebank(batch, columns, first_number=sentence_count + 1)
            sentence_count += len(batch)
