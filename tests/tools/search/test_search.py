"""The semantics, limits and outputs of `pp.search` and `pparse search`."""

import csv
import io
import itertools
import json
import pickle
import re
import tracemalloc
import unicodedata
from pathlib import Path

import pytest
from click.testing import CliRunner

import pluggable_parser as pp
from pluggable_parser import cli, sample
from pluggable_parser.tools.search import matcher, output, tables
from pluggable_parser.treebank.formats import streams

CORPUS = """\
# newdoc id = 007
# sent_id = first
1 Dogs dog NOUN NNS Number=Plur 2 nsubj _ _
2 chase chase VERB VBP Tense=Pres 0 root _ _
3 my my PRON PRP$ Number[psor]=Sing|PronType=Prs,Rel 4 nmod:poss _ _
4 cats cat NOUN NNS Number=Plur 2 obj _ SpaceAfter=No
5 . . PUNCT . _ 2 punct _ _

# newdoc id = b
1-2 It's _ _ _ _ _ _ _ _
1 It it PRON PRP _ 3 nsubj:pass _ _
2 's be AUX VBZ _ 3 aux:pass _ _
3 chased chase VERB VBN Tense=Past 0 root _ _
3.1 gone go VERB _ _ _ _ 3:conj _

1 café _ NOUN _ _ 0 root _ _

"""
CORPUS = re.sub(r"(?m)^\d.*", lambda line: line[0].replace(" ", "\t"), CORPUS)
TRANSITIVE = "pattern { V -[nsubj]-> S; V -[obj]-> O }"
UNCONNECTED = "pattern { A[]; B[]; C[]; D[]; E[]; F[]; G[]; H[] }"
LONG_SENTENCE = "".join(f"{n}\tw{n}\t_\tX\t_\t_\t{n - 1}\tdep\t_\t_\n" for n in range(1, 61))


def find_forms(pattern, text=CORPUS):
    matches = pp.search(pattern, io.StringIO(text))
    return [" ".join(word.form if word else "ANCHOR" for word in m.values()) for m in matches]


@pytest.fixture
def run_search(tmp_path, monkeypatch):
    """Run the command in process, on standard input unless the arguments name a file."""
    monkeypatch.chdir(tmp_path)

    def run_command(*arguments, text=CORPUS):
        arguments = ["search", *map(str, arguments)]
        result = CliRunner().invoke(cli.pparse, arguments, input=text, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    return run_command


@pytest.mark.parametrize(
    ("clauses", "expected"),
    [
        ("V -[nsubj]-> S", ["chase Dogs"]),
        ("V -[1=nsubj]-> S", ["chase Dogs", "chased It"]),
        ("V-[2=pass,1<>aux]->S", ["chased It"]),
        ("A -[root]-> R; R [upos=NOUN]", ["ANCHOR café"]),
        ('A [form="__0__"]; A < B', ["ANCHOR Dogs", "ANCHOR It", "ANCHOR café"]),
        ("X [Tense <> Past]", ["chase"]),
        ("X [upos=VERB|AUX, !Tense]", ["'s"]),
        ("X [upos, !lemma]", ["café"]),
        ("X [xpos=PRP$]", ["my"]),
        ("X [Number__psor=Sing]", ["my"]),
        ("X [Number=Sing]", []),
        ("X [PronType=Rel]", []),
        ('X [PronType="Prs,Rel"]', ["my"]),
        ("X [SpaceAfter=No]", ["cats"]),
        ("X [deprel=nmod:poss]", ["my"]),
        ("X [lemma=go]", []),
        ('X [form=re"chase"]', ["chase"]),
        (r'X [form=re"\(Dog\|cat\)s"]', ["Dogs", "cats"]),
        (r'X [form=re"\."]', ["."]),
        ('X [form=re"[^a-z][]t]"]', ["It"]),
        ("X [form=/dogs|it/i]", ["Dogs", "It"]),
        ("X [form=café]", ["café"]),
        ('X [form="cafe\u0301"]', ["café"]),
        ("e: V -> X; e.label = obj", ["chase cats"]),
        ("e: V -> X; f: V -> Y; e.2 = f.2; X < Y", ["chased It 's"]),
        ("X [upos=NOUN] % a comment }\n Y [upos=NOUN]\n X << Y", ["Dogs cats"]),
        ("X [upos=NOUN]; Y [upos=NOUN]", ["Dogs cats", "cats Dogs"]),
        ("V -[obj]-> O } without { V -> X; X [upos=NOUN]; V << X", ["chase cats"]),
        ("V -[obj]-> O } without { V -> X$; X$ [upos=NOUN]; V << X$", []),
        ("V -[obj]-> O } without { V -[obj]-> *", []),
        ("V [upos=VERB] } pattern { V ->> P; P [xpos=PRP$]", ["chase my"]),
    ],
)
def test_request_matches_grew_semantics(clauses, expected):
    assert find_forms(f"pattern {{ {clauses} }}") == expected


def test_request_without_nodes_matches_sentences():
    matches = pp.search("without { V [upos=VERB] }", io.StringIO(CORPUS))
    assert [match.sentence.text for match in matches] == ["café"]


def test_decomposed_text_matches_a_composed_pattern(run_search):
    text, pattern = unicodedata.normalize("NFD", CORPUS), 'pattern { X [form="café"] }'
    assert len(find_forms(pattern, text)) == int(run_search(pattern, "--count", text=text)) == 1


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("global { is_tree }", "not supported: global"),
        ("pattern { global.is_tree }", "not supported: .*global.is_tree"),
        ('pattern { meta.text = "a" }', "not supported: .*meta.text"),
        ("pattern { e: A -> B; f: C -> D; e >< f }", "not supported: .*position of an edge"),
        ("pattern { X []; X.Duration > 10 }", "not supported: numeric comparison"),
        ("pattern { X []; X.__out__ = 1 }", "not supported: the feature __out__"),
        ("pattern { X [textform=a] }", "not supported: the feature textform"),
        ("pattern { X [lemma=verbs.lemma] }", "not supported: lexicons"),
        ("pattern { X -[E:nsubj]-> Y }", "not supported: enhanced dependencies"),
        ("pattern { X -[enhanced=yes]-> Y }", "not supported: the edge feature enhanced"),
        ("rule r { pattern { X [] } }", "not supported: rule"),
        ("pattern { X [] } commands { del_node X }", "not supported: commands"),
        ("pattern { X [pos=NOUN] }", "Did you mean 'upos'"),
        ("pattern { X []; Y.upos = NOUN }", "unknown node 'Y'"),
        ('pattern { X [form=re"a|b"] }', r"write /a\|b/"),
        (r'pattern { X [form=re"\d+"] }', "is literal text"),
        ("pattern { X [form=/(/] }", "not a valid regular expression"),
        ("pattern { X [form=/[[:alpha:]]/] }", "not a valid regular expression"),
        ("pattern {\n X [upos=NOUN }", "line 2, column 15: expected ',' or ']'"),
        ("V -> S", "line 1, column 1: expected 'pattern'"),
        ("pattern { " + "".join(f"N{n}[];" for n in range(21)) + "}", "21 nodes; the limit is 20"),
        ("pattern { " + "A -> B;" * 101 + "}", "101 clauses; the limit is 100"),
        (" " * 100_001, "100,001 characters; the limit is 100,000"),
    ],
    ids=lambda text: text[:40],
)
def test_invalid_pattern_is_rejected_before_reading(pattern, message):
    with pytest.raises(pp.UserError, match=message):
        pp.search(pattern, "missing.conllu")


def test_combinatorial_pattern_is_matched_lazily_in_bounded_memory():
    assert len(find_forms("pattern { A[]; B[] }", LONG_SENTENCE)) == 61 * 60
    tracemalloc.start()
    try:
        matches = list(itertools.islice(pp.search(UNCONNECTED, io.StringIO(LONG_SENTENCE)), 5))
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert len(matches) == 5
    assert peak_bytes < 20_000_000


@pytest.mark.parametrize(
    "suffix", ["", " without { A[] }", " without { X[]; Y[]; X << Y; Y << X }"]
)
def test_operation_limit_names_the_sentence(run_search, monkeypatch, suffix):
    monkeypatch.setattr(matcher, "MAX_OPERATIONS_PER_SENTENCE", 1_000_000)
    with pytest.raises(pp.UserError, match=r"line 18: .* 1,000,000 operations .* 60 words"):
        run_search(UNCONNECTED + suffix, "--count", text=CORPUS + LONG_SENTENCE)


def test_in_memory_outputs_enforce_size_limits(run_search, monkeypatch):
    monkeypatch.setattr(tables, "MAX_GROUP_CELLS", 2)
    monkeypatch.setattr(output, "MAX_PAGE_WORDS", 6)
    with pytest.raises(pp.UserError, match="over 2 groups"):
        run_search("pattern { X [upos] }", "--group-by", "X.form")
    with pytest.raises(pp.UserError, match="--first"):
        run_search("pattern { X [upos] }", "-o", "trees.html")
    assert not Path("trees.html").exists()


def test_matches_are_words_of_the_documents():
    documents = list(pp.read_documents(io.StringIO(CORPUS)))
    (match,) = pp.search(TRANSITIVE, documents)
    assert match["V"] == documents[0].words[1]
    assert match["O"].subtree_text == "my cats"
    assert repr(match) == "<Match in '007', sentence 1, V='chase', S='Dogs', O='cats'>"
    assert pickle.loads(pickle.dumps(match)) == match
    assert match._repr_html_().count('class="highlight"') == 3


def test_concordance_has_ids_and_is_aligned(run_search):
    assert run_search("pattern { V [upos=VERB] }").splitlines() == [
        f"007\t1\t{'Dogs':>30} [V chase] my cats .",
        f"b\t1\t{"It 's":>30} [V chased]",
    ]
    pattern = "pattern { A [form=w20]; B [form=w40] }"
    assert run_search(pattern, text=LONG_SENTENCE).split("\t")[2] == (
        " … w13 w14 w15 w16 w17 w18 w19 [A w20] w21 w22 w23 … w37 w38 w39 [B w40] "
        "w41 w42 w43 w44 w45 w46 w47 …\n"
    )


def test_table_has_a_column_for_each_node(run_search):
    run_search(TRANSITIVE, "-o", "matches.jsonl", "--column", "O.Tense", "--column", "sent_id")
    assert json.loads(Path("matches.jsonl").read_text()) == {
        "document_id": "007",
        "sentence_id": 1,
        "V": "chase",
        "S": "Dogs",
        "O": "cats",
        "V.lemma": "chase",
        "S.lemma": "dog",
        "O.lemma": "cat",
        "V.word_id": 2,
        "S.word_id": 1,
        "O.word_id": 4,
        "O.Tense": None,
        "sent_id": "first",
        "sentence": "Dogs chase my cats .",
    }
    no_rows = run_search("pattern { X [form=z] }", "--output-format", "csv")
    assert next(csv.reader([no_rows]))[:3] == ["document_id", "sentence_id", "X"]


def test_groups_are_sorted_by_count(run_search):
    arguments = "pattern { e: H -[1=nsubj|aux|root]-> X }", "--group-by", "H.lemma"
    assert run_search(*arguments, "--group-by", "e.1") == (
        "3\t__undefined__\troot\n2\tchase\tnsubj\n1\tchase\taux\n"
    )
    assert run_search(*arguments[:2], "document_id", "--output-format", "csv").split() == [
        '"document_id","count"',
        '"b",4',
        '"007",2',
    ]


def test_trees_highlight_the_nodes(run_search):
    text = run_search("pattern { V -> N; N [upos=NOUN]; V [upos] }", "--trees")
    assert "007, sentence 1 (2 matches)" in text
    assert re.findall(r"\d +(\w+) .*◀ (\w+)", text) == [
        ("Dogs", "N"),
        ("chase", "V"),
        ("cats", "N"),
    ]


def test_outputs_are_independent_of_chunk_size_and_source_type(run_search, monkeypatch):
    expected = run_search(TRANSITIVE, sample.TEST)
    monkeypatch.setattr(streams, "BLOCK_BYTES", 3000)
    Path("parsed").mkdir()
    Path("parsed/a.conllu").write_bytes(Path(sample.TEST).read_bytes())
    lines = expected.splitlines(keepends=True)
    assert len(lines) > 10
    assert run_search(TRANSITIVE, sample.TEST) == expected
    assert run_search(TRANSITIVE, sample.TEST, "--first", 7) == "".join(lines[:7])
    for source in sample.TEST, "parsed":
        assert run_search(TRANSITIVE, source, "--count") == f"{len(lines)}\n"
    assert len(list(pp.search(TRANSITIVE, pp.read_documents("parsed")))) == len(lines)


@pytest.mark.parametrize("block_bytes", [64, 400], ids=["chunk tasks", "file tasks"])
def test_count_merges_the_results_of_workers(run_search, monkeypatch, caplog, block_bytes):
    monkeypatch.setattr(streams, "BLOCK_BYTES", block_bytes)
    Path("parsed").mkdir()
    for name in "abc":
        Path(f"parsed/{name}.conllu").write_text(CORPUS + "1\tmalformed\n\n", encoding="utf-8")
    Path("parsed/unparsed.conllu").write_text("1\ta\t_\tX\t_\t_\t_\t_\t_\t_\n")
    pattern = "pattern { V [Tense=Pres]|[Numbr=Plur]; V -[obj]-> O }"
    assert run_search(pattern, "parsed", "--count", "--skip-invalid") == "3\n"
    *skipped, absent_feature = caplog.messages
    assert re.findall(r"(\w)\.conllu, line 18", "\n".join(skipped)) == ["a", "b", "c"]
    assert absent_feature == "No word of the input has the feature Numbr."


def test_control_characters_html_and_formulas_are_escaped_in_output(run_search):
    text = CORPUS.replace("Dogs", "=1+<script>\x1b[2J").replace("007", "\x1b]0;x")
    for arguments in [], ["--trees"], ["--group-by", "S.form", "--group-by", "document_id"]:
        printed = run_search(TRANSITIVE, *arguments, "-o", "out.txt", text=text)
        printed += Path("out.txt").read_text()
        assert "\x1b" not in printed
        assert r"\x1b[2J" in printed
    run_search(TRANSITIVE + "% <script>", "-o", "out.html", text=text)
    assert "<script>" not in Path("out.html").read_text()
    (row,) = csv.DictReader(io.StringIO(run_search(TRANSITIVE, "--output-format=csv", text=text)))
    assert row["S"].startswith("'=1+")
    assert row["sentence"].startswith("'=1+")


@pytest.mark.parametrize("arguments", [["--count"], ["--group-by", "V.upos"]])
def test_invalid_or_unparsed_input_is_rejected(run_search, arguments):
    text = CORPUS + "1\ta\t_\tX\t_\t_\t1\tdep\t_\t_\n"
    with pytest.raises(pp.InputError, match="line 18: a cycle"):
        run_search(TRANSITIVE, *arguments, text=text)
    assert run_search(TRANSITIVE, *arguments, "--skip-invalid", text=text).split()[0] == "1"
    with pytest.raises(pp.InputError, match="no word of the input has a head"):
        run_search(TRANSITIVE, *arguments, text="1\ta\t_\tX\t_\t_\t_\t_\t_\t_\n")


def test_misspelt_feature_is_reported(caplog):
    assert find_forms("pattern { X [Numbr=Plur]|[Tense=Past] }") == ["chased"]
    assert caplog.messages == ["No word of the input has the feature Numbr."]


def test_misspelt_key_is_reported(run_search, caplog):
    assert run_search(TRANSITIVE, "--group-by", "V.lemmma") == "1\t__undefined__\n"
    assert caplog.messages == ["V.lemmma is undefined in every match."]


def test_table_input_is_rejected():
    result = CliRunner().invoke(cli.pparse, ["search", TRANSITIVE, "words.parquet"])
    assert "expected CoNLL-U, got the table 'words.parquet'" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-o out.xlsx", "must end in .csv"),
        ("--count -o out.html", "cannot be combined"),
        ("--column V.upos", "only to a table"),
        ("--group-by V#S", "clustering keys are not supported"),
        ("--group-by W.lemma", "unknown node 'W'"),
        ("in.txt -o in.txt", "is an input"),
    ],
)
def test_invalid_options_are_rejected(run_search, arguments, message):
    Path("in.txt").write_text(CORPUS, encoding="utf-8")
    with pytest.raises(pp.UserError, match=message):
        run_search(TRANSITIVE, *arguments.split())
