import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.errors import InputError, ModelError, UserError
from pluggable_parser.pipeline.loading import load
from pluggable_parser.pipeline.storage.model_file import deserialize_model, serialize_model
from pluggable_parser.stages.options import ParseOptions
from pluggable_parser.treebank.sources import read_treebank
from pluggable_parser.treebank.token_lists import get_syntactic_words


def extract_arcs(trees):
    return [[(word["head"], word["deprel"]) for word in tree] for tree in trees]


def flatten_words(trees):
    return [word for tree in trees for word in get_syntactic_words(tree)]


def assert_valid_tree(tree):
    heads = [word["head"] for word in tree]
    assert heads.count(0) == 1
    assert [word["deprel"] == "root" for word in tree] == [head == 0 for head in heads]
    reached_words = [0]
    for head in reached_words:
        reached_words += [word for word, word_head in enumerate(heads, 1) if word_head == head]
    assert len(reached_words) == len(heads) + 1


def generate_sentences(count, length_limit):
    random = np.random.default_rng(0)
    words = [(word["form"], word["upos"]) for word in flatten_words(pp.read(sample.TEST))]
    words += [("𝔘" * 300, "NOUN"), ("a b", "VERB"), ("_", "PUNCT")] * 10
    sizes = random.integers(1, length_limit, count)
    return [[words[index] for index in random.integers(len(words), size=size)] for size in sizes]


def test_las_exceeds_threshold(pointer_parser):
    assert pp.evaluate(sample.TEST, pointer_parser.parse_all(sample.TEST)).las > 70


@pytest.mark.parametrize("beam", [1, 4])
def test_random_sentences_produce_valid_labelled_trees(pointer_parser, beam):
    sentences = generate_sentences(60, 25)
    for sentence, tree in zip(
        sentences, pointer_parser.parse_all(sentences, beam=beam), strict=True
    ):
        assert [word["form"] for word in tree] == [form for form, _ in sentence]
        assert_valid_tree(tree)


def test_sentence_length_limit_is_enforced(left_to_right):
    assert_valid_tree(left_to_right.parse([("the", "DET"), ("dog", "NOUN")] * 1000))
    with pytest.raises(InputError, match="2,000"):
        left_to_right.parse([("dog", "NOUN")] * 2001)


def test_prediction_is_batch_independent(pointer_parser):
    test = read_treebank(sample.TEST)
    batched_prediction = pointer_parser.parsing_stage.predict(
        test, ParseOptions(confidence=True), None
    )
    for sentence in np.arange(0, len(test), 4)[:, None]:
        unbatched_prediction = pointer_parser.parsing_stage.predict(
            test.select_sentences(sentence), ParseOptions(confidence=True), None
        )
        words = test.get_word_indices(sentence)
        assert (
            unbatched_prediction.arcs.heads.tolist()
            == batched_prediction.arcs.heads[words].tolist()
        )
        assert unbatched_prediction.confidence_features[:, -1] == pytest.approx(
            batched_prediction.confidence_features[words, -1], abs=1e-4
        )


def test_concurrent_parses_are_identical_and_restore_thread_count(pointer_parser):
    test, thread_count = read_treebank(sample.TEST), torch.get_num_threads()

    def compute_confidence_features(_):
        return pointer_parser.parsing_stage.predict(
            test, ParseOptions(confidence=True), None
        ).confidence_features.tobytes()

    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(compute_confidence_features, range(6))) == {
            compute_confidence_features(0)
        }
    assert torch.get_num_threads() == thread_count


def test_serialized_copies_parse_identically(pointer_parser):
    expected = extract_arcs(pointer_parser.parse_all(generate_sentences(20, 15)))
    for copy in load(pointer_parser.to_bytes()), pickle.loads(pickle.dumps(pointer_parser)):
        assert extract_arcs(copy.parse_all(generate_sentences(20, 15))) == expected
        assert copy.to_bytes() == pointer_parser.to_bytes()


def test_incorrect_arcs_have_lower_confidence(pointer_parser):
    gold = flatten_words(pp.read(sample.TEST))
    predicted = flatten_words(pointer_parser.parse_all(sample.TEST, confidence=True))
    confidence = np.array([float(word["misc"]["Confidence"]) for word in predicted])
    is_correct = np.array([a == b for a, b in zip(*extract_arcs([gold, predicted]), strict=True)])
    assert confidence[is_correct].mean() > confidence[~is_correct].mean() + 0.15


def test_keep_arcs_constrains_tree(left_to_right):
    words = [("The", "DET"), ("dog", "NOUN"), ("slept", "VERB"), (".", "PUNCT")]
    sentence = [{"form": form, "upos": tag} for form, tag in words]
    assert left_to_right.parse(sentence)[1]["head"] == 3
    sentence[2] |= {"head": 2, "deprel": "acl"}
    tree = left_to_right.parse(sentence, keep_arcs=True)
    assert (tree[2]["head"], tree[2]["deprel"]) == (2, "acl")
    assert_valid_tree(tree)


def test_overflowing_weights_produce_valid_trees(pointer_parser):
    stored = deserialize_model(pointer_parser.to_bytes())
    for weights in stored["stages"][0]["state"]["weights"].values():
        weights *= 1e30
    for tree in load(serialize_model(stored)).parse_all(generate_sentences(5, 9), confidence=True):
        assert_valid_tree(tree)


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda model: model["settings"].update(lstm_size=100_000, layers=16),  # terabytes
        lambda model: model["settings"].update(layers=10**9),
        lambda model: model["settings"].update(beam=10**9),
        lambda model: model["settings"].update(beam=0),
        lambda model: model.update(system="arc-eager"),
        lambda model: model["weights"].pop("root"),
        lambda model: model["weights"]["root"].fill(np.nan),
        lambda model: model["weights"].update(root=model["weights"]["root"].astype(np.int32)),
        lambda model: model["lexicon"]["entries"]["words"].append("form more"),
        lambda model: model["lexicon"]["columns"].append("deprel"),
    ],
)
def test_corrupt_model_is_rejected(left_to_right, corrupt):
    stored = deserialize_model(left_to_right.to_bytes())
    corrupt(stored["stages"][0]["state"])
    with pytest.raises(ModelError, match="corrupt"):
        load(serialize_model(stored))


def test_missing_torch_error_names_extra(left_to_right, monkeypatch):
    content = left_to_right.to_bytes()
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ModelError, match=r"^the pointer network needs.*pip install '.\[torch\]'"):
        load(content)
    with pytest.raises(UserError, match=r"pip install '.\[torch\]'"):
        pp.train(sample.TRAIN, classifier="pointer")


def test_missing_gpu_raises_user_error(left_to_right, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(UserError, match="no GPU"):
        left_to_right.parse([("Go", "VERB")], device="cuda")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("system", ["left-to-right", "top-down"])
def test_gpu_trained_model_parses_on_cpu_and_gpu(train_tiny, system):
    trained_parser = train_tiny(settings={"epochs": 12, "device": "cuda"}, system=system)
    parser = load(trained_parser.to_bytes())
    for device in "cpu", "cuda":
        assert pp.evaluate(sample.TEST, parser.parse_all(sample.TEST, device=device)).las > 70
