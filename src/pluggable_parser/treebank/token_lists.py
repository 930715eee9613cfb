"""Convert between treebanks and Python sentences: `conllu.TokenList`s and plain lists."""

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from conllu import Metadata, Token, TokenList
from conllu.exceptions import ParseException
from conllu.parser import (
    parse_comment_line,
    parse_dict_value,
    parse_id_value,
    parse_paired_list_value,
)
from conllu.serializer import serialize_field

from pluggable_parser.core.arrays import Bools, compute_offsets
from pluggable_parser.errors import InputError
from pluggable_parser.treebank.corpus import (
    EMPTY,
    EXTRA_COLUMNS,
    FIELDS,
    INVALID_HEAD,
    NO_HEAD,
    Annotation,
    Column,
    Treebank,
    format_extra_cells,
)
from pluggable_parser.treebank.formats.conllu_plus import GLOBAL_COLUMNS_KEY, order_column_names
from pluggable_parser.treebank.formats.n_best_writer import iter_ranking_comments
from pluggable_parser.treebank.formats.reader import Chunk
from pluggable_parser.treebank.formats.writer import (
    CONFIDENCE_KEY,
    is_phead,
    remove_pdeprel,
    replace_confidence,
)
from pluggable_parser.treebank.tokens import TOKEN_COLUMNS, format_token_cell, make_sparse_column
from pluggable_parser.treebank.validation import reject_data_frame


class SentenceView(Protocol):
    """`pp.Sentence`, which is in a higher layer."""

    def to_token_list(self) -> TokenList: ...


class DocumentView(Protocol):
    """`pp.Document`, likewise."""

    def to_token_lists(self) -> list[TokenList]: ...


type Word = Mapping[str, Any] | tuple[str, str] | str
type Sentence = Iterable[Word] | SentenceView

_TOKEN_KEYS = {"phead": "deps", "pdeprel": "misc"}
_SEQUENCE_TYPES = tuple, list
_BLANK_TOKEN = dict.fromkeys(FIELDS)


def to_token_list(
    sentence: Sentence, tag_column: str | None = None, cls: type[TokenList] = TokenList
) -> TokenList:
    """Return a shallow copy of `sentence` whose tokens have the ten fields, then any others.

    The tag of a (word, tag) pair is stored in `tag_column`, or in both UPOS and XPOS.
    """
    reject_data_frame(sentence)
    sentence = convert_view(sentence)
    if isinstance(sentence, str | bytes | Mapping) or not isinstance(sentence, Iterable):
        raise InputError(
            f"a sentence must be a list of words, such as ['Dogs', 'bark'], got {sentence!r:.60}"
        )
    tokens = []
    word_count = 0
    for word in sentence:
        token = Token(_BLANK_TOKEN)
        token.update(word if isinstance(word, dict) else _to_fields(word, tag_column))
        if "upostag" in token or "xpostag" in token:  # older names that conllu also accepts
            token.update({tag: token.pop(f"{tag}tag", token[tag]) for tag in ("upos", "xpos")})
        if not isinstance(token["form"], str):
            raise InputError(f"a word's 'form' must be a string, got the word {word!r:.100}")
        if isinstance(token["id"], str):
            token["id"] = _parse_cached(parse_id_value, token["id"])
        if not isinstance(token["id"], tuple):
            word_count += 1
            if token["id"] is None:
                token["id"] = word_count
            elif token["id"] != word_count:
                raise InputError(
                    f"{token['form']!r} has the id {token['id']!r}, expected {word_count}"
                )
        tokens.append(token)
    return _make_token_list(tokens, Metadata(getattr(sentence, "metadata", ())), cls)


def convert_view(sentence: Any) -> Any:
    """Return a `pp.Sentence` as a `TokenList`, and any other `sentence` unchanged."""
    return sentence.to_token_list() if hasattr(sentence, "to_token_list") else sentence


def expand_documents(items: Iterable[Any]) -> Iterator[Sentence]:
    """Yield `items`, replacing each `pp.Document` with its sentences."""
    for item in items:
        yield from item.to_token_lists() if hasattr(item, "to_token_lists") else [item]


def copy_sentences(
    sentences: Iterable[Sentence | DocumentView],
    tag_column: str | None = None,
    cls: type[TokenList] = TokenList,
) -> Iterator[TokenList]:
    """Return an iterator of validated, independent copies of `sentences`."""
    reject_data_frame(sentences)
    return (
        _detach_and_validate(to_token_list(sentence, tag_column, cls))
        for sentence in expand_documents(sentences)
    )


def iter_sentence_batches(
    sentences: Iterable[TokenList], batch_word_count: int
) -> Iterator[list[TokenList]]:
    """Yield batches of about `batch_word_count` words. Before an error, yield the partial batch."""
    batch, word_count = [], 0
    try:
        for sentence in sentences:
            batch.append(sentence)
            word_count += len(batch[-1]) + 1
            if word_count >= batch_word_count:
                yield batch
                batch, word_count = [], 0
    except Exception:
        if batch:
            yield batch
        raise
    if batch:
        yield batch


def to_treebank(
    sentences: Sequence[TokenList], columns: Iterable[str], first_number: int = 1
) -> Treebank:
    """Convert the non-empty `sentences`. Messages number them from `first_number`."""
    words_by_sentence = [get_syntactic_words(sentence) for sentence in sentences]
    words = [word for sentence in words_by_sentence for word in sentence]
    lengths = np.array([len(sentence) for sentence in words_by_sentence], np.int32)
    return Treebank(
        starts=compute_offsets(lengths[lengths > 0]),
        columns={
            name: _build_token_column(sentences, name, len(words))
            if name in TOKEN_COLUMNS
            else _build_column(words, _TOKEN_KEYS.get(name, name))
            for name in columns
        },
        heads=np.array([_parse_head(word["head"]) for word in words], np.int32),
        files=Column(np.zeros(np.count_nonzero(lengths), np.int32), [""]),
        line_numbers=np.arange(first_number, first_number + len(lengths)).repeat(lengths),
    )


def get_syntactic_words(sentence: TokenList) -> list[Token]:
    """Return the tokens of `sentence` that are neither multiword tokens nor empty nodes."""
    return [token for token in sentence if not isinstance(token["id"], tuple)]


def apply_annotation(sentences: Sequence[TokenList], annotation: Annotation) -> None:
    """Write `annotation` into the tokens of `sentences`, in place."""
    columns, arcs, confidence, is_from_input, *_ = annotation
    words_by_sentence = [get_syntactic_words(sentence) for sentence in sentences]
    words = [word for sentence in words_by_sentence for word in sentence]
    if annotation.stale_deps is not None:
        _blank_deps(words, annotation.stale_deps, annotation.keep_phead)
        _remove_empty_nodes(sentences, map(len, words_by_sentence), annotation.stale_deps)
    for name, column in columns.items():
        for word, cell, is_input_cell in zip(
            words, column.strings(), is_from_input[name].tolist(), strict=True
        ):
            if not is_input_cell:
                is_blank = name == "xpos" and cell == EMPTY  # as `conllu` reads it
                word[name] = (
                    parse_field(parse_dict_value, cell) if name == "feats" or is_blank else cell
                )
    for word, head, label in zip(words, arcs.heads.tolist(), arcs.labels.strings(), strict=True):
        word["head"] = head if head >= 0 else None
        word["deprel"] = label
    if confidence is None and not any(
        _has_confidence(word["misc"]) for word in words if word["misc"]
    ):
        return
    old_cells = [serialize_field(word["misc"]) for word in words]
    new_cells = replace_confidence(
        Column.of(old_cells), confidence, is_from_input.get("head")
    ).strings()
    for word, old_cell, cell in zip(words, old_cells, new_cells, strict=True):
        if confidence is not None:  # always a dict, so that the confidence can be looked up
            word["misc"] = parse_dict_value(cell)
        elif cell != old_cell:
            word["misc"] = parse_field(parse_dict_value, cell)


def _blank_deps(words: list[Token], is_stale: Bools, keep_phead: bool) -> None:
    """Set DEPS, or PHEAD and PDEPREL, to None for the `words` in `is_stale`."""
    for word in itertools.compress(words, is_stale.tolist()):
        if (deps := word["deps"]) is None:
            continue
        # A DataFrame stores a numeric column with missing values as floats.
        if type(deps) is not list and is_phead(str(deps).removesuffix(".0")):
            if keep_phead:
                continue
            word["misc"] = parse_field(parse_dict_value, remove_pdeprel(_format_cell(word["misc"])))
        word["deps"] = None


def _remove_empty_nodes(
    sentences: Iterable[TokenList], word_counts: Iterable[int], is_stale: Bools
) -> None:
    """Remove the empty nodes, in place, from the `sentences` whose words are in `is_stale`."""
    first_word = 0
    for sentence, word_count in zip(sentences, word_counts, strict=True):
        if 0 < word_count < len(sentence) and is_stale[first_word]:
            sentence[:] = [token for token in sentence if not _is_empty_node(token)]
        first_word += word_count


def _is_empty_node(token: Token) -> bool:
    return isinstance(token["id"], tuple) and "." in token["id"]


def iter_n_best_trees(sentences: list[TokenList], ranked: list[Annotation]) -> Iterator[TokenList]:
    """Yield a copy of each sentence for each annotation in `ranked`, with its rank and score."""
    trees_by_rank = [list(copy_sentences(sentences, cls=type(sentences[0]))) for _ in ranked]
    for trees, annotation in zip(trees_by_rank, ranked, strict=True):
        apply_annotation(trees, annotation)
    comments = iter_ranking_comments(ranked)
    for candidates in zip(*trees_by_rank, strict=True):
        for tree, metadata in zip(
            candidates, next(comments) if get_syntactic_words(candidates[0]) else [{}], strict=False
        ):
            tree.metadata.update(metadata)
            yield tree


def iter_token_lists(chunk: Chunk, cls: type[TokenList] = TokenList) -> Iterator[TokenList]:
    """Yield the sentences of `chunk`. The caller must stop before the first invalid one."""
    lines = chunk.lines.text.tobytes().decode().split("\n")
    heads = chunk.lines.head.tolist()
    metadata = Metadata({GLOBAL_COLUMNS_KEY: order_column_names("")} if chunk.needs_header else {})
    for start, stop in zip(chunk.spans.start.tolist(), chunk.spans.stop.tolist(), strict=True):
        tokens = []
        for line_index, line in enumerate(lines[start:stop], start):
            if line.startswith("#"):
                metadata.update(parse_comment_line(line))
            elif line:
                tokens.append(_parse_token(line, heads[line_index]))
                if chunk.plus_table:
                    tokens[-1].update(chunk.plus_table.get_extra_cells(line_index))
        yield _make_token_list(tokens, metadata, cls)
        metadata = Metadata()


def _make_token_list(tokens: list[Token], metadata: Metadata, cls: type[TokenList]) -> TokenList:
    if GLOBAL_COLUMNS_KEY in metadata:  # it must list the fields in serialisation order
        metadata[GLOBAL_COLUMNS_KEY] = order_column_names(str(metadata[GLOBAL_COLUMNS_KEY]))
    sentence = cls(metadata=metadata)
    list.extend(sentence, tokens)  # the constructor would check each token again
    return sentence


def _detach_and_validate(sentence: TokenList) -> TokenList:
    """Copy the mutable fields of the shallow copy `sentence`, and check that it is serialisable."""
    values: list[Any] = []
    for token in sentence:
        values += token.values()
    if any(issubclass(value_type, float) for value_type in set(map(type, values))):
        for token in sentence:  # NaN is a DataFrame's missing value
            for key, value in token.items():
                if isinstance(value, float) and math.isnan(value):
                    token[key] = None
    for token in sentence:
        for key in ("feats", "deps", "misc"):
            if isinstance(value := token[key], dict):
                token[key] = value.copy()
                values += value
                values += value.values()
            elif isinstance(value, list):
                token[key] = items = value.copy()
                for index, item in enumerate(items):
                    if type(item) is list:
                        items[index] = item.copy()
                    if isinstance(item, _SEQUENCE_TYPES):
                        values += item
    # One search for the whole sentence is much faster than one for each field.
    if _has_separator("".join(filter(str.__instancecheck__, values))):
        invalid_value = next(
            field_value
            for field_value in values
            if isinstance(field_value, str) and _has_separator(field_value)
        )
        raise InputError(
            f"a word's field must not contain a tab or a line break, got {invalid_value!r:.60} in "
            f"the sentence that starts with {sentence[0]['form']!r:.60}. Replace it with a space"
        )
    for key, value in sentence.metadata.items():
        if isinstance(value, str) and ("\n" in value or "\r" in value):
            sentence.metadata[key] = " ".join(value.splitlines())
    return sentence


def _has_separator(text: str) -> bool:
    return "\t" in text or "\n" in text or "\r" in text


def _has_confidence(misc: object) -> bool:
    return isinstance(misc, dict | str) and CONFIDENCE_KEY in misc


def _parse_token(line: str, head: int) -> Token:
    """Parse a ten-column `line`. `head` is its HEAD as the scanner parsed it."""
    id_cell, form, lemma, upos, xpos, feats, head_cell, deprel, deps, misc = line.split("\t")
    return Token(
        id=int(id_cell) if id_cell.isdigit() else _parse_cached(parse_id_value, id_cell),
        form=form,
        lemma=lemma,
        upos=upos,
        xpos=None if xpos == EMPTY else xpos,
        feats=parse_field(parse_dict_value, feats),
        head=head if head >= 0 else None if head == NO_HEAD else head_cell,
        deprel=deprel,
        deps=parse_field(parse_paired_list_value, deps),
        misc=parse_field(parse_dict_value, misc),
    )


def parse_field(parse: Callable[[str], Any], cell: str) -> Any:
    """Return a mutable copy of the cached result of `parse(cell)`."""
    value = _parse_cached(parse, cell)
    return value.copy() if isinstance(value, dict | list) else value


@functools.lru_cache(maxsize=1 << 14)
def _parse_cached(parse: Callable[[str], Any], cell: str) -> Any:
    """Return `parse(cell)`, or `cell` itself if the result would not serialise back to `cell`."""
    try:
        value = parse(cell)
        return value if serialize_field(value) == cell else cell
    except ParseException:
        return cell


def _to_fields(word: object, tag_column: str | None) -> dict[str, Any]:
    """Convert `word`, a string, a (form, tag) pair or a mapping, to a dict of fields."""
    match word:
        case str():
            return {"form": word}
        case (form, tag) if tag_column:
            return {"form": form, tag_column: tag}
        case (form, tag):
            return {"form": form, "upos": tag, "xpos": tag}
        case Mapping():
            return dict(word)
    raise InputError(f"a word must be a dict, a (word, tag) pair or a string, got {word!r:.60}")


def _build_column(words: list[Token], key: str) -> Column:
    """Return the field `key` of `words` as a normalised column."""
    if key == EXTRA_COLUMNS:
        extra_cells = (
            {
                name: EMPTY if value is None else value
                for name, value in word.items()
                if name not in FIELDS
            }
            for word in words
        )
        return Column.of(list(map(format_extra_cells, extra_cells))).normalize_values()
    cells = [word[key] for word in words]
    return Column.of(
        [cell if type(cell) is str else _format_cell(cell) for cell in cells]
    ).normalize_values()


def _build_token_column(sentences: Sequence[TokenList], name: str, word_count: int) -> Column:
    """Return the column `name`, which is one of `TOKEN_COLUMNS`."""
    cells, word_index = [], 0
    for sentence in sentences:
        if name == "comments":
            comments = (f"# {key} = {value}\n" for key, value in sentence.metadata.items())
            cells.append((word_index, "".join(comments)))
        for token in sentence:
            if not isinstance(token["id"], tuple):
                word_index += 1
            elif name == "token" and token["id"][1] == "-":
                cell = format_token_cell(
                    _format_cell(token["id"]), token["form"], _format_cell(token["misc"])
                )
                cells.append((word_index, cell))
    return make_sparse_column(word_count, cells).normalize_values()


def _format_cell(value: object) -> str:
    """Serialise the field `value` as a CoNLL cell."""
    if value is None:
        return EMPTY
    try:
        return _serialize_items(*value.items()) if type(value) is dict else serialize_field(value)
    except TypeError, ParseException:
        raise InputError(
            f"a word's field must be a string or a dict of strings, got {value!r:.60}"
        ) from None


@functools.lru_cache(maxsize=1 << 12)
def _serialize_items(*items: tuple[str, Any]) -> str:
    return serialize_field(dict(items))


def _parse_head(value: object) -> int:
    """Return the HEAD `value` as a position, `NO_HEAD` or `INVALID_HEAD`."""
    if type(value) is int and 0 <= value < 2**31:
        return value
    if value is None or value == EMPTY:
        return NO_HEAD
    text = str(value).removesuffix(".0")  # a NumPy or pandas number, or a numeric string
    if text.isdecimal() and len(text) < 10:
        return int(text)
    return NO_HEAD if text == "nan" else INVALID_HEAD
