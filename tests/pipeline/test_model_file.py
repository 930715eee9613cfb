"""The model file: stored models of every version, round trips, and invalid files."""

import io
import json
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest
from trees import parse_bytes

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.classifiers import CLASSIFIERS
from pluggable_parser.pipeline.loading import load
from pluggable_parser.pipeline.storage.model_file import (
    FORMAT_VERSION,
    deserialize_model,
    serialize_model,
)
from pluggable_parser.pipeline.training import TRAINERS

STORED_MODELS = Path(__file__).parents[1] / "models"
PLUG_IN_CLASSES = "Voting", "Smoothing"


def rewrite_archive(content, edit_members):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    edit_members(members)
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return buffer.getvalue()


def read_format_version(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("manifest.json"))["format_version"]


def edit_manifest(**changes):
    def edit_members(members):
        members["manifest.json"] = json.dumps(json.loads(members["manifest.json"]) | changes)

    return edit_members


@pytest.mark.parametrize(
    "model",
    sorted(STORED_MODELS.glob("*/*.pparse")),
    ids=lambda path: f"{path.parent.name}-{path.stem}",
)
def test_stored_models_reproduce_their_parses(model):
    expected = model.with_suffix(".conllu").read_bytes()
    text = "".join(sentence.serialize() for sentence in list(pp.read(sample.TEST))[:4])
    blank = re.sub(r"(?m)^(\d+(?:\t[^\t]+){5})\t\d+\t[^\t]+", r"\1\t_\t_", text)
    assert "\troot\t" in text and "\troot\t" not in blank
    parser = pp.load(
        model, trusted=[f"{STORED_MODELS}/voting.py:{name}" for name in PLUG_IN_CLASSES]
    )
    actual = parse_bytes(parser, blank.encode(), confidence=True)
    if model.parent.name == "v1":
        # In version 1, the confidence of a sentence's last word depended on the next sentence.
        actual, expected = (
            re.sub(rb"=[\d.]+\n\n#", b"\n\n#", conllu) for conllu in (actual, expected)
        )
    assert actual == expected


def test_every_learner_has_a_stored_model():
    names = {
        CLASSIFIERS.make_reference(CLASSIFIERS.find_class(name))["name"]
        for name in CLASSIFIERS.built_in
    }
    assert names | set(TRAINERS) <= {path.stem for path in STORED_MODELS.glob("*/*.pparse")}


def test_every_format_version_has_a_stored_model():
    versions = {read_format_version(path) for path in STORED_MODELS.glob("*/*.pparse")}
    assert versions == set(range(1, FORMAT_VERSION + 1))


def test_model_has_only_json_and_arrays_and_no_directory_names(model):
    with zipfile.ZipFile(model) as archive:
        manifest = archive.read("manifest.json").decode()
        arrays = [
            np.load(archive.open(name)) for name in archive.namelist() if name.endswith(".npy")
        ]
    assert json.loads(manifest)["format_version"] == FORMAT_VERSION and arrays
    assert "train.conllu" in manifest and str(sample.TRAIN.parent) not in manifest


def test_load_and_save_round_trip_is_byte_identical(model):
    assert pp.load(model).to_bytes() == model.read_bytes()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: b"", "not a pluggable-parser model"),
        (lambda content: sample.TEST.read_bytes(), "not a pluggable-parser model"),
        (lambda content: rewrite_archive(content, dict.clear), "not a pluggable-parser model"),
        (lambda content: content[: len(content) // 2], "corrupt or truncated"),
        (lambda content: content[:900] + b"xx" + content[902:], "corrupt"),
        (
            lambda content: rewrite_archive(content, edit_manifest(engine="x")),
            "modified after saving",
        ),
        (
            lambda content: rewrite_archive(content, edit_manifest(format_version=99)),
            "version 99.*Upgrade",
        ),
        (
            lambda content: rewrite_archive(
                content, lambda members: members.update(big=bytes(2**27))
            ),
            "uncompressed size.*exceeds",
        ),
    ],
)
def test_invalid_files_are_rejected(model, damage, message):
    with pytest.raises(pp.ModelError, match=message):
        load(damage(model.read_bytes()))


def test_untrusted_transition_system_is_not_imported(model, tmp_path):
    plugin = tmp_path / "plugin.py"
    plugin.write_text("open(__file__ + '.ran', 'w').close()")
    stored = deserialize_model(model.read_bytes())
    stored["stages"][0]["state"]["system"] = {"name": f"{plugin}:X", "path": f"{plugin}:X"}
    with pytest.raises(pp.ModelError, match=f"--trust {plugin}:X"):
        load(serialize_model(stored))
    assert not (tmp_path / "plugin.py.ran").exists()


def test_a_model_loads_from_bytes_and_from_an_open_file(model):
    with model.open("rb") as file:
        loaded_parsers = pp.load(file), pp.load(model.read_bytes())
    assert {parser.to_bytes() for parser in loaded_parsers} == {model.read_bytes()}
    with model.open() as text, pytest.raises(pp.ModelError, match="'rb'"):
        pp.load(text)


@pytest.mark.parametrize("name", ["libsvm", "split", "polysvm", "perceptron", "word-vectors"])
def test_migrated_model_round_trips_without_import_paths(name):
    migrated_parser = pp.load(STORED_MODELS / "v1" / f"{name}.pparse")
    reloaded_parser, text = pp.load(migrated_parser.to_bytes()), sample.TEST.read_bytes()
    assert parse_bytes(reloaded_parser, text, confidence=True) == parse_bytes(
        migrated_parser, text, confidence=True
    )
    assert reloaded_parser.info == migrated_parser.info and reloaded_parser.info["dev"]["las"] > 0
    with zipfile.ZipFile(io.BytesIO(migrated_parser.to_bytes())) as archive:
        assert b"pluggable_parser." not in archive.read("manifest.json")
