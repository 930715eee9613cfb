"""`Parser.parse_document` and `Parser.parse_documents`."""

import io
import itertools
import multiprocessing
import pickle
import random
import threading

import pytest

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.pipeline.bulk import document_batches
from pluggable_parser.stages.text.segmentation import passages, sentence_builder

SENTENCES = [tree.metadata["text"] for tree in pp.read(sample.TEST)]


@pytest.fixture
def small_chunks(monkeypatch):
    """Make a few hundred characters fill a chunk."""
    monkeypatch.setattr(passages, "_MAX_CHARACTERS", 200)
    monkeypatch.setattr(sentence_builder, "_CHARACTERS_IN_CHUNK", 400)
    monkeypatch.setattr(document_batches, "_GROUP_CHARACTERS", 360)
    monkeypatch.setattr(document_batches, "_INITIAL_GROUP_CHARACTERS", ())


@pytest.fixture(scope="module")
def texts():
    """Empty, blank, short and long texts."""
    rng = random.Random(0)
    lengths = [0, 1, 40, 0, 0, 2, 25, 30, 1, 0]
    return [*("\r\n\r\n".join(rng.choices(SENTENCES, k=length)) for length in lengths), " \n" * 500]


def test_document_trees_match_parse_text(text_parser):
    text = "\ufeff The dog  slept.\nHe's here.\n\nWe left."
    for options in {}, {"lines": "sentences", "offsets": True, "confidence": True}:
        document = text_parser.parse_document(text, **options)
        trees = text_parser.parse_text(text, **options)
        assert document.to_conllu() == "".join(tree.serialize() for tree in trees)
        assert document.to_token_lists() == trees
        assert (document.id, document.text) == ("", text)
        assert all(text[word.start_char : word.end_char] == word.form for word in document.words)
    assert 0 < pickle.loads(pickle.dumps(document.words[5])).confidence <= 1


@pytest.mark.parametrize("jobs", [1, 2])
def test_documents_are_independent_of_chunk_size_and_jobs(text_parser, texts, jobs, request):
    expected = [text_parser.parse_document(text, index) for index, text in enumerate(texts)]
    request.getfixturevalue("small_chunks")
    documents = list(text_parser.parse_documents(iter(texts), jobs=jobs))
    assert max(len(document.parts) for document in documents) > 2
    assert documents == expected
    assert [document.text for document in documents] == texts
    assert [document.to_conllu() for document in documents] == [
        document.to_conllu() for document in expected
    ]


def test_batches_are_numbered_before_the_function_is_applied(text_parser, texts, small_chunks):
    def summarize_batch(batch):
        return batch.first_document_index, batch.document_ids, batch.render_conllu().decode()

    pairs = [(str(index), text) for index, text in enumerate(texts)]
    pipeline = text_parser.make_pipeline(format="raw")
    results = list(document_batches.parse_document_batches(pipeline, pairs, summarize_batch, 2))
    assert all(str(index) == ids[0] for index, ids, _ in results)
    expected = "".join(
        document.to_conllu() for document in text_parser.parse_documents(texts, jobs=1)
    )
    assert "".join(conllu for *_, conllu in results) == expected


def test_conllu_with_offsets_is_read_as_equal_documents(text_parser, texts):
    documents = [
        document for document in text_parser.parse_documents(texts, offsets=True) if document.words
    ]
    conllu = "".join(document.to_conllu() for document in documents)
    assert list(pp.read_documents(io.StringIO(conllu))) == documents


def test_ids_are_strings_and_cannot_corrupt_conllu(text_parser):
    documents = list(text_parser.parse_documents(["Go."] * 3, ["007", 7, "a b/c\n1\t"]))
    assert [document.id for document in documents] == ["007", "7", "a b/c\n1\t"]
    (tree,) = pp.read(io.StringIO(documents[2].to_conllu()))
    assert tree.metadata["newdoc id"] == "a b/c%0A1%09"
    assert tree.metadata["sent_id"] == documents[2].sentences[0].sent_id == "a%20b%2Fc%0A1%09-1"


def test_missing_text_is_an_empty_document(text_parser):
    pd = pytest.importorskip("pandas")
    documents = list(text_parser.parse_documents([None, float("nan"), pd.NA, ""]))
    assert [(document.text, document.words, document.to_conllu()) for document in documents] == [
        ("", [], "")
    ] * 4
    assert pickle.loads(pickle.dumps(documents)) == documents
    assert list(text_parser.parse_documents([])) == []


def test_pickle_excludes_other_documents(text_parser):
    texts = ["Zanzibar slept.", "Dogs bark. Yaks left.", "Zanzibar woke."]
    document = list(text_parser.parse_documents(texts, ["secret", "b", "secret"]))[1]
    document.to_conllu()  # caches the CoNLL-U of the whole batch
    for view in document, document.sentences[0], document.words[0]:
        payload = pickle.dumps(view)
        assert b"anzibar" not in payload and b"secret" not in payload
        assert (b"Yaks" in payload) == (view is document)
        assert pickle.loads(payload) == view


def test_read_ahead_before_first_document_is_bounded(text_parser):
    counter = itertools.count()
    documents = text_parser.parse_documents("The dog slept." for _ in counter)
    assert next(counter) == 0
    assert next(documents).text == "The dog slept."
    assert next(counter) < 2000


def test_break_from_infinite_input_terminates_workers(text_parser, small_chunks):
    children, threads = set(multiprocessing.active_children()), set(threading.enumerate())
    for document in text_parser.parse_documents(itertools.cycle(SENTENCES), itertools.count(), 2):
        if document.id == "50":
            assert set(threading.enumerate()) - threads
            break
    assert set(threading.enumerate()) <= threads
    assert set(multiprocessing.active_children()) <= children


def test_error_is_raised_after_the_preceding_documents(text_parser):
    documents = text_parser.parse_documents(["Go.", "Stop.", 3], ["a", "b", "c"])
    assert [next(documents).id, next(documents).id] == ["a", "b"]
    with pytest.raises(pp.InputError, match="the text of document 'c' must be a string, got int"):
        next(documents)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (["Go."], {}, "use parse_document"),
        ([{"a": "Go."}], {}, "not a mapping"),
        ([["Go."], "a"], {}, "ids must be an iterable"),
        ([["Go."], ["a", "b"]], {}, "got 2 ids for 1 texts"),
        ([{"Go.", "Stop."}, ["a", "b"]], {}, "texts must be ordered"),
        ([["Go."]], {"jobs": 0}, "jobs must be"),
        ([["Go."]], {"n_best": 2}, "n_best"),
        ([["Go."]], {"format": "text"}, "format must be 'raw'"),
    ],
)
def test_invalid_argument_is_rejected_eagerly(text_parser, arguments, options, message):
    with pytest.raises(pp.UserError, match=message):
        text_parser.parse_documents(*arguments, **options)


@pytest.mark.parametrize(
    ("ids", "message"), [([], "ends after 0"), ([None], "index 0"), ("ab", "got 2 ids for 1 texts")]
)
def test_invalid_ids_are_rejected_during_iteration(text_parser, ids, message):
    with pytest.raises(pp.InputError, match=message):
        list(text_parser.parse_documents(iter(["Go."]), list(ids)))


def test_model_without_segmenter_is_rejected(parser):
    with pytest.raises(pp.UserError, match="cannot split raw text"):
        parser.parse_documents([])
