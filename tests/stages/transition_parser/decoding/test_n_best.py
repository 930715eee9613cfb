"""N-best parsing, with every kind of parser."""

import pytest
from trees import parse_bytes

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.errors import UserError

SMALL_NETWORK = {"epochs": 3, "layers": 1, "lstm_size": 16}
CONFIGS = {
    "arc-eager": {},
    "joint": {"features": "malt"},
    "swap": {"system": "swap"},
    "ranker": {"system": "left-to-right"},
    "perceptron": {"classifier": "perceptron", "settings": {"epochs": 1}},
    "pointer": {"classifier": "pointer", "settings": SMALL_NETWORK},
    "top-down": {"classifier": "pointer", "system": "top-down", "settings": SMALL_NETWORK},
}
TEST = list(pp.read(sample.TEST))[:12]


@pytest.fixture(scope="module", params=CONFIGS)
def configured_parser(request):
    return pp.train(sample.TRAIN, sentences=40, jobs=1, **CONFIGS[request.param])


@pytest.fixture(scope="module")
def pipeline():
    return pp.train(sample.TRAIN, sentences=40, pipeline=True)


def get_arc_tuple(tree):
    return tuple((word["head"], word["deprel"]) for word in tree)


def group_by_sentence(trees):
    """Split the output of `n_best` into one list of trees per sentence."""
    groups = []
    for tree in trees:
        if tree.metadata.get("rank", "1") == "1":
            groups.append([])
        groups[-1].append(tree)
    return groups


def test_trees_are_distinct_sorted_and_start_with_beam_parse(configured_parser):
    groups = group_by_sentence(configured_parser.parse_all(TEST, n_best=4, beam=12))
    for trees, best_tree in zip(groups, configured_parser.parse_all(TEST, beam=12), strict=True):
        scores = [float(tree.metadata["score"]) for tree in trees]
        assert [int(tree.metadata["rank"]) for tree in trees] == [*range(1, len(trees) + 1)]
        assert scores == sorted(scores, reverse=True)
        assert get_arc_tuple(trees[0]) == get_arc_tuple(best_tree)
        assert len(set(map(get_arc_tuple, trees))) == len(trees) <= 4
        assert pp.evaluate(trees, trees).las == 100  # `evaluate` rejects invalid gold trees
    assert sum(map(len, groups)) > 3 * len(TEST)


def test_parse_file_matches_parse_all(configured_parser):
    text = "".join(tree.serialize() for tree in TEST)
    expected = "".join(tree.serialize() for tree in configured_parser.parse_all(TEST, n_best=3))
    assert parse_bytes(configured_parser, text.encode(), n_best=3).decode() == expected


def test_short_sentence_has_fewer_trees_than_requested(configured_parser):
    words = [("dogs", "NOUN"), ("bark", "VERB")]
    trees = configured_parser.parse_all([words[:1], words], n_best=50, force=True)
    one_word_trees, two_word_trees = group_by_sentence(trees)
    assert len(one_word_trees) == 1
    assert {tuple(word["head"] for word in tree) for tree in two_word_trees} == {(2, 0), (0, 1)}


def test_every_tree_satisfies_arc_constraints(pipeline):
    words = [{"form": form} for form in ["The", "dog", "saw", "a", "cat", "."]]
    words[4] |= {"head": 1, "deprel": "custom"}
    trees = list(pipeline.parse_all([words], n_best=5, keep_arcs=True))
    assert {get_arc_tuple(tree)[4] for tree in trees} == {(1, "custom")}
    assert len(set(map(get_arc_tuple, trees))) == len(trees) > 1


def test_newdoc_is_written_once_and_input_ranks_are_replaced(pipeline):
    output = parse_bytes(pipeline, b"The dog saw a cat. It ran.", format="raw", n_best=2)
    assert output.count(b"# newdoc") == 1 and output.count(b"# rank = ") == 4
    assert parse_bytes(pipeline, output, n_best=1).count(b"# rank = ") == 4


def test_skipped_sentence_and_trailing_comment_are_written_once(pipeline):
    text = "1\tbroken\n\n" + TEST[0].serialize() + "# the end\n"
    output = parse_bytes(pipeline, text.encode(), n_best=2, skip_invalid=True).decode()
    assert output.startswith("1\tbroken") and output.count("broken") == 1
    assert output.endswith("\n\n# the end\n") and output.count("# rank") == 2


def test_unsupported_uses_of_n_best_are_rejected(pipeline):
    for method in pipeline.parse, pipeline.parse_text:
        with pytest.raises(UserError, match="use parse_all"):
            method("Hush", n_best=2)
    for options, message in ({"n_best": 0}, "from 1"), ({"n_best": 2, "confidence": True}, "both"):
        with pytest.raises(UserError, match=message):
            list(pipeline.parse_all(TEST, **options))
