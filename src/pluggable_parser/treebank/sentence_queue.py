"""Read any number of sentences at a time from a stream, to align it with another stream."""

from collections.abc import Iterable, Sequence

from pluggable_parser.treebank.corpus import Treebank, concatenate_treebanks


class SentenceQueue:
    """A FIFO queue of sentences that reads treebank chunks on demand."""

    def __init__(self, chunks: Iterable[Treebank], columns: Sequence[str]) -> None:
        self._chunks, self._columns = iter(chunks), columns
        self._buffer, self._offset = concatenate_treebanks([], columns), 0

    def has_sentences(self, count: int) -> bool:
        """Return whether at least `count` sentences remain, and buffer them."""
        chunks, available_count = [], len(self._buffer) - self._offset
        while available_count < count and (chunk := next(self._chunks, None)) is not None:
            chunks.append(chunk)
            available_count += len(chunk)
        if chunks:
            unread_sentences = self._buffer.slice_sentences(self._offset, len(self._buffer))
            chunks = [chunk for chunk in (unread_sentences, *chunks) if len(chunk)]
            self._buffer = (
                chunks[0] if len(chunks) == 1 else concatenate_treebanks(chunks, self._columns)
            )
            self._offset = 0
        return available_count >= count

    def peek(self, count: int) -> Treebank:
        """Return the next `count` sentences, or all that remain, without consuming them."""
        self.has_sentences(count)
        return self._buffer.slice_sentences(self._offset, self._offset + count)

    def skip_sentences(self, count: int) -> None:
        self._offset += count

    def pop_sentences(self, count: int) -> Treebank:
        """Consume and return the next `count` sentences, or all that remain."""
        sentences = self.peek(count)
        self.skip_sentences(len(sentences))
        return sentences
