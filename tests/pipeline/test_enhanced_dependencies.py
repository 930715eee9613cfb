"""A sentence with predicted arcs loses the DEPS and empty nodes of the input, in every API."""

import copy
import io
import random

import conllu
import pytest
from click.testing import CliRunner
from trees import parse_bytes
from udtools import udeval

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.cli import parse, select, vote
from pluggable_parser.treebank.corpus import ALL_COLUMNS
from pluggable_parser.treebank.formats import streams
from pluggable_parser.treebank.formats.writer import serialize_treebank
from pluggable_parser.treebank.sources import read_treebank

STANDARD_COLUMNS = "ID FORM LEMMA UPOS XPOS FEATS HEAD DEPREL DEPS MISC"
ENHANCED = """\
# sent_id = 1
# text = The dog slept.
0.1\tgap\t_\tX\t_\t_\t_\t_\t3:dep\t_
1-2\tThedog\t_\t_\t_\t_\t_\t_\t_\t_
1\tThe\t_\tDET\t_\t_\t2\tdet\t2:det\tBare|A=1
2\tdog\t_\tNOUN\t_\t_\t3\tnsubj\t3:nsubj|2.1:nsubj\t_
2.1\tslept\t_\tVERB\t_\t_\t_\t_\t3:conj\tCopyOf=3
2.2\tslept\t_\tVERB\t_\t_\t_\t_\t3:conj\tCopyOf=3
3\tslept\t_\tVERB\t_\t_\t0\troot\t0:root\tSpaceAfter=No
4\t.\t_\tPUNCT\t_\t_\t3\tpunct\t3:punct\t_
4.1\tgap\t_\tX\t_\t_\t_\t_\t3:dep\t_

"""
BASIC = """\
# sent_id = 1
# text = The dog slept.
1-2\tThedog\t_\t_\t_\t_\t_\t_\t_\t_
1\tThe\t_\tDET\t_\t_\t2\tdet\t_\tBare|A=1
2\tdog\t_\tNOUN\t_\t_\t3\tnsubj\t_\t_
3\tslept\t_\tVERB\t_\t_\t0\troot\t_\tSpaceAfter=No
4\t.\t_\tPUNCT\t_\t_\t3\tpunct\t_\t_

"""
MISSING_HEAD = ENHANCED.replace("\t2\tdet\t", "\t_\tdet\t")
MISSING_LABEL = ENHANCED.replace("\t2\tdet\t", "\t2\t_\t")
CONLL_X = """\
1\tThe\t_\tDET\t_\t_\t2\tdet\t2\tdet
2\tdog\t_\tNOUN\t_\t_\t3\tnsubj\t3\tnsubj
3\tslept\t_\tVERB\t_\t_\t0\troot\t0\troot

"""
BLANK_CONLL_X = """\
1\tThe\t_\tDET\t_\t_\t2\tdet\t_\t_
2\tdog\t_\tNOUN\t_\t_\t3\tnsubj\t_\t_
3\tslept\t_\tVERB\t_\t_\t0\troot\t_\t_

"""


def serialize_trees(trees):
    return "".join(tree.serialize() for tree in trees)


def parse_to_file(parser, text, **options):
    return parse_bytes(parser, text.encode(), jobs=1, **options).decode()


def parse_file_to_trees(parser, text, **options):
    return serialize_trees(parser.parse_all(io.StringIO(text), **options))


def parse_token_lists(parser, text, **options):
    return serialize_trees(parser.parse_all(conllu.parse(text), **options))


def convert_to_plus(text, column_names):
    lines = [f"# global.columns = {column_names}"]
    for line in text.split("\n"):
        cells = dict(zip(STANDARD_COLUMNS.split(), line.split("\t"), strict=False))
        row = (cells.get(name, "1:own") for name in column_names.split())
        lines.append("\t".join(row) if "\t" in line else line)
    return "\n".join(lines)


def add_gold_deps(text):
    rows = [line.split("\t") for line in text.split("\n")]
    return "\n".join(
        "\t".join([*row[:8], f"{row[6]}:{row[7]}", row[9]] if row[0].isdigit() else row)
        for row in rows
    )


@pytest.fixture(params=[parse_to_file, parse_file_to_trees, parse_token_lists])
def parse_text(request):
    return request.param


def test_parsing_blanks_deps_and_removes_empty_nodes(parser, parse_text):
    assert parse_text(parser, ENHANCED * 2) == BASIC * 2


@pytest.mark.parametrize("text", [ENHANCED, CONLL_X])
def test_keep_deps_retains_the_input(parser, parse_text, text):
    assert parse_text(parser, text, keep_deps=True) == text


def test_keep_arcs_retains_deps_only_if_no_arc_is_predicted(parser, parse_text):
    text = MISSING_HEAD + ENHANCED + MISSING_LABEL + ENHANCED
    assert parse_text(parser, text, keep_arcs=True) == (BASIC + ENHANCED) * 2


def test_skipped_sentence_retains_deps_and_empty_nodes(parser, parse_text):
    cyclic_text = ENHANCED.replace("\t3\tnsubj\t", "\t1\tnsubj\t")
    skipped_text = ENHANCED
    for arc in "2\tdet", "3\tnsubj", "0\troot", "3\tpunct":
        skipped_text = skipped_text.replace(f"\t{arc}\t", "\t_\t_\t")
    text = MISSING_HEAD + cyclic_text + MISSING_HEAD
    assert (
        parse_text(parser, text, keep_arcs=True, skip_invalid=True) == BASIC + skipped_text + BASIC
    )


@pytest.mark.parametrize("text", [ENHANCED, convert_to_plus(ENHANCED, "DEPS ID FORM UPOS MISC")])
def test_unreadable_line_retains_its_deps(parser, text):
    body = text[text.index("# sent_id") :]
    invalid_text = body.replace("3\tslept", "x\tslept")
    output = parse_to_file(parser, text + invalid_text, skip_invalid=True)
    parsed_text, skipped_text, _ = output.split("\n\n")
    assert ":" not in parsed_text
    expected_deps = [cell for cell in invalid_text.split() if ":" in cell]
    assert [cell for cell in skipped_text.split() if ":" in cell] == expected_deps


@pytest.mark.parametrize("keep_deps", [False, True])
def test_keep_deps_option_applies_to_every_n_best_tree(parser, parse_text, keep_deps):
    trees = conllu.parse(parse_text(parser, ENHANCED * 2, n_best=3, keep_deps=keep_deps))
    [expected] = conllu.parse(ENHANCED if keep_deps else BASIC)
    assert [tree.metadata["rank"] for tree in trees] == ["1", "2", "3"] * 2
    for tree in trees:
        assert [(token["id"], token["deps"]) for token in tree] == [
            (token["id"], token["deps"]) for token in expected
        ]


@pytest.mark.parametrize(
    "column_names",
    [
        STANDARD_COLUMNS,
        "DEPS MY:MWE ID FORM UPOS HEAD DEPREL",
        "FORM ID UPOS DEPREL HEAD MISC MY:DEPS DEPS",
        "ID FORM UPOS HEAD PHEAD DEPREL PDEPREL",
    ],
)
def test_conllu_plus_output_omits_only_deps_and_empty_nodes(parser, column_names):
    text = convert_to_plus(ENHANCED * 2, column_names)
    assert parse_to_file(parser, text) == convert_to_plus(BASIC * 2, column_names)
    assert parse_to_file(parser, text, keep_deps=True) == text


def test_conll_x_output_blanks_phead_and_pdeprel(parser, parse_text):
    assert parse_text(parser, CONLL_X + ENHANCED) == BLANK_CONLL_X + BASIC
    assert parse_text(parser, CONLL_X, keep_arcs=True) == CONLL_X
    expected = parse_text(parser, BLANK_CONLL_X, confidence=True)
    assert parse_text(parser, CONLL_X, confidence=True) == expected


@pytest.mark.parametrize("template", ["b0.pdeprel", "b0.phead_side"])
def test_model_that_reads_phead_or_pdeprel_retains_them(template, tmp_path):
    spec = tmp_path / "stacked.toml"
    spec.write_text(f'templates = ["s0.tag + b0.tag", "{template}"]')
    stacked_parser = pp.train(io.StringIO(CONLL_X * 20), features=spec, jobs=1)
    text_with_deps = add_gold_deps(BLANK_CONLL_X)
    for parse_text in parse_to_file, parse_token_lists:
        assert parse_text(stacked_parser, CONLL_X + text_with_deps, force=True).startswith(CONLL_X)
        assert ":" not in parse_text(stacked_parser, CONLL_X + text_with_deps, force=True)


def test_random_files_produce_expected_output_at_any_block_size(parser, monkeypatch):
    rng = random.Random(0)
    cases = [(ENHANCED, ENHANCED), (MISSING_HEAD, BASIC), (BASIC, BASIC), (CONLL_X, CONLL_X)]
    cases.append((CONLL_X.replace("\t2\tdet\t2", "\t_\tdet\t2"), BLANK_CONLL_X))
    for _ in range(20):
        monkeypatch.setattr(streams, "BLOCK_BYTES", rng.randint(20, 3000))
        text, expected = map("".join, zip(*rng.choices(cases, k=8), strict=True))
        assert parse_to_file(parser, text, keep_arcs=True) == expected
        assert parse_token_lists(parser, text, keep_arcs=True) == expected


@pytest.mark.parametrize("as_dicts", [False, True])
def test_python_input_is_not_modified(parser, as_dicts):
    [sentence] = conllu.parse(ENHANCED)
    if as_dicts:
        sentence = [dict(token) for token in sentence]
    original_sentence = copy.deepcopy(sentence)
    assert list(parser.parse(sentence)) == list(next(pp.read(io.StringIO(BASIC))))
    assert len(list(parser.parse_all([sentence], n_best=2))) == 2
    assert len(next(pp.vote([[sentence], [sentence]]))) == 5
    assert sentence == original_sentence


def test_dicts_with_string_or_numeric_cells_are_blanked(parser):
    words = [
        {"id": "1", "form": "Dogs", "upos": "NOUN", "deps": "2:nsubj", "misc": "Bare"},
        {"id": "1.1", "form": "gap", "upos": "X", "deps": "2:dep"},
        {"id": "2", "form": "bark", "upos": "VERB", "deps": 0.0, "misc": "root"},
    ]
    cells = [(token["id"], token["deps"], token["misc"]) for token in parser.parse(words)]
    assert cells == [(1, None, "Bare"), (2, None, None)]


@pytest.mark.parametrize(("text", "blanked"), [(ENHANCED, BASIC), (CONLL_X, BLANK_CONLL_X)])
@pytest.mark.parametrize("keep_deps", [False, True])
def test_voting_applies_keep_deps_option(text, blanked, keep_deps):
    expected, options = (
        text if keep_deps else blanked,
        {"keep_deps": keep_deps, "confidence": False},
    )
    pp.vote_files([io.StringIO(text), io.StringIO(blanked)], output := io.BytesIO(), **options)
    assert output.getvalue().decode() == expected
    for first_source in io.StringIO(text), conllu.parse(text):
        assert serialize_trees(pp.vote([first_source, io.StringIO(blanked)], **options)) == expected


@pytest.mark.parametrize("keep_deps", [False, True])
def test_commands_apply_keep_deps_option(model, tmp_path, keep_deps):
    source, output = tmp_path / "input.conllu", tmp_path / "output.conllu"
    source.write_text(ENHANCED)
    [expected] = conllu.parse(ENHANCED if keep_deps else BASIC)
    for command, *arguments in [
        (parse.command, model, source, "--jobs", 1),
        (select.command, model, source, "--words", 10),
        (vote.command, source, source),
    ]:
        arguments += ["-o", output, *["--keep-deps"] * keep_deps]
        result = CliRunner().invoke(command, [*map(str, arguments)], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        [tree] = conllu.parse(output.read_text())
        assert [(token["id"], token["deps"]) for token in tree] == [
            (token["id"], token["deps"]) for token in expected
        ]
        output.unlink()


def test_serialized_curve_predictions_have_no_deps(parser):
    gold = read_treebank(io.StringIO(ENHANCED), ALL_COLUMNS)
    [tree] = conllu.parse(serialize_treebank(gold.with_arcs(parser.predict(gold))).decode())
    assert [(token["id"], token["deps"]) for token in tree] == [(n, None) for n in (1, 2, 3, 4)]


@pytest.mark.parametrize(("keep_deps", "expected_elas"), [(False, 0), (True, 1)])
def test_udeval_scores_gold_deps_only_with_keep_deps(parser, tmp_path, keep_deps, expected_elas):
    gold, predicted = tmp_path / "gold.conllu", tmp_path / "predicted.conllu"
    gold.write_text(add_gold_deps(sample.TEST.read_text(encoding="utf-8")), encoding="utf-8")
    parser.parse_file(gold, predicted, jobs=1, keep_deps=keep_deps)
    scores = udeval.evaluate(*(udeval.load_conllu_file(str(path)) for path in (gold, predicted)))
    assert scores["ELAS"].f1 == expected_elas
