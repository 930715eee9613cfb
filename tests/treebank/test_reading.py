"""Reading CoNLL, MaltTab and tokenised text, and writing them back."""

import bz2
import gzip
import io
import lzma
import random
import unicodedata
import zipfile

import conllu
import pytest
from trees import format_conll, make_random_tree, parse_bytes

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.treebank.corpus import Annotation, Arcs
from pluggable_parser.treebank.formats import streams
from pluggable_parser.treebank.formats.reader import read_chunks
from pluggable_parser.treebank.formats.writer import render_chunk
from pluggable_parser.treebank.sources import read_treebank

CLEAN = """\
# text = She likes crème brûlée
1\tShe\t_\tPRON\t_\t_\t2\tnsubj\t_\t_
2\tlikes\t_\tVERB\t_\t_\t0\troot\t_\t_
3\tcrème\t_\tNOUN\t_\t_\t2\tobj\t_\t_
4\tbrûlée\t_\tADJ\t_\t_\t3\tamod\t_\t_

# text = Go home
1\tGo\t_\tVERB\t_\t_\t0\troot\t_\t_
2\thome\t_\tADV\t_\t_\t1\tadvmod\t_\t_

"""
EDGE_CASES = """\
#no space
# twice = 1
# twice = 2
0.1\tgap\t_\tX\t_\t_\t_\t_\t1:dep\t_
1-2\tcan't\t_\t_\t_\tTypo=Yes\t_\t_\t_\t_
1\tca\t_\tAUX\t_\tm|sg|m\t0\troot\t0:root\tA=b=c|Bare|Empty=
2\tn't\t_\tPART\t_\tZ=1|A=2\t1\tadvmod\t_\t_
2.1\tsee\t_\tVERB\t_\t_\t_\t_\t1:x\t_
3\t#\t_\tSYM\t_\t_\t1\tdep\t_\t_
4\t_\t_\tSYM\t_\t_\t1\tdep\t_\t_
5\t1  000\t_\tNUM\t_\t_\t1\tdep\t_\t_
6\ta\u2028b\x85c\x0bd\t_\tX\t_\t_\t1\tdep\t_\ttrailing space\x20

"""
BOM = "\ufeff"
EQUIVALENT_INPUTS = {
    "byte-order mark": BOM + CLEAN,
    "mark after cat": CLEAN.replace("\n\n#", f"\n\n{BOM}#"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "doubled blank lines": "\n" + CLEAN.replace("\n\n", "\n\n\n\n"),
    "missing blank lines": CLEAN.replace("\n\n", "\n"),
    "blank lines with spaces": CLEAN.replace("\n\n", "\n \t\t\n"),
    "no final newline": CLEAN.rstrip("\n"),
    "spaces for tabs": CLEAN.replace("\t", "   "),
    "one tab typed as a space": CLEAN.replace("She\t", "She "),
    "indented": CLEAN.replace("\n2", "\n  2"),
    "empty cells": CLEAN.replace("\t_", "\t"),
    "trailing tabs": CLEAN.replace("_\n", "_\t\t\n"),
    "eight columns": CLEAN.replace("\t_\t_\n", "\n"),
    "six columns": "\n".join("\t".join(line.split("\t")[:6]) for line in CLEAN.split("\n")),
}
INVALID_INPUTS = {
    "line 3: 9 columns": CLEAN.replace("likes\t_", "likes"),
    "line 4: 9 columns": CLEAN.replace("crème\t_", "la crème"),
    "line 3: this ID cannot follow word 1": CLEAN.replace(
        "\n2\tlikes", "\n7-9" + "\t_" * 9 + "\n2\tlikes"
    ),
    "line 3: 11 columns": CLEAN.replace("likes", "likes\tx"),
    "line 9: 6 columns": CLEAN[: CLEAN.index("\t1\tadvmod")],
    "line 3: the ID is 5, expected 2": CLEAN.replace("2\tlikes", "5\tlikes"),
    "line 3: the ID is 1, expected 2": CLEAN.replace("2\tlikes", "1\tlikes"),
    "line 4: 11 columns": CLEAN.replace("\t", " ").replace("3 crème", "3 la crème"),
    "line 1: this is not CoNLL.*--format": "She likes it.\n",
    "line 1: a spreadsheet": '"# text = Go, now"\n' + CLEAN,
    "line 2: this looks like the rest of the comment": CLEAN.replace("likes crème", "likes\ncrème"),
    "line 3: this looks like the rest of the comment": CLEAN.replace(" likes ", "\nlikes\n2 "),
    "line 11: the file ends in a sentence that has no words": CLEAN + "1-2" + "\t_" * 9,
    "line 2: the line exceeds the limit of 1 MB": "#\n#" + "x" * 2_000_000,
    "line 1: a sentence of 10,001 words": format_conll([[0] * 10_001]),
}


@pytest.fixture(params=[1 << 20, 7])
def block_size(request, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", request.param)


def read_and_render(text):
    """Read `text` and render it with its own arcs."""
    chunks = list(read_chunks(io.BytesIO(text.encode())))
    treebanks = [chunk.to_treebank(["deprel"]) for chunk in chunks]
    arcs = [Arcs(treebank.heads, treebank.columns["deprel"]) for treebank in treebanks]
    return b"".join(
        map(
            render_chunk,
            chunks,
            [Annotation({}, chunk_arcs, None, {}) for chunk_arcs in arcs],
            strict=True,
        )
    ).decode()


@pytest.mark.parametrize("text", [CLEAN, EDGE_CASES, "# alone\n\n" + CLEAN + "# the end\n", ""])
def test_round_trip_preserves_text(text, block_size):
    assert read_and_render(text) == text


def test_round_trip_preserves_random_files(monkeypatch):
    rng = random.Random(0)
    for seed in range(20):
        monkeypatch.setattr(streams, "BLOCK_BYTES", rng.randint(50, 5000))
        parts = [
            format_conll([make_random_tree(rng, rng.randint(1, 130))], seed),
            EDGE_CASES,
            CLEAN,
        ]
        text = "".join(rng.choices(parts, k=10))
        assert read_and_render(text) == text


def test_read_matches_conllu_package():
    assert list(pp.read(sample.TRAIN)) == conllu.parse(sample.TRAIN.read_text(encoding="utf-8"))


def test_token_lists_preserve_all_cells():
    (sentence,) = pp.read(io.StringIO(EDGE_CASES))
    assert sentence.serialize().split("\n")[-11:] == EDGE_CASES.split("\n")[-11:]


def test_parsing_changes_only_head_and_deprel(parser):
    def get_non_arc_cells(text):
        rows = [line.split("\t") for line in text.split("\n")]
        return [row[:6] + row[8:] if row[0].isdigit() else row for row in rows]

    output = parse_bytes(parser, EDGE_CASES.encode(), force=True, keep_deps=True).decode()
    assert get_non_arc_cells(output) == get_non_arc_cells(EDGE_CASES)


def test_parse_ignores_input_arcs(parser):
    invalid_arcs = CLEAN.replace("\t2\tnsubj", "\t99\tx").replace("\t0\troot", "\tnone\t_")
    assert parse_bytes(parser, invalid_arcs.encode()) == parse_bytes(parser, CLEAN.encode())


@pytest.mark.parametrize("kind", EQUIVALENT_INPUTS)
def test_irregular_and_canonical_files_parse_identically(parser, kind, block_size):
    assert parse_bytes(parser, EQUIVALENT_INPUTS[kind].encode()) == parse_bytes(
        parser, CLEAN.encode()
    )


@pytest.mark.parametrize(
    "text", [unicodedata.normalize("NFD", CLEAN), CLEAN.replace("N\t", "N \t")]
)
def test_cell_padding_and_unicode_form_are_normalized(text):
    clean_treebank, variant = (read_treebank(io.StringIO(content)) for content in (CLEAN, text))
    for name in ("form", "upos"):
        assert variant.columns[name].strings() == clean_treebank.columns[name].strings()
    assert read_and_render(text) == text


@pytest.mark.parametrize("message", INVALID_INPUTS, ids=str)
def test_invalid_input_error_has_line_and_cause(parser, message):
    with pytest.raises(pp.InputError, match=message):
        parse_bytes(parser, INVALID_INPUTS[message].encode())


def test_line_numbers_are_correct_across_blocks(parser, block_size):
    with pytest.raises(pp.InputError, match="line 33: 9 columns"):
        parse_bytes(parser, (CLEAN * 3 + CLEAN.replace("likes\t_", "likes")).encode())


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16", "utf-16-le", "utf-32"])
def test_non_utf8_input_requires_encoding_option(parser, encoding):
    with pytest.raises(pp.InputError, match=r"line 1: this is not UTF-8.*--encoding"):
        parse_bytes(parser, CLEAN.encode(encoding))
    output = parse_bytes(parser, CLEAN.encode(encoding), encoding=encoding)
    assert output == parse_bytes(parser, CLEAN.encode())


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_files_round_trip_and_truncation_is_detected(parser, tmp_path, suffix, module):
    source, target = tmp_path / f"in.conllu.{suffix}", tmp_path / f"out.conllu.{suffix}"
    source.write_bytes(module.compress(CLEAN.encode()))
    parser.parse_file(source, target)
    assert module.decompress(target.read_bytes()) == parse_bytes(parser, CLEAN.encode())
    source.write_bytes(source.read_bytes()[:-12])
    with pytest.raises(pp.InputError, match="truncated"):
        parser.parse_file(source, target)


def test_compressed_file_objects_are_read_and_not_closed(tmp_path):
    (path := tmp_path / "a.conllu.gz").write_bytes(gzip.compress(CLEAN.encode()))
    with (
        path.open("rb") as raw_file,
        gzip.open(path) as decompressed_file,
        gzip.open(path, "rt", encoding="utf-8") as text,
    ):
        for file in (raw_file, decompressed_file, text):
            assert len(list(pp.read(file))) == 2 and not file.closed


def test_one_word_sentences_do_not_require_blank_lines(block_size):
    text = format_conll([[0], [0], [0, 1], [0]])
    assert read_and_render(text.replace("\n\n", "\n")) == text


def test_malttab_is_read_and_validated(block_size):
    text = "#\tSYM\t2\tSUB\nNew York\tNNP\t0\tROOT\n\n\nGo VB 0\nhome RB 1\n\nHi\tUH\n"
    actual = [
        [(word["form"], word["xpos"], word["head"], word["deprel"]) for word in sentence]
        for sentence in pp.read(io.StringIO(text), format="malttab")
    ]
    assert actual == [
        [("#", "SYM", 2, "SUB"), ("New York", "NNP", 0, "ROOT")],
        [("Go", "VB", 0, "root"), ("home", "RB", 1, "dep")],
        [("Hi", "UH", None, "_")],
    ]
    with pytest.raises(
        pp.InputError, match="line 2: 3 columns, expected 2 as in the adjacent word"
    ):
        list(pp.read(io.StringIO("to TO\nNew York NNP\n"), format="malttab"))
    with pytest.raises(pp.InputError, match="line 2: 10 columns, expected MaltTab"):
        list(pp.read(io.StringIO("\n" + CLEAN.split("\n")[1]), format="malttab"))


def test_text_format_splits_at_unicode_whitespace(block_size):
    text = io.StringIO("# is  a\u3000sign\r\n\n10\xa0000\u202f_\tend\n1 The _ sat on the _ .")
    sentences = [[word["form"] for word in sentence] for sentence in pp.read(text, format="text")]
    assert sentences[:2] == [["#", "is", "a", "sign"], ["10", "000", "_", "end"]]
    assert len(sentences[2]) == 8


@pytest.mark.parametrize("kind", ["CRLF", "spaces for tabs", "six columns", "empty cells"])
def test_text_format_rejects_conll(kind):
    with pytest.raises(pp.InputError, match=r"line 2: this is CoNLL.*Omit --format text"):
        list(pp.read(io.StringIO(EQUIVALENT_INPUTS[kind]), format="text"))


def make_zip_archive(name):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr(name, CLEAN)
    return content.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_binary_file_error_identifies_file_type(parser, encoding):
    kinds = {
        "a model": parser.to_bytes(),
        "a spreadsheet": make_zip_archive("[Content_Types].xml"),
        "an archive": make_zip_archive("train.conllu"),
        "a binary file": b"\x7fELF\x02\x01\x01" + bytes(9),
    }
    for kind, content in kinds.items():
        with pytest.raises(pp.InputError, match=f"^the open file is {kind}"):
            list(pp.read(io.BytesIO(content), encoding=encoding))


def test_sentences_before_malformed_sentence_are_yielded(block_size):
    sentences = pp.read(io.StringIO(CLEAN + CLEAN.replace("likes\t_", "likes")))
    assert [len(next(sentences)), len(next(sentences))] == [4, 2]
    with pytest.raises(pp.InputError, match="line 13: 9 columns"):
        next(sentences)


def test_skipped_sentences_are_written_and_scored_as_incorrect(parser, caplog):
    malformed_text = CLEAN.replace("2\tlikes", "7\tlikes").replace(
        "crème\t_\tNOUN\t_\t_\t2\tobj", "crème"
    )
    malformed_text = malformed_text.replace("# text = She", '"# text = She')
    output = parse_bytes(parser, malformed_text.encode(), skip_invalid=True).decode()
    assert "7\tlikes\t_\tVERB\t_\t_\t_\t_\t_\t_\n3\tcrème\t_\t_\n" in output
    assert "Skipped a sentence: the open file, line 1" in caplog.text
    scores = pp.evaluate(io.StringIO(CLEAN), io.StringIO(output))
    assert scores.word_count == 6 and scores.uas == pytest.approx(100 * 2 / 6)


def test_distinct_strings_map_to_distinct_codes():
    """Cells are compared eight bytes at a time."""
    rng = random.Random(5)
    forms = ["".join(rng.choices("aaaaaaaaaaaaaaé", k=rng.randint(1, 26))) for _ in range(3000)]
    text = "".join(f"1\t{form}\t_\t_\t_\t_\t0\troot\t_\t{form}\n\n" for form in forms)
    columns = read_treebank(io.StringIO(text)).columns
    for name in "form", "pdeprel":
        assert columns[name].strings() == forms
        assert columns[name].values == list(dict.fromkeys(forms))


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("invalid_byte", [b"\xff", b"\0"])
@pytest.mark.parametrize("block_bytes", [1, 7, 1 << 20])
def test_invalid_byte_error_has_line_number(line_end, invalid_byte, block_bytes, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", block_bytes)
    text = format_conll([[0]] * 20).encode().replace(b"\n", line_end) + b"1\t" + invalid_byte
    with pytest.raises(pp.InputError, match="line 41: this is not UTF-8"):
        list(pp.read(io.BytesIO(text)))
