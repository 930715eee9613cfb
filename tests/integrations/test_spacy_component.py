import random
import shutil
import subprocess
import sys

import numpy as np
import pytest
import spacy
from spacy import displacy
from spacy.matcher import DependencyMatcher
from spacy.tokens import Doc, DocBin
from spacy.training import Example
from spacy.util import ignore_error

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.treebank.corpus import Annotation, Arcs, Column
from pluggable_parser.treebank.token_lists import get_syntactic_words

SENTENCES = list(pp.read(sample.TEST))
TAGGED_SENTENCE = "The/DET dog/NOUN slept/VERB ./PUNCT"


@pytest.fixture(scope="module")
def nlp(model):
    return make_nlp(model=str(model))


def make_nlp(parser=None, **config):
    nlp = spacy.blank("xx")
    component = nlp.add_pipe("pluggable_parser", config=config)
    if parser:
        component.parser = parser
    return nlp


def make_tagged_doc(nlp, text, **fields):
    words, tags = zip(*(word.split("/") for word in text.split(" ")), strict=True)
    return Doc(nlp.vocab, list(words), pos=list(tags), **fields)


def make_doc(nlp, *sentences):
    words = [word for sentence in sentences for word in get_syntactic_words(sentence)]
    return Doc(
        nlp.vocab,
        [word["form"] for word in words],
        pos=[word["upos"] for word in words],
        sent_starts=[word["id"] == 1 for word in words],
    )


def extract_arcs(doc):
    return [(token.head.i, token.dep_) for token in doc]


def extract_trees(docs):
    return [
        [
            (0, "root") if word.dep_ == "ROOT" else (word.head.i - sentence.start + 1, word.dep_)
            for word in sentence
        ]
        for doc in docs
        for sentence in doc.sents
    ]


class StubParser:
    """Wraps `parser`, optionally returning fixed `heads`, and records its input treebanks."""

    def __init__(self, parser, heads=None, confidence=None):
        self.parser, self.heads, self.confidence, self.treebanks = parser, heads, confidence, []
        self.parsing_stage, self.stages = parser.parsing_stage, parser.stages
        pipeline = parser.make_pipeline()
        self.input_columns, self.output_columns = pipeline.input_columns, pipeline.output_columns
        self.max_words = pipeline.max_words

    def make_pipeline(self, **options):
        return self

    def annotate(self, treebank):
        self.treebanks.append(treebank)
        if self.heads is None:
            return self.parser.make_pipeline().annotate(treebank)
        scripted_arcs = Arcs(np.array(self.heads, np.int32), Column.of(["x"] * len(self.heads)))
        return [Annotation({}, scripted_arcs, self.confidence, {})], []


def test_factory_is_registered_without_importing_parser():
    code = (
        "import spacy, sys; spacy.blank('xx').add_pipe('pluggable_parser');"
        "print({'numba', 'sklearn'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize("sentences_in_doc", [1, 7, 40])
def test_trees_match_parser_output(nlp, parser, sentences_in_doc):
    docs = [
        make_doc(nlp, *SENTENCES[first_index : first_index + sentences_in_doc])
        for first_index in range(0, len(SENTENCES), sentences_in_doc)
    ]
    assert extract_trees(nlp.pipe(docs, batch_size=4)) == [
        [(word["head"], word["deprel"]) for word in get_syntactic_words(tree)]
        for tree in parser.parse_all(SENTENCES)
    ]


def test_pipe_parses_lazily_in_batches(parser):
    nlp = make_nlp(spy := StubParser(parser))
    docs = nlp.pipe((make_doc(nlp, sentence) for sentence in SENTENCES), batch_size=16)
    next(docs)
    assert len(spy.treebanks) == 1
    list(docs)
    assert [len(treebank) for treebank in spy.treebanks] == [16, 16, 8]


def test_parsed_text_supports_displacy_and_dependency_matcher():
    nlp = make_nlp(pp.train(sample.TRAIN, columns=["form"]))
    doc = nlp("The dog chased a ball across the garden. Who wrote this poem?")
    matcher = DependencyMatcher(nlp.vocab)
    verb = {"RIGHT_ID": "verb", "RIGHT_ATTRS": {"DEP": "ROOT"}}
    object_pattern = {
        "LEFT_ID": "verb",
        "REL_OP": ">",
        "RIGHT_ID": "it",
        "RIGHT_ATTRS": {"DEP": "obj"},
    }
    matcher.add("object", [[verb, object_pattern]])
    matches = [[doc[index].text for index in match] for _, match in matcher(doc)]
    assert matches == [["chased", "ball"], ["wrote", "poem"]]
    assert ">nsubj</textPath>" in displacy.render(doc, jupyter=False)


@pytest.mark.parametrize(
    ("sent_starts", "starts"),
    [
        (None, [0, 4]),
        ([True] + [False] * 7, [0]),
        ([True, False, True] + [False] * 5, [0, 2]),
        ([True, None, True] + [None] * 5, [0, 2, 4]),
    ],
)
def test_existing_boundaries_are_preserved_and_others_predicted(nlp, sent_starts, starts):
    doc = nlp(make_tagged_doc(nlp, f"{TAGGED_SENTENCE} {TAGGED_SENTENCE}", sent_starts=sent_starts))
    assert [sentence.start for sentence in doc.sents] == starts
    assert [token.dep_ for token in doc].count("ROOT") == len(starts)


def test_whitespace_does_not_change_the_tree(nlp):
    doc = nlp(
        make_tagged_doc(nlp, "\n/SPACE The/DET \t/SPACE \n/SPACE dog/NOUN slept/VERB ./PUNCT")
    )
    assert extract_arcs(doc) == [
        *[(5, "dep"), (4, "det"), (1, "dep"), (1, "dep")],
        *[(5, "nsubj"), (5, "ROOT"), (5, "punct")],
    ]


def test_empty_and_whitespace_docs_are_parsed(nlp):
    docs = nlp.pipe(
        ["", "\n", make_tagged_doc(nlp, "\n/SPACE \t/SPACE"), make_tagged_doc(nlp, "Go/VERB")]
    )
    root = (0, "ROOT")
    assert list(map(extract_arcs, docs)) == [[], [root], [root, (0, "dep")], [root]]
    assert (extract_arcs(nlp("")), extract_arcs(nlp(" "))) == ([], [root])


def test_extra_roots_are_attached_to_first_root(parser):
    nlp = make_nlp(StubParser(parser, [0, 0, 2, 0]))
    doc = nlp(make_tagged_doc(nlp, '"/PUNCT Go/VERB home/ADV now/ADV'))
    assert extract_arcs(doc) == [(1, "dep"), (1, "ROOT"), (1, "x"), (1, "dep")]


def test_crossing_arcs_preserve_sentence_boundaries(parser):
    generator = random.Random(0)
    lengths = [generator.randint(1, 80) for _ in range(60)]  # spaCy mis-splits deep trees
    expected_heads = []
    for length in lengths:
        order = generator.sample(range(1, length + 1), length)
        heads = dict(zip(order, [0, *order], strict=False))
        expected_heads.append([heads[word] for word in sorted(heads)])
    nlp = make_nlp(
        StubParser(parser, [head for heads in expected_heads for head in heads]), force=True
    )
    docs = [Doc(nlp.vocab, ["a"] * length) for length in lengths]
    assert [[head for head, _ in tree] for tree in extract_trees(nlp.pipe(docs))] == expected_heads


def test_columns_map_to_token_attributes():
    word = {"form": "cafés", "lemma": "café", "upos": "NOUN", "xpos": "NNS", "feats": "Number=Plur"}
    verb = {"form": "shut", "lemma": "shut", "upos": "VERB", "xpos": "VBD", "feats": "_"}
    sentence = [{**word, "head": 2, "deprel": "nsubj"}, {**verb, "head": 0, "deprel": "root"}]
    nlp = make_nlp(spy := StubParser(pp.train([sentence] * 5)))
    fields = {"lemmas": ["café", "shut"], "tags": ["NNS", "VBD"], "morphs": ["Number=Plur", ""]}
    nlp(make_tagged_doc(nlp, "cafe\u0301s/NOUN shut/VERB", **fields))
    columns = {name: column.strings() for name, column in spy.treebanks[0].columns.items()}
    assert columns == {name: [word[name], verb[name]] for name in word}


def test_batch_may_mix_vocabularies(nlp):
    docs = [
        make_tagged_doc(nlp, TAGGED_SENTENCE),
        make_tagged_doc(spacy.blank("xx"), TAGGED_SENTENCE.replace("dog", "aardvark")),
    ]
    first_doc, second_doc = nlp.pipe(docs)
    assert (
        extract_arcs(first_doc)
        == extract_arcs(second_doc)
        == [(1, "det"), (2, "nsubj"), (2, "ROOT"), (2, "punct")]
    )


def test_untagged_doc_in_tagged_batch_is_rejected(nlp, parser):
    with pytest.raises(pp.InputError, match=r"token\.pos_ is not set in the Doc that starts 'Go'"):
        list(
            nlp.pipe(
                [make_tagged_doc(nlp, TAGGED_SENTENCE), "Go", make_tagged_doc(nlp, TAGGED_SENTENCE)]
            )
        )
    assert extract_arcs(make_nlp(parser, force=True)("Go")) == [(0, "ROOT")]


def test_tagset_error_names_token_attribute(nlp):
    with pytest.raises(pp.InputError, match=r"(?s)token 0 of the Doc.*tagset.*token\.pos_"):
        nlp(make_tagged_doc(nlp, " ".join(["a/SYM", "b/X"] * 15)))


def test_sentence_above_length_limit_is_rejected(nlp, parser):
    long_doc = make_tagged_doc(nlp, " ".join(["a/DET"] * (parser.parsing_stage.max_words + 1)))
    with pytest.raises(pp.InputError, match=r"token 0 of the Doc that starts 'a a .*boundaries"):
        list(nlp.pipe([make_tagged_doc(nlp, TAGGED_SENTENCE), long_doc]))


def test_spacy_error_handler_is_called(parser):
    nlp = make_nlp(parser)
    nlp.set_error_handler(ignore_error)
    assert [
        len(doc) for doc in nlp.pipe(["Go", make_tagged_doc(nlp, TAGGED_SENTENCE)], batch_size=1)
    ] == [4]


def test_missing_model_raises_model_error():
    with pytest.raises(pp.ModelError, match=r"cannot read .*nowhere\.pparse"):
        make_nlp(model="nowhere.pparse")("Go")
    with pytest.raises(pp.ModelError, match="has no model"):
        make_nlp()("Go")


def test_saved_pipeline_includes_model(nlp, model, tmp_path):
    copy = shutil.copy(model, tmp_path / "copy.pparse")
    original_nlp = make_nlp(model=str(copy))
    original_nlp.to_disk(tmp_path / "pipeline")
    copy.unlink()
    expected = extract_arcs(nlp(make_doc(nlp, *SENTENCES)))
    for loaded_nlp in (
        spacy.load(tmp_path / "pipeline"),
        make_nlp().from_bytes(original_nlp.to_bytes()),
    ):
        assert extract_arcs(loaded_nlp(make_doc(loaded_nlp, *SENTENCES))) == expected


def test_trusted_is_not_a_config_setting():
    with pytest.raises(ValueError, match="trusted"):
        make_nlp(trusted=["plugin.py:Mine"])


def test_parsed_docs_can_be_stored_and_scored(nlp):
    [stored] = DocBin(docs=[nlp(make_tagged_doc(nlp, TAGGED_SENTENCE))]).get_docs(nlp.vocab)
    assert extract_arcs(stored)[1] == (2, "nsubj")
    gold = make_tagged_doc(
        nlp, TAGGED_SENTENCE, heads=[1, 2, 2, 2], deps=["amod", "nsubj", "ROOT", "punct"]
    )
    scores = nlp.evaluate([Example(make_tagged_doc(nlp, TAGGED_SENTENCE), gold)])
    assert (scores["dep_uas"], scores["dep_las"]) == (1, pytest.approx(2 / 3))


def test_multiprocessing_produces_identical_trees(nlp):
    def parse(**options):
        return extract_trees(
            nlp.pipe([make_doc(nlp, sentence) for sentence in SENTENCES], batch_size=8, **options)
        )

    assert parse() == parse(n_process=2)


def make_word(form, lemma, upos, xpos, feats, head):
    tags = {"lemma": lemma, "upos": upos, "xpos": xpos, "feats": feats}
    return {"form": form, **tags, "head": head, "deprel": "nsubj" if head else "root"}


@pytest.fixture(scope="module")
def tagging_nlp():
    dogs = make_word("Dogs", "dog", "NOUN", "NNS", "Number=Plur", 2)
    return make_nlp(
        pp.train([[dogs, make_word("ran", "run", "VERB", "VBD", "_", 0)]] * 5, pipeline=True)
    )


def extract_tags(doc):
    return [(token.lemma_, token.pos_, token.tag_, str(token.morph)) for token in doc]


def test_pipeline_model_sets_tags_and_lemmas(tagging_nlp):
    _, doc = tagging_nlp.pipe(["Dogs", "Dogs\nran"])
    assert extract_tags(doc) == [
        ("dog", "NOUN", "NNS", "Number=Plur"),
        ("",) * 4,
        ("run", "VERB", "VBD", ""),
    ]
    assert doc[2].has_morph() and extract_arcs(doc) == [(2, "nsubj"), (0, "dep"), (2, "ROOT")]
    [stored] = DocBin(docs=[doc]).get_docs(spacy.blank("xx").vocab)
    assert extract_tags(stored) == extract_tags(doc)


def test_existing_attributes_are_preserved(tagging_nlp):
    doc = tagging_nlp.make_doc("Dogs ran Dogs")
    doc[0].lemma_, doc[1].tag_ = "cafe\u0301 ", "vbd"
    doc[0].set_morph("")
    doc[2].set_morph("Case=Nom")
    assert extract_tags(tagging_nlp(doc)) == [
        ("cafe\u0301 ", "NOUN", "NNS", ""),
        ("run", "VERB", "vbd", ""),
        ("dog", "NOUN", "NNS", "Case=Nom"),
    ]
    assert [token.pos_ for token in tagging_nlp(make_tagged_doc(tagging_nlp, "Dogs/VERB"))] == [
        "VERB"
    ]


def test_tags_unsupported_by_spacy_remain_unset():
    sentence = [
        make_word("Dogs", "_", "n", "n-pl", "pl|nom", 2),
        make_word("ran", "_", "v", "v-p", "p", 0),
    ]
    doc = make_nlp(pp.train([sentence] * 5, pipeline=True))("Dogs ran")
    assert extract_tags(doc) == [("", "", "n-pl", ""), ("", "", "v-p", "")]


def test_tags_trees_and_confidence_match_parser_output():
    parser = pp.train(sample.TRAIN, dev=sample.TEST, pipeline=True)
    forms = [[word["form"] for word in get_syntactic_words(sentence)] for sentence in SENTENCES]
    nlp = make_nlp(parser, confidence=True)
    starts = [index == 0 for sentence in forms for index in range(len(sentence))]
    doc = nlp(Doc(nlp.vocab, [form for sentence in forms for form in sentence], sent_starts=starts))
    parsed_sentences = list(parser.parse_all(forms, confidence=True))
    words = [word for tree in parsed_sentences for word in tree]
    assert extract_trees([doc]) == [
        [(word["head"], word["deprel"]) for word in tree] for tree in parsed_sentences
    ]
    assert [token.pos_ for token in doc] == [word["upos"] for word in words]
    assert [token._.arc_confidence for token in doc] == pytest.approx(
        [float(word["misc"]["Confidence"]) for word in words], abs=0.006
    )
    assert [sentence.start for sentence in nlp("The dog slept. She reads.").sents] == [0, 4]


def test_pipeline_model_predicts_unset_boundaries():
    # In this treebank a semicolon ends a sentence, and a full stop does not.
    forms = ["Dogs", ".", "ran", ";"]
    sentence = [make_word(form, form, "X", "x", "_", 0 if form == "ran" else 3) for form in forms]
    nlp = make_nlp(pp.train([sentence] * 9, pipeline=True))
    text = "Dogs . ran ; Dogs . ran ;"
    marked_doc, words = nlp.make_doc(text), Doc(nlp.vocab, text.split())
    marked_doc[1].is_sent_start, marked_doc[4].is_sent_start = True, False
    docs = nlp.pipe([text, " ", f"\n{text}", marked_doc, words, "Dogs\r\n\r\nran \0"])
    starts = [[sentence.start for sentence in doc.sents] for doc in docs]
    assert starts == [[0, 4], [0], [0, 5], [0, 1], [0, 2, 6], [0, 2]]
    assert extract_arcs(nlp(" ")) == [(0, "ROOT")]


def test_only_predicted_arcs_have_confidence(parser):
    nlp = make_nlp(StubParser(parser, [0, 0], np.array([0.5, 0.25])), confidence=True)
    doc = nlp(make_tagged_doc(nlp, "Go/VERB \n/SPACE now/ADV"))
    assert [token._.arc_confidence for token in doc] == [0.5, None, 0]


def test_confidence_requires_calibrated_model(tagging_nlp):
    with pytest.raises(pp.UserError, match="Train it with --dev"):
        make_nlp(tagging_nlp.get_pipe("pluggable_parser").parser, confidence=True)("Dogs ran")


def test_sentences_do_not_end_in_spacy_tokens_or_user_abbreviations():
    forms = ["Dogs", "ran", "."]
    sentence = [make_word(form, form, "X", "x", "_", 0 if form == "ran" else 2) for form in forms]
    parser = pp.train([sentence] * 9, pipeline=True)

    def split_sentences(nlp):
        return [[token.text for token in span] for span in nlp("Dogs ran. Dogs A-1 ran.").sents]

    nlp = make_nlp(parser, token_pattern="A-1")
    assert split_sentences(nlp) == [forms, ["Dogs", "A-1", "ran", "."]]
    nlp.tokenizer.add_special_case("ran.", [{"ORTH": "ran."}])
    expected = [["Dogs", "ran.", "Dogs", "A-1", "ran."]]
    assert split_sentences(nlp) == expected
    assert split_sentences(make_nlp(parser, abbreviations=["ran"], token_pattern="A-1")) == expected
