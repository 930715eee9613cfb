import json
import os
import pickle
import shutil
import socket
import string
import subprocess
import sys

import huggingface_hub
import numpy as np
import pytest
import safetensors.torch
import tokenizers
import torch
import transformers
from tiny_encoder import MAX_SUBWORDS, save_encoder

from pluggable_parser import sample
from pluggable_parser.errors import ModelError, UserError
from pluggable_parser.pipeline.loading import load
from pluggable_parser.pipeline.storage.model_file import deserialize_model, serialize_model
from pluggable_parser.stages.neural.devices import use_single_thread
from pluggable_parser.stages.neural.extras import supports_int8
from pluggable_parser.stages.neural.pretrained.encoder import Encoder, EncoderConfig, iter_windows
from pluggable_parser.treebank.token_lists import to_token_list, to_treebank

CPU = torch.device("cpu")
NAME, OLD_COMMIT, NEW_COMMIT = "some/encoder", "1" * 40, "2" * 40

requires_onnxruntime = pytest.mark.skipif(not supports_int8(), reason="needs onnxruntime")


@pytest.fixture(scope="module")
def encoder(encoder_directory):
    return Encoder.from_pretrained(encoder_directory)


@use_single_thread()
def embed_sentences(encoder, *sentences):
    return encoder.embed_words(to_treebank(list(map(to_token_list, sentences)), ["form"]), CPU)


@use_single_thread()
def test_embedding_is_mean_over_subwords_and_middle_layers(encoder_directory, encoder):
    tokens = transformers.AutoTokenizer.from_pretrained(encoder_directory)(
        "the dogs", return_tensors="pt"
    )
    full_model = transformers.AutoModel.from_pretrained(encoder_directory)
    layers = full_model(**tokens, output_hidden_states=True).hidden_states
    _, the, dog, s, _ = ((layers[3] + layers[4]) / 2)[0].detach().numpy()
    embeddings = embed_sentences(encoder, ["the", "dogs"], ["padding", "it"])[:2]
    assert embeddings == pytest.approx(np.array([the, (dog + s) / 2]), abs=0.005)


def test_long_sentence_is_encoded_in_windows(encoder):
    words = list(string.ascii_lowercase * 30)
    embeddings = embed_sentences(encoder, ["the"], words)[1:]
    assert embeddings[:12] == pytest.approx(
        embed_sentences(encoder, words[:MAX_SUBWORDS])[:12], abs=0.005
    )
    assert embeddings[12:20] == pytest.approx(
        embed_sentences(encoder, words[8:24])[4:12], abs=0.005
    )
    assert embeddings[-4:] == pytest.approx(
        embed_sentences(encoder, words[-MAX_SUBWORDS:])[-4:], abs=0.005
    )


@pytest.mark.parametrize("size", [1, 4, 9, 16])
def test_windows_cover_every_subword_once_with_context(size):
    for stop in range(4, 60):
        windows = list(iter_windows(range(3, stop), size))
        assert [subword for _, output_range in windows for subword in output_range] == list(
            range(3, stop)
        )
        for input_range, output_range in windows:
            assert len(input_range) == min(size, stop - 3)
            assert input_range.start <= max(3, output_range.start - size // 4)
            assert input_range.stop >= min(stop, output_range.stop + size // 4)


def test_words_with_zero_or_many_subwords_are_embedded(encoder):
    embeddings = embed_sentences(encoder, ["\u200b", "[SEP]", "ab" * 40])
    assert embeddings.shape == (3, 16)
    assert embeddings.any(axis=1).all()


def test_encoder_directory_requires_trust(train_tiny, encoder_directory):
    parser = train_tiny(settings={"encoder": encoder_directory}, sentences=30)
    with pytest.raises(ModelError, match="--trust"):
        load(parser.to_bytes())
    assert os.path.dirname(encoder_directory) not in repr(deserialize_model(parser.to_bytes()))
    expected = list(parser.parse_all(sample.TEST))
    for copy in (
        load(parser.to_bytes(), trusted=[encoder_directory]),
        pickle.loads(pickle.dumps(parser)),
    ):
        assert list(copy.parse_all(sample.TEST)) == expected


@pytest.fixture
def connections(monkeypatch):
    """Block all network connections, and record the attempts."""
    attempts = []

    def reject_connection(*arguments, **_):
        attempts.append(arguments)
        raise OSError("there is no network")

    monkeypatch.setattr(socket, "getaddrinfo", reject_connection)
    monkeypatch.setattr(socket.socket, "connect", reject_connection)
    return attempts


@pytest.fixture
def cached_repository(encoder_directory, tmp_path, monkeypatch, connections):
    """An encoder's directory in a Hugging Face cache, with its main branch at `OLD_COMMIT`."""
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    repository = tmp_path / "models--some--encoder"
    shutil.copytree(encoder_directory, repository / "snapshots" / OLD_COMMIT)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(OLD_COMMIT)
    return repository


def test_restored_encoder_loads_stored_revision(cached_repository, encoder, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    stored = Encoder.from_pretrained(NAME).stored()
    assert stored["revision"] == OLD_COMMIT
    save_encoder(cached_repository / "snapshots" / NEW_COMMIT, seed=1)
    (cached_repository / "refs" / "main").write_text(NEW_COMMIT)
    assert Encoder.from_pretrained(NAME).config.revision == NEW_COMMIT
    for trusted in [], [NAME]:
        restored_encoder = pickle.loads(pickle.dumps(Encoder.restore(stored, trusted)))
        assert np.array_equal(
            embed_sentences(restored_encoder, ["dogs"]), embed_sentences(encoder, ["dogs"])
        )


def test_revision_must_be_commit_hash(encoder):
    with pytest.raises(
        ValueError, match="revision must be a 40-digit commit hash, got 'refs/pr/1'"
    ):
        Encoder.restore(encoder.stored() | {"name": NAME, "revision": "refs/pr/1"}, [])


@pytest.mark.parametrize("revision", [OLD_COMMIT, None])
def test_untrusted_name_opens_no_connection(cached_repository, encoder, connections, revision):
    stored = encoder.stored() | {"name": NAME, "revision": revision}
    assert Encoder.restore(stored, ["another/encoder"]).config.revision == revision
    for file in "model.safetensors", "config.json":
        (cached_repository / "snapshots" / OLD_COMMIT / file).unlink()
        with pytest.raises(ModelError, match=f"To download it, give --trust {NAME}"):
            Encoder.restore(stored, ["another/encoder"])
    assert connections == []


def test_trusted_name_is_downloaded_at_stored_commit(
    encoder_directory, encoder, monkeypatch, connections
):
    requests = []
    for loader in transformers.AutoConfig, transformers.AutoTokenizer, transformers.AutoModel:

        def load_from_directory(name, load=loader.from_pretrained, **options):
            if name != encoder_directory:
                requests.append((options["revision"], options["local_files_only"]))
            return load(encoder_directory, **options)

        monkeypatch.setattr(loader, "from_pretrained", load_from_directory)
    Encoder.restore(encoder.stored() | {"name": NAME, "revision": OLD_COMMIT}, [NAME])
    assert requests == [(OLD_COMMIT, False)] * 3


def copy_without_weights(prefixes, encoder_directory, destination):
    shutil.copytree(encoder_directory, destination, dirs_exist_ok=True)
    all_weights = safetensors.torch.load_file(f"{encoder_directory}/model.safetensors")
    remaining_weights = {
        key: value for key, value in all_weights.items() if not key.startswith(prefixes)
    }
    assert len(remaining_weights) < len(all_weights)
    safetensors.torch.save_file(remaining_weights, destination / "model.safetensors")
    return str(destination)


def test_missing_weights_are_rejected(encoder_directory, encoder, tmp_path):
    name = copy_without_weights("encoder.layer.1.output.dense", encoder_directory, tmp_path)
    message = "2 of its weights are missing, such as encoder.layer.1.output.dense.bias"
    with pytest.raises(UserError, match=message):
        Encoder.from_pretrained(name)
    with pytest.raises(ModelError, match=message):
        Encoder.restore(encoder.stored() | {"name": name}, [name])


def test_unused_weights_may_be_missing(encoder_directory, encoder, tmp_path):
    pruned_encoder = Encoder.from_pretrained(
        copy_without_weights(("pooler", "encoder.layer.5"), encoder_directory, tmp_path)
    )
    assert np.array_equal(
        embed_sentences(pruned_encoder, ["dogs"]), embed_sentences(encoder, ["dogs"])
    )


def test_missing_tokenizer_is_rejected(encoder_directory, tmp_path):
    shutil.copytree(
        encoder_directory, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("token*")
    )
    with pytest.raises(UserError, match="tokenizer files are missing"):
        Encoder.from_pretrained(str(tmp_path))


def make_bpe_tokenizer(vocabulary, merges, **steps):
    backend = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, merges))
    for name, step in steps.items():
        setattr(backend, name, step)
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend)


def copy_with_tokenizer(kind, encoder_directory, destination):
    """Copy the encoder, with a tokenizer that marks the space before a word."""
    space = "▁" if kind in ("xlm-r", "prepending") else "Ġ"
    subwords = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", space, *"adogs", f"{space}d"]
    vocabulary, merges = {subword: index for index, subword in enumerate(subwords)}, [(space, "d")]
    byte_level = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    steps = tokenizers.normalizers
    prefix_normalizer = steps.Sequence([steps.Prepend(space), steps.Replace(" ", space)])
    tokenizer = {
        "roberta": lambda: transformers.RobertaTokenizer(vocabulary, merges),
        "gpt-2": lambda: transformers.GPT2Tokenizer(vocabulary, merges),
        "xlm-r": lambda: transformers.XLMRobertaTokenizer(
            [(subword, -1.0) for subword in subwords]
        ),
        "modernbert": lambda: make_bpe_tokenizer(vocabulary, merges, pre_tokenizer=byte_level),
        "prepending": lambda: make_bpe_tokenizer(vocabulary, merges, normalizer=prefix_normalizer),
    }[kind]()
    shutil.copytree(
        encoder_directory, destination, dirs_exist_ok=True, ignore=shutil.ignore_patterns("token*")
    )
    tokenizer.save_pretrained(destination)
    return str(destination), tokenizer


@use_single_thread()
def compute_reference_states(subwords, tokenizer, name):
    """Return the states of `subwords`, surrounded by the tokenizer's special tokens."""
    special_ids = tokenizer("")["input_ids"]
    ids = [*special_ids[:1], *tokenizer.convert_tokens_to_ids(subwords), *special_ids[1:]]
    full_model = transformers.AutoModel.from_pretrained(name)
    layers = full_model(torch.tensor([ids]), output_hidden_states=True).hidden_states
    return (
        ((layers[3] + layers[4]) / 2)[0, len(special_ids[:1]) :][: len(subwords)].detach().numpy()
    )


@pytest.mark.parametrize("kind", ["roberta", "gpt-2", "xlm-r", "modernbert", "prepending"])
def test_subwords_match_running_text(encoder_directory, tmp_path, kind):
    name, tokenizer = copy_with_tokenizer(kind, encoder_directory, tmp_path)
    states = compute_reference_states(tokenizer.tokenize("so do d")[-3:], tokenizer, name)
    expected = np.array([states[:2].mean(axis=0), states[2]])
    assert embed_sentences(Encoder.from_pretrained(name), ["do", "d"]) == pytest.approx(
        expected, abs=0.005
    )


@pytest.mark.parametrize("kind", ["bert", "roberta", "xlm-r"])
def test_special_token_text_is_tokenised_as_characters(encoder_directory, tmp_path, kind):
    special_tokens = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    subwords = [*special_tokens, "▁", "Ġ", *"<>/adkmnpsu"]
    shutil.copytree(
        encoder_directory, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("token*")
    )
    if kind == "bert":
        special_tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
        subwords = [*special_tokens, *"[]acmpsu", *(f"##{letter}" for letter in "adeklnps")]
    vocabulary = {subword: index for index, subword in enumerate(subwords)}
    tokenizer = {
        "bert": lambda: transformers.BertTokenizer(vocabulary),
        "roberta": lambda: transformers.RobertaTokenizer(vocabulary, []),
        "xlm-r": lambda: transformers.XLMRobertaTokenizer([(text, -1.0) for text in subwords]),
    }[kind]()
    tokenizer.save_pretrained(tmp_path)
    forms = [*special_tokens, *(f"a{token}{token}s" for token in special_tokens)]
    for form, ids in zip(
        forms, Encoder.from_pretrained(str(tmp_path))._tokenize_forms(forms), strict=True
    ):
        characters = [subwords[index].removeprefix("##") for index in ids]
        expected = [*{"bert": "", "roberta": "Ġ", "xlm-r": "▁"}[kind], *form.lower()]
        assert characters == expected[:16]


@pytest.mark.parametrize(
    ("kind", "subwords"), [("modernbert", ["d", "o"]), ("roberta", ["Ġd", "o"])]
)
def test_format_1_model_retains_its_tokenization(encoder_directory, tmp_path, kind, subwords):
    name, tokenizer = copy_with_tokenizer(kind, encoder_directory, tmp_path)
    prefix_tokenizer = transformers.AutoTokenizer.from_pretrained(name, add_prefix_space=True)
    probe = [
        subword
        for word in ("The", "same", "encoder", "?")
        for subword in prefix_tokenizer.tokenize(word) or ["<s>"]
    ]
    format_1 = {
        "name": name,
        "probe": compute_reference_states(probe, tokenizer, name).mean(axis=0),
    }
    restored_encoder = Encoder.restore(
        EncoderConfig(name, space_before=False)._asdict() | format_1, [name]
    )
    expected = compute_reference_states(subwords, tokenizer, name).mean(axis=0)
    resaved_encoder = Encoder.restore(restored_encoder.stored(), [name])
    for candidate in (
        restored_encoder,
        resaved_encoder,
        pickle.loads(pickle.dumps(restored_encoder)),
    ):
        assert embed_sentences(candidate, ["do"])[0] == pytest.approx(expected, abs=0.005)


def test_encoder_without_position_limit_is_supported(encoder_directory, tmp_path):
    shutil.copytree(encoder_directory, tmp_path, dirs_exist_ok=True)
    config = transformers.XLNetConfig(vocab_size=60, d_model=16, n_layer=3, n_head=2, d_inner=16)
    transformers.XLNetModel(config).save_pretrained(tmp_path)
    xlnet = Encoder.from_pretrained(str(tmp_path))
    assert xlnet.window_size == MAX_SUBWORDS
    embeddings = embed_sentences(xlnet, ["the", "dog"], ["a"] * 40)
    assert embeddings[:2] == pytest.approx(embed_sentences(xlnet, ["the", "dog"]), abs=0.005)
    assert embeddings.any(axis=1).all()


def test_encoder_with_empty_window_is_rejected(encoder_directory, tmp_path):
    shutil.copytree(encoder_directory, tmp_path, dirs_exist_ok=True)
    transformers.AutoTokenizer.from_pretrained(
        encoder_directory, model_max_length=2
    ).save_pretrained(tmp_path)
    with pytest.raises(UserError, match="expected more than its special token count"):
        Encoder.from_pretrained(str(tmp_path))


def test_custom_encoder_code_is_not_executed(encoder_directory, tmp_path):
    shutil.copytree(encoder_directory, tmp_path, dirs_exist_ok=True)
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.C", "AutoModel": "own.M"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(UserError, match=r"cannot use the encoder.*custom code"):
        Encoder.from_pretrained(str(tmp_path))
    assert not (tmp_path / "ran").exists()


def test_encoder_with_different_probe_is_rejected(encoder, tmp_path):
    other_directory = save_encoder(tmp_path, seed=1)
    with pytest.raises(ModelError, match="does not match the encoder"):
        Encoder.restore(encoder.stored() | {"name": other_directory}, [other_directory])


def test_missing_transformers_error_names_extra(train_tiny, encoder, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(UserError, match=r"pip install '.\[encoder\]'"):
        train_tiny(settings={"encoder": encoder.config.name})
    with pytest.raises(ModelError, match=r"pip install '.\[encoder\]'"):
        Encoder.restore(encoder.stored(), [encoder.config.name])


@requires_onnxruntime
def test_int8_approximates_float_and_is_batch_independent(encoder_directory, encoder):
    int8_encoder, words = (
        Encoder.from_pretrained(encoder_directory, int8=True),
        ["the", "dogs", "sleep"],
    )
    unbatched_embeddings, float_embeddings = (
        embed_sentences(int8_encoder, words),
        embed_sentences(encoder, words),
    )
    assert 0 < np.abs(unbatched_embeddings - float_embeddings).max() < 0.05
    batched_embeddings = embed_sentences(
        int8_encoder, ["a", "dog", "whines"], words, ["it"], ["the", "zzzzzzz"]
    )
    assert np.array_equal(batched_embeddings[3:6], unbatched_embeddings)


@requires_onnxruntime
def test_int8_is_the_default_with_onnxruntime(train_tiny, encoder_directory):
    model = train_tiny(settings={"encoder": encoder_directory}, sentences=5).parsing_stage.model
    assert model.settings.int8 is model.encoder.config.int8 is True


def test_float32_is_the_default_without_onnxruntime(
    train_tiny, encoder_directory, without_onnxruntime
):
    parser = train_tiny(settings={"encoder": encoder_directory}, sentences=5)
    for trained_parser in parser, train_tiny(from_model=parser, sentences=5):
        model = trained_parser.parsing_stage.model
        assert model.settings.int8 is model.encoder.config.int8 is False
    for options in (
        {"settings": {"encoder": encoder_directory}},
        {"settings": {}, "from_model": parser},
    ):
        options["settings"]["int8"] = True
        with pytest.raises(UserError, match=r"int8=true requires .* onnxruntime.* float32"):
            train_tiny(**options)


def test_int8_model_parses_without_onnxruntime(train_tiny, encoder_directory, without_onnxruntime):
    parser = train_tiny(settings={"encoder": encoder_directory}, sentences=30)
    stored = deserialize_model(parser.to_bytes())
    state = stored["stages"][0]["state"]
    state["settings"]["int8"] = state["encoder"]["int8"] = True
    loaded_parser = load(serialize_model(stored), trusted=[encoder_directory])
    assert list(loaded_parser.parse_all(sample.TEST)) == list(parser.parse_all(sample.TEST))
    assert (
        deserialize_model(loaded_parser.to_bytes())["stages"][0]["state"]["encoder"]["int8"] is True
    )


@requires_onnxruntime
def test_telemetry_is_disabled_before_onnxruntime_import():
    code = """
import os, sys
sys.addaudithook(lambda event, details: event == "import" and details[0] == "onnxruntime"
    and print(os.environ.get("ORT_DISABLE_TELEMETRY"), flush=True))
import pluggable_parser.stages.neural.pretrained.int8
"""
    environment = {k: v for k, v in os.environ.items() if k != "ORT_DISABLE_TELEMETRY"}
    result = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
    assert result.stdout.split() == [b"1"]


@use_single_thread()
def test_layer_count_is_configurable(encoder_directory):
    tokens = transformers.AutoTokenizer.from_pretrained(encoder_directory)(
        "the dog", return_tensors="pt"
    )
    layers = transformers.AutoModel.from_pretrained(encoder_directory)(
        **tokens, output_hidden_states=True
    )
    expected = layers.hidden_states[3][0, 1:3].detach().numpy()
    assert embed_sentences(
        Encoder.from_pretrained(encoder_directory, 3), ["the", "dog"]
    ) == pytest.approx(expected, abs=0.005)
    with pytest.raises(UserError, match="only 6 layers"):
        Encoder.from_pretrained(encoder_directory, 7)
