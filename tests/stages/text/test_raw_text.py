"""Raw text is parsed losslessly, and independently of its encoding, block sizes and job count."""

import gzip
import inspect
import io
import itertools
import os
import random
import re
import select
import subprocess
import sys
import threading
import types
import unicodedata

import pytest
import toy_language as toy
from trees import get_heads, is_tree, parse_bytes

import pluggable_parser as pp
from pluggable_parser.stages.text.segmentation import passages, sentence_builder
from pluggable_parser.treebank.formats import streams

TEXT = "Le bako rumed le tiko.\nLe mapo\nkiled le pako!\n\nLe gamo tapedlo du rako.\n"
UNUSUAL_STRINGS = [
    *"#_|=-\"'’“”.!,1٣½²ßİΣǅﬁ中。ก้한\\\x01\x1b\x7f\xad\u200b\u200d\u202e\u0301\u0344\u0958\u212b\u2adc",
    *"\t\n\r\x0b\x0c\x1c\x85\xa0\u2000\u2028\u2029\u3000\ue000\uffff\U0010ffff\U0001d15e",
    *["\r\n", "\n\n", "\n\n\n", " ", " ", " ", "e\u0301", "\u1112\u1161\u11ab", "1-2", "_" * 30],
    *[
        "👩\u200d👩\u200d👧",
        "👍🏽",
        "🇫🇷",
        "# text = x",
        "du",
        "DU",
        "bakedlo",
        "Dr.",
        "con ",
        "le ",
    ],
]


def generate_unusual_text(seed, strings=UNUSUAL_STRINGS):
    rng = random.Random(seed)
    return "".join(
        rng.choice(strings) if rng.random() < 0.9 else chr(rng.randrange(1, 0xD800))
        for _ in range(rng.choice([1, 2, 5, 30, 200]))
    )


def parse_raw(parser, text, **options):
    content = text if isinstance(text, bytes) else text.encode()
    return parse_bytes(parser, content, **{"format": "raw", "jobs": 1} | options).decode()


def get_sentence_texts(trees):
    return [tree.metadata["text"] for tree in trees]


def assert_is_gap(text, start, end):
    """Only whitespace, and zero-width characters on a line without tokens, are in no token."""
    for index in range(start, end):
        if not text[index].isspace():
            line = text[: index + 1].splitlines()[-1] + text[index:].splitlines()[0]
            assert not re.sub(r"[\s\u00ad\u200b\u200d\u202e\ufe0f\ufeff]", "", line)


def assert_matches_text(text, trees):
    """Check that the tokens of `trees` cover `text`, with correct offsets, spacing and comments."""
    offset, no_space_after = 0, None
    for tree in trees:
        assert is_tree(get_heads(tree))
        reconstructed_text = ""
        for token in toy.get_tokens(tree):
            start, end = map(int, token["misc"]["TokenRange"].split(":"))
            assert offset <= start < end
            assert_is_gap(text, offset, start)
            assert no_space_after in (None, offset == start)
            assert " ".join(text[start:end].split()) == token["form"]
            offset, no_space_after = end, "SpaceAfter" in token["misc"]
            reconstructed_text += token["form"] + " " * (not no_space_after)
        assert tree.metadata["text"] == reconstructed_text.strip()
    assert_is_gap(text, offset, len(text))
    assert not no_space_after


@pytest.mark.parametrize("lines", ["wrapped", "paragraphs", "sentences"])
@pytest.mark.parametrize("name", ["pipeline", "spaceless_pipeline", "spaced_pipeline"])
def test_tokens_cover_the_text_exactly(request, name, lines):
    texts = [generate_unusual_text(f"{name} {lines} {seed}") for seed in range(80)]
    documents = request.getfixturevalue(name).parse_texts(texts, offsets=True, lines=lines)
    for text, trees in zip(texts, documents, strict=True):
        assert_matches_text(text, trees)


@pytest.mark.parametrize("unit", ["a", " ", "a.", "😀", "e\u0301"])
def test_text_without_spaces_or_sentence_boundaries_is_split(pipeline, unit):
    text = unit * (1 << 20 if unit in "a " else 70_000 // len(unit)) + "x"
    rows = [line.split("\t") for line in parse_raw(pipeline, text).split("\n") if "\t" in line]
    assert "".join(row[1] for row in rows) == text.replace(" ", "")
    assert max(int(row[0]) for row in rows) <= 500


@pytest.mark.parametrize("unit", ["a", "a.", "e\u0301", " ", "bako ", "con \n"])
def test_offsets_and_spacing_are_correct_across_passage_splits(spaced_pipeline, monkeypatch, unit):
    monkeypatch.setattr(passages, "_MAX_CHARACTERS", 101)
    monkeypatch.setattr(passages, "_SPLIT_WINDOW_CHARACTERS", 30)
    text = unit * 300 + "x"
    assert_matches_text(text, spaced_pipeline.parse_text(text, offsets=True))


def test_megabyte_input_without_sentence_boundary_is_split(pipeline):
    text = "bakobakobakobakobakobakobakobako " * 32_000
    rows = [line.split("\t") for line in parse_raw(pipeline, text).split("\n") if "\t" in line]
    assert [row[1] for row in rows] == text.split()
    assert max(int(row[0]) for row in rows) <= 500


@pytest.mark.parametrize("symbol", ["🇫🇷", "👍🏽", "👩\u200d👩\u200d👧", "❤\ufe0f"], ids=ascii)
def test_grapheme_cluster_is_not_split(pipeline, symbol):
    assert any(symbol in form for form in toy.get_forms(pipeline.parse_text(f"Le {symbol}!"))[0])


def test_underscore_sequence_is_not_a_missing_column(pipeline):
    text = "Le bako: " + "_ " * 60
    assert_matches_text(text, pipeline.parse_text(text, offsets=True))
    assert parse_raw(pipeline, text).count("\t_\t_\t") >= 60


@pytest.mark.parametrize("text", ["", " ", "\n\n", "\r\n\t\xa0", "\ufeff"])
def test_blank_text_has_no_sentences(pipeline, text):
    assert parse_raw(pipeline, text) == ""
    assert pipeline.parse_text(text) == []


@pytest.mark.parametrize("lines", ["wrapped", "paragraphs", "sentences"])
def test_output_is_independent_of_chunk_sizes_and_jobs(pipeline, monkeypatch, lines):
    monkeypatch.setattr(passages, "_MAX_CHARACTERS", 120)
    monkeypatch.setattr(passages, "_SPLIT_WINDOW_CHARACTERS", 30)
    long_lines = ("bako " * 40 + "\n" * count + "\ufeff" * 2 for count in range(1, 9))
    text = "".join(
        [
            *long_lines,
            *(
                generate_unusual_text(seed, [*UNUSUAL_STRINGS, "\ufeff", " \ufeff"])
                for seed in range(15)
            ),
        ]
    )
    expected = parse_raw(pipeline, text, lines=lines, offsets=True)
    for block_size, chunk_size, jobs in [(1, 500, 1), (7, 200, 2), (301, 10**6, 3)]:
        monkeypatch.setattr(streams, "BLOCK_BYTES", block_size)
        monkeypatch.setattr(sentence_builder, "_CHARACTERS_IN_CHUNK", chunk_size)
        assert parse_raw(pipeline, text, lines=lines, offsets=True, jobs=jobs) == expected


def test_long_text_is_split_at_sentence_boundaries(pipeline, gold, monkeypatch):
    text = toy.format_raw_text(gold)
    expected = get_sentence_texts(pipeline.parse_text(text))
    monkeypatch.setattr(passages, "_MAX_CHARACTERS", 400)
    monkeypatch.setattr(passages, "_SPLIT_WINDOW_CHARACTERS", 200)
    assert get_sentence_texts(pipeline.parse_text(text)) == expected


def test_slow_pipe_and_file_produce_equal_output(pipeline):
    content, output = TEXT.replace("\n", "\r\n").replace("k", "κ").encode(), io.BytesIO()
    read_end, write_end = os.pipe()

    def write_slowly():
        with open(write_end, "wb", buffering=0) as pipe:
            for offset in range(0, len(content), 3):
                pipe.write(content[offset : offset + 3])
                threading.Event().wait(0.005)

    threading.Thread(target=write_slowly).start()
    with open(read_end, "rb") as pipe:
        pipeline.parse_file(pipe, output, format="raw", offsets=True)
    assert output.getvalue().decode() == parse_raw(pipeline, content, offsets=True)


def test_command_flushes_output_after_each_input_line(pipeline_file):
    command = [sys.executable, "-m", "pluggable_parser", "parse", pipeline_file]
    command += ["--format", "raw", "--lines", "sentences"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as process:
        for line in (b"Le bako rumed le tiko.\n", b"Le mapo kiled le pako!\n"):
            process.stdin.write(line)
            assert select.select([process.stdout], [], [], 120)[0]
            assert b"# text = " + line in process.stdout.read(1 << 16)
    assert process.returncode == 0


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        (TEXT.replace("\n", "\r\n").encode(), "utf-8"),
        (TEXT.replace("\n", "\r").encode(), "utf-8"),
        (TEXT.replace("\n", " \t\n  ").encode(), "utf-8"),
        (TEXT.replace("\n\n", "\n\n\ufeff").encode("utf-8-sig"), "utf-8"),
        (TEXT.replace(" ", "\xa0").rstrip().encode("cp1252"), "cp1252"),
        (TEXT.encode("utf-16"), "utf-16"),
        (("\ufeff" + TEXT).encode("utf-16-be"), "utf-16-be"),
        (gzip.compress(TEXT.encode()), "utf-8"),
    ],
    ids=["crlf", "cr", "padded", "marks", "cp1252", "utf-16", "big-endian", "gzip"],
)
def test_output_is_independent_of_encoding_and_line_endings(pipeline, content, encoding):
    assert parse_raw(pipeline, content, encoding=encoding) == parse_raw(pipeline, TEXT)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_offsets_exclude_the_byte_order_mark(pipeline, encoding):
    text = "😀 e\u0301\r\n" + TEXT.replace("\n", "\r\n")
    options = {"offsets": True, "encoding": encoding.removesuffix("-sig")}
    assert_matches_text(
        text, pp.read(io.StringIO(parse_raw(pipeline, text.encode(encoding), **options)))
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TEXT.encode("utf-16"), "line 1: .*--encoding"),
        (b"Le bako.\r\nLe caf\xe9.", "line 2: .*--encoding"),
        (b"Le\nba\0ko", "line 2: .*a zero byte"),
        (toy.format_conllu(toy.generate_sentences(1)).encode(), "Omit --format raw"),
        (b"%PDF-1.7", "a binary file"),
    ],
    ids=["utf-16", "latin-1", "nul", "conll", "pdf"],
)
def test_undecodable_binary_and_conll_files_are_rejected(pipeline, content, message):
    with pytest.raises(pp.InputError, match=message):
        parse_raw(pipeline, content)


@pytest.mark.parametrize("text", ["a\0", "a\ud800", b"a", None, ["a"]], ids=ascii)
def test_non_strings_and_invalid_characters_are_rejected(pipeline, text):
    with pytest.raises(pp.InputError, match=r"offset 1|text must be a string"):
        pipeline.parse_text(text)


def test_error_for_raw_text_names_the_format_option(pipeline):
    with pytest.raises(pp.InputError, match="--format raw"):
        parse_bytes(pipeline, TEXT.encode())


@pytest.mark.parametrize("option", [{"offsets": True}, {"lines": "sentences"}])
def test_options_of_raw_text_are_not_ignored_for_other_formats(pipeline, option):
    with pytest.raises(pp.UserError, match="give --format raw"):
        parse_bytes(pipeline, TEXT.encode(), format="text", **option)


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("wrapped", ["¶Title", "¶Le bako rumed le tiko.", "Le mapo kiled le pako!"]),
        ("paragraphs", ["¶Title", "¶Le bako rumed le tiko.", "Le mapo", "¶kiled le pako!"]),
        ("sentences", ["¶Title", "¶Le bako rumed le tiko. Le mapo", "kiled le pako!"]),
    ],
)
def test_lines_option_controls_sentence_and_paragraph_boundaries(pipeline, lines, expected):
    trees = pipeline.parse_text(
        "Title\n \nLe bako rumed le tiko. Le mapo\nkiled le pako!", lines=lines
    )
    assert ["¶" * ("newpar" in tree.metadata) + tree.metadata["text"] for tree in trees] == expected


def test_output_has_comments_and_space_after(pipeline):
    lines = parse_raw(pipeline, TEXT).split("\n")
    assert [line for line in lines if line.startswith("#")] == [
        *["# newdoc", "# newpar", "# sent_id = 1", "# text = Le bako rumed le tiko."],
        *["# sent_id = 2", "# text = Le mapo kiled le pako!"],
        *["# newpar", "# sent_id = 3", "# text = Le gamo tapedlo du rako."],
    ]
    unspaced_forms = [line.split("\t")[1] for line in lines if line.endswith("\tSpaceAfter=No")]
    assert unspaced_forms == ["tiko", "pako", "rako"]
    assert "5-6\tdu" + "\t_" * 8 in lines


def test_output_passes_ud_validation_level_2(pipeline, gold, tmp_path):
    from udtools import Validator

    unusual_text = unicodedata.normalize("NFC", " ".join(map(generate_unusual_text, range(30))))
    inputs = {
        "a b.txt": toy.format_raw_text(gold),
        "empty.txt": "",
        "odd.txt": unusual_text,
        "c.txt": TEXT,
    }
    for name, text in inputs.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    output = tmp_path / "parsed.conllu"
    pipeline.parse_file(tmp_path, output, format="raw", offsets=True, confidence=True)
    report = io.StringIO()
    state = Validator(lang="ud", level=2, output=report).validate_files([str(output)])
    assert state.passed(), report.getvalue()


def test_all_parse_methods_produce_equal_output(pipeline, gold):
    texts = [TEXT, "", toy.format_raw_text(gold), " ", "", generate_unusual_text(5), ""]
    options = {"offsets": True, "confidence": True}
    for text, trees in zip(texts, pipeline.parse_texts(texts, **options), strict=True):
        assert "".join(tree.serialize() for tree in trees) == parse_raw(pipeline, text, **options)
        assert trees == pipeline.parse_text(text, **options)
        assert trees == list(pipeline.parse_all(io.StringIO(text, ""), format="raw", **options))


def test_texts_are_parsed_lazily_and_in_order(pipeline, monkeypatch):
    monkeypatch.setattr(sentence_builder, "_CHARACTERS_IN_CHUNK", 50)
    numbers = itertools.count()
    documents = pipeline.parse_texts(f"{number}\n\nLe bako." * (number % 3) for number in numbers)
    for number, trees in enumerate(itertools.islice(documents, 30)):
        assert get_sentence_texts(trees)[:1] == [str(number)] * bool(number % 3)
    assert next(numbers) < 50


def test_texts_before_an_invalid_text_are_yielded(pipeline):
    documents = pipeline.parse_texts([TEXT, None])
    assert len(next(documents)) == 3
    with pytest.raises(pp.InputError):
        next(documents)
    with pytest.raises(pp.InputError, match="use parse_text"):
        next(pipeline.parse_texts(TEXT))


@pytest.mark.parametrize("item", [None, b"Le bako.", float("nan"), ["Le"], "a\0"], ids=ascii)
def test_an_invalid_text_is_reported_with_its_index(pipeline, item):
    with pytest.raises(pp.InputError, match=r"the text at index 2 (must be a string|contains)"):
        list(pipeline.parse_texts([TEXT, "", item]))


@pytest.mark.parametrize("convert", [dict, types.MappingProxyType, dict.items])
def test_a_mapping_is_rejected(pipeline, tmp_path, convert):
    (tmp_path / "key.txt").write_text(TEXT)
    mapping = convert({str(tmp_path / "key.txt"): TEXT})
    for call in (
        pipeline.parse_texts,
        pipeline.parse_all,
        pp.read,
        pp.train,
        lambda inputs: pipeline.parse_file(inputs, io.BytesIO(), format="raw"),
    ):
        with pytest.raises(pp.InputError, match=r"not a mapping.*\.values\(\)"):
            call(mapping)
    with pytest.raises(pp.InputError, match="a list of words"):
        pipeline.parse(mapping)
    with pytest.raises(pp.InputError, match="text must be a string"):
        pipeline.parse_text(mapping)


def test_the_values_of_a_mapping_are_parsed(pipeline):
    assert list(pipeline.parse_texts({"r1": TEXT}.values())) == [pipeline.parse_text(TEXT)]


def test_an_invalid_sentence_or_file_is_reported_with_its_index(pipeline):
    with pytest.raises(pp.InputError, match="the sentence at index 1: a sentence must be a list"):
        list(pipeline.parse_all([["Le", "bako"], None]))
    with pytest.raises(pp.InputError, match="the input at index 1 must be a path"):
        pipeline.parse_file([io.StringIO(TEXT), None], io.BytesIO(), format="raw")


@pytest.mark.parametrize("name", ["parse", "parse_all", "parse_text", "parse_texts", "parse_file"])
def test_method_signatures_can_be_inspected(name):
    assert "options" in inspect.signature(getattr(pp.Parser, name)).parameters


def test_error_without_a_segmenter_names_the_pipeline_option(parser):
    with pytest.raises(pp.UserError, match="--pipeline"):
        parser.parse_text(TEXT)
    for format in ("raw", "text"):
        with pytest.raises(pp.UserError, match="--pipeline"):
            parse_bytes(parser, TEXT.encode(), format=format)


def test_fast_pipeline_segments_and_tags_unseen_words():
    fast_pipeline = toy.train_pipeline(toy.generate_sentences(300), features="fast")
    unseen_sentences = toy.generate_sentences(40, toy.UNSEEN_STEMS, seed=1)
    gold = list(pp.read(io.StringIO(toy.format_conllu(unseen_sentences))))
    text = " ".join(tree.metadata["text"] for tree in gold)
    scores = pp.evaluate(gold, pp.load(fast_pipeline.to_bytes()).parse_text(text))
    assert scores.sentences == 100 and scores.upos > 90
    assert toy.get_forms(fast_pipeline.parse_text("Le 🇫🇷!")) == [["Le", "🇫🇷", "!"]]
