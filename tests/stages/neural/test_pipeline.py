import io
import pickle
import random

import pytest
import torch
import toy_language as toy

import pluggable_parser as pp
from pluggable_parser.errors import InputError, UserError
from pluggable_parser.stages.neural import boundary_scorer
from pluggable_parser.stages.neural.encoder_segmenter import EncoderSegmenter
from pluggable_parser.stages.neural.network import Network

GOLD = toy.generate_sentences(40, toy.UNSEEN_STEMS, seed=2)


@pytest.fixture(scope="module")
def train(train_tiny):
    def train_pipeline(content, settings=(), **options):
        return train_tiny(io.StringIO(content), settings, pipeline=True, **options)

    return train_pipeline


@pytest.fixture(scope="module")
def pipeline(train):
    dev = io.StringIO(toy.format_conllu(toy.generate_sentences(30, toy.UNSEEN_STEMS, seed=1)))
    return train(toy.format_conllu(toy.generate_sentences(200)), {"epochs": 8}, dev=dev)


def test_single_stage_annotates_unseen_words_in_raw_text(pipeline):
    assert [stage.fills for stage in pipeline.stages] == [
        (),  # the segmenter
        (),  # the normaliser
        ["upos", "xpos", "feats", "lemma", "head", "deprel"],
    ]
    trees = pipeline.parse_text(toy.format_raw_text(GOLD), confidence=True)
    assert toy.compute_exact_match(trees, GOLD, toy.COLUMNS) > 0.85
    assert pp.evaluate(io.StringIO(toy.format_conllu(GOLD)), trees).las > 85


def test_network_scores_determine_tags_and_lemmas(pipeline):
    inverted_pipeline = pickle.loads(pickle.dumps(pipeline))
    with torch.no_grad():
        inverted_pipeline.parsing_stage.model.network.parts.weight *= -100
    untagged_text = toy.format_conllu(GOLD, blank_columns=toy.COLUMNS[1:])
    assert (
        toy.compute_exact_match(
            inverted_pipeline.parse_all(io.StringIO(untagged_text)), GOLD, ["upos"]
        )
        < 0.2
    )
    tagged_text = toy.format_conllu(GOLD, blank_columns=["lemma"])
    assert (
        toy.compute_exact_match(
            inverted_pipeline.parse_all(io.StringIO(tagged_text)), GOLD, ["lemma"]
        )
        < 0.5
    )


def test_input_cells_are_preserved_and_constrain_predictions(pipeline):
    words = [{"form": "Le"}, {"form": "zukos", "upos": "VERB"}, {"form": "ya", "lemma": "mine"}]
    _, verb, adverb = pipeline.parse(words)
    assert (verb["upos"], [*verb["feats"]], verb["lemma"]) == ("VERB", ["Tense"], "zukar")
    assert adverb["lemma"] == "mine"
    assert pipeline.parse(words, retag=True)[2]["lemma"] == "ya"


def test_unknown_tagset_is_rejected_unless_retagged(pipeline):
    foreign_tagset = toy.format_conllu(
        [[word._replace(upos=f"T{word.upos}") for word in words] for words in GOLD]
    )
    with pytest.raises(InputError, match="--retag"):
        list(pipeline.parse_all(io.StringIO(foreign_tagset)))
    assert (
        toy.compute_exact_match(
            pipeline.parse_all(io.StringIO(foreign_tagset), retag=True), GOLD, ["upos"]
        )
        > 0.8
    )


def test_dev_scores_use_predicted_columns(train):
    dev = [[word._replace(lemma="other") for word in words] for words in GOLD]
    scores = train(
        toy.format_conllu(toy.generate_sentences(30)), dev=io.StringIO(toy.format_conllu(dev))
    ).info["dev"]
    assert scores["lemmas"] == 0


def test_serialized_copies_parse_identically(pipeline):
    text = toy.format_raw_text(GOLD)
    for copy in pp.load(pipeline.to_bytes()), pickle.loads(pickle.dumps(pipeline)):
        assert copy.parse_text(text) == pipeline.parse_text(text)
        assert copy.to_bytes() == pipeline.to_bytes()


@pytest.mark.parametrize(
    "blank", [["lemma"], ["upos", "xpos", "feats"], ["upos", "feats"], toy.COLUMNS[1:]]
)
@pytest.mark.parametrize("size", [1, 9])
def test_pipeline_predicts_only_annotated_columns(train, blank, size):
    parser = train(toy.format_conllu(toy.generate_sentences(size), blank), system="top-down")
    assert set(parser.parsing_stage.word_columns) == set(toy.COLUMNS[1:]) - set(blank)
    assert parser.parse_text("Le zuko bamed le riko.")


def test_encoder_segmenter_is_used_only_if_it_reduces_errors(train, encoder_directory):
    """Two syllables form one word if they are equal, which the shape templates cannot detect."""
    rng = random.Random(0)

    def generate_sentence():
        first_word, second_word = rng.choices(["the", "dog"], k=2)
        forms = (
            [f"{first_word} {second_word}"]
            if first_word == second_word
            else [first_word, second_word]
        )
        return [
            toy.Word(form, form, "X", "_", "dep" if index else "root")
            for index, form in enumerate([*forms, "."])
        ]

    options = {"settings": {"encoder": encoder_directory, "epochs": 1}}
    shape_features = {"gaps": ["word.shape + word.next.shape + word.prev.shape"]}
    parser = train(
        toy.format_conllu([generate_sentence() for _ in range(700)]),
        tagger_features=shape_features,
        **options,
    )
    assert isinstance(parser.stages[0], EncoderSegmenter)
    gold = [generate_sentence() for _ in range(50)]
    for candidate in parser, pp.load(parser.to_bytes(), trusted=[encoder_directory]):
        assert toy.compute_exact_match(candidate.parse_text(toy.format_raw_text(gold)), gold) > 0.8
    assert not isinstance(
        train(toy.format_conllu(toy.generate_sentences(99)), **options).stages[0], EncoderSegmenter
    )


def test_boundary_scorer_holds_out_only_gold_sentences(train, encoder_directory, monkeypatch):
    treebanks, training_text = [], boundary_scorer.build_training_text
    monkeypatch.setattr(
        boundary_scorer,
        "build_training_text",
        lambda treebank: treebanks.append(treebank) or training_text(treebank),
    )
    gold = toy.generate_sentences(16)
    train(
        toy.format_conllu(gold),
        {"encoder": encoder_directory, "epochs": 1},
        helper=io.StringIO(toy.format_conllu(GOLD)),
    )
    _, held_out = treebanks
    # Augmentation inserts tokens such as mentions, which no toy sentence contains.
    toy_forms = {word.form for words in [*gold, *GOLD] for word in words}
    assert [form for form in held_out.columns["form"].strings() if form in toy_forms] == [
        word.form for words in gold[-2:] for word in words
    ]


def test_gpu_out_of_memory_raises_user_error(pipeline, train, monkeypatch):
    def raise_oom_error(*_):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(Network, "encode_batch", raise_oom_error)
    with pytest.raises(UserError, match=r"out of memory.*--device cpu"):
        pipeline.parse_text("Le zuko.")
    with pytest.raises(UserError, match="lower batch_words"):
        train(toy.format_conllu(GOLD))
