"""`pparse stats`, on a worked example and against reference implementations."""

import json
import random
from statistics import mean

import pytest
from click.testing import CliRunner
from trees import find_ancestors, format_conll, is_crossing_arc, make_random_tree

from pluggable_parser import cli
from pluggable_parser.treebank.formats import streams


def format_words(words):
    """Return a CoNLL-U sentence for `words`, each of which is written `UPOS/HEAD/DEPREL`."""
    rows = enumerate((word.split("/") for word in words.split()), 1)
    lines = (f"{n}\tw\t_\t{tag}\t_\t_\t{head}\t{label}\t_\t_\n" for n, (tag, head, label) in rows)
    return "".join(lines) + "\n"


def run_stats(text, *arguments):
    result = CliRunner().invoke(cli.pparse, ["stats", *arguments], text, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout.splitlines()


CORPUS = (
    "# newdoc id = a\x1b\n"
    # "Dogs that bark and are loud chase cats and mice": root, acl:relcl and one conj are clauses.
    + format_words(
        "NOUN/7/nsubj PRON/3/nsubj VERB/1/acl:relcl CCONJ/6/cc AUX/6/cop ADJ/3/conj VERB/0/root "
        "NOUN/7/obj CCONJ/10/cc NOUN/8/conj"
    )
    + format_words("INTJ/0/root")
    + format_words("X/_/_ X/1/dep X/1/ccomp X/0/root")
    + "# newdoc id = unparsed\n"
    + format_words("X/_/_")
)


def test_statistics_match_expected_values():
    first, second = map(json.loads, run_stats(CORPUS, "--output-format", "jsonl"))
    assert first == {
        "document_id": "a\x1b",
        "sentences": 3,
        "words": 15,
        "mean_sentence_length": 5,
        "mean_dependency_distance": pytest.approx(19 / 9),
        "mean_tree_depth": (4 + 0) / 2,
        "clauses_per_sentence": (3 + 1) / 2,
        "non_projective_share": 0,
    }
    assert list(second.values()) == ["unparsed", 1, 1, 1, None, None, None, None]


def test_text_is_aligned_and_escaped():
    assert run_stats(CORPUS) == [
        "Document  Sentences    Words  Length  Distance  Depth  Clauses  Non-projective",
        r"a\x1b             3       15    5.00      2.11   2.00     2.00           0.00%",
        "unparsed          1        1    1.00         –      –        –               –",
    ]


def test_statistics_match_reference_for_random_multi_chunk_documents(monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 700)
    rng = random.Random(0)
    documents = [
        [make_random_tree(rng, rng.randint(2, 20)) for _ in range(rng.randint(1, 8))]
        for _ in range(10)
    ]
    text = "".join(f"# newdoc id = same\n{format_conll(trees)}" for trees in documents)
    rows = map(json.loads, run_stats(text, "--output-format", "jsonl"))
    for trees, row in zip(documents, rows, strict=True):
        arcs = [(heads, word) for heads in trees for word, head in enumerate(heads, 1) if head]
        depths = [
            max(len(find_ancestors(heads, word + 1)) - 1 for word in range(len(heads)))
            for heads in trees
        ]
        assert list(row.values())[1:] == pytest.approx(
            [
                len(trees),
                sum(map(len, trees)),
                mean(map(len, trees)),
                mean(abs(heads[word - 1] - word) for heads, word in arcs),
                mean(depths),
                None,  # the labels are not UD's
                mean(is_crossing_arc(heads, word) for heads, word in arcs),
            ]
        )
