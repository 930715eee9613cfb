"""Segmentation gives a `Treebank` with character offsets and document boundaries."""

import io
import itertools
import random

import numpy as np
import pytest
import toy_language as toy

import pluggable_parser as pp
from pluggable_parser.pipeline.bulk.input_chunks import segment_files, segment_texts
from pluggable_parser.stages.text.segmentation import passages, sentence_builder
from pluggable_parser.treebank.corpus import ALL_COLUMNS, concatenate_treebanks
from pluggable_parser.treebank.formats.reader import make_chunk
from pluggable_parser.treebank.tokens import TOKEN_COLUMNS

TEXT = "Le bako rumed le tiko.\nLe mapo\nkiled le pako!\n\nLe gamo tapedlo du rako.\n"
TEXTS = ["", TEXT, " ", "", "\n\nLe cafe\u0301 rumed.", TEXT * 3, ""]


def segment(parser, texts, **options):
    pipeline = parser.make_pipeline(format="raw", **options)
    return list(segment_texts(pipeline, [("text", text) for text in texts]))


def dump_layout(treebank):
    layout = treebank.layout
    arrays = [array.tolist() for array in (*layout.words, *layout.sentences)]
    return arrays, layout.document_ids, layout.continues_document


def test_multiword_token_words_have_separate_ranges_only_if_they_concatenate(pipeline):
    [chunk] = segment(pipeline, [TEXT])
    words, forms = chunk.layout.words, chunk.treebank.columns["form"].strings()
    slices = [
        TEXT[start:end] for start, end in zip(words.start_chars, words.end_chars, strict=True)
    ]
    assert forms[-7:-2] == ["gamo", "taped", "lo", "de", "le"]
    assert slices == [*forms[:-4], "du", "du", *forms[-2:]]


def test_layout_has_sentence_texts_paragraphs_and_empty_documents(pipeline):
    [chunk] = segment(pipeline, [*TEXTS[:5], ""])
    sentences = chunk.layout.sentences
    assert chunk.layout.find_document_starts().tolist() == [0, 0, 3, 3, 3, 4, 4]
    assert sentences.texts[1] == "Le mapo kiled le pako!"
    assert sentences.starts_document.tolist() == [True, False, False, True]
    assert sentences.starts_paragraph.tolist() == [True, False, True, True]
    assert chunk.layout.words.start_chars[chunk.treebank.starts[3]] == 2


def test_empty_files_have_document_ids(pipeline, tmp_path):
    paths = [tmp_path / "empty.txt", tmp_path / "text.txt"]
    for path, text in zip(paths, ["", TEXT], strict=True):
        path.write_text(text)
    [chunk] = segment_files(pipeline.make_pipeline(format="raw"), paths)
    assert chunk.layout.document_ids == list(map(str, paths))


@pytest.mark.parametrize("chunk_size", [1, 60, 150])
def test_concatenated_chunks_equal_a_single_chunk(pipeline, monkeypatch, chunk_size):
    monkeypatch.setattr(passages, "_MAX_CHARACTERS", 80)
    monkeypatch.setattr(passages, "_SPLIT_WINDOW_CHARACTERS", 30)
    [expected] = segment(pipeline, TEXTS)
    monkeypatch.setattr(sentence_builder, "_CHARACTERS_IN_CHUNK", chunk_size)
    treebanks = [chunk.treebank for chunk in segment(pipeline, TEXTS)]
    assert any(treebank.layout.continues_document for treebank in treebanks)
    assert dump_layout(concatenate_treebanks(treebanks, ["form"])) == dump_layout(expected.treebank)


def test_concatenated_slices_restore_the_layout(pipeline):
    treebank, rng = segment(pipeline, TEXTS)[0].treebank, random.Random(0)
    for _ in range(50):
        bounds = [0, *sorted(rng.choices(range(len(treebank) + 1), k=3)), len(treebank)]
        slices = itertools.starmap(treebank.slice_sentences, itertools.pairwise(bounds))
        assert dump_layout(concatenate_treebanks(slices, ["form"])) == dump_layout(treebank)


def test_selected_sentences_retain_offsets_and_documents(pipeline):
    selected_treebank = segment(pipeline, TEXTS)[0].treebank.select_sentences(np.array([3, 1]))
    words, sentences = selected_treebank.layout.words, selected_treebank.layout.sentences
    assert sentences.document_indices.tolist() == [4, 1]
    documents = sentences.document_indices[selected_treebank.sentence_indices]
    ranges = zip(documents, words.start_chars, words.end_chars, strict=True)
    forms = [TEXTS[document][start:end] for document, start, end in ranges]
    assert forms == selected_treebank.columns["form"].strings()


@pytest.mark.parametrize("offsets", [False, True])
def test_stage_input_columns_match_conllu_output(pipeline, offsets):
    [chunk], names = segment(pipeline, TEXTS, offsets=offsets), [*ALL_COLUMNS, *TOKEN_COLUMNS]
    expected = make_chunk(chunk.render_conllu(), "text", False).to_treebank(names)
    for name, column in chunk.to_treebank(names).columns.items():
        assert column.strings() == expected.columns[name].strings(), name


@pytest.mark.parametrize("options", [{"n_best": 3}, {"confidence": True, "offsets": True}], ids=str)
def test_trees_match_conllu_output(pipeline, gold, options):
    text = TEXT + toy.format_raw_text(gold)
    pipeline.parse_file(io.StringIO(text), output := io.BytesIO(), format="raw", **options)
    expected = list(pp.read(io.BytesIO(output.getvalue())))
    trees = list(pipeline.parse_all(io.StringIO(text), format="raw", **options))
    assert list(map(list, trees)) == list(map(list, expected))
    for key in "sent_id", "text", "rank", "score":
        assert [tree.metadata.get(key) for tree in trees] == [
            tree.metadata.get(key) for tree in expected
        ]
