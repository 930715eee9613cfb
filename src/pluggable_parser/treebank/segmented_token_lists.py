"""Build `conllu.TokenList` objects from the arrays of sentences that were split from raw text."""

import itertools
from collections.abc import Iterator

from conllu import Metadata, Token, TokenList
from conllu.parser import parse_dict_value

from pluggable_parser.treebank.corpus import EMPTY, FIELDS, WORD_COLUMNS
from pluggable_parser.treebank.formats.segmented_text import SegmentedChunk
from pluggable_parser.treebank.text_layout import TextLayout
from pluggable_parser.treebank.token_lists import parse_field

_BLANK_TOKEN = dict.fromkeys(FIELDS) | dict.fromkeys(["lemma", "upos", "deprel"], EMPTY)


def iter_segmented_trees(chunk: SegmentedChunk, cls: type[TokenList]) -> Iterator[TokenList]:
    """Yield each sentence of `chunk` as a `cls`, equal to what reading its CoNLL-U would give."""
    treebank = chunk.treebank
    multiword_rows = {row.word_index: row for row in chunk.list_multiword_rows()}
    rows = zip(
        itertools.count(),
        treebank.positions.tolist(),
        *(treebank.columns[name].strings() for name in (*WORD_COLUMNS, "deprel")),
        treebank.heads.tolist(),
        chunk.build_misc_column().strings(),
    )
    for length, metadata in zip(
        treebank.lengths.tolist(), _iter_metadata(chunk.layout), strict=True
    ):
        tokens = []
        for row in itertools.islice(rows, length):
            word_index, word_id, form, lemma, upos, xpos, feats, deprel, head, misc = row
            if multiword := multiword_rows.get(word_index):
                token_id = (word_id, "-", multiword.last_id)
                token_misc = parse_field(parse_dict_value, multiword.misc)
                tokens.append(
                    Token(_BLANK_TOKEN, id=token_id, form=multiword.form, misc=token_misc)
                )
            tokens.append(
                Token(
                    id=word_id,
                    form=form,
                    lemma=lemma,
                    upos=upos,
                    xpos=None if xpos == EMPTY else xpos,
                    feats=parse_field(parse_dict_value, feats),
                    head=head if head >= 0 else None,
                    deprel=deprel,
                    deps=None,
                    misc=parse_field(parse_dict_value, misc),
                )
            )
        tree = cls(metadata=metadata)
        list.extend(tree, tokens)  # the constructor would check each token again
        yield tree


def _iter_metadata(layout: TextLayout) -> Iterator[Metadata]:
    """Yield the comments of each sentence in `layout`."""
    sentences = zip(*(array.tolist() for array in layout.sentences), strict=True)
    for text, number, starts_paragraph, starts_document, document_index in sentences:
        metadata = Metadata()
        if starts_document:
            document_id = layout.document_ids[document_index].strip()
            metadata["newdoc id" if document_id else "newdoc"] = document_id or None
        if starts_paragraph:
            metadata["newpar"] = None
        metadata.update(sent_id=str(number), text=text)
        yield metadata
