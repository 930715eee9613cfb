"""Sentences that are passed and returned as Python objects."""

import copy
import itertools

import conllu
import pytest
from trees import get_arcs, parse_bytes

import pluggable_parser as pp
from pluggable_parser import sample

PAIRS = [("The", "DET"), ("dog", "NOUN"), ("slept", "VERB")]
ARCS = [[(2, "det"), (3, "nsubj"), (0, "root")]]


@pytest.mark.parametrize(
    "sentence",
    [
        PAIRS,
        [list(pair) for pair in PAIRS],
        [{"form": form, "upos": tag} for form, tag in PAIRS],
        [{"form": form, "upostag": tag, "head": 9} for form, tag in PAIRS],
        conllu.TokenList(
            [
                {"id": word_id, "form": form, "upos": tag}
                for word_id, (form, tag) in enumerate(PAIRS, 1)
            ]
        ),
    ],
)
def test_parse_accepts_all_sentence_types(parser, sentence):
    original_value = copy.deepcopy(sentence)
    tree = parser.parse(sentence)
    assert isinstance(tree, conllu.TokenList) and get_arcs([tree]) == ARCS
    assert tree.serialize().startswith("1\tThe\t_\tDET\t_\t_\t2\tdet\t_\t_\n")
    assert sentence == original_value


def test_untagged_words_require_form_only_model(parser):
    words = [form for form, _ in PAIRS]
    assert pp.train(sample.TRAIN, columns=["form"]).parse(words)[0]["deprel"] == "det"
    with pytest.raises(pp.InputError, match=r"(?s)needs UPOS.*--columns form"):
        parser.parse(words)


@pytest.mark.parametrize(
    ("sentence", "message"),
    [
        ("The dog slept", "a sentence must be a list of words"),
        ([3], "a word must be a dict"),
        ([{"upos": "NOUN"}], "'form' must be a string"),
        ([{"id": 0, "form": "a"}], "has the id 0"),
    ],
)
def test_invalid_sentence_objects_are_rejected(parser, sentence, message):
    with pytest.raises(pp.InputError, match=message):
        parser.parse(sentence)


def test_empty_sentences_retain_their_index(parser):
    assert get_arcs(parser.parse_all([[], PAIRS, []])) == [[], *ARCS, []]


def test_parse_all_is_lazy(parser):
    assert get_arcs(itertools.islice(parser.parse_all(itertools.repeat(PAIRS)), 2)) == ARCS * 2


def test_objects_and_files_yield_identical_parses(parser):
    expected_sentences = conllu.parse(parse_bytes(parser, sample.TEST.read_bytes()).decode())
    assert list(parser.parse_all(pp.read(sample.TEST))) == expected_sentences
    assert [parser.parse(sentence) for sentence in pp.read(sample.TEST)] == expected_sentences
    with sample.TRAIN.open(encoding="utf-8") as file:
        trained_on_objects = pp.train(conllu.parse_incr(file))
    assert list(trained_on_objects.parse_all(sample.TEST)) == expected_sentences


class FakeDataFrame:
    """Like a pandas DataFrame, it iterates over the names of its columns."""

    columns = ("form", "upos")

    def __iter__(self):
        return iter(self.columns)

    def to_dict(self, orient):
        return [{"form": form, "lemma": float("nan"), "upos": tag} for form, tag in PAIRS]


def test_data_frame_error_suggests_a_valid_conversion(parser):
    for consume in parser.parse, pp.train, lambda frame: list(parser.parse_all(frame)):
        with pytest.raises(pp.InputError, match=r"DataFrame.*to_dict\('records'\)"):
            consume(FakeDataFrame())
    assert (
        parser.parse(FakeDataFrame().to_dict("records")).serialize()
        == parser.parse(PAIRS).serialize()
    )


@pytest.mark.parametrize(
    "fields",
    [
        {"form": "a\tb"},
        {"lemma": "a\nb"},
        {"xpos": "a\r"},
        {"feats": {"A\t": "b"}},
        {"misc": {"SpacesAfter": "\n"}},
        {"deps": [("a\tb", 0)]},
        {"my:ne": "a\tb"},
    ],
)
def test_tabs_and_line_breaks_are_rejected(parser, fields):
    with pytest.raises(pp.InputError, match=r"a tab or a line break.*starts with 'a"):
        parser.parse([{"form": "a", "upos": "NOUN"} | fields])


def test_line_breaks_in_metadata_are_replaced_with_spaces(parser):
    sentence = conllu.TokenList([{"form": "Go", "upos": "VERB"}], {"text": "Go\r\nhome"})
    assert parser.parse(sentence).serialize().startswith("# text = Go home\n1\t")


def test_result_does_not_alias_input(parser):
    word = {"form": "Go", "upos": "VERB", "feats": {"A": "b"}, "misc": {}, "deps": [["root", 0]]}
    original_value = copy.deepcopy(word)
    (token,) = parser.parse([word], force=True, keep_deps=True)
    token["feats"]["A"] = token["misc"]["A"] = token["deps"][0][0] = "changed"
    assert word == original_value


def test_sentences_before_an_error_are_returned(parser):
    def iter_then_raise():
        yield from [PAIRS, PAIRS]
        raise OSError("read failed")

    for source, error in (iter_then_raise(), OSError), ([PAIRS, PAIRS, [3], PAIRS], pp.InputError):
        trees = parser.parse_all(source)
        assert get_arcs([next(trees), next(trees)]) == ARCS * 2
        with pytest.raises(error):
            next(trees)
