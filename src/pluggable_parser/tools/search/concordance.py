"""Render matches as a concordance: one line per match, aligned on its first word."""

from collections.abc import Iterable, Iterator, Sequence

from rich.cells import cell_len

from pluggable_parser.drawing.escaping import escape_to_line
from pluggable_parser.tools.search.matcher import ANCHOR
from pluggable_parser.tools.search.search import BatchMatches

_CONTEXT_WIDTH = 30  # in terminal cells
_CONTEXT_WORDS = _CONTEXT_WIDTH // 2 + 1  # always enough to exceed that width
_MAX_GAP_WORDS = 12  # a longer run of words between two nodes is elided
_BUFFER_CHARACTERS = 1 << 16


def render_concordance(
    nodes: Sequence[str], results: Iterable[BatchMatches], colour: bool
) -> Iterator[str]:
    """Yield lines with three tab-separated cells: document id, sentence id and context."""
    template = "\x1b[1m[{} {}]\x1b[0m" if colour else "[{} {}]"
    current_batch = None
    for batch, block in results:
        if batch is not current_batch:
            current_batch, forms = batch, batch.get_column("form")
            if not "".join(forms.values).isprintable():
                forms = forms.map(escape_to_line)
            strings, starts = forms.strings(), batch.treebank.starts.tolist()
        lines, character_count = [], 0
        for sentence, document, number, words in zip(
            block.sentences.tolist(),
            batch.document_indices[block.sentences].tolist(),
            batch.sentence_numbers[block.sentences].tolist(),
            block.words.tolist(),
            strict=True,
        ):
            names: dict[int, str] = {}
            for node, word in zip(nodes, words, strict=True):
                if word != ANCHOR:
                    names[word] = f"{names[word]},{node}" if word in names else node
            marked = {word: template.format(names[word], strings[word]) for word in sorted(names)}
            context = _format_context(strings, starts[sentence], starts[sentence + 1], marked)
            lines.append(f"{escape_to_line(batch.document_ids[document])}\t{number}\t{context}\n")
            character_count += len(lines[-1])
            if character_count > _BUFFER_CHARACTERS:
                yield "".join(lines)
                lines, character_count = [], 0
        yield "".join(lines)


def _format_context(forms: list[str], start: int, stop: int, marked: dict[int, str]) -> str:
    """Return the `marked` words, by ascending index, in the sentence `forms[start:stop]`."""
    if not marked:
        return " ".join(forms[start:stop])
    position = next(iter(marked))
    left = " ".join(forms[max(start, position - _CONTEXT_WORDS) : position])
    left, width = _truncate_context(left[::-1])
    parts = [" " * (_CONTEXT_WIDTH - width) + left[::-1]]
    for word, text in marked.items():
        if word - position > _MAX_GAP_WORDS:
            parts += [*forms[position : position + 3], "…", *forms[word - 3 : word]]
        else:
            parts += forms[position:word]
        parts.append(text)
        position = word + 1
    if right := " ".join(forms[position : min(stop, position + _CONTEXT_WORDS)]):
        parts.append(_truncate_context(right)[0])
    return " ".join(parts)


def _truncate_context(text: str) -> tuple[str, int]:
    """Return the leading words of `text` that fit in `_CONTEXT_WIDTH`, and their width."""
    if (width := _measure_width(text)) <= _CONTEXT_WIDTH:
        return text, width
    text = text[:_CONTEXT_WIDTH]
    while True:
        text = text.rpartition(" ")[0]
        if (width := _measure_width(text) + 2) <= _CONTEXT_WIDTH:
            return f"{text} …", width


def _measure_width(text: str) -> int:
    return len(text) if text.isascii() else cell_len(text)
