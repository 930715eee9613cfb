"""Input with a missing column or another tagset is rejected, and ordinary input is accepted."""

import re

import pytest
from trees import get_arcs

import pluggable_parser as pp
from pluggable_parser import sample

FEATS = {"NOUN": "Number=Sing", "VERB": "VerbForm=Fin", "PRON": "Case=Nom|Person=3"}


def read_annotated(path, **changes):
    """Read `path`, add lemmas and FEATS, and set each column in `changes` to `change(word)`."""
    return [
        [
            {**word, "lemma": word["form"].lower(), "feats": FEATS.get(word["upos"])}
            | {name: change(word) for name, change in changes.items()}
            for word in sentence
        ]
        for sentence in pp.read(path)
    ]


@pytest.fixture(scope="module")
def all_columns_parser():
    return pp.train(read_annotated(sample.TRAIN))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"upos": lambda word: None}, r"(?s)needs UPOS.*--columns"),
        ({"lemma": lambda word: "_"}, r"(?s)needs LEMMA.*--columns feats,form,upos"),
        ({"feats": lambda word: None}, "needs FEATS"),
        (
            {"upos": lambda word: f"x{word['upos']}"},
            "UPOS has another tagset.*Found: .*xNOUN.*Expected: .*NOUN",
        ),
        ({"upos": lambda word: "NOUN"}, "nearly all of it is NOUN"),
        ({"upos": lambda word: word["upos"] if word["id"] == 3 else "_"}, "needs UPOS"),
        ({"upos": lambda word: word["upos"].replace("NOUN", "N").replace("PUNCT", ".")}, "tagset"),
        ({"upos": lambda word: word["upos"].replace("ADP", "ADPO")}, "is ADPO .* known tags: ADP"),
        ({"feats": lambda word: "sg|m"}, "FEATS has another tagset"),
    ],
)
def test_mismatched_input_is_rejected_unless_forced(all_columns_parser, changes, message):
    sentences = read_annotated(sample.TEST, **changes)
    with pytest.raises(pp.InputError, match=message):
        list(all_columns_parser.parse_all(sentences))
    assert len(list(all_columns_parser.parse_all(sentences, force=True))) == len(sentences)


def test_error_reports_index_of_first_untagged_sentence_in_tagged_input(all_columns_parser):
    tagged_sentences, untagged_sentences = (
        read_annotated(sample.TRAIN),
        read_annotated(sample.TEST, upos=lambda word: None),
    )
    with pytest.raises(
        pp.InputError, match=f"sentence {len(tagged_sentences) + 1}, word 1: .* needs UPOS"
    ):
        list(
            all_columns_parser.parse_all(
                tagged_sentences + untagged_sentences[:5] + tagged_sentences
            )
        )


def make_sentence(*tags):
    return [{"form": "new", "lemma": "new", "upos": tag} for tag in tags]


@pytest.mark.parametrize(
    "sentences",
    [
        [make_sentence("NOUN")],
        [make_sentence("UNSEEN")],
        [make_sentence("UNSEEN") * 6],
        [make_sentence("PROPN")] * 500,
        [make_sentence("PRON", "VERB", "DET", "NOUN", "PUNCT")],
        [make_sentence("NEW1", "VERB", "NEW2", "NOUN", "NEW3")],
        [make_sentence("NUM", "PUNCT", "NUM")] * 500,
        read_annotated(sample.TEST, form=lambda word: word["form"][::-1], lemma=lambda word: "x"),
    ],
)
def test_input_matching_training_profile_is_accepted(all_columns_parser, sentences):
    assert len(list(all_columns_parser.parse_all(sentences))) == len(sentences)


@pytest.mark.parametrize("change", [str.lower, str.capitalize])
def test_tags_match_case_insensitively(all_columns_parser, change):
    modified_sentences = read_annotated(
        sample.TEST,
        upos=lambda word: change(word["upos"]),
        feats=lambda word: change(FEATS.get(word["upos"], "_")),
    )
    trees = list(all_columns_parser.parse_all(modified_sentences))
    assert get_arcs(trees) == get_arcs(all_columns_parser.parse_all(read_annotated(sample.TEST)))
    assert trees[0][0]["upos"] == modified_sentences[0][0]["upos"]
    assert pp.train(read_annotated(sample.TRAIN), dev=modified_sentences).info["dev"]["las"] == (
        pp.evaluate(sample.TEST, trees).las
    )


def test_training_tags_differing_in_case_are_not_merged():
    def make_tree(tag, label):
        return [
            {"form": "a", "upos": "V", "head": 0, "deprel": "root"},
            {"form": "b", "upos": tag, "head": 1, "deprel": label},
        ]

    trees = [make_tree("Na", "one"), make_tree("NA", "other")] * 10
    assert get_arcs(pp.train(trees).parse_all(trees)) == get_arcs(trees)


def test_universal_tag_absent_from_small_training_set_is_accepted():
    trees_without_adp = [tree for tree in pp.read(sample.TRAIN) if not tree.filter(upos="ADP")]
    assert len(list(pp.train(trees_without_adp).parse_all(sample.TRAIN))) > len(trees_without_adp)


def test_short_untagged_sentence_is_rejected_or_skipped(all_columns_parser):
    tagged_sentences = read_annotated(sample.TRAIN)
    sentences = [*tagged_sentences, make_sentence(None, None, None), *tagged_sentences]
    with pytest.raises(
        pp.InputError, match=f"sentence {len(tagged_sentences) + 1}, word 1: .* needs UPOS"
    ):
        list(all_columns_parser.parse_all(sentences))
    arcs = get_arcs(all_columns_parser.parse_all(sentences, skip_invalid=True))
    assert arcs.pop(len(tagged_sentences)) == [(None, "_")] * 3
    assert arcs == get_arcs(all_columns_parser.parse_all(tagged_sentences * 2))


@pytest.mark.parametrize(
    "empty_columns", [["upos", "feats"], ["upos", "feats", "lemma"], ["lemma"]]
)
@pytest.mark.parametrize("sentence_count", [1, 30])
def test_suggested_columns_option_parses_the_input(
    all_columns_parser, empty_columns, sentence_count
):
    sentences = read_annotated(sample.TEST, **dict.fromkeys(empty_columns, lambda word: None))[
        :sentence_count
    ]
    with pytest.raises(pp.InputError) as error:
        list(all_columns_parser.parse_all(sentences))
    columns = re.search(r"--columns ([\w,]+)", str(error.value))[1]
    assert set(columns.split(",")) == {"form", "lemma", "upos", "feats"} - set(empty_columns)
    assert list(pp.train(read_annotated(sample.TRAIN), columns=columns).parse_all(sentences))
