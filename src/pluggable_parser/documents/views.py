"""`Document`, `Sentence` and `Word`: read-only views of the arrays of a `DocumentBatch`."""

# Without this, `inspect.signature` fails on methods whose types are imported only for type checks.
from __future__ import annotations

import itertools
import reprlib
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self, overload

import numpy as np

from pluggable_parser.documents.batch import DocumentBatch
from pluggable_parser.documents.texts import join_words, reconstruct_text
from pluggable_parser.treebank.corpus import EMPTY, WORD_COLUMNS

if TYPE_CHECKING:
    from conllu import TokenList

_MAX_DRAWN_SENTENCES = 10

_shorten = reprlib.Repr(maxstring=60).repr


class Word:
    """A syntactic word. A multiword token such as "don't" has several, and is not itself a word.

    A field that is blank in CoNLL-U is None. Two words are equal if they have the same `id` in
    equal sentences.

    Example:
        >>> import pluggable_parser as pp
        >>> from pluggable_parser import sample
        >>> word = next(pp.read_documents(sample.TEST)).words[0]
        >>> word in word.head.children
        True
    """

    __slots__ = ("_batch", "_index", "_sentence")

    def __init__(self, sentence: Sentence, word_index: int) -> None:
        self._sentence, self._batch, self._index = sentence, sentence._batch, word_index

    @property
    def sentence(self) -> Sentence:
        """The sentence that contains the word."""
        return self._sentence

    @property
    def id(self) -> int:
        """The word's number in its sentence, from 1."""
        return self._index - self._sentence._start + 1

    @property
    def form(self) -> str:
        """The word form."""
        return self._batch.get_column("form").get_value(self._index)

    @property
    def lemma(self) -> str | None:
        """The lemma."""
        return self._get_cell("lemma") or (EMPTY if self.form == EMPTY else None)

    @property
    def upos(self) -> str | None:
        """The universal part-of-speech tag."""
        return self._get_cell("upos")

    @property
    def xpos(self) -> str | None:
        """The treebank's own part-of-speech tag."""
        return self._get_cell("xpos")

    @property
    def feats(self) -> dict[str, str]:
        """The morphological features as a new dict from attribute to value."""
        return _parse_items(self._get_cell("feats"))

    @property
    def deprel(self) -> str | None:
        """The label of the arc from the word's head."""
        return self._get_cell("deprel")

    @property
    def misc(self) -> dict[str, str]:
        """The items of the MISC column as a new dict."""
        return _parse_items(self._get_cell("misc"))

    @property
    def confidence(self) -> float | None:
        """The probability that the arc is correct, if it was parsed with `confidence=True`."""
        from pluggable_parser.drawing.tree_view import parse_confidence

        return parse_confidence(self._get_cell("misc"))

    @property
    def start_char(self) -> int:
        """The index of the word's first character in the text of its document."""
        return int(self._batch.word_layout.start_chars.item(self._index))

    @property
    def end_char(self) -> int:
        """The index after the word's last character in the text of its document."""
        return int(self._batch.word_layout.end_chars.item(self._index))

    @property
    def head(self) -> Word | None:
        """The word that this one depends on; None for the root, or if the head is blank."""
        head_id = self._batch.treebank.heads.item(self._index)
        return Word(self._sentence, self._sentence._start + head_id - 1) if head_id > 0 else None

    @property
    def children(self) -> list[Word]:
        """The words whose head this is, in text order."""
        sentence = self._sentence
        return [Word(sentence, index) for index in sentence._children.get(self._index, ())]

    @property
    def ancestors(self) -> list[Word]:
        """The head, its head, and so on up to the root."""
        ancestors, word = [], self.head
        while word is not None:
            ancestors.append(word)
            word = word.head
        return ancestors

    @property
    def subtree(self) -> list[Word]:
        """The word and all its descendants, in text order."""
        return [Word(self._sentence, index) for index in self._list_subtree_indices()]

    @property
    def subtree_text(self) -> str:
        """The text of `subtree`, with one space for each run of whitespace or of other words."""
        return join_words(self._batch, self._list_subtree_indices())

    def _list_subtree_indices(self) -> list[int]:
        indices, children = [self._index], self._sentence._children
        for index in indices:
            indices += children.get(index, ())
        return sorted(indices)

    def _get_cell(self, name: str) -> str | None:
        cell = self._batch.get_column(name).get_value(self._index)
        return None if cell == EMPTY else cell

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Word):
            return NotImplemented
        return self.id == other.id and self._sentence == other._sentence

    def __hash__(self) -> int:
        return hash((self._sentence, self.id))

    def __reduce__(self) -> tuple[Any, ...]:
        return Word, (self._sentence, self.id - 1)  # a pickled sentence starts at index 0

    def __copy__(self) -> Self:
        return self

    def __str__(self) -> str:
        return self.form

    def __repr__(self) -> str:
        tag = f" {self.upos}" if self.upos else ""
        head = f" of {_shorten(self.head.form)}" if self.head else ""
        arc = f", {self.deprel or 'dependent'}{head}" if self.deprel or head else ""
        return f"<Word {self.id} {_shorten(self.form)}{tag}{arc}>"


class Sentence:
    """A parsed sentence. Iterating over it, or indexing it from 0, gives its `words`.

    Two sentences are equal if they have the same document id, number, word fields and offsets.

    Example:
        >>> import pluggable_parser as pp
        >>> from pluggable_parser import sample
        >>> sentence = next(pp.read_documents(sample.TEST)).sentences[0]
        >>> sentence.root.subtree_text == sentence.text
        True
    """

    def __init__(self, batch: DocumentBatch, sentence_index: int) -> None:
        self._batch, self._index = batch, sentence_index
        starts = batch.treebank.starts
        self._start: int = starts.item(sentence_index)
        self._stop: int = starts.item(sentence_index + 1)

    @property
    def id(self) -> int:
        """The sentence's number in its document, from 1."""
        return int(self._batch.sentence_numbers.item(self._index))

    @property
    def sent_id(self) -> str | None:
        """The value of the `sent_id` comment in CoNLL-U, or None if its file has none."""
        return self._batch.get_sent_id(self._index)

    @property
    def document_id(self) -> str:
        """The id of the document that contains the sentence."""
        return self._batch.document_ids[int(self._batch.document_indices[self._index])]

    @property
    def words(self) -> list[Word]:
        """The syntactic words. The word with the `id` 1 has the index 0."""
        return list(self)

    @property
    def root(self) -> Word | None:
        """The first word whose head is 0, or None if the sentence has no tree."""
        indices = self._children.get(self._start - 1)
        return Word(self, indices[0]) if indices else None

    @property
    def text(self) -> str:
        """The text, with one space for each run of whitespace."""
        return join_words(self._batch, range(self._start, self._stop))

    @property
    def start_char(self) -> int:
        """The index of the sentence's first character in the text of its document."""
        return self[0].start_char

    @property
    def end_char(self) -> int:
        """The index after the sentence's last character in the text of its document."""
        return self[-1].end_char

    def to_token_list(self) -> TokenList:
        """Convert the sentence for the `conllu` library.

        Returns:
            A new `conllu.TokenList`, which also has a row for each multiword token.

        Example:
            >>> import pluggable_parser as pp
            >>> from pluggable_parser import sample
            >>> sentence = next(pp.read_documents(sample.TEST)).sentences[0]
            >>> sentence.to_token_list() == next(pp.read(sample.TEST))
            True
        """
        return next(self._batch.iter_token_lists([self._index]))

    def to_conllu(self) -> str:
        r"""Serialise the sentence.

        Returns:
            Its CoNLL-U lines, including the comments and the final blank line.

        Example:
            >>> import pluggable_parser as pp
            >>> from pluggable_parser import sample
            >>> next(pp.read_documents(sample.TEST)).sentences[0].to_conllu().endswith("\n\n")
            True
        """
        return self._batch.render_sentences([self._index]).decode()

    @cached_property
    def _children(self) -> dict[int, list[int]]:
        """The batch indices of each word's dependents. The root is at the index `_start - 1`."""
        children: dict[int, list[int]] = {}
        heads = self._batch.treebank.heads[self._start : self._stop].tolist()
        for index, head_id in enumerate(heads, self._start):
            children.setdefault(self._start + head_id - 1, []).append(index)
        return children

    @cached_property
    def _hash(self) -> int:
        return hash((self.document_id, self.id, *self._list_cells("form")))

    def _list_cells(self, name: str) -> list[str]:
        codes, values = self._batch.get_column(name)
        return [values[code] for code in codes[self._start : self._stop].tolist()]

    def _list_values(self) -> list[object]:
        """Return everything that equality depends on."""
        batch, words = self._batch, slice(self._start, self._stop)
        arrays = batch.treebank.heads, batch.word_layout.start_chars, batch.word_layout.end_chars
        cells = map(self._list_cells, (*WORD_COLUMNS, "deprel"))
        return [self.document_id, self.id, *cells, *(array[words].tolist() for array in arrays)]

    def __len__(self) -> int:
        return self._stop - self._start

    def __iter__(self) -> Iterator[Word]:
        return map(Word, itertools.repeat(self), range(self._start, self._stop))

    @overload
    def __getitem__(self, index: int) -> Word: ...
    @overload
    def __getitem__(self, index: slice) -> list[Word]: ...
    def __getitem__(self, index: int | slice) -> Word | list[Word]:
        if isinstance(index, slice):
            return list(self)[index]
        return Word(self, range(self._start, self._stop)[index])

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Sentence):
            return NotImplemented
        if self._batch is other._batch and self._index == other._index:
            return True
        return self._hash == other._hash and self._list_values() == other._list_values()

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple[Any, ...]:
        return Sentence, (self._batch.extract_sentence(self._index), 0)

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"<Sentence {self.id}: {_shorten(self.text)}>"

    def _repr_html_(self) -> str:
        from pluggable_parser.drawing.notebook import to_html

        return to_html(self.to_token_list())


class DocumentPart(NamedTuple):
    """The sentences of a document that are in one batch."""

    batch: DocumentBatch
    document_index: int

    @property
    def sentence_indices(self) -> range:
        return range(*self.batch.document_starts[self.document_index : self.document_index + 2])


class Document:
    """A parsed text, as `Parser.parse_document` and `pp.read_documents` return it.

    Iterating over it gives its `sentences`. Two documents are equal if they have the same id and
    equal sentences.

    Example:
        >>> import pluggable_parser as pp
        >>> from pluggable_parser import sample
        >>> document = next(pp.read_documents(sample.TEST))
        >>> word = document.words[3]
        >>> document.text[word.start_char : word.end_char] == word.form
        True
    """

    def __init__(self, parts: Sequence[DocumentPart], text: str | None = None) -> None:
        self.parts, self._text = parts, text

    @property
    def id(self) -> str:
        """The id that it was parsed with, or its `newdoc id`, or else the name of its file."""
        batch, document_index = self.parts[0]
        return batch.document_ids[document_index]

    @property
    def text(self) -> str:
        """The text that was parsed. If it was read from a file, the reconstructed text."""
        if self._text is None:
            self._text = reconstruct_text(
                (part.batch, part.sentence_indices) for part in self.parts
            )
        return self._text

    @cached_property
    def sentences(self) -> list[Sentence]:
        """The sentences, in text order."""
        return list(self)

    @cached_property
    def words(self) -> list[Word]:
        """The syntactic words of all sentences, in text order."""
        return list(itertools.chain.from_iterable(self))

    def to_token_lists(self) -> list[TokenList]:
        """Convert the document for the `conllu` library.

        Returns:
            A new `conllu.TokenList` for each sentence.

        Example:
            >>> import pluggable_parser as pp
            >>> from pluggable_parser import sample
            >>> next(pp.read_documents(sample.TEST)).to_token_lists()[0].metadata["text"] != ""
            True
        """
        return [
            tree
            for part in self.parts
            for tree in part.batch.iter_token_lists(part.sentence_indices)
        ]

    def to_conllu(self) -> str:
        """Serialise the document.

        Returns:
            The CoNLL-U of its sentences, which is empty if it has none.

        Example:
            >>> import io
            >>> import pluggable_parser as pp
            >>> from pluggable_parser import sample
            >>> document = next(pp.read_documents(sample.TEST))
            >>> next(pp.read_documents(io.StringIO(document.to_conllu()))).text == document.text
            True
        """
        return b"".join(
            part.batch.render_sentences(part.sentence_indices) for part in self.parts
        ).decode()

    @property
    def _sentence_count(self) -> int:
        return sum(len(part.sentence_indices) for part in self.parts)

    def __iter__(self) -> Iterator[Sentence]:
        return (
            Sentence(part.batch, index) for part in self.parts for index in part.sentence_indices
        )

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Document):
            return NotImplemented
        return self.id == other.id and list(self) == list(other)

    def __hash__(self) -> int:
        return hash((self.id, next(iter(self), None)))

    def __reduce__(self) -> tuple[Any, ...]:
        parts = [
            DocumentPart(batch.select_documents(np.array([index])), 0)
            for batch, index in self.parts
        ]
        return Document, (parts, self._text)

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        name = f" {_shorten(self.id)}" if self.id else ""
        counts = {"sentence": self._sentence_count, "word": sum(map(len, self))}
        sizes = ", ".join(f"{count:,} {noun}{'s' * (count != 1)}" for noun, count in counts.items())
        return f"<Document{name}: {sizes}>"

    def _repr_html_(self) -> str | None:
        drawings = [
            sentence._repr_html_() for sentence in itertools.islice(self, _MAX_DRAWN_SENTENCES)
        ]
        if len(drawings) < (count := self._sentence_count):
            drawings.append(f"<p>The first {len(drawings)} of {count:,} sentences.</p>")
        return "\n".join(drawings) or None


def get_word(batch: DocumentBatch, word_index: int) -> Word:
    """Return the word at `word_index` among all words of `batch`."""
    word_index = int(word_index)
    return Word(Sentence(batch, batch.treebank.sentence_indices.item(word_index)), word_index)


def _parse_items(cell: str | None) -> dict[str, str]:
    """Return the `key=value` items of a FEATS or MISC cell. Without `=`, the value is empty."""
    return dict(item.partition("=")[::2] for item in cell.split("|")) if cell else {}
