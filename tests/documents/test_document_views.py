"""`Document`, `Sentence` and `Word`, on literal CoNLL-U."""

import copy
import io
import pickle
import random

import pytest

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.drawing.terminal import draw

CONLLU = """\
# newdoc id = 007
# sent_id = first
1	I	I	PRON	PRP	Case=Nom|Person=1	4	nsubj	_	_
2-3	don't	_	_	_	_	_	_	_	_
2	do	do	AUX	_	_	4	aux	_	_
3	n't	not	PART	_	_	4	advmod	_	_
4	like	like	VERB	_	_	0	root	_	_
4.1	like	_	_	_	_	_	_	_	_
5	<b>	_	NOUN	_	_	4	obj	_	Confidence=0.25|SpaceAfter=No
6	.	.	PUNCT	_	_	4	punct	_	_

# newpar
1	Vengo	_	VERB	_	_	0	root	_	_
2-3	del	_	_	_	_	_	_	_	_
2	de	_	ADP	_	_	4	case	_	_
3	el	_	DET	_	_	4	det	_	_
4	café	_	NOUN	_	_	1	obl	_	_
5	hoy	_	ADV	_	_	1	advmod	_	_
6	nuevo	_	ADJ	_	_	4	amod	_	_

# newdoc id = other
1	Confidential	_	_	_	_	_	_	_	_

"""


def read_documents(text=CONLLU):
    return list(pp.read_documents(io.StringIO(text)))


def get_forms(words):
    return [word.form for word in words]


def test_word_attributes_match_conllu_columns():
    word, *_, markup, _ = read_documents()[0].sentences[0].words
    assert (word.id, word.form, word.lemma, word.upos, word.xpos) == (1, "I", "I", "PRON", "PRP")
    assert (word.feats, word.deprel) == ({"Case": "Nom", "Person": "1"}, "nsubj")
    assert (word.misc, word.confidence) == ({}, None)
    assert (markup.lemma, markup.xpos, markup.feats, markup.confidence) == (None, None, {}, 0.25)


def test_navigation_skips_multiword_rows_and_empty_nodes():
    first, second = read_documents()[0].sentences
    assert get_forms(first.words) == ["I", "do", "n't", "like", "<b>", "."]
    assert first[0].head == first.root == first.words[3]
    assert first.root.head is None
    assert get_forms(first.root.children) == ["I", "do", "n't", "<b>", "."]
    assert get_forms(second[1].ancestors) == ["café", "Vengo"]
    assert get_forms(second[3].subtree) == ["de", "el", "café", "nuevo"]
    assert get_forms(second[-2:]) == ["hoy", "nuevo"]
    with pytest.raises(IndexError):
        first[6]


def test_character_offsets_match_document_text():
    document = read_documents()[0]
    first, second = document.sentences
    assert document.text == "I don't like <b>.\n\nVengo del café hoy nuevo"
    assert first.text == first.root.subtree_text == "I don't like <b>."
    assert document.text[second.start_char : second.end_char] == second.text
    assert [document.text[word.start_char : word.end_char] for word in document.words] == [
        *["I", "do", "n't", "like", "<b>", "."],
        *["Vengo", "del", "del", "café", "hoy", "nuevo"],
    ]
    assert [word.subtree_text for word in second[1:4]] == ["de", "el", "del café nuevo"]


def test_sentences_expose_document_id_id_and_sent_id():
    document = read_documents()[0]
    ids = [(sentence.document_id, sentence.id, sentence.sent_id) for sentence in document]
    assert ids == [("007", 1, "first"), ("007", 2, None)]


def test_unparsed_sentence_has_no_root_head_or_deprel():
    (sentence,) = read_documents()[1].sentences
    assert (sentence.root, sentence[0].head, sentence[0].deprel) == (None, None, None)
    assert sentence[0].subtree == sentence.words


def test_navigation_matches_heads_of_random_trees():
    rng = random.Random(0)
    for _ in range(30):
        order = rng.sample(range(1, 13), 12)
        heads = {id: rng.choice(order[:index] or [0]) for index, id in enumerate(order)}
        lines = (f"{id}\tw\t_\t_\t_\t_\t{heads[id]}\tdep\t_\t_\n" for id in range(1, 13))
        words = read_documents("".join(lines))[0].words
        assert [word.head.id if word.head else 0 for word in words] == [
            heads[id] for id in range(1, 13)
        ]
        for word in words:
            assert word.children == [other for other in words if other.head == word]
            assert word.subtree == [other for other in words if word in [other, *other.ancestors]]


def test_views_render_as_repr_html_and_text():
    document, unparsed = read_documents()
    assert repr(document) == "<Document '007': 2 sentences, 12 words>"
    assert repr(document.sentences[1]) == "<Sentence 2: 'Vengo del café hoy nuevo'>"
    assert repr(document.words[0]) == "<Word 1 'I' PRON, nsubj of 'like'>"
    assert repr(unparsed.words[0]) == "<Word 1 'Confidential'>"
    assert document._repr_html_().count("<svg") == 2
    assert "<b>" not in document._repr_html_()
    assert draw(document.sentences[0]) == draw(next(pp.read(io.StringIO(CONLLU))))


def test_drawing_of_a_long_document_is_truncated():
    html = next(pp.read_documents(sample.TEST))._repr_html_()
    assert html.count("<svg") == 10
    assert "The first 10 of 40 sentences" in html


def test_equality_and_hashing_are_by_value():
    document, again = read_documents()[0], read_documents()[0]
    assert len({document, again, *document, *again, *document.words, *again.words}) == 1 + 2 + 12
    for old, new in ("007", "008"), ("nsubj", "obj"), ("4\tnsubj", "5\tnsubj"):
        changed = read_documents(CONLLU.replace(old, new))[0]
        assert changed != document
        assert changed.words[1] != document.words[1]


def test_pickle_excludes_other_documents():
    document = read_documents()[0]
    for view in document, document.sentences[1], document.words[8]:
        payload = pickle.dumps(view)
        assert b"Confidential" not in payload and b"other" not in payload
        assert (b"like" in payload) == (view is document)
        assert pickle.loads(payload) == copy.copy(view) == copy.deepcopy(view) == view
    assert pickle.loads(pickle.dumps(document)).text == document.text
    assert pickle.loads(pickle.dumps(document.words[8])).head.form == "café"


def test_conllu_and_token_list_conversions_match_input():
    documents, trees = read_documents(), list(pp.read(io.StringIO(CONLLU)))
    sentences = [sentence for document in documents for sentence in document]
    assert "".join(document.to_conllu() for document in documents) == CONLLU
    assert "".join(sentence.to_conllu() for sentence in sentences) == CONLLU
    assert [sentence.to_token_list() for sentence in sentences] == trees
    assert documents[0].to_token_lists() == trees[:2]


def test_functions_with_sentence_parameters_accept_views(parser):
    document, trees = next(pp.read_documents(sample.TEST)), list(pp.read(sample.TEST))
    parsed = list(parser.parse_all(trees))
    assert parser.parse(document.sentences[0]) == parsed[0]
    for source in document, [document], document.sentences:
        assert list(parser.parse_all(source)) == parsed
        assert pp.evaluate(source, parsed).las == pp.evaluate(trees, parsed).las
        assert pp.evaluate(trees, source).las == 100
        assert pp.evaluate(trees, pp.vote([source, source, parsed])).las == 100
    from_views, from_trees = (pp.train(source, features="fast") for source in ([document], trees))
    assert list(from_views.parse_all(sample.TRAIN)) == list(from_trees.parse_all(sample.TRAIN))
    with pytest.raises(pp.InputError, match="got a Document"):
        parser.parse(document)
