from collections import Counter

import pytest

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.treebank.summary import find_typos


@pytest.mark.parametrize(
    ("column", "rare", "common"),
    [
        ("upos", "NUON", "NOUN"),
        ("upos", "Verb", "VERB"),
        ("upos", "DTE", "DET"),
        ("deprel", "dett", "det"),
        ("deprel", "nsub", "nsubj"),
        ("deprel", "nmod:pos", "nmod:poss"),
        ("xpos", "nnp", "NNP"),
    ],
)
def test_typo_is_detected(column, rare, common):
    assert list(find_typos(column, Counter({common: 100, rare: 2}))) == [(rare, common)]


@pytest.mark.parametrize(
    ("column", "rare", "common"),
    [
        ("upos", "ADV", "ADP"),
        ("deprel", "csubj", "nsubj"),
        ("xpos", "NNPS", "NNP"),
        ("xpos", "RP", "PR"),
    ],
)
def test_valid_rare_tag_is_not_reported(column, rare, common):
    assert list(find_typos(column, Counter({common: 1000, rare: 1}))) == []


def test_check_reports_tag_counts_typos_and_missing_arcs(invoke_pparse, tmp_path):
    lines = "".join(tree.serialize() for tree in pp.read(sample.TRAIN)).split("\n")
    typo_index, blank_index = [index for index, line in enumerate(lines) if "\tNOUN\t" in line][5:7]
    lines[typo_index] = lines[typo_index].replace("NOUN", "NUON")
    lines[blank_index] = "\t".join([*lines[blank_index].split("\t")[:6], "_", "_", "_", "_"])
    (tmp_path / "t.conllu").write_text("\n".join(lines))
    output = invoke_pparse("check", "t.conllu").stdout
    assert (
        f"t.conllu, line {typo_index + 1}: UPOS NUON (1 in total) may be a typo for NOUN" in output
    )
    assert f"1 heads and 1 labels; the first at t.conllu, line {blank_index + 1}" in output
    assert "NUON 1" in output
