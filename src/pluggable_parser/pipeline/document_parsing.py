"""Parse a caller's texts into `Document` objects."""

import itertools
import math
import numbers
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sized
from contextlib import closing
from typing import Any

from pluggable_parser.documents.parsed_batch import ParsedBatch
from pluggable_parser.documents.views import Document, DocumentPart
from pluggable_parser.errors import InputError
from pluggable_parser.pipeline.bulk.document_batches import parse_document_batches
from pluggable_parser.pipeline.pipeline import Pipeline
from pluggable_parser.treebank.validation import reject_mapping

_END = object()


def parse_documents(
    pipeline: Pipeline,
    texts: Iterable[object],
    ids: Iterable[object] | None,
    jobs: int | None,
    scheduler: str | None,
) -> Generator[Document]:
    """Check the arguments now, and return a generator of the documents of `texts`."""
    _check_iterable(texts, "texts")
    if ids is not None:
        _check_iterable(ids, "ids")
        _check_pairing(texts, ids)
    pending_texts: deque[str] = deque()  # retained here, so that workers need not return them

    def record_texts() -> Iterator[tuple[str, str]]:
        for id, text in _pair_with_ids(texts, ids):
            pending_texts.append(text)
            yield id, text

    batches = parse_document_batches(pipeline, record_texts(), _return_batch, jobs, scheduler)
    return _assemble_documents(batches, pending_texts)


def _return_batch(batch: ParsedBatch) -> ParsedBatch:
    return batch


def _assemble_documents(
    batches: Generator[ParsedBatch], pending_texts: deque[str]
) -> Generator[Document]:
    parts: list[DocumentPart] = []
    with closing(batches):
        for batch in batches:
            for index in range(len(batch.document_ids)):
                parts.append(DocumentPart(batch, index))
                if batch.chunk.ends_document or index + 1 < len(batch.document_ids):
                    yield Document(parts, pending_texts.popleft())
                    parts = []


def _check_iterable(argument: object, name: str) -> None:
    if hasattr(argument, "columns"):
        raise InputError(
            f"{name} must be an iterable of strings, got a {type(argument).__name__}; pass one of "
            "its columns, or use parse_table"
        )
    if isinstance(argument, str | bytes) or not isinstance(argument, Iterable):
        raise InputError(
            f"{name} must be an iterable of strings, got one {type(argument).__name__}; for a "
            "single text, use parse_document"
        )
    reject_mapping(argument, name)


def _check_pairing(texts: object, ids: object) -> None:
    """Raise `InputError` if `texts` and `ids` evidently do not correspond."""
    for name, argument in ("texts", texts), ("ids", ids):
        if isinstance(argument, set | frozenset):
            raise InputError(f"{name} must be ordered to pair each text with its id, got a set")
    if isinstance(texts, Sized) and isinstance(ids, Sized) and len(texts) != len(ids):
        raise InputError(
            f"ids must have one id per text, got {len(ids)} ids for {len(texts)} texts"
        )


def _is_missing(text: object) -> bool:
    """Return whether `text` is a data frame's missing value: None, NaN or `pandas.NA`."""
    is_nan = isinstance(text, float) and math.isnan(text)
    return text is None or is_nan or type(text).__name__ == "NAType"


def _pair_with_ids(texts: Iterable[Any], ids: Iterable[object] | None) -> Iterator[tuple[str, str]]:
    """Yield (id, text). `split_passages` validates the texts."""
    remaining_ids, text_count = itertools.count() if ids is None else iter(ids), 0
    for text in texts:
        if (id := next(remaining_ids, _END)) is _END:
            raise InputError(f"ids must have one id per text, but it ends after {text_count}")
        if not isinstance(id, str | numbers.Integral):
            raise InputError(
                f"the id at index {text_count} must be a string or an integer, got {id!r:.60}"
            )
        yield str(id), "" if _is_missing(text) else text
        text_count += 1
    # An iterator without a length may be endless, like `itertools.count`.
    if isinstance(ids, Sized):
        _check_pairing(range(text_count), ids)
