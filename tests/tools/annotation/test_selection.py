"""Active learning with `select`."""

import io
import re
import statistics

import pytest
from trees import parse_bytes
from udtools import Validator

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.errors import InputError, UserError
from pluggable_parser.tools.annotation.selection import select_as_conllu
from pluggable_parser.treebank.formats import streams

TRAIN = list(pp.read(sample.TRAIN))


@pytest.fixture(scope="module")
def small_parser():
    return pp.train(TRAIN[:15], calibrate=True, pipeline=True)


def get_forms(trees):
    return [tuple(word["form"] for word in tree if isinstance(word["id"], int)) for tree in trees]


def to_file(trees):
    return io.StringIO("".join(tree.serialize() for tree in trees))


def test_budget_is_filled_with_high_error_sentences(small_parser):
    pool, selected = TRAIN[15:], pp.select(small_parser, to_file(TRAIN[15:]), 150)
    assert 145 <= sum(map(len, get_forms(selected))) <= 150
    gold = dict(zip(get_forms(pool), pool, strict=True))
    selected_las = pp.evaluate([gold[sentence] for sentence in get_forms(selected)], selected).las
    assert selected_las < pp.evaluate(pool, small_parser.parse_all(pool)).las - 5
    longest = sorted(map(len, get_forms(pool)))[-len(selected) :]
    assert statistics.mean(map(len, get_forms(selected))) < statistics.mean(longest) - 1


def test_sentences_over_max_length_are_excluded(pparse, small_parser, tmp_path):
    small_parser.save(tmp_path / "model.pparse")
    lines = (" ".join(f"w{length}x{index}" for index in range(length)) for length in (5, 30, 31))
    (tmp_path / "pool.txt").write_text("\n".join(lines))
    command = "select", "model.pparse", "pool.txt", "--format", "text", "--words", 99

    def get_lengths(*options):
        return sorted(map(len, pp.read(io.StringIO(pparse(*command, *options).stdout))))

    assert get_lengths() == [5, 30]
    assert get_lengths("--max-length", 31) == [5, 30, 31]
    with pytest.raises(InputError, match=r"at most 4 words \(--max-length\)"):
        pp.select(small_parser, tmp_path / "pool.txt", 99, max_length=4, format="text")
    with pytest.raises(UserError, match="max_length must be"):
        pp.select(small_parser, sample.TEST, 99, max_length=0)


def test_check_and_train_report_flagged_arcs(pparse, small_parser, tmp_path, caplog):
    trees = pp.select(small_parser, sample.TEST, 200)
    flagged = [word for tree in trees for word in tree if "ToDo" in (word["misc"] or {})]
    flagged[-1]["head"] = None  # no longer an arc
    flagged[-2]["misc"] = {"NotToDo": "arc"}
    (path := tmp_path / "next.conllu").write_text(text := to_file(trees).read())
    line_number = text[: text.index("ToDo")].count("\n") + 1
    pattern = rf"ToDo\D+{len(flagged) - 2}[,;] the first at \S*next.conllu, line {line_number}\b"
    assert re.search(pattern, pparse("check", "next.conllu").stdout)
    assert "ToDo" not in pparse("check", sample.TEST).stdout
    for source in path, pp.read(path):
        pp.train(source)
    assert re.search(pattern, caplog.text) and caplog.text.count("marked ToDo") == 2


def test_low_confidence_arcs_are_flagged(small_parser):
    words = [
        word
        for tree in pp.select(small_parser, sample.TEST, 200)
        for word in tree
        if word["head"] is not None
    ]
    flags = [("ToDo" in word["misc"], float(word["misc"]["Confidence"]) < 0.8) for word in words]
    assert set(flags) == {(True, True), (False, False)}


def test_near_duplicates_and_annotated_sentences_are_excluded(small_parser):
    difficult_text = "of under near the green the slowly and because of that why not here then"
    pool = "\n".join(
        [*(f"{difficult_text} {n % 20}" for n in range(60)), "The dog slept .", "She reads ."]
    )
    selected = get_forms(pp.select(small_parser, io.StringIO(pool), 500, format="text"))
    assert sorted(map(len, selected)) == [3, 4, 16]
    done = [[*difficult_text.split(), "99"], ["she", "reads", "."]]
    assert get_forms(pp.select(small_parser, io.StringIO(pool), 500, format="text", done=done)) == [
        ("The", "dog", "slept", ".")
    ]


def test_selection_is_independent_of_chunk_size(small_parser, monkeypatch):
    expected = pp.select(small_parser, to_file(TRAIN), 20)
    monkeypatch.setattr(streams, "BLOCK_BYTES", 1 << 11)
    monkeypatch.setattr(streams, "_BUFFER_BYTES", 1 << 10)
    assert pp.select(small_parser, to_file(TRAIN), 20) == expected


@pytest.mark.parametrize("format", ["raw", "text"])
def test_the_output_is_valid_conllu(pparse, small_parser, tmp_path, format):
    small_parser.save(tmp_path / "model.pparse")
    (tmp_path / "pool.txt").write_text(
        "The dog saw a cat .\n\nShe reads a book .\nWe left early .\n"
    )
    pparse(
        "select", "model.pparse", "pool.txt", "--format", format, "--words", 11, "-o", "next.conllu"
    )
    assert len(list(pp.read(tmp_path / "next.conllu"))) == 2
    assert (
        Validator(lang="ud", level=2, output=None)
        .validate_files([str(tmp_path / "next.conllu")])
        .passed()
    )


def test_invalid_parser_pool_or_budget_is_rejected(small_parser, pparse, tmp_path):
    with pytest.raises(UserError, match="--calibrate"):
        pp.select(pp.train(TRAIN[:5]), sample.TEST, 50)
    with pytest.raises(InputError, match="no new sentence"):
        pp.select(small_parser, sample.TEST, 50, done=sample.TEST)
    with pytest.raises(InputError, match="no new sentence"):
        pp.select(small_parser, io.StringIO(""), 50)
    with pytest.raises(UserError, match="words must be"):
        pp.select(small_parser, sample.TEST, 0)


def test_near_duplicates_do_not_fill_shortlist(small_parser):
    difficult_text = "of under near the green the slowly and because"
    pool = [f"{difficult_text} w{n}" for n in range(100)] + [
        " ".join(sentence) for sentence in get_forms(TRAIN[20:50])
    ]
    selected = get_forms(pp.select(small_parser, io.StringIO("\n".join(pool)), 60, format="text"))
    assert sum(map(len, selected)) > 55


def test_pool_columns_comments_and_cells_are_preserved(small_parser):
    rows = "1\tDogs\tX=1|X=2\tB\n2\tbark\t_\tI\n\n", "1\tOf\t_\tO\n2\tthe\t_\tO\n3\tnear\t_\tO\n\n"
    pool = f"# global.columns = ID FORM MISC MY:NE\n{rows[0]}# a remark\n{rows[1]}"
    text = select_as_conllu(small_parser, io.StringIO(pool), 9)
    assert (
        text.startswith("# global.columns = ID FORM MISC MY:NE UPOS") and text.count("global") == 1
    )
    assert "# a remark\n" in text and "\tX=1|X=2|Confidence=" in text
    assert {word["my:ne"] for tree in pp.read(io.StringIO(text)) for word in tree} == set("BIO")


def test_reparsing_removes_stale_flags(small_parser):
    text = select_as_conllu(small_parser, sample.TEST, 99)
    assert "ToDo" in text
    for options in {}, {"keep_arcs": True, "confidence": True}:
        assert b"ToDo" not in parse_bytes(small_parser, text.encode(), **options)
