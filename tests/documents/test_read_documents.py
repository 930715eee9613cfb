"""Document boundaries and offsets in CoNLL files, and the stream of batches."""

import gzip
import io
import random

import pytest

import pluggable_parser as pp
from pluggable_parser.documents.reading import iter_document_batches
from pluggable_parser.documents.views import get_word
from pluggable_parser.treebank.formats import streams


def make_sentence(*tokens, comments=""):
    """Return CoNLL-U for `tokens`, each a form that may be followed by a space and its MISC."""
    lines = [comments]
    for id, token in enumerate(tokens, 1):
        form, _, misc = token.partition(" ")
        lines.append(f"{id}\t{form}\t_\t_\t_\t_\t{id - 1}\tdep\t_\t{misc or '_'}\n")
    return "".join(lines) + "\n"


def read_documents(text, **options):
    return list(pp.read_documents(io.StringIO(text), **options))


def make_random_file(rng):
    sentences = []
    for index in range(60):
        newdocs = ["# newdoc\n", f"# newdoc id = {index}\n", "# newdoc id = empty\n# newdoc\n"]
        comments = rng.choice(["", "", "", "# newpar\n", *newdocs])
        forms = ["a", "żółw", "😀 SpaceAfter=No", f"b TokenRange={index}:{index + 1}"]
        sentences.append(make_sentence(*rng.choices(forms, k=rng.randint(1, 4)), comments=comments))
    return "".join(sentences)


def test_documents_start_at_newdoc_and_at_each_file(tmp_path):
    comments = ["", "#newdoc id=a = b\n# newdoc title = c\n", "", "# newdoc\n"]
    text = "".join(make_sentence("x", comments=comment) for comment in comments)
    (tmp_path / "a.conllu").write_text(text + "# newdoc id = last\n")
    (tmp_path / "b.conllu").touch()
    (tmp_path / "c").mkdir()
    (tmp_path / "c/d.conllu.gz").write_bytes(gzip.compress(make_sentence("y").encode()))
    for ignored in "notes.txt", ".hidden.conllu":
        (tmp_path / ignored).write_text("not CoNLL")
    documents = pp.read_documents(tmp_path)
    assert [
        (document.id.removeprefix(f"{tmp_path}/"), document.text) for document in documents
    ] == [
        ("a.conllu", "x"),
        ("a = b", "x x"),
        ("a.conllu#3", "x"),
        ("last", ""),
        ("b.conllu", ""),
        ("c/d.conllu.gz", "y"),
    ]


@pytest.mark.parametrize(
    ("tokens", "comments", "expected"),
    [
        (["a Gloss=x|SpaceAfter=No", "b XSpaceAfter=No", "c"], "", "ab c"),
        (["a", ",", "b"], "# text = a,  b\n", "a, b"),
        (["a", ",", "b"], "# text = something else\n", "a , b"),
        (["a TokenRange=2:3", "é SpaceAfter=No|TokenRange=6:7", "c"], "", "  a   éc"),
        (["a TokenRange=0:1", "b TokenRange=0:1", "cd TokenRange=9:10"], "", "a b cd"),
        (["a TokenRange=x", "b TokenRange=5", "c TokenRange=9:"], "", "a b c"),
    ],
)
def test_text_is_reconstructed(tokens, comments, expected):
    (document,) = read_documents(make_sentence(*tokens, comments=comments))
    assert document.text == expected
    assert all(expected[word.start_char : word.end_char] == word.form for word in document.words)


@pytest.mark.parametrize("seed", range(3))
def test_documents_are_independent_of_block_size(seed, monkeypatch):
    text = make_random_file(random.Random(seed))
    expected = read_documents(text)
    monkeypatch.setattr(streams, "BLOCK_BYTES", 200)
    documents = read_documents(text)
    assert max(len(document.parts) for document in documents) > 1
    assert documents == expected
    assert [document.text for document in documents] == [document.text for document in expected]
    for document in documents:
        assert [sentence.id for sentence in document] == [*range(1, len(document.sentences) + 1)]
        assert all(
            document.text[word.start_char : word.end_char] == word.form for word in document.words
        )


def test_batches_of_files_and_documents_have_the_same_words(monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 500)
    text = make_random_file(random.Random(0))
    documents = read_documents(text)
    chosen = [*documents[::2], *documents[3:0:-1], documents[1]]
    ids, words = [], []
    for batch in iter_document_batches([*chosen, io.StringIO(text), documents[0]]):
        assert batch.first_document_index == len(ids) - batch.continues_document
        ids += batch.document_ids[batch.continues_document :]
        words += [get_word(batch, index) for index in range(batch.treebank.word_count)]
    expected = [*chosen, *documents, documents[0]]
    assert ids == [document.id for document in expected]
    assert words == [word for document in expected for word in document.words]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0\tdep", "2\tdep", "a cycle"),
        ("0\tdep", "9\tdep", "out of range"),
        ("\tdep", "", "line 3"),
    ],
)
def test_invalid_sentence_is_rejected_or_skipped(old, new, message, caplog):
    text = make_sentence("a") + make_sentence("b", "c").replace(old, new) + make_sentence("d")
    with pytest.raises(pp.InputError, match=message):
        read_documents(text)
    (document,) = read_documents(text, skip_invalid=True)
    assert [(sentence.id, sentence.text) for sentence in document] == [(1, "a"), (3, "d")]
    assert "Skipped a sentence" in caplog.text


def test_padding_of_cells_is_removed():
    text = make_sentence("a", "b")
    padded = text.replace("\ta\t", "\t a  \t").replace("dep", "dep ")
    assert read_documents(padded) == read_documents(text)


def test_conllu_plus_is_converted_to_conllu():
    text = "# global.columns = ID HEAD FORM\n1\t2\tDogs\n2\t0\tbark\n\n"
    (document,) = read_documents(text)
    assert document.words[0].head.form == "bark"
    assert read_documents(document.to_conllu()) == [document]


def test_invalid_sources_raise_input_error(tmp_path):
    with pytest.raises(pp.InputError, match=r"has no \.conllu files"):
        next(pp.read_documents(tmp_path))
    with pytest.raises(pp.InputError, match="paths, open files or documents, got 3"):
        next(iter_document_batches([3]))
