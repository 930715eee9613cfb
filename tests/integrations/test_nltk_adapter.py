import inspect
import subprocess
import warnings
import zipfile
from pathlib import Path

import nltk
import pytest
import toy_language as toy
from nltk.data import ZipFilePathPointer
from nltk.parse import DependencyGraph, ParserI

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.nltk_adapter import MaltParser

TAGS = {"The": "DET", "dog": "NOUN", "slept": "VERB", "New York": "PROPN"}


@pytest.fixture(scope="module")
def model_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("nltk")
    pp.train(sample.TRAIN, columns="form,upos").save(directory / "en.pparse")
    return directory


def tag_words(words):
    return [(word, TAGS[word]) for word in words]


def test_adapter_accepts_nltk_arguments_and_returns_graphs(model_directory):
    parser = MaltParser(
        "/no/java/here", model_directory / "en.mco", tagger=tag_words, additional_java_args=["-X"]
    )
    graph = parser.parse_one(["The", "dog", "slept"])
    assert isinstance(parser, ParserI) and isinstance(graph, DependencyGraph)
    assert str(graph.tree()) == "(slept (dog The))"
    assert next(graph.triples()) == (("slept", "VERB"), "nsubj", ("dog", "NOUN"))


def test_each_sentence_yields_an_iterator_over_one_graph(model_directory):
    parser = MaltParser(model_directory / "en.pparse", tagger=tag_words)
    sentences = [["New York", "slept"], ["dog"]]
    with warnings.catch_warnings(action="error"):  # NLTK warns of a graph with no root
        untagged_results = parser.parse_sents(sentences, top_relation_label="null")
        for results in untagged_results, parser.parse_tagged_sents(map(tag_words, sentences)):
            assert [[graph.root["word"] for graph in graphs] for graphs in results] == [
                ["slept"],
                ["dog"],
            ]


def test_missing_tags_raise_input_error(model_directory):
    with pytest.raises(pp.InputError, match="needs UPOS"):
        MaltParser(model_directory / "en.pparse").parse_one(["The", "dog", "slept"])


def test_public_interface_includes_nltk_methods():
    adapter = MaltParser()
    members = dict(inspect.getmembers(nltk.parse.MaltParser, inspect.isfunction))
    assert {"train", "train_from_file"} <= members.keys()
    for name, method in members.items():
        if name == "__init__" or not name.startswith("_"):
            expected = list(inspect.signature(method).parameters)
            actual = list(inspect.signature(getattr(MaltParser, name)).parameters)
            assert actual[: len(expected)] == expected, name
    assert (adapter.tagger, adapter.additional_java_args, adapter.malt_jars) == (None, [], [])


@pytest.mark.parametrize("arguments", [(), ("maltparser-1.9.2",)])
def test_untrained_parser_error_suggests_train(arguments):
    parser = MaltParser(*arguments)
    with pytest.raises(pp.ModelError, match=r"call train\(\)"):
        parser.parse_one(["dog"])


@pytest.mark.parametrize(
    "template",
    [
        "{id} {form} _ {tag} _ _ {head} {label} _ _",
        "{form} {tag} {head} {label}",
        "{form} {tag} {head}",
    ],
)
def test_train_learns_from_dependency_graphs(template):
    sentences = [
        "John NNP 2 SUBJ, sees VB 0 ROOT, a DT 4 SPEC, dog NN 2 OBJ",
        "John NNP 2 SUBJ, walks VB 0 ROOT",
    ]
    graphs = []
    for sentence in sentences:
        rows = [
            template.format(id=index, form=form, tag=pos, head=head, label=label)
            for index, (form, pos, head, label) in enumerate(map(str.split, sentence.split(",")), 1)
        ]
        graphs.append(DependencyGraph(rows))
    parser = MaltParser()
    parser.train(iter(graphs * 5), jobs=1)
    assert str(parser.parse_one(["John", "sees", "a", "dog"]).tree()) == "(sees John (dog a))"
    [[graph]] = parser.parse_tagged_sents([[("Mary", "NNP"), ("runs", "VB")]])
    assert str(graph.tree()) == "(runs Mary)"
    model_path = Path(parser.working_dir, parser.model)
    assert pp.load(model_path).info["sentences"] == 10
    del parser
    assert not model_path.parent.exists()


def test_train_from_file_accepts_tags_of_either_column(tmp_path):
    (path := tmp_path / "train.conllu").write_text(toy.format_conllu(toy.generate_sentences(40)))
    parser = MaltParser()
    parser.train_from_file(str(path), jobs=1)
    words = [word for word in next(iter(pp.read(path))) if isinstance(word["id"], int)]
    expected = [(word["upos"], word["xpos"], word["head"]) for word in words]
    for column in "upos", "xpos":
        [[graph]] = parser.parse_tagged_sents([[(word["form"], word[column]) for word in words]])
        nodes = [graph.nodes[word["id"]] for word in words]
        assert [(node["ctag"], node["tag"], node["head"]) for node in nodes] == expected


def test_training_from_a_zip_saves_in_the_maltparser_model_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(nltk.data, "path", [str(tmp_path)])  # NLTK opens only its data directories
    with zipfile.ZipFile(tmp_path / "corpus.zip", "w") as archive:
        archive.write(sample.TRAIN, "train.conllu")
    with zipfile.ZipFile(old_model := tmp_path / "old.mco", "w") as archive:
        archive.writestr("old/savedoptions.sop", "")
    old_content = old_model.read_bytes()
    parser = MaltParser("maltparser-1.9.2", old_model)
    with pytest.raises(pp.ModelError, match="Train again"):
        parser.parse_one(["dog"])
    parser.train_from_file(ZipFilePathPointer(str(tmp_path / "corpus.zip"), "train.conllu"), jobs=1)
    reloaded_parser = MaltParser("maltparser-1.9.2", old_model)
    assert str(reloaded_parser.parse_one(["The", "dog", "slept"]).tree()) == "(slept (dog The))"
    assert old_model.read_bytes() == old_content


def test_model_is_resolved_through_malt_model(model_directory, monkeypatch):
    with pytest.raises(pp.ModelError, match=r"cannot read en\.mco"):
        MaltParser(model_filename="en.mco")
    monkeypatch.setenv("MALT_MODEL", str(model_directory))
    assert MaltParser(model_filename="en.mco").model == str(model_directory / "en.pparse")


def test_generated_command_parses_a_file(model_directory, tmp_path):
    parser = MaltParser(model_directory / "en.pparse")
    command = parser.generate_malt_command(sample.TEST, tmp_path / "out", mode="parse")
    subprocess.run(command, check=True, capture_output=True)
    assert pp.evaluate(sample.TEST, tmp_path / "out").las > 80
