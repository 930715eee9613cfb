"""Read files as documents, and read files or documents as batches."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from pluggable_parser.core.files import File
from pluggable_parser.documents.batch import DocumentBatch
from pluggable_parser.documents.conll_batch import read_conll_batches
from pluggable_parser.documents.views import Document, DocumentPart
from pluggable_parser.errors import InputError
from pluggable_parser.treebank.sources import is_file, to_file_list
from pluggable_parser.treebank.validation import reject_mapping

type DocumentSource = File | Document | Iterable[File | Document]


def read_documents(
    files: File | Iterable[File],
    *,
    format: str = "conll",
    encoding: str = "utf-8",
    skip_invalid: bool = False,
) -> Iterator[Document]:
    """Read parsed files, which may be compressed, as documents.

    Each `# newdoc` comment starts a document, and so does each file. A document with no
    `newdoc id` is named after its file. Offsets come from `TokenRange` if the file has it. In
    either case, they are indices into `Document.text`, which is reconstructed from the tokens.

    Args:
        files: A path, a directory of `.conllu` files, an open file, or a list of those.
        format: `conll` (CoNLL-U, CoNLL-U Plus and CoNLL-X), `malttab` or `text`.
        encoding: The text encoding of the files.
        skip_invalid: Whether to report and omit sentences with malformed lines or invalid heads.

    Returns:
        A lazy iterator over the documents.

    Raises:
        InputError: If a file cannot be read, or is invalid and `skip_invalid` is not set.

    Example:
        >>> import pluggable_parser as pp
        >>> from pluggable_parser import sample
        >>> word = next(pp.read_documents(sample.TEST)).sentences[0].root
        >>> word.deprel, word.head
        ('root', None)
    """
    batches = iter_document_batches(
        to_file_list(files), format=format, encoding=encoding, skip_invalid=skip_invalid
    )
    return _assemble_documents(batches)


def _assemble_documents(batches: Iterable[DocumentBatch]) -> Iterator[Document]:
    parts: list[DocumentPart] = []
    for batch in batches:
        for index in range(len(batch.document_ids)):
            if parts and (index or not batch.continues_document):
                yield Document(parts)
                parts = []
            parts.append(DocumentPart(batch, index))
    if parts:
        yield Document(parts)


def iter_document_batches(
    source: DocumentSource,
    *,
    format: str = "conll",
    encoding: str = "utf-8",
    skip_invalid: bool = False,
) -> Iterator[DocumentBatch]:
    """Yield `source`, which may mix files, directories and documents, as bounded batches."""
    items: Any = [source] if is_file(source) or isinstance(source, Document) else source
    reject_mapping(items, "the input")
    if isinstance(items, bytes) or not isinstance(items, Iterable):
        raise InputError(f"the input must be paths, open files or documents, got {items!r:.60}")
    document_count = 0
    for are_files, group in itertools.groupby(items, is_file):
        if not are_files:
            for batch in _gather_documents(group):
                batch = replace(
                    batch, first_document_index=document_count - batch.continues_document
                )
                document_count = batch.stop_document_index
                yield batch
            continue
        for file in group:
            for batch in read_conll_batches(file, document_count, format, encoding, skip_invalid):
                document_count = batch.stop_document_index
                yield batch


def _gather_documents(documents: Iterable[object]) -> Iterator[DocumentBatch]:
    """Yield one batch for each run of `documents` that share a batch and are in its order."""
    batch, indices = None, list[int]()
    for document in documents:
        if not isinstance(document, Document):
            raise InputError(
                f"the input must be paths, open files or documents, got {document!r:.60}"
            )
        for part in document.parts:
            if batch and (part.batch is not batch or part.document_index <= indices[-1]):
                yield batch.select_documents(np.array(indices))
                indices = []
            batch = part.batch
            indices.append(part.document_index)
    if batch:
        yield batch.select_documents(np.array(indices))
