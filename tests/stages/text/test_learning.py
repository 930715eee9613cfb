"""What a pipeline learns, from treebanks that are complete, partial, tiny or irregular."""

import io
import pickle
import random
import unicodedata

import pytest
import toy_language as toy
from sklearn.linear_model import SGDClassifier
from toy_language import Word
from trees import get_heads, is_tree, parse_bytes

import pluggable_parser as pp

SMALL = toy.generate_sentences(100)


def score_exact_match(parser, gold, columns=("form",)):
    return toy.compute_exact_match(parser.parse_text(toy.format_raw_text(gold)), gold, columns)


def map_words(sentences, change):
    return [[change(word) for word in words] for words in sentences]


def get_filled_columns(parser, gold):
    output = parse_bytes(parser, toy.format_raw_text(gold).encode(), format="raw").decode()
    rows = [line.split("\t") for line in output.split("\n") if "\t" in line]
    return {
        name for index, name in enumerate(toy.COLUMNS, 1) if any(row[index] != "_" for row in rows)
    }


def test_unseen_words_are_split_tagged_and_lemmatised(pipeline, gold):
    assert score_exact_match(pipeline, gold) > 0.9
    assert score_exact_match(pipeline, gold, toy.COLUMNS) > 0.8


def test_predicted_tag_combinations_are_attested(pipeline):
    rng = random.Random(0)
    random_forms = [rng.choice(words).form[rng.randrange(2) :] or "x" for words in SMALL * 3]
    rows = [
        line.split("\t") for line in pipeline.parse(random_forms).serialize().strip().split("\n")
    ]
    attested = {(w.upos, w.xpos, w.feats) for words in toy.generate_sentences(300) for w in words}
    assert {tuple(row[3:6]) for row in rows} <= attested


def test_abbreviations_and_names_do_not_end_sentences(pipeline):
    assert toy.get_forms(pipeline.parse_text("Dr. Zorkia rumed Dr. Welpia. Le bako kiledlo.")) == [
        ["Dr.", "Zorkia", "rumed", "Dr.", "Welpia", "."],
        ["Le", "bako", "kiled", "lo", "."],
    ]


@pytest.mark.parametrize("marks", ["“”!,", "«»！，", "＂＂!,"])
def test_unseen_punctuation_is_normalized_to_an_equivalent(pipeline, marks):
    plain = 'Le bako rumed "tiko", ya! "Mapo" kiled le pako!'
    typographic = "Le bako rumed {0}tiko{1}{3} ya{2} {0}Mapo{1} kiled le pako{2}".format(*marks)
    expected, actual = (
        [
            [(w["upos"], w["head"], w["misc"]) for w in tree]
            for tree in pipeline.parse_text(text, offsets=True)
        ]
        for text in (plain, typographic)
    )
    assert actual == expected


def test_nfd_input_is_preserved_and_parsed_like_nfc(pipeline):
    text = "Le bákó rümedlo du tîko. Dr. Émia kiled le pàko!"
    composed, decomposed = (
        "".join(tree.serialize() for tree in pipeline.parse_text(variant))
        for variant in (text, unicodedata.normalize("NFD", text))
    )
    assert "\tru\u0308med\t" in decomposed
    assert unicodedata.normalize("NFC", decomposed) == composed


@pytest.mark.parametrize(
    ("token", "words"),
    [
        ("du", ["de", "le"]),
        ("Du", ["De", "le"]),
        ("DU", ["DE", "LE"]),
        ("zwixedlo", ["zwixed", "lo"]),
        ("ZWIXEDLO", ["ZWIXED", "LO"]),
        ("zwiXedLo", ["zwiXed", "Lo"]),
        ("İzwixedlo", ["İzwixed", "lo"]),
    ],
)
def test_multiword_expansion_preserves_case(pipeline, token, words):
    (tree,) = pipeline.parse_text(token)
    assert [row["form"] for row in tree] == [token, *words]


def test_context_disambiguates_multiword_tokens():
    article = Word("du", "du", "DET", "_", "det")
    respelled = map_words(
        toy.generate_sentences(200), lambda w: w._replace(form="Du") if w.form == "Le" else w
    )
    parser = toy.train_pipeline(
        [[article._replace(form="Du"), *w[1:]] if w[0].form == "Du" else w for w in respelled]
    )
    assert toy.get_forms(parser.parse_text("Du bako rumed le tiko du mapo.")) == [
        ["Du", "bako", "rumed", "le", "tiko", "de", "le", "mapo", "."]
    ]


def test_script_without_spaces_is_segmented(spaceless, spaceless_pipeline):
    gold = spaceless[1]
    assert (
        toy.compute_exact_match(
            spaceless_pipeline.parse_text("".join(map(toy.format_sentence_text, gold))), gold
        )
        > 0.8
    )


@pytest.mark.parametrize("text", [toy.format_sentence_text, None])
def test_script_without_spaces_is_segmented_without_spacing_annotation(spaceless, text):
    parser, gold = (
        toy.train_pipeline(toy.format_conllu(spaceless[0], spacing=False, format_text=text)),
        spaceless[1],
    )
    assert (
        toy.compute_exact_match(
            parser.parse_text("".join(map(toy.format_sentence_text, gold))), gold
        )
        > 0.7
    )


def test_tokens_can_contain_spaces(spaced, spaced_pipeline):
    assert score_exact_match(spaced_pipeline, spaced[1], ("form", "lemma")) > 0.8
    (tree,) = spaced_pipeline.parse_text("Le con \n bako rumed le con\ttiko.")
    assert [tree[1]["form"], tree[4]["form"]] == ["con bako", "con tiko"]
    assert len(spaced_pipeline.parse_text("Le con\n\nbako")) == 2


@pytest.mark.parametrize(
    ("spacing", "text"),
    [
        (False, toy.format_sentence_text),
        (False, None),
        (False, lambda words: " ".join(word.form for word in words)),
        (False, lambda words: "Something else."),
        (True, lambda words: toy.format_sentence_text(words)[:9]),
        (True, None),
    ],
    ids=["only text", "neither", "spaced text", "other text", "cut text", "only spacing"],
)
def test_training_tolerates_missing_or_incorrect_spacing(gold, spacing, text):
    assert (
        score_exact_match(
            toy.train_pipeline(toy.format_conllu(SMALL, spacing=spacing, format_text=text)), gold
        )
        > 0.8
    )


@pytest.mark.parametrize(
    "blank",
    ["lemma", "upos", "xpos", "feats", "upos xpos", "upos xpos feats", "lemma upos xpos feats"],
)
def test_only_annotated_columns_are_learned(gold, blank):
    parser = pp.load(toy.train_pipeline(toy.format_conllu(SMALL[:40], blank.split())).to_bytes())
    assert get_filled_columns(parser, gold) == set(toy.COLUMNS) - set(blank.split())


def test_columns_option_restricts_predicted_columns(gold):
    assert get_filled_columns(toy.train_pipeline(SMALL[:40], columns="form,xpos"), gold) == {
        "form",
        "xpos",
    }
    with pytest.raises(pp.UserError, match="requires the column form"):
        toy.train_pipeline(SMALL[:40], columns="upos")


def test_duplicate_tag_columns_are_both_predicted(gold):
    rows = [
        [
            f"{id}\t{w.form}\t_\t{w.xpos}\t{w.xpos}\t_\t{id - 1}\tdep\t{id - 1}\tdep\n"
            for id, w in enumerate(words, 1)
        ]
        for words in SMALL
    ]
    parser = toy.train_pipeline("\n".join(map("".join, rows)))
    trees = parser.parse_text("Le bako rumed le tiko. Le mapo kiled le pako!")
    assert [[w["upos"] for w in tree] for tree in trees] == [
        ["de", "noSing", "vePast", "de", "noSing", "pu"]
    ] * 2
    assert all(word["upos"] == word["xpos"] for word in trees[0])


@pytest.mark.parametrize(
    "treebank",
    [
        SMALL[:1],
        SMALL[:2],
        [[Word("Go", "go", "VERB", "_", "root"), Word("on", "on", "ADP", "_", "dep")]],
        [[Word(".", ".", "PUNCT", "_", "root"), Word(".", ".", "PUNCT", "_", "dep")]] * 30,
        [[Word("a", "x", "X", "_", "root", multiword_token="q"), Word("b", "y", "X", "_", "dep")]],
        [[Word("a", "a", "X", "_", "root", True), Word("b", "b", "X", "_", "dep", True)]],
    ],
    ids=["one sentence", "two", "two words", "only marks", "one token", "one run"],
)
def test_minimal_treebank_produces_valid_trees(gold, treebank):
    text = toy.format_raw_text(gold[:5] + treebank)
    trees = pp.load(toy.train_pipeline(treebank).to_bytes()).parse_text(text)
    assert "".join(t["form"] for tree in trees for t in toy.get_tokens(tree)) == text.replace(
        " ", ""
    )
    assert all(is_tree(get_heads(tree)) for tree in trees)


@pytest.mark.parametrize("placeholder", ["_", "unknown", "<unknown>"])
def test_blank_and_placeholder_lemmas_are_not_learned(placeholder):
    rng = random.Random(0)
    treebank = map_words(
        toy.generate_sentences(200),
        lambda w: w._replace(lemma=placeholder) if w.upos == "NOUN" and rng.random() < 0.6 else w,
    )
    assert score_exact_match(toy.train_pipeline(treebank), SMALL, ("lemma",)) > 0.8


def test_lemma_depends_on_tag(pipeline):
    for stem in ("zwix", toy.SEEN_STEMS[0]):
        tree = pipeline.parse([(stem + "os", "NOUN"), (stem + "os", "VERB")])
        assert [word["lemma"] for word in tree] == [stem + "o", stem + "ar"]


def test_inapplicable_edit_leaves_form_unchanged(pipeline):
    tree = pipeline.parse([(form, "VERB") for form in ("ed", "x", "42", "😀")])
    assert [word["lemma"] for word in tree] == ["ed", "x", "42", "😀"]


def test_lemma_is_nfc_normalized(pipeline):
    # This letter and accent have a precomposed character only in lower case.
    tree = pipeline.parse([("Ϊ\u0301bakos", "VERB")])
    assert tree[0]["lemma"] == "\u0390bakar"


def test_large_tagset_with_valueless_features_is_learned():
    def make_word(number, deprel):
        digits = f"{number:04}"
        letters = "".join(chr(97 + int(digit)) for digit in digits)
        feats = f"A={digits[0]}|B={digits[1]}|C={digits[2]}|bare{digits[3]}"
        return Word("stem" + letters, "stem", "VERB", feats, deprel)

    numbers = random.Random(0).sample(range(3000), 2400)
    treebank = [
        [make_word(a, "root"), make_word(b, "dep")]
        for a, b in zip(numbers[::2], numbers[1::2], strict=True)
    ]
    parser = toy.train_pipeline(toy.format_conllu(treebank * 2, ["xpos"]))
    assert parser.info["whole_tags"] == 2400
    trees = parser.parse_all([[word.form for word in words] for words in treebank[:100]])
    assert toy.compute_exact_match(trees, treebank[:100], ("lemma", "feats")) > 0.9


def test_dev_scores_use_predicted_tags(pipeline):
    dev = toy.format_conllu(toy.generate_sentences(40, toy.UNSEEN_STEMS, seed=1))
    parsed = parse_bytes(pipeline, dev.encode(), retag=True)
    assert pipeline.info["dev"]["las"] == pp.evaluate(io.StringIO(dev), io.BytesIO(parsed)).las


def test_training_is_independent_of_jobs_and_source_type():
    text = toy.format_raw_text(toy.generate_sentences(20, toy.UNSEEN_STEMS))
    one = toy.train_pipeline(SMALL)
    assert toy.train_pipeline(SMALL, jobs=2).to_bytes() == one.to_bytes()
    trees = list(pp.read(io.StringIO(toy.format_conllu(SMALL))))
    assert pp.train(trees, pipeline=True, features="fast").parse_text(text) == one.parse_text(text)


def test_loaded_and_unpickled_models_produce_identical_output(pipeline, pipeline_file, gold):
    text = toy.format_raw_text(gold)
    expected = pipeline.parse_text(text, confidence=True)
    for copy in (pp.load(pipeline_file), pickle.loads(pickle.dumps(pipeline))):
        assert copy.parse_text(text, confidence=True) == expected


@pytest.mark.parametrize("tagger", ["knn", "naivebayes", SGDClassifier], ids=str)
def test_custom_tagger_classifier_round_trips(gold, tagger):
    parser, text = toy.train_pipeline(SMALL, tagger=tagger), toy.format_raw_text(gold)
    assert score_exact_match(parser, SMALL, ("form", "upos")) > 0.5
    assert pp.load(parser.to_bytes()).parse_text(text) == parser.parse_text(text)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tagger": "linearsmv"}, "--tagger.*linearsvm"),
        ({"tagger": "knn", "pipeline": False}, "--pipeline"),
        ({"settings": {"tagger.nonsense": 1}}, "--tagger.*nonsense"),
        ({"tagger_features": {"tag": ["word.form"]}}, "tags"),
        ({"tagger_features": {"tags": ["word.upos"]}}, "upos"),
        ({"tagger_features": {"tags": []}}, "no templates"),
    ],
)
def test_invalid_options_are_rejected_before_reading_data(options, message):
    with pytest.raises(pp.UserError, match=message):
        pp.train("missing.conllu", **{"pipeline": True} | options)
