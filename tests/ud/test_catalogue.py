"""The catalogue, the syntax of `ud:` names, and `pparse treebanks`."""

import json
import re
from collections import Counter

import pytest

import pluggable_parser as pp
from pluggable_parser.ud.catalogue import SPLITS, get_newest_release, load_catalogue
from pluggable_parser.ud.references import find_held_out_split, parse_reference


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("ud:en", "ud:en_ewt"),
        ("ud:English", "ud:en_ewt"),
        ("ud:UD_English-GUM/train", "ud:en_gum"),
        ("ud:ancient-greek", "ud:grc_proiel"),
        ("ud:da/dev@2.16", "ud:da_ddt/dev@2.16"),
        ("ud:da@r2.16/dev", "ud:da_ddt/dev@2.16"),
        ("ud:da@3.0", "ud:da_ddt@3.0"),
    ],
)
def test_name_resolves_to_canonical_form(name, expected):
    assert str(parse_reference(name)) == expected


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("ud:en_ewtt", "nearest matches are ud:en_ewt "),
        ("ud:finish", r"nearest matches are ud:fi_tdt \(Finnish\)"),
        ("ud:", r"must be ud:NAME\[/SPLIT\]"),
        ("ud:en@latest", r"must be ud:NAME\[/SPLIT\]"),
        ("ud:en/tets", "Did you mean 'test'"),
        ("ud:en@2.05", "must be one of 2.2, 2.3, .* got 2.05"),
        ("ud:th_tud@2.5", "must be one of 2.1.* got 2.5"),
        ("ud:en_pud", "no training file .* Use ud:en_ewt instead"),
        ("ud:br", "no training file .* ud:br_keb/test"),
        ("ud:ar_nyuad", "withheld .* Use ud:ar_padt instead"),
    ],
)
def test_unavailable_name_is_rejected_without_request(server, name, message):
    with pytest.raises(pp.InputError, match=message):
        pp.train(name)
    with pytest.raises(pp.ModelError, match=message):
        pp.load(name)
    assert server.requested_paths == []


def test_each_language_has_one_default_and_file_names_match_their_split():
    entries = load_catalogue().entries
    defaults = Counter(entry.language_code for entry in entries if entry.is_default)
    assert defaults == Counter({entry.language_code for entry in entries})
    trainable = {entry.language for entry in entries if entry.has_text and entry.training_words}
    for entry in entries:
        assert entry.licence and entry.credit and entry.words > 0
        assert entry.get_release_facts(get_newest_release()) is not None
        if entry.is_default and entry.language in trainable:
            assert entry.has_text and entry.training_words
        for split in SPLITS:
            for name in entry.get_files(split, get_newest_release()) or []:
                assert re.fullmatch(rf"{entry.name}-ud-{split}(-[\w-]+)?\.conllu", name)


def test_file_names_and_licence_depend_on_release():
    assert parse_reference("ud:ru_syntagrus@2.8").files == ["ru_syntagrus-ud-train.conllu"]
    assert len(parse_reference("ud:ru_syntagrus@2.9").files) == 3
    renamed = parse_reference("ud:cs_pdtc/dev@2.5")
    assert renamed.files == ["cs_pdt-ud-dev.conllu"]
    assert renamed.describe_source()["licence"] == "CC BY-NC-SA 3.0"


def test_held_out_split_is_found_only_for_one_training_set():
    assert find_held_out_split(("ud:da@2.16",), "dev") == "ud:da_ddt/dev@2.16"
    assert find_held_out_split("ud:kk_ktb@2.5", "dev") is None
    assert find_held_out_split("ud:da/test", "test") is None
    assert find_held_out_split(["ud:da", "ud:sv"], "dev") is None


def test_treebanks_command_filters_by_language(invoke):
    records = json.loads(invoke("treebanks english --json"))
    assert {record["language_code"] for record in records} == {"en"}
    assert [record["name"] for record in records if record["is_default"]] == ["en_ewt"]
    assert len(json.loads(invoke("treebanks --json"))) > 400
    table = invoke("treebanks en")
    assert re.search(r"ud:en_ewt +ud:en +English .* train dev test +CC BY-SA 4.0", table)
    assert re.search(r"ud:en_gumreddit .* text withheld", table)
