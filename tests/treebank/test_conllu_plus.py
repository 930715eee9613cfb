"""Reading and writing CoNLL-U Plus."""

import io
import re

import conllu
import pytest
from click.testing import CliRunner
from trees import parse_bytes

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.cli import check
from pluggable_parser.treebank.corpus import Annotation, Arcs, Column
from pluggable_parser.treebank.formats import streams
from pluggable_parser.treebank.formats.reader import read_chunks, read_joined_chunks
from pluggable_parser.treebank.formats.writer import render_chunk, replace_cells

STANDARD_COLUMNS = "ID FORM LEMMA UPOS XPOS FEATS HEAD DEPREL DEPS MISC"
CONLLU_TEXT = """\
# sent_id = 1
1\t#dogs\t_\tNOUN\t_\t_\t2\tnsubj\t_\t_
2\tbark\t_\tVERB\t_\t_\t0\troot\t_\tSpaceAfter=No

1\tThe\t_\tDET\t_\t_\t2\tdet\t_\t_
2\tdog\t_\tNOUN\t_\t_\t3\tnsubj\t_\t_
3\tslept\t_\tVERB\t_\t_\t0\troot\t_\t_

"""
LAYOUTS = [
    STANDARD_COLUMNS,
    f"{STANDARD_COLUMNS} PARSEME:MWE",
    "ID FORM LEMMA UPOS XPOS FEATS MISC MY:NE",
    "ID FORM LEMMA UPOS XPOS FEATS MY:A MY:B MY:C MY:D",
    "DEPREL MY:NE UPOS HEAD FORM ID",
    "FORM UPOS",
    "FORM MY:NE UPOS HEAD",
]


def convert_to_plus(text, layout):
    """Return CoNLL-U `text` with the columns `layout`. Each custom cell has a distinct value."""
    lines = [f"# global.columns = {layout}"]
    for line in text.split("\n"):
        if "\t" in line:
            cells = dict(zip(STANDARD_COLUMNS.split(), line.split("\t"), strict=True))
            line = "\t".join(cells.get(name, name + cells["FORM"]) for name in layout.split())
        lines.append(line)
    return "\n".join(lines)


def add_missing_columns(layout, required=("HEAD", "DEPREL")):
    return " ".join([layout, *(name for name in required if name not in layout.split())])


def parse_text(parser, text, **options):
    return parse_bytes(parser, text.encode(), force=True, **options).decode()


@pytest.fixture(params=[1 << 20, 7, 90])
def block_size(request, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", request.param)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_parse_fills_or_adds_head_and_deprel_columns(parser, layout, block_size):
    expected = convert_to_plus(parse_text(parser, CONLLU_TEXT), add_missing_columns(layout))
    assert parse_text(parser, convert_to_plus(CONLLU_TEXT, layout)) == expected
    assert parse_text(parser, expected) == expected


def test_confidence_adds_misc(parser):
    expected = parse_text(parser, CONLLU_TEXT.replace("SpaceAfter=No", "_"), confidence=True)
    actual = parse_text(parser, convert_to_plus(CONLLU_TEXT, "FORM UPOS MY:NE"), confidence=True)
    assert actual == convert_to_plus(expected, "FORM UPOS MY:NE HEAD DEPREL MISC")


def test_added_columns_apply_to_multiword_tokens_and_empty_nodes(parser):
    text = "# global.columns = ID FORM UPOS\n1-2\tab\t_\n1\ta\tX\n1.1\tc\tX\n2\tb\tX\n"
    lines = parse_text(parser, text, keep_deps=True).split("\n")
    assert [lines[1], lines[3]] == ["1-2\tab\t_\t_\t_", "1.1\tc\tX\t_\t_"]


def test_concatenated_files_retain_their_columns(parser, block_size):
    layouts = [*LAYOUTS, LAYOUTS[-1], STANDARD_COLUMNS]
    text = CONLLU_TEXT + "".join(convert_to_plus(CONLLU_TEXT, layout) for layout in layouts)
    trees = parse_text(parser, CONLLU_TEXT)
    assert parse_text(parser, text) == trees + "".join(
        convert_to_plus(trees, add_missing_columns(layout)) for layout in layouts
    )
    with pytest.raises(pp.InputError, match=f"line {text.count(chr(10)) + 1}: 2 columns"):
        parse_text(parser, text + "1\tbroken\n")


def test_header_is_added_to_conllu_file_after_plus_file(block_size):
    cupt, declared_text = (
        convert_to_plus(CONLLU_TEXT, LAYOUTS[1]),
        convert_to_plus(CONLLU_TEXT, STANDARD_COLUMNS),
    )
    texts = [CONLLU_TEXT, cupt, "", CONLLU_TEXT, CONLLU_TEXT, cupt, declared_text]
    expected = CONLLU_TEXT + cupt + declared_text + CONLLU_TEXT + cupt + declared_text
    output = b""
    for chunk in read_joined_chunks(map(io.StringIO, texts)):
        treebank = chunk.to_treebank(["deprel"])
        output += render_chunk(
            chunk, Annotation({}, Arcs(treebank.heads, treebank.columns["deprel"]), None, {})
        )
    assert output.decode() == expected
    assert "".join(tree.serialize() for tree in pp.read(map(io.StringIO, texts))) == expected


@pytest.mark.parametrize(
    "transform",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\t\t\n"),
        lambda text: text.replace("\t", "  "),
        lambda text: text.replace("\t_", "\t"),
        lambda text: text.replace("\n\n", "\n"),
    ],
)
def test_irregular_whitespace_yields_same_tokens(transform):
    text = convert_to_plus(CONLLU_TEXT, LAYOUTS[2])
    assert list(pp.read(io.StringIO(transform(text)))) == list(pp.read(io.StringIO(text)))


def test_any_column_can_be_replaced():
    def replace_upos_and_lemma(text):
        chunk = next(chunk for chunk in read_chunks(io.StringIO(text)) if len(chunk.word_lines))
        return replace_cells(chunk, {"upos": Column.of(["U"]), "lemma": Column.of(["l"])}).decode()

    assert replace_upos_and_lemma("1\ta" + "\t_" * 8) == "1\ta\tl\tU" + "\t_" * 6 + "\n\n"
    plus_text = "# global.columns = UPOS FORM\nX\ta\n"
    assert replace_upos_and_lemma(plus_text) == "# global.columns = UPOS FORM LEMMA\nU\ta\tl\n\n"


def test_token_lists_retain_and_serialize_all_cells(parser):
    text = convert_to_plus(CONLLU_TEXT, "MY:NE UPOS FORM MISC")
    expected = convert_to_plus(parse_text(parser, CONLLU_TEXT), f"{STANDARD_COLUMNS} MY:NE")
    for source in io.StringIO(text), pp.read(io.StringIO(text)), conllu.parse(text):
        trees = list(parser.parse_all(source, force=True))
        assert trees[1][0]["my:ne"] == "MY:NEThe"
        assert "".join(tree.serialize() for tree in trees) == expected


def test_training_and_scoring_read_the_named_columns():
    conllu_text = sample.TEST.read_text(encoding="utf-8")
    plus_text = convert_to_plus(conllu_text, "MY:NE DEPREL HEAD FEATS XPOS UPOS LEMMA FORM ID")
    assert pp.evaluate(io.StringIO(plus_text), io.StringIO(conllu_text)).las == 100
    conllu_parser, plus_parser = (
        pp.train(io.StringIO(text), features="fast") for text in (conllu_text, plus_text)
    )
    assert parse_text(conllu_parser, conllu_text) == parse_text(plus_parser, conllu_text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# global.columns = ID WORD\n", "line 1: .*including FORM"),
        ("\n# global.columns = FORM UPOS FORM\n", "line 2: .*each column once"),
        ("# global.columns = FORM ID\na\t#\n", "line 2: the ID is '#'"),
        ("# global.columns = ID FORM\n# text = a\nb c d\n1\ta\n", "line 3: .*rest of the comment"),
        ('# global.columns = ID FORM UPOS\n1\t"a"\t"X"\n', "line 2: a spreadsheet"),
        (
            convert_to_plus(CONLLU_TEXT, LAYOUTS[1]) + CONLLU_TEXT,
            "line 11: 10 columns, expected the 11 that .* names",
        ),
    ],
)
def test_malformed_plus_file_is_rejected(text, message):
    with pytest.raises(pp.InputError, match=message):
        list(pp.read(io.StringIO(text)))


def test_skipped_sentence_retains_its_cells(parser):
    text = "# global.columns = ID FORM UPOS\n1\ta\tX\n2\tb\tX\tc\td\n\n1\tGo\tVERB\n"
    assert parse_text(parser, text, skip_invalid=True).split("\n")[1:5] == [
        "1\ta\tX\t_\t_",
        "2\tb\tX\t_\t_\tc\td",
        "",
        "1\tGo\tVERB\t0\troot",
    ]


def test_conll_2009_error_suggests_a_valid_header(parser, tmp_path):
    text = (
        "1\tDogs\tdog\tdog\tNOUN\tNOUN\t_\t_\t2\t2\tSBJ\tSBJ\t_\t_\tA0\n"
        "2\tbark\tbark\tbark\tVERB\tVERB\t_\t_\t0\t0\tROOT\tROOT\tY\tbark.01\t_\n\n"
        "1\tHush\thush\thush\tVERB\tVERB\t_\t_\t0\t0\tROOT\tROOT\t_\t_\n\n"
    )
    with pytest.raises(
        pp.InputError, match="line 1: the input appears to be CoNLL-2009"
    ) as error_info:
        parse_text(parser, text, skip_invalid=True)
    _, header = str(error_info.value).split("\n")
    (path := tmp_path / "a.txt").write_text(text_with_header := f"{header}\n{text}")
    assert CliRunner().invoke(check.command, [str(path)]).exit_code == 0
    expected = text_with_header.replace("SBJ\tSBJ", "nsubj\tSBJ").replace(
        "ROOT\tROOT", "root\tROOT"
    )
    assert parse_text(parser, text_with_header) == expected
    assert re.search(
        r"\tY\tConfidence=\S+\tbark.01\t_\n", parse_text(parser, text_with_header, confidence=True)
    )
    assert next(pp.read(path))[0]["apred1"] == "A0"
