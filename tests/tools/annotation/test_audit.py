"""Detection of annotation errors by `audit`."""

import json
import re

import numpy as np
import pytest
import toy_language as toy

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.errors import InputError, UserError
from pluggable_parser.tools.annotation.error_scores import ErrorScores, estimate_error_probabilities


@pytest.fixture
def corrupted(tmp_path):
    """A file with one wrong label and one wrong head, and the numbers of those two sentences."""
    trees = list(pp.read(sample.TRAIN))
    first_arcs = [[(word["deprel"], word["head"]) for word in tree[:2]] for tree in trees]
    numbers = [
        index + 1 for index, arcs in enumerate(first_arcs) if arcs == [("det", 2), ("nsubj", 3)]
    ][:2]
    trees[numbers[0] - 1][0]["deprel"] = "amod"
    trees[numbers[1] - 1][0]["head"] = 3
    trees[numbers[0] - 1][-1]["form"] = "<script>\x1b[31m"
    (path := tmp_path / "corrupted.conllu").write_text("".join(tree.serialize() for tree in trees))
    return path, numbers


def test_injected_errors_rank_first_with_location_and_correction(invoke_pparse, corrupted):
    path, (label_sentence, head_sentence) = corrupted
    suspects = json.loads(invoke_pparse("audit", path, "--json", "--top", 10).stdout)
    scores = [suspect["score"] for suspect in suspects]
    assert scores == sorted(scores, reverse=True)
    keys = "sentence", "word", "column", "has", "suggested"
    rows = {tuple(map(suspect.get, keys)) for suspect in suspects}
    assert rows >= {(label_sentence, 1, "deprel", "amod", "det"), (head_sentence, 1, "head", 3, 2)}
    lines = path.read_text().split("\n")
    for suspect in suspects:
        assert lines[suspect["line"] - 1].startswith(f"{suspect['word']}\t{suspect['form']}\t")


def test_table_and_html_report_escape_words(invoke_pparse, corrupted, tmp_path):
    table = invoke_pparse("audit", corrupted[0].name, "--top", 5).stdout
    assert (
        re.search(r"corrupted.conllu:\d+ +1 +\w+ +deprel +amod +det", table) and "\x1b" not in table
    )
    invoke_pparse("audit", corrupted[0].name, "--top", 5, "-o", "page.html")
    page = (tmp_path / "page.html").read_text()
    assert page.count("<svg") == 5 and "<script>" not in page and "&lt;script&gt;" in page


def test_sentence_numbers_are_preserved_when_sentences_are_skipped(corrupted):
    path, (label_sentence, _) = corrupted
    path.write_text("1\tloop\t_\tX\t_\t_\t1\tdep\t_\t_\n\n" + path.read_text())
    suspects = pp.audit(path, skip_invalid=True, top=5)
    assert (label_sentence + 1, "amod") in [(suspect.sentence, suspect.has) for suspect in suspects]


@pytest.mark.parametrize(
    "options", [{"system": "left-to-right"}, {"classifier": "logistic"}, {"features": "malt"}]
)
def test_any_system_and_classifier_can_audit(corrupted, options):
    path, (label_sentence, _) = corrupted
    assert (label_sentence, "amod") in [
        (suspect.sentence, suspect.has) for suspect in pp.audit(path, top=9, **options)
    ]


def test_pipeline_detects_incorrect_tags_and_lemmas_and_ignores_blanks(tmp_path):
    sentences = toy.generate_sentences(150)
    indices = [index for index, words in enumerate(sentences) if words[0].form == "Le"]
    changes = [{"upos": "NOUN"}, {"lemma": "la"}, {"feats": "Number=Plur"}, {"lemma": "_"}]
    for index, change in zip(indices[::9], changes, strict=False):
        sentences[index][0] = sentences[index][0]._replace(**change)
    (path := tmp_path / "toy.conllu").write_text(toy.format_conllu(sentences))
    suspects = {
        (suspect.sentence - 1, suspect.column, suspect.suggested)
        for suspect in pp.audit(path, pipeline=True, top=12)
    }
    assert suspects >= {
        (indices[0], "upos", "DET"),
        (indices[9], "lemma", "le"),
        (indices[18], "feats", "_"),
    }
    assert indices[27] not in [sentence for sentence, _, _ in suspects]
    lemma_suspects = pp.audit(path, column="lemma")
    assert {suspect.column for suspect in lemma_suspects} == {"lemma"}
    assert lemma_suspects[0].sentence - 1 == indices[9]


def test_column_is_filtered_before_top_is_applied(pparse, corrupted):
    path, (_, head_sentence) = corrupted
    suspects = json.loads(pparse("audit", path, "--column", "HEAD", "--json", "--top", 4).stdout)
    assert [suspect["column"] for suspect in suspects] == ["head"] * 4
    assert head_sentence in [suspect["sentence"] for suspect in suspects]
    assert all(0 < suspect["score"] <= 1 for suspect in suspects)


def test_unknown_or_empty_column_is_rejected():
    with pytest.raises(UserError, match=r"lemmas.*lemma"):
        pp.audit(sample.TRAIN, column=["head", "lemmas"])
    with pytest.raises(InputError, match="cannot audit the column xpos"):
        pp.audit(sample.TRAIN, column="xpos")


@pytest.mark.parametrize(("error_rate", "scale"), [(0.005, 1), (0.03, 1), (0.03, 40)])
def test_probabilities_match_error_frequency_for_any_rate_and_scale(error_rate, scale):
    rng, cell_count = np.random.default_rng(0), 40_000
    is_error = rng.random(cell_count) < error_rate
    scores = scale * rng.normal(np.where(is_error, 2, -1.5))
    simulated_scores = scale * rng.normal(2, size=3000)
    probabilities = estimate_error_probabilities(
        ErrorScores("upos", None, None, scores, simulated_scores, cell_count)
    )
    assert ((probabilities > 0) == (scores > 0)).all()
    assert (np.diff(probabilities[scores.argsort()]) >= 0).all()
    for low, high in (0, 0.2), (0.2, 0.8), (0.8, 1):
        in_bin = (low < probabilities) & (probabilities <= high)
        assert probabilities[in_bin].mean() == pytest.approx(is_error[in_bin].mean(), abs=0.1)


def test_helper_is_trained_on_but_not_audited(corrupted):
    path, (label_sentence, _) = corrupted
    trees = list(pp.read(path))
    suspects = pp.audit(
        trees[label_sentence - 1 : label_sentence + 1], helper=trees[label_sentence + 1 :]
    )
    assert (suspects[0].sentence, suspects[0].has, suspects[0].line) == (1, "amod", None)
    assert {suspect.sentence for suspect in suspects} <= {1, 2}


def test_unannotated_arcs_are_not_reported(corrupted):
    path, (label_sentence, head_sentence) = corrupted
    trees, blanked_words = list(pp.read(path)), set()
    for number in set(range(1, len(trees) + 1, 2)) - {label_sentence, head_sentence}:
        first_word, *_, last_word = (word for word in trees[number - 1] if type(word["id"]) is int)
        first_word["head"], last_word["deprel"] = None, "_"
        blanked_words |= {(number, 1, "head"), (number, 1, "deprel")}
        blanked_words.add((number, last_word["id"], "deprel"))
    suspects = {(suspect.sentence, suspect.word, suspect.column) for suspect in pp.audit(trees)}
    assert suspects >= {(label_sentence, 1, "deprel"), (head_sentence, 1, "head")}
    assert not suspects & blanked_words
