"""A pipeline fills the blank cells of tokenised or CoNLL input, and preserves the other cells."""

import io
import random

import pytest
import toy_language as toy
from trees import get_heads, is_tree, parse_bytes

import pluggable_parser as pp

WORDS = ["Le", "bako", "rumed", "le", "tikos", "."]
TAGS = ["DET", "NOUN", "VERB", "DET", "NOUN", "PUNCT"]
LEMMAS = ["le", "bako", "rumar", "le", "tiko", "."]
BLANK_COLUMNS = toy.COLUMNS[1:]


def split_rows(content):
    return [line.split("\t") for line in content.split("\n")]


def join_rows(rows):
    return "\n".join(map("\t".join, rows))


def parse_file_and_objects(parser, content, **options):
    """Return the output for the file `content`, and check that `TokenList` input matches."""
    output = parse_bytes(parser, content.encode(), **options).decode()
    trees = parser.parse_all(list(pp.read(io.StringIO(content))), **options)
    assert "".join(tree.serialize() for tree in trees) == output
    return output


def test_all_tokenized_input_types_produce_equal_output(pipeline):
    text_output = parse_bytes(pipeline, " ".join(WORDS).encode(), format="text")
    comments = f"# sent_id = 1\n# text = {' '.join(WORDS)}\n".encode()
    for tree in (
        pipeline.parse(WORDS),
        pipeline.parse(list(zip(WORDS, TAGS, strict=True))),
        pipeline.parse([{"form": word} for word in WORDS]),
    ):
        assert [(word["upos"], word["lemma"]) for word in tree] == list(
            zip(TAGS, LEMMAS, strict=True)
        )
        assert comments + tree.serialize().encode() == text_output
    malttab = join_rows(zip(WORDS, TAGS, strict=True)).encode()
    assert comments + parse_bytes(pipeline, malttab, format="malttab") == text_output


def test_input_words_are_not_retokenized(pipeline):
    words = ["Le", "bako.", "Le", "du", "rumedlo", "a b"]
    assert toy.get_forms(pipeline.parse_all([words, []])) == [words, []]


def test_blank_columns_are_filled_without_force(pipeline, gold):
    output = parse_file_and_objects(pipeline, toy.format_conllu(gold, BLANK_COLUMNS))
    assert toy.compute_exact_match(pp.read(io.StringIO(output)), gold, toy.COLUMNS) > 0.8


@pytest.mark.parametrize("fraction", [0.02, 0.5, 0.95])
def test_input_cells_are_preserved(pipeline, gold, fraction):
    rng, rows = random.Random(fraction), split_rows(toy.format_conllu(gold))
    words = [row for row in rows if row[0].isdigit()]
    for row in words:
        # Some cells are another word's, and so fit neither this one nor its other cells.
        source = [
            rng.choice(words)[index] if rng.random() < 0.2 else row[index] for index in range(10)
        ]
        row[2:6] = [cell if rng.random() < fraction else "_" for cell in source[2:6]]
    words[0][2:6] = "e\u0301", "noun", "NEW", "Z=1|A=2"
    for row, parsed_row in zip(
        rows, split_rows(parse_file_and_objects(pipeline, join_rows(rows))), strict=True
    ):
        if row[0].isdigit():
            assert "_" not in parsed_row[1:5]
            parsed_row[2:8] = [
                "_" if cell == "_" else output
                for cell, output in zip(row[2:6], parsed_row[2:6], strict=True)
            ] + row[6:8]
        assert parsed_row == row


def test_predictions_are_consistent_with_an_input_cell(pipeline):
    words = [{"form": word} for word in WORDS]
    for input_cell in ({"upos": "VERB"}, {"xpos": "vePres"}, {"feats": {"Tense": "Pres"}}):
        word = pipeline.parse([*words[:4], words[4] | input_cell, words[5]])[4]
        assert (word["upos"], word["xpos"], word["lemma"]) == ("VERB", "vePres", "tikar")


def test_blank_feats_is_preserved_if_the_sentence_has_feats(pipeline):
    words = [{"form": form, "upos": tag} for form, tag in zip(WORDS, TAGS, strict=True)]
    assert pipeline.parse(words)[1]["feats"] == {"Number": "Sing"}
    words[2]["feats"] = "Tense=Past"
    assert pipeline.parse(words)[1]["feats"] is None


def test_unknown_tagset_is_rejected_unless_retagged(pipeline, gold):
    other_tagset = toy.format_conllu(
        [[word._replace(upos=word.upos[::-1], lemma="x") for word in words] for words in gold]
    )
    with pytest.raises(pp.InputError, match=r"another tagset(?s:.*)--retag"):
        parse_bytes(pipeline, other_tagset.encode())
    assert parse_file_and_objects(pipeline, other_tagset, retag=True) == parse_file_and_objects(
        pipeline, toy.format_conllu(gold, BLANK_COLUMNS)
    )


def test_missing_columns_are_added(pipeline):
    lines = [f"{id}\t{word}\tmine\n" for id, word in enumerate(WORDS, 1)]
    content = "".join(["# global.columns = ID FORM MY:NOTE\n", *lines]).encode()
    (tree,) = pp.read(io.BytesIO(parse_bytes(pipeline, content)))
    assert [(word["upos"], word["lemma"]) for word in tree] == list(zip(TAGS, LEMMAS, strict=True))
    assert all("mine" in word.values() for word in tree)


@pytest.mark.parametrize("retag", [False, True])
def test_skipped_sentence_retains_input_cells(pipeline, gold, retag):
    invalid_text = toy.format_conllu(gold[:1]).replace("\n1\t", "\n7\t")
    valid_text = toy.format_conllu(gold[1:], BLANK_COLUMNS)
    options = {"skip_invalid": True, "retag": retag, "confidence": True}
    skipped_output, remaining_output = parse_bytes(
        pipeline, (invalid_text + valid_text).encode(), **options
    ).split(b"\n\n", 1)
    assert [row[:6] for row in split_rows(skipped_output.decode())] == [
        row[:6] for row in split_rows(invalid_text.strip())
    ]
    assert remaining_output == parse_bytes(pipeline, valid_text.encode(), **options)


def test_keep_arcs_preserves_arcs_and_predicts_tags(pipeline):
    words = [{"form": word} for word in WORDS]
    words[1] |= {"head": 5, "deprel": "obl"}
    tree = pipeline.parse(words, keep_arcs=True, confidence=True)
    assert (tree[1]["head"], tree[1]["deprel"], tree[1]["misc"]) == (
        5,
        "obl",
        {"Confidence": "1.000"},
    )
    assert [word["upos"] for word in tree] == TAGS
    assert is_tree(get_heads(tree))


@pytest.mark.parametrize(
    "option", [{"beam": 4}, {"keep_arcs": True}, {"retag": True}, {"skip_invalid": True}], ids=str
)
def test_parse_options_apply_to_raw_text(pipeline, gold, option):
    trees = pipeline.parse_text(toy.format_raw_text(gold), confidence=True, **option)
    assert toy.compute_exact_match(trees, gold, toy.COLUMNS) > 0.8
    assert all(is_tree(get_heads(tree)) for tree in trees)
    words = [word for tree in trees for word in toy.get_words(tree)]
    assert all(0 <= float(word["misc"]["Confidence"]) <= 1 for word in words)
